//! What calls see, and what brings them.

use crate::fixture::*;
use std::time::Duration;
use windlass_e2e::*;

const CREATES_ONE_IF_IT_SEES_NONE: &str = r#"
manifest: {uses: [{apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [create]}]}
script:
- count: {kind: ConfigMap, namespace: "${namespace}", labels: {for: "${name}"}}
- if: "${it}"
  else: [{create: {kind: ConfigMap, metadata: {generateName: "${name}-", labels: {for: "${name}"}}}}]
- status: {touch: "${spec.touch}"}
"#;

#[test]
fn a_generated_child_is_created_once_though_its_watch_lags_or_its_reply_is_lost() {
    let fixture = Fixture::new("lag");
    let proxy = cluster().proxy();
    let _host = fixture.install.host().through(&proxy).start();
    fixture.push(CREATES_ONE_IF_IT_SEES_NONE);
    proxy.delay_watches("configmaps", Duration::from_secs(5));
    for name in ["lagging", "lost"] {
        if name == "lost" {
            proxy.lose_next_reply("configmaps");
        }
        fixture.puppet(name, "touch: 0");
        for touch in 1..=5 {
            fixture.puppets().patch(name, json!({"spec": {"touch": touch}}));
            fixture.puppets().wait(name, "the touch", |puppet| puppet["status"]["touch"] == touch);
        }
        assert_eq!(
            fixture.maps().names().iter().filter(|child| child.starts_with(name)).count(),
            1,
            "{name}"
        );
    }
}

#[test]
fn a_cluster_scoped_primary_owns_children_in_namespaces_and_is_told_of_their_loss() {
    let fixture = Fixture::new("scoped");
    let _host = fixture.install.host().start();
    fixture.push("manifest: {primary: {apiVersion: test.windlass.dev/v1, kind: ClusterPuppet, plural: clusterpuppets, clusterScoped: true, access: [status]}}");
    let script = json!([
        {"apply": {"kind": "ConfigMap", "metadata": {"namespace": fixture.namespace, "name": "child"}}},
        {"event": {"reason": "Placed", "note": fixture.namespace}},
    ]);
    cluster().objects(API, "clusterpuppets", "").create(json!({"apiVersion": API, "kind": "ClusterPuppet", "metadata": {"name": "a"}, "spec": {"script": script}}));
    let first = fixture.maps().wait_exists("child");
    fixture.maps().delete("child");
    fixture.maps().wait("child", "its successor", |child| {
        child["metadata"]["uid"] != first["metadata"]["uid"]
    });
    let events = || {
        cluster()
            .objects("events.k8s.io/v1", "events", "default")
            .list()
            .into_iter()
            .filter(|event| event["note"] == *fixture.namespace)
            .count()
    };
    wait_until("the Event", || events() > 0);
    assert_eq!(events(), 1, "repeats are merged");
}

#[test]
fn a_plugin_with_no_primary_follows_its_query_and_sees_no_other_namespace() {
    let fixture = Fixture::new("whole");
    let map = |name: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, labels: {{counted: 'yes'}}}}}}"
        )
    };
    cluster().apply(&cluster().namespace("elsewhere"), &map("hidden"));
    fixture.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: tally}}");
    let _host = fixture.install.host().start();
    fixture.push(&format!(
        r#"
manifest: {{primary: null, uses: [{{apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [patch]}}]}}
script:
- {{count: {{kind: ConfigMap, labels: {{counted: "yes"}}}}, as: found}}
- {{get: ConfigMap/{}/tally, as: tally}}
- {{patch: "${{tally}}", with: {{data: {{count: "${{found.$text}}"}}}}}}
"#,
        fixture.namespace
    ));
    let wait_for_count = |count: &str| {
        fixture.maps().wait("tally", "the count", |tally| tally["data"]["count"] == count)
    };
    wait_for_count("0");
    fixture.apply(&map("seen"));
    wait_for_count("1");
    fixture.maps().patch("seen", json!({"metadata": {"labels": null}}));
    wait_for_count("0");
}

#[test]
fn a_plugin_waits_while_a_kind_is_missing_and_resumes_by_itself() {
    let fixture = Fixture::new("missing");
    let crd = r#"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: guests.test.windlass.dev}
spec:
  group: test.windlass.dev
  scope: Namespaced
  names: {kind: Guest, plural: guests}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
"#;
    fixture.apply(crd);
    let host = fixture.install.host().start();
    fixture.push("manifest: {uses: [{apiVersion: test.windlass.dev/v1, kind: Guest, plural: guests, access: [read]}]}\nscript: [{count: Guest}, {status: {guests: '${it}'}}]");
    cluster()
        .objects("apiextensions.k8s.io/v1", "customresourcedefinitions", "")
        .delete("guests.test.windlass.dev");
    let ready = fixture.install.wait_condition(PLUGIN, "Ready", false);
    assert!(text(&ready["message"]).contains("Guest"), "{ready}");
    fixture.puppet("a", "");
    wait_until("the key to be queued", || host.metrics().sum("workqueue_depth", &[]) == 1.0);
    assert_eq!(reconciles(&host), 0.0);
    fixture.apply(crd);
    fixture.puppets().wait("a", "its status", |puppet| puppet["status"]["guests"] == 0);
}
