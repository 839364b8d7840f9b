//! Writes whose reply is not the object, which must then be read for the cache to show them.

use super::recovery::reread_until_answered;
use super::writer::Writer;
use crate::failure::WriteError;
use serde_json::json;
use windlass_cluster::{Cluster, Request, Verb, Written};
use windlass_model::Object;

pub(super) async fn scale(writer: &mut Writer<'_>, request: Request) -> Result<(), WriteError> {
    let Written { object: scale, warnings } = writer.account.write(request).await?;
    let object = reread_until_answered(writer).await;
    let [written, read] = [&scale, &object].map(|it| it.as_ref().map(|it| it.resource_version));
    writer.accept(Written { object, warnings }, |_| true)?;
    if written == read {
        return Ok(());
    }
    // Someone else has written since, and later steps must not take that for this plan's.
    writer.log.settled.remove(&writer.fingerprint);
    Err(WriteError::Conflict)
}

/// The replicas now, wherever the kind keeps them. The right to `patch` suffices to ask.
pub(super) async fn replicas(account: &dyn Cluster, scale: Request) -> Option<u64> {
    let nothing = Request { verb: Verb::MergePatch(json!({})), dry_run: true, ..scale };
    let scale = account.write(nothing).await.ok()?.object?;
    Some(scale.value()["spec"]["replicas"].as_u64().unwrap_or(0))
}

pub(super) async fn evict(
    writer: &mut Writer<'_>,
    request: Request,
    pod: &Object,
) -> Result<(), WriteError> {
    let Written { warnings, .. } = writer.account.write(request).await?;
    let object = reread_until_answered(writer).await;
    writer.accept(Written { object, warnings }, |now| now.uid == pod.uid)
}
