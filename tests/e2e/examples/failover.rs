//! Measures a handover with the default Lease: from the signal to the leader until the standby has
//! made a deleted child again. Prints the table in docs/operating.md.

use std::time::{Duration, Instant};

use windlass_e2e::*;

const ROUNDS: usize = 5;
const POLL: Duration = Duration::from_millis(25);

fn main() {
    let cluster = TestCluster::start_bare();
    cluster.apply_path("", repo("plugins/workload-fanout/crds"));
    let install = cluster.install("failover");
    let mut leader = install.host().elect().start();
    install.push(plugin("workload-fanout"), "workload-fanout", "rollout: {probationSeconds: 0}");
    cluster.apply_path("default", repo("plugins/workload-fanout/examples"));
    let targets = cluster.objects("scheduler.kalypso.io/v1alpha1", "deploymenttargets", "default");
    targets.wait_exists("shop-web");

    println!("| Signal | Fastest | Median | Slowest |\n|---|---|---|---|");
    for signal in ["SIGTERM", "SIGKILL"] {
        let mut seconds = Vec::new();
        for _ in 0..ROUNDS {
            let standby = install.host().elect().start();
            // At a random point between two renewals.
            std::thread::sleep(Duration::from_millis(rand::random_range(1_000..3_000)));
            let signalled = Instant::now();
            if signal == "SIGTERM" {
                leader.terminate();
            } else {
                leader.kill();
            }
            targets.delete("shop-web");
            while targets.try_get("shop-web").is_none() {
                assert!(
                    signalled.elapsed() < DEADLINE,
                    "the standby never made the deleted child again"
                );
                std::thread::sleep(POLL);
            }
            seconds.push(signalled.elapsed().as_secs_f64());
            leader = standby;
        }
        seconds.sort_by(f64::total_cmp);
        println!(
            "| {signal} | {:.1} s | {:.1} s | {:.1} s |",
            seconds[0],
            seconds[ROUNDS / 2],
            seconds[ROUNDS - 1]
        );
    }
}
