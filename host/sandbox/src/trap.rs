//! Says why a guest was stopped, in words that its author can act on.

use wasmtime::{Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;
use windlass_model::text::clip;
use windlass_model::{Call, GuestError, Refusal, TrapCause};

use crate::budget::Exceeded;
use crate::engine::STACK_BYTES;

/// How every SDK starts the log line that it writes before it traps.
const PANIC_PREFIX: &str = "panicked";

pub fn explain(error: &wasmtime::Error, call: &Call, stderr: &str) -> GuestError {
    if let Some(refusal) = error.downcast_ref::<Refusal>() {
        return refusal.clone().into();
    }
    let limits = call.limits();
    let (cause, message) = match (error.downcast_ref::<Exceeded>(), error.downcast_ref::<Trap>()) {
        (Some(Exceeded::Time), _) => (
            TrapCause::Time,
            format!(
                "the call exceeded its time limit of {} ms, sleeping included; use requeue-after \
                 to wait, or raise limits.timeMillis",
                limits.time_millis
            ),
        ),
        (Some(Exceeded::Memory), _) => (
            TrapCause::Memory,
            format!(
                "the call exceeded its memory limit of {} MiB; read fewer objects at once, or \
                 raise limits.memoryMiB",
                limits.memory_mib
            ),
        ),
        (_, Some(Trap::StackOverflow)) => (
            TrapCause::Stack,
            format!(
                "the call overflowed its stack of {} KiB{}; look for endless recursion",
                STACK_BYTES >> 10,
                place(error)
            ),
        ),
        _ => (TrapCause::Panic, crash(error, call, stderr)),
    };
    GuestError::Trap { cause, message }
}

pub fn reported_panic(call: &Call) -> Option<&str> {
    call.logged.last_error().filter(|line| line.starts_with(PANIC_PREFIX))
}

fn crash(error: &wasmtime::Error, call: &Call, stderr: &str) -> String {
    if let Some(panic) = reported_panic(call) {
        return format!("the plugin {panic}");
    }
    let place = place(error);
    let what = match (error.downcast_ref::<I32Exit>(), error.downcast_ref::<Trap>()) {
        (Some(I32Exit(code)), _) => {
            format!("the plugin exited with status {code} instead of returning")
        }
        // Compilers keep a second stack at the start of linear memory.
        (_, Some(Trap::MemoryOutOfBounds)) => format!(
            "the plugin reached outside its memory{place}, most often because its own stack \
             overflowed"
        ),
        _ => format!("the plugin trapped{place}: {}", clip(&error.root_cause().to_string(), 500)),
    };
    match stderr.trim() {
        "" => what,
        stderr => format!("{what}; it last wrote:\n{stderr}"),
    }
}

/// The innermost function, if the component kept its names.
fn place(error: &wasmtime::Error) -> String {
    let name =
        error.downcast_ref::<WasmBacktrace>().and_then(|trace| trace.frames().first()?.func_name());
    name.map(|name| format!(" in {}", clip(name, 200))).unwrap_or_default()
}
