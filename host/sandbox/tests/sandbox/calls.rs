//! What a call is given, and that calls leave each other alone.

use std::sync::Barrier;
use std::thread;

use serde_json::json;
use windlass_model::{Guest, GuestError, Limits, Moment, TrapCause};

use crate::fixtures::{SANDBOX, assert_trap, call, patient, play, play_at, sleeper_with};

const RECONCILE: &str = "(call $sleep) (i32.const 16)";

#[test]
fn no_call_sees_the_memory_of_an_earlier_one() {
    // One address in the initial data, one beyond it, and one in memory that the call grows.
    let mark = "(drop (memory.grow (i32.const 1)))
        (if (i32.or (i32.load (i32.const 12)) (i32.or (i32.load (i32.const 1000000)) (i32.load (i32.const 2100000))))
            (then unreachable))
        (i32.store (i32.const 12) (i32.const 1))
        (i32.store (i32.const 1000000) (i32.const 1))
        (i32.store (i32.const 2100000) (i32.const 1))
        (i32.const 16)";
    let guest = SANDBOX.load(&sleeper_with(&[(RECONCILE, mark)])).unwrap();
    for _ in 0..5 {
        assert_eq!(guest.reconcile(&mut call(patient())), Ok(()));
    }
}

#[test]
fn the_clock_and_random_bytes_are_those_of_the_moment() {
    let script = json!([{"random": 8, "as": "a"}, {"random": 8, "as": "b"}, {"log": "${nowMillis} ${a} ${b}"}]);
    let logged = |seed| {
        play_at(Moment { now: 1234, seed }, script.clone(), patient()).log.lines.remove(0).message
    };
    // ChaCha20's published stream for the zero key. Recordings replay only while this holds.
    assert_eq!(logged([0; 32]), "1234 76b8e0ada0f13d90 405d6ae55386bd28");
    assert_ne!(logged([1; 32]), logged([0; 32]));
}

#[test]
fn floating_point_results_do_not_depend_on_the_processor() {
    // From memory, so that the compiler cannot work the results out itself.
    let zero = "(f32.load (i32.const 1000))";
    let zeros = "(v128.load (i32.const 1000))";
    let odd_nan = "(f32.reinterpret_i32 (i32.sub (i32.load (i32.const 1000)) (i32.const 5)))";
    let bits = |float: String| format!("(i32.reinterpret_f32 {float})");
    let lane = |vector: String| format!("(i32x4.extract_lane 0 {vector})");
    let wide = format!("(f64.sqrt (f64.promote_f32 (f32.sub {zero} (f32.const 1))))");
    for (expression, expected) in [
        (bits(format!("(f32.div {zero} {zero})")), 0x7fc0_0000),
        (bits(format!("(f32.add {odd_nan} (f32.const 1))")), 0x7fc0_0000),
        (
            format!("(i32.wrap_i64 (i64.shr_u (i64.reinterpret_f64 {wide}) (i64.const 32)))"),
            0x7ff8_0000,
        ),
        (lane(format!("(f32x4.div {zeros} {zeros})")), 0x7fc0_0000),
        (lane(format!("(i32x4.relaxed_trunc_f32x4_s (f32x4.splat {odd_nan}))")), 0),
    ] {
        let check = format!(
            "(if (i32.ne {expression} (i32.const {expected})) (then unreachable)) (i32.const 16)"
        );
        let guest = SANDBOX.load(&sleeper_with(&[(RECONCILE, &check)])).unwrap();
        assert_eq!(guest.reconcile(&mut call(patient())), Ok(()), "{expression}");
    }
}

#[test]
fn a_plugins_own_failures_stay_apart_from_traps() {
    let failure = |step| play(json!([step]), patient()).outcome.err();
    assert_eq!(failure(json!({"retry": "later"})), Some(GuestError::Retry("later".into())));
    assert_eq!(failure(json!({"permanent": "never"})), Some(GuestError::Permanent("never".into())));
    let overreach = failure(json!({"get": "Secret/default/token"}));
    assert!(
        matches!(overreach, Some(GuestError::Refused(refusal)) if refusal.0.contains("Secret"))
    );
}

#[test]
fn a_panic_shows_its_message_and_place() {
    assert_trap(
        play(json!([{"panic": "on purpose"}]), patient()).outcome,
        TrapCause::Panic,
        "on purpose",
    );
    assert_trap(
        play(json!([{"panic": "on purpose"}]), patient()).outcome,
        TrapCause::Panic,
        ".rs:",
    );
}

#[test]
fn a_trap_without_a_message_says_what_happened() {
    for (body, text) in [
        ("unreachable", "unreachable"),
        ("(i32.load (i32.const -8))", "outside its memory"),
        ("(i32.const 64)", "discriminant"),
    ] {
        let guest = SANDBOX.load(&sleeper_with(&[(RECONCILE, body)])).unwrap();
        assert_trap(guest.reconcile(&mut call(patient())), TrapCause::Panic, text);
    }
}

#[test]
fn more_callers_than_the_pool_has_room_for_wait_their_turn() {
    // Eight memories each, so the pool holds 16 of these, and one component may have 8.
    let spinners = ["1", "2", "3"].map(|pages| {
        let memories = format!("(memory {pages})").repeat(7) + "(func $sleep";
        let edits =
            [("(func $sleep", memories.as_str()), (RECONCILE, "(loop (br 0)) (i32.const 16)")];
        SANDBOX.load(&sleeper_with(&edits)).unwrap()
    });
    let start = Barrier::new(60);
    thread::scope(|scope| {
        for guest in spinners.iter().cycle().take(60) {
            scope.spawn(|| {
                start.wait();
                let outcome = guest.reconcile(&mut call(Limits { time_millis: 100, ..patient() }));
                assert_trap(outcome, TrapCause::Time, "100 ms");
            });
        }
    });
}
