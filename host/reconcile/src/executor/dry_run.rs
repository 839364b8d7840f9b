//! Asks the server what it would make of a write, and whether a refusal is the write's own fault.

use super::requests::{for_write, status_is_ignored};
use crate::Reconciler;
use crate::failure::{WriteError, could_be_any_writes};
use serde_json::json;
use std::sync::Arc;
use windlass_cluster::{ApiError, Cluster, Request, Verb};
use windlass_model::{Action, Decision, Failure, Object, Write};

/// How many requests must agree before an error that an outage could cause is put down to the
/// write. An outage that fails every other request at random gets through once in 16 million.
const COMPARED_REQUESTS: u32 = 24;

#[derive(Debug)]
pub enum DryRun {
    /// With the object as it would be stored, unless it would be gone.
    Accepted(Option<Arc<Object>>),
    Refused(Failure),
    /// The object has moved on, or the server would refuse any such write now.
    Unclear,
}

/// What would become of one of the decision's writes, were it the first.
pub async fn dry_run(version: &Reconciler, decision: &Decision, write: &Write) -> DryRun {
    let account = &*version.account;
    let refused = |error: WriteError| {
        error.failure(write, &decision.redactor()).map_or(DryRun::Unclear, DryRun::Refused)
    };
    if let Action::NameConflict(message) = &write.action {
        return refused(WriteError::NameConflict(message.clone()));
    }
    if status_is_ignored(account, write).await == Ok(true) {
        return refused(WriteError::status_ignored(write));
    }
    let Some(request) = for_write(&version.program, write, write.before.as_deref()) else {
        return DryRun::Unclear;
    };
    let request = Request { dry_run: true, ..request };
    match account.write(request.clone()).await {
        Ok(tried) => match tried.object.as_ref().and_then(|it| write.discarded_field(it)) {
            Some(field) => refused(WriteError::not_stored(&field, &decision.redactor())),
            None => DryRun::Accepted(tried.object),
        },
        // The object is another's: the host does not see those of a kind that it only owns.
        Err(error) if error.is_conflict() && write.before.is_none() => refused(error.into()),
        Err(error) if error.is_conflict() => DryRun::Unclear,
        Err(error) if error.is_not_found() && write.before.is_some() => DryRun::Unclear,
        Err(error) => {
            let is_own =
                !could_be_any_writes(&error) || fails_alone(account, request, &error).await;
            if is_own { refused(error.into()) } else { DryRun::Unclear }
        }
    }
}

/// Whether the request fails every time, while the same one with no content never does.
async fn fails_alone(account: &dyn Cluster, request: Request, error: &ApiError) -> bool {
    let Some(control) = without_content(&request) else { return false };
    for turn in 1..=COMPARED_REQUESTS {
        // This order has no period, so a load balancer with one bad server cannot follow it.
        let as_expected = if turn.count_ones() % 2 == 1 {
            match account.write(control.clone()).await {
                Ok(_) => true,
                // An empty object is often invalid, and then never reaches a validating webhook.
                Err(invalid) => invalid.code == 422 && !error.is_from_webhook_call(),
            }
        } else {
            account.write(request.clone()).await.is_err_and(|again| again.code == error.code)
        };
        if !as_expected {
            return false;
        }
    }
    true
}

/// A request that takes the same way through the server: an empty object, or an empty patch.
fn without_content(request: &Request) -> Option<Request> {
    let verb = match &request.verb {
        Verb::Create(object) | Verb::Apply(object) if object["metadata"]["uid"].is_null() => {
            let mut metadata = json!(request.key);
            // Webhooks select by them.
            metadata["labels"] = object["metadata"]["labels"].clone();
            let (api_version, kind) = (&object["apiVersion"], &object["kind"]);
            Verb::Create(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}))
        }
        Verb::Delete { .. } => return None,
        _ => Verb::MergePatch(json!({})),
    };
    Some(Request { verb, ..request.clone() })
}
