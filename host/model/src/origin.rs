//! Ties a child to its primary by name, which outlasts a backup as the uid in its owner reference
//! does not.
//!
//! Stored data: [`marks::PRIMARY`] is `<Kind>.<group>/<name>/<hash>`. The hash covers the plugin and
//! the child's own kind, namespace and name, so the mark means nothing on a copy.

use crate::{
    Access, Action, Digest, Key, Kind, Object, ObjectRef, Owner, PRIMARY, Plan, Program, View,
    Write, fields, marks,
};
use serde_json::{Value, json};

fn identity(kind: &Kind, name: &str) -> String {
    match kind.group() {
        "" => format!("{}/{name}", kind.kind),
        group => format!("{}.{group}/{name}", kind.kind),
    }
}

fn mark(primary: &str, plugin: &str, kind: &Kind, key: &Key) -> String {
    let child = identity(kind, &key.to_string());
    format!("{primary}/{}", &Digest::of(format!("{primary} {plugin} {child}")).hex()[..8])
}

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
        mark(&identity(&program.manifest.kind_at(PRIMARY).kind(), name), &program.name, &kind, key)
    });
    for (name, value) in [(marks::PRIMARY, primary), (marks::FIELDS, fields::record(&child))] {
        if let Some(value) = value {
            child["metadata"]["annotations"][name] = value.into();
        }
    }
    child
}

/// The primary that `child` is marked with, with its kind and name in place of a uid.
pub(crate) fn marked_owner(child: &Object, child_kind: &Kind, marked: &str) -> Option<Owner> {
    let (identity, _) = marked.rsplit_once('/')?;
    let (kind, name) = identity.split_once('/')?;
    (marked == mark(identity, child.label(marks::MANAGED_BY)?, child_kind, &child.key)).then(|| {
        Owner {
            kind: kind.split_once('.').map_or(kind, |(kind, _)| kind).into(),
            name: name.into(),
            uid: identity.into(),
            controller: false,
        }
    })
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
    for (kind, used) in manifest.kinds().enumerate().filter(|(_, used)| used.grants(Access::Own)) {
        let restored = view.owned(kind, &by_name).into_iter().filter(|child| {
            child.restored && child.label(marks::MANAGED_BY) == Some(&program.name)
        });
        writes.extend(restored.map(|child| Write {
            kind,
            target: ObjectRef::new(used.kind(), child.key.clone()),
            before: Some(child),
            action: Action::Rejoin(owner_reference(program, primary).into()),
            doubtful: false,
            status_is_copied: false,
        }));
    }
    (!writes.is_empty()).then(|| Plan { writes, ..Plan::default() })
}
