//! What a host stores of a version that uses the keys of contract 1.1.0. The sample is frozen.

use serde_json::{Value, json};
use windlass_input as input;
use windlass_model::{Key, Manifest, PrimaryKey, Resource};
use windlass_rollout::PluginFinalizer;

use crate::rig::*;

#[tokio::test]
async fn a_record_with_every_new_key_opens_whole_and_keeps_its_digest() {
    let text = include_bytes!("samples/saved-1-wide.yaml");
    let stored = input::document("sample.yaml", text).unwrap().into_value();
    let rig = Rig::new().await;
    rig.apply(Resource::config_maps(), stored.clone()).await;
    let saved = rig.store.saved(PLUGIN).await.unwrap().unwrap();
    let mut written = json!(saved);
    written["format"] = 1.into();
    assert_eq!(written, stored["data"]["record.json"].as_str().unwrap().parse::<Value>().unwrap());

    let active = &saved.active;
    assert_eq!(active.config().unwrap().version(active.component), active.digest);
    let manifest = Manifest::parse(&written["active"]["manifest"].to_string()).unwrap();
    assert_eq!(PluginFinalizer::of_saved(PLUGIN, active, "default").len(), 4);

    // A record from before keys had kinds means the first primary.
    let kind_of = |key: PrimaryKey| key.named_for(&manifest).kind.clone();
    assert_eq!(kind_of(saved.probation.unwrap().excused.remove(0)), "Service");
    assert_eq!(kind_of(Key::new("shop", "web").into()), "Site");
}
