//! The memory that decisions take while their plans are being sent.

use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use windlass_model::{Charge, MemoryBudget};

/// A decision no larger than this never waits, so that others' large ones do not delay it.
const UNCONDITIONAL_BYTES: usize = 256 << 10;
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// One plugin's access to the host's memory budget.
pub(crate) struct PlanMemory {
    budget: MemoryBudget,
    /// One decision may exceed the budget, so that caches which fill it cannot stop the plugin.
    overdraft: Arc<Semaphore>,
    /// Each that waits holds a clone.
    waiters: Arc<()>,
}

/// Given back when it is dropped.
pub(crate) struct Reservation {
    charge: Charge,
    bytes: usize,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl PlanMemory {
    pub fn new(budget: MemoryBudget) -> Self {
        Self { budget, overdraft: Arc::new(Semaphore::new(1)), waiters: Arc::default() }
    }

    pub fn waiting(&self) -> usize {
        Arc::strong_count(&self.waiters) - 1
    }

    pub fn empty(&self) -> Reservation {
        Reservation { charge: self.budget.charge(), bytes: 0, overdraft: None }
    }

    /// Makes `reservation` hold at least `bytes`, if that needs no wait.
    pub fn try_grow(&self, reservation: &mut Reservation, bytes: usize) -> bool {
        let more = bytes.saturating_sub(reservation.bytes);
        if more <= UNCONDITIONAL_BYTES || reservation.overdraft.is_some() {
            reservation.charge.add(more);
        } else if !reservation.charge.try_add_for_plan(more) {
            let Ok(overdraft) = self.overdraft.clone().try_acquire_owned() else { return false };
            reservation.overdraft = Some(overdraft);
            reservation.charge.add(more);
        }
        reservation.bytes += more;
        true
    }

    /// At the longest, it waits for the plugin's earlier plans.
    pub async fn wait_for(&self, bytes: usize) -> Reservation {
        let (mut reservation, _waiter) = (self.empty(), self.waiters.clone());
        let mut overdraft = std::pin::pin!(self.overdraft.clone().acquire_owned());
        while !self.try_grow(&mut reservation, bytes) {
            if let Ok(permit) = tokio::time::timeout(LOOK_EVERY, &mut overdraft).await {
                reservation.overdraft = permit.ok();
            }
        }
        reservation
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[tokio::test]
    async fn a_full_budget_admits_small_plans_and_one_large_plan_of_each_plugin() {
        let budget = MemoryBudget::new(64 * MIB);
        let (busy, other) = (PlanMemory::new(budget.clone()), PlanMemory::new(budget.clone()));
        let take = |memory: &PlanMemory, bytes| {
            let mut reservation = memory.empty();
            memory.try_grow(&mut reservation, bytes).then_some(reservation)
        };
        let mut held: Vec<_> = std::iter::from_fn(|| take(&busy, 4 * MIB)).collect();
        assert_eq!(held.len(), 5);
        assert!(take(&busy, 1000).is_some() && take(&other, 4 * MIB).is_some());

        let (waited, _) = tokio::join!(busy.wait_for(4 * MIB), async { drop(held.pop()) });
        drop((waited, held));
        assert_eq!(budget.used_bytes(), 0);
    }
}
