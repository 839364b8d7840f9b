//! Components in a real OCI registry, which asks for a password.

use std::fs;
use std::path::Path;
use std::process::Command;

use windlass_e2e::*;
use windlass_model::Digest;

use super::fixture::*;

fn oras(registry: &Registry) -> Command {
    registry.signed_in(tool("oras"))
}

/// Publishes a file with oras, and returns the reference by digest.
pub fn publish(registry: &Registry, repository: &str, file: &Path, layer_type: &str) -> String {
    let (dir, tagged) = (scratch_dir(), format!("{}/{repository}:1", registry.address));
    fs::copy(file, dir.join("layer")).unwrap();
    fs::write(dir.join("config"), r#"{"architecture":"wasm","os":"wasip2"}"#).unwrap();
    let config = ["--config", "config:application/vnd.wasm.config.v0+json"];
    oras(registry)
        .current_dir(dir)
        .args(["push", "--plain-http", &tagged, &format!("layer:{layer_type}")])
        .args(config)
        .run()
        .success();
    let digest = oras(registry).args(["resolve", "--plain-http", &tagged]).run().success().stdout;
    format!("{}/{repository}@{}", registry.address, digest.trim())
}

/// Publishes an image index that lists this manifest, and returns its reference by digest.
pub fn index_of(registry: &Registry, pinned: &str) -> String {
    let fetch = ["manifest", "fetch", "--descriptor", "--plain-http", pinned];
    let mut entry = oras(registry).args(fetch).run().success().json();
    entry["platform"] = json!({"architecture": "wasm", "os": "wasip2"});
    let media_type = "application/vnd.oci.image.index.v1+json";
    let index = json!({"schemaVersion": 2, "mediaType": media_type, "manifests": [entry]});
    let file = scratch_file("index.json", index.to_string());
    let (repository, _) = pinned.split_once('@').unwrap();
    let reference = format!("{repository}@{}", Digest::of(index.to_string()));
    oras(registry).args(["manifest", "push", "--plain-http", &reference]).arg(file).run().success();
    reference
}

pub fn create_pull_secret(registry: &Registry, fixture: &Fixture, name: &str, password: &str) {
    let mut kubectl = cluster().tool("kubectl");
    kubectl.args(["-n", &fixture.install.namespace, "create", "secret", "docker-registry", name]);
    kubectl.args(["--docker-server", &registry.address, "--docker-username", Registry::USER]);
    kubectl.args(["--docker-password", password]).run().success();
}

#[test]
fn push_publishes_what_oras_reads_and_the_host_runs_it_even_with_the_registry_down() {
    let (fixture, mut registry) = (Fixture::new("publish"), Registry::start());
    let mut host = fixture.install.host().start();
    create_pull_secret(&registry, &fixture, "pull", Registry::PASSWORD);
    let tagged = format!("{}/team/puppet:1", registry.address);
    let push = |docker_config: &Path| {
        let mut push = fixture.push_command(&fixture.config(painting("blue"), json!({})));
        push.args(["--oci", &tagged, "--pull-secret", "pull"])
            .env("DOCKER_CONFIG", docker_config)
            .run()
    };

    push(&scratch_dir()).failure().says("docker login");
    push(&registry.docker_config).success();
    let config_map = fixture.install.config_maps().get(PLUGIN);
    assert!(config_map["binaryData"].is_null());

    let fetch = |what: &str| {
        oras(&registry).args(["manifest", what, "--plain-http", &tagged]).run().success()
    };
    let (manifest, config) = (fetch("fetch"), fetch("fetch-config").json());
    let component = fs::read(guest("puppet")).unwrap();
    assert_eq!(manifest.json()["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest.json()["layers"][0]["mediaType"], "application/wasm");
    assert_eq!((text(&config["architecture"]), text(&config["os"])), ("wasm", "wasip2"));
    assert_eq!(config["layerDigests"], json!([Digest::of(&component)]));
    assert_eq!(config["component"]["exports"], json!(["windlass:reconcile/reconciler@1.1.0"]));
    let pulled = scratch_dir();
    oras(&registry).args(["pull", "--plain-http", &tagged, "-o"]).arg(&pulled).run().success();
    assert!(fs::read(pulled.join("plugin.wasm")).unwrap() == component);

    push(&registry.docker_config).success();
    assert_eq!(
        fixture.install.config_maps().get(PLUGIN)["metadata"]["resourceVersion"],
        config_map["metadata"]["resourceVersion"]
    );

    registry.process.kill();
    host.restart();
    fixture.add_puppet("a", json!({"text": "t"}));
    fixture.wait_colour("a", "blue");
    fixture.edit(&text(&config_map["data"]["plugin.yaml"]).replace("blue", "red"), "Probation");
    fixture.wait_colour("a", "red");
}

#[test]
fn what_pack_published_runs_and_can_be_rolled_back_to_with_the_registry_down() {
    let (fixture, mut registry) = (Fixture::new("pack"), Registry::start());
    let _host = fixture.install.host().start();
    create_pull_secret(&registry, &fixture, "pull", Registry::PASSWORD);
    let tagged = format!("{}/team/puppet:1", registry.address);
    let config = scratch_file("plugin.yaml", fixture.config(painting("blue"), json!({})));
    let packed = windlass()
        .arg("pack")
        .arg(puppet_with(b"packed"))
        .args(["--name", PLUGIN, "--namespace", &fixture.install.namespace])
        .args(["--oci", &tagged, "--pull-secret", "pull", "--config"])
        .arg(config)
        .env("DOCKER_CONFIG", &registry.docker_config)
        .run()
        .success();
    assert!(!packed.stdout.contains("binaryData"));
    apply_packed(&packed);
    let first = fixture.phase("Active")["active"]["digest"].take();
    fixture.add_puppet("a", json!({"text": "t"}));
    fixture.push(&fixture.config(painting("red"), json!({})));
    fixture.wait_colour("a", "red");

    registry.process.kill();
    fixture.install.windlass(["rollback", PLUGIN]).success();
    fixture.wait_colour("a", "blue");
    assert_eq!(fixture.phase("Probation")["active"]["digest"], first);
    let config_map = fixture.install.config_maps().get(PLUGIN);
    assert!(text(&config_map["data"]["plugin.yaml"]).contains(&tagged), "{config_map:#}");
}

#[test]
fn the_host_pulls_what_oras_published_only_if_it_is_pinned_allowed_and_wasm() {
    let (fixture, registry) = (Fixture::new("pull"), Registry::start());
    let host = fixture
        .install
        .host()
        .args(["--allow-registry", &format!("{}/team", registry.address)])
        .start();
    fixture.push(&fixture.config(painting("blue"), json!({})));
    let component = puppet_with(b"published");
    let pinned = publish(&registry, "team/puppet", &component, "application/wasm");
    let point_at = |source: Value, phase: &str, says: &str| {
        let config = fixture.config(painting("red"), json!({"source": source}));
        let status =
            fixture.patch(json!({"data": {"plugin.yaml": config}, "binaryData": null}), phase);
        assert!(text(&status["message"]).contains(says), "{status:#}");
        status
    };
    let (tagged, wrong_password) =
        (format!("{}/team/puppet:1", registry.address), "not-the-password");
    create_pull_secret(&registry, &fixture, "pull", Registry::PASSWORD);
    create_pull_secret(&registry, &fixture, "stale", wrong_password);

    point_at(json!({"oci": tagged}), "Rejected", "a tag can move");
    point_at(json!({"oci": pinned.replace("/team/", "/teammate/")}), "Rejected", "may not pull");
    point_at(json!({"oci": pinned}), "Blocked", "source.pullSecret");
    let refused =
        point_at(json!({"oci": pinned, "pullSecret": "stale"}), "Blocked", "source.pullSecret");
    assert!(!refused.to_string().contains(wrong_password) && !host.logs().contains(wrong_password));
    point_at(
        json!({"oci": tagged, "sha256": Digest::of("other"), "pullSecret": "pull"}),
        "Blocked",
        "but plugin.yaml pins",
    );
    let image =
        publish(&registry, "team/image", &component, "application/vnd.oci.image.layer.v1.tar");
    point_at(json!({"oci": image, "pullSecret": "pull"}), "Rejected", "not a Wasm artifact");

    let index = index_of(&registry, &pinned);
    point_at(
        json!({"oci": index, "pullSecret": "later"}),
        "Blocked",
        "the pull secret later does not exist",
    );
    create_pull_secret(&registry, &fixture, "later", Registry::PASSWORD);
    let active = fixture.phase("Probation");
    assert_eq!(active["active"]["component"], Digest::of(fs::read(component).unwrap()).to_string());
}
