//! What every SDK must do. The scenarios cover the plan; the rest here covers what they cannot see.

use std::sync::Arc;

use windlass_e2e::{Value, json, repo};
use windlass_model::{
    Decision, DescribeError, GuestError, Kind, Level, Limits, Moment, Object, ObjectRef, Program,
    Setup, TrapCause, WriteFailure, decide, decide_report,
};
use windlass_reconcile::Snapshot;

use super::guests::{self, GO, PYTHON, Sdk, TYPESCRIPT, for_each_sdk};

const NOW: u64 = 1_767_225_600_123;

for_each_sdk!(
    passes_the_scenarios,
    gives_the_same_manifest,
    words_a_refused_setting_so_that_its_line_is_found,
    can_set_every_key_of_the_manifest,
    logs_and_tells_the_time_through_the_host,
    draws_random_values_from_the_seed_alone,
    tells_a_retry_from_a_permanent_failure,
    can_fail_to_report_a_failure,
    shows_where_it_crashed,
    reads_ten_thousand_objects_in_the_default_memory
);

fn exercise_among(sdk: &Sdk, exercise: &str, seed: u8, others: Vec<Value>) -> Decision {
    let probe = json!({
        "apiVersion": "conformance.windlass.dev/v1", "kind": "Probe",
        "metadata": {"namespace": "default", "name": "p", "uid": "1", "resourceVersion": "1"},
        "spec": {"exercise": exercise},
    });
    let key = Object::from_value(&probe).unwrap().key.clone();
    let objects = others
        .iter()
        .chain([&probe])
        .map(|value| (Kind::of(value).unwrap(), Arc::new(Object::from_value(value).unwrap())));
    let program = sdk.program();
    decide(
        &program,
        Snapshot::of_objects(&program, objects, &[]),
        &key.into(),
        Moment { now: NOW, seed: [seed; 32] },
    )
    .unwrap()
}

fn exercise(sdk: &Sdk, exercise: &str) -> Decision {
    exercise_among(sdk, exercise, 0, Vec::new())
}

fn lines(decision: &Decision) -> Vec<(Level, &str)> {
    assert_eq!(decision.outcome.as_ref().err(), None);
    decision.log.lines.iter().map(|line| (line.level, line.message.as_str())).collect()
}

fn passes_the_scenarios(sdk: &Sdk) {
    sdk.test("tests/conformance", &[]);
    sdk.test("tests/conformance/cluster-scoped", &[]);
}

fn words_a_refused_setting_so_that_its_line_is_found(sdk: &Sdk) {
    for wrong in ["number: seven", "numbr: 7"] {
        let text = format!("settings:\n  greeting: hi\n  {wrong}\n");
        let config = windlass_input::config::parse("plugin.yaml", text.as_bytes()).unwrap();
        let limits = Limits { time_millis: 120_000, ..Limits::default() };
        let setup = Setup { settings: config.settings, limits, ..Setup::default() };
        let Err(DescribeError::Settings(reason)) = Program::describe(sdk.component(), setup) else {
            panic!("{wrong} was not refused");
        };
        let refusal = windlass_input::config::refusal("plugin.yaml", text.as_bytes(), &reason);
        assert_eq!(refusal.line, Some(3), "{reason}");
    }
}

fn gives_the_same_manifest(sdk: &Sdk) {
    let used = |api_version, kind, plural, access: &[&str]| json!({"apiVersion": api_version, "kind": kind, "plural": plural, "access": access});
    let mut namespaces = used("v1", "Namespace", "namespaces", &["read"]);
    namespaces["clusterScoped"] = true.into();
    let expected = json!({
        "name": "conformance",
        "version": "1.0.0",
        "primary": used("conformance.windlass.dev/v1", "Probe", "probes", &["status"]),
        "uses": [used("v1", "ConfigMap", "configmaps", &["read", "own", "create", "patch", "delete"]), namespaces],
        "finalizer": "conformance.windlass.dev/hold",
    });
    assert_eq!(json!(sdk.program().manifest), expected);
}

fn can_set_every_key_of_the_manifest(sdk: &Sdk) {
    let expected = json!({
        "name": "conformance",
        "version": "1.0.0",
        "primary": {
            "apiVersion": "conformance.windlass.dev/v1", "kind": "Probe", "plural": "probes",
            "access": ["status"], "statusSubresource": false,
        },
        "uses": [{
            "apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps",
            "access": ["create"], "selector": "tier=gold", "crossNamespace": true,
        }],
        "serialize": "namespace",
        "shardLocal": true,
        "independentWrites": true,
        "resyncSeconds": 600,
        "extraRules": [{
            "apiGroups": ["rbac.authorization.k8s.io"], "resources": ["clusterroles"],
            "resourceNames": ["view"], "verbs": ["bind"],
        }],
    });
    assert_eq!(json!(sdk.greeted("everything").manifest), expected);
}

fn logs_and_tells_the_time_through_the_host(sdk: &Sdk) {
    let (decision, clock) = (exercise(sdk, "runtime"), format!("clock {NOW}"));
    let levels =
        [Level::Debug, Level::Info, Level::Warn, Level::Error].map(|level| (level, "level"));
    assert_eq!(lines(&decision)[..4], levels);
    assert_eq!(lines(&decision)[4], (Level::Info, clock.as_str()));
}

fn draws_random_values_from_the_seed_alone(sdk: &Sdk) {
    let draw = |seed| {
        let decision = exercise_among(sdk, "runtime", seed, Vec::new());
        lines(&decision)[5].1.split(' ').skip(1).map(String::from).collect::<Vec<_>>()
    };
    let (first, second) = (draw(1), draw(2));
    assert!(
        first.len() >= 2 && first.iter().all(|value| !second.contains(value)),
        "{first:?} {second:?}"
    );
    assert_eq!(draw(1), first, "a recording must replay");
}

fn tells_a_retry_from_a_permanent_failure(sdk: &Sdk) {
    assert_eq!(exercise(sdk, "retry").outcome.err(), Some(GuestError::Retry("not yet".into())));
    assert_eq!(
        exercise(sdk, "permanent").outcome.err(),
        Some(GuestError::Permanent("not ever".into()))
    );
}

fn can_fail_to_report_a_failure(sdk: &Sdk) {
    let Decision { program, view, key, moment, .. } = exercise(sdk, "echo");
    let target = ObjectRef::new(Kind::new("v1", "ConfigMap"), key.key.clone());
    let failure = WriteFailure { target, reason: "Unreportable".into(), message: String::new() };
    let outside = std::sync::Arc::new(windlass_model::service::NoServices);
    let report = decide_report(&program, view, outside, &key, moment, &[failure]).unwrap();
    assert_eq!(report.outcome.err(), Some(GuestError::Retry("not yet".into())));
}

fn shows_where_it_crashed(sdk: &Sdk) {
    let Decision { outcome, log, .. } = exercise(sdk, "crash");
    let Err(GuestError::Trap { cause: TrapCause::Panic, message }) = outcome else {
        panic!("a crash must be a trap");
    };
    let source = std::fs::read_to_string(sdk.project().join(sdk.source)).unwrap();
    let line = source.lines().position(|line| line.contains("on purpose")).unwrap() + 1;
    let place = format!("{}:{line}:", sdk.source);
    assert!(message.contains("on purpose") && message.contains(&place), "{message}");
    assert!(log.lines.iter().all(|line| line.level == Level::Error), "{log:?}");
}

#[test]
fn an_uncaught_exception_logs_its_callers() {
    for sdk in [&PYTHON, &TYPESCRIPT, &GO] {
        let log = exercise(sdk, "crash").log;
        let mut lines = log.lines.iter().map(|line| &line.message);
        assert!(
            lines.any(|line| line.contains("econcile") && line.contains(sdk.source)),
            "{log:?}"
        );
    }
}

fn reads_ten_thousand_objects_in_the_default_memory(sdk: &Sdk) {
    let config_map = |index| {
        let metadata = json!({"namespace": "default", "name": format!("c{index}"), "labels": {"probed": "yes", "tier": "gold"}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"text": "x".repeat(700)}})
    };
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}});
    let plan =
        exercise_among(sdk, "read", 0, (0..10_000).map(config_map).chain([namespace]).collect())
            .outcome
            .unwrap();
    let status = &plan.writes[0].after().unwrap()["status"];
    assert_eq!(
        (status["oneOf"].as_array().unwrap().len(), &status["goldEverywhere"]),
        (10_000, &json!(10_000))
    );
}

#[test]
fn wasi_shows_nothing_of_the_machine_and_its_streams_go_to_the_log() {
    for sdk in [&PYTHON, &GO] {
        let expected = [
            (Level::Info, "files false sockets false environment false"),
            (Level::Warn, "wall 0 steady 2"),
        ];
        assert_eq!(lines(&exercise(sdk, "outside")), expected);
    }
}

#[test]
fn the_component_frozen_for_contract_1_0_0_still_passes() {
    let suite = repo("tests/conformance");
    guests::test(&suite, &suite.join("frozen/contract-1.0.0.wasm.gz"), &["--faults"]);
}

#[test]
fn the_component_frozen_for_contract_1_1_0_still_passes() {
    let suite = repo("tests/conformance");
    for folder in ["wide", "members", "services", "webhooks"] {
        guests::test(&suite.join(folder), &suite.join("frozen/contract-1.1.0.wasm.gz"), &[]);
    }
}

#[test]
fn the_scenario_frozen_for_format_1_still_passes() {
    let frozen = repo("tests/conformance/frozen");
    guests::test(&frozen, &frozen.join("contract-1.0.0.wasm.gz"), &["--faults"]);
}
