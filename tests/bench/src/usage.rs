//! What a process has used, from Linux's /proc.

use crate::arena::wait;
use rustix::time::{ClockId, clock_gettime};
use std::fs;
use std::time::Duration;
use windlass_e2e::{Process, memory_kib};

/// The unit of the times in /proc, on every architecture that Kubernetes supports.
const TICKS_PER_SECOND: f64 = 100.0;

/// User and system time, that of finished children included: Windlass compiles in one.
pub fn cpu_seconds(pid: u32) -> f64 {
    parent_and_cpu(pid).expect("the benchmark needs Linux's /proc").1
}

/// Waits for a second in which it uses next to no CPU, so that trailing work is counted too.
pub fn wait_until_quiet(process: &Process) {
    wait("the contender to fall quiet", || {
        let before = cpu_seconds(process.pid());
        std::thread::sleep(Duration::from_secs(1));
        cpu_seconds(process.pid()) - before < 0.015
    });
}

/// User and system time, summed over a process's running children.
pub fn cpu_seconds_of_children(pid: u32) -> f64 {
    let processes = fs::read_dir("/proc").expect("the benchmark needs Linux's /proc");
    processes
        .filter_map(|entry| parent_and_cpu(entry.ok()?.file_name().to_str()?.parse().ok()?))
        .filter_map(|(parent, seconds)| (parent == pid).then_some(seconds))
        .sum()
}

fn parent_and_cpu(pid: u32) -> Option<(u32, f64)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let after_name: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let ticks: Option<f64> = after_name.get(11..15)?.iter().map(|t| t.parse::<f64>().ok()).sum();
    Some((after_name[1].parse().ok()?, ticks? / TICKS_PER_SECOND))
}

/// Finer than the ticks of /proc.
pub fn own_cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

pub fn reset_own_peak() {
    fs::write("/proc/self/clear_refs", "5").expect("the benchmark needs Linux's /proc");
}

pub fn resident_mib(pid: u32) -> f64 {
    status_mib(pid, "VmRSS")
}

/// What is resident, less the mapped program.
pub fn anonymous_mib(pid: u32) -> f64 {
    status_mib(pid, "RssAnon")
}

pub fn peak_mib(pid: u32) -> f64 {
    status_mib(pid, "VmHWM")
}

fn status_mib(pid: u32, field: &str) -> f64 {
    memory_kib(pid, field) as f64 / 1024.0
}
