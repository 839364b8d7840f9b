//! `onImmutable: recreate`: deletes a child that the server will not change, and makes it anew.

use super::repair;
use super::requests::{for_write, marked};
use super::writer::{Writer, about_child};
use crate::failure::WriteError;
use serde_json::Value;
use std::sync::Arc;
use windlass_cluster::{ApiError, Cluster, Request, Verb};
use windlass_model::{Action, Body, Decision, Object, SERVER_METADATA, Write};

/// How built-in kinds, and a CEL rule with no message of its own, refuse a change as such.
const IMMUTABLE: [&str; 5] =
    ["immutable", "Forbidden: updates to", "may not change", "cannot change", "oldSelf"];

/// Whether the kind's own validation refuses the child as a change, and accepts it as a new object.
/// A child that is invalid in itself, or beside what others have set, must not cost the one that
/// works.
pub(super) async fn is_due(
    account: &dyn Cluster,
    decision: &Decision,
    write: &Write,
    refusal: &ApiError,
) -> bool {
    let (Action::UpdateChild(child), program) = (&write.action, &decision.program) else {
        return false;
    };
    if !program.may_recreate(write) || !repair::may_help(refusal) {
        return false;
    }
    let could_be_created = async |mut object: Value| {
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
        }
        let create = about_child(program, write, Verb::Create(object));
        // The name is checked last, after validation and admission.
        let tried = account.write(Request { dry_run: true, strict: true, ..create }).await;
        tried.is_err_and(|error| error.reason == "AlreadyExists")
    };
    // Any other message shows a rule about changes only if the merged object breaks no other rule.
    let is_about_change = IMMUTABLE.iter().any(|sign| refusal.message.contains(sign))
        || could_be_created(write.after().unwrap_or_default()).await;
    is_about_change && could_be_created(marked(program, write, child)).await
}

pub(super) async fn recreate(
    writer: &mut Writer<'_>,
    child: &Body,
    live: Arc<Object>,
) -> Result<(), WriteError> {
    let Writer { reconciler, link, job, decision, write, program, account, .. } = *writer;
    // What it has been made of is lost with it, so its primary had better still want it.
    if let Some(primary) = &decision.primary {
        writer.confirm_primary(primary).await?;
    }
    let step = |before, action| Write::new(write.kind, write.target.clone(), before, action);
    let delete = step(Some(live.clone()), Action::Delete);
    let request = for_write(program, &delete, Some(&live)).ok_or(WriteError::Conflict)?;
    let written = account.write(request).await?;
    let lingers = |it: &Object| it.terminating && it.resource_version > live.resource_version;
    Writer::new(reconciler, link, job, decision, &delete, writer.log).accept(written, lingers)?;
    writer.current = writer.log.latest.get(&write.target).cloned().flatten();
    if writer.current.is_some() {
        // The plugin is called again when it has gone.
        return Err(WriteError::Conflict);
    }
    let create = step(None, Action::CreateChild(child.clone()));
    let request = for_write(program, &create, None).ok_or(WriteError::Conflict)?;
    let written = account.write(request).await?;
    Writer::new(reconciler, link, job, decision, &create, writer.log).accept_as_watched(written)
}
