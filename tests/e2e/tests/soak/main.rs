//! Three replicas with shards and six plugins, under continuous edits and one disturbance after
//! another.

mod courier;
mod disturbances;
mod edits;
mod machines;
mod replicas;
mod verdict;
mod versions;
mod writers;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use courier::{COURIER, Courier};
use disturbances::Site;
use machines::Machines;
use replicas::Replicas;
use versions::Versions;
use windlass_e2e::*;
use writers::Writers;

const SHIPPED: [&str; 5] =
    ["workload-fanout", "binding", "haproxy-canary", "cpod-status", "cluster-priority"];
const PLUGINS: [&str; 6] = [SHIPPED[0], SHIPPED[1], SHIPPED[2], SHIPPED[3], SHIPPED[4], COURIER];
/// Two, three and four replicas all divide it evenly.
const SHARDS: u32 = 12;
/// A shorter run is still warming up in its second half.
const SECONDS_TO_JUDGE_MEMORY: u64 = 600;

struct Plan {
    /// It lasts at least one round, in which each disturbance happens once.
    length: Duration,
    shards: u32,
    lease_seconds: u32,
    /// Between disturbances, so that each finds writes under way.
    pause: Duration,
}

fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} must be a number"));
    std::env::var(name).map_or(default, parse)
}

#[test]
fn no_key_has_two_writers_and_every_object_ends_correct_whatever_befalls_the_replicas() {
    let shards = setting("WINDLASS_SOAK_SHARDS", SHARDS);
    soak(&Plan { length: Duration::ZERO, shards, lease_seconds: 9, pause: Duration::from_secs(1) });
}

#[test]
#[ignore = "takes 20 minutes: make soak"]
fn memory_levels_off_in_a_long_run() {
    let seconds = setting("WINDLASS_SOAK_SECONDS", 1200);
    let peak_mib = soak(&Plan {
        length: Duration::from_secs(seconds),
        shards: setting("WINDLASS_SOAK_SHARDS", SHARDS),
        lease_seconds: 15,
        pause: Duration::from_secs(4),
    });
    if seconds < SECONDS_TO_JUDGE_MEMORY {
        println!("memory was not judged: that takes {SECONDS_TO_JUDGE_MEMORY} s or more");
    } else {
        let growth = 100.0 * (peak_mib[3] / peak_mib[2] - 1.0);
        println!("the last quarter's peak against the third's: {growth:+.1}%");
        assert!(growth <= 10.0, "memory is still growing");
    }
}

/// Returns each quarter's peak memory.
fn soak(plan: &Plan) -> [f64; 4] {
    let member = std::thread::spawn(MemberCluster::start);
    let (namespace, install) = (cluster().namespace("soak"), cluster().install("soak"));
    edits::prepare(&namespace);
    let (mut machines, mut writers) = (Machines::follow(&namespace), Writers::follow(&install));
    let courier = Courier::start(&install, &namespace, member.join().unwrap());
    let replicas = Replicas::start(&install, plan);
    let mut site = Site { replicas, versions: Versions::install(&install, &courier) };
    site.replicas.settle();

    let stop = AtomicBool::new(false);
    let (mut counts, mut peak_mib) = (BTreeMap::new(), [0.0_f64; 4]);
    let started = Instant::now();
    let edits: usize = std::thread::scope(|scope| {
        let (namespace, stop) = (&namespace, &stop);
        let editors =
            edits::KINDS.map(|kind| scope.spawn(move || edits::run(kind, namespace, stop)));
        let stop = StopOnDrop(stop);
        for round in (0..).take_while(|round| *round == 0 || started.elapsed() < plan.length) {
            for disturbance in disturbances::of_round(round) {
                // A new process would hide a leak, so three live through the second half.
                let is_second_half = round > 0 && started.elapsed() >= plan.length / 2;
                if is_second_half && disturbance.replaces_a_replica() {
                    continue;
                }
                std::thread::sleep(plan.pause);
                site.disturb(disturbance, round);
                *counts.entry(disturbance).or_insert(0) += 1;
                let quarter = 4 * started.elapsed().as_secs() / plan.length.as_secs().max(1);
                let peak = &mut peak_mib[quarter.min(3) as usize];
                *peak = site.replicas.resident_mib().into_iter().fold(*peak, f64::max);
            }
            // A fault fails the run at its end, so that an hour's other figures are not lost.
            writers.judge(site.replicas.names());
            machines.assert_never_overbooked();
        }
        drop(stop);
        editors.into_iter().map(|editor| editor.join().unwrap()).sum()
    });
    let seconds = started.elapsed().as_secs();

    let objects = verdict::wait_until_correct(&namespace, &courier);
    site.versions.assert_every_swap_stands();
    site.assert_a_handover_writes_nothing(&install, &namespace);
    site.replicas.assert_clean_logs();
    let writes = writers.judge(site.replicas.names());
    machines.catch_up();
    let (made, most) = machines.assert_never_overbooked();
    assert!(made > 0, "binding made no machine, so it could not overbook");
    let sends = courier.assert_no_once_was_repeated();

    println!("Run: {seconds} s, {} shards, {} processes", plan.shards, site.replicas.names().len());
    println!("Edits: {edits}");
    println!("Disturbances: {counts:?}");
    println!("Writes: {writes}");
    println!("Machines: {made} made, at most {most} at once, with room for {}", edits::MACHINES);
    println!("Sends: {sends} of the mode once, none repeated");
    println!("End state: all {objects} objects correct");
    println!("Peak memory of the largest replica, by quarter: {peak_mib:.1?} MiB");
    writes.assert_one_at_a_time();
    peak_mib
}
