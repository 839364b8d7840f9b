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

/// How long a call may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    /// The plugin's time limit.
    Full,
    /// A moment, since every other thread may be in a call that spins. A call that needs longer is
    /// given up, and made again as [`Urgency::Slow`], which never gets this.
    Brief,
}

type Work = Box<dyn FnOnce(Allowance) + Send>;

/// A thread goes straight on to the next waiting call: a hand-over through the async runtime
/// costs about as much as a slim guest's call.
#[derive(Clone)]
pub struct Calls(Arc<Mutex<Line>>);

#[derive(Default)]
struct Line {
    // Each caller waits for its own, so these are bounded by the plugin's concurrency.
    changes: VecDeque<Work>,
    slow: VecDeque<Work>,
    backlog: VecDeque<(Key, Work)>,
    most_threads: usize,
    running: usize,
    running_full: usize,
    running_backlog: usize,
    /// Calls since the backlog last had its full time.
    since_backlog: u64,
}

#[derive(Clone, Copy)]
struct Started {
    allowance: Allowance,
    from_backlog: bool,
}

impl Line {
    /// Gives the next call a thread, if one is free for it.
    fn start(&mut self) -> Option<(Started, Work)> {
        if self.running >= self.most_threads {
            return None;
        }
        // Long calls leave a thread free, and so does a backlog, so that changes stay quick.
        let all_but_one = (self.most_threads - 1).max(1);
        let full = self.running_full < all_but_one;
        let backlog_has_room = self.running_backlog < all_but_one && !self.backlog.is_empty();
        let backlog_is_due = full && backlog_has_room && self.since_backlog + 1 >= BACKLOG_TURN;
        let change = match backlog_is_due {
            true => None,
            false => self.slow.pop_front_if(|_| full).or_else(|| self.changes.pop_front()),
        };
        let (from_backlog, work) = match change {
            Some(work) => (false, work),
            None => (true, self.backlog.pop_front_if(|_| backlog_has_room)?.1),
        };
        self.since_backlog = if from_backlog && full { 0 } else { self.since_backlog + 1 };
        self.running += 1;
        self.running_full += usize::from(full);
        self.running_backlog += usize::from(from_backlog);
        let allowance = if full { Allowance::Full } else { Allowance::Brief };
        Some((Started { allowance, from_backlog }, work))
    }

    fn end(&mut self, started: Started) {
        self.running -= 1;
        self.running_full -= usize::from(started.allowance == Allowance::Full);
        self.running_backlog -= usize::from(started.from_backlog);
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
        work: impl FnOnce(Allowance) -> T + Send + 'static,
    ) -> T {
        let (sender, done) = oneshot::channel();
        let work = Box::new(move |allowance| {
            if !sender.is_closed() {
                let _ = sender.send(catch_unwind(AssertUnwindSafe(|| work(allowance))));
            }
        });
        self.rearrange(|line| match urgency {
            Urgency::Change => line.changes.push_back(work),
            Urgency::Slow => line.slow.push_back(work),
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
        self.fill_threads(&mut line);
    }

    fn fill_threads(&self, line: &mut Line) {
        while let Some(first) = line.start() {
            let calls = self.clone();
            tokio::task::spawn_blocking(move || {
                let mut next = Some(first);
                while let Some((started, work)) = next {
                    work(started.allowance);
                    let mut line = calls.0.lock();
                    line.end(started);
                    next = line.start();
                    calls.fill_threads(&mut line);
                }
            });
        }
    }
}
