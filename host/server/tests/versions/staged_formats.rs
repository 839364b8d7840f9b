//! What a host stores in the middle of a stage. The samples are frozen.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use windlass_input as input;
use windlass_model::status::{Phase, PluginStatus};
use windlass_model::{Compiler, Key, Kind, Object, Program, Resource, Setup};
use windlass_reconcile::Snapshot;
use windlass_rollout::Survey;

use crate::rig::*;

fn sample(text: &[u8]) -> Value {
    input::document("sample.yaml", text).unwrap().into_value()
}

#[tokio::test]
async fn a_record_with_a_staged_version_opens_whole_and_its_healthy_objects_are_recognised() {
    let (rig, stored) = (Rig::new().await, sample(include_bytes!("samples/saved-1-staged.yaml")));
    rig.apply(Resource::config_maps(), stored.clone()).await;
    let saved = rig.store.saved(PLUGIN).await.unwrap().unwrap();
    let mut written = json!(saved);
    written["format"] = 1.into();
    assert_eq!(written, stored["data"]["record.json"].as_str().unwrap().parse::<Value>().unwrap());
    assert_eq!(saved.version_for(&Key::new("staging", "web").into()).manifest.version, "second");
    let staged = saved.staged.unwrap();
    assert_eq!(staged.version.config().unwrap().rollout.stages.len(), 2);

    let guest = Process::default().compile(b"second").unwrap();
    let described = Program::describe(guest, Setup::default()).unwrap();
    let manifest = Arc::new(staged.version.manifest);
    let filters = manifest.kinds().map(|_| Default::default()).collect();
    let program = Arc::new(Program { manifest, filters, ..Program::clone(&described) });
    let site = json!({
        "apiVersion": "shop.example/v1", "kind": "Site",
        "metadata": {"namespace": "staging", "name": "web", "uid": "1f0c", "generation": 3},
    });
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {
            "namespace": "staging", "name": "web", "labels": {"windlass.dev/managed-by": PLUGIN},
            "ownerReferences": [{"kind": "Site", "name": "web", "uid": "1f0c", "controller": true}],
        },
    });
    let cached = |it: Value| (Kind::of(&it).unwrap(), Arc::new(Object::from_value(&it).unwrap()));
    let view = Snapshot::of_objects(&program, [site, deployment].map(cached), &[]);
    let Survey(keys) = Survey::of(&program, &*view, &BTreeSet::new());
    assert_eq!(BTreeSet::from_iter(keys[0].1.iter().map(|object| object.id)), staged.healthy);
}

#[test]
fn a_status_in_a_stage_reads_and_writes_back_unchanged() {
    let object = sample(include_bytes!("samples/status-v1alpha1-staging.yaml"));
    let status = PluginStatus::from_object(&object).unwrap();
    assert_eq!(status.phase, Phase::Staging);
    assert_eq!(status.to_object(HOST, PLUGIN), object);
}
