//! A decision becomes a scenario that the same plugin passes and a different one fails.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_harness::{Faults, Plugin, scenario_of};
use windlass_model::{GuestError, Key, Kind, Moment, Object, Program, Setup, Step, decide};
use windlass_reconcile::Snapshot;

use super::support::*;

fn transcribe(plugin: &Plugin, others: &[Value]) -> String {
    let widget = json!({
        "apiVersion": "test.io/v1", "kind": "Widget", "spec": {"text": "yes", "big": 9007199254740993u64},
        "metadata": {"name": "w", "namespace": "shop", "uid": "u1", "generation": 4, "resourceVersion": "90", "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "unread", "uid": "u0"}]},
    });
    let settings = json!({"colour": "red"}).as_object().cloned().unwrap();
    let program =
        Program::describe(plugin.guest.clone(), Setup { settings, ..Setup::default() }).unwrap();
    let objects = others
        .iter()
        .chain([&widget])
        .map(|object| (Kind::of(object).unwrap(), Arc::new(Object::from_value(object).unwrap())));
    let decision = decide(
        &program,
        Snapshot::of_objects(&program, objects, &[]),
        &Key::new("shop", "w").into(),
        Moment { now: 1_800_000_000_123, seed: [1; 32] },
    );
    scenario_of(&decision.unwrap(), "recorded").unwrap()
}

#[track_caller]
fn assert_passes(plugin: &Plugin, yaml: &str) {
    assert!(yaml.starts_with("version: 1\nname: recorded\n"), "{yaml}");
    assert_eq!(failure(&run_text(plugin, yaml, Faults::None)), None, "{yaml}");
}

#[test]
fn the_scenario_pins_what_the_plugin_wrote() {
    let yaml = transcribe(&copier(), &[]);
    assert_passes(&copier(), &yaml);
    let other = plugin(|call, widget| {
        apply(
            call,
            "ConfigMap",
            &widget["metadata"]["name"],
            json!({"text": "yes", "colour": "blue"}),
        )
        .and(note(call, "copied"))
    });
    assert!(
        failure(&run_text(&other, &yaml, Faults::None))
            .is_some_and(|failure| failure.contains("ConfigMap/w differs at data.colour"))
    );
}

#[test]
fn identity_time_and_large_numbers_arrive_exactly() {
    let echo = plugin(|call, widget| {
        let (metadata, now) = (&widget["metadata"], call.now());
        let first = format!(
            "{} {} {} {now}",
            metadata["uid"].as_str().unwrap(),
            metadata["generation"],
            widget["spec"]["big"]
        );
        note(call, widget["status"]["note"].as_str().unwrap_or(&first))
    });
    let yaml = transcribe(&echo, &[]);
    assert_passes(&echo, &yaml);
    assert!(yaml.contains("u1 4 9007199254740993 1800000000123"), "{yaml}");
}

#[test]
fn a_pruned_child_is_absent_and_random_values_match_anything() {
    let plugin = plugin(|call, widget| {
        let random = format!("{:?}", call.seed());
        call.record(Step::Prune)?;
        note(call, widget["status"]["note"].as_str().unwrap_or(&random))
    });
    let owner = json!({"apiVersion": "test.io/v1", "kind": "Widget", "name": "w", "uid": "u1", "controller": true});
    let metadata = json!({"name": "old", "namespace": "shop", "uid": "u2", "labels": {"windlass.dev/managed-by": "widgets"}, "ownerReferences": [owner]});
    let yaml = transcribe(
        &plugin,
        &[json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})],
    );
    assert_passes(&plugin, &yaml);
    assert!(
        yaml.contains("delete ConfigMap/old") && yaml.contains("absent:") && yaml.contains("$any"),
        "{yaml}"
    );
}

#[test]
fn a_failing_key_is_expected_and_a_plugin_that_never_settles_gets_a_comment() {
    let broken = plugin(|_, _| Err(GuestError::Retry("no".into())));
    assert_passes(&broken, &transcribe(&broken, &[]));
    let yaml = transcribe(&plugin(|call, _| note(call, format!("{:?}", call.seed()))), &[]);
    assert!(
        yaml.starts_with(
            "# With the recorded version, this scenario fails:\n#   Widget/w never settles"
        ),
        "{yaml}"
    );
}
