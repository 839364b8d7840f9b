//! Handles replies in batches while the server is the bottleneck.
//!
//! Waking for each reply and each watch event costs more than handling it, mostly in cache misses.
//! With many writes waiting on a slow server, looking a little later costs no throughput.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

/// With fewer writes in flight, latency matters more than CPU.
const BUSY: usize = 8;
const LONGEST: Duration = Duration::from_millis(25);
/// The delay is at most this share of a write's usual duration.
const SHARE: u32 = 4;

// One for the process, like the runtime that asks.
static IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);
static USUAL_MICROS: AtomicU64 = AtomicU64::new(0);

pub(crate) struct InFlight(Instant);

impl InFlight {
    pub fn begin() -> Self {
        IN_FLIGHT.fetch_add(1, Relaxed);
        Self(Instant::now())
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        IN_FLIGHT.fetch_sub(1, Relaxed);
        let took = self.0.elapsed().min(LONGEST * SHARE).as_micros() as u64;
        USUAL_MICROS.store((USUAL_MICROS.load(Relaxed) * 7 + took) / 8, Relaxed);
    }
}

/// How long a thread that has run out of work should wait before it looks for more.
pub fn batching_delay() -> Duration {
    match IN_FLIGHT.load(Relaxed) {
        BUSY.. => Duration::from_micros(USUAL_MICROS.load(Relaxed)) / SHARE,
        _ => Duration::ZERO,
    }
}
