//! The thread that makes running guests look at their deadline. It sleeps while none runs.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use wasmtime::Engine;

/// How far a guest can overrun its time limit.
const TICK: Duration = Duration::from_millis(50);

/// Stops its thread when dropped.
pub struct Ticker(Arc<Shared>);

/// Keeps the ticks coming.
pub struct Ticking<'a>(&'a Shared);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    wake: Condvar,
}

#[derive(Default)]
struct State {
    running: usize,
    /// Whether a call began since the last tick. It spares a busy host one wake-up per call.
    recently_used: bool,
    stopped: bool,
}

impl Ticker {
    pub fn start(engine: Engine) -> std::io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let ticker = Self(shared.clone());
        thread::Builder::new().name("wasm-epoch".into()).spawn(move || {
            while shared.await_calls() {
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        })?;
        Ok(ticker)
    }

    pub fn keep_ticking(&self) -> Ticking<'_> {
        let mut state = self.0.state.lock();
        state.running += 1;
        state.recently_used = true;
        self.0.wake.notify_one();
        Ticking(&self.0)
    }
}

impl Shared {
    /// Returns false once the ticker is dropped.
    fn await_calls(&self) -> bool {
        let mut state = self.state.lock();
        self.wake.wait_while(&mut state, |state| {
            state.running == 0 && !state.recently_used && !state.stopped
        });
        state.recently_used = false;
        !state.stopped
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.state.lock().running -= 1;
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.0.state.lock().stopped = true;
        self.0.wake.notify_one();
    }
}
