//! What a write changes, field by field, fit to show: Secret data is masked.

use crate::lists::{by_name, counterparts};
use crate::redact::{MASK, mask_secret};
use crate::text::member_path;
use crate::{Redactor, Write, marks};
use serde::Serialize;
use serde_json::{Map, Value, json};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// Such as `spec.ports[0].port` or `metadata.labels["app.kubernetes.io/name"]`.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

/// An object before and after a write.
pub type Sides = (Option<Value>, Option<Value>);

/// The write's sides as far as the cache tells, [`masked`].
pub fn sides(write: &Write, redactor: &Redactor) -> Sides {
    masked(write.sides(), redactor)
}

/// Without Secret data, and without the host's own annotations.
pub fn masked((mut before, mut after): Sides, redactor: &Redactor) -> Sides {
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

/// Whether they differ in nothing but the host's own annotations.
pub fn same_content(sides: &Sides) -> bool {
    let (Some(Value::Object(before)), Some(Value::Object(after))) = sides else { return false };
    let metadata = |object: &Map<String, Value>| {
        let mut only = json!({"metadata": object.get("metadata")});
        drop_bookkeeping(&mut only);
        only
    };
    before.len() == after.len()
        && before.iter().all(|(key, was)| key == "metadata" || after.get(key) == Some(was))
        && metadata(before) == metadata(after)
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
        // An item that comes or goes is no change to those behind it.
        (Some(Value::Array(before)), Some(Value::Array(after)))
            if before.len() != after.len()
                && counterparts(after, before).into_iter().flatten().is_sorted() =>
        {
            let kept = counterparts(before, after);
            for (index, item) in before.iter().enumerate().filter(|(at, _)| kept[*at].is_none()) {
                walk(format!("{path}[{index}]"), Some(item), None, changes);
            }
            for (index, was) in counterparts(after, before).into_iter().enumerate() {
                walk(
                    format!("{path}[{index}]"),
                    was.map(|at| &before[at]),
                    after.get(index),
                    changes,
                );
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

/// The paths of what `before` loses: whatever `stored` lacks, and whatever `sent` leaves out and
/// the server gives another value. An item goes by its name, as in `spec.containers[name=proxy]`.
pub(crate) fn removed(before: &Value, sent: &Value, stored: &Value) -> Vec<String> {
    let (mut before, mut paths) = (before.clone(), Vec::new());
    drop_bookkeeping(&mut before);
    find_removed(String::new(), &before, sent, stored, &mut paths);
    paths
}

fn find_removed(
    path: String,
    before: &Value,
    sent: &Value,
    stored: &Value,
    paths: &mut Vec<String>,
) {
    let is_gone = sent.is_null() || stored.is_null();
    // These have a name for each entry, which says more than the map's.
    let is_open_map = ["data", "metadata.labels", "metadata.annotations"].contains(&path.as_str());
    match before {
        _ if before == stored || before.is_null() => {}
        Value::Object(members) if !stored.is_null() || is_open_map => {
            for (key, was) in members {
                find_removed(member_path(&path, key), was, &sent[key], &stored[key], paths);
            }
        }
        Value::Array(items) if !is_gone => {
            let [sent, stored] =
                [sent, stored].map(|list| list.as_array().map_or(&[][..], Vec::as_slice));
            let is_named = by_name(items).and(by_name(stored)).is_some();
            let pairs = counterparts(items, sent).into_iter().zip(counterparts(items, stored));
            for (index, (item, (asked, kept))) in items.iter().zip(pairs).enumerate() {
                let path = match item["name"].as_str() {
                    Some(name) if is_named => format!("{path}[name={name}]"),
                    _ => format!("{path}[{index}]"),
                };
                let kept = kept.filter(|_| is_named || stored.len() >= items.len());
                match kept {
                    _ if !is_named && stored.contains(item) => {}
                    Some(at) => {
                        let asked = asked.map_or(&stored[at], |asked| &sent[asked]);
                        find_removed(path, item, asked, &stored[at], paths)
                    }
                    None => paths.push(path),
                }
            }
        }
        _ if is_gone => paths.push(path),
        _ => {}
    }
}
