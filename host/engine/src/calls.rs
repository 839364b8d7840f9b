//! One version's share of the blocking threads.

use crate::Urgency;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use tokio::sync::oneshot;

/// The most threads that one version's calls occupy, so that spinning guests leave the others CPU.
const MAX_CALLS_AT_ONCE: usize = 4;

type Work = Box<dyn FnOnce() + Send>;

/// A thread goes straight on to the next waiting call: a hand-over through the async runtime
/// costs about as much as a slim guest's call.
#[derive(Clone)]
pub struct Calls(Arc<Mutex<Line>>);

struct Line {
    // Each caller waits for its own, so these are bounded by the plugin's concurrency.
    changes: VecDeque<Work>,
    backlog: VecDeque<Work>,
    threads: usize,
    cores: usize,
}

impl Line {
    /// A backlog leaves a core free, so that changes are as quick during a swap as at other times.
    fn most_threads(&self, urgency: Urgency) -> usize {
        self.cores
            .saturating_sub(usize::from(urgency == Urgency::Backlog))
            .clamp(1, MAX_CALLS_AT_ONCE)
    }
}

impl Calls {
    pub fn new(cores: usize) -> Self {
        let (changes, backlog) = Default::default();
        Self(Arc::new(Mutex::new(Line { changes, backlog, threads: 0, cores })))
    }

    /// Changes go first. Work whose caller has gone by the time of its turn is not done.
    pub async fn run<T: Send + 'static>(
        &self,
        urgency: Urgency,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let (sender, done) = oneshot::channel();
        let work = move || {
            if !sender.is_closed() {
                let _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
            }
        };
        self.enqueue(urgency, Box::new(work));
        match done.await {
            Ok(outcome) => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        }
    }

    fn enqueue(&self, urgency: Urgency, work: Work) {
        let mut line = self.0.lock();
        match urgency {
            Urgency::Change => line.changes.push_back(work),
            Urgency::Backlog => line.backlog.push_back(work),
        }
        if line.threads < line.most_threads(urgency) {
            line.threads += 1;
            let calls = self.clone();
            tokio::task::spawn_blocking(move || {
                std::iter::from_fn(|| calls.next()).for_each(|work| work())
            });
        }
    }

    fn next(&self) -> Option<Work> {
        let mut line = self.0.lock();
        let mut next = line.changes.pop_front();
        if next.is_none() && line.threads <= line.most_threads(Urgency::Backlog) {
            next = line.backlog.pop_front();
        }
        line.threads -= usize::from(next.is_none());
        next
    }
}
