//! Each plugin settles on the in-memory cluster at two sizes, each in a process of its own.

use crate::arena::write;
use crate::contender::WINDLASS;
use crate::results::Results;
use crate::{offline, usage, workloads};
use serde_json::{Value, json};
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;
use windlass_e2e::{Run, block_on};
use windlass_engine::ports::{Cluster, Request, SystemClock, Verb};
use windlass_engine::{Engine, Runner, RunnerOptions};
use windlass_harness::memory::MemoryCluster;
use windlass_model::{Key, Kind};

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
        let (small, large) = (costs(size), costs(10 * size));
        for cost in COSTS {
            let of = |costs: &Value| costs[cost].as_f64().expect("a cost");
            results.add(&measure(plugin, cost), WINDLASS, of(&large) / of(&small));
        }
    }
}

/// The plugin's example, once in each of `size` namespaces.
fn copies(plugin: &str, size: usize) -> Vec<Value> {
    let example = offline::objects(plugin, "examples");
    let mut objects = Vec::new();
    for name in (0..size).map(|index| format!("team-{index}")) {
        objects.push(workloads::namespace(&name));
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
    }
    objects
}

/// The example's first Cluster a hundred times, and its Deployment `size` times.
fn hub(size: usize) -> Vec<Value> {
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
        .map(|index| numbered(&cluster, index))
        .chain((0..size).map(|index| numbered(&deployment, index)))
        .collect()
}

async fn create(cluster: &dyn Cluster, object: Value) {
    let served = cluster
        .discover(&Kind::of(&object).expect("a kind"))
        .await
        .expect("discovery")
        .expect("a served kind");
    let key: Key = serde_json::from_value(object["metadata"].clone()).expect("a name");
    let status = json!({"status": object["status"]});
    write(cluster, served.resource.clone(), key.clone(), Verb::Create(object)).await;
    if served.status_subresource && !status["status"].is_null() {
        let request = Request {
            status: true,
            ..Request::new(served.resource, key, Verb::MergePatch(status))
        };
        cluster.write(request).await.expect("writing a status");
    }
}

/// Prints the costs of settling. They include the in-memory cluster's own.
pub fn run_one(plugin: &str, size: usize) {
    let (program, pid) = (offline::program(plugin), std::process::id());
    let resident = usage::resident_mib(pid);
    let objects = if plugin == "cluster-priority" { hub(size) } else { copies(plugin, size) };
    let cluster = Arc::new(MemoryCluster::new(Arc::new(SystemClock)));
    block_on(async {
        for object in offline::objects(plugin, "crds").into_iter().chain(objects) {
            create(&*cluster, object).await;
        }
        let (started, cpu, revision) =
            (Instant::now(), usage::cpu_seconds(pid), cluster.revision());
        let attached = Engine::new(cluster.clone(), Arc::new(SystemClock))
            .attach_as_caller(program)
            .await
            .expect("attaching");
        let runner = Runner::start(attached, RunnerOptions::default());
        runner.idle().await;
        let (time, cpu) = (started.elapsed().as_secs_f64(), usage::cpu_seconds(pid) - cpu);
        assert_eq!(runner.report().failing.first(), None);
        assert!(cluster.revision() - revision >= size as u64, "the plugin found nothing to do");
        println!(
            "{}",
            json!({"time": time, "CPU": cpu, "memory": usage::peak_mib(pid) - resident})
        );
    });
}
