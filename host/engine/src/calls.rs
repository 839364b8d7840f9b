//! One version's share of the blocking threads.

use parking_lot::Mutex;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use tokio::sync::oneshot;

/// The most threads that one version's calls occupy, so that spinning guests leave the others CPU.
const MAX_CALLS_AT_ONCE: usize = 4;

/// A thread goes straight on to the next waiting call: a hand-over through the async runtime
/// costs about as much as a slim guest's call.
#[derive(Clone)]
pub(crate) struct Calls(Arc<Mutex<Line>>);

struct Line {
    /// Each caller waits for its own, so this is bounded by the plugin's concurrency.
    waiting: VecDeque<Box<dyn FnOnce() + Send>>,
    spare_threads: usize,
}

impl Calls {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self(Arc::new(Mutex::new(Line {
            waiting: VecDeque::new(),
            spare_threads: cores.min(MAX_CALLS_AT_ONCE),
        })))
    }

    /// Work whose caller has gone by the time of its turn is not done.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let (sender, done) = oneshot::channel();
        self.enqueue(Box::new(move || {
            if !sender.is_closed() {
                let _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
            }
        }));
        match done.await {
            Ok(outcome) => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        }
    }

    fn enqueue(&self, work: Box<dyn FnOnce() + Send>) {
        let mut line = self.0.lock();
        line.waiting.push_back(work);
        if line.spare_threads > 0 {
            line.spare_threads -= 1;
            let calls = self.clone();
            tokio::task::spawn_blocking(move || {
                std::iter::from_fn(|| calls.next()).for_each(|work| work())
            });
        }
    }

    fn next(&self) -> Option<Box<dyn FnOnce() + Send>> {
        let mut line = self.0.lock();
        let next = line.waiting.pop_front();
        line.spare_threads += usize::from(next.is_none());
        next
    }
}
