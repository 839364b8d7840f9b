//! Growing, jittered waits.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The wait after `earlier` waits in a row: doubling, and then jittered by `random`.
    pub fn wait(self, earlier: u32, random: u8) -> Duration {
        jitter(self.first.saturating_mul(1 << earlier.min(24)).min(self.longest), random)
    }
}

/// Between three quarters of `duration` and all of it.
pub fn jitter(duration: Duration, random: u8) -> Duration {
    duration.mul_f64(1.0 - f64::from(random) / 1024.0)
}
