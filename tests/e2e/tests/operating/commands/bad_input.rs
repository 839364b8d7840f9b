//! Each kind of bad input gets one message with the fix, from the CLI and in `PluginStatus`.

use std::io::Write;
use std::net::TcpListener;

use flate2::{Compression, write::GzEncoder};
use windlass_e2e::{Run, TestCluster, cluster, condition, guest, json, windlass};

use super::fixture::{Fixture, file, kubectl, painter, puppet_bytes};

struct Case {
    name: &'static str,
    component: Vec<u8>,
    config: String,
    cause: &'static str,
    fix: &'static str,
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn cases() -> Vec<Case> {
    let good = puppet_bytes();
    let mut corrupt = good.clone();
    corrupt[good.len() / 4..good.len() / 2].fill(0xff);
    let mut future = good.clone();
    for at in (0..good.len()).filter(|at| good[*at..].starts_with(b"@1.1.0")) {
        future[at + 1] = b'9';
    }
    let component = |name, bytes: &[u8], cause, fix| Case {
        name,
        component: bytes.into(),
        config: String::new(),
        cause,
        fix,
    };
    let config = |name, text: &str, cause, fix| Case {
        config: text.into(),
        ..component(name, &good, cause, fix)
    };
    vec![
        component("corrupt", &corrupt, "corrupt", "windlass build"),
        component("truncated", &good[..good.len() / 2], "corrupt", "windlass build"),
        component("cut-gzip", &gzip(&good)[..1000], "cut short", "compress the component again"),
        component("bomb", &gzip(&vec![0; 1 << 20]).repeat(500), "more than 128 MiB", "strip"),
        component(
            "core-module",
            b"\0asm\x01\0\0\0",
            "core WebAssembly module",
            "wasm-tools component new",
        ),
        component("wrong-world", b"\0asm\x0d\0\x01\0", "not a Windlass plugin", "windlass build"),
        component("wrong-contract", &future, "contract 9.", "build it with this version"),
        config(
            "bad-manifest",
            "settings: {manifest: {colour: red}}",
            "unknown field `colour`",
            "correct what the plugin's describe returns",
        ),
        config(
            "bad-settings",
            "settings: {describe: [{permanent: no paint}]}",
            "no paint",
            "correct `settings`",
        ),
        config("unknown-key", "paused: false\nnamespace: [a]", "plugin.yaml:2", "namespaces"),
        config("no-namespaces", "namespaces: []", "plugin.yaml:1", "leave the key out"),
        config("not-yaml", "settings: {a: [", "plugin.yaml:", "YAML"),
    ]
}

#[test]
fn pack_without_a_config_says_in_its_help_and_its_run_that_it_reaches_every_namespace() {
    let help = windlass().args(["pack", "--help"]).env("COLUMNS", "500").run().success();
    assert!(!help.says("every namespace").stdout.contains("keeps the one"));
    let packed = windlass().arg("pack").arg(guest("puppet")).run().success();
    packed.says("kind: ClusterRoleBinding").says("works in every namespace");
}

#[test]
fn push_refuses_each_bad_input_and_writes_nothing() {
    let fixture = Fixture::new("refuse");
    for Case { name, component, config, cause, fix } in cases() {
        let refused = fixture
            .install
            .push_command(file("plugin.wasm", component), name, &config)
            .run()
            .failure()
            .says(cause)
            .says(fix);
        assert_eq!(refused.stderr.lines().count(), 1, "{refused}");
    }
    let oversized = file("oversized.wasm", puppet_bytes());
    std::fs::File::options().write(true).open(&oversized).unwrap().set_len(129 << 20).unwrap();
    fixture
        .install
        .push_command(oversized, "oversized", "")
        .run()
        .failure()
        .says("oversized.wasm")
        .says("128 MiB");
    fixture.install.push_command("absent.wasm", "absent", "").run().failure().says("absent.wasm");
    fixture
        .install
        .push_command(guest("puppet"), "Not_A_Name", "")
        .run()
        .failure()
        .says("cannot name a plugin");
    assert_eq!(fixture.install.config_maps().names(), [""; 0]);
}

#[test]
fn the_host_rejects_each_bad_input_while_the_old_version_and_other_plugins_carry_on() {
    let fixture = Fixture::new("reject");
    let mut host = fixture.install.host().start();
    let watcher = json!({
        "manifest": {"primary": {"apiVersion": "test.windlass.dev/v1", "kind": "Puppet", "plural": "puppets"}},
        "script": [{"apply": {"kind": "ConfigMap", "metadata": {"name": "${name}-seen"}}}],
    });
    fixture.push("bystander", watcher);
    fixture.push("paint", painter("red"));
    let active = fixture.wait_phase("paint", &["Active"])["active"].clone();

    for Case { name, component, config, cause, fix } in cases() {
        let key = if component.starts_with(b"\x1f\x8b") { "plugin.wasm.gz" } else { "plugin.wasm" };
        let mut create = kubectl();
        create.args(["create", "configmap", "paint", "--dry-run=client", "-o", "json"]);
        create
            .arg("--from-file")
            .arg(file(key, component))
            .arg("--from-file")
            .arg(file("plugin.yaml", config));
        let mut config_map = create.run().success().json();
        config_map["metadata"]["labels"] = json!({"windlass.dev/plugin": "true"});
        assert!(
            cluster()
                .request("PUT", &fixture.install.config_maps().path("paint"), Some(&config_map))
                .is_success()
        );

        fixture
            .install
            .windlass(["wait", "paint"])
            .failure()
            .says("is Rejected")
            .says(cause)
            .says(fix);
        let object = fixture.install.status("paint");
        assert!(
            condition(&object, "UpToDate")["message"].as_str().unwrap().contains(cause),
            "{name}: {object}"
        );
        assert_eq!(
            (&condition(&object, "Ready")["status"], &object["status"]["active"]),
            (&json!("True"), &active),
            "{name}"
        );
        fixture.add_puppet(name, json!({}));
        fixture.wait_colour(name, "red");
        fixture.objects("configmaps").wait_exists(&format!("{name}-seen"));
    }
    assert!(host.is_running());

    fixture.install.windlass(["rollback", "paint"]).success();
    assert_eq!(fixture.wait_phase("paint", &["Active"])["active"]["digest"], active["digest"]);
}

#[test]
fn a_missing_crd_blocks_the_plugin_until_it_is_installed() {
    let fixture = Fixture::new("no-crd");
    let _host = fixture.install.host().start();
    let late = json!({"apiVersion": "late.windlass.dev/v1", "kind": "Latecomer", "plural": "latecomers", "access": ["read"]});
    let config = fixture.config(json!({"manifest": {"uses": [late]}}));
    fixture.command("push", "early", &config).arg("--no-wait").run().success();
    fixture.wait_phase("early", &["Blocked"]);
    fixture
        .install
        .windlass(["wait", "early", "--timeout", "1s"])
        .failure()
        .says("Latecomer")
        .says("install its CRD");

    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "latecomers.late.windlass.dev"},
        "spec": {
            "group": "late.windlass.dev", "scope": "Namespaced", "names": {"kind": "Latecomer", "plural": "latecomers"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    });
    cluster().apply_value("", &crd);
    fixture.install.windlass(["wait", "early"]).success();
}

#[test]
fn a_second_status_writer_is_refused_and_the_first_stays_first_across_a_restart() {
    let fixture = Fixture::new("rivals");
    let mut host = fixture.install.host().start();
    fixture.push("zebra", painter("red"));
    fixture
        .command("push", "aardvark", &fixture.config(painter("blue")))
        .arg("--no-wait")
        .run()
        .success();
    fixture.wait_phase("aardvark", &["Blocked", "Rejected"]);
    fixture.install.windlass(["wait", "aardvark", "--timeout", "1s"]).failure().says("zebra");

    let mark = cluster().audit();
    host.restart();
    fixture.add_puppet("a", json!({}));
    fixture.wait_colour("a", "red");
    fixture.install.wait_condition("aardvark", "Ready", false);
    assert!(
        mark.since()
            .by(&fixture.install.plugin_user("aardvark"))
            .in_namespace(&fixture.team)
            .writes()
            .is_empty()
    );
}

#[test]
fn push_says_what_is_missing_around_the_plugin() {
    let fixture = Fixture::new("missing");
    let config = fixture.config(painter("red"));
    fixture
        .command("push", "paint", &config)
        .args(["--timeout", "200ms"])
        .run()
        .failure()
        .says("windlass run --namespace");
    fixture
        .command("push", "paint", &config)
        .args(["--namespace", "nowhere"])
        .run()
        .failure()
        .says("namespace nowhere does not exist");
    fixture
        .command("push", "paint", &json!({"namespaces": ["nowhere"]}))
        .run()
        .failure()
        .says("take it out of `namespaces`");
    fixture.install.config_maps().create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "theirs"}, "data": {"a": "b"}}));
    fixture.command("push", "theirs", &config).run().failure().says("is no plugin");
    fixture.install.windlass(["remove", "theirs"]).failure().says("there is no plugin theirs");
    assert_eq!(fixture.install.config_maps().get("theirs")["data"], json!({"a": "b"}));
}

#[test]
fn a_cluster_without_the_crd_is_told_how_to_get_it() {
    let bare = TestCluster::start_bare();
    bare.windlass()
        .arg("push")
        .arg(guest("puppet"))
        .run()
        .failure()
        .says("windlass crd | kubectl apply -f -");
    bare.apply("", &windlass().arg("crd").run().success().stdout);
    windlass_e2e::wait_until("the CRD to be discovered", || {
        bare.windlass().arg("status").run().code == Some(0)
    });
}

#[test]
fn every_command_says_so_when_there_is_no_cluster() {
    // It hangs up at once. Holding the port keeps any other server from answering there.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let kubeconfig = cluster().write_kubeconfig(json!({"token": "none"}), Some(&server));
    let puppet = guest("puppet").display().to_string();
    let commands = [
        ["push", &puppet],
        ["diff", &puppet],
        ["wait", "p"],
        ["status", "p"],
        ["rollback", "p"],
        ["remove", "p"],
        ["why", "A/b"],
        ["record", "A/b"],
    ];
    for command in commands {
        let unreachable = windlass()
            .args(command)
            .arg("--kubeconfig")
            .arg(&kubeconfig)
            .run()
            .failure()
            .says("cannot reach the cluster")
            .says(&server);
        assert_eq!(unreachable.code, Some(if command[0] == "diff" { 2 } else { 1 }));
        windlass().args(command).run().failure().says("--kubeconfig");
    }
}
