//! Objects as a recording holds them, with the `managedFields` that the host decides by.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use windlass_input as input;
use windlass_model::{Decision, Kind, Object, marks};

use super::selection;
use crate::values::items;

pub(super) fn check_objects(objects: input::Node) -> Result<(), input::Error> {
    let check = |it: input::Node| Object::from_value(it.value()).map_err(|error| it.error(error));
    objects.items().try_for_each(|object| check(object).map(drop))
}

pub(super) fn stored(objects: &[Value]) -> Result<Vec<(Kind, Arc<Object>)>> {
    let stored = |value| {
        let kind = Kind::of(value).context("an object has no kind")?;
        Ok((kind, Arc::new(Object::from_value(value)?)))
    };
    objects.iter().map(stored).collect()
}

pub(super) fn with_managers(object: &Object, decision: &Decision) -> Value {
    let mut value = with_held_fields(object, decision);
    if let Some(entry) = finalizers_manager(object, decision) {
        let entries = items(&value["metadata"]["managedFields"]).iter().cloned();
        value["metadata"]["managedFields"] = entries.chain([entry]).collect();
    }
    value
}

/// The `managedFields` entry that says who put the finalizers on this object, where that decides
/// whether the plugin is called. It may block.
pub(crate) fn finalizers_manager(object: &Object, decision: &Decision) -> Option<Value> {
    decision.primary.as_ref().filter(|primary| primary.uid == object.uid)?;
    let manager = match selection::has_own_finalizer(decision)? {
        true => marks::direct_manager(&decision.program.name),
        false => "another-controller".to_owned(),
    };
    let fields = json!({"f:metadata": {"f:finalizers": {}}});
    Some(json!({
        "manager": manager, "operation": "Update", "fieldsType": "FieldsV1", "fieldsV1": fields,
    }))
}

/// The object with the `managedFields` entries by which the host tells drift, orphans and a restore.
fn with_held_fields(object: &Object, decision: &Decision) -> Value {
    let is_orphan = decision.primary.as_ref().is_some_and(|it| object.was_orphaned_by(&it.uid));
    let creator = object.created_by.as_deref().or(is_orphan.then_some(&*decision.program.name));
    let mut value = object.value();
    if object.restored {
        let mark = json!({"f:metadata": {"f:annotations": {format!("f:{}", marks::PRIMARY): {}}}});
        let entry = json!({
            "manager": "restore", "operation": "Update", "fieldsType": "FieldsV1", "fieldsV1": mark,
        });
        value["metadata"]["managedFields"] = json!([entry]);
    } else if let (Some(plugin), None) = (creator, &object.held_fields) {
        let entry = json!({"manager": marks::dependent_manager(plugin), "operation": "Update"});
        value["metadata"]["managedFields"] = json!([entry]);
    } else if let Some(held) = &object.held_fields {
        let operations = [("Apply", &held.applied), ("Update", &held.updated)];
        let entries = operations.into_iter().filter_map(|(operation, fields)| {
            let fields: Value = serde_json::from_str(fields.as_ref()?).ok()?;
            Some(json!({
                "manager": marks::child_manager(&held.plugin),
                "operation": operation,
                "fieldsType": "FieldsV1",
                "fieldsV1": fields,
            }))
        });
        value["metadata"]["managedFields"] = entries.collect();
    }
    value
}
