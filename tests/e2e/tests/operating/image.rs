//! The image and the chart, from `scripts/image` through a registry to a running host.

mod container;
mod registry;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{fs, thread};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use windlass_e2e::*;

use self::container::{Container, strings};
use self::registry::{crane, publish, repository};
use crate::{COPY, Fixture};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SOURCE: &str = "https://git.example.com/acme/windlass";
const ARCHITECTURES: [&str; 2] =
    if cfg!(target_arch = "aarch64") { ["arm64", "amd64"] } else { ["amd64", "arm64"] };

static ARCHIVE: LazyLock<PathBuf> = LazyLock::new(|| build("022"));

fn build(umask: &str) -> PathBuf {
    let mut script = Command::new("sh");
    script.args(["-c", r#"umask "$0" && exec "$@""#, umask]).arg(repo("scripts/image"));
    script.arg(scratch_dir()).env("WINDLASS_BIN", binary()).env("WINDLASS_SOURCE_URL", SOURCE);
    script.run().success().stdout.trim().into()
}

/// The image, passed off as that of the other architecture, which this machine cannot build.
fn foreign_archive() -> PathBuf {
    let (layout, other) = (scratch_dir(), ARCHITECTURES[1]);
    let file = scratch_dir().join(format!("windlass-{VERSION}-linux-{other}.oci.tar"));
    let tar = |args: &[&Path]| Command::new("tar").args(args).current_dir(&layout).run().success();
    tar(&["-xf".as_ref(), &ARCHIVE]);
    let image = format!("{}:{VERSION}", layout.display());
    tool("umoci").args(["config", "--image", &image, "--architecture", other]).run().success();
    tar(&["-cf".as_ref(), &file, ".".as_ref()]);
    file
}

#[test]
fn the_same_binary_gives_the_same_image() {
    assert!(fs::read(&*ARCHIVE).unwrap() == fs::read(build("077")).unwrap());
}

#[test]
fn publishing_makes_one_tag_for_both_architectures_and_never_replaces_it() {
    let (registry, foreign) = (Registry::start(), foreign_archive());
    let image = format!("{}:{VERSION}", repository(&registry));
    let published = publish(&registry, &[&ARCHIVE, &foreign]).success().stdout;
    let index = crane(&registry, &["manifest", &image]).success().json();
    let platforms = index["manifests"].as_array().unwrap().iter().map(|it| &it["platform"]);
    let linux = |architecture| json!({"os": "linux", "architecture": architecture});
    assert_eq!(Vec::from_iter(platforms), [&linux("amd64"), &linux("arm64")]);
    assert_eq!(crane(&registry, &["ls", &repository(&registry)]).success().stdout.trim(), VERSION);

    let config = crane(&registry, &["config", "--platform=linux/arm64", &image]).success().json();
    let label = |name| &config["config"]["Labels"][format!("org.opencontainers.image.{name}")];
    assert_eq!(["version", "source", "licenses"].map(label), [VERSION, SOURCE, "Apache-2.0"]);
    assert_eq!(label("created"), &config["created"]);
    assert_eq!(config["config"]["Cmd"], json!(["run"]));

    assert_eq!(publish(&registry, &[&foreign, &ARCHIVE]).success().stdout, published);
    publish(&registry, &[&ARCHIVE]).failure().says("is published already");
    publish(&registry, &[Path::new("windlass-0.0.9-linux-amd64.oci.tar")]).failure().says(VERSION);
    fs::remove_file(registry.docker_config.join("config.json")).unwrap();
    publish(&registry, &[&ARCHIVE]).failure().says("cannot tell whether");
}

#[test]
fn publishing_takes_harbors_not_found_for_a_free_tag() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let repository = format!("{}/acme/windlass", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = BufReader::new(&stream);
            // crane tries TLS first.
            let is_http =
                request.fill_buf().is_ok_and(|it| it.first().is_some_and(|it| *it > b' '));
            if !is_http {
                continue;
            }
            let lines = request.lines().map_while(Result::ok);
            let head = String::from_iter(lines.take_while(|line| !line.is_empty()));
            let (status, code) = match head.split(' ').take(2).collect::<Vec<_>>()[..] {
                ["GET", "/v2/"] => (200, ""),
                ["GET" | "HEAD", _] => (404, "NOT_FOUND"),
                _ => (400, "UPLOAD_REACHED"),
            };
            let body = json!({"errors": [{"code": code}]});
            let _ = write!(stream, "HTTP/1.1 {status} \r\nConnection: close\r\n\r\n{body}");
        }
    });
    let mut script = Command::new(repo("scripts/publish-oci"));
    script.env("DOCKER_CONFIG", scratch_dir()).arg(repository).arg(&*ARCHIVE);
    script.run().failure().says("UPLOAD_REACHED");
}

/// Gives the container what the kubelet would, and starts it.
fn start_pod(container: &Container, namespace: &str, pod: &Value) -> Process {
    let server = |key| cluster().admin_kubeconfig["clusters"][0]["cluster"][key].as_str().unwrap();
    let account = "/var/run/secrets/kubernetes.io/serviceaccount";
    let token = cluster().token(namespace, pod["serviceAccountName"].as_str().unwrap());
    container.write(account, "token", token);
    container.write(account, "namespace", namespace);
    let authority = BASE64_STANDARD.decode(server("certificate-authority-data")).unwrap();
    container.write(account, "ca.crt", authority);
    container.write("/etc", "hosts", "127.0.0.1 localhost registry.test\n");
    for mount in pod["containers"][0]["volumeMounts"].as_array().unwrap() {
        container.mount(mount["mountPath"].as_str().unwrap(), 0o777);
    }

    let mut command = container.command();
    command.args(strings(&pod["containers"][0]["args"])).env("WINDLASS_LISTEN", "127.0.0.1:0");
    command.env("KUBERNETES_SERVICE_HOST", "localhost");
    command.env("KUBERNETES_SERVICE_PORT", server("server").rsplit_once(':').unwrap().1);
    Process::spawn(&mut command)
}

#[test]
fn the_published_chart_runs_a_plugin_from_a_registry_in_the_published_image_as_its_user() {
    let registry = Registry::start();
    publish(&registry, &[&ARCHIVE]).success();
    cluster().apply_path("", repo("tests/guests/puppet/crds"));
    let install = Install::at(cluster(), cluster().namespace("image"));
    let fixture = Fixture { install, team: cluster().namespace("image-team") };
    let namespace = &fixture.install.namespace;

    let config = format!("namespaces: [{}]\nsettings:\n  script:{COPY}", fixture.team);
    let folder = scratch_dir();
    fs::write(folder.join("plugin.yaml"), &config).unwrap();
    let mut pack = registry.signed_in(windlass());
    pack.current_dir(&folder).arg("pack").arg(guest("puppet")).args(["--config", "plugin.yaml"]);
    let packed = parse_yaml(
        &pack.args(["--oci", &format!("{}/puppet:1", registry.address)]).run().success().stdout,
    );
    let text = packed.last().unwrap()["data"]["plugin.yaml"].as_str().unwrap();
    // Only the container's /etc/hosts knows this name.
    let by_name = |text: &str| text.replace("127.0.0.1", "registry.test");
    let mut source = parse_yaml(&by_name(text))[0]["source"].take();
    source["pullSecret"] = "pull".into();
    let login = json!({"auths": {by_name(&registry.address): {"username": Registry::USER, "password": Registry::PASSWORD}}});
    cluster().objects("v1", "secrets", namespace).create(json!({
        "metadata": {"name": "pull"},
        "type": "kubernetes.io/dockerconfigjson",
        "stringData": {".dockerconfigjson": login.to_string()},
    }));
    let rules = &packed.iter().find(|it| it["kind"] == "Role").unwrap()["rules"];
    let values = json!({
        "extraArgs": [format!("--plain-http-registry={}", by_name(&registry.address))],
        "plugins": {"puppet": {"source": source, "config": config, "rbac": {"rules": rules}}},
    });
    fs::write(folder.join("values.yaml"), values.to_string()).unwrap();
    let chart = format!("oci://{}/charts/windlass", repository(&registry));
    let mut helm = registry.signed_in(cluster().tool("helm"));
    helm.args(["install", "windlass", &chart, "--plain-http", "--version", VERSION]);
    helm.current_dir(&folder).args(["-n", namespace, "-f", "values.yaml"]).run().success();

    let deployment = cluster().objects("apps/v1", "deployments", namespace).get("windlass");
    let pod = &deployment["spec"]["template"]["spec"];
    let image = pod["containers"][0]["image"].as_str().unwrap();
    assert_eq!(image, format!("{}:{VERSION}", repository(&registry)));
    let container = Container::pull(&registry, image, &format!("linux/{}", ARCHITECTURES[0]));
    let read = |path| fs::read(container.root.join(path)).unwrap();
    assert!(read("usr/local/bin/windlass") == fs::read(binary()).unwrap());
    let authorities = String::from_utf8(read("etc/ssl/certs/ca-certificates.crt")).unwrap();
    assert!(authorities.contains("BEGIN CERTIFICATE"));

    let mut host = start_pod(&container, namespace, pod);
    wait_until("the host to listen", || {
        assert!(host.is_running(), "the host ended while starting");
        served_address(&host.logs()).is_some()
    });
    fixture.install.windlass(["wait", "puppet"]).success();
    fixture.edit_and_wait("from the image");

    let process = PathBuf::from(format!("/proc/{}", host.pid()));
    let seen = |file| fs::read_to_string(process.join(file)).unwrap();
    let is_its_user = seen("status").contains("Uid:\t65532\t65532")
        || seen("uid_map").trim_start().starts_with("65532 ");
    assert!(
        is_its_user && seen("status").contains("CapEff:\t0000000000000000"),
        "{}",
        seen("status")
    );
    let compiled = container.root.join("var/cache/windlass/compiled");
    wait_until("native code in the container's cache", || {
        fs::read_dir(&compiled).is_ok_and(|mut files| files.next().is_some())
    });
    host.send_sigterm();
    assert!(host.wait_for_exit().success());
}
