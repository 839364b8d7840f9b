//! What each event does in each state.

use std::time::Duration;

use windlass_model::Digest;
use windlass_model::status::Phase;
use windlass_model::time::Millis;
use windlass_rollout::Command::*;
use windlass_rollout::State::*;
use windlass_rollout::{Activity, Command, Event, Rollout, Saved, State, SwapResult, Wait};

use crate::fixtures::*;

fn edit(word: &str) -> Event {
    Event::Edited(revision(word, Some(false)))
}

fn back_to(word: &str) -> Event {
    Event::Regressed { cause: "it traps".into(), way_back: Ok(Box::new(version(word))) }
}

fn running(reconciling: bool, checking_failure: bool) -> Event {
    Event::Running { reconciling, checking_failure }
}

fn after(mut rollout: Rollout, events: impl IntoIterator<Item = Event>) -> Rollout {
    events.into_iter().for_each(|event| drop(rollout.step(event, 0)));
    rollout
}

/// A rollout of version `b`, after `a`, that has got as far as `state`.
fn at(state: State) -> Rollout {
    let read = Event::RecordRead(Some(Box::new(Saved::of(version("a")))));
    match state {
        Recovering => Rollout::new("sample", "host", revision("b", Some(false)), 0),
        Loading => after(at(Recovering), [read, Event::ActiveLoaded(true)]),
        Checking => after(at(Loading), [Event::Fetched(Digest::of("b")), Event::Loaded]),
        Shadowing => after(at(Checking), [Event::ShadowStarted]),
        Saving => after(at(Shadowing), [passed("b")]),
        Staging => unreachable!("stages have tests of their own"),
        Accepted => swapped(at(Loading), "b"),
        Refused => after(at(Shadowing), [Event::Failed(rejection())]),
    }
}

/// Takes a rollout that is loading `word` through to its switch.
fn swapped(rollout: Rollout, word: &str) -> Rollout {
    let mut rollout = after(rollout, [Event::Loaded]);
    let commands = rollout.step(passed(word), 0);
    let [SaveCandidate(record)] = &commands[..] else { panic!("{commands:?}") };
    after(rollout, [Event::Saved(record.clone())])
}

/// The active, previous and proven versions, and whether there is a probation.
fn versions(rollout: &Rollout) -> (Vec<&str>, bool) {
    let record = rollout.record().unwrap();
    (record.versions().map(word_of).collect(), record.probation.is_some())
}

#[test]
fn each_event_leads_to_one_state_and_its_commands() {
    let (begin, end) = (|| Begin(Wait::None), || End { held: false });
    let record = || Box::new(Saved::of(version("a")));
    let removed = Box::new(Saved { removed: true, ..*record() });
    let pause = || Event::Edited(revision("b", Some(true)));
    let kept = Event::Regressed { cause: "it traps".into(), way_back: Err("no way".into()) };
    let activated = Count(SwapResult::Activated(Duration::from_millis(7)));
    let table: Vec<(State, Event, State, Vec<Command>)> = vec![
        (Recovering, Event::RecordRead(None), Loading, vec![begin()]),
        (Recovering, Event::RecordRead(Some(removed)), Loading, vec![begin()]),
        (Recovering, Event::RecordRead(Some(record())), Recovering, vec![]),
        (Recovering, Event::Failed(rejection()), Recovering, vec![ReadRecord(Wait::Short(0))]),
        (Recovering, edit("c"), Recovering, vec![]),
        (Loading, Event::Loaded, Checking, vec![Check(Wait::None)]),
        (Loading, Event::Unchanged, Accepted, vec![end()]),
        (Loading, Event::Failed(outage()), Loading, vec![Load(Wait::Long(0))]),
        (Loading, Event::Failed(rejection()), Refused, vec![Count(SwapResult::Rejected), end()]),
        (Loading, passed("b"), Loading, vec![]),
        (Checking, Event::Waiting(Some(outage())), Checking, vec![]),
        (Checking, Event::Failed(outage()), Checking, vec![Check(Wait::Short(0))]),
        (Checking, edit("c"), Loading, vec![begin()]),
        (Shadowing, Event::Failed(outage()), Checking, vec![Check(Wait::Short(0))]),
        (
            Shadowing,
            Event::Failed(hold()),
            Refused,
            vec![Count(SwapResult::Held), End { held: true }],
        ),
        (Shadowing, edit("b"), Shadowing, vec![]),
        (Saving, Event::Saved(record()), Accepted, vec![Switch, activated, end()]),
        (Saving, Event::Failed(rejection()), Loading, vec![Begin(Wait::Short(0))]),
        (Accepted, edit("c"), Loading, vec![begin()]),
        (Accepted, pause(), Loading, vec![SaveRecord, begin()]),
        (
            Accepted,
            back_to("a"),
            Refused,
            vec![Switch, Count(SwapResult::RolledBack), SaveRecord, end()],
        ),
        (Accepted, kept, Refused, vec![EndProbation, SaveRecord, end()]),
        (Refused, edit("b"), Refused, vec![]),
        (Refused, edit("c"), Loading, vec![begin()]),
        (Refused, back_to("a"), Refused, vec![]),
    ];
    for (from, event, to, commands) in table {
        let (mut rollout, row) = (at(from), format!("{from:?} + {event:?}"));
        assert_eq!(rollout.state(), from);
        assert_eq!((rollout.step(event, 7), rollout.state()), (commands, to), "{row}");
    }
}

#[test]
fn each_failure_in_a_row_waits_longer_and_the_next_step_starts_afresh() {
    let mut rollout = at(Loading);
    let mut step = |event| rollout.step(event, 0);
    for earlier in 0..3 {
        assert_eq!(step(Event::Failed(outage())), [Load(Wait::Long(earlier))]);
    }
    step(Event::Loaded);
    assert_eq!(step(Event::Failed(outage())), [Check(Wait::Short(0))]);
    for earlier in 0..3 {
        step(Event::Loaded);
        step(passed("b"));
        assert_eq!(step(Event::Failed(outage())), [Begin(Wait::Short(earlier))]);
    }
}

#[test]
fn the_status_keeps_an_error_until_a_later_step_has_news() {
    let error = outage();
    let phase = |rollout: &Rollout| rollout.status(Activity::Absent).map(|status| status.phase);
    let mut rollout = at(Recovering);
    for (event, expected) in [
        (edit("b"), None),
        (Event::Failed(rejection()), Some(Phase::Blocked)),
        (Event::RecordRead(None), Some(Phase::Loading)),
        (Event::Failed(error.clone()), Some(Phase::Blocked)),
        (Event::Loaded, Some(Phase::Blocked)),
        (Event::ShadowStarted, Some(Phase::Shadowing)),
        (Event::Failed(hold()), Some(Phase::Held)),
    ] {
        rollout.step(event, 0);
        assert_eq!(phase(&rollout), expected);
    }
    assert_eq!(rollout.status(Activity::Starting), None);
    let stopped = at(Accepted).status(Activity::Stopped(&error)).unwrap();
    assert_eq!((stopped.phase, stopped.is_ready()), (Phase::Blocked, false));
}

#[test]
fn a_probation_ends_after_its_whole_length_of_reconciling_with_no_failure_in_doubt() {
    let whole = Millis::from(PROBATION_SECONDS) * 1000;
    let (on, off, in_doubt) = ((true, false), (false, false), (true, true));
    for (reports, ends) in [
        (vec![(0, on), (whole - 1, on)], false),
        (vec![(0, on), (whole, on)], true),
        (vec![(0, on), (whole, in_doubt)], false),
        (vec![(0, on), (whole, in_doubt), (whole + 1, on)], true),
        (vec![(0, on), (1, off), (2, on), (whole + 1, on)], false),
        (vec![(0, on), (1, off), (2, on), (whole + 2, on)], true),
        (vec![(0, off), (9 * whole, off)], false),
    ] {
        let mut rollout = at(Accepted);
        let commands = reports.iter().flat_map(|&(now, (a, b))| rollout.step(running(a, b), now));
        let expected = if ends { vec![EndProbation, SaveRecord] } else { vec![] };
        assert_eq!(commands.collect::<Vec<_>>(), expected, "{reports:?}");
    }
}

#[test]
fn swaps_within_a_probation_keep_the_last_proven_version() {
    assert_eq!(versions(&at(Accepted)), (vec!["b", "a"], true));
    let third = swapped(after(at(Accepted), [edit("c")]), "c");
    let fourth = swapped(after(third, [edit("d")]), "d");
    assert_eq!(versions(&fourth), (vec!["d", "c", "a"], true));
    assert_eq!(versions(&after(fourth.clone(), [back_to("c")])), (vec!["c", "a"], false));
    assert_eq!(versions(&after(fourth, [back_to("a")])), (vec!["a"], false));
}

#[test]
fn a_version_that_cannot_be_loaded_is_no_way_back() {
    let record = Saved { previous: Some(version("z")), ..Saved::of(version("a")) };
    let events = [Event::RecordRead(Some(Box::new(record))), Event::ActiveLoaded(false)];
    assert_eq!(versions(&swapped(after(at(Recovering), events), "b")), (vec!["b", "z"], false));
}

#[test]
fn a_rollback_behind_a_newer_edit_gets_a_warning_and_the_edit_is_tried_afresh() {
    let mut rollout = after(at(Accepted), [edit("c"), Event::Loaded]);
    let commands = rollout.step(back_to("a"), 0);
    let note = format!("version {}: rolled back, because it traps", Digest::of("b").short());
    assert_eq!(commands[2..], [SaveRecord, Begin(Wait::None), Warn(Phase::RolledBack, note)]);
    assert_eq!(rollout.record().unwrap().failed_probation, None);
}
