//! Notices a key that writes again and again and gets nowhere.

use crate::Backoff;
use std::time::Duration;
use windlass_model::time::Millis;

/// Fruitless passes in a row before a key is throttled. A plugin may take this many steps of its
/// own, each prompted by the one before, at full speed.
pub const FRUITLESS_PASSES: u32 = 12;
/// Nothing cuts a throttle short, so the longest is also how late a real change may be.
pub const THROTTLE: Backoff =
    Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(15) };
/// Writes further apart than this are unrelated.
const MEMORY: Millis = 60_000;
/// Writes of one pass that are remembered.
const REMEMBERED_WRITES: usize = 16;

/// What made a key run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prompt {
    /// A timer, a resync or a swap.
    #[default]
    Schedule,
    OwnWrite,
    Change,
    /// Someone changed the primary's spec.
    Spec,
}

#[derive(Default)]
pub struct Churn {
    /// The writes of the last pass that wrote, and of the one before.
    recent: [Box<[u64]>; 2],
    last_write: Millis,
    streak: u32,
}

impl Churn {
    /// Takes the fingerprints of a pass's writes. If the key is to be throttled, returns how often
    /// it has been already, and the position of the write to blame.
    pub fn observe(&mut self, writes: &[u64], prompt: Prompt, now: Millis) -> Option<(u32, usize)> {
        if writes.is_empty() {
            return None;
        }
        if now.saturating_sub(self.last_write) > MEMORY {
            *self = Self::default();
        }
        // A person may well switch a spec back and forth; that is not a repeat.
        let compared = &self.recent[..if prompt == Prompt::Spec { 1 } else { 2 }];
        let repeat =
            writes.iter().position(|write| compared.iter().any(|earlier| earlier.contains(write)));
        self.recent.swap(0, 1);
        self.recent[0] = writes.iter().take(REMEMBERED_WRITES).copied().collect();
        self.last_write = now;

        let Some(blamed) = repeat.or((prompt == Prompt::OwnWrite).then_some(0)) else {
            self.streak /= 2;
            return None;
        };
        self.streak = self.streak.saturating_add(1);
        Some((self.streak.checked_sub(FRUITLESS_PASSES)?, blamed))
    }
}
