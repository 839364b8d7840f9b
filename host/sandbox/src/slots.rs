//! A counting semaphore for blocking threads, first come first served.

use std::sync::Arc;

use futures::executor::block_on;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::coop::unconstrained;

/// Clones share their slots.
#[derive(Clone)]
pub struct Slots {
    count: u32,
    free: Arc<Semaphore>,
}

/// Gives its slots back when dropped.
pub type Held = OwnedSemaphorePermit;

impl Slots {
    pub fn new(count: u32) -> Self {
        Self { count, free: Arc::new(Semaphore::new(count as usize)) }
    }

    /// Waits for `count` slots, or for all if there are fewer. Each holder has a time limit, which
    /// bounds the wait.
    pub fn take(&self, count: u32) -> Held {
        let taking = self.free.clone().acquire_many_owned(count.min(self.count));
        // Within a task that has spent its budget, tokio would wait for a yield that never comes.
        block_on(unconstrained(taking)).expect("the semaphore is never closed")
    }
}
