//! What a decision read, as objects that a scenario can apply.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use windlass_model::{Decision, Kind, Object};

use super::namespaces;
use crate::memory::INITIAL_NAMESPACES;
use crate::recording::finalizers_manager;

/// Keeps an object that was waiting out its grace period from going at once.
const STAND_IN_FINALIZER: &str = "windlass.dev/recorded-as-terminating";

/// The objects to apply, by cluster.
pub(super) type Inputs = BTreeMap<String, Vec<Value>>;

pub(super) fn of(decision: &Decision) -> Inputs {
    let clusters = decision.view.members().iter().map(|member| member.name.as_str()).chain([""]);
    clusters.map(|cluster| (cluster.to_owned(), in_cluster(decision, cluster))).collect()
}

/// Owners come before what they own, and references to owners that were not read are left out:
/// otherwise the garbage collector would take the object.
fn in_cluster(decision: &Decision, cluster: &str) -> Vec<Value> {
    let mut waiting: Vec<_> =
        decision.inputs_in(cluster).into_iter().map(|(_, object)| object).collect();
    let known: BTreeSet<Box<str>> = waiting.iter().map(|object| object.uid.clone()).collect();
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let later: BTreeSet<&str> = waiting.iter().map(|object| &*object.uid).collect();
        let next = waiting
            .iter()
            .position(|object| object.owners.iter().all(|owner| !later.contains(&*owner.uid)));
        let object = waiting.remove(next.unwrap_or(0));
        let mut input = fixture(&object, &known);
        if let Some(entry) = finalizers_manager(&object, decision) {
            input["metadata"]["managedFields"] = json!([entry]);
        }
        ordered.push(input);
    }
    // A Namespace that is applied after its objects could no longer be given its uid.
    ordered.sort_by_key(|it| {
        !Kind::of(it).is_some_and(|kind| {
            kind.is_namespace() && it["metadata"]["ownerReferences"][0].is_null()
        })
    });
    if !cluster.is_empty() {
        return ordered;
    }
    [namespaces::stand_ins(decision, &ordered), ordered].concat()
}

fn fixture(object: &Object, known: &BTreeSet<Box<str>>) -> Value {
    let mut value = object.value();
    let is_namespace = Kind::of(&value).is_some_and(|kind| kind.is_namespace());
    if let Some(metadata) = value["metadata"].as_object_mut() {
        // It exists already, under another.
        if is_namespace && INITIAL_NAMESPACES.contains(&object.key.name.as_str()) {
            metadata.remove("uid");
        }
        metadata.retain(|field, _| {
            !["resourceVersion", "selfLink", "deletionGracePeriodSeconds"].contains(&field.as_str())
        });
        if let Some(Value::Array(owners)) = metadata.get_mut("ownerReferences") {
            owners.retain(|owner| owner["uid"].as_str().is_some_and(|uid| known.contains(uid)));
        }
        if object.terminating && object.finalizers.is_empty() {
            metadata.insert("finalizers".into(), json!([STAND_IN_FINALIZER]));
        }
    }
    value
}
