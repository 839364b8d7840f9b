//! The request that carries each kind of write, with its precondition.

use serde_json::{Value, json};
use windlass_cluster::{Request, Verb};
use windlass_model::{
    Action, Body, Object, Program, Write, fields, finalizers_with, marks, primary_named_by,
    with_origin,
};

/// An apply with this resourceVersion creates, and conflicts if the object exists.
const CREATE_ONLY: &str = "1";

/// `patch`, made to fail unless the object is still `current`.
pub(super) fn provided(mut patch: Value, current: &Object) -> Value {
    patch["metadata"]["resourceVersion"] = current.resource_version.to_string().into();
    patch
}

/// A request about a child, under the manager that holds its fields.
pub(super) fn about_child(program: &Program, write: &Write, verb: Verb) -> Request {
    let resource = program.manifest.kind_at(write.kind).resource();
    Request {
        manager: marks::child_manager(&program.name),
        ..Request::new(resource, write.target.key.clone(), verb)
    }
}

/// `current` is the target as the call saw it, or as the plan's last write to it left it. There is
/// no request for a write whose target is gone.
pub fn for_write(program: &Program, write: &Write, current: Option<&Object>) -> Option<Request> {
    let child = |verb| about_child(program, write, verb);
    let direct = |verb| Request { manager: marks::direct_manager(&program.name), ..child(verb) };
    let marked = |object: &Body| with_origin(object.value(), program, &write.target.key);
    Some(match (&write.action, current) {
        // A create costs the server less than an apply, but it records a built-in object's fields
        // only after defaulting them and dropping zero values, which would hide what was set.
        (Action::CreateChild(object), _) if write.target.kind.may_be_built_in() => {
            let mut object = marked(object);
            object["metadata"]["resourceVersion"] = CREATE_ONLY.into();
            child(Verb::Apply(object))
        }
        // An apply refuses unknown fields too, so the first version of a child gets no grace.
        (Action::CreateChild(object), _) => {
            Request { strict: true, ..child(Verb::Create(marked(object))) }
        }
        (Action::Create(object), _) => match object.value() {
            object if primary_named_by(&object, program).is_some() => Request {
                manager: marks::dependent_manager(&program.name),
                ..child(Verb::Create(object))
            },
            object => direct(Verb::Create(object)),
        },
        (Action::UpdateChild(object), Some(current)) => {
            let object = marked(object);
            if let Some(patch) = fields::changed_scalars(&program.name, current, &object) {
                return Some(child(Verb::MergePatch(provided(patch, current))));
            }
            let mut object = provided(object, current);
            // Without the uid, an apply would bring back an object that has been deleted.
            object["metadata"]["uid"] = json!(current.uid);
            child(Verb::Apply(object))
        }
        (Action::Rejoin(_), Some(current)) => {
            let owners = write.after()?["metadata"]["ownerReferences"].take();
            let patch = json!({"metadata": {"ownerReferences": owners}});
            child(Verb::MergePatch(provided(patch, current)))
        }
        // The server would drop a field that the schema lacks, and report success.
        (Action::Patch(patch), Some(current)) => {
            Request { strict: true, ..direct(Verb::MergePatch(provided(patch.value(), current))) }
        }
        (Action::Delete, Some(current)) => direct(Verb::Delete {
            uid: Some(current.uid.to_string()),
            resource_version: Some(current.resource_version),
        }),
        (Action::Status(status), Some(current)) => {
            let version = current.resource_version.to_string();
            let patch = json!([
                {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
                {"op": "add", "path": "/status", "value": status.value()},
            ]);
            Request {
                status: program.manifest.kind_at(write.kind).has_status_subresource(),
                ..direct(Verb::JsonPatch(patch))
            }
        }
        (Action::Finalizer { name, held }, Some(current)) => {
            let finalizers = finalizers_with(&current.finalizers, name, *held);
            let patch = json!({"metadata": {"finalizers": finalizers}});
            direct(Verb::MergePatch(provided(patch, current)))
        }
        (Action::NameConflict(_), _) | (_, None) => return None,
    })
}

/// An apply of no field, after which the server has `managedFields` for an object that had none.
pub(super) fn empty_apply(program: &Program, write: &Write, live: &Object) -> Request {
    let kind = &write.target.kind;
    let mut object =
        json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": live.key});
    object["metadata"]["uid"] = json!(live.uid);
    about_child(program, write, Verb::Apply(provided(object, live)))
}

/// A merge patch replaces a list whole, so it names every owner.
pub(super) fn in_place_of_apply(patch: Value, live: &Object, child: &Value) -> Verb {
    let mut patch = provided(patch, live);
    patch["metadata"]["ownerReferences"] = joint_owners(&live.value(), child);
    Verb::MergePatch(patch)
}

/// The metadata that makes `live` the primary's child and brings it into the plugin's watch.
pub(super) fn adoption(live: &Value, child: &Value) -> Value {
    let owners = joint_owners(live, child);
    json!({"metadata": {"labels": child["metadata"]["labels"], "ownerReferences": owners}})
}

fn joint_owners(live: &Value, child: &Value) -> Value {
    let owners = |object: &Value| {
        object["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default()
    };
    let ours = owners(child);
    let others =
        owners(live).into_iter().filter(|owner| !ours.iter().any(|own| own["uid"] == owner["uid"]));
    others.chain(ours.iter().cloned()).collect()
}
