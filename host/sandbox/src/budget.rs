//! The memory and the time that one call may spend.

use std::time::{Duration, Instant};

use wasmtime::ResourceLimiter;

use crate::engine::{MAX_CORE_INSTANCES, MAX_TABLE_ELEMENTS};

/// The error with which a guest is stopped at a limit.
#[derive(Debug, thiserror::Error)]
pub enum Exceeded {
    #[error("memory limit")]
    Memory,
    #[error("time limit")]
    Time,
}

pub struct Budget {
    /// Shared by all of the instance's memories and tables.
    bytes_left: usize,
    time: Duration,
    started: Instant,
    slept: Duration,
}

impl Budget {
    pub fn new(bytes: usize, time: Duration) -> Self {
        Self { bytes_left: bytes, time, started: Instant::now(), slept: Duration::ZERO }
    }

    pub fn check_time(&self) -> Result<(), Exceeded> {
        match self.started.elapsed().saturating_add(self.slept) < self.time {
            true => Ok(()),
            false => Err(Exceeded::Time),
        }
    }

    /// Charges a sleep without waiting: nothing that a guest sees can change during a call.
    pub fn sleep(&mut self, duration: Duration) -> Result<(), Exceeded> {
        self.slept = self.slept.saturating_add(duration);
        self.check_time()
    }

    pub fn bytes_left(&self) -> usize {
        self.bytes_left
    }

    pub fn slept(&self) -> Duration {
        self.slept
    }

    /// Traps instead of refusing, since few guests report a failed allocation clearly.
    fn spend(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(Exceeded::Memory)?;
        Ok(true)
    }
}

impl ResourceLimiter for Budget {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.spend(desired.saturating_sub(current))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if desired > maximum.unwrap_or(usize::MAX).min(MAX_TABLE_ELEMENTS) {
            return Ok(false);
        }
        self.spend(desired.saturating_sub(current) * size_of::<usize>())
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }
}
