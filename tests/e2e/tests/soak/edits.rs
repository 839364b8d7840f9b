//! Users who never stop creating, changing and deleting primaries.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::SHIPPED;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use windlass_e2e::*;

pub const MACHINES: usize = 8;
/// The most primaries of each kind.
const PLACES: usize = 20;
/// Between edits of one kind. At this rate the soak leaves most of two cores to others.
const PAUSE: Duration = Duration::from_millis(300);

/// A primary's apiVersion, kind and plural.
pub type Primary = [&'static str; 3];
pub const WORKLOAD: Primary = ["scheduler.kalypso.io/v1alpha1", "Workload", "workloads"];
pub const REQUEST: Primary = ["hobbyfarm.io/v1", "DynamicBindRequest", "dynamicbindrequests"];
pub const KANARY: Primary = ["kanary.k8s.io/v1", "Kanary", "kanaries"];
pub const CPOD: Primary = ["cloud.k8s.io/v1alpha1", "Cpod", "cpods"];
pub const DEPLOYMENT: Primary = ["apps/v1", "Deployment", "deployments"];
pub const PUPPET: Primary = ["test.windlass.dev/v1", "Puppet", "puppets"];
pub const KINDS: [Primary; 6] = [WORKLOAD, REQUEST, KANARY, CPOD, DEPLOYMENT, PUPPET];

fn example(plugin: &str, file: &str) -> Vec<Value> {
    parse_yaml(&repo_text(&format!("plugins/{plugin}/examples/{file}.yaml")))
}

fn examples() -> Vec<Value> {
    let files = ["shop", "classroom", "shop", "web", "hub"];
    let shipped = SHIPPED.into_iter().zip(files).flat_map(|(plugin, file)| example(plugin, file));
    shipped.chain([json!({"apiVersion": PUPPET[0], "kind": PUPPET[1]})]).collect()
}

/// Installs the CRDs, and all that the examples' primaries refer to.
pub fn prepare(namespace: &str) {
    SHIPPED.iter().for_each(|name| cluster().apply_path("", repo(format!("plugins/{name}/crds"))));
    cluster().apply_path("", repo("tests/guests/puppet/crds"));
    for mut object in examples() {
        object["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
        match object["kind"].as_str().unwrap() {
            "Environment" | "DynamicBindConfiguration" => {
                object["spec"]["burst_count_capacity"]["small"] = MACHINES.into()
            }
            "Compartment" => object["metadata"]["name"] = namespace.into(),
            "Cluster" => {
                object["metadata"]["annotations"]["n6s.io/cluster.capacity.total-capacity-pods"] =
                    "1000".into()
            }
            "Service" | "Subnet" | "VirtualMachineClaim" => {}
            _ => continue,
        }
        cluster().apply_value(namespace, &object);
    }
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}], "deployments": []});
    cluster()
        .objects("federation.n6s.io/v1beta1", "clusters", "")
        .patch_status("on-premises", ready);
}

fn random_spec(kind: &str, namespace: &str, random: &mut ChaCha8Rng) -> Value {
    let number = random.random_range(1..10);
    match kind {
        "Workload" => {
            let entry = |name| json!({"name": name, "environment": namespace, "manifests": {"path": number.to_string()}});
            let entries: Value =
                ["a", "b", "c"].into_iter().filter(|_| random.random()).map(entry).collect();
            json!({"deploymentTargets": entries})
        }
        "Kanary" => {
            let route = |service, weight| json!({"weight": weight, "backend": {"serviceName": service, "servicePort": 80}});
            json!({"routes": [route("shop-stable", 100 - number), route("shop-canary", number)]})
        }
        "Deployment" => json!({"replicas": number}),
        "Puppet" => json!({"text": number.to_string()}),
        _ => json!({}),
    }
}

/// Edits one kind, so that a webhook that does not answer holds up no other. Returns how many edits
/// the server accepted. It refuses many: it is down, or the object is going.
pub fn run([api_version, kind, plural]: Primary, namespace: &str, stop: &AtomicBool) -> usize {
    let seed = kind.bytes().map(u64::from).sum();
    let (examples, mut random, mut accepted) = (examples(), ChaCha8Rng::seed_from_u64(seed), 0);
    let mut names = HashMap::new();
    while !stop.load(Ordering::Relaxed) {
        let first_name = format!("{}-{}", kind.to_lowercase(), random.random_range(0..PLACES));
        let name = names.entry(first_name.clone()).or_insert_with(|| first_name.clone());
        let path = cluster().objects(api_version, plural, namespace).path(name);
        let patch = json!({"spec": random_spec(kind, namespace, &mut random)});
        let mut reply = match random.random_range(0..5) {
            0 => cluster().request("DELETE", &path, None),
            _ => cluster().request("PATCH", &path, Some(&patch)),
        };
        if reply.code == 404 {
            // Kubernetes' garbage collector can miss the deletion of an owner whose name is taken
            // again while the collector's watch is down, and then leaves its children for ever.
            *name = format!("{first_name}-{accepted}");
            let mut object =
                examples.iter().rfind(|object| object["kind"] == kind).unwrap().clone();
            json_patch::merge(&mut object, &patch);
            (object["metadata"]["name"], object["metadata"]["namespace"]) =
                (json!(name), json!(namespace));
            match kind {
                "Kanary" => object["spec"]["destination"] = json!(name),
                "Workload" => object["metadata"]["labels"] = json!({}),
                _ => {}
            }
            reply = cluster().request("POST", path.rsplit_once('/').unwrap().0, Some(&object));
        }
        accepted += usize::from(reply.is_success());
        std::thread::sleep(PAUSE);
    }
    accepted
}
