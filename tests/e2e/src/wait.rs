//! Polling with a deadline that names what was awaited.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Generous, because tests must pass on a heavily loaded machine.
pub const DEADLINE: Duration = Duration::from_secs(180);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    wait_for(what, || done().then_some(()));
}

#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(probe) {
        Some(found) => found,
        None => panic!("gave up waiting for {what}"),
    }
}

/// A failure shows what was wrong at the last look.
#[track_caller]
pub fn wait_until_ok(what: &str, mut check: impl FnMut() -> Result<(), String>) {
    let mut last = String::new();
    let passed = poll(|| check().map_err(|flaw| last = flaw).ok());
    assert!(passed.is_some(), "gave up waiting for {what}; last seen: {last}");
}

/// `WINDLASS_TEST_DEADLINE`, in seconds, makes a failing test fail sooner while it is worked on.
pub(crate) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let seconds = std::env::var("WINDLASS_TEST_DEADLINE").ok().and_then(|text| text.parse().ok());
    let deadline = Instant::now() + seconds.map_or(DEADLINE, Duration::from_secs);
    let mut pause = FIRST_PAUSE;
    loop {
        let found = probe();
        if found.is_some() || Instant::now() > deadline {
            return found;
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Sets the flag that ends a test's other threads, even if the test fails.
pub struct StopOnDrop<'a>(pub &'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}
