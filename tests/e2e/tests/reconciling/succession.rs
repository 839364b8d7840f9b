//! Taking the place of an earlier operator, and replacing a child that cannot be changed.

use crate::fixture::*;
use windlass_e2e::*;

#[test]
fn an_earlier_operators_finalizer_is_exchanged_or_released_by_the_plugins_clean_up() {
    let fixture = Fixture::new("inherits");
    let (_host, puppets) = (fixture.install.host().start(), fixture.puppets());
    for name in ["staying", "going"] {
        fixture.puppet(name, "");
        puppets.patch(name, json!({"metadata": {"finalizers": ["old.io/hold", "other.io/hold"]}}));
    }
    puppets.delete("going");
    fixture.push(
        r#"
manifest: {finalizer: test.windlass.dev/hold, inheritsFinalizers: [old.io/hold]}
script:
- {if: "${terminating}", then: [{status: {cleaned: true}}, {finalizer: false}]}
"#,
    );
    let exchanged = ["other.io/hold", "test.windlass.dev/hold"];
    puppets.wait("staying", "the exchange", |it| finalizers(it) == exchanged);
    let gone = puppets.wait("going", "the release", |it| finalizers(it) == ["other.io/hold"]);
    assert_eq!(gone["status"]["cleaned"], true);
}

#[test]
fn a_decorator_inherits_what_it_applies_once_the_operator_says_so_and_prunes_nobody_elses() {
    let fixture = Fixture::new("decorator");
    let mut host = fixture.install.host().start();
    let uid = fixture.puppet("a", "")["metadata"]["uid"].take();
    for name in ["predecessors", "controllers"] {
        let mut child = config_map(name);
        child["data"] = json!({"legacy": "yes"});
        child["metadata"]["ownerReferences"] = json!([{"apiVersion": API, "kind": "Puppet", "name": "a", "uid": uid, "controller": true}]);
        fixture.maps().create(child);
    }
    let settings = "
manifest: {primary: {apiVersion: test.windlass.dev/v1, kind: Puppet, plural: puppets}}
script: [{apply: {kind: ConfigMap, metadata: {name: predecessors}, data: {by: plugin}}}, {prune: true}]";
    let config = fixture.config(settings, json!({}));
    fixture.install.push_command(guest("puppet"), PLUGIN, &config).arg("--no-wait").run().success();
    assert!(text(&fixture.listed("a")["message"]).contains("inheritChildren"));

    let config = fixture.config(settings, json!({"inheritChildren": true}));
    let config = config.replace(r#""probationSeconds""#, r#""maxDeleted":1,"probationSeconds""#);
    fixture.install.push(guest("puppet"), PLUGIN, &config);
    fixture.maps().wait("predecessors", "it", |it| it["data"] == json!({"by": "plugin"}));
    fixture.assert_quiet(&mut host);
    assert_eq!(fixture.maps().names(), ["controllers", "predecessors"]);
}

fn immutable(suffix: &str) -> String {
    format!(
        r#"
manifest:
  uses: [{{apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [own], onImmutable: recreate}}]
script:
- apply: {{kind: ConfigMap, metadata: {{name: a}}, immutable: true, data: "${{spec.data}}"}}
- apply: {{kind: ConfigMap, metadata: {{name: b}}, immutable: true, data: {{v: "1{suffix}"}}}}
"#
    )
}

#[test]
fn a_child_is_recreated_only_for_a_valid_change_and_the_shadow_counts_that_as_a_deletion() {
    let fixture = Fixture::new("recreate");
    let (mut host, puppets, maps) =
        (fixture.install.host().start(), fixture.puppets(), fixture.maps());
    fixture.push(&immutable(""));
    fixture.puppet("a", "data: {v: one}");
    maps.wait_exists("b");
    let first = maps.get("a");

    puppets.patch("a", json!({"spec": {"data": {"no spaces": "x"}}}));
    assert_eq!(fixture.listed("a")["reason"], "Invalid");
    assert_eq!(maps.get("a"), first);
    puppets.patch("a", json!({"spec": {"data": {"no spaces": null, "v": "two"}}}));
    maps.wait("a", "its successor", |it| it["data"]["v"] == "two");

    maps.patch("a", json!({"metadata": {"finalizers": ["other.io/hold"]}}));
    puppets.patch("a", json!({"spec": {"data": {"v": "three"}}}));
    maps.wait("a", "its deletion", |it| it["metadata"]["deletionTimestamp"].is_string());
    maps.patch("a", json!({"metadata": {"finalizers": null}}));
    maps.wait("a", "its successor", |it| it["data"]["v"] == "three");
    fixture.assert_quiet(&mut host);

    let config = fixture.config(&immutable("-changed"), json!({}));
    fixture.install.push_command(guest("puppet"), PLUGIN, &config).run().says("delete 1 object");
    assert_eq!(fixture.install.status(PLUGIN)["status"]["phase"], "Held");
    assert_eq!(maps.get("b")["data"]["v"], "1");
}

#[test]
fn a_clash_with_someone_elses_field_recreates_nothing_and_a_new_selector_does() {
    let fixture = Fixture::new("clash");
    let _host = fixture.install.host().start();
    fixture.push(
        r#"
manifest:
  uses: [{apiVersion: apps/v1, kind: Deployment, plural: deployments, access: [own], onImmutable: recreate}]
script:
- apply:
    kind: Deployment
    metadata: {name: a}
    spec:
      selector: {matchLabels: {app: "${spec.app}"}}
      template:
        metadata: {labels: {app: "${spec.app}"}}
        spec: {containers: [{name: a, image: a, resources: "${spec.resources}"}]}
"#,
    );
    let (puppets, deployments) = (fixture.puppets(), fixture.objects("apps/v1", "deployments"));
    fixture.puppet("a", "app: one");
    let uid = deployments.wait_exists("a")["metadata"]["uid"].take();
    fixture.kubectl(&["set", "resources", "deployment/a", "--limits=memory=100Mi"]);
    puppets.patch("a", json!({"spec": {"resources": {"requests": {"memory": "200Mi"}}}}));
    assert_eq!(fixture.listed("a")["reason"], "Invalid");
    assert_eq!(deployments.get("a")["metadata"]["uid"], uid);
    puppets.patch("a", json!({"spec": {"app": "two"}}));
    deployments.wait("a", "its successor", |it| it["metadata"]["uid"] != uid);
}
