//! Each plugin settles on the in-memory cluster at two sizes, each in a process of its own.

use crate::contender::WINDLASS;
use crate::results::Results;
use crate::{offline, usage, workloads};
use serde_json::{Value, json};
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;
use windlass_cluster::SystemClock;
use windlass_e2e::{Run, block_on};
use windlass_harness::memory::MemoryCluster;
use windlass_reconcile::{Engine, Runner, RunnerOptions};

pub const PLUGINS: [&str; 5] =
    ["binding", "cluster-priority", "cpod-status", "haproxy-canary", "workload-fanout"];
pub const COSTS: [&str; 3] = ["time", "CPU", "memory"];

pub fn measure(plugin: &str, cost: &str) -> String {
    format!("Ten times the size, {plugin}: {cost} (×)")
}

pub fn run(results: &mut Results, _round: usize) {
    for plugin in PLUGINS {
        let size = if plugin == "cluster-priority" { 100 } else { 500 };
        let costs = |size: usize| {
            let own = std::env::current_exe().expect("finding the benchmark");
            Command::new(own)
                .args(["--scale-one", plugin, &size.to_string()])
                .run()
                .success()
                .json()
        };
        // The small size is over in a moment, so it runs on both sides of the large one.
        let (before, large) = ([size; 2].map(costs), costs(10 * size));
        let small = [before, [size; 2].map(costs)].concat();
        for cost in COSTS {
            let of = |costs: &Value| costs[cost].as_f64().expect("a cost");
            let mean = small.iter().map(of).sum::<f64>() / small.len() as f64;
            results.add(&measure(plugin, cost), WINDLASS, of(&large) / mean);
        }
    }
}

/// The plugin's example, once in each of `size` namespaces.
fn copies(plugin: &str, size: usize) -> impl Iterator<Item = Value> {
    let example = offline::objects(plugin, "examples");
    (0..size).map(|index| format!("team-{index}")).flat_map(move |name| {
        let mut objects = vec![workloads::namespace(&name)];
        for object in &example {
            // Some examples name their own namespace within the spec.
            let text = object
                .to_string()
                .replace(r#""environment":"default""#, &format!(r#""environment":"{name}""#));
            let mut object: Value =
                serde_json::from_str(&text.replace(r#""default-"#, &format!(r#""{name}-"#)))
                    .expect("JSON");
            object["metadata"]["namespace"] = name.as_str().into();
            if object["metadata"]["name"] == "default" {
                object["metadata"]["name"] = name.as_str().into();
            }
            objects.push(object);
        }
        objects
    })
}

/// The example's first Cluster a hundred times, and its Deployment `size` times.
fn hub(size: usize) -> impl Iterator<Item = Value> {
    let example = offline::objects("cluster-priority", "examples");
    let of_kind = |kind: &str| {
        example.iter().find(|object| object["kind"] == kind).expect("an example").clone()
    };
    let (mut cluster, mut deployment) = (of_kind("Cluster"), of_kind("Deployment"));
    cluster["metadata"]["annotations"]["n6s.io/cluster.capacity.total-capacity-pods"] =
        "2000".into();
    cluster["status"] =
        json!({"conditions": [{"type": "Ready", "status": "True"}], "deployments": []});
    deployment["metadata"]["namespace"] = "default".into();
    let numbered = |object: &Value, index| {
        let mut object = object.clone();
        object["metadata"]["name"] = format!("n-{index}").into();
        object
    };
    (0..100)
        .map(move |index| numbered(&cluster, index))
        .chain((0..size).map(move |index| numbered(&deployment, index)))
}

/// Prints the costs of settling. They include what the plugin's writes cost the in-memory cluster.
pub fn run_one(plugin: &str, size: usize) {
    let (program, pid) = (offline::program(plugin), std::process::id());
    let cluster = Arc::new(MemoryCluster::new(Arc::new(SystemClock)));
    block_on(async {
        offline::create_all(&*cluster, offline::objects(plugin, "crds")).await;
        match plugin {
            "cluster-priority" => offline::create_all(&*cluster, hub(size)).await,
            _ => offline::create_all(&*cluster, copies(plugin, size)).await,
        }
        usage::reset_own_peak();
        let (resident, revision) = (usage::resident_mib(pid), cluster.revision());
        let (started, cpu) = (Instant::now(), usage::own_cpu_seconds());
        let reconciler = Engine::new(cluster.clone(), Arc::new(SystemClock))
            .reconciler_as_caller(program)
            .await
            .expect("attaching");
        let runner = Runner::start(reconciler, RunnerOptions::default());
        runner.idle().await;
        let (time, cpu) = (started.elapsed().as_secs_f64(), usage::own_cpu_seconds() - cpu);
        assert_eq!(runner.report().failing.first(), None);
        assert!(cluster.revision() - revision >= size as u64, "the plugin found nothing to do");
        println!(
            "{}",
            json!({"time": time, "CPU": cpu, "memory": usage::peak_mib(pid) - resident})
        );
    });
}
