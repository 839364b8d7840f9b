//! Puts a child's `managedFields` in order, where the next write would go wrong by them.

use super::writer::{Writer, provided};
use crate::failure::WriteError;
use serde_json::{Value, json};
use std::sync::Arc;
use windlass_cluster::{ApiError, Cluster, Request, Verb};
use windlass_model::{Decision, Kind, Object, Ownership, Write, fields};

/// Makes the plugin's manager the one applier of the fields that an apply of `child` should now
/// remove. Returns the child as it is afterwards.
pub(super) async fn take_over_fields(
    writer: &mut Writer<'_>,
    child: &Value,
    mut live: Arc<Object>,
) -> Result<Arc<Object>, WriteError> {
    let Writer { account, decision, write, .. } = *writer;
    if !is_out_of_order(decision, write, &live, child) {
        return Ok(live);
    }
    let (kind, drops) = (&write.target.kind, fields::may_share_dropped_field(&live, child));
    let mut whole = writer.get_whole().await?;
    if drops && whole["metadata"]["managedFields"].is_null() {
        // After an apply of no field, the server has `managedFields` for it.
        let mut empty =
            json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": live.key});
        empty["metadata"]["uid"] = json!(live.uid);
        live = writer.prepare(Verb::Apply(provided(empty, &live))).await?;
        whole = writer.get_whole().await?;
    }
    let before = whole["metadata"]["managedFields"].clone();
    let managed = put_in_order(account, decision, write, &live, whole, child).await?;
    if managed == before {
        return Ok(live);
    }
    let patch = json!({"metadata": {"managedFields": managed}});
    writer.prepare(Verb::MergePatch(provided(patch, &live))).await
}

/// Whether the `managedFields` of `live` may keep an apply of `child` from doing what it means.
pub(super) fn is_out_of_order(
    decision: &Decision,
    write: &Write,
    live: &Object,
    child: &Value,
) -> bool {
    // The server copes by itself with a removed version of a built-in kind.
    let may_name_removed_version =
        live.managed_at_other_version && write.target.kind.may_be_custom();
    inherited_from(decision, live).is_some()
        || fields::may_share_dropped_field(live, child)
        || may_name_removed_version
}

/// The `managedFields` that `whole` needs before `child` is applied.
pub(super) async fn put_in_order(
    account: &dyn Cluster,
    decision: &Decision,
    write: &Write,
    live: &Object,
    mut whole: Value,
    child: &Value,
) -> Result<Value, ApiError> {
    let (plugin, inherit_for) = (&decision.program.name, inherited_from(decision, live));
    rename_removed_versions(account, write, live, &mut whole).await?;
    fields::reclaim_dropped(&mut whole, plugin, child);
    let so_far = Object::from_value(&whole).map_err(ApiError::unreachable)?;
    Ok(if inherit_for.is_some() || fields::drops_created_field(&so_far, child) {
        fields::hand_over(&whole, plugin, inherit_for)
    } else {
        whole["metadata"]["managedFields"].take()
    })
}

/// Adds to the patch that rejoins a restored child.
pub(super) async fn clear_signs_of_restore(
    writer: &Writer<'_>,
    request: &mut Request,
) -> Result<(), ApiError> {
    if let (Verb::MergePatch(patch), Some(live)) = (&mut request.verb, &writer.write.before) {
        let mut whole = writer.get_whole().await?;
        rename_removed_versions(writer.account, writer.write, live, &mut whole).await?;
        patch["metadata"]["managedFields"] = fields::rejoined(whole, &writer.program.name);
    }
    Ok(())
}

async fn rename_removed_versions(
    account: &dyn Cluster,
    write: &Write,
    live: &Object,
    whole: &mut Value,
) -> Result<(), ApiError> {
    if !live.managed_at_other_version {
        return Ok(());
    }
    let current = &write.target.kind;
    for version in fields::other_versions(whole) {
        let kind = Kind::new(&version, current.kind.clone());
        if kind.group() != current.group() || account.discover(&kind).await?.is_none() {
            fields::rename_version(whole, &version);
        }
    }
    Ok(())
}

/// The primary's uid, if `child` is one that an earlier operator made for it.
pub(super) fn inherited_from<'a>(decision: &'a Decision, child: &Object) -> Option<&'a str> {
    let primary = decision.primary.as_ref()?;
    let ownership = Ownership::of(child, &decision.program, primary);
    (ownership == Ownership::Inherited).then_some(&*primary.uid)
}
