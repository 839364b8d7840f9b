//! When a stage ends, and what it is blamed for.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_model::status::{GroupHealth, ObjectNote};
use windlass_model::time::{self, Millis};
use windlass_model::{Digest, Key, Serialization};
use windlass_rollout::{
    Activity, Command, Event, HealthComparison, ObjectHealth, PROMOTE_ANNOTATION, Revision,
    Rollout, Saved, StageObservation, State, Survey,
};

use crate::fixtures::*;

const MINUTE: Millis = 60_000;

fn staged_revision(stages: &Value, promoted: Option<Millis>) -> Arc<Revision> {
    let mut revision = Arc::into_inner(revision("b", Some(false))).unwrap();
    let text = json!({"rollout": {"stages": stages}}).to_string();
    (revision.contents, revision.config) = (Digest::of(&text), Ok((config(&text), text)));
    let annotations = json!({PROMOTE_ANNOTATION: promoted.map(time::format_micro)});
    revision.config_map = json!({"metadata": {"annotations": annotations}});
    Arc::new(revision)
}

/// One primary in each namespace.
fn survey(unhealthy: &[&str]) -> Survey {
    let of = |(namespace, id)| {
        let trouble = unhealthy.contains(&namespace).then(Box::<ObjectNote>::default);
        (Key::new(namespace, "web").into(), vec![ObjectHealth { id, trouble }])
    };
    Survey(["one", "two", "three", "four", "five"].into_iter().zip(0..).map(of).collect())
}

struct Leader(Rollout);

impl Leader {
    /// Version `b` has just begun its first stage after `a`, with these primaries unhealthy.
    fn staging(stages: &Value, unhealthy: &[&str]) -> Self {
        let mut leader = Self(Rollout::new("sample", "host", staged_revision(stages, None), 0));
        leader.tell(Event::RecordRead(Some(Box::new(Saved::of(version("a"))))), 0);
        leader.tell(Event::ActiveLoaded(true), 0);
        leader.stage("b", unhealthy, 0);
        leader
    }

    fn stage(&mut self, word: &str, unhealthy: &[&str], now: Millis) {
        let Event::Passed(mut candidate) = passed(word) else { unreachable!() };
        candidate.staging = Some((Serialization::Object, survey(unhealthy)));
        [Event::Loaded, Event::Passed(candidate)].into_iter().for_each(|it| self.tell(it, now));
        self.runs(true, None);
    }

    fn reason(&self) -> String {
        self.0.status(Activity::Absent).unwrap().reason
    }

    fn tell(&mut self, event: Event, now: Millis) {
        for command in self.0.step(event, now) {
            if let Command::SaveCandidate(record) = command {
                self.tell(Event::Saved(record), now);
            }
        }
    }

    fn runs(&mut self, reconciling: bool, stranded: Option<&str>) {
        self.tell(Event::StageRunning { reconciling, stranded: stranded.map(Into::into) }, 0);
    }

    fn sees(&mut self, at: Millis, unhealthy: &[&str]) -> (State, Option<usize>) {
        self.observes(StageObservation { at, survey: survey(unhealthy), ..Default::default() })
    }

    /// The state and the stage afterwards.
    fn observes(&mut self, seen: StageObservation) -> (State, Option<usize>) {
        let now = seen.at;
        self.tell(Event::StageObserved(Box::new(seen)), now);
        (self.0.state(), self.record().staged.as_ref().map(|staged| staged.stage))
    }

    fn record(&self) -> &Saved {
        self.0.record().unwrap()
    }
}

fn two_stages() -> Value {
    json!([{"namespaces": ["one"]}, {"namespaces": ["two"]}])
}

const FIRST: (State, Option<usize>) = (State::Staging, Some(1));
const SECOND: (State, Option<usize>) = (State::Staging, Some(2));
const ROLLED_BACK: (State, Option<usize>) = (State::Refused, None);

#[test]
fn each_stage_gets_its_time_and_the_probation_follows_the_last() {
    let mut leader = Leader::staging(&two_stages(), &[]);
    assert_eq!([0, MINUTE - 1, MINUTE].map(|at| leader.sees(at, &[])), [FIRST, FIRST, SECOND]);
    assert_eq!(leader.record().staged.as_ref().unwrap().keys.namespaces.len(), 2);
    assert_eq!(leader.sees(MINUTE + 1, &[]), SECOND);
    assert_eq!(leader.sees(2 * MINUTE + 1, &[]), (State::Accepted, None));
    let record = leader.record();
    assert_eq!(Vec::from_iter(record.versions().map(word_of)), ["b", "a"]);
    assert!(record.probation.is_some());
}

#[test]
fn health_counts_only_at_the_end_and_only_for_what_was_healthy_and_was_written() {
    let end = |before: &[&str], written: Option<_>| {
        let mut leader = Leader::staging(&two_stages(), before);
        assert_eq!(leader.sees(0, &["one"]), FIRST);
        let survey = survey(&["one"]);
        leader.observes(StageObservation { at: MINUTE, survey, written, ..Default::default() })
    };
    assert_eq!(end(&[], Some([Key::new("one", "web").into()].into())), ROLLED_BACK);
    assert_eq!(end(&[], None), ROLLED_BACK);
    assert_eq!(end(&[], Some([].into())), SECOND);
    assert_eq!(end(&["one"], None), SECOND);
}

#[test]
fn the_clock_runs_only_while_every_key_is_being_reconciled() {
    let obstacles: [fn(&mut StageObservation); 2] =
        [|seen| seen.unreconciled = 1, |seen| (seen.failing, seen.has_outage) = (1, true)];
    for obstacle in obstacles {
        let mut leader = Leader::staging(&two_stages(), &[]);
        leader.sees(0, &[]);
        let mut seen = StageObservation { at: MINUTE, survey: survey(&[]), ..Default::default() };
        obstacle(&mut seen);
        assert_eq!(leader.observes(seen), FIRST);
        assert_eq!([2, 3].map(|minutes| leader.sees(minutes * MINUTE, &[])), [FIRST, SECOND]);
    }
    let mut leader = Leader::staging(&two_stages(), &[]);
    leader.sees(0, &[]);
    leader.runs(false, None);
    leader.runs(true, None);
    assert_eq!(leader.sees(MINUTE, &[]), FIRST);
}

#[test]
fn a_promotion_ends_one_stage_and_lets_unhealthy_objects_have_their_time() {
    let mut leader = Leader::staging(&two_stages(), &[]);
    leader.tell(Event::Edited(staged_revision(&two_stages(), Some(0))), 0);
    assert_eq!(leader.sees(0, &["one"]), FIRST);
    assert_eq!([1, 2].map(|at| leader.sees(at, &[])), [SECOND, SECOND]);
}

#[test]
fn a_manual_stage_is_judged_when_its_time_is_up_or_else_when_it_is_promoted() {
    let timed = json!([{"namespaces": ["one"], "manual": true, "seconds": 60}]);
    let mut leader = Leader::staging(&timed, &[]);
    assert_eq!([0, MINUTE].map(|at| leader.sees(at, &["one"])), [FIRST, ROLLED_BACK]);

    let untimed = json!([{"namespaces": ["one"], "manual": true}]);
    let mut leader = Leader::staging(&untimed, &[]);
    assert_eq!([0, 600 * MINUTE].map(|at| leader.sees(at, &["one"])), [FIRST, FIRST]);
    leader.tell(Event::Edited(staged_revision(&untimed, Some(0))), 0);
    assert_eq!(leader.sees(601 * MINUTE, &["one"]), ROLLED_BACK);
}

#[test]
fn a_promoted_stage_with_no_time_of_its_own_still_lets_a_rolling_update_finish() {
    let untimed = json!([{"namespaces": ["one"], "manual": true}, {"manual": true}]);
    for (unhealthy, outcome) in [(&[][..], SECOND), (&["one"], ROLLED_BACK)] {
        let mut leader = Leader::staging(&untimed, &[]);
        leader.tell(Event::Edited(staged_revision(&untimed, Some(0))), 0);
        assert_eq!([0, MINUTE - 1].map(|at| leader.sees(at, &["one"])), [FIRST, FIRST]);
        assert_eq!(leader.sees(MINUTE, unhealthy), outcome);
    }
}

#[test]
fn a_stage_that_waits_for_promotion_fails_only_on_harm_that_lasts() {
    let timed = json!([{"namespaces": ["one"], "manual": true, "seconds": 60}]);
    let mut leader = Leader::staging(&timed, &[]);
    for (minutes, unhealthy) in [(0, &[][..]), (5, &[]), (5, &["one"]), (6, &[]), (6, &["one"])] {
        assert_eq!(leader.sees(minutes * MINUTE, unhealthy), FIRST);
    }
    assert_eq!(leader.sees(7 * MINUTE, &["one"]), ROLLED_BACK);
}

#[test]
fn what_one_version_broke_does_not_excuse_the_next_until_it_has_had_time_to_recover() {
    for (minutes, outcome) in [(1, ROLLED_BACK), (30, SECOND)] {
        let mut leader = Leader::staging(&two_stages(), &[]);
        leader.tell(Event::StageRegressed("it traps".into()), 0);
        let (now, other) = (minutes * MINUTE, json!([{"namespaces": ["one"]}, {"percent": 1}]));
        leader.tell(Event::Edited(staged_revision(&other, None)), now);
        leader.stage("c", &["one"], now);
        assert_eq!([now, now + MINUTE].map(|at| leader.sees(at, &["one"])), [FIRST, outcome]);
    }
}

#[test]
fn a_broken_stage_that_is_too_small_to_blame_waits_for_more_evidence_or_a_person() {
    let waiting = || {
        let mut leader = Leader::staging(&two_stages(), &[]);
        assert_eq!([0, 9 * MINUTE].map(|at| leader.sees(at, &["one", "five"])), [FIRST, FIRST]);
        assert_eq!(leader.reason(), "StageInconclusive");
        leader
    };
    assert_eq!(waiting().sees(10 * MINUTE, &["one"]), ROLLED_BACK);
    assert_eq!(waiting().sees(10 * MINUTE, &["five"]), SECOND);
    assert_eq!(waiting().sees(10 * MINUTE, &["one", "four", "five"]), SECOND);
    let mut leader = waiting();
    leader.tell(Event::Edited(staged_revision(&two_stages(), Some(0))), 0);
    assert_eq!(leader.sees(10 * MINUTE, &["one", "five"]), SECOND);
}

#[test]
fn while_loading_is_blocked_a_stage_can_fail_but_not_pass_and_an_edit_ends_it() {
    let blocked = |event: Event| {
        let mut leader = Leader::staging(&two_stages(), &[]);
        [event, Event::Failed(outage())].into_iter().for_each(|it| leader.tell(it, 0));
        leader.sees(0, &[]);
        leader
    };
    let regranted = || blocked(Event::GrantsChanged { revoked: Vec::new() });
    assert_eq!(regranted().sees(MINUTE, &[]), (State::Loading, Some(1)));
    assert_eq!(regranted().sees(MINUTE, &["one"]), ROLLED_BACK);
    assert_eq!(blocked(Event::Edited(revision("a", Some(false)))).record().staged, None);
}

#[test]
fn keys_that_an_edit_adds_to_the_present_stage_get_their_time_too() {
    let mut leader = Leader::staging(&json!([{"namespaces": ["one"]}]), &[]);
    leader.sees(0, &[]);
    let wider = staged_revision(&json!([{"namespaces": ["one", "two"]}]), None);
    [Event::Edited(wider), Event::AlreadyStaged].into_iter().for_each(|it| leader.tell(it, 0));
    assert_eq!(leader.sees(MINUTE, &[]), FIRST);
    assert_eq!([2, 3].map(|minutes| leader.sees(minutes * MINUTE, &["two"])), [FIRST, ROLLED_BACK]);
}

#[test]
fn a_failed_version_keeps_its_keys_for_just_as_long_as_they_hold_its_finalizer() {
    let mut leader = Leader::staging(&two_stages(), &[]);
    leader.runs(true, Some("it is held"));
    leader.tell(Event::StageRegressed("it traps".into()), 0);
    assert_eq!(leader.sees(MINUTE, &[]), (State::Refused, Some(1)));
    assert!(leader.record().failed_probation.as_ref().unwrap().kept_because.is_some());

    leader.runs(true, None);
    assert_eq!(leader.sees(MINUTE, &[]), ROLLED_BACK);
    assert_eq!(leader.record().failed_probation.as_ref().unwrap().kept_because, None);
}

#[test]
fn a_stage_is_blamed_only_if_it_fares_clearly_worse_than_the_control_group() {
    let group = |(worse, watched)| GroupHealth { primaries: watched, watched, worse };
    for (staged, control, is_blamed) in [
        ((1, 10), (0, 190), true),
        ((1, 10), (0, 0), true),
        ((10, 10), (1, 190), true),
        ((10, 10), (95, 190), true),
        ((1, 10), (1, 190), false),
        ((7, 10), (95, 190), false),
        ((10, 10), (190, 190), false),
        ((1520, 3000), (1500, 3000), false),
        ((1700, 3000), (1500, 3000), true),
    ] {
        let unhealthy = vec![ObjectNote::default()];
        let health = HealthComparison { staged: group(staged), control: group(control), unhealthy };
        assert_eq!(health.is_to_blame(), is_blamed, "{staged:?} against {control:?}");
    }
}
