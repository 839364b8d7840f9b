//! Runs one version's calls on its share of the blocking threads.

use crate::priority::{Priority, Threads, TimeLimit};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use tokio::sync::oneshot;
use windlass_model::PrimaryKey;

type Work = Box<dyn FnOnce(TimeLimit) + Send>;

/// A thread goes straight on to the next waiting call: a hand-over through the async runtime
/// costs about as much as a slim guest's call.
#[derive(Clone)]
pub struct Calls(Arc<Mutex<Pool>>);

struct Pool {
    threads: Threads,
    /// By priority. Each caller waits for its own, so the plugin's concurrency bounds these.
    waiting: [VecDeque<(PrimaryKey, Work)>; 3],
}

impl Pool {
    fn start(&mut self) -> Option<(Priority, TimeLimit, Work)> {
        let (priority, limit) = self.threads.start(|it| !self.waiting[it as usize].is_empty())?;
        Some((priority, limit, self.waiting[priority as usize].pop_front()?.1))
    }
}

impl Calls {
    pub fn new(cores: usize) -> Self {
        let pool = Pool { threads: Threads::new(cores), waiting: Default::default() };
        Self(Arc::new(Mutex::new(pool)))
    }

    /// Work whose caller has gone before it gets a thread is not done.
    pub async fn run<T: Send + 'static>(
        &self,
        key: &PrimaryKey,
        priority: Priority,
        work: impl FnOnce(TimeLimit) -> T + Send + 'static,
    ) -> T {
        let (sender, done) = oneshot::channel();
        let work = Box::new(move |limit| {
            if !sender.is_closed() {
                let _ = sender.send(catch_unwind(AssertUnwindSafe(|| work(limit))));
            }
        });
        self.edit(|pool| pool.waiting[priority as usize].push_back((key.clone(), work)));
        match done.await {
            Ok(outcome) => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        }
    }

    /// Makes the key's call a change, if it waits in the backlog.
    pub fn promote(&self, key: &PrimaryKey) {
        self.edit(|pool| {
            let backlog = &mut pool.waiting[Priority::Backlog as usize];
            let at = backlog.iter().position(|(waiting, _)| waiting == key);
            let promoted = at.and_then(|at| backlog.remove(at));
            pool.waiting[Priority::Change as usize].extend(promoted);
        });
    }

    fn edit(&self, edit: impl FnOnce(&mut Pool)) {
        let mut pool = self.0.lock();
        edit(&mut pool);
        self.fill_threads(&mut pool);
    }

    fn fill_threads(&self, pool: &mut Pool) {
        while let Some(first) = pool.start() {
            let calls = self.clone();
            tokio::task::spawn_blocking(move || {
                let mut next = Some(first);
                while let Some((priority, limit, work)) = next {
                    work(limit);
                    let mut pool = calls.0.lock();
                    pool.threads.end(priority, limit);
                    next = pool.start();
                    calls.fill_threads(&mut pool);
                }
            });
        }
    }
}
