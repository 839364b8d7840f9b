//! How long a swap holds up reconciling. On the in-memory cluster an edit takes about a
//! millisecond, and the next follows at once, so the slowest one bounds any pause.

use super::swap::{AFTER_SWITCH, primaries};
use crate::arena::{wait, write};
use crate::contender::{PLUGIN, WINDLASS};
use crate::results::Results;
use crate::workloads::{self, ENTRIES};
use crate::{edits, offline, size};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use windlass_cluster::{Cluster, SystemClock, Verb};
use windlass_e2e::{block_on, plugin, variant_of};
use windlass_harness::memory::MemoryCluster;
use windlass_model::{Digest, Key, Object, Resource, marks, status};
use windlass_reconcile::Engine;
use windlass_sandbox::Sandbox;
use windlass_server::{Loader, Options, Supervisor, plugin_statuses};
use windlass_source::{Payload, Registries, Store, package};

pub const PAUSE: &str = "Longest edit to child over five swaps, offline (ms)";

const HOST: &str = "default";
const LOOK_INTERVAL: Duration = Duration::from_micros(200);
const LONGEST_EDIT: Duration = Duration::from_secs(60);

pub fn run(results: &mut Results, _round: usize) {
    let cluster = MemoryCluster::new(Arc::new(SystemClock));
    block_on(offline::create_all(&cluster, offline::objects(PLUGIN, "crds")));
    block_on(offline::create_all(&cluster, objects()));
    let longest = std::thread::scope(|scope| {
        let (_running, stop) = oneshot::channel();
        scope.spawn(|| lead(&cluster, stop));
        push(&cluster, 0);
        wait("every Workload to be ready", || {
            let is_ready = |index| {
                get(&cluster, &workloads::workloads(), &workloads::key(index))
                    .is_some_and(|workload| workloads::is_ready(&workload))
            };
            (0..primaries()).rev().all(is_ready)
        });
        let swaps = scope.spawn(|| (1..=size::of(5, 1)).for_each(|number| push(&cluster, number)));
        let during_swaps = (0..).take_while(|_| !swaps.is_finished());
        during_swaps.map(|index| edit(&cluster, index)).max().expect("an edit")
    });
    results.add(PAUSE, WINDLASS, longest.as_secs_f64() * 1000.0);
}

fn objects() -> Vec<Value> {
    let rbac = "rbac.authorization.k8s.io";
    let mut objects = vec![
        status::crd(),
        json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": {"name": PLUGIN},
            "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}],
        }),
        json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding",
            "metadata": {"name": PLUGIN},
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": PLUGIN},
            "subjects": [{"kind": "ServiceAccount", "namespace": HOST, "name": marks::service_account(PLUGIN)}],
        }),
    ];
    objects.extend(workloads::all(primaries()));
    objects
}

/// The whole host, on one async thread as in `windlass run`.
fn lead(cluster: &MemoryCluster, stop: oneshot::Receiver<()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("starting a runtime").block_on(async {
        let cluster = Arc::new(cluster.clone());
        let sandbox = Sandbox::new(Default::default()).expect("starting the sandbox");
        let store = Store::new(cluster.clone(), HOST, Registries::default());
        let loader = Loader::new(Arc::new(sandbox), Arc::new(store));
        let options = Options { namespace: HOST.into(), ..Options::default() };
        let supervisor =
            Supervisor::new(Engine::new(cluster, Arc::new(SystemClock)), loader, options);
        supervisor.run(async { drop(stop.await) }).await;
    });
}

fn get(cluster: &MemoryCluster, resource: &Resource, key: &Key) -> Option<Arc<Object>> {
    block_on(cluster.get(resource, key)).expect("reading").map(Arc::new)
}

/// Returns when the version has been active long enough to have seen every primary.
fn push(cluster: &MemoryCluster, number: u32) {
    let (component, key) = (variant_of(plugin(PLUGIN), number), Key::new(HOST, PLUGIN));
    let package = package(HOST, PLUGIN, Payload::Bytes(&component), None).expect("packing");
    block_on(write(cluster, Resource::config_maps(), key.clone(), Verb::Apply(package.config_map)));
    let digest = Digest::of(component).to_string();
    wait("the version to be active", || {
        get(cluster, &plugin_statuses(), &key)
            .is_some_and(|status| status.status()["active"]["component"] == *digest)
    });
    std::thread::sleep(AFTER_SWITCH);
}

fn edit(cluster: &MemoryCluster, index: usize) -> Duration {
    let (name, started) = (edits::fresh_name(), Instant::now());
    let workload = block_on(edits::send(cluster, index % primaries(), &name));
    let child = workloads::target_key(&workload, ENTRIES[0]);
    let shown = || edits::shown_in(&*get(cluster, &workloads::targets(), &child)?);
    while shown().as_ref() != Some(&name) {
        assert!(started.elapsed() < LONGEST_EDIT, "{name} never reached {child}");
        std::thread::sleep(LOOK_INTERVAL);
    }
    started.elapsed()
}
