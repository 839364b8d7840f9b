//! Swapping leaks nothing.

use std::fs;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use windlass_e2e::*;

use super::fixture::*;

/// A component that compiles at once. Every fifth traps, and every seventh is cut short.
fn component(number: u32) -> (Vec<u8>, &'static str) {
    let (traps, truncated) = (number % 5 == 2, number % 7 == 3);
    let sleeper = repo_text("tests/guests/sleeper.wat");
    let reconcile = "(call $sleep) (i32.const 16)";
    assert!(sleeper.contains(reconcile), "sleeper.wat no longer has {reconcile}");
    let ending = if traps { "unreachable" } else { "(i32.const 16)" };
    let text = sleeper.replace(reconcile, &format!("(drop (i32.const {number})) {ending}"));
    let mut bytes = wat::parse_str(text).unwrap();
    bytes.truncate(bytes.len() - if truncated { 100 } else { 0 });
    (bytes, if traps || truncated { "Rejected" } else { "Active" })
}

#[derive(Debug)]
struct Usage {
    resident_kib: u64,
    mappings: usize,
    open_files: usize,
    tasks: f64,
}

impl Usage {
    fn of(host: &Host) -> Self {
        let process = format!("/proc/{}", host.pid());

        Self {
            resident_kib: memory_kib(host.pid(), "RssAnon"),
            mappings: fs::read_to_string(format!("{process}/maps")).unwrap().lines().count(),
            open_files: fs::read_dir(format!("{process}/fd")).unwrap().count(),
            tasks: host.metrics().sum("windlass_tasks", &[]),
        }
    }
}

#[test]
fn memory_files_tasks_and_watches_level_off_over_two_hundred_components() {
    let fixture = Fixture::new("endurance");
    let host = fixture.install.host().start();
    let first = scratch_file("plugin.wasm", component(0).0);
    // Without `namespaces`, so that it gets the right to read in any.
    fixture.install.push(first, PLUGIN, "{}");
    let swap = |number| {
        let (bytes, phase) = component(number);
        let binary = json!({"plugin.wasm": BASE64_STANDARD.encode(bytes), "plugin.wasm.gz": null});
        // Each version has a watch of its own.
        let config = format!("namespaces: [n{number}]\nrollout: {{probationSeconds: 0}}");
        fixture.patch(json!({"binaryData": binary, "data": {"plugin.yaml": config}}), phase);
    };

    (1..=50).for_each(swap);
    let early = Usage::of(&host);
    (51..=200).for_each(swap);

    wait_until("one record, and two saved components", || {
        fixture
            .install
            .config_maps()
            .names()
            .iter()
            .filter(|name| name.starts_with("puppet.saved"))
            .count()
            == 3
    });
    // A watch is a task and a socket. A leak in each swap would add over a hundred of a kind; the
    // margins are for idle connections and threads.
    let late = Usage::of(&host);
    assert!(early.tasks > 0.0 && late.tasks <= early.tasks + 20.0, "{early:?} {late:?}");
    assert!(late.open_files <= early.open_files + 20, "{early:?} {late:?}");
    assert!(late.mappings <= early.mappings + 100, "{early:?} {late:?}");
    assert!(late.resident_kib <= early.resident_kib + 8 * 1024, "{early:?} {late:?}");
}
