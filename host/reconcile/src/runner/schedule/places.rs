//! Shares out a plugin's `concurrency`, so that long plans leave room for a fresh change.

use crate::{Eligible, Urgency};
use windlass_model::time::Millis;

/// A change is fresh if it comes this long after those that have filled the places.
const FRESH_AFTER: Millis = 1000;

#[derive(Default)]
pub(super) struct Places {
    changes: usize,
    others: usize,
    /// When a change last took a place that is not kept for fresh ones.
    last_change: Millis,
}

impl Places {
    /// Which keys may start now, if any. A backlog leaves an eighth of the places to changes, and
    /// a burst of changes leaves a sixteenth to later ones.
    pub fn open_to(&self, concurrency: usize) -> Option<Eligible> {
        let running = self.changes + self.others;
        if running >= concurrency {
            None
        } else if running >= concurrency - concurrency / 16 {
            Some(Eligible::ChangeSince(self.last_change + FRESH_AFTER))
        } else if self.others >= (concurrency - concurrency.div_ceil(8)).max(1) {
            Some(Eligible::Changes)
        } else {
            Some(Eligible::Any)
        }
    }

    pub fn take(&mut self, urgency: Urgency, eligible: Eligible, now: Millis) {
        *self.held_by(urgency) += 1;
        if urgency == Urgency::Change && !matches!(eligible, Eligible::ChangeSince(_)) {
            self.last_change = now;
        }
    }

    pub fn give_back(&mut self, urgency: Urgency) {
        *self.held_by(urgency) -= 1;
    }

    fn held_by(&mut self, urgency: Urgency) -> &mut usize {
        if urgency == Urgency::Change { &mut self.changes } else { &mut self.others }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Queue;
    use windlass_model::Key;

    /// Queues this many more keys at `now`, and returns how many then start.
    fn offer(state: &mut (Queue, Places), count: usize, urgency: Urgency, now: Millis) -> usize {
        let (queue, places) = state;
        (0..count).for_each(|n| queue.add(&Key::new("", format!("{now}-{n}")), urgency, now));
        let start = || {
            let eligible = places.open_to(64)?;
            places.take(queue.pop_among(eligible, now)?.urgency, eligible, now);
            Some(())
        };
        std::iter::from_fn(start).count()
    }

    #[test]
    fn a_backlog_leaves_places_to_changes_and_a_burst_of_changes_to_later_ones() {
        let mut state = Default::default();
        assert_eq!(offer(&mut state, 100, Urgency::Backlog, 10_000), 56);
        assert_eq!(offer(&mut state, 100, Urgency::Change, 10_001), 4);
        assert_eq!(offer(&mut state, 1, Urgency::Change, 10_500), 0);
        assert_eq!(offer(&mut state, 1, Urgency::Change, 12_000), 1);
        assert_eq!(offer(&mut state, 100, Urgency::Change, 13_000), 3);
    }
}
