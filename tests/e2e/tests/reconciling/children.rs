//! Drift, dropped fields, adoption, inheritance and finalizers.

use crate::fixture::*;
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
fn both(fixture: &Fixture) -> [(Objects<'static>, &'static str); 2] {
    [(fixture.maps(), "data"), (fixture.objects(API, "props"), "spec")]
}

fn bare_child(field: &str, metadata: Value, content: Value) -> Value {
    let (api_version, kind) = if field == "data" { ("v1", "ConfigMap") } else { (API, "Prop") };
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, field: content})
}

#[test]
fn drift_is_repaired_a_dropped_field_goes_and_other_peoples_stay() {
    let fixture = Fixture::new("drift");
    let _host = fixture.install.host().start();
    fixture.push(OWNS_THREE_KINDS);
    fixture.puppet("a", TWO_CHILDREN);
    for (children, field) in both(&fixture) {
        children.wait_exists("child");
        children.patch("child", json!({field: {"kept": "drifted", "theirs": "1"}, "metadata": {"labels": {"windlass.dev/managed-by": null}}}));
        children.wait("child", "its repair", |child| {
            child[field]["kept"] == "1"
                && child["metadata"]["labels"]["windlass.dev/managed-by"] == PLUGIN
        });
    }
    fixture.puppets().patch("a", json!({"spec": {"fields": {"dropped": null}}}));
    for (children, field) in both(&fixture) {
        children.wait("child", "the dropped field to go", |child| {
            child[field] == json!({"kept": "1", "theirs": "1"})
        });
        children.delete("child");
        children.wait("child", "its return", |child| child[field] == json!({"kept": "1"}));
    }
    fixture.puppets().patch("a", json!({"spec": {"script": [{"prune": true}]}}));
    both(&fixture).iter().for_each(|(children, _)| children.wait_gone("child"));
}

#[test]
fn a_new_value_needs_no_apply_and_its_field_can_still_be_dropped() {
    let fixture = Fixture::new("scalar");
    let _host = fixture.install.host().start();
    fixture.push(OWNS_THREE_KINDS);
    fixture.puppet("a", TWO_CHILDREN);
    let props = fixture.objects(API, "props");
    props.wait_exists("child");
    props.patch("child", json!({"spec": {"theirs": "1"}}));

    fixture.puppets().patch("a", json!({"spec": {"fields": {"dropped": "2"}}}));
    let child = props.wait("child", "the new value", |child| child["spec"]["dropped"] == "2");
    assert_eq!(child["spec"], json!({"kept": "1", "dropped": "2", "theirs": "1"}));
    let entries = child["metadata"]["managedFields"].as_array().unwrap();
    assert!(entries.iter().all(|entry| entry["operation"] == "Update"), "{entries:?}");

    fixture.puppets().patch("a", json!({"spec": {"fields": {"dropped": null, "kept": "2"}}}));
    props.wait("child", "the dropped field to go", |child| {
        child["spec"] == json!({"kept": "2", "theirs": "1"})
    });
}

#[test]
fn an_edited_service_port_is_repaired() {
    let fixture = Fixture::new("port");
    let host = fixture.install.host().start();
    fixture.push(OWNS_THREE_KINDS);
    fixture.puppet("a", "script: [{apply: {kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}}]");
    let services = fixture.objects("v1", "services");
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
    let fixture = Fixture::new("emptied");
    cluster().apply_path("", repo("plugins/workload-fanout/crds"));
    let host = fixture.install.host().start();
    fixture.push(
        r#"
manifest: {uses: [{apiVersion: scheduler.kalypso.io/v1alpha1, kind: DeploymentTarget, plural: deploymenttargets, access: [own]}]}
script: [{apply: {kind: DeploymentTarget, metadata: {name: child}, spec: {environment: dev, manifests: "${spec.map}"}}}]
"#,
    );
    fixture.puppet("a", "map: {a: b}");
    let targets = fixture.objects("scheduler.kalypso.io/v1alpha1", "deploymenttargets");
    targets.wait_exists("child");
    fixture.puppets().patch("a", json!({"spec": {"map": {"a": null}}}));
    targets.wait("child", "an empty map", |child| child["spec"]["manifests"] == json!({}));
    wait_for_passes(&host, 0);
    assert_eq!(host.metrics().sum("windlass_writes_total", &[("verb", "update")]), 1.0);
}

#[test]
fn a_strangers_object_is_left_untouched_until_a_person_offers_it() {
    let fixture = Fixture::new("adopt");
    let _host = fixture.install.host().start();
    fixture.push(OWNS_THREE_KINDS);
    let strangers = both(&fixture).map(|(children, field)| {
        children.create(bare_child(field, json!({"name": "child"}), json!({"theirs": "1"})))
    });
    let puppet = fixture.puppet("a", TWO_CHILDREN);
    assert_eq!(fixture.listed("a")["reason"], "NameConflict");
    for ((children, field), stranger) in both(&fixture).into_iter().zip(strangers) {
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
    fixture.wait_until_nothing_is_listed();
}

#[test]
fn an_earlier_operators_children_are_inherited_with_its_fields() {
    let fixture = Fixture::new("inherit");
    let puppet = fixture.puppet("a", TWO_CHILDREN);
    let owner = json!([{"apiVersion": API, "kind": "Puppet", "name": "a", "uid": puppet["metadata"]["uid"], "controller": true}]);
    for (children, field) in both(&fixture) {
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
    let _host = fixture.install.host().start();
    fixture.push(OWNS_THREE_KINDS);
    for (children, field) in both(&fixture) {
        children.wait("child", "the plugin's fields", |child| {
            child[field] == json!({"kept": "1", "dropped": "1", "theirs": "1"})
        });
    }
    fixture.objects(API, "props").wait_gone("surplus");
    assert!(
        fixture.maps().try_get("surplus").is_some(),
        "without read access, nothing is inherited for pruning"
    );
}

#[test]
fn the_finalizer_holds_a_primary_until_its_plugin_lets_go() {
    let fixture = Fixture::new("finalizer");
    let _host = fixture.install.host().start();
    fixture.push(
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
    fixture.puppet("a", "");
    let held = fixture.puppets().wait("a", "its status", |puppet| puppet["status"]["held"] == true);
    assert_eq!(held["metadata"]["finalizers"], json!(["test.windlass.dev/hold"]));
    fixture.puppets().delete("a");
    fixture.maps().wait_exists("farewell");
    assert!(fixture.puppets().try_get("a").is_some());
    fixture.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: permission}}");
    fixture.puppets().wait_gone("a");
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
