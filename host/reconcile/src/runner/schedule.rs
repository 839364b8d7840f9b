//! Which key runs next, and what becomes of it afterwards. Synchronous, under the runner's lock.

mod places;
mod report;

use super::mark::{Mark, mark_of};
use super::writer::Settled;
use crate::churn::{Churn, Prompt};
use crate::{Availability, Outcome, Queue, Readers, Reconciler, Sent, Urgency, Wait};
use places::Places;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;
use windlass_cluster::{Backoff, Change, jitter};
use windlass_model::time::Millis;
use windlass_model::{Failing, Key, KindIndex, ObjectRef, Read};

const RETRY: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(300) };
/// Conflicts in a row that are retried at once, and the waits after those.
const FREE_CONFLICTS: u32 = 3;
const CONFLICT: Backoff =
    Backoff { first: Duration::from_millis(20), longest: Duration::from_secs(10) };
/// After this many in a row, a conflict that no change explains is the server's way of refusing.
const PATIENCE_WITH_CONFLICTS: u32 = 8;
/// A plugin's timer is never sooner, so that `requeue-after(0)` cannot spin.
const SOONEST_TIMER: Millis = 100;

pub(super) struct Job {
    pub key: Key,
    pub reconciler: Arc<Reconciler>,
    pub urgency: Urgency,
    pub waited: Millis,
    /// None until the key has had a pass that succeeded.
    pub settled: Option<Settled>,
    pub keeps_conflicting: bool,
    /// The key is new or its spec has just changed, so its primary was there a moment ago.
    pub primary_is_fresh: bool,
}

pub(super) enum Ended {
    /// The key is not to be called.
    Absent,
    /// Its call needed more than the moment that it was given, and counts for nothing.
    NeedsTime,
    Passed(Box<Ending>),
}

/// How a pass in which the plugin was called ended.
pub(super) struct Ending {
    pub outcome: Outcome,
    pub sent: Vec<Sent>,
    pub requeue_after: Option<u64>,
    /// The changes that its own writes made.
    pub own: Vec<Mark>,
    pub settled: Settled,
}

/// What is kept about a key between passes.
#[derive(Default)]
struct History {
    prompt: Prompt,
    failures: u32,
    conflicts: u32,
    settled: Option<Settled>,
    churn: Churn,
    /// The last pass's own changes, which the watch may still be announcing.
    own: Vec<Mark>,
}

/// What happens to a key while it runs. Whether a change is its own is known only at the end.
struct Run {
    prompt: Prompt,
    urgency: Urgency,
    changes: Vec<(Mark, Prompt)>,
}

pub(super) struct Schedule {
    pub reconciler: Arc<Reconciler>,
    pub queue: Queue,
    pub paused: bool,
    availability: Availability,
    places: Places,
    /// The new version's scopes differ from the old one's, whose plans must end first.
    draining: bool,
    readers: Readers,
    histories: HashMap<Key, History>,
    runs: HashMap<Key, Run>,
    failing: BTreeMap<Key, Failing>,
    throttled: BTreeMap<Key, ObjectRef>,
}

impl Schedule {
    pub fn new(reconciler: Arc<Reconciler>, paused: bool) -> Self {
        Self {
            reconciler,
            queue: Queue::default(),
            paused,
            availability: Availability::default(),
            places: Places::default(),
            draining: true,
            readers: Readers::default(),
            histories: HashMap::new(),
            runs: HashMap::new(),
            failing: BTreeMap::new(),
            throttled: BTreeMap::new(),
        }
    }

    pub fn now(&self) -> Millis {
        self.reconciler.engine.clock.now()
    }

    pub fn check_problem(&mut self) {
        let before = std::mem::replace(&mut self.availability, self.reconciler.availability());
        // Keys in other namespaces may have read from one that is back.
        if before.lost_since(&self.availability).is_some() {
            let now = self.now();
            self.reconciler
                .keys()
                .iter()
                .for_each(|key| self.queue.force(key, Urgency::Backlog, now));
        }
    }

    pub fn switch(&mut self, reconciler: Arc<Reconciler>) {
        self.draining |=
            self.reconciler.program.manifest.serialize != reconciler.program.manifest.serialize;
        self.reconciler = reconciler;
        self.check_problem();
        self.readers = Readers::default();
        self.throttled.clear();
        let now = self.now();
        let mut keys = self.reconciler.keys();
        // Keys that the new version does not see get a turn too, in which they are forgotten.
        for (key, history) in &mut self.histories {
            *history = History { settled: history.settled.take(), ..History::default() };
            keys.push(key.clone());
        }
        keys.iter().for_each(|key| self.queue.force(key, Urgency::Backlog, now));
    }

    /// Queues the keys that a change concerns. Returns whether there may be one to start.
    pub fn changed(&mut self, kind: KindIndex, change: &Change) -> bool {
        let (manifest, reach) = (&self.reconciler.program.manifest, &self.reconciler.program.reach);
        let Some(object) =
            change.sides().next().filter(|object| reach.sees(manifest.kind_at(kind), &object.key))
        else {
            return false;
        };
        let mut keys: Vec<(Key, Prompt)> = self
            .readers
            .concerned(kind, change)
            .into_iter()
            .map(|key| (key, Prompt::Change))
            .collect();
        if manifest.is_primary(kind) {
            let same_spec = change
                .old
                .as_ref()
                .zip(change.new.as_ref())
                .is_some_and(|(old, new)| old.generation == new.generation);
            keys.push((object.key.clone(), if same_spec { Prompt::Change } else { Prompt::Spec }));
        }
        if let Some(primary) = &manifest.primary {
            let namespace = if primary.cluster_scoped { "" } else { &object.key.namespace };
            let owners = change
                .sides()
                .flat_map(|side| side.owners.iter())
                .filter(|owner| owner.kind == primary.kind);
            keys.extend(
                owners.map(|owner| (Key::new(namespace, owner.name.clone()), Prompt::Change)),
            );
        }
        let (mark, now) = (mark_of(change), self.now());
        keys.into_iter()
            .fold(false, |queued, (key, prompt)| self.prompt(&key, prompt, mark, now) | queued)
    }

    fn prompt(&mut self, key: &Key, prompt: Prompt, mark: Mark, now: Millis) -> bool {
        if let Some(run) = self.runs.get_mut(key) {
            // Beyond the most that a plan can cause, one of them is certainly another's.
            let room = 4 * self.reconciler.program.limits.plan_steps as usize;
            if run.changes.last() != Some(&(mark, prompt)) && run.changes.len() < room {
                run.changes.push((mark, prompt));
            }
            if run.urgency == Urgency::Backlog {
                self.reconciler.calls.promote(key);
            }
            return false;
        }
        if let Some(history) = self.histories.get_mut(key) {
            if history.own.binary_search(&mark).is_ok() {
                return false;
            }
            history.prompt = history.prompt.max(prompt);
        }
        self.queue.add(key, Urgency::Change, now);
        true
    }

    /// Subscribes a running key to its reads. Changes from now on reach it.
    pub fn subscribe(&mut self, key: &Key, reconciler: &Arc<Reconciler>, reads: &[Read]) {
        if Arc::ptr_eq(reconciler, &self.reconciler) {
            self.readers.set(key, reads);
        }
    }

    /// Something that a running key read changed before it had subscribed.
    pub fn missed_change(&mut self, key: &Key) {
        self.prompt(key, Prompt::Change, Mark::default(), 0);
    }

    fn is_halted(&self) -> bool {
        self.paused || self.availability.problem.is_some()
    }

    pub fn is_idle(&self) -> bool {
        let due = self.queue.depth() > 0
            || self.queue.next_timer().is_some_and(|time| time <= self.now());
        self.queue.running() == 0 && (self.is_halted() || !due)
    }

    pub fn next_job(&mut self) -> Option<Job> {
        let now = self.now();
        self.queue.release_due(now);
        if self.draining && self.queue.running() == 0 {
            self.queue.serialize(self.reconciler.program.manifest.serialize);
            self.draining = false;
        }
        if self.is_halted() || self.draining {
            return None;
        }
        let eligible = self.places.open_to(self.reconciler.program.limits.concurrency as usize)?;
        let turn = self.queue.pop_among(eligible, now)?;
        self.places.take(turn.urgency, eligible, now);
        let primary_is_fresh =
            self.histories.get(&turn.key).is_none_or(|history| history.prompt == Prompt::Spec);
        let history = self.histories.entry(turn.key.clone()).or_default();
        let run = Run {
            prompt: std::mem::take(&mut history.prompt),
            urgency: turn.urgency,
            changes: Vec::new(),
        };
        self.runs.insert(turn.key.clone(), run);
        Some(Job {
            key: turn.key,
            reconciler: self.reconciler.clone(),
            urgency: turn.urgency,
            waited: turn.waited,
            settled: history.settled.clone(),
            keeps_conflicting: history.conflicts >= PATIENCE_WITH_CONFLICTS,
            primary_is_fresh,
        })
    }

    /// Ends a key's turn. Returns whether the report changed.
    pub fn finish(&mut self, key: &Key, reconciler: &Arc<Reconciler>, ended: Ended) -> bool {
        let now = self.now();
        let Some(mut run) = self.runs.remove(key) else {
            return false;
        };
        self.places.give_back(run.urgency);
        let reported = |schedule: &Self| {
            (schedule.failing.get(key).cloned(), schedule.throttled.get(key).cloned())
        };
        let before = reported(self);
        if !matches!(ended, Ended::NeedsTime) {
            self.throttled.remove(key);
        }
        if let Ended::Passed(ending) = &ended {
            run.changes.retain(|(mark, _)| ending.own.binary_search(mark).is_err());
        }
        let then = match ended {
            // The switch has queued it for the new version, which starts with a clean slate.
            _ if !Arc::ptr_eq(reconciler, &self.reconciler) => None,
            Ended::Passed(ending) => {
                let throttle = self.throttle(key, &run, &ending, now);
                let otherwise = self.conclude(key, &run, *ending, now);
                throttle.or(otherwise)
            }
            Ended::NeedsTime => self.postpone(key, &mut run, now),
            Ended::Absent => self.forget(key),
        };
        if let Some(prompt) = run.changes.iter().map(|(_, prompt)| *prompt).max() {
            if let Some(history) = self.histories.get_mut(key) {
                history.prompt = history.prompt.max(prompt);
            }
            self.queue.add(key, Urgency::Change, now);
        }
        self.queue.finish(key, then, now);
        reported(self) != before
    }

    /// The next call will see whatever has changed during this one, and must not be brief again.
    fn postpone(&mut self, key: &Key, run: &mut Run, now: Millis) -> Option<(Millis, Wait)> {
        let unprompted = run.urgency == Urgency::Backlog && run.changes.is_empty();
        let prompt = run.changes.drain(..).map(|(_, prompt)| prompt).fold(run.prompt, Prompt::max);
        self.histories.entry(key.clone()).or_default().prompt = prompt;
        Some((now, Wait::Timer(if unprompted { Urgency::Backlog } else { Urgency::Slow })))
    }

    fn forget(&mut self, key: &Key) -> Option<(Millis, Wait)> {
        self.readers.forget(key);
        self.histories.remove(key);
        self.failing.remove(key);
        None
    }

    /// The wait of a key that writes without settling. A failing key needs it too, since every
    /// change that answers its writes cuts its backoff short.
    fn throttle(
        &mut self,
        key: &Key,
        run: &Run,
        ending: &Ending,
        now: Millis,
    ) -> Option<(Millis, Wait)> {
        let paced_by_backoff =
            matches!(ending.outcome, Outcome::Failed(_)) && run.prompt == Prompt::Schedule;
        let cut_off = ending.outcome == Outcome::Conflicted && ending.sent.is_empty();
        if paced_by_backoff || cut_off {
            return None;
        }
        let writes: Vec<u64> = ending.sent.iter().map(|sent| sent.fingerprint).collect();
        let throttle = self.histories.get_mut(key)?.churn.observe(&writes, run.prompt, now)?;
        let (plugin, target) =
            (&self.reconciler.program.name, &ending.sent[throttle.blamed].target);
        if throttle.is_new {
            tracing::warn!(
                %plugin,
                object = %key,
                %target,
                "throttled: it keeps writing and does not settle"
            );
        }
        self.throttled.insert(key.clone(), target.clone());
        let wait = jitter(throttle.wait, self.reconciler.engine.clock.seed()[0]);
        Some((now.saturating_add(wait.as_millis() as Millis), Wait::Throttle))
    }

    /// Maps an outcome to what the key waits for next.
    fn conclude(
        &mut self,
        key: &Key,
        run: &Run,
        ending: Ending,
        now: Millis,
    ) -> Option<(Millis, Wait)> {
        let clock = &self.reconciler.engine.clock;
        let after = |wait: Duration| now.saturating_add(wait.as_millis() as Millis);
        let backoff = |backoff: Backoff, earlier| after(backoff.wait(earlier, clock.seed()[0]));
        let resync = self.reconciler.program.manifest.resync_seconds.map(|seconds| {
            (
                after(jitter(Duration::from_secs(seconds.into()), clock.seed()[0])),
                Wait::Timer(Urgency::Backlog),
            )
        });
        let history = self.histories.entry(key.clone()).or_default();
        history.own = ending.own;
        match ending.outcome {
            Outcome::Failed(failure) => {
                let (permanent, since) =
                    (failure.permanent, self.failing.get(key).map_or(now, |failing| failing.since));
                self.failing.insert(key.clone(), Failing { key: key.clone(), failure, since });
                history.failures = history.failures.saturating_add(1);
                if permanent {
                    resync
                } else {
                    Some((backoff(RETRY, history.failures - 1), Wait::Backoff))
                }
            }
            Outcome::Conflicted => {
                history.prompt = run.prompt;
                history.conflicts = history.conflicts.saturating_add(1);
                Some(match history.conflicts.checked_sub(FREE_CONFLICTS + 1) {
                    Some(earlier) => (backoff(CONFLICT, earlier), Wait::Backoff),
                    None => (now, Wait::Timer(run.urgency)),
                })
            }
            Outcome::Succeeded => {
                self.failing.remove(key);
                (history.failures, history.conflicts, history.settled) =
                    (0, 0, Some(ending.settled));
                if ending.sent.is_empty() {
                    let timer = ending.requeue_after.map(|wait| {
                        (now.saturating_add(wait.max(SOONEST_TIMER)), Wait::Timer(Urgency::Change))
                    });
                    return timer.into_iter().chain(resync).min_by_key(|(time, _)| *time);
                }
                history.prompt = Prompt::OwnWrite;
                Some((now, Wait::Timer(run.urgency)))
            }
        }
    }
}
