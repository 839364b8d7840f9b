//! Notices a key that writes again and again and gets nowhere.

use std::time::Duration;
use windlass_cluster::Backoff;
use windlass_model::time::Millis;

/// Fruitless passes in a row before a key is throttled. A plugin may take this many steps of its
/// own, each triggered by the one before, at full speed.
const FRUITLESS_PASSES: u32 = 12;
/// Nothing cuts a throttle short, so the longest is also how late a real change may be.
const THROTTLE: Backoff =
    Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(15) };
/// Passes in a row that all write, with no edit of the spec, before a key is throttled whatever
/// triggers it: keys may answer each other, or a child's controller, with ever new values.
const WRITING_PASSES: u32 = 200;
/// Writes further apart than this are unrelated.
const MEMORY: Millis = 60_000;
/// Writes of one pass that are remembered.
const REMEMBERED_WRITES: usize = 16;

/// What made a key run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trigger {
    /// A timer, a resync or a swap.
    #[default]
    Schedule,
    OwnWrite,
    Change,
    /// Someone changed the primary's spec.
    Spec,
    /// Someone asked for a reconcile.
    Request,
}

pub struct Throttle {
    pub wait: Duration,
    /// The position of the write to blame.
    pub blamed: usize,
    /// The key has only now gone too far.
    pub is_new: bool,
}

#[derive(Default)]
pub struct Churn {
    /// The writes of the last pass that wrote, and of the one before.
    recent: [Box<[u64]>; 2],
    last_write: Millis,
    fruitless: u32,
    writing: u32,
}

impl Churn {
    /// Takes the fingerprints of a pass's writes, and says whether the key is to be throttled.
    pub fn observe(&mut self, writes: &[u64], trigger: Trigger, now: Millis) -> Option<Throttle> {
        if writes.is_empty() {
            self.writing = 0;
            return None;
        }
        if now.saturating_sub(self.last_write) > MEMORY {
            *self = Self::default();
        }
        // A person may well switch a spec back and forth; that is not a repeat.
        let compared = &self.recent[..if trigger >= Trigger::Spec { 1 } else { 2 }];
        let repeat =
            writes.iter().position(|write| compared.iter().any(|earlier| earlier.contains(write)));
        self.recent.swap(0, 1);
        self.recent[0] = writes.iter().take(REMEMBERED_WRITES).copied().collect();
        self.last_write = now;
        self.writing = if trigger >= Trigger::Spec { 0 } else { self.writing.wrapping_add(1) };

        let blamed = repeat.or((trigger == Trigger::OwnWrite).then_some(0));
        self.fruitless = blamed.map_or(self.fruitless / 2, |_| self.fruitless.saturating_add(1));
        if let Some((blamed, earlier)) = blamed.zip(self.fruitless.checked_sub(FRUITLESS_PASSES)) {
            let wait = THROTTLE.wait(earlier, 0);
            return Some(Throttle { wait, blamed, is_new: earlier == 0 });
        }
        // The changes may be real, so the wait stays short, and every second pass follows at once
        // to let the key show that it can rest.
        let earlier = self.writing.checked_sub(WRITING_PASSES)?;
        let wait = THROTTLE.first * u32::from(earlier.is_multiple_of(2));
        Some(Throttle { wait, blamed: blamed.unwrap_or(0), is_new: earlier == 0 })
    }
}
