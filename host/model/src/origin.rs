//! Ties a child to its primary by name, which outlasts a backup as the uid in its owner reference
//! does not.

use crate::marks::{identity, primary_mark};
use crate::{
    Action, Key, Kind, Object, ObjectRef, PRIMARY, Plan, Program, View, Write, fields, marks,
};
use serde_json::{Value, json};

pub(crate) fn owner_reference(program: &Program, primary: &Object) -> Value {
    let kind = program.manifest.kind_at(PRIMARY);
    json!({
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        "name": primary.key.name,
        "uid": primary.uid,
        "controller": true,
        "blockOwnerDeletion": true,
    })
}

/// The name of the last owner of `object` that is of the primary's kind.
pub fn primary_named_by<'a>(object: &'a Value, program: &Program) -> Option<&'a str> {
    let kind = program.manifest.primary.as_ref()?.kind();
    let mut owners = object["metadata"]["ownerReferences"].as_array()?.iter();
    owners.rfind(|owner| Kind::of(owner).is_some_and(|it| it == kind))?["name"].as_str()
}

/// A checked child as it is sent. The marks added here are outside the hash of its content, so
/// that lacking them is no reason to write to a child.
pub fn with_origin(mut child: Value, program: &Program, key: &Key) -> Value {
    let primary = primary_named_by(&child, program).zip(Kind::of(&child)).map(|(name, kind)| {
        let primary = identity(&program.manifest.kind_at(PRIMARY).kind(), name);
        primary_mark(&primary, &program.name, &kind, key)
    });
    for (name, value) in [(marks::PRIMARY, primary), (marks::FIELDS, fields::record(&child))] {
        if let Some(value) = value {
            child["metadata"]["annotations"][name] = value.into();
        }
    }
    child
}

/// The plan that gives a primary's restored children their owner reference, if there are any. It
/// comes before the plugin's own, which would take them for missing or for another's.
pub(crate) fn rejoin(program: &Program, view: &dyn View, primary: &Object) -> Option<Plan> {
    if primary.terminating {
        return None;
    }
    let manifest = &program.manifest;
    let mut by_name = Object::default();
    by_name.key = primary.key.clone();
    by_name.uid = identity(&manifest.kind_at(PRIMARY).kind(), &primary.key.name).into();
    let mut writes = Vec::new();
    for (kind, used) in manifest.owned_kinds() {
        let restored = view.owned(kind, &by_name).into_iter().filter(|child| {
            child.restored && child.label(marks::MANAGED_BY) == Some(&program.name)
        });
        for child in restored {
            let target = ObjectRef::new(used.kind(), child.key.clone());
            let action = Action::Rejoin(owner_reference(program, primary).into());
            writes.push(Write::new(kind, target, Some(child), action));
        }
    }
    (!writes.is_empty()).then(|| Plan { writes, ..Plan::default() })
}
