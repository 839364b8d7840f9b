//! Finds out what a write's error means, by reading its target again.

use super::managers::inherited_from;
use super::writer::{Writer, provided};
use crate::failure::WriteError;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use windlass_cluster::{ApiError, Backoff, Verb};
use windlass_model::{Action, Object, Ownership, fields, marks, name_conflict};

const REREAD: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(5) };

/// Tells a conflict from a failure, and leaves the cache knowing the target's true state.
pub(super) async fn recover(writer: &mut Writer<'_>, error: ApiError) -> WriteError {
    let version = |object: &Option<Arc<Object>>| object.as_ref().map(|it| it.resource_version);
    let before = version(&writer.current);
    if error.outcome_unknown {
        let mut now = reread_until_answered(writer).await;
        // Any other write's precondition protects it from landing twice.
        if before.is_none() && now.is_none() {
            writer.reconciler.engine.clock.pause(error.may_land_for).await;
            now = reread_until_answered(writer).await;
        }
        return if version(&now) == before { error.into() } else { WriteError::Conflict };
    }
    // An object that is gone gives 404, and so does a missing namespace or kind.
    if !(error.is_conflict() || (error.is_not_found() && before.is_some())) {
        return error.into();
    }
    let may_be_refusal = error.is_not_found() || writer.job.keeps_conflicting;
    match writer.reread().await {
        Err(error) => error.into(),
        Ok(Some(holder)) if before.is_none() && !writer.is_watched(&holder) => {
            adopt(writer, &holder).await
        }
        Ok(now) if may_be_refusal && version(&now) == before => error.into(),
        Ok(_) => WriteError::Conflict,
    }
}

/// The key keeps its worker meanwhile, and with it its `serialize` scope.
pub(super) async fn reread_until_answered(writer: &Writer<'_>) -> Option<Arc<Object>> {
    let clock = &writer.reconciler.engine.clock;
    let mut attempts = 0;
    loop {
        match writer.reread().await {
            Ok(now) => return now,
            Err(error) => tracing::warn!(
                step = %writer.write,
                reason = error.reason,
                "cannot tell yet whether the write took effect"
            ),
        }
        clock.pause(REREAD.wait(attempts, clock.seed()[0])).await;
        attempts = attempts.saturating_add(1);
    }
}

/// A create found its name held by an object that the plugin cannot see. If it may, this makes that
/// the primary's child and brings it into the plugin's watch, which is a conflict.
async fn adopt(writer: &mut Writer<'_>, holder: &Object) -> WriteError {
    let Writer { program, decision, write, .. } = *writer;
    let (Action::CreateChild(child), Some(primary)) = (&write.action, &decision.primary) else {
        return WriteError::name_taken_outside();
    };
    if Ownership::of(holder, program, primary) == Ownership::Foreign {
        return WriteError::NameConflict(name_conflict(holder, primary));
    }
    let adopted = async {
        writer.confirm_primary(primary).await?;
        let (whole, child) = (writer.get_whole().await?, child.value());
        let (labels, owners) = (&child["metadata"]["labels"], fields::joint_owners(&whole, &child));
        let mut patch = json!({"metadata": {"labels": labels, "ownerReferences": owners}});
        if let Some(mark) = child["metadata"]["annotations"].get(marks::OWNER) {
            patch["metadata"]["annotations"][marks::OWNER] = mark.clone();
        }
        if let Some(uid) = inherited_from(decision, holder) {
            patch["metadata"]["managedFields"] =
                fields::hand_over(&whole, &program.name, Some(uid));
        }
        writer.prepare(Verb::MergePatch(provided(patch, holder))).await
    };
    match adopted.await {
        Err(WriteError::Api(error)) if !error.is_conflict() && !error.is_not_found() => {
            error.into()
        }
        Ok(adopted) if !writer.is_watched(&adopted) => WriteError::labels_lost(),
        _ => WriteError::Conflict,
    }
}
