//! Bugs that the harness finds unasked, each beside the correct plugin that it must let through.

use serde_json::json;
use windlass_harness::{Faults, Plugin};
use windlass_model::{Step, time};

use super::support::*;

const EXISTS: &str = "steps:\n- {apply: WIDGET, expect: {objects: {Widget/w: {}}}}";
const HOUR: u64 = 3_600_000;

#[test]
fn a_status_that_changes_on_every_call_never_settles() {
    let counter = plugin(|call, widget| {
        note(call, format!("{}x", widget["status"]["note"].as_str().unwrap_or_default()))
    });
    fails(
        &counter,
        EXISTS,
        &["Widget/w never settles: it keeps writing Widget/w", "status.note: \"xxxxxxxxx"],
    );
}

#[test]
fn two_keys_that_answer_each_other_never_settle() {
    let rivals = plugin(|call, widget| {
        let (own, other) = if widget["metadata"]["name"] == "w" { ("w", "v") } else { ("v", "w") };
        let theirs = call.get(&windlass_model::ObjectRef::new(
            config_map(),
            windlass_model::Key::new("default", other),
        ))?;
        apply(
            call,
            "ConfigMap",
            &json!(own),
            json!({"after": theirs.map_or(0, |theirs| theirs.resource_version).to_string()}),
        )
    });
    fails(
        &rivals,
        "steps:\n- apply: [WIDGET, {apiVersion: test.io/v1, kind: Widget, metadata: {name: v}}]\n  expect: {writes: []}",
        &["never settles"],
    );
}

#[test]
fn the_time_in_a_status_is_caught_with_or_without_a_timer() {
    for timer in [None, Some(5000)] {
        let stamper = plugin(move |call, _| {
            timer.map(|wait| call.record(Step::RequeueAfter(wait))).transpose()?;
            note(call, time::format(call.now()))
        });
        fails(
            &stamper,
            EXISTS,
            &["never settles: it writes the current time to Widget/w", "status.note"],
        );
    }
}

#[test]
fn a_polling_plugin_may_stamp_the_time_of_its_periodic_work() {
    let hourly = plugin(|call, widget| {
        call.record(Step::RequeueAfter(2 * HOUR))?;
        let last = widget["status"]["note"]
            .as_str()
            .and_then(time::parse)
            .filter(|last| call.now() < last + HOUR);
        note(call, time::format(last.unwrap_or(call.now())))
    });
    passes(&hourly, EXISTS);
}

fn expirer(timer: fn(u64) -> Option<u64>) -> Plugin {
    plugin(move |call, widget| {
        let born = time::parse(widget["metadata"]["creationTimestamp"].as_str().unwrap()).unwrap();
        let left = (born + HOUR).saturating_sub(call.now());
        timer(left)
            .filter(|_| left > 0)
            .map(|wait| call.record(Step::RequeueAfter(wait)))
            .transpose()?;
        note(call, if left == 0 { "expired" } else { "valid" })
    })
}

#[test]
fn a_deadline_needs_a_timer_and_polling_will_do() {
    let story = "steps:\n- apply: WIDGET\n- {advance: 59m, expect: {writes: []}}\n- {advance: 2m, expect: {objects: {Widget/w: {status: {note: valid}}}}}\n- {advance: 2m, expect: {writes: [status Widget/w]}}";
    passes(&expirer(|_| Some(7 * 60_000)), &format!("faults: []\n{story}"));
    passes(
        &expirer(Some),
        "steps:\n- apply: WIDGET\n- {advance: 1h, expect: {writes: [status Widget/w]}}",
    );
    fails(
        &expirer(|_| None),
        EXISTS,
        &["depends on the time but sets no timer", "\"valid\" -> \"expired\""],
    );
}

#[test]
fn a_write_that_only_a_resync_brings_is_caught() {
    let calls = std::sync::atomic::AtomicUsize::new(0);
    let fickle = plugin(move |call, _| {
        note(call, calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed).min(2) / 2)
    });
    fails(&fickle, EXISTS, &["called again with nothing changed, it writes [status Widget/w]"]);
}

#[test]
fn a_field_that_the_crd_prunes_is_named() {
    let typo = plugin(|call, _| {
        Ok(call.record(Step::SetStatus(json!({"note": "x", "ntoe": "y"}).to_string()))?)
    });
    fails(&typo, EXISTS, &["prunes a field that the plugin writes to Widget/w", "status.ntoe"]);
}

#[test]
fn releasing_the_finalizer_early_is_named_as_the_cause() {
    let hasty = plugin(|call, widget| {
        Ok(call.record(Step::SetFinalizer(widget["metadata"]["deletionTimestamp"].is_null()))?)
    });
    let story = "steps:\n- apply: WIDGET\n- {delete: Widget/w, expect: {objects: {Widget/w: {}}}}";
    fails(&hasty, story, &["Widget/w does not exist: the plugin released its finalizer"]);
}

/// Creates a child with a generated name, unless `done` says that it has.
fn creator(
    done: fn(&mut windlass_model::Call, &serde_json::Value) -> bool,
    status_first: bool,
) -> Plugin {
    plugin(move |call, widget| {
        if status_first {
            note(call, "made")?;
        }
        if !done(call, widget) {
            let owner = json!({"apiVersion": "test.io/v1", "kind": "Widget", "name": "w", "uid": widget["metadata"]["uid"]});
            let child = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "w-", "ownerReferences": [owner]}});
            call.record(Step::Create(child.to_string()))?;
        }
        if status_first { Ok(()) } else { note(call, "made") }
    })
}

#[test]
fn looking_before_creating_survives_every_fault() {
    passes(&creator(|call, _| !call.owned(&config_map()).unwrap().is_empty(), false), EXISTS);
}

#[test]
fn trusting_the_status_leaves_a_duplicate_and_the_printed_flag_repeats_it() {
    let trusting = creator(|_, widget| widget["status"]["note"] == "made", false);
    fails(
        &trusting,
        EXISTS,
        &[
            "the host crashes after write 1 (create ConfigMap/w-",
            "a duplicate",
            "windlass test test.yaml:1 --fault crash@1",
        ],
    );
    let only = |fault: &str| {
        failure(&run_text(&trusting, &text(EXISTS), Faults::Only(fault.parse().unwrap())))
    };
    for breaks in ["crash@1", "lost@1", "fail@2", "conflict@2"] {
        assert!(only(breaks).is_some_and(|failure| failure.contains("a duplicate")), "{breaks}");
    }
    for harmless in ["fail@1", "lag@1", "crash@2"] {
        assert_eq!(only(harmless), None, "{harmless}");
    }
    assert!(only("crash@3").is_some_and(|failure| failure.contains("there is no write 3")));
}

#[test]
fn recording_success_first_loses_the_write() {
    fails(
        &creator(|_, widget| widget["status"]["note"] == "made", true),
        EXISTS,
        &["after write 1 (status Widget/w)", "never made"],
    );
}
