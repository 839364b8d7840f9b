//! The stored formats have room for what a later release adds.

use serde_json::{Value, json};
use windlass_input as input;
use windlass_model::{Digest, Manifest, Resource};

use crate::rig::*;

fn record_in(config_map: &Value) -> Value {
    serde_json::from_str(config_map["data"]["record.json"].as_str().unwrap()).unwrap()
}

/// The frozen record, as it is or after a change, in a cluster.
async fn with_record(change: impl FnOnce(&mut Value)) -> (Rig, Value) {
    let objects = input::objects("sample.yaml", include_bytes!("samples/saved-1.yaml")).unwrap();
    let mut config_map = objects[2].value().clone();
    let mut record = record_in(&config_map);
    change(&mut record);
    config_map["data"]["record.json"] = record.to_string().into();
    let rig = Rig::new().await;
    rig.apply(Resource::config_maps(), config_map).await;
    (rig, record)
}

async fn written_again(rig: &Rig) -> Value {
    let saved = rig.store.saved(PLUGIN).await.unwrap().unwrap();
    rig.store.save(PLUGIN, &saved).await.unwrap();
    record_in(&rig.get(&Resource::config_maps(), "sample.saved.8").await.unwrap())
}

#[tokio::test]
async fn a_record_of_format_1_is_written_again_as_it_was() {
    let (rig, record) = with_record(|_| {}).await;
    assert_eq!(written_again(&rig).await, record);
}

#[tokio::test]
async fn manifest_keys_of_a_later_release_open_and_are_written_again() {
    let (rig, record) = with_record(|record| {
        record["active"]["manifest"]["later"] = json!([{"validate": true}]);
        record["active"]["manifest"]["webhooks"] = json!({"later": [true]});
        record["active"]["manifest"]["uses"][0]["indexes"] = json!({"node": "spec.nodeName"});
        record["previous"]["manifest"]["extraRules"] =
            json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"], "why": null}]);
    })
    .await;
    assert_eq!(written_again(&rig).await, record);
}

/// This host does not keep such state current, so a later one must not find it again.
#[tokio::test]
async fn rollout_state_of_a_later_release_opens_and_is_dropped() {
    let (rig, mut record) = with_record(|record| record["stage"] = 2.into()).await;
    record.as_object_mut().unwrap().remove("stage");
    assert_eq!(written_again(&rig).await, record);
}

#[test]
fn a_guest_may_use_no_key_that_the_host_does_not_know() {
    let kind = |kind: &str| json!({"apiVersion": "v1", "kind": kind, "plural": "things", "access": ["read"]});
    let rule = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]});
    let good = json!({"name": "a", "version": "1", "primary": kind("A"), "uses": [kind("B")], "extraRules": [rule]});
    Manifest::parse(&good.to_string()).unwrap();
    for (pointer, path, first_key) in [
        ("", "", "name"),
        ("/primary", "primary.", "apiVersion"),
        ("/uses/0", "uses[0].", "apiVersion"),
        ("/extraRules/0", "extraRules[0].", "apiGroups"),
    ] {
        let mut manifest = good.clone();
        manifest.pointer_mut(pointer).unwrap()["later"] = Value::Null;
        let error = Manifest::parse(&manifest.to_string()).unwrap_err().to_string();
        let expected =
            format!(": {path}later: unknown field `later`, expected one of `{first_key}`, ");
        assert!(error.contains(&expected), "{error}");
    }
}

#[test]
fn a_further_input_changes_a_digest_only_when_it_is_used() {
    let text = b"settings: {b: 1, a: [x]}\nnamespaces: [two, one]";
    let config = input::config::parse("plugin.yaml", text).unwrap();
    let digest = |further: Value| {
        config.version_with(Digest::of("code"), serde_json::from_value(further).unwrap()).hex()
    };
    let released = "7d859a0b10ab13f67c5aeb4b5cb7c53a0bb7d4770c92b3fc21da6d8991db6053";
    assert_eq!(digest(json!({})), released);
    assert_eq!(digest(json!({"members": null})), released);

    let frozen = "985dc27578b2f303b1b0e62064be5699b776c5f17fb11a391452e0ddf914a0fe";
    assert_eq!(digest(json!({"members": ["east"]})), frozen);
    assert_eq!(digest(json!({"members": ["east"], "services": null})), frozen);
    assert_ne!(digest(json!({"services": ["east"]})), frozen);
    assert_ne!(digest(json!({"members": []})), released);
}
