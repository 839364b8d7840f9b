//! A cache is true, or known to be broken.

use windlass_e2e::*;

use crate::{COPY, Stage};

fn message(condition: &Value) -> &str {
    condition["message"].as_str().unwrap_or_default()
}

#[test]
fn after_etcd_is_restored_edits_new_primaries_and_drift_are_acted_on() {
    let (cluster, etcd) = TestCluster::start_with_etcd();
    let stage = Stage::on(&cluster, "restored");
    let _host = stage.install.host().start();
    stage.push(COPY, "");
    stage.set("drifts", "kept");
    stage.wait_copied("drifts", "kept");
    stage.edit_and_wait("backed up");
    etcd.back_up();
    for write in 0..300 {
        stage.config_maps().create(json!({"metadata": {"name": format!("filler-{write}")}}));
    }
    stage.config_maps().create(json!({"metadata": {"name": "source"}, "data": {"text": "lost"}}));
    stage.edit_and_wait("lost");

    etcd.restore(&cluster);
    stage.config_maps().patch("drifts-copy", json!({"data": {"text": "drifted"}}));
    stage.set("new", "created");
    stage.edit_and_wait("edited");
    stage.wait_copied("new", "created");
    stage.config_maps().wait("drifts-copy", "its data back", |map| map["data"]["text"] == "kept");
    stage.puppets().wait("a", "no source", |puppet| puppet["status"]["source"].is_null());
    stage.push("\n  - status: {text: swapped}", "");
    stage.wait_copied("a", "swapped");
}

#[test]
fn an_object_that_cannot_be_decoded_is_named_and_the_plugin_resumes_once_it_has_gone() {
    let (stage, proxy) = (Stage::on(cluster(), "garbled"), cluster().proxy());
    let _host = stage.install.host().through(&proxy).start();
    stage.push(COPY, "");
    stage.edit_and_wait("before");

    proxy.garble("configmaps", r#""name":"odd""#, r#""name":"odd","generation":"x""#);
    stage.config_maps().create(json!({"metadata": {"name": "odd"}}));
    let ready = stage.install.wait_condition("puppet", "Ready", false);
    assert_eq!(ready["reason"], "WatchBroken");
    assert!(message(&ready).contains(&format!("{}/odd", stage.team)), "{ready}");
    let waited = stage.install.windlass(["wait", "puppet", "--timeout", "1s"]);
    waited.failure().says("/odd");

    stage.config_maps().delete("odd");
    stage.edit_and_wait("after");
    stage.install.wait_condition("puppet", "Ready", true);
}

#[test]
fn a_list_whose_continue_tokens_expire_is_read_whole() {
    let (stage, proxy) = (Stage::on(cluster(), "pages"), cluster().proxy());
    for map in 0..510 {
        stage.config_maps().create(json!({"metadata": {"name": format!("map-{map}")}}));
    }
    proxy.expire_pages("configmaps");
    let _host = stage.install.host().through(&proxy).start();
    stage.push("\n  - count: ConfigMap\n  - status: {text: \"${it} maps\"}", "");
    stage.set("a", "");
    stage.wait_copied("a", "510 maps");
    assert!(proxy.requests().iter().any(|request| request.uri.contains("continue=")));
}

#[test]
fn a_change_to_a_kinds_definition_is_followed_or_named() {
    let stage = Stage::on(cluster(), "redefined");
    let define = |scope: &str, mut version: Value| {
        let spec = json!({"type": "object", "properties": version["spec"].take()});
        let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema = json!({"type": "object", "properties": {"spec": spec, "status": status}});
        cluster().apply_value("", &json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": "dials.caches.windlass.dev"},
            "spec": {
                "group": "caches.windlass.dev", "scope": scope,
                "names": {"kind": "Dial", "plural": "dials"},
                "versions": [{
                    "name": "v1", "storage": true, "served": version["served"] != false,
                    "subresources": version["subresources"], "schema": {"openAPIV3Schema": schema},
                }],
            },
        }));
    };
    let not_ready_for = |reason: &str, cause: &str| {
        stage.install.statuses().wait("puppet", cause, |status| {
            let ready = condition(status, "Ready");
            ready["reason"] == reason && message(ready).contains(cause)
        });
    };
    let with_status = || json!({"status": {}});
    define("Namespaced", json!({"spec": {}, "subresources": with_status()}));
    let _host = stage.install.host().start();
    let primary =
        "{apiVersion: caches.windlass.dev/v1, kind: Dial, plural: dials, access: [status]}";
    stage.push(
        "\n  - status: {size: \"${spec.size}\"}",
        &format!("manifest: {{primary: {primary}}}"),
    );
    let dials = cluster().objects("caches.windlass.dev/v1", "dials", &stage.team);
    let dial = json!({"apiVersion": "caches.windlass.dev/v1", "kind": "Dial", "metadata": {"name": "a"}, "spec": {}});
    dials.create(dial);

    // A new default changes the object and not its resourceVersion.
    let defaulted = json!({"size": {"type": "integer", "default": 3}});
    define("Namespaced", json!({"spec": defaulted, "subresources": with_status()}));
    dials.wait("a", "the default", |dial| dial["status"]["size"] == 3);

    define("Namespaced", json!({"spec": {}, "subresources": {}}));
    not_ready_for("KindMismatch", "statusSubresource to false");
    define("Namespaced", json!({"spec": {}, "served": false}));
    not_ready_for("KindMissing", "Dial");
    define("Namespaced", json!({"spec": {}, "subresources": with_status()}));
    stage.install.wait_condition("puppet", "Ready", true);

    let definitions = cluster().objects("apiextensions.k8s.io/v1", "customresourcedefinitions", "");
    definitions.delete("dials.caches.windlass.dev");
    definitions.wait_gone("dials.caches.windlass.dev");
    define("Cluster", json!({"spec": {}, "subresources": with_status()}));
    not_ready_for("KindMismatch", "clusterScoped to true");
}

#[test]
fn holders_of_a_finalizer_are_found_once_the_plugins_version_of_their_kind_is_not_served() {
    let stage = Stage::on(cluster(), "unserved");
    let serve = |served: &str| {
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        let versions = ["v1", "v2"].map(|name| {
            json!({"name": name, "served": name == served, "storage": name == "v1", "schema": schema})
        });
        cluster().apply_value(
            "",
            &json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "metadata": {"name": "knobs.versions.windlass.dev"},
                "spec": {
                    "group": "versions.windlass.dev", "scope": "Namespaced",
                    "names": {"kind": "Knob", "plural": "knobs"}, "versions": versions,
                },
            }),
        );
    };
    let primary = |version: &str| {
        format!(
            "primary: {{apiVersion: versions.windlass.dev/{version}, kind: Knob, plural: knobs, access: []}}"
        )
    };
    let knobs = |version: &str| {
        cluster().objects(&format!("versions.windlass.dev/{version}"), "knobs", &stage.team)
    };
    serve("v1");
    let _host = stage.install.host().start();
    let holding = format!("manifest: {{finalizer: test.windlass.dev/hold, {}}}", primary("v1"));
    stage.push(" [{finalizer: true}]", &holding);
    knobs("v1").create(json!({"apiVersion": "versions.windlass.dev/v1", "kind": "Knob", "metadata": {"name": "a"}}));
    knobs("v1").wait("a", "the finalizer", |knob| knob["metadata"]["finalizers"].is_array());

    serve("v2");
    stage.install.statuses().wait("puppet", "KindMissing", |status| {
        condition(status, "Ready")["reason"] == "KindMissing"
    });
    let forgetful = format!(
        "namespaces: [{}]\nsettings: {{script: [], manifest: {{{}}}}}",
        stage.team,
        primary("v2")
    );
    let pushed = stage.install.push_command(guest("puppet"), "puppet", &forgetful).run();
    pushed.failure().says("would never release");
    stage.install.windlass(["remove", "puppet"]).success().says("held by 1 object");
    stage.install.windlass(["remove", "puppet", "--release-finalizers"]).success();
    assert!(knobs("v2").get("a")["metadata"]["finalizers"].is_null());
}
