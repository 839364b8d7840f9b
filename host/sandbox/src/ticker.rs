//! The thread that makes running guests look at their deadline. It sleeps while none runs.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

/// How far a guest can overrun its time limit.
const TICK: Duration = Duration::from_millis(50);

/// Stops its thread when dropped.
pub struct Ticker {
    /// Held by the ticker, and by each running call.
    holders: Arc<()>,
    thread: Thread,
}

impl Ticker {
    pub fn start(engine: Engine) -> std::io::Result<Self> {
        let holders = Arc::new(());
        let watched = Arc::downgrade(&holders);
        let thread = thread::Builder::new().name("wasm-epoch".into()).spawn(move || {
            while let holders @ 1.. = watched.strong_count() {
                if holders == 1 {
                    // Returns at once if a call has begun since the last time.
                    thread::park();
                }
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        })?;
        Ok(Self { holders, thread: thread.thread().clone() })
    }

    /// The ticks keep coming until the result is dropped.
    pub fn keep_ticking(&self) -> Arc<()> {
        let held = self.holders.clone();
        self.thread.unpark();
        held
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        drop(std::mem::take(&mut self.holders));
        self.thread.unpark();
    }
}
