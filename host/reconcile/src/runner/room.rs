//! The memory that decisions take while their plans are being sent.

use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use windlass_model::{Charge, MemoryBudget};

/// A decision no larger than this never waits, so that others' large ones do not delay it.
const UNCONDITIONAL_BYTES: usize = 256 << 10;
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// One plugin's way to the host's budget.
pub(super) struct Rooms {
    budget: MemoryBudget,
    /// One decision may exceed the budget, so that caches which fill it cannot stop the plugin.
    overdraft: Arc<Semaphore>,
    /// Each that waits holds a clone.
    waiters: Arc<()>,
}

/// Given back when it is dropped.
pub(super) struct Room {
    charge: Charge,
    bytes: usize,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl Rooms {
    pub fn new(budget: MemoryBudget) -> Self {
        Self { budget, overdraft: Arc::new(Semaphore::new(1)), waiters: Arc::default() }
    }

    pub fn waiting(&self) -> usize {
        Arc::strong_count(&self.waiters) - 1
    }

    pub fn empty(&self) -> Room {
        Room { charge: self.budget.charge(), bytes: 0, overdraft: None }
    }

    /// Makes `room` hold at least `bytes`, if that needs no wait.
    pub fn try_grow(&self, room: &mut Room, bytes: usize) -> bool {
        let more = bytes.saturating_sub(room.bytes);
        if more <= UNCONDITIONAL_BYTES || room.overdraft.is_some() {
            room.charge.add(more);
        } else if !room.charge.try_add_for_plan(more) {
            let Ok(overdraft) = self.overdraft.clone().try_acquire_owned() else { return false };
            room.overdraft = Some(overdraft);
            room.charge.add(more);
        }
        room.bytes += more;
        true
    }

    /// At the longest, it waits for the plugin's earlier plans.
    pub async fn wait_for(&self, bytes: usize) -> Room {
        let (mut room, _waiter) = (self.empty(), self.waiters.clone());
        let mut overdraft = std::pin::pin!(self.overdraft.clone().acquire_owned());
        while !self.try_grow(&mut room, bytes) {
            if let Ok(permit) = tokio::time::timeout(LOOK_EVERY, &mut overdraft).await {
                room.overdraft = permit.ok();
            }
        }
        room
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[tokio::test]
    async fn a_full_budget_admits_small_plans_and_one_large_plan_of_each_plugin() {
        let budget = MemoryBudget::new(64 * MIB);
        let (busy, other) = (Rooms::new(budget.clone()), Rooms::new(budget.clone()));
        let take = |rooms: &Rooms, bytes| {
            let mut room = rooms.empty();
            rooms.try_grow(&mut room, bytes).then_some(room)
        };
        let mut held: Vec<_> = std::iter::from_fn(|| take(&busy, 4 * MIB)).collect();
        assert_eq!(held.len(), 5);
        assert!(take(&busy, 1000).is_some() && take(&other, 4 * MIB).is_some());

        let (waited, _) = tokio::join!(busy.wait_for(4 * MIB), async { drop(held.pop()) });
        drop((waited, held));
        assert_eq!(budget.used_bytes(), 0);
    }
}
