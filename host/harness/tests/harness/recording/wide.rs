//! Recordings, and scenarios made from them, of a plugin that uses what contract 1.1.0 added.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_harness::recording::{Outcome, Recording};
use windlass_harness::{Faults, scenario_of};
use windlass_model::{
    Call, Decision, Digest, Gauge, Guest, GuestError, Key, Kind, Moment, ObjectRef, PluginConfig,
    PrimaryKey, Program, Query, Selector, Setup, Step, WriteFailure, decide, marks,
};
use windlass_reconcile::Snapshot;

use super::{PASSWORD, masked, passing, steps, stored};

/// Format 2 as it was first written. Never edit it.
const FROZEN: &str = include_str!("format-2.json");
const HOST_NAMESPACE: &str = "operators";
const FINALIZER: &str = "acme.io/drain";

/// For an App, it evicts the Pods of a node, and keeps a copy in `east` and perhaps one in `west`.
struct Drainer;

impl Guest for Drainer {
    fn describe(&self, _: &mut Call) -> Result<String, GuestError> {
        let manifest = json!({
            "name": "drainer", "version": "1",
            "primaries": [
                {"apiVersion": "v1", "kind": "ServiceAccount", "plural": "serviceaccounts"},
                {"apiVersion": "acme.io/v1", "kind": "App", "plural": "apps", "finalizer": FINALIZER},
            ],
            "uses": [
                {"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": ["own"], "tracked": true},
                {"apiVersion": "v1", "kind": "Secret", "plural": "secrets", "access": ["read"]},
                {
                    "apiVersion": "v1", "kind": "Pod", "plural": "pods", "subresources": ["eviction"], "crossNamespace": true,
                    "fields": [], "indexes": {"node": "spec.nodeName"}, "fieldSelector": "status.phase=Running",
                },
                {"apiVersion": "acme.io/v1", "kind": "Extra", "plural": "extras", "access": ["read"], "optional": true},
            ],
        });
        Ok(manifest.to_string())
    }

    fn reconcile(&self, call: &mut Call) -> Result<(), GuestError> {
        if call.primary().unwrap().terminating {
            return Ok(call.record(Step::SetFinalizer(false))?);
        }
        let (pod, map) = (Kind::new("v1", "Pod"), Kind::new("v1", "ConfigMap"));
        let query = Query { kind: pod.clone(), namespace: None, selector: Selector::default() };
        for found in call.find(query, Some(("node", "n1")))? {
            call.record(Step::Evict(ObjectRef::new(pod.clone(), found.key.clone())))?;
        }
        let copy =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": Key::new("east", "copy")});
        call.record(Step::Apply(copy.to_string()))?;
        call.record(Step::Keep(ObjectRef::new(map, Key::new("west", "copy"))))?;
        let token =
            call.get(&ObjectRef::new(Kind::new("v1", "Secret"), Key::new("shop", "token")))?;
        let token = token.unwrap().value()["data"]["token"].as_str().unwrap().to_owned();
        let extras = call.is_served(&Kind::new("acme.io/v1", "Extra"))?.to_string();
        let labels = [("extras".into(), extras), ("token".into(), token)].into();
        Ok(call.record(Step::Gauge(Gauge { name: "load".into(), labels, value: 0.1 + 0.2 }))?)
    }

    fn report_failure(&self, _: &mut Call, _: &[WriteFailure]) -> Result<(), GuestError> {
        Ok(())
    }
}

fn program(setup: Setup) -> Arc<Program> {
    Program::describe(Arc::new(Drainer), setup).unwrap()
}

/// The selector has every namespace but `outside`. `app` is merged into the primary.
fn decide_on(selector: &str, outside: &str, app: Value, others: &[Value]) -> Decision {
    let config = PluginConfig {
        namespace_selector: Some(selector.parse().unwrap()),
        inherit_children: true,
        ..PluginConfig::default()
    };
    let program = program(config.setup(Some("drains"), HOST_NAMESPACE, &config.limits));
    let namespaces = ["shop", "east", "west", "private", "untouched"].map(|name| {
        let labels = if name == outside { json!({"team": "b", "closed": "yes"}) } else { json!({"team": "a"}) };
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    });
    let pods = ["shop", "private"].map(|namespace| {
        let metadata = json!({"namespace": namespace, "name": "web", "uid": namespace, "resourceVersion": "7"});
        let spec = json!({"nodeName": "n1", "hostname": "untrimmed"});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": "Running"}})
    });
    let token = json!({"apiVersion": "v1", "kind": "Secret", "metadata": Key::new("shop", "token"), "data": {"token": PASSWORD}});
    let mut primary = json!({"apiVersion": "acme.io/v1", "kind": "App", "metadata": {"namespace": "shop", "name": "a", "uid": "u1"}});
    json_patch::merge(&mut primary, &app);
    let objects = [&namespaces[..], &pods, &[token, primary], others].concat();
    let view =
        Snapshot::of_objects(&program, stored(&objects), &[Kind::new("acme.io/v1", "Extra")]);
    let key = PrimaryKey::of_kind("App", Key::new("shop", "a"));
    decide(&program, view, &key, Moment { now: 1_800_000_000_000, seed: [7; 32] }).unwrap()
}

fn first() -> Decision {
    decide_on("team=a", "private", json!({}), &[])
}

/// For a primary whose namespace has left the selector, and which has its copy.
fn outside(selector: &str, metadata: Value) -> Decision {
    let mut copy = first().writes().last().unwrap().after().unwrap();
    copy["metadata"]["uid"] = "u2".into();
    decide_on(selector, "shop", json!({ "metadata": metadata }), &[copy])
}

fn cleaning_up(selector: &str) -> Decision {
    outside(selector, json!({"finalizers": [marks::tracking_finalizer(HOST_NAMESPACE, "drains")]}))
}

/// The plugin is called only if the finalizer's manager is its own.
fn finalizing(manager: &str) -> Decision {
    let entry = json!({"manager": manager, "operation": "Update", "fieldsV1": {"f:metadata": {"f:finalizers": {}}}});
    let finalizers = [FINALIZER.into(), marks::tracking_finalizer(HOST_NAMESPACE, "drains")];
    outside(
        "team=a",
        json!({"deletionTimestamp": "2027-01-01T00:00:00Z", "finalizers": finalizers, "managedFields": [entry]}),
    )
}

fn replayed(text: &str) -> (Recording, Decision) {
    let recording = Recording::parse("recording.json", text.as_bytes()).unwrap();
    let decision = recording.replay(&program(recording.setup())).unwrap();
    (recording, decision)
}

#[test]
fn a_replay_comes_out_as_the_live_decision_did() {
    for (live, expected) in [
        (
            first(),
            &["finalizer App shop/a", "evict Pod shop/web", "create ConfigMap east/copy"][..],
        ),
        (decide_on("team=a", "west", json!({}), &[]), &[]),
        (cleaning_up("team=a"), &["delete ConfigMap east/copy"]),
        (finalizing("windlass/drains/direct"), &["finalizer App shop/a"]),
        (finalizing("someone"), &["delete ConfigMap east/copy"]),
    ] {
        assert_eq!(steps(&live), expected);
        let (recording, replay) = replayed(&Recording::of(&live, Digest::of("c")).to_json());
        assert_eq!(Outcome::of(&replay), Outcome::of(&live));
        assert_eq!(recording.outcome, Outcome::of(&live));
        assert_eq!(recording.unrecorded_reads(&replay).len(), 0);
    }
}

#[test]
fn a_recording_has_nothing_that_the_plugin_could_not_see_and_no_secret_in_a_gauge() {
    let text = masked(&first());
    for unseen in ["private", "untouched", "untrimmed", PASSWORD] {
        assert!(!text.contains(unseen), "{unseen} is in {text}");
    }
    let (recording, replay) = replayed(&text);
    assert_eq!((recording.outcome.gauges.len(), Outcome::of(&replay)), (1, recording.outcome));
}

#[test]
fn the_frozen_sample_of_format_2_still_replays_to_its_outcome() {
    let (recording, replay) = replayed(FROZEN);
    assert_eq!(Outcome::of(&replay), recording.outcome);
    assert_eq!(steps(&replay)[1..], ["evict Pod shop/web", "create ConfigMap east/copy"]);
    assert_eq!(recording.outcome.gauges[0].labels["extras"], "false");
    assert!(replay.program.inherit_children);
    assert!(recording.to_json().contains("\"windlassRecording\": 2"));
}

#[test]
fn a_changed_gauge_is_a_difference() {
    let outcome = |value: u8| {
        let gauges = json!([{"name": "load", "value": value}, {"name": "same", "value": 1}]);
        serde_json::from_value::<Outcome>(json!({ "gauges": gauges })).unwrap()
    };
    assert_eq!(outcome(1).differences(&outcome(2)), ["- gauge load 1", "+ gauge load 2"]);
}

#[test]
fn a_scenario_made_from_a_recording_expects_the_live_writes_and_passes() {
    let removal = &["delete ConfigMap/east/copy", "finalizer App/a"][..];
    for (live, expected) in [
        (first(), &["finalizer App/a", "evict Pod/web", "create ConfigMap/east/copy"][..]),
        (cleaning_up("team in (a,c),team!=c"), removal),
        (cleaning_up("!closed"), removal),
        (cleaning_up("team!=b"), removal),
        (finalizing("windlass/drains/direct"), &[&["finalizer App/a"], removal].concat()),
        (finalizing("someone"), removal),
    ] {
        let (_, replay) = replayed(&masked(&live));
        let yaml = scenario_of(&replay, "recorded").unwrap();
        let written = passing(&yaml, Drainer, Faults::None);
        let expect = &written["steps"][0]["expect"];
        assert_eq!(expect["writes"], json!(expected), "{yaml}");
        let extras = expect["gauges"][0]["labels"]["extras"].as_str();
        assert_eq!(extras, (!live.masked_gauges().is_empty()).then_some("false"), "{yaml}");
    }
}
