//! A counting semaphore for blocking threads, first come first served.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

pub struct Slots {
    count: u32,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    free: u32,
    next_ticket: u64,
    serving: u64,
}

/// Gives its slots back when dropped.
pub struct Held {
    slots: Arc<Slots>,
    count: u32,
}

impl Slots {
    pub fn new(count: u32) -> Arc<Self> {
        Arc::new(Self {
            count,
            state: Mutex::new(State { free: count, next_ticket: 0, serving: 0 }),
            changed: Condvar::new(),
        })
    }

    /// Waits for `count` slots, or for all if there are fewer. Each holder has a time limit, which
    /// bounds the wait.
    pub fn take(self: &Arc<Self>, count: u32) -> Held {
        let count = count.min(self.count);
        let mut state = self.state.lock();
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        while state.serving != ticket || state.free < count {
            self.changed.wait(&mut state);
        }
        state.serving += 1;
        state.free -= count;
        self.changed.notify_all();
        Held { slots: self.clone(), count }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.slots.state.lock().free += self.count;
        self.slots.changed.notify_all();
    }
}
