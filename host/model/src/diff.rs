//! What a write changes, field by field, fit to show: Secret data is masked.

use crate::redact::{MASK, mask_secret};
use crate::text::member_path;
use crate::{Redactor, Write, marks};
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// Such as `spec.ports[0].port` or `metadata.labels["app.kubernetes.io/name"]`.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

/// The target before and after the write, masked, and without the host's own annotations.
pub fn sides(write: &Write, redactor: &Redactor) -> (Option<Value>, Option<Value>) {
    let (mut before, mut after) =
        (write.before.as_ref().map(|object| object.value()), write.after());
    if let Some(after) = &mut after {
        let was = |key: &str| before.as_ref().and_then(|before| before["data"].get(key));
        mask_secret(after, |key, value| {
            if was(key).is_some_and(|was| was != value) { "(secret, changed)" } else { MASK }.into()
        });
    }
    if let Some(before) = &mut before {
        mask_secret(before, |_, _| MASK.into());
    }
    for side in [&mut before, &mut after].into_iter().flatten() {
        redactor.value(side);
        drop_bookkeeping(side);
    }
    (before, after)
}

fn drop_bookkeeping(object: &mut Value) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else {
        return;
    };
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|key, _| !marks::BOOKKEEPING.contains(&key.as_str()));
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
}

/// The fields that differ, in order of path.
pub fn fields(before: Option<&Value>, after: Option<&Value>) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    walk(String::new(), before, after, &mut changes);
    changes
}

fn walk(
    path: String,
    before: Option<&Value>,
    after: Option<&Value>,
    changes: &mut Vec<FieldChange>,
) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            for key in before.keys().chain(after.keys()).collect::<std::collections::BTreeSet<_>>()
            {
                walk(member_path(&path, key), before.get(key), after.get(key), changes);
            }
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) => {
            for index in 0..before.len().max(after.len()) {
                walk(format!("{path}[{index}]"), before.get(index), after.get(index), changes);
            }
        }
        _ => changes.push(FieldChange { path, before: before.cloned(), after: after.cloned() }),
    }
}
