//! Two hosts and all five plugins, under continuous edits and one disturbance after another.

mod disturbances;
mod edits;
mod verdict;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use disturbances::{Disturbance, Site};
use windlass_e2e::*;

const PLUGINS: [&str; 5] =
    ["workload-fanout", "binding", "haproxy-canary", "cpod-status", "cluster-priority"];
/// A shorter run is still warming up in its second half.
const SECONDS_TO_JUDGE_MEMORY: u64 = 600;

/// Ends the edits also if the test panics.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn every_object_ends_correct_after_failovers_outages_and_swaps() {
    soak(0);
}

#[test]
#[ignore = "takes 20 minutes: make soak"]
fn memory_levels_off_in_a_long_run() {
    let seconds =
        std::env::var("WINDLASS_SOAK_SECONDS").map_or(1200, |text| text.parse().expect("seconds"));
    let peak_mib = soak(seconds);
    if seconds < SECONDS_TO_JUDGE_MEMORY {
        println!("memory was not judged: that takes {SECONDS_TO_JUDGE_MEMORY} s or more");
    } else {
        assert!(peak_mib[3] <= peak_mib[2] * 1.1, "memory is still growing");
    }
}

/// Lasts at least until each disturbance has happened once. Returns each quarter's peak memory.
fn soak(seconds: u64) -> [f64; 4] {
    let length = Duration::from_secs(seconds);
    let namespace = cluster().namespace("soak");
    edits::prepare(&namespace);
    let mut site = Site::start();

    let stop = AtomicBool::new(false);
    let (mut history, mut peak_mib) = (Vec::new(), [0.0_f64; 4]);
    let edits = std::thread::scope(|scope| {
        let editor = scope.spawn(|| edits::run(&namespace, &stop));
        let (stop, started) = (Stop(&stop), Instant::now());
        for (turn, disturbance) in Disturbance::ALL.into_iter().cycle().enumerate() {
            let first_round = turn < Disturbance::ALL.len();
            if !first_round && started.elapsed() >= length {
                break;
            }
            // A new process would hide a leak, so both live through the second half.
            if first_round || started.elapsed() < length / 2 || !disturbance.ends_a_host() {
                site.disturb(disturbance);
                history.push(disturbance);
                std::thread::sleep(Duration::from_secs(2));
                let quarter = &mut peak_mib
                    [(4 * started.elapsed().as_secs() / seconds.max(1)).min(3) as usize];
                *quarter = quarter.max(site.largest_resident_mib());
            }
        }
        drop(stop);
        editor.join().unwrap()
    });

    let objects = verdict::wait_until_correct(&namespace);
    site.assert_every_swap_stands();
    site.assert_a_new_leader_writes_nothing(&namespace);
    let counts =
        Disturbance::ALL.map(|kind| (kind, history.iter().filter(|done| **done == kind).count()));
    println!(
        "{edits} edits; {counts:?}; {objects} objects correct; peak MiB by quarter {peak_mib:.1?}"
    );
    peak_mib
}
