//! The in-memory cluster must agree with a real API server.
//!
//! The in-memory cluster follows one release. On an older server these tests state what differs.
//!
//! `WINDLASS_SEEDS=100..200` runs other seeds than the usual ones.

mod built_in;
mod formats;
mod immutable;
mod manifests;
mod operations;
mod pair;
mod schemas;
mod selectors;
mod steps;
mod subresources;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use futures::StreamExt;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde_json::{Value, json};
use windlass_cluster::{Cluster, Collection, Request, Served, SystemClock, Verb, WatchEvent};
use windlass_e2e::{DEADLINE, block_on, cluster, wait_for};
use windlass_harness::memory::{MemoryCluster, built_in_kinds};
use windlass_input as input;
use windlass_model::{Key, Kind, Resource, Selector};

use operations::{CRDS, Draw, resources};

const REQUESTS_PER_SEED: u64 = 150;

/// The minor version of Kubernetes that the in-memory cluster follows.
const FOLLOWED: u32 = 34;
/// The built-in kinds that the oldest supported server lacks, and the minor version that adds each.
const NEWER_KINDS: [(&str, u32); 7] = [
    ("IPAddress", 33),
    ("ServiceCIDR", 33),
    ("DeviceClass", 34),
    ("ResourceClaim", 34),
    ("ResourceClaimTemplate", 34),
    ("ResourceSlice", 34),
    ("VolumeAttributesClass", 34),
];

/// Whether the real server is older than this minor version.
fn is_before(minor: u32) -> bool {
    static MINOR: LazyLock<u32> = LazyLock::new(|| cluster().minor_version());
    *MINOR < minor
}

/// The built-in kinds that the real server should have too.
fn common_kinds() -> Vec<Served> {
    let is_newer = |kind: &str| NEWER_KINDS.iter().any(|it| it.0 == kind && is_before(it.1));
    built_in_kinds().filter(|served| !is_newer(&served.resource.kind.kind)).collect()
}

fn seeds() -> std::ops::Range<u64> {
    let range = std::env::var("WINDLASS_SEEDS").unwrap_or_else(|_| "0..6".into());
    let (from, to) = range.split_once("..").expect("WINDLASS_SEEDS looks like 100..200");
    from.parse().unwrap()..to.parse().unwrap()
}

async fn create(server: &dyn Cluster, namespace: &str, object: Value) -> Value {
    let resource = server.discover(&Kind::of(&object).unwrap()).await.unwrap().unwrap().resource;
    let key = Key::new(namespace, object["metadata"]["name"].as_str().unwrap());
    server
        .write(Request::new(resource, key, Verb::Create(object)))
        .await
        .unwrap()
        .object
        .unwrap()
        .value()
}

/// The real server and an in-memory one, which both have the CRDs and a new namespace.
fn servers() -> ([Arc<dyn Cluster>; 2], String) {
    cluster().apply("", CRDS);
    let namespace = cluster().namespace("parity");
    let memory = MemoryCluster::new(Arc::new(SystemClock));
    block_on(async {
        create(
            &memory,
            "",
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
        )
        .await;
        for crd in input::objects("CRDs", CRDS.as_bytes()).unwrap() {
            create(&memory, "", crd.into_value()).await;
        }
        ([cluster().api(), Arc::new(memory)], namespace)
    })
}

/// An object less what only one server can know: the values of its uid, version and times.
fn comparable(mut object: Value) -> Value {
    let Some(metadata) = object.get_mut("metadata") else { return object };
    for field in ["uid", "resourceVersion", "creationTimestamp", "deletionTimestamp"] {
        metadata[field] = metadata[field].is_string().into();
    }
    if let Some(Value::Array(managers)) = metadata.get_mut("managedFields") {
        managers.iter_mut().for_each(|manager| manager["time"] = Value::Null);
        managers.sort_by_key(Value::to_string);
    }
    object
}

async fn read(server: &dyn Cluster, resource: &Resource, key: &Key) -> Value {
    let text = server.get_text(resource, key).await.unwrap();
    text.map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
}

fn describe(request: &Request) -> String {
    let verb = match &request.verb {
        Verb::Create(body) => format!("create {body}"),
        Verb::Replace(body) => format!("replace {body}"),
        Verb::Apply(body) => format!("apply {body}"),
        Verb::MergePatch(body) => format!("merge-patch {body}"),
        Verb::JsonPatch(body) => format!("json-patch {body}"),
        Verb::Delete { uid, resource_version } => format!("delete {uid:?} {resource_version:?}"),
    };
    let Request { resource, key, manager, subresource, dry_run, strict, .. } = request;
    format!(
        "{verb} on {} {} by {manager}, subresource {subresource:?}, dry run {dry_run}, strict {strict}",
        resource.plural, key.name
    )
}

/// Sends one random request, and returns its description and everything that came of it.
async fn observe(server: &dyn Cluster, namespace: &str, seed: [u64; 2]) -> (String, Value) {
    let mut draw = Draw(ChaCha8Rng::seed_from_u64(windlass_model::fingerprint(seed)));
    let (resource, key) = draw.target(namespace);
    let before = read(server, &resource, &key).await;
    let request = draw.request(resource.clone(), key.clone(), &before);
    let description = format!("{}\n  before: {before}", describe(&request));
    let reply = match server.write(request).await {
        Ok(written) => {
            json!({"object": written.object.map(|object| comparable(object.value())), "warnings": written.warnings})
        }
        Err(error) => json!({"code": error.code, "reason": error.reason}),
    };
    let after = read(server, &resource, &key).await;
    let changed = ["uid", "resourceVersion"]
        .map(|field| before["metadata"][field] != after["metadata"][field]);
    (description, json!({"reply": reply, "changed": changed, "stored": comparable(after)}))
}

/// What a watch on the red boats has seen since `version`.
async fn watched(server: &dyn Cluster, red_boats: &Collection, version: u64) -> Vec<Value> {
    let namespace = red_boats.namespace.as_deref().unwrap();
    create(server, namespace, json!({"apiVersion": "parity.test/v1", "kind": "Boat", "metadata": {"name": "last", "labels": {"colour": "red"}}})).await;
    let mut watch = server.watch(red_boats, version).await.unwrap();
    let mut events = Vec::new();
    loop {
        let next = tokio::time::timeout(DEADLINE, watch.next())
            .await
            .expect("the watch to reach the last boat");
        match next.unwrap().unwrap() {
            WatchEvent::Applied(object) if object.key.name == "last" => return events,
            WatchEvent::Applied(object) => {
                events.push(json!({"applied": comparable(object.value())}))
            }
            WatchEvent::Deleted(object) => {
                events.push(json!({"deleted": comparable(object.value())}))
            }
            WatchEvent::Bookmark(_) => {}
        }
    }
}

pub fn compare(real: &Value, ours: &Value, context: &str) -> Result<(), String> {
    let differences = windlass_model::diff::fields(Some(real), Some(ours));
    let lines = differences.iter().map(|field| {
        format!("\n  {}: real {}, ours {}", field.path, json!(field.before), json!(field.after))
    });
    if differences.is_empty() {
        Ok(())
    } else {
        Err(format!("{context}{}", lines.collect::<String>()))
    }
}

/// Stops at the first difference. Collects the status codes that came up.
async fn run_sequence(
    [real, memory]: [Arc<dyn Cluster>; 2],
    namespace: &str,
    seed: u64,
    is_older: bool,
    codes: &mut BTreeSet<u64>,
) -> Result<(), String> {
    let red_boats = Collection::within(resources()[0].clone(), namespace)
        .matching(Selector::default().and("colour", "red"));
    let real_start = real.list(&red_boats).await.unwrap().resource_version;
    let memory_start = memory.list(&red_boats).await.unwrap().resource_version;
    for step in 0..REQUESTS_PER_SEED {
        let (request, mut expected) = observe(&*real, namespace, [seed, step]).await;
        let (_, found) = observe(&*memory, namespace, [seed, step]).await;
        // An older server checks the uid before it finds that there is nothing to replace.
        let replaces_nothing = request.starts_with("replace") && request.ends_with("before: null");
        if is_older && replaces_nothing && expected["reply"]["code"] == 409 {
            expected["reply"] = json!({"code": 404, "reason": "NotFound"});
        }
        // It may also store an apply that changes nothing but the time in `managedFields`.
        if is_older && request.starts_with("apply") && expected["changed"] == json!([false, true]) {
            expected["changed"][1] = found["changed"][1].clone();
        }
        compare(&expected, &found, &format!("seed {seed}, request {step}: {request}"))?;
        codes.insert(expected["reply"]["code"].as_u64().unwrap_or(200));
    }
    let expected = watched(&*real, &red_boats, real_start).await;
    let found = watched(&*memory, &red_boats, memory_start).await;
    compare(&expected.into(), &found.into(), &format!("seed {seed}: the watches differ"))
}

#[test]
fn random_requests_have_the_same_effect_in_memory_as_on_a_real_server() {
    let mut codes = BTreeSet::new();
    let mut differences = Vec::new();
    for seed in seeds() {
        let (servers, namespace) = servers();
        let sequence = run_sequence(servers, &namespace, seed, is_before(FOLLOWED), &mut codes);
        differences.extend(block_on(sequence).err());
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert!(
        codes.is_superset(&[200, 404, 409, 422].into()),
        "the requests are too tame: {codes:?}"
    );
}

#[test]
fn garbage_is_collected_in_memory_as_on_a_real_server() {
    let (servers, namespace) = servers();
    let maps = Collection::within(resources()[2].clone(), &namespace);
    for server in &servers {
        block_on(async {
            let mut made = BTreeMap::<&str, Value>::new();
            for (name, owners) in [
                ("gone", &[][..]),
                ("kept", &[]),
                ("child", &["gone"]),
                ("grandchild", &["child"]),
                ("shared", &["gone", "kept"]),
                ("held", &["gone"]),
                ("under-held", &["held"]),
            ] {
                let reference = |owner: &&str| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": owner, "uid": made[owner]["metadata"]["uid"]});
                let finalizers = (name == "held").then_some(["parity.test/hold"]);
                let metadata = json!({"name": name, "finalizers": finalizers, "ownerReferences": owners.iter().map(reference).collect::<Value>()});
                made.insert(
                    name,
                    create(
                        &**server,
                        &namespace,
                        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}),
                    )
                    .await,
                );
            }
            let delete = Verb::Delete { uid: None, resource_version: None };
            server
                .write(Request::new(maps.resource.clone(), Key::new(&namespace, "gone"), delete))
                .await
                .unwrap();
        });
    }
    let state = |server: &Arc<dyn Cluster>| -> Vec<_> {
        let objects = block_on(server.list(&maps)).unwrap().objects;
        objects
            .iter()
            .map(|object| (object.key.name.clone(), object.terminating, object.owners.len()))
            .collect()
    };
    let in_memory = state(&servers[1]);
    assert_eq!(in_memory.len(), 4);
    wait_for(&format!("the real collector to leave {in_memory:?}"), || {
        (state(&servers[0]) == in_memory).then_some(())
    });
}

#[test]
fn the_built_in_kinds_are_served_as_the_table_says() {
    let common = common_kinds();
    block_on(async {
        let real = cluster().api();
        for served in built_in_kinds() {
            let found = real.discover(&served.resource.kind).await.unwrap();
            assert_eq!(found, common.contains(&served).then_some(served));
        }
    });
}
