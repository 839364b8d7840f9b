//! Children that have no owner reference: those in other namespaces, and those that are retained.

use crate::fixture::*;
use windlass_e2e::*;

const COPIES: &str = r#"
manifest:
  primary: {apiVersion: test.windlass.dev/v1, kind: Puppet, plural: puppets, access: [status], selector: "!ignored"}
  uses: [{apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [own], tracked: true}]
script:
- each: "${spec.into}"
  do: [{apply: {kind: ConfigMap, metadata: {namespace: "${item}", name: "${spec.name}"}, data: {from: "${name}"}}}]
- prune: true
"#;

struct Copying {
    fixture: Fixture,
    away: String,
    host: Host,
}

impl Copying {
    fn new(prefix: &str) -> Self {
        let (fixture, away) = (Fixture::new(prefix), cluster().namespace("away"));
        let host = fixture.install.host().start();
        fixture.push_with(COPIES, json!({"namespaces": [fixture.namespace, away]}));
        Self { fixture, away, host }
    }

    fn copies(&self) -> Objects<'static> {
        cluster().objects("v1", "configmaps", &self.away)
    }

    fn add(&self, name: &str) -> Value {
        self.fixture.puppet(name, &format!("{{name: {name}, into: [{}]}}", self.away));
        self.copies().wait_exists(name)
    }
}

#[test]
fn a_tracked_child_is_kept_pruned_and_deleted_with_its_primary_even_if_the_host_was_down() {
    let mut it = Copying::new("tracked");
    let (puppets, mark) = (it.fixture.puppets(), cluster().audit());
    assert!(it.add("a")["metadata"]["ownerReferences"].is_null());
    assert_eq!(it.fixture.writes(&mark), ["patch puppets/a", "patch configmaps/a"]);
    it.copies().patch("a", json!({"data": {"from": "someone"}}));
    it.copies().wait("a", "its repair", |copy| copy["data"]["from"] == "a");
    it.add("b");
    it.fixture.assert_quiet(&mut it.host);

    puppets.patch("b", json!({"spec": {"into": []}}));
    it.copies().wait_gone("b");
    puppets.wait("b", "its finalizer to go", |puppet| finalizers(puppet).is_empty());

    it.add("c");
    it.host.terminate();
    puppets.delete("a");
    puppets.patch("c", json!({"metadata": {"labels": {"ignored": "yes"}}}));
    assert_eq!(it.copies().names(), ["a", "c"]);
    it.host.restart();
    puppets.wait_gone("a");
    puppets.wait("c", "its finalizer to go", |puppet| finalizers(puppet).is_empty());
    assert_eq!(it.copies().names(), NONE);
}

#[test]
fn writing_a_primary_claims_nobody_elses_object_and_an_offer_is_used_up() {
    let it = Copying::new("claims");
    let (fixture, copy) = (&it.fixture, it.add("a"));
    let wanting = |name: &str| format!("{{name: {name}, into: [{}]}}", it.away);
    fixture.puppet("rival", &wanting("a"));
    assert!(text(&fixture.listed("rival")["message"]).contains("made for Puppet"));

    // Its marks, on another object, mean nothing.
    let mut imitation = config_map("imitation");
    imitation["metadata"]["labels"] = copy["metadata"]["labels"].clone();
    imitation["metadata"]["annotations"] = copy["metadata"]["annotations"].clone();
    it.copies().create(imitation);

    let mut offered = config_map("offered");
    offered["metadata"]["annotations"] = json!({"windlass.dev/adopt": "true"});
    it.copies().create(offered);
    fixture.puppet("first", &wanting("offered"));
    it.copies().wait("offered", "its adoption", |copy| copy["data"]["from"] == "first");
    fixture.puppet("second", &wanting("offered"));
    assert_eq!(fixture.listed("second")["reason"], "NameConflict");

    for name in ["rival", "second", "a"] {
        fixture.puppets().delete(name);
        fixture.puppets().wait_gone(name);
    }
    assert_eq!(it.copies().names(), ["imitation", "offered"]);
    assert_eq!(it.copies().get("offered")["data"]["from"], "first");
}

#[test]
fn either_way_of_orphaning_keeps_tracked_children_and_a_paused_primary_waits() {
    let it = Copying::new("tracked-orphans");
    let (fixture, puppets) = (&it.fixture, it.fixture.puppets());
    fixture.wait_for_the_collector();
    ["annotated", "cascaded", "paused"].into_iter().for_each(|name| _ = it.add(name));
    let annotate = |name, key: &str, value: Value| {
        puppets.patch(name, json!({"metadata": {"annotations": {key: value}}}));
    };
    annotate("paused", "windlass.dev/paused", "true".into());
    fixture
        .install
        .statuses()
        .wait(PLUGIN, "the pause", |it| it["status"]["counts"]["paused"] == 1);
    puppets.delete("paused");
    annotate("annotated", "windlass.dev/orphan", "true".into());
    puppets.delete("annotated");
    fixture.kubectl(&["delete", "puppet/cascaded", "--cascade=orphan"]);
    puppets.wait_gone("annotated");
    assert_eq!(it.copies().names(), ["annotated", "cascaded", "paused"]);

    annotate("paused", "windlass.dev/paused", Value::Null);
    puppets.wait_gone("paused");
    assert_eq!(it.copies().names(), ["annotated", "cascaded"]);
    fixture.puppet("cascaded", &format!("{{name: cascaded, into: [{}]}}", it.away));
    assert_eq!(fixture.listed("cascaded")["reason"], "NameConflict");
}

#[test]
fn a_retained_child_loses_its_owner_reference_and_goes_to_a_successor_as_it_was() {
    let generating = |keys: &str| {
        format!(
            r#"
manifest:
  uses: [{{apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [own]{keys}}}]
script:
- {{owned: ConfigMap, as: own}}
- {{if: "${{own}}", then: [{{let: "${{own.0.data.token}}"}}], else: [{{random: 8}}]}}
- apply: {{kind: ConfigMap, metadata: {{name: token}}, data: {{token: "${{it}}", of: "${{uid}}"}}}}
- prune: true
"#
        )
    };
    let fixture = Fixture::new("retain");
    fixture.wait_for_the_collector();
    let mut host = fixture.install.host().start();
    fixture.push(&generating(""));
    fixture.puppet("a", "");
    let first = fixture.maps().wait_exists("token");
    fixture.push(&generating(", retain: true"));
    fixture.maps().wait("token", "no owner", |it| it["metadata"]["ownerReferences"].is_null());
    fixture.kubectl(&["delete", "puppet/a", "--cascade=foreground"]);

    let successor = fixture.puppet("a", "");
    let is_taken_back = |it: &Value| it["data"]["of"] == successor["metadata"]["uid"];
    let last = fixture.maps().wait("token", "its successor", is_taken_back);
    assert_eq!(last["data"]["token"], first["data"]["token"]);
    assert_eq!(last["metadata"]["uid"], first["metadata"]["uid"]);
    fixture.assert_quiet(&mut host);

    fixture.push(&generating(""));
    fixture.maps().wait("token", "an owner", |it| it["metadata"]["ownerReferences"].is_array());
    fixture.assert_quiet(&mut host);
}

#[test]
fn a_child_that_is_only_kept_follows_its_kind_through_every_change_of_tie() {
    let keeping = |keys: &str| {
        format!(
            r#"
manifest:
  uses: [{{apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [own]{keys}}}]
script:
- owned: ConfigMap
- {{if: "${{it}}", then: [{{keep: ConfigMap/once}}], else: [{{apply: {{kind: ConfigMap, metadata: {{name: once}}}}}}]}}
"#
        )
    };
    let fixture = Fixture::new("retie");
    let mut host = fixture.install.host().start();
    fixture.puppet("a", "");
    let mut uid = None;
    for (keys, has_reference, held) in [
        ("", true, 0),
        (", tracked: true", false, 1),
        (", tracked: true, retain: true", false, 0),
        ("", true, 0),
    ] {
        fixture.push(&keeping(keys));
        let is_tied = |it: &Value| it["metadata"]["ownerReferences"].is_array() == has_reference;
        let child = fixture.maps().wait("once", keys, is_tied);
        assert_eq!(child["metadata"]["uid"], *uid.get_or_insert(child["metadata"]["uid"].clone()));
        fixture.puppets().wait("a", "its finalizers", |it| finalizers(it).len() == held);
    }
    fixture.assert_quiet(&mut host);
}
