mod members;
mod services;
mod wide;

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_harness::recording::{Outcome, Recording};
use windlass_harness::{Faults, Plugin};
use windlass_model::{
    Call, Decision, Digest, Guest, GuestError, Key, Kind, Moment, Object, ObjectRef, Program,
    Setup, Step, WriteFailure, decide,
};
use windlass_reconcile::Snapshot;

use crate::scenarios::support::{failure, run_text};

/// Format 1 as it was first written. Never edit it.
const FROZEN: &str = include_str!("recording/format-1.json");
const PASSWORD: &str = "aHVudGVyMi1odW50ZXIy";

/// Copies the Secret `source` into a child, and shows its clock, seed and settings in the status.
struct Copier;

impl Guest for Copier {
    fn describe(&self, _: &mut Call) -> Result<String, GuestError> {
        let primary = json!({"apiVersion": "acme.io/v1", "kind": "App", "plural": "apps", "access": ["status"]});
        let secrets = json!({"apiVersion": "v1", "kind": "Secret", "plural": "secrets", "access": ["read", "own"]});
        Ok(json!({"name": "copier", "version": "1", "primary": primary, "uses": [secrets]})
            .to_string())
    }

    fn reconcile(&self, call: &mut Call) -> Result<(), GuestError> {
        let source = call
            .get(&ObjectRef::new(Kind::new("v1", "Secret"), Key::new("shop", "source")))?
            .unwrap()
            .value();
        let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "copy"}, "data": source["data"]});
        call.record(Step::Apply(copy.to_string()))?;
        let status =
            json!({"now": call.now(), "dice": call.seed()[0], "settings": call.settings()});
        Ok(call.record(Step::SetStatus(status.to_string()))?)
    }

    fn report_failure(&self, _: &mut Call, _: &[WriteFailure]) -> Result<(), GuestError> {
        Ok(())
    }
}

fn stored(objects: &[Value]) -> Vec<(Kind, Arc<Object>)> {
    let one = |it| (Kind::of(it).unwrap(), Arc::new(Object::from_value(it).unwrap()));
    objects.iter().map(one).collect()
}

fn masked(live: &Decision) -> String {
    Recording::masked(live, Digest::of("c")).unwrap().to_json()
}

fn steps(decision: &Decision) -> Vec<String> {
    decision.writes().iter().map(ToString::to_string).collect()
}

/// Runs a scenario that was made from a recording, and returns it as a value.
#[track_caller]
fn passing(yaml: &str, guest: impl Guest + 'static, faults: Faults) -> Value {
    let outcomes = run_text(&Plugin::new(Arc::new(guest)), yaml, faults);
    assert!(!outcomes.is_empty(), "it was skipped: {yaml}");
    assert_eq!(failure(&outcomes), None, "{yaml}");
    windlass_input::parse("recorded.yaml", yaml.as_bytes()).unwrap()
}

fn program(setup: Setup) -> Arc<Program> {
    Program::describe(Arc::new(Copier), setup).unwrap()
}

fn decide_on(objects: &[Value]) -> Decision {
    let settings = json!({"big": 9_007_199_254_740_993_u64}).as_object().unwrap().clone();
    let program = program(Setup { settings, ..Setup::default() });
    let moment = Moment { now: 1_800_000_000_123, seed: [7; 32] };
    decide(
        &program,
        Snapshot::of_objects(&program, stored(objects), &[]),
        &Key::new("shop", "storefront").into(),
        moment,
    )
    .unwrap()
}

/// A decision that leaves the copy alone, and only writes the status.
fn settled() -> Decision {
    let secret = |name: &str, data: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "shop", "name": name}, "data": data});
    let metadata = json!({"namespace": "shop", "name": "storefront", "uid": "u1", "annotations": {"copied": "hunter2-hunter2"}});
    let mut objects = vec![
        json!({"apiVersion": "acme.io/v1", "kind": "App", "metadata": metadata}),
        // The user is "storefront", which is also the primary's name.
        secret("source", json!({"password": PASSWORD, "user": "c3RvcmVmcm9udA=="})),
        secret("unread", json!({})),
    ];
    let mut copy = decide_on(&objects).outcome.unwrap().writes[0].after().unwrap();
    let fields = json!({
        "f:data": {"f:password": {}, "f:user": {}},
        "f:metadata": {"f:annotations": {"f:windlass.dev/applied": {}}, "f:labels": {"f:windlass.dev/managed-by": {}}},
    });
    copy["metadata"]["managedFields"] =
        json!([{"manager": "windlass/copier", "operation": "Apply", "fieldsV1": fields}]);
    objects.push(copy);
    decide_on(&objects)
}

fn replayed(text: &str) -> (Recording, Outcome) {
    let recording = Recording::parse("recording.json", text.as_bytes()).unwrap();
    let outcome = Outcome::of(&recording.replay(&program(recording.setup())).unwrap());
    (recording, outcome)
}

#[test]
fn a_recording_holds_only_what_was_read_and_replays_to_the_live_outcome() {
    let live = settled();
    let (recording, outcome) = replayed(&Recording::of(&live, Digest::of("c")).to_json());
    assert_eq!(outcome, Outcome::of(&live));
    assert_eq!(
        Vec::from_iter(recording.objects.iter().map(|object| &object["metadata"]["name"])),
        ["storefront", "copy", "source"]
    );
}

#[test]
fn masking_leaves_no_secret_no_copy_and_no_hash_of_one_and_keeps_settled_children_settled() {
    let live = settled();
    let real_hash =
        live.inputs()[1].1.value()["metadata"]["annotations"]["windlass.dev/applied"].clone();
    let text = masked(&live);
    for secret in [PASSWORD, "hunter2", real_hash.as_str().unwrap()] {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
    let (recording, outcome) = replayed(&text);
    assert_eq!(outcome, recording.outcome);
    assert_eq!(Vec::from_iter(outcome.writes.iter().map(|write| write.verb.as_str())), ["status"]);
}

#[test]
fn the_frozen_sample_of_format_1_still_replays_to_its_outcome() {
    let (recording, outcome) = replayed(FROZEN);
    assert_eq!(outcome, recording.outcome);
    let status =
        json!({"now": 1_800_000_000_123_u64, "dice": 7, "settings": r#"{"big":9007199254740993}"#});
    assert_eq!(outcome.writes[0].object.as_ref().unwrap()["status"], status);
}

#[test]
fn a_recording_that_needs_nothing_new_has_the_number_and_the_keys_of_format_1() {
    let written = masked(&settled());
    let [written, frozen] = [&written, FROZEN].map(|text| text.parse::<Value>().unwrap());
    assert_eq!(written["windlassRecording"], 1);
    for part in ["", "/config", "/config/limits", "/config/rollout", "/outcome"] {
        let keys = |of: &Value| {
            Vec::from_iter(of.pointer(part).unwrap().as_object().unwrap().keys().cloned())
        };
        assert_eq!(keys(&written), keys(&frozen), "{part}");
    }
}

#[test]
fn a_file_that_is_no_usable_recording_is_refused_with_its_line_and_the_fix() {
    for (from, to, expected) in [
        (
            "\"windlassRecording\": 1",
            "\"windlassRecording\": 5",
            "recording.json:2: windlassRecording: this windlass reads only",
        ),
        ("windlassRecording", "kind", "make one with `windlass record`"),
        ("\"now\": \"2027", "\"now\": \"soon", "give a time such as"),
        ("\"name\": \"source\",", "", "metadata.name is missing"),
        ("\"timeMillis\": 5000", "\"timeMillis\": 0", "at least 1"),
    ] {
        let error = Recording::parse("recording.json", FROZEN.replace(from, to).as_bytes())
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn another_plugins_component_is_refused() {
    let recording =
        Recording::parse("recording.json", FROZEN.replace("\"App\"", "\"Other\"").as_bytes())
            .unwrap();
    let error = recording.replay(&program(recording.setup())).err().unwrap();
    assert!(error.to_string().contains("give a version of plugin copier"), "{error}");
}

#[test]
fn differences_name_each_added_lost_changed_and_moved_step() {
    let outcome = |writes: &[(&str, u8)], requeue: Option<u64>| {
        let write = |(name, size): &(&str, u8)| json!({"verb": "create", "target": {"apiVersion": "v1", "kind": "Node", "name": name}, "object": {"size": size}});
        serde_json::from_value::<Outcome>(
            json!({"writes": Vec::from_iter(writes.iter().map(write)), "requeueAfterMs": requeue}),
        )
        .unwrap()
    };
    let recorded = outcome(&[("a", 1), ("b", 1)], None);
    assert_eq!(recorded.differences(&recorded), [""; 0]);
    assert_eq!(
        recorded.differences(&outcome(&[("b", 2), ("c", 1)], Some(5))),
        [
            "~ create Node b: size: 1 -> 2",
            "+ create Node c",
            "- create Node a",
            "~ requeueAfterMs: nothing -> 5"
        ]
    );
    assert_eq!(
        recorded.differences(&outcome(&[("b", 1), ("a", 1)], None)),
        ["~ the same writes come in another order"]
    );
}
