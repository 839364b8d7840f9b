//! What a process has used, from Linux's /proc.

use std::fs;

/// The unit of the times in /proc, on every architecture that Kubernetes supports.
const TICKS_PER_SECOND: f64 = 100.0;

/// User and system time, that of finished children included: Windlass compiles in one.
pub fn cpu_seconds(pid: u32) -> f64 {
    let stat =
        fs::read_to_string(format!("/proc/{pid}/stat")).expect("the benchmark needs Linux's /proc");
    let (_, after_name) = stat.rsplit_once(')').expect("a process name");
    let ticks = after_name
        .split_whitespace()
        .skip(11)
        .take(4)
        .map(|ticks| ticks.parse::<f64>().expect("a time"));
    ticks.sum::<f64>() / TICKS_PER_SECOND
}

pub fn resident_mib(pid: u32) -> f64 {
    status_mib(pid, "VmRSS:")
}

pub fn peak_mib(pid: u32) -> f64 {
    status_mib(pid, "VmHWM:")
}

fn status_mib(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))
        .expect("the benchmark needs Linux's /proc");
    let kib = status.lines().find_map(|line| {
        line.strip_prefix(field)?.trim_end_matches("kB").trim().parse::<f64>().ok()
    });
    kib.expect("a memory figure") / 1024.0
}
