//! Each limit, obeyed and exceeded.

use serde_json::json;
use windlass_model::{Call, Guest, GuestError, Limits, Moment, TrapCause};

use crate::fixtures::{AN_HOUR, SANDBOX, assert_trap, call, patient, play, sleeper_with};

const SLEEP: &str = "(func $sleep";

#[test]
fn memory_is_granted_up_to_the_limit_and_no_further() {
    let limits = Limits { memory_mib: 32, ..patient() };
    let within = play(json!([{"allocate": 24}]), limits);
    assert_eq!(within.outcome.err(), None);
    assert!((24 << 20..=32 << 20).contains(&within.peak_memory), "{}", within.peak_memory);
    assert_trap(play(json!([{"allocate": 32}]), limits).outcome, TrapCause::Memory, "32 MiB");
}

#[test]
fn memory_is_summed_over_memories() {
    // With the heap's 2 MiB, this makes 2 + 3 + 3.
    let guest =
        SANDBOX.load(&sleeper_with(&[(SLEEP, "(memory 48) (memory 48) (func $sleep")])).unwrap();
    assert!(guest.describe(&mut call(Limits { memory_mib: 8, ..patient() })).is_ok());
    assert_trap(
        guest.describe(&mut call(Limits { memory_mib: 7, ..patient() })),
        TrapCause::Memory,
        "limits.memoryMiB",
    );
}

#[test]
fn tables_count_as_memory() {
    let guest =
        SANDBOX.load(&sleeper_with(&[(SLEEP, "(table 262144 funcref) (func $sleep")])).unwrap();
    assert!(guest.describe(&mut call(Limits { memory_mib: 4, ..patient() })).is_ok());
    assert_trap(
        guest.describe(&mut call(Limits { memory_mib: 3, ..patient() })),
        TrapCause::Memory,
        "3 MiB",
    );
}

#[test]
fn a_guest_may_compute_through_many_ticks_but_not_for_ever() {
    assert_eq!(play(json!([{"spin": 300_000_000}]), patient()).outcome.err(), None);
    let limits = Limits { time_millis: 100, ..patient() };
    assert_trap(play(json!([{"spin": true}]), limits).outcome, TrapCause::Time, "100 ms");
}

#[test]
fn a_guest_that_spins_while_it_starts_is_stopped() {
    let guest = SANDBOX
        .load(&sleeper_with(&[(SLEEP, "(func $spin (loop (br 0))) (start $spin) (func $sleep")]))
        .unwrap();
    assert_trap(
        guest.describe(&mut call(Limits { time_millis: 100, ..patient() })),
        TrapCause::Time,
        "100 ms",
    );
}

#[test]
fn sleeping_counts_towards_the_time_limit() {
    let guest = SANDBOX.load(&sleeper_with(&[])).unwrap();
    let minutes = |count: u32| Limits { time_millis: count * 60_000, ..patient() };
    assert_eq!(guest.reconcile(&mut call(minutes(70))), Ok(()));
    assert_trap(guest.reconcile(&mut call(minutes(59))), TrapCause::Time, "sleeping included");
    let mut describing =
        Call::for_describe(r#"{"sleep":true}"#.into(), patient(), Moment::default());
    assert_trap(guest.describe(&mut describing), TrapCause::Time, "sleeping included");
}

#[test]
fn short_sleeps_add_up_and_the_longest_does_not_wrap_around() {
    for edits in [
        &[
            (AN_HOUR, "60_000_000_000"),
            (
                "(call $sleep) (i32.const 16)",
                "(call $sleep) (call $sleep) (call $sleep) (i32.const 16)",
            ),
        ][..],
        &[(AN_HOUR, "-1")],
    ] {
        let guest = SANDBOX.load(&sleeper_with(edits)).unwrap();
        assert_trap(guest.reconcile(&mut call(patient())), TrapCause::Time, "time limit");
    }
}

#[test]
fn deep_recursion_works_and_endless_recursion_is_stopped() {
    assert_eq!(play(json!([{"recurse": 10_000}]), patient()).outcome.err(), None);
    assert_trap(play(json!([{"recurse": true}]), patient()).outcome, TrapCause::Stack, "recursion");
}

#[test]
fn a_flood_of_log_lines_is_cut_and_hides_no_panic() {
    let limits = Limits { log_kib: 16, ..patient() };
    let modest = play(json!([{"flood": 10}]), limits).log;
    assert_eq!((modest.lines.len(), modest.dropped), (10, 0));
    let flooded = play(json!([{"flood": 1000}, {"panic": "the last word"}]), limits);
    assert!(
        flooded.log.lines.len() <= 16 && flooded.log.dropped > 980,
        "{:?}",
        flooded.log.dropped
    );
    assert_trap(flooded.outcome, TrapCause::Panic, "the last word");
}

#[test]
fn a_plan_may_reach_its_step_limit_and_the_next_step_ends_the_call() {
    let limits = Limits { plan_steps: 5, ..patient() };
    let steps = |count: u32| {
        play(json!([{"repeat": count, "do": [{"requeue": 1000}]}]), limits).outcome.err()
    };
    assert_eq!(steps(5), None);
    assert!(
        matches!(steps(6), Some(GuestError::Refused(refusal)) if refusal.0.contains("limits.planSteps"))
    );
}

#[test]
fn random_bytes_come_a_mebibyte_at_most_at_a_time() {
    assert_eq!(play(json!([{"random": 1 << 20}]), patient()).outcome.err(), None);
    let refused = play(json!([{"random": (1 << 20) + 1}]), patient()).outcome.err();
    assert!(
        matches!(refused, Some(GuestError::Refused(refusal)) if refusal.0.contains("at most 1048576"))
    );
}

#[test]
fn a_huge_failure_message_is_clipped() {
    let outcome = play(json!([{"filler": 1_000_000}, {"retry": "${it}"}]), patient()).outcome;
    assert!(
        matches!(outcome, Err(GuestError::Retry(reason)) if (4000..=4096).contains(&reason.len()))
    );
}
