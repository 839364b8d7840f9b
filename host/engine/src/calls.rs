//! One version's share of the blocking threads.

use crate::Urgency;
use crate::queue::BACKLOG_TURN;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use tokio::sync::oneshot;
use windlass_model::Key;

/// The most threads that one version's calls occupy, so that spinning guests leave the others CPU.
const MAX_CALLS_AT_ONCE: usize = 4;

type Work = Box<dyn FnOnce() + Send>;

/// A thread goes straight on to the next waiting call: a hand-over through the async runtime
/// costs about as much as a slim guest's call.
#[derive(Clone)]
pub struct Calls(Arc<Mutex<Line>>);

#[derive(Default)]
struct Line {
    // Each caller waits for its own, so these are bounded by the plugin's concurrency.
    changes: VecDeque<Work>,
    backlog: VecDeque<(Key, Work)>,
    most_threads: usize,
    running: usize,
    running_backlog: usize,
    turns: u64,
}

impl Line {
    /// Gives the next call a thread, if one is free for it.
    fn start(&mut self) -> Option<(Urgency, Work)> {
        if self.running >= self.most_threads {
            return None;
        }
        // A backlog leaves a thread free, so that changes stay quick during a swap.
        let backlog_has_room = self.running_backlog < (self.most_threads - 1).max(1);
        let backlog_first =
            self.changes.is_empty() || (self.turns + 1).is_multiple_of(BACKLOG_TURN);
        let next = match self.backlog.pop_front_if(|_| backlog_has_room && backlog_first) {
            Some((_, work)) => (Urgency::Backlog, work),
            None => (Urgency::Change, self.changes.pop_front()?),
        };
        self.turns += 1;
        self.running += 1;
        self.running_backlog += usize::from(next.0 == Urgency::Backlog);
        Some(next)
    }

    fn end(&mut self, urgency: Urgency) {
        self.running -= 1;
        self.running_backlog -= usize::from(urgency == Urgency::Backlog);
    }
}

impl Calls {
    pub fn new(cores: usize) -> Self {
        let most_threads = cores.clamp(1, MAX_CALLS_AT_ONCE);
        Self(Arc::new(Mutex::new(Line { most_threads, ..Line::default() })))
    }

    /// Changes go first, as in the queue. Work whose caller has gone by its turn is not done.
    pub async fn run<T: Send + 'static>(
        &self,
        key: &Key,
        urgency: Urgency,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let (sender, done) = oneshot::channel();
        let work = Box::new(move || {
            if !sender.is_closed() {
                let _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
            }
        });
        self.rearrange(|line| match urgency {
            Urgency::Change => line.changes.push_back(work),
            Urgency::Backlog => line.backlog.push_back((key.clone(), work)),
        });
        match done.await {
            Ok(outcome) => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        }
    }

    /// The key has changed, so a call for it that waits in the backlog is now a change.
    pub fn promote(&self, key: &Key) {
        self.rearrange(|line| {
            let place = line.backlog.iter().position(|(waiting, _)| waiting == key);
            let promoted = place.and_then(|place| line.backlog.remove(place));
            line.changes.extend(promoted.map(|(_, work)| work));
        });
    }

    fn rearrange(&self, change: impl FnOnce(&mut Line)) {
        let mut line = self.0.lock();
        change(&mut line);
        let Some(first) = line.start() else { return };
        drop(line);
        let calls = self.clone();
        tokio::task::spawn_blocking(move || {
            let mut next = Some(first);
            while let Some((urgency, work)) = next {
                work();
                let mut line = calls.0.lock();
                line.end(urgency);
                next = line.start();
            }
        });
    }
}
