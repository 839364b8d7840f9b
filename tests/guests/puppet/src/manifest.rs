//! The manifest, and what it says about the kinds that a script names.

use windlass_sdk::{Value, json};

pub fn from_settings(settings: &Value) -> Value {
    let mut manifest = json!({
        "name": "puppet",
        "version": "0.1.0",
        "primary": {
            "apiVersion": "test.windlass.dev/v1", "kind": "Puppet", "plural": "puppets",
            "access": ["status"],
        },
        "uses": [
            {"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": ["read", "own"]},
        ],
    });
    if let (Some(manifest), Some(changes)) =
        (manifest.as_object_mut(), settings["manifest"].as_object())
    {
        if changes.get("primaries").is_some_and(Value::is_array) {
            manifest.remove("primary");
        }
        manifest.extend(changes.clone());
        manifest.retain(|_, value| !value.is_null());
    }
    manifest
}

pub struct KnownKind {
    pub api_version: String,
    pub cluster_scoped: bool,
}

/// A kind that the manifest lacks counts as core and namespaced, so that a script can overreach.
pub fn look_up(manifest: &Value, kind: &str, in_member: bool) -> KnownKind {
    let keys: &[&str] = if in_member { &["memberUses"] } else { &["uses", "primaries"] };
    let listed = keys.iter().filter_map(|key| manifest[key].as_array());
    let entry = listed.flatten().chain([&manifest["primary"]]).find(|entry| entry["kind"] == kind);
    KnownKind {
        api_version: entry.and_then(|entry| entry["apiVersion"].as_str()).unwrap_or("v1").into(),
        cluster_scoped: entry.is_some_and(|entry| entry["clusterScoped"] == true),
    }
}
