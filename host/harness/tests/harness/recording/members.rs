//! Recordings, and scenarios made from them, of a plugin that works in member clusters.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_harness::recording::{Outcome, Recording};
use windlass_harness::{Faults, scenario_of};
use windlass_model::{
    Call, Decision, Digest, Guest, GuestError, Key, Kind, Member, MemberState, Moment, ObjectRef,
    Program, Setup, Step, WriteFailure, decide,
};
use windlass_reconcile::Snapshot;

use super::{PASSWORD, masked, passing, stored};

/// Format 3 as it was first written. Never edit it.
const FROZEN: &str = include_str!("format-3.json");
const NOW: u64 = 1_800_000_000_000;

/// In each member it makes the namespace `shop` if need be, and copies the Secret `source` there.
struct Spreader;

impl Guest for Spreader {
    fn describe(&self, _: &mut Call) -> Result<String, GuestError> {
        let extras = json!({"apiVersion": "acme.io/v1", "kind": "Extra", "plural": "extras", "access": ["read"], "optional": true});
        let manifest = json!({
            "name": "spreader", "version": "1",
            "primary": {"apiVersion": "acme.io/v1", "kind": "App", "plural": "apps", "access": ["status"]},
            "memberUses": [
                {"apiVersion": "v1", "kind": "Secret", "plural": "secrets", "access": ["read", "own"]},
                {"apiVersion": "v1", "kind": "Namespace", "plural": "namespaces", "clusterScoped": true, "access": ["read", "create"], "crossNamespace": true},
                extras,
            ],
        });
        Ok(manifest.to_string())
    }

    fn reconcile(&self, call: &mut Call) -> Result<(), GuestError> {
        let core = |kind, key| ObjectRef::new(Kind::new("v1", kind), key);
        for member in call.members()?.to_vec() {
            let mut copy =
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "copy"}});
            if call.switch_to(Some(&member.name))?.is_none() {
                if call.get(&core("Namespace", Key::new("", "shop")))?.is_none() {
                    call.record(Step::Create(namespace().to_string()))?;
                }
                if let Some(source) = call.get(&core("Secret", Key::new("shop", "source")))? {
                    copy["data"] = source.value()["data"].clone();
                }
                let extras = call.is_served(&Kind::new("acme.io/v1", "Extra"))?.to_string();
                copy["metadata"]["labels"] =
                    json!({"zone": member.labels["zone"], "extras": extras});
            }
            call.record(Step::Apply(copy.to_string()))?;
        }
        Ok(())
    }

    fn report_failure(&self, _: &mut Call, _: &[WriteFailure]) -> Result<(), GuestError> {
        Ok(())
    }
}

fn namespace() -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
}

/// `eu` has the source and these objects too, `us` is empty and lacks Extras, and `za` is down.
fn decide_with(in_eu: &[Value]) -> Decision {
    let program = Program::describe(Arc::new(Spreader), Setup::default()).unwrap();
    let app = json!({"apiVersion": "acme.io/v1", "kind": "App", "metadata": {"namespace": "shop", "name": "a", "uid": "u1"}});
    let secret = |name| json!({"apiVersion": "v1", "kind": "Secret", "metadata": Key::new("shop", name), "data": {"password": PASSWORD}});
    let member = |name: &str, state, message: &str| Member {
        name: name.into(),
        labels: [("zone".into(), format!("{name}-1").into())].into(),
        state,
        message: message.into(),
        since: NOW - 1500,
    };
    let in_eu = [&[namespace(), secret("source"), secret("unread")], in_eu].concat();
    let view = Snapshot::of_objects(&program, stored(&[app]), &[])
        .with_member(member("eu", MemberState::Ready, ""), stored(&in_eu), &[])
        .with_member(member("us", MemberState::Ready, ""), [], &[Kind::new("acme.io/v1", "Extra")])
        .with_member(member("za", MemberState::Unreachable, "no route"), [], &[]);
    decide(&program, view, &Key::new("shop", "a").into(), Moment { now: NOW, seed: [7; 32] })
        .unwrap()
}

fn replayed(text: &str) -> (Recording, Decision) {
    let recording = Recording::parse("recording.json", text.as_bytes()).unwrap();
    let program = Program::describe(Arc::new(Spreader), recording.setup()).unwrap();
    let decision = recording.replay(&program).unwrap();
    (recording, decision)
}

fn steps_in_members(decision: &Decision) -> Vec<String> {
    let writes = decision.writes().iter().filter(|write| !write.target.cluster.is_empty());
    writes.map(ToString::to_string).collect()
}

const STEPS: [&str; 3] = [
    "create Secret shop/copy in member eu",
    "create Namespace shop in member us",
    "create Secret shop/copy in member us",
];

#[test]
fn a_replay_has_the_members_the_writes_and_the_waits_of_the_live_decision() {
    let live = decide_with(&[]);
    let (recording, replay) = replayed(&Recording::of(&live, Digest::of("c")).to_json());
    assert_eq!(steps_in_members(&replay), STEPS);
    assert_eq!(replay.view.members(), live.view.members());
    assert_eq!(Outcome::of(&replay), Outcome::of(&live));
    assert_eq!(Vec::from_iter(recording.outcome.waits.iter().map(|it| &it.member)), ["za"]);
    assert_eq!((recording.count_objects(), recording.unrecorded_reads(&replay).len()), (3, 0));
}

#[test]
fn a_members_secrets_are_masked_and_its_settled_children_stay_settled() {
    let first = decide_with(&[]);
    let in_eu = first.writes().iter().find(|write| write.target.cluster == "eu");
    let mut copy = in_eu.unwrap().after().unwrap();
    copy["metadata"]["uid"] = "u2".into();
    let live = decide_with(&[copy]);
    assert_eq!(steps_in_members(&live), STEPS[1..]);
    let text = masked(&live);
    for unseen in [PASSWORD, "hunter2", "unread"] {
        assert!(!text.contains(unseen), "{unseen} is in {text}");
    }
    let (recording, replay) = replayed(&text);
    assert_eq!(steps_in_members(&replay), STEPS[1..]);
    assert_eq!(Outcome::of(&replay), recording.outcome);
}

#[test]
fn the_frozen_sample_of_format_3_still_replays_to_its_outcome() {
    let (recording, replay) = replayed(FROZEN);
    assert_eq!(Outcome::of(&replay), recording.outcome);
    assert_eq!(steps_in_members(&replay), STEPS);
    assert!(recording.to_json().contains("\"windlassRecording\": 3"));
}

#[test]
fn a_wait_that_gives_way_to_writes_is_a_difference() {
    let (recording, replay) = replayed(&FROZEN.replace("\"Unreachable\"", "\"Ready\""));
    let differences = recording.outcome.differences(&Outcome::of(&replay));
    for expected in [
        "+ create Secret shop/copy in member za",
        "- wait with Secret shop/copy in member za: member za is unreachable: no route",
    ] {
        assert!(differences.iter().any(|line| line == expected), "{differences:#?}");
    }
}

#[test]
fn a_member_that_is_wrong_is_refused_with_the_fix() {
    for (from, to, expected) in [
        ("\"name\": \"us\"", "\"name\": \"eu\"", "members[1].name: give each member a name"),
        ("\"name\": \"us\"", "\"name\": \"\"", "members[1].name: give each member a name"),
        ("\"since\": \"2027", "\"since\": \"soon", "members[0].since: give a time such as"),
        ("\"Unreachable\"", "\"Gone\"", "members[2].state"),
        ("\"name\": \"source\",", "", "metadata.name is missing"),
    ] {
        let text = FROZEN.replace(from, to);
        let error = Recording::parse("recording.json", text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_scenario_made_from_a_recording_has_its_members_and_passes() {
    let (_, replay) = replayed(&masked(&decide_with(&[])));
    let yaml = scenario_of(&replay, "recorded").unwrap();
    let written = passing(&yaml, Spreader, Faults::None);
    let (step, expect) = (&written["steps"][0], &written["steps"][0]["expect"]);
    assert_eq!(step["members"], json!({"za": "unreachable"}), "{yaml}");
    assert_eq!(expect["failing"], json!(["App/a"]), "{yaml}");
    assert_eq!(
        expect["writes"].as_array().unwrap()[2..],
        ["create Secret/copy in eu", "create Namespace/shop in us", "create Secret/copy in us"],
        "{yaml}"
    );
    for (member, zone, extras) in [("eu", "eu-1", "true"), ("us", "us-1", "false")] {
        let labels = &expect["in"][member]["objects"]["Secret/copy"]["metadata"]["labels"];
        assert_eq!([&labels["zone"], &labels["extras"]], [zone, extras], "{yaml}");
    }
}
