//! CRDs that accept any field, since a recording has no schemas.

use serde_json::Value;
use windlass_model::{Decision, KindIndex, KindUse};

use super::inputs::Inputs;
use crate::memory::{is_built_in, stand_in_crd};
use crate::values::metadata_text;

pub(super) struct Crds<'a> {
    decision: &'a Decision,
    inputs: &'a Inputs,
    /// The scenario's `crds`, which the hub and every member start with.
    pub shared: Vec<Value>,
}

impl<'a> Crds<'a> {
    pub fn of(decision: &'a Decision, inputs: &'a Inputs) -> Self {
        let mut crds = Self { decision, inputs, shared: Vec::new() };
        let manifest = &decision.program.manifest;
        let is_absent_in_hub = |used: &KindUse| {
            manifest.find(&used.kind()).is_some_and(|(index, _)| !decision.view.serves(index))
        };
        for (index, used) in manifest.all_kinds().enumerate() {
            if !is_built_in(&used.kind()) && !is_absent_in_hub(used) {
                let crd = crds.stand_in(index, used);
                match crds.shared.iter_mut().find(|it| used.in_members && name(it) == name(&crd)) {
                    Some(of_hub) => widen(of_hub, &crd["spec"]["versions"][0]),
                    None => crds.shared.push(crd),
                }
            }
        }
        crds
    }

    /// The CRDs that a member needs beside the shared ones, and the names of those that it lacks.
    pub fn differences_in(&self, member: &str) -> (Vec<Value>, Vec<String>) {
        let (view, mut added, mut lacking) = (self.decision.view.member(member), vec![], vec![]);
        let kinds = self.decision.program.manifest.kinds_in(member);
        for (index, used) in kinds.filter(|(_, used)| !is_built_in(&used.kind())) {
            let crd = self.stand_in(index, used);
            let is_shared = self.shared.iter().any(|shared| name(shared) == name(&crd));
            match (view.as_ref().is_none_or(|view| view.serves(index)), is_shared) {
                (true, false) => added.push(crd),
                (false, true) => lacking.push(format!("CustomResourceDefinition/{}", name(&crd))),
                _ => {}
            }
        }
        (added, lacking)
    }

    fn stand_in(&self, index: KindIndex, used: &KindUse) -> Value {
        let is_primary = self.decision.program.manifest.is_primary(index);
        stand_in_crd(used, is_primary, self.inputs.values().flatten())
    }
}

fn name(crd: &Value) -> &str {
    metadata_text(crd, "name")
}

/// Adds what the members need of a kind to the CRD that the hub needs.
fn widen(crd: &mut Value, version: &Value) {
    let Value::Array(versions) = &mut crd["spec"]["versions"] else { return };
    let mut version = version.clone();
    let Some(same) = versions.iter_mut().find(|it| it["name"] == version["name"]) else {
        version["storage"] = false.into();
        return versions.push(version);
    };
    if let (Some(ours), Some(Value::Array(both))) =
        (same["selectableFields"].as_array(), version.get_mut("selectableFields"))
    {
        both.retain(|field| !ours.contains(field));
        both.extend(ours.iter().cloned());
    }
    json_patch::merge(same, &version);
}
