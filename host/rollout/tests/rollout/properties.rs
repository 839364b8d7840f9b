//! What holds whatever happens: a simulated leader meets random edits, failures and crashes.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use windlass_model::Digest;
use windlass_model::time::Millis;
use windlass_rollout::{Command, Event, Rollout, Saved, State};

use crate::fixtures::*;

const WORDS: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    ReadRecord,
    LoadActive,
    Load,
    Check,
}

struct Leader {
    rng: StdRng,
    /// The chance that a step or a save fails.
    trouble: f64,
    now: Millis,

    /// The ConfigMap, and the record as the cluster has it.
    word: &'static str,
    paused: Option<bool>,
    stored: Option<Saved>,

    rollout: Rollout,
    step: Option<Step>,
    /// The version that the attempt under way was begun for.
    attempt: Option<&'static str>,
    running: Option<Digest>,
    reconciling_since: Option<Millis>,
    /// Versions that have outlasted a probation or needed none, in order.
    proven: Vec<Digest>,
    /// How often each outcome was reached: swaps, passed probations, rollbacks.
    seen: [usize; 3],
}

impl Leader {
    fn new(seed: u64) -> Self {
        Self {
            rng: StdRng::seed_from_u64(seed),
            trouble: 0.2,
            now: 0,
            word: "a",
            paused: Some(false),
            stored: None,
            rollout: Rollout::new("sample", "host", revision("a", Some(false)), 0),
            step: Some(Step::ReadRecord),
            attempt: None,
            running: None,
            reconciling_since: None,
            proven: Vec::new(),
            seen: [0; 3],
        }
    }

    fn tell(&mut self, event: Event) {
        let going_back = matches!(event, Event::Regressed { .. });
        let mut answer = None;
        for command in self.rollout.step(event, self.now) {
            match command {
                Command::ReadRecord(_) => self.step = Some(Step::ReadRecord),
                Command::Begin(_) => {
                    (self.step, self.attempt) = (Some(Step::Load), Some(self.word))
                }
                Command::Load(_) => self.step = Some(Step::Load),
                Command::Check(_) => self.step = Some(Step::Check),
                Command::End { .. } => (self.step, self.attempt) = (None, None),
                Command::SaveCandidate(record) => {
                    assert_eq!(word_of(&record.active), self.word, "an edit did not supersede it");
                    answer = Some(if self.rng.random_bool(self.trouble) {
                        Event::Failed(outage())
                    } else {
                        self.stored = Some(*record.clone());
                        Event::Saved(record)
                    });
                }
                Command::SaveRecord => self.stored = self.rollout.record().cloned(),
                Command::Switch => {
                    let active = &self.rollout.record().unwrap().active;
                    let is_stored = self.stored.as_ref().is_some_and(|it| it.active == *active);
                    assert!(is_stored || going_back, "a version ran before it was saved");
                    (self.running, self.reconciling_since) = (Some(active.digest), None);
                    self.seen[if going_back { 2 } else { 0 }] += 1;
                }
                Command::EndProbation if !going_back => {
                    let lasted = self.now - self.reconciling_since.unwrap();
                    assert!(lasted >= Millis::from(PROBATION_SECONDS) * 1000, "it ended early");
                    self.seen[1] += 1;
                }
                Command::Reload | Command::ReloadPredecessors => panic!("no plugin has grants"),
                Command::Stage => panic!("no version has stages"),
                Command::EndProbation | Command::Count(_) | Command::Warn(..) => {}
            }
        }
        answer.into_iter().for_each(|answer| self.tell(answer));
    }

    fn end_step(&mut self) {
        let Some(step) = self.step.take() else { return };
        let fails = self.rng.random_bool(self.trouble);
        let error =
            [outage(), outage(), rejection(), hold()].choose(&mut self.rng).unwrap().clone();
        let active = self.stored.as_ref().map(|record| record.active.digest);
        match step {
            Step::LoadActive => {
                self.running = active;
                self.tell(Event::ActiveLoaded(true))
            }
            _ if fails => self.tell(Event::Failed(error)),
            Step::ReadRecord => {
                self.step = active.map(|_| Step::LoadActive);
                self.tell(Event::RecordRead(self.stored.clone().map(Box::new)))
            }
            Step::Load if self.paused.is_none() => self.tell(Event::Failed(rejection())),
            Step::Load if active == self.attempt.map(Digest::of) => self.tell(Event::Unchanged),
            Step::Load => self.tell(Event::Loaded),
            Step::Check => {
                self.tell(Event::ShadowStarted);
                self.tell(passed(self.attempt.unwrap()))
            }
        }
    }

    fn report(&mut self, reconciling: bool) {
        self.now += self.rng.random_range(0..40_000);
        if self.running.is_some() {
            let since = self.reconciling_since.or(Some(self.now));
            self.reconciling_since = since.filter(|_| reconciling);
            self.tell(Event::Running { reconciling, checking_failure: false });
        }
    }

    fn regress(&mut self) {
        let record = self.rollout.record().filter(|_| self.running.is_some());
        let Some(record) = record.filter(|record| record.probation.is_some()) else { return };
        let earlier: Vec<_> = record.versions().skip(1).cloned().collect();
        let version = earlier.choose(&mut self.rng).expect("a probation with no way back").clone();
        let way_back = Some(Box::new(version)).filter(|_| self.rng.random_bool(0.8));
        let way_back = way_back.ok_or_else(|| "it cannot run".to_owned());
        self.tell(Event::Regressed { cause: "it traps".into(), way_back });
    }

    fn something_happens(&mut self) {
        match self.rng.random_range(0..20) {
            0..10 => self.end_step(),
            10..15 => self.report(true),
            15 => self.report(false),
            16 => self.regress(),
            17..19 => {
                self.word = WORDS.choose(&mut self.rng).unwrap();
                let choices = [Some(false), Some(false), Some(true), None];
                self.paused = *choices.choose(&mut self.rng).unwrap();
                self.tell(Event::Edited(revision(self.word, self.paused)));
            }
            _ => {
                let revision = revision(self.word, self.paused);
                self.rollout = Rollout::new("sample", "host", revision, self.now);
                (self.step, self.attempt) = (Some(Step::ReadRecord), None);
                (self.running, self.reconciling_since) = (None, None);
            }
        }
    }

    fn check(&mut self) {
        let state = self.rollout.state();
        let at_rest = matches!(state, State::Accepted | State::Refused);
        assert_eq!(self.step.is_none(), at_rest, "{state:?} with the step {:?}", self.step);
        let Some(record) = self.rollout.record() else { return };

        assert_eq!(Some(record), self.stored.as_ref(), "a change was not saved");
        assert!(self.running.is_none_or(|running| running == record.active.digest));
        assert!(self.paused.is_none_or(|paused| paused == record.paused), "a pause was lost");
        if state == State::Accepted {
            assert_eq!(word_of(&record.active), self.word);
        }
        let failed = record.failed_probation.as_ref();
        if failed.is_some_and(|failed| failed.contents == Digest::of(self.word)) {
            assert!(matches!(state, State::Recovering | State::Refused), "it was tried again");
        }
        if record.probation.is_none() {
            self.proven.push(record.active.digest);
        }
        let proven = self.proven.last().unwrap();
        assert!(record.versions().any(|it| it.digest == *proven), "the proven version was lost");
    }
}

#[test]
fn a_rollout_keeps_its_promises_through_edits_failures_and_crashes_and_then_settles() {
    let mut seen = [0; 3];
    for seed in 0..200 {
        println!("seed {seed}");
        let mut leader = Leader::new(seed);
        for _ in 0..300 {
            leader.something_happens();
            leader.check();
        }
        seen = std::array::from_fn(|outcome| seen[outcome] + leader.seen[outcome]);

        (leader.trouble, leader.word, leader.paused) = (0.0, "mended", Some(false));
        leader.tell(Event::Edited(revision("mended", Some(false))));
        (0..4).for_each(|_| leader.end_step());
        leader.check();
        assert_eq!(leader.rollout.state(), State::Accepted);
        assert_eq!(leader.running, Some(Digest::of("mended")));
    }
    assert!(seen.iter().all(|count| *count > 100), "too few of some outcome: {seen:?}");
}
