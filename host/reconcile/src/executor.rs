//! How each kind of write is sent: what guards it, its request, and what the reply means.

mod managers;
mod recovery;
mod repair;
mod writer;

pub(crate) use writer::{WriteLog, Writer};

use crate::Reconciler;
use crate::failure::WriteError;
use serde_json::{Value, json};
use std::sync::Arc;
use windlass_cluster::{ApiError, Cluster, Request, Verb};
use windlass_model::{
    Action, Body, Object, Program, Write, fields, finalizers_with, marks, primary_named_by,
    with_origin,
};
use writer::{about_child, provided};

/// An apply with this resourceVersion creates, and conflicts if the object exists.
const CREATE_ONLY: &str = "1";

/// After a conflict, the cache has been brought up to date.
pub(crate) async fn send(mut writer: Writer<'_>) -> Result<(), WriteError> {
    match execute(&mut writer).await {
        Err(WriteError::Api(error)) => Err(recovery::recover(&mut writer, error).await),
        result => result,
    }
}

async fn execute(writer: &mut Writer<'_>) -> Result<(), WriteError> {
    guard_primary(writer).await?;
    guard_status(writer).await?;
    if let Some(live) = writer.current.clone()
        && is_needless(writer, &live).await
    {
        writer.skip(&live);
        return Ok(());
    }
    let is_newer = |after: &Object, live: &Object| after.resource_version > live.resource_version;
    match (&writer.write.action, writer.current.clone()) {
        (Action::NameConflict(message), _) => Err(WriteError::NameConflict(message.clone())),
        (Action::CreateChild(_) | Action::Create(_), _) => create(writer).await,
        (_, None) => Err(WriteError::Conflict),
        (Action::UpdateChild(child), Some(live)) => update_child(writer, child, live).await,
        (Action::Rejoin(_), _) => rejoin(writer).await,
        (Action::Status(_) | Action::Finalizer { held: true, .. }, _) => {
            change(writer, |_| true).await
        }
        // A reply that shows no newly terminating object means that it is gone.
        (Action::Delete, Some(live)) => {
            change(writer, |after| after.terminating && is_newer(after, &live)).await
        }
        // Releasing the last finalizer is answered with the object as it was.
        (Action::Finalizer { held: false, .. }, Some(live)) => {
            change(writer, |after| !after.terminating || is_newer(after, &live)).await
        }
        // So is a patch that takes it, though with the patch applied.
        (Action::Patch(_), Some(live)) => {
            let took_last = |it: &Object| it.finalizers.is_empty() && !live.finalizers.is_empty();
            change(writer, |it| !it.terminating || is_newer(it, &live) || !took_last(it)).await
        }
    }
}

async fn create(writer: &mut Writer<'_>) -> Result<(), WriteError> {
    let written = writer.account.write(request(writer)?).await?;
    writer.accept_as_watched(written)
}

async fn update_child(
    writer: &mut Writer<'_>,
    body: &Body,
    live: Arc<Object>,
) -> Result<(), WriteError> {
    let (program, write) = (writer.program, writer.write);
    let child = marked(program, write, body);
    let live = managers::take_over_fields(writer, &child, live).await?;
    let written = match writer.account.write(update_request(program, write, child, &live)).await {
        Err(error) if repair::may_help(&error) => {
            repair::repair(writer, &marked(program, write, body), &live, error).await?
        }
        written => written?,
    };
    writer.accept_as_watched(written)
}

async fn rejoin(writer: &mut Writer<'_>) -> Result<(), WriteError> {
    let mut request = request(writer)?;
    managers::clear_signs_of_restore(writer, &mut request).await?;
    let written = writer.account.write(request).await?;
    writer.accept(written, |_| true)
}

/// `remains` tells whether the object in the reply still exists.
async fn change(
    writer: &mut Writer<'_>,
    remains: impl Fn(&Object) -> bool,
) -> Result<(), WriteError> {
    let written = writer.account.write(request(writer)?).await?;
    writer.accept(written, remains)
}

fn request(writer: &Writer) -> Result<Request, WriteError> {
    for_write(writer.program, writer.write, writer.current.as_deref()).ok_or(WriteError::Conflict)
}

/// `current` is the target as the call saw it, or as the plan's last write to it left it. There is
/// no request for a write whose target is gone.
fn for_write(program: &Program, write: &Write, current: Option<&Object>) -> Option<Request> {
    let child = |verb| about_child(program, write, verb);
    let direct = |verb| Request { manager: marks::direct_manager(&program.name), ..child(verb) };
    Some(match (&write.action, current) {
        // A create costs the server less than an apply, but it records a built-in object's fields
        // only after defaulting them and dropping zero values, which would hide what was set.
        (Action::CreateChild(object), _) if write.target.kind.may_be_built_in() => {
            let mut object = marked(program, write, object);
            object["metadata"]["resourceVersion"] = CREATE_ONLY.into();
            child(Verb::Apply(object))
        }
        // An apply refuses unknown fields too, so the first version of a child gets no grace.
        (Action::CreateChild(object), _) => {
            Request { strict: true, ..child(Verb::Create(marked(program, write, object))) }
        }
        (Action::Create(object), _) => match object.value() {
            object if primary_named_by(&object, program).is_some() => Request {
                manager: marks::dependent_manager(&program.name),
                ..child(Verb::Create(object))
            },
            object => direct(Verb::Create(object)),
        },
        (Action::UpdateChild(object), Some(current)) => {
            update_request(program, write, marked(program, write, object), current)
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

fn marked(program: &Program, write: &Write, child: &Body) -> Value {
    with_origin(child.value(), program, &write.target.key)
}

fn update_request(program: &Program, write: &Write, mut child: Value, live: &Object) -> Request {
    if let Some(patch) = fields::changed_scalars(&program.name, live, &child) {
        return about_child(program, write, Verb::MergePatch(provided(patch, live)));
    }
    // Without the uid, an apply would bring back an object that has been deleted.
    child["metadata"]["uid"] = json!(live.uid);
    about_child(program, write, Verb::Apply(provided(child, live)))
}

/// Stops a write that would be wrong had the primary been deleted since the call saw it, which no
/// precondition covers. Its children's watch may be ahead of its own, so the garbage collector's
/// work can pass for drift.
async fn guard_primary(writer: &mut Writer<'_>) -> Result<(), WriteError> {
    let Writer { program, decision, write, job, .. } = *writer;
    let Some(primary) = &decision.primary else { return Ok(()) };
    let live = write.before.as_deref();
    let depends_on_primary = match &write.action {
        Action::CreateChild(_) | Action::Create(_) => write.action.creates_for(primary),
        Action::Delete => live.is_some_and(|live| {
            live.is_owned_by(&primary.uid)
                || live.created_by.is_some()
                || live.applied_by() == Some(&program.name)
        }),
        Action::UpdateChild(_) | Action::Rejoin(_) | Action::NameConflict(_) => {
            live.is_some_and(|live| live.controller().is_none())
        }
        Action::Patch(_) | Action::Status(_) | Action::Finalizer { .. } => false,
    };
    // The request is spared on first creates; a needless one is collected, and not repeated.
    let trusts_cache = (live.is_none() && job.primary_is_fresh) || writer.log.primary_is_confirmed;
    if !depends_on_primary || (trusts_cache && writer.cache_confirms(primary)) {
        return Ok(());
    }
    writer.confirm_primary(primary).await
}

/// Whether the write sets a status that the server would ignore.
async fn status_is_ignored(account: &dyn Cluster, write: &Write) -> Result<bool, ApiError> {
    Ok(write.sets_status_inline()
        && account.discover(&write.target.kind).await?.is_some_and(|it| it.status_subresource))
}

async fn guard_status(writer: &Writer<'_>) -> Result<(), WriteError> {
    if !status_is_ignored(writer.account, writer.write).await? {
        return Ok(());
    }
    Err(WriteError::NoEffect(format!(
        "it sets the status, which the server would ignore, as {} has the status subresource; \
         leave the status out, or use set-status if it is the primary's",
        writer.write.target.kind.kind
    )))
}

/// Whether the server would turn the write into what it has already. That is remembered from the
/// last write; a doubtful one that may have been settled by an earlier host is tried dry.
async fn is_needless(writer: &Writer<'_>, live: &Object) -> bool {
    let (write, settled) = (writer.write, writer.job.settled.as_ref());
    let settled_at = settled.and_then(|settled| settled.get(&writer.fingerprint));
    if settled_at == Some(&live.resource_version) {
        return true;
    }
    let worth_asking = write.doubtful && (settled.is_none() || settled_at.is_some());
    let Some(Ok(request)) = worth_asking.then(|| request(writer)) else { return false };
    let tried = writer.account.write(Request { dry_run: true, ..request }).await;
    tried.is_ok_and(|tried| tried.object.is_some_and(|it| write.leaves_unchanged(live, &it)))
}

#[derive(Debug, PartialEq, Eq)]
pub enum DryRun {
    Accepted,
    Refused,
    Unclear,
}

/// What would become of these writes, going by dry runs of the first `most`.
pub async fn dry_run(version: &Reconciler, writes: Vec<&Write>, most: usize) -> DryRun {
    if writes.iter().any(|write| matches!(write.action, Action::NameConflict(_))) {
        return DryRun::Refused;
    }
    for write in writes.into_iter().take(most) {
        let Some(request) = for_write(&version.program, write, write.before.as_deref()) else {
            continue;
        };
        if status_is_ignored(&*version.account, write).await == Ok(true) {
            return DryRun::Refused;
        }
        let tried = version.account.write(Request { dry_run: true, ..request }).await;
        match tried.map(|tried| tried.object.and_then(|it| write.discarded_field(&it))) {
            Ok(None) => {}
            // The object is another's: the host does not see those of a kind that it only owns.
            Err(error) if error.is_conflict() && write.before.is_none() => return DryRun::Refused,
            Err(error) if error.is_outage() || error.is_conflict() => return DryRun::Unclear,
            Ok(Some(_)) | Err(_) => return DryRun::Refused,
        }
    }
    DryRun::Accepted
}
