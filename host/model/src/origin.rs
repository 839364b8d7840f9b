//! Ties a child to its primary by name, which outlasts a backup as the uid in its owner reference
//! does not.

use crate::marks::{identity, primary_mark};
use crate::{
    Action, Key, Kind, Object, ObjectRef, Plan, Primary, Program, View, Write, fields, marks,
    tracking,
};
use serde_json::{Value, json};

pub(crate) fn owner_reference(program: &Program, primary: &Primary) -> Value {
    let kind = program.manifest.kind_at(primary.kind);
    json!({
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        "name": primary.key.name,
        "uid": primary.uid,
        "controller": true,
        "blockOwnerDeletion": true,
    })
}

/// The [`identity`] of the last owner of `object` that is of a primary kind.
fn primary_named_by(object: &Value, program: &Program) -> Option<String> {
    let is_primary = |kind: &Kind| program.manifest.primaries().iter().any(|it| it.kind() == *kind);
    let mut owners = object["metadata"]["ownerReferences"].as_array()?.iter().rev();
    owners.find_map(|it| Some(identity(&Kind::of(it).filter(is_primary)?, it["name"].as_str()?)))
}

pub fn names_a_primary(object: &Value, program: &Program) -> bool {
    primary_named_by(object, program).is_some()
}

/// A checked child as it is sent. The marks added here are outside the hash of its content, so
/// that lacking them is no reason to write to a child.
pub fn with_origin(mut child: Value, program: &Program, key: &Key) -> Value {
    let primary = primary_named_by(&child, program)
        .zip(Kind::of(&child))
        .map(|(primary, kind)| primary_mark(&primary, &program.name, &kind, key));
    for (name, value) in [(marks::PRIMARY, primary), (marks::FIELDS, fields::record(&child))] {
        if let Some(value) = value {
            child["metadata"]["annotations"][name] = value.into();
        }
    }
    child
}

/// The plan that ties to a primary its restored children, and those retained from a predecessor of
/// its name, if there are any. It comes before the plugin's own, which would take them for missing
/// or for another's.
pub(crate) fn rejoin(program: &Program, view: &dyn View, primary: &Primary) -> Option<Plan> {
    if primary.terminating {
        return None;
    }
    let name = identity(&program.manifest.kind_at(primary.kind).kind(), &primary.key.name);
    let children_of = |kind, stand_in: &str| {
        let mut owner = Object::default();
        (owner.key, owner.uid) = (primary.key.clone(), stand_in.into());
        view.owned(kind, &owner).into_iter()
    };
    let is_restored =
        |child: &Object| child.restored && child.label(marks::MANAGED_BY) == Some(&program.name);
    let is_predecessors = |child: &Object| {
        let owner = child.controller().filter(|it| it.uid != primary.uid && !child.terminating);
        owner.and_then(|owner| owner.tracked.as_deref()).is_some_and(|by| program.is(by))
    };
    let mut writes = Vec::new();
    for (kind, used) in program.manifest.owned_kinds() {
        let target = |child: &Object| ObjectRef::new(used.kind(), child.key.clone());
        for child in children_of(kind, &name).filter(|child| is_restored(child)) {
            let action = Action::Rejoin(owner_reference(program, primary).into());
            writes.push(Write::new(kind, target(&child), Some(child), action));
        }
        let successors = used.retain.then(|| marks::successors(&name, &primary.key.namespace));
        let retained = successors.iter().flat_map(|stand_in| children_of(kind, stand_in));
        for child in retained.filter(|child| is_predecessors(child)) {
            let mark = tracking::mark(program, primary, &target(&child));
            let patch = json!({"metadata": {"annotations": {marks::OWNER: mark}}});
            writes.push(Write::new(kind, target(&child), Some(child), Action::Patch(patch.into())));
        }
    }
    (!writes.is_empty()).then(|| Plan { writes, ..Plan::default() })
}
