use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use windlass_model::{
    Call, Decision, Guest, GuestError, Key, KindIndex, Limits, Moment, Object, Program, Search,
    Setup, TrapCause, View, decide,
};
use windlass_sandbox::{Component, Options, Sandbox};

pub const SLEEPER: &str = include_str!("../../../../tests/guests/sleeper.wat");
pub const AN_HOUR: &str = "3_600_000_000_000";

pub static SANDBOX: LazyLock<Sandbox> =
    LazyLock::new(|| Sandbox::new(Options::in_process()).unwrap());

pub static PUPPET: LazyLock<Arc<Component>> = LazyLock::new(|| {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/guests/puppet.wasm");
    let bytes = std::fs::read(path).expect("the puppet guest is missing: run scripts/build-guests");
    SANDBOX.load(&bytes).unwrap()
});

/// The sleeper, with pieces of its text replaced.
pub fn sleeper_with(edits: &[(&str, &str)]) -> Vec<u8> {
    let text = edits.iter().fold(SLEEPER.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "sleeper.wat has no {old}");
        text.replace(old, new)
    });
    wat::parse_str(text).unwrap()
}

/// A time limit that no loaded machine reaches by accident.
pub fn patient() -> Limits {
    Limits { time_millis: 120_000, ..Limits::default() }
}

pub fn call(limits: Limits) -> Call {
    Call::for_describe("{}".into(), limits, Moment::default())
}

struct EmptyCluster;

impl View for EmptyCluster {
    fn get(&self, _: KindIndex, _: &Key) -> Option<Arc<Object>> {
        None
    }

    fn find(&self, _: &Search) -> Vec<Arc<Object>> {
        Vec::new()
    }

    fn owned(&self, _: KindIndex, _: &Object) -> Vec<Arc<Object>> {
        Vec::new()
    }
}

pub fn play_at(moment: Moment, script: Value, limits: Limits) -> Decision {
    let settings = json!({"manifest": {"primary": null, "uses": [
        {"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": ["read"]},
    ]}, "script": script});
    let setup = Setup {
        settings: settings.as_object().unwrap().clone(),
        limits: patient(),
        ..Setup::default()
    };
    let described = Program::describe(PUPPET.clone() as Arc<dyn Guest>, setup).unwrap();
    let program = Arc::new(Program { limits, ..Program::clone(&described) });
    decide(&program, Arc::new(EmptyCluster), &Key::default().into(), moment).unwrap()
}

/// One reconcile of the puppet, with no primary and an empty cluster.
pub fn play(script: Value, limits: Limits) -> Decision {
    play_at(Moment::default(), script, limits)
}

#[track_caller]
pub fn assert_trap<T>(outcome: Result<T, GuestError>, expected: TrapCause, text: &str) {
    match outcome.err() {
        Some(GuestError::Trap { cause, message })
            if cause == expected && message.contains(text) => {}
        other => panic!("expected a {expected:?} trap that says {text:?}, got {other:?}"),
    }
    assert_eq!(play(json!([]), patient()).outcome.err(), None, "the next call must work");
}
