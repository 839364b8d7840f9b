//! Each kubeconfig here is one that the real kubectl accepts.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use windlass_e2e::*;

/// An administrator's, after a change to its `cluster` and its `user`.
pub fn kubeconfig(change: impl FnOnce(&mut Value, &mut Value)) -> Value {
    let mut config = cluster().admin_kubeconfig.clone();
    let mut user = config["users"][0]["user"].take();
    change(&mut config["clusters"][0]["cluster"], &mut user);
    config["users"][0]["user"] = user;
    config
}

pub fn save(dir: &Path, name: &str, content: impl ToString) -> PathBuf {
    fs::write(dir.join(name), content.to_string()).unwrap();
    dir.join(name)
}

/// Both programs get to list what only a known user may.
#[track_caller]
pub fn both_connect(kubeconfig: impl AsRef<OsStr>, variables: &[(&str, &str)]) {
    static INSTALL: LazyLock<String> = LazyLock::new(|| cluster().install("connect").namespace);
    for (mut program, args) in
        [(cluster().tool("kubectl"), &["get", "configmaps"][..]), (windlass(), &["status"])]
    {
        program.args(args).args(["-n", &INSTALL]).env("KUBECONFIG", &kubeconfig);
        program.envs(variables.iter().copied()).run().success();
    }
}

#[test]
fn empty_settings_count_as_unset() {
    let config = kubeconfig(|cluster, user| {
        for key in [
            "client-certificate-data",
            "client-key-data",
            "client-key",
            "tokenFile",
            "as",
            "username",
            "password",
        ] {
            user[key] = "".into();
        }
        for key in ["certificate-authority", "proxy-url", "tls-server-name"] {
            cluster[key] = "".into();
        }
    });
    both_connect(save(&scratch_dir(), "config", config), &[]);
}

#[test]
fn of_several_files_the_first_with_a_current_context_gives_it() {
    let dir = scratch_dir();
    let files = [
        save(&dir, "empty", ""),
        dir.join("absent"),
        save(
            &dir,
            "one",
            "current-context: ''\nclusters: null\ncontexts: [{name: a, context: {}}]",
        ),
        cluster().kubeconfig().to_owned(),
        save(&dir, "last", "current-context: a"),
    ];
    both_connect(std::env::join_paths(files).unwrap(), &[]);
}

#[test]
fn a_file_may_be_edited_by_hand() {
    let config = kubeconfig(|cluster, user| {
        cluster["server"] = format!("{}/", cluster["server"].as_str().unwrap()).into();
        let mut wrapped = cluster["certificate-authority-data"].as_str().unwrap().to_owned();
        wrapped.insert(64, '\n');
        cluster["certificate-authority-data"] = wrapped.into();
        user["tokenFile"] = "absent".into();
    });
    let yaml = windlass_input::to_yaml(&config);
    let trailing_comma = config.to_string().replacen("}]", "},]", 1);
    both_connect(save(&scratch_dir(), "config.json", trailing_comma), &[]);
    let text = format!("\u{feff}current-context: earlier\n{yaml}").replace('\n', "\r\n");
    both_connect(save(&scratch_dir(), "config", text), &[]);
}

#[test]
fn a_server_that_is_not_trusted_is_not_taken_for_one_that_is_down() {
    let config = kubeconfig(|cluster, _| cluster["tls-server-name"] = "other".into());
    let mut status = windlass();
    status.arg("status").env("KUBECONFIG", save(&scratch_dir(), "config", config));
    status.run().failure().says("cannot trust the cluster").says("tls-server-name");
}

fn openssl(dir: &Path, args: &str) -> Output {
    tool("openssl").current_dir(dir).args(args.split(' ')).run()
}

#[test]
fn a_client_certificate_may_be_of_x509_version_1() {
    let dir = scratch_dir();
    for name in ["clients.crt", "clients.key"] {
        fs::copy(cluster().kubeconfig().with_file_name(name), dir.join(name)).unwrap();
    }
    let request = "req -new -newkey rsa:2048 -nodes -keyout key -subj /CN=a/O=system:masters";
    let sign = "-CA clients.crt -CAkey clients.key -out certificate";
    // OpenSSL 3.2 made version 3 the default, and added this flag.
    if openssl(&dir, &format!("{request} -x509v1 {sign}")).code != Some(0) {
        openssl(&dir, &format!("{request} -out request")).success();
        openssl(&dir, &format!("x509 -req -in request -set_serial 1 {sign}")).success();
    }
    openssl(&dir, "x509 -in certificate -text").says("Version: 1 ");

    let with = |user: Value| save(&dir, "config", kubeconfig(|_, admin| *admin = user));
    let data = |name| BASE64_STANDARD.encode(fs::read(dir.join(name)).unwrap());
    both_connect(with(json!({"client-certificate": "certificate", "client-key": "key"})), &[]);
    both_connect(
        with(
            json!({"client-certificate-data": data("certificate"), "client-key-data": data("key")}),
        ),
        &[],
    );
    let keyless = with(json!({"client-certificate": "certificate"}));
    windlass().arg("status").env("KUBECONFIG", keyless).run().failure().says("needs a client-key");
}

#[test]
fn a_server_may_show_the_authoritys_own_certificate_but_only_for_its_own_name() {
    let dir = scratch_dir();
    for name in ["server", "other"] {
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        let names = "-subj /CN=a -addext subjectAltName=IP:127.0.0.1";
        openssl(&dir, &format!("req -x509 {key} {names} -keyout {name}.key -out {name}.crt"))
            .success();
    }
    save(&dir, "version", "{}");
    let serve = "s_server -WWW -accept 127.0.0.1:0 -cert server.crt -key server.key";
    let server = Process::spawn(tool("openssl").current_dir(&dir).args(serve.split(' ')));
    let address = wait_for("openssl to listen", || {
        Some(server.logs().split_once("ACCEPT ")?.1.split_once('\n')?.0.to_owned())
    });
    for (authority, name, is_trusted) in
        [("server.crt", "", true), ("server.crt", "localhost", false), ("other.crt", "", false)]
    {
        let config = kubeconfig(|cluster, _| {
            *cluster = json!({"server": format!("https://{address}"), "certificate-authority": authority, "tls-server-name": name});
        });
        let file = save(&dir, "config", config);
        let kubectl = cluster()
            .tool("kubectl")
            .env("KUBECONFIG", &file)
            .args(["get", "--raw", "/version"])
            .run();
        assert_eq!(kubectl.code == Some(0), is_trusted, "{kubectl}");
        let reply = block_on(super::client_from(&file, Default::default()).get_path("/version"));
        assert_eq!(reply.is_ok(), is_trusted, "{authority} {name}: {reply:?}");
    }
}
