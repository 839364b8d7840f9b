//! `onImmutable: recreate`: deletes a child that the server will not change, and makes it anew.

use super::repair;
use super::requests::{for_write, marked};
use super::writer::{Writer, about_child};
use crate::failure::WriteError;
use std::sync::Arc;
use windlass_cluster::{ApiError, Cluster, Request, Verb};
use windlass_model::{Action, Body, Decision, Object, Write};

/// Whether the kind's own validation refuses the child as a change, and accepts it as a new object.
/// Messages about immutable fields have no common form, and a child that is invalid in itself must
/// never cost the one that works.
pub(super) async fn is_due(
    account: &dyn Cluster,
    decision: &Decision,
    write: &Write,
    refusal: &ApiError,
) -> bool {
    let Action::UpdateChild(child) = &write.action else { return false };
    if !decision.program.may_recreate(write) || !repair::may_help(refusal) {
        return false;
    }
    let program = &decision.program;
    let create = about_child(program, write, Verb::Create(marked(program, write, child)));
    // The name is checked last, after validation and admission.
    let tried = account.write(Request { dry_run: true, strict: true, ..create }).await;
    tried.is_err_and(|error| error.reason == "AlreadyExists")
}

pub(super) async fn recreate(
    writer: &mut Writer<'_>,
    child: &Body,
    live: Arc<Object>,
) -> Result<(), WriteError> {
    let Writer { reconciler, job, decision, write, program, account, .. } = *writer;
    // What it has been made of is lost with it, so its primary had better still want it.
    if let Some(primary) = &decision.primary {
        writer.confirm_primary(primary).await?;
    }
    let step = |before, action| Write::new(write.kind, write.target.clone(), before, action);
    let delete = step(Some(live.clone()), Action::Delete);
    let request = for_write(program, &delete, Some(&live)).ok_or(WriteError::Conflict)?;
    let written = account.write(request).await?;
    let lingers = |it: &Object| it.terminating && it.resource_version > live.resource_version;
    Writer::new(reconciler, job, decision, &delete, writer.log).accept(written, lingers)?;
    writer.current = writer.log.latest.get(&write.target).cloned().flatten();
    if writer.current.is_some() {
        // The plugin is called again when it has gone.
        return Err(WriteError::Conflict);
    }
    let create = step(None, Action::CreateChild(child.clone()));
    let request = for_write(program, &create, None).ok_or(WriteError::Conflict)?;
    let written = account.write(request).await?;
    Writer::new(reconciler, job, decision, &create, writer.log).accept_as_watched(written)
}
