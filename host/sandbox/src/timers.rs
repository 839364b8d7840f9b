//! When each of a guest's pollables is due. One that is not here, as for a stream, is always ready.

use std::collections::HashMap;

use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::sync::io::poll::Pollable;

#[derive(Default)]
pub struct Timers {
    due: HashMap<u32, u64>,
    last_id: u32,
}

impl Timers {
    pub fn always_ready() -> Resource<Pollable> {
        Resource::new_own(0)
    }

    pub fn add(&mut self, due: u64) -> Resource<Pollable> {
        self.last_id = self.last_id.wrapping_add(1).max(1);
        self.due.insert(self.last_id, due);
        Resource::new_own(self.last_id)
    }

    pub fn remove(&mut self, pollable: &Resource<Pollable>) {
        self.due.remove(&pollable.rep());
    }

    pub fn due(&self, pollable: &Resource<Pollable>) -> u64 {
        self.due.get(&pollable.rep()).copied().unwrap_or(0)
    }
}
