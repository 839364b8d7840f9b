//! Ties a child to its primary by name, which outlasts a backup as the uid in its owner reference
//! does not.

use crate::marks::{identity, primary_mark};
use crate::{
    Action, Kind, KindUse, Object, ObjectRef, Ownership, Plan, Primary, Program, View, Write,
    fields, marks, tracking,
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
pub fn with_origin(mut child: Value, program: &Program, target: &ObjectRef) -> Value {
    let primary = primary_named_by(&child, program)
        .zip(Kind::of(&child))
        .map(|(primary, kind)| primary_mark(&primary, &program.name, &kind, &target.key));
    let member = Some(target.cluster.to_string()).filter(|name| !name.is_empty());
    let fields = fields::record(&child);
    for (name, value) in
        [(marks::PRIMARY, primary), (marks::FIELDS, fields), (marks::MEMBER, member)]
    {
        if let Some(value) = value {
            child["metadata"]["annotations"][name] = value.into();
        }
    }
    child
}

/// The plan that ties a primary's children to it as the manifest has it, if any are not: restored
/// ones, those retained from a predecessor of its name, and those of a kind that has gained or lost
/// `tracked` or `retain`. It comes before the plugin's own, which may only `keep` them.
pub(crate) fn rejoin(program: &Program, view: &dyn View, primary: &Primary) -> Option<Plan> {
    if primary.terminating {
        return None;
    }
    let mut writes = rejoin_in(program, view, primary);
    if program.manifest.member_uses.iter().any(|used| used.retain) {
        writes
            .extend(view.ready_members().flat_map(|member| rejoin_in(program, &*member, primary)));
    }
    let is_tracked = |write: &Write| program.manifest.kind_at(write.kind).needs_clean_up();
    if writes.iter().any(is_tracked) && !primary.has_tracking_finalizer(program) {
        writes.splice(0..0, tracking::finalizer_write(program, primary, true));
    }
    (!writes.is_empty()).then(|| Plan { writes, ..Plan::default() })
}

fn rejoin_in(program: &Program, view: &dyn View, primary: &Primary) -> Vec<Write> {
    let name = identity(&program.manifest.kind_at(primary.kind).kind(), &primary.key.name);
    let stand_in = |uid: String| {
        let mut owner = Object::default();
        (owner.key, owner.uid) = (primary.key.clone(), uid.into());
        owner
    };
    let (namesake, by_name) =
        (stand_in(marks::successors(&name, &primary.key.namespace)), stand_in(name));
    let mut writes = Vec::new();
    for (kind, used) in program.manifest.owned_kinds_in(view.cluster()) {
        let target =
            |child: &Object| ObjectRef::new(used.kind(), child.key.clone()).within(view.cluster());
        for child in view.owned(kind, &by_name) {
            if child.restored
                && !used.in_members
                && child.label(marks::MANAGED_BY) == Some(&program.name)
            {
                let action = Action::Rejoin(owner_reference(program, primary).into());
                writes.push(Write::new(kind, target(&child), Some(child), action));
            }
        }
        let by_reference =
            used.marks_owner().then(|| view.owned(kind, primary)).into_iter().flatten();
        let by_reference =
            by_reference.filter(|it| it.controller().is_some_and(|it| it.tracked.is_none()));
        for child in view.owned(kind, &namesake).into_iter().chain(by_reference) {
            if let Some(patch) = retie(program, used, primary, &child, &target(&child)) {
                writes.push(Write::new(
                    kind,
                    target(&child),
                    Some(child),
                    Action::Patch(patch.into()),
                ));
            }
        }
    }
    writes
}

/// The patch that ties the child to the primary as its kind has it, if it needs one.
fn retie(
    program: &Program,
    used: &KindUse,
    primary: &Primary,
    child: &Object,
    target: &ObjectRef,
) -> Option<Value> {
    let owner = child.controller().filter(|_| !child.terminating)?;
    let is_ours = Ownership::of(child, program, primary) == Ownership::Ours;
    let is_beside = primary.key.namespace().is_some_and(|home| child.key.namespace == home);
    let is_due = match (&owner.tracked, used.marks_owner()) {
        (None, marks_owner) => is_ours && marks_owner,
        (Some(tracker), true) => !is_ours && used.retain && is_beside && program.is(tracker),
        (Some(_), false) => is_ours && (is_beside || primary.key.namespace().is_none()),
    };
    let mut owners = is_due.then(|| child.value()["metadata"]["ownerReferences"].take())?;
    let mut owners = owners.as_array_mut().map(std::mem::take).unwrap_or_default();
    owners.retain(|owner| owner["uid"] != *primary.uid);
    owners.extend((!used.marks_owner()).then(|| owner_reference(program, primary)));
    let mark = used.marks_owner().then(|| tracking::mark(program, primary, target));
    let owners = Some(owners).filter(|owners| !owners.is_empty());
    Some(json!({"metadata": {"annotations": {marks::OWNER: mark}, "ownerReferences": owners}}))
}
