//! Bounds the time that a preview spends on a slow server, and on further calls.

use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};
use windlass_model::{Answer, Write, fingerprint};

/// For one write, with all the requests that it takes to tell its fault from an outage.
const LONGEST_TRIAL: Duration = Duration::from_secs(10);
/// Only trials that take longer than this use up the time below.
const SLOW: Duration = Duration::from_secs(1);
/// A webhook that is down usually holds up one kind, and the others can still be tried.
const WAIT_PER_KIND: Duration = Duration::from_secs(20);
const WAIT_IN_ALL: Duration = Duration::from_secs(300);
const CALLS_IN_ALL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Patience(Mutex<Spent>);

#[derive(Default)]
struct Spent {
    waiting: HashMap<u64, Duration>,
    calling: Duration,
    not_allowed: HashSet<u64>,
}

fn place_of(write: &Write) -> u64 {
    fingerprint((&write.target.cluster, write.kind))
}

fn right_for(write: &Write) -> u64 {
    fingerprint((place_of(write), write.action.verb(), &write.target.key.namespace))
}

impl Patience {
    /// Why the server should not be asked about this write.
    pub fn obstacle(&self, write: &Write) -> Option<Answer> {
        let spent = self.0.lock();
        if spent.not_allowed.contains(&right_for(write)) {
            return Some(Answer::NotAllowed);
        }
        let is_over = spent.waiting.get(&place_of(write)).is_some_and(|it| *it >= WAIT_PER_KIND)
            || spent.waiting.values().sum::<Duration>() >= WAIT_IN_ALL;
        is_over.then_some(Answer::Unclear)
    }

    pub fn not_allowed(&self, write: &Write) {
        self.0.lock().not_allowed.insert(right_for(write));
    }

    /// None if it takes too long.
    pub async fn wait_for<T>(&self, write: &Write, trial: impl Future<Output = T>) -> Option<T> {
        let started = Instant::now();
        let outcome = tokio::time::timeout(LONGEST_TRIAL, trial).await.ok();
        if started.elapsed() > SLOW {
            *self.0.lock().waiting.entry(place_of(write)).or_default() += started.elapsed();
        }
        outcome
    }

    pub fn may_call(&self) -> bool {
        self.0.lock().calling < CALLS_IN_ALL
    }

    pub fn called_for(&self, time: Duration) {
        self.0.lock().calling += time;
    }
}
