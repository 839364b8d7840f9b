//! The cache, its indexes and members' Secrets. The harness and the end-to-end tests drive the watches.

mod cache;
mod member_secrets;

use serde_json::{Value, json};
use std::sync::Arc;
use windlass_model::{Kind, Object};

/// An object in `shop`, with more of its metadata.
fn object(name: &str, uid: &str, resource_version: u64, mut metadata: Value) -> Arc<Object> {
    for (key, value) in [
        ("name", name),
        ("uid", uid),
        ("resourceVersion", &resource_version.to_string()),
        ("namespace", "shop"),
    ] {
        metadata.as_object_mut().unwrap().entry(key).or_insert(value.into());
    }
    Arc::new(
        Object::parse(&json!({"metadata": metadata}).to_string(), &Kind::new("v1", "Pod")).unwrap(),
    )
}
