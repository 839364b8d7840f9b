//! Time for WASI guests. The wall clock stands still. The monotonic clock moves only when the guest
//! sleeps, which costs that much of its time limit and returns at once.

use std::time::Duration;

use wasmtime::component::Resource;
use wasmtime::{Result, format_err};
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::sync::io::poll::{self, Pollable};

use crate::state::State;

/// Later than any reading in a snapshot taken at build time, and not zero, which Go refuses.
const MONOTONIC_START: u64 = 1 << 60;

impl State {
    fn monotonic_now(&self) -> u64 {
        MONOTONIC_START
            .saturating_add(self.budget.slept().as_nanos().try_into().unwrap_or(u64::MAX))
    }

    fn sleep_until(&mut self, due: u64) -> Result<()> {
        Ok(self.budget.sleep(Duration::from_nanos(due.saturating_sub(self.monotonic_now())))?)
    }
}

impl wall_clock::Host for State {
    fn now(&mut self) -> Result<wall_clock::Datetime> {
        let now = Duration::from_millis(self.call.now());
        Ok(wall_clock::Datetime { seconds: now.as_secs(), nanoseconds: now.subsec_nanos() })
    }

    fn resolution(&mut self) -> Result<wall_clock::Datetime> {
        Ok(wall_clock::Datetime { seconds: 0, nanoseconds: 1_000_000 })
    }
}

impl monotonic_clock::Host for State {
    fn now(&mut self) -> Result<u64> {
        Ok(self.monotonic_now())
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, due: u64) -> Result<Resource<Pollable>> {
        Ok(self.timers.add(due))
    }

    fn subscribe_duration(&mut self, nanos: u64) -> Result<Resource<Pollable>> {
        Ok(self.timers.add(self.monotonic_now().saturating_add(nanos)))
    }
}

impl poll::Host for State {
    fn poll(&mut self, pollables: Vec<Resource<Pollable>>) -> Result<Vec<u32>> {
        let due: Vec<_> = pollables.iter().map(|pollable| self.timers.due(pollable)).collect();
        self.sleep_until(
            *due.iter().min().ok_or_else(|| format_err!("it waits for an empty list of events"))?,
        )?;
        let now = self.monotonic_now();
        Ok((0..).zip(due).filter(|(_, due)| *due <= now).map(|(index, _)| index).collect())
    }
}

impl poll::HostPollable for State {
    fn ready(&mut self, pollable: Resource<Pollable>) -> Result<bool> {
        Ok(self.timers.due(&pollable) <= self.monotonic_now())
    }

    fn block(&mut self, pollable: Resource<Pollable>) -> Result<()> {
        self.sleep_until(self.timers.due(&pollable))
    }

    fn drop(&mut self, pollable: Resource<Pollable>) -> Result<()> {
        self.timers.remove(&pollable);
        Ok(())
    }
}
