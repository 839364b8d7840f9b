//! On a real API server, the language of a plugin is not something that its objects can notice.

use windlass_e2e::{Run, cluster, json, repo};

use super::guests::{CACHE, GO, PYTHON, RUST, TYPESCRIPT};

#[test]
fn a_rust_plugin_is_swapped_for_the_same_logic_in_each_other_language_with_no_write() {
    let successors = [("python", &PYTHON), ("typescript", &TYPESCRIPT), ("go", &GO)];
    for (_, sdk) in successors {
        sdk.component();
    }
    let cluster = cluster();
    let team = cluster.namespace("languages");
    cluster.apply_path(&team, repo("tests/conformance/crds"));
    let probes = cluster.objects("conformance.windlass.dev/v1", "probes", &team);
    let config_maps = cluster.objects("v1", "configmaps", &team);
    let create = |name: &str, spec| {
        probes.create(json!({"apiVersion": "conformance.windlass.dev/v1", "kind": "Probe", "metadata": {"name": name}, "spec": spec}));
    };
    create("children", json!({"exercise": "children", "names": ["a", "b"]}));
    create(
        "echo",
        json!({"exercise": "echo", "value": {"big": 9_007_199_254_740_993_u64, "text": "<é>"}}),
    );
    create("finalize", json!({"exercise": "finalize"}));
    create("once", json!({"exercise": "once"}));

    let install = cluster.install("languages");
    let host = install.host().start();
    let config = format!(
        "namespaces: [{team}]\nlimits: {{timeMillis: 30000}}\nrollout: {{probationSeconds: 0}}"
    );
    let push = |file| {
        let mut push = install.push_command(file, "conformance", &config);
        push.env("XDG_CACHE_HOME", &*CACHE).args(["--timeout", "10m"]).run().success();
    };
    push(RUST.file());
    probes.wait("children", "both children", |probe| probe["status"]["owned"] == json!(["a", "b"]));
    probes.wait("echo", "its status", |probe| probe["status"]["greeting"] == "hello");
    probes.wait("finalize", "its finalizer", |probe| probe["metadata"]["finalizers"].is_array());
    config_maps.wait_exists("token");

    for (language, sdk) in successors {
        let before = install.status("conformance");
        let calls = host.metrics().sum("controller_runtime_reconcile_total", &[]);
        let mark = cluster.audit();
        push(sdk.file());
        assert_ne!(install.status("conformance")["status"]["active"], before["status"]["active"]);
        let primaries = probes.list().len() as f64;
        windlass_e2e::wait_until("the new version to reconcile every primary", || {
            host.metrics().sum("controller_runtime_reconcile_total", &[]) >= calls + primaries
        });
        let writes =
            mark.since().by(&install.plugin_user("conformance")).in_namespace(&team).writes();
        assert!(writes.is_empty(), "the swap to {language} wrote {writes:?}");

        create(language, json!({"exercise": "children", "names": [language]}));
        probes.wait(language, "the new version's work", |probe| {
            probe["status"]["owned"] == json!([language])
        });
    }
}
