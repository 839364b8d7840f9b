//! What one more controller costs in memory: in a process that is running, or in one of its own.

use crate::arena::Arena;
use crate::contender::{KUBE_RS, LEANEST, LEANEST_GO, PLUGIN, TUNED_KUBE_RS, WINDLASS};
use crate::results::Results;
use crate::usage::wait_until_quiet;
use crate::{size, usage, workloads};
use windlass_e2e::{Process, condition, plugin, scratch_file, variant_of};
use windlass_model::Key;

pub const FURTHER: &str = "Memory of a further idle controller in the same process (MiB)";
pub const PROCESS: &str = "Memory of an idle controller in a process of its own (MiB)";

fn controllers() -> u32 {
    size::of(50, 3)
}

pub fn run(results: &mut Results, _round: usize) {
    let sides = [(WINDLASS, windlass as fn() -> _), (LEANEST, go), (KUBE_RS, kube_rs)];
    for (name, measure) in sides {
        if results.wants(name) {
            let (with_one, with_all) = measure();
            results.add(PROCESS, name, with_one);
            if let Some(with_all) = with_all {
                results.add(FURTHER, name, (with_all - with_one) / f64::from(controllers() - 1));
            }
        }
    }
}

/// A namespace with one Workload to reconcile.
fn add_team(arena: &Arena) -> String {
    let namespace = arena.cluster.namespace("team");
    arena.cluster.apply_value("", &workloads::registration(&namespace));
    arena.cluster.apply_value("", &workloads::workload(&Key::new(&namespace, "app")));
    namespace
}

fn resident_when_ready(arena: &Arena, teams: &[String], process: &Process) -> f64 {
    let resource = workloads::workloads();
    for team in teams {
        let objects = arena.cluster.objects(&resource.kind.api_version, &resource.plural, team);
        objects.wait("app", "Ready", |workload| condition(workload, "Ready")["status"] == "True");
    }
    wait_until_quiet(process);
    usage::resident_mib(process.pid())
}

/// Each plugin is a component of its own, with watches of its own.
fn windlass() -> (f64, Option<f64>) {
    let arena = Arena::new(0);
    let install = arena.cluster.install("bench");
    let host = install.host().elect().start();
    let add = |number| {
        let team = add_team(&arena);
        let file = scratch_file("plugin.wasm", variant_of(plugin(PLUGIN), number));
        install.push(&file, &format!("fanout-{number}"), &format!("namespaces: [{team}]"));
        team
    };
    let with_one = resident_when_ready(&arena, &[add(0)], &host);
    let teams = Vec::from_iter((1..controllers()).map(add));
    (with_one, Some(resident_when_ready(&arena, &teams, &host)))
}

/// The controllers of one manager share their code, cache and watches.
fn go() -> (f64, Option<f64>) {
    let resident_with = |controllers| {
        let arena = Arena::new(0);
        let teams = Vec::from_iter((0..controllers).map(|_| add_team(&arena)));
        let mut entrant = LEANEST_GO.enter(&arena);
        entrant.flag(format!("--controller-each={}", teams.join(",")));
        resident_when_ready(&arena, &teams, &entrant.spawn().expect("it has a process"))
    };
    (resident_with(1), Some(resident_with(controllers())))
}

fn kube_rs() -> (f64, Option<f64>) {
    let arena = Arena::new(0);
    let team = add_team(&arena);
    let process = TUNED_KUBE_RS.enter(&arena).spawn().expect("it has a process");
    (resident_when_ready(&arena, &[team], &process), None)
}
