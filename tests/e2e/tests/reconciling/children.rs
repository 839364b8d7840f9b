//! Drift, dropped fields, adoption, inheritance and finalizers.

use crate::stage::*;
use windlass_cluster::{Request, Verb};
use windlass_e2e::*;
use windlass_model::{Key, Resource};

const OWNS_THREE_KINDS: &str = r#"
manifest:
  uses:
  - {apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [own]}
  - {apiVersion: v1, kind: Service, plural: services, access: [own]}
  - {apiVersion: test.windlass.dev/v1, kind: Prop, plural: props, access: [read, own]}
"#;

const TWO_CHILDREN: &str = r#"
fields: {kept: "1", dropped: "1"}
script:
- apply: {kind: ConfigMap, metadata: {name: child}, data: "${spec.fields}"}
- apply: {kind: Prop, metadata: {name: child}, spec: "${spec.fields}"}
- prune: true
"#;

/// Each kind of child, with the field that holds its content. One is created by an apply and seen
/// only while labelled; the other is created by a create, and always seen.
fn both(stage: &Stage) -> [(Objects<'static>, &'static str); 2] {
    [(stage.maps(), "data"), (stage.objects(API, "props"), "spec")]
}

fn bare_child(field: &str, metadata: Value, content: Value) -> Value {
    let (api_version, kind) = if field == "data" { ("v1", "ConfigMap") } else { (API, "Prop") };
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, field: content})
}

#[test]
fn drift_is_repaired_a_dropped_field_goes_and_other_peoples_stay() {
    let stage = Stage::new("drift");
    let _host = stage.install.host().start();
    stage.push(OWNS_THREE_KINDS);
    stage.puppet("a", TWO_CHILDREN);
    for (children, field) in both(&stage) {
        children.wait_exists("child");
        children.patch("child", json!({field: {"kept": "drifted", "theirs": "1"}, "metadata": {"labels": {"windlass.dev/managed-by": null}}}));
        children.wait("child", "its repair", |child| {
            child[field]["kept"] == "1"
                && child["metadata"]["labels"]["windlass.dev/managed-by"] == PLUGIN
        });
    }
    stage.puppets().patch("a", json!({"spec": {"fields": {"dropped": null}}}));
    for (children, field) in both(&stage) {
        children.wait("child", "the dropped field to go", |child| {
            child[field] == json!({"kept": "1", "theirs": "1"})
        });
        children.delete("child");
        children.wait("child", "its return", |child| child[field] == json!({"kept": "1"}));
    }
    stage.puppets().patch("a", json!({"spec": {"script": [{"prune": true}]}}));
    both(&stage).iter().for_each(|(children, _)| children.wait_gone("child"));
}

#[test]
fn a_new_value_needs_no_apply_and_its_field_can_still_be_dropped() {
    let stage = Stage::new("scalar");
    let _host = stage.install.host().start();
    stage.push(OWNS_THREE_KINDS);
    stage.puppet("a", TWO_CHILDREN);
    let props = stage.objects(API, "props");
    props.wait_exists("child");
    props.patch("child", json!({"spec": {"theirs": "1"}}));

    stage.puppets().patch("a", json!({"spec": {"fields": {"dropped": "2"}}}));
    let child = props.wait("child", "the new value", |child| child["spec"]["dropped"] == "2");
    assert_eq!(child["spec"], json!({"kept": "1", "dropped": "2", "theirs": "1"}));
    let entries = child["metadata"]["managedFields"].as_array().unwrap();
    assert!(entries.iter().all(|entry| entry["operation"] == "Update"), "{entries:?}");

    stage.puppets().patch("a", json!({"spec": {"fields": {"dropped": null, "kept": "2"}}}));
    props.wait("child", "the dropped field to go", |child| {
        child["spec"] == json!({"kept": "2", "theirs": "1"})
    });
}

#[test]
fn an_edited_service_port_is_repaired() {
    let stage = Stage::new("port");
    let host = stage.install.host().start();
    stage.push(OWNS_THREE_KINDS);
    stage.puppet("a", "script: [{apply: {kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}}]");
    let services = stage.objects("v1", "services");
    services.wait_exists("web");
    services.patch("web", json!({"spec": {"ports": [{"name": "http", "port": 81}]}}));
    services.wait("web", "its port", |service| {
        service["spec"]["ports"]
            .as_array()
            .unwrap()
            .iter()
            .map(|port| &port["port"])
            .eq([&json!(80)])
    });
    wait_for_passes(&host, 0);
    assert_eq!(host.metrics().sum("windlass_writes_total", &[("verb", "update")]), 1.0);
}

#[test]
fn a_custom_childs_required_map_can_be_emptied() {
    let stage = Stage::new("emptied");
    cluster().apply_path("", repo("plugins/workload-fanout/crds"));
    let host = stage.install.host().start();
    stage.push(
        r#"
manifest: {uses: [{apiVersion: scheduler.kalypso.io/v1alpha1, kind: DeploymentTarget, plural: deploymenttargets, access: [own]}]}
script: [{apply: {kind: DeploymentTarget, metadata: {name: child}, spec: {environment: dev, manifests: "${spec.map}"}}}]
"#,
    );
    stage.puppet("a", "map: {a: b}");
    let targets = stage.objects("scheduler.kalypso.io/v1alpha1", "deploymenttargets");
    targets.wait_exists("child");
    stage.puppets().patch("a", json!({"spec": {"map": {"a": null}}}));
    targets.wait("child", "an empty map", |child| child["spec"]["manifests"] == json!({}));
    wait_for_passes(&host, 0);
    assert_eq!(host.metrics().sum("windlass_writes_total", &[("verb", "update")]), 1.0);
}

#[test]
fn a_strangers_object_is_left_untouched_until_a_person_offers_it() {
    let stage = Stage::new("adopt");
    let _host = stage.install.host().start();
    stage.push(OWNS_THREE_KINDS);
    let strangers = both(&stage).map(|(children, field)| {
        children.create(bare_child(field, json!({"name": "child"}), json!({"theirs": "1"})))
    });
    let puppet = stage.puppet("a", TWO_CHILDREN);
    assert_eq!(stage.listed("a")["reason"], "NameConflict");
    for ((children, field), stranger) in both(&stage).into_iter().zip(strangers) {
        assert_eq!(children.get("child"), stranger);
        children
            .patch("child", json!({"metadata": {"annotations": {"windlass.dev/adopt": "true"}}}));
        let adopted = children.wait("child", "its adoption", |child| child[field]["kept"] == "1");
        assert_eq!(
            (&adopted["metadata"]["uid"], &adopted[field]["theirs"]),
            (&stranger["metadata"]["uid"], &json!("1"))
        );
        assert_eq!(adopted["metadata"]["ownerReferences"][0]["uid"], puppet["metadata"]["uid"]);
    }
    stage.wait_until_nothing_is_listed();
}

#[test]
fn an_earlier_operators_children_are_inherited_with_its_fields() {
    let stage = Stage::new("inherit");
    let puppet = stage.puppet("a", TWO_CHILDREN);
    let owner = json!([{"apiVersion": API, "kind": "Puppet", "name": "a", "uid": puppet["metadata"]["uid"], "controller": true}]);
    for (children, field) in both(&stage) {
        for name in ["child", "surplus"] {
            children.create(bare_child(
                field,
                json!({"name": name, "ownerReferences": owner}),
                json!({"old": "1"}),
            ));
        }
        let path = format!("{}?fieldManager=a-person", children.path("child"));
        cluster().request("PATCH", &path, Some(&json!({field: {"theirs": "1"}}))).json();
    }
    let _host = stage.install.host().start();
    stage.push(OWNS_THREE_KINDS);
    for (children, field) in both(&stage) {
        children.wait("child", "the plugin's fields", |child| {
            child[field] == json!({"kept": "1", "dropped": "1", "theirs": "1"})
        });
    }
    stage.objects(API, "props").wait_gone("surplus");
    assert!(
        stage.maps().try_get("surplus").is_some(),
        "without read access, nothing is inherited for pruning"
    );
}

#[test]
fn the_finalizer_holds_a_primary_until_its_plugin_lets_go() {
    let stage = Stage::new("finalizer");
    let _host = stage.install.host().start();
    stage.push(
        r#"
manifest: {finalizer: test.windlass.dev/hold}
script:
- if: "${terminating}"
  then:
  - apply: {kind: ConfigMap, metadata: {name: farewell}}
  - {get: ConfigMap/permission, as: permission}
  - {if: "${permission}", then: [{finalizer: false}]}
  else: [{finalizer: true}, {status: {held: true}}]
"#,
    );
    stage.puppet("a", "");
    let held = stage.puppets().wait("a", "its status", |puppet| puppet["status"]["held"] == true);
    assert_eq!(held["metadata"]["finalizers"], json!(["test.windlass.dev/hold"]));
    stage.puppets().delete("a");
    stage.maps().wait_exists("farewell");
    assert!(stage.puppets().try_get("a").is_some());
    stage.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: permission}}");
    stage.puppets().wait_gone("a");
}

/// The server does not document this, and the creation of built-in children relies on it.
#[test]
fn an_apply_at_resource_version_one_only_ever_creates() {
    let namespace = cluster().namespace("create-only");
    let apply = || {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "resourceVersion": "1"}});
        let request = Request::new(
            Resource::namespaced("v1", "ConfigMap", "configmaps"),
            Key::new(&namespace, "a"),
            Verb::Apply(map),
        );
        block_on(cluster().api().write(request))
    };
    apply().unwrap();
    assert!(apply().unwrap_err().is_conflict());
}
