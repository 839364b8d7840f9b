//! What one more controller costs in memory: a plugin in a running host, or a Go process.

use super::settle::wait_until_quiet;
use crate::arena::Arena;
use crate::contender::{GO, PLUGIN, TUNED_GO, WINDLASS};
use crate::results::Results;
use crate::{usage, workloads};
use windlass_e2e::{condition, plugin, scratch_dir, variant_of};

pub const FURTHER: &str = "Memory of each further idle controller (MiB)";

const PLUGINS: u32 = 50;

pub fn run(results: &mut Results, _round: usize) {
    let arena = Arena::new(0);
    let go = TUNED_GO.enter(&arena).spawn().expect("it has a process");
    wait_until_quiet(&go);
    results.add(FURTHER, GO, usage::resident_mib(go.pid()));
    drop(go);

    let install = arena.cluster.install("bench");
    let host = install.host().elect().start();
    // Each is a component of its own, with watches of its own and one Workload to reconcile.
    let add = |number| {
        let (namespace, file) =
            (arena.cluster.namespace("team"), scratch_dir().join("plugin.wasm"));
        std::fs::write(&file, variant_of(plugin(PLUGIN), number)).expect("writing a component");
        arena.cluster.apply_value("", &workloads::registration(&namespace));
        arena
            .cluster
            .apply_value("", &workloads::workload(&windlass_model::Key::new(&namespace, "app")));
        install.push(&file, &format!("fanout-{number}"), &format!("namespaces: [{namespace}]"));
        let resource = workloads::workloads();
        let mine = arena.cluster.objects(&resource.kind.api_version, &resource.plural, &namespace);
        mine.wait("app", "Ready", |workload| condition(workload, "Ready")["status"] == "True");
    };
    add(0);
    wait_until_quiet(&host);
    let with_one = usage::resident_mib(host.pid());
    (1..PLUGINS).for_each(add);
    wait_until_quiet(&host);
    results.add(
        FURTHER,
        WINDLASS,
        (usage::resident_mib(host.pid()) - with_one) / f64::from(PLUGINS - 1),
    );
}
