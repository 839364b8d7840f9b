//! A cache is true, or known to be broken.

use windlass_e2e::*;

use crate::{COPY, Fixture};

fn message(condition: &Value) -> &str {
    condition["message"].as_str().unwrap_or_default()
}

#[test]
fn after_etcd_is_restored_edits_new_primaries_and_drift_are_acted_on() {
    let (cluster, etcd) = TestCluster::start_with_etcd();
    let fixture = Fixture::on(&cluster, "restored");
    let _host = fixture.install.host().start();
    fixture.push(COPY, "");
    fixture.set("drifts", "kept");
    fixture.wait_copied("drifts", "kept");
    fixture.edit_and_wait("backed up");
    etcd.back_up();
    for write in 0..300 {
        fixture.config_maps().create(json!({"metadata": {"name": format!("filler-{write}")}}));
    }
    fixture.config_maps().create(json!({"metadata": {"name": "source"}, "data": {"text": "lost"}}));
    fixture.edit_and_wait("lost");

    etcd.restore(&cluster);
    fixture.config_maps().patch("drifts-copy", json!({"data": {"text": "drifted"}}));
    fixture.set("new", "created");
    fixture.edit_and_wait("edited");
    fixture.wait_copied("new", "created");
    fixture.config_maps().wait("drifts-copy", "its data back", |map| map["data"]["text"] == "kept");
    fixture.puppets().wait("a", "no source", |puppet| puppet["status"]["source"].is_null());
    fixture.push("\n  - status: {text: swapped}", "");
    fixture.wait_copied("a", "swapped");
}

#[test]
fn an_object_that_cannot_be_decoded_is_named_and_the_plugin_resumes_once_it_has_gone() {
    let (fixture, proxy) = (Fixture::on(cluster(), "garbled"), cluster().proxy());
    let _host = fixture.install.host().through(&proxy).start();
    fixture.push(COPY, "");
    fixture.edit_and_wait("before");

    proxy.garble("configmaps", r#""name":"odd""#, r#""name":"odd","generation":"x""#);
    fixture.config_maps().create(json!({"metadata": {"name": "odd"}}));
    let ready = fixture.install.wait_condition("puppet", "Ready", false);
    assert_eq!(ready["reason"], "WatchBroken");
    assert!(message(&ready).contains(&format!("{}/odd", fixture.team)), "{ready}");
    let waited = fixture.install.windlass(["wait", "puppet", "--timeout", "1s"]);
    waited.failure().says("/odd");

    fixture.config_maps().delete("odd");
    fixture.edit_and_wait("after");
    fixture.install.wait_condition("puppet", "Ready", true);
}

#[test]
fn a_list_whose_continue_tokens_expire_is_read_whole() {
    let (fixture, proxy) = (Fixture::on(cluster(), "pages"), cluster().proxy());
    for map in 0..510 {
        fixture.config_maps().create(json!({"metadata": {"name": format!("map-{map}")}}));
    }
    proxy.expire_pages("configmaps");
    let _host = fixture.install.host().through(&proxy).start();
    fixture.push("\n  - count: ConfigMap\n  - status: {text: \"${it} maps\"}", "");
    fixture.set("a", "");
    fixture.wait_copied("a", "510 maps");
    assert!(proxy.requests().iter().any(|request| request.uri.contains("continue=")));
}

#[test]
fn a_change_to_a_kinds_definition_is_followed_or_named() {
    let fixture = Fixture::on(cluster(), "redefined");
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
        fixture.install.statuses().wait("puppet", cause, |status| {
            let ready = condition(status, "Ready");
            ready["reason"] == reason && message(ready).contains(cause)
        });
    };
    let with_status = || json!({"status": {}});
    define("Namespaced", json!({"spec": {}, "subresources": with_status()}));
    let _host = fixture.install.host().start();
    let primary =
        "{apiVersion: caches.windlass.dev/v1, kind: Dial, plural: dials, access: [status]}";
    fixture.push(
        "\n  - status: {size: \"${spec.size}\"}",
        &format!("manifest: {{primary: {primary}}}"),
    );
    let dials = cluster().objects("caches.windlass.dev/v1", "dials", &fixture.team);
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
    fixture.install.wait_condition("puppet", "Ready", true);

    let definitions = cluster().objects("apiextensions.k8s.io/v1", "customresourcedefinitions", "");
    definitions.delete("dials.caches.windlass.dev");
    definitions.wait_gone("dials.caches.windlass.dev");
    define("Cluster", json!({"spec": {}, "subresources": with_status()}));
    not_ready_for("KindMismatch", "clusterScoped to true");
}

#[test]
fn holders_of_a_finalizer_are_found_once_the_plugins_version_of_their_kind_is_not_served() {
    let fixture = Fixture::on(cluster(), "unserved");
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
        cluster().objects(&format!("versions.windlass.dev/{version}"), "knobs", &fixture.team)
    };
    serve("v1");
    let _host = fixture.install.host().start();
    let holding = format!("manifest: {{finalizer: test.windlass.dev/hold, {}}}", primary("v1"));
    fixture.push(" [{finalizer: true}]", &holding);
    knobs("v1").create(json!({"apiVersion": "versions.windlass.dev/v1", "kind": "Knob", "metadata": {"name": "a"}}));
    knobs("v1").wait("a", "the finalizer", |knob| knob["metadata"]["finalizers"].is_array());

    serve("v2");
    fixture.install.statuses().wait("puppet", "KindMissing", |status| {
        condition(status, "Ready")["reason"] == "KindMissing"
    });
    let forgetful = format!(
        "namespaces: [{}]\nsettings: {{script: [], manifest: {{{}}}}}",
        fixture.team,
        primary("v2")
    );
    let pushed = fixture.install.push_command(guest("puppet"), "puppet", &forgetful).run();
    pushed.failure().says("would never release");
    fixture.install.windlass(["remove", "puppet"]).success().says("held by 1 object");
    fixture.install.windlass(["remove", "puppet", "--release-finalizers"]).success();
    assert!(knobs("v2").get("a")["metadata"]["finalizers"].is_null());
}
