//! Brings back a child whose apply is invalid only together with what others have set. The host
//! knows no schema, so it finds out by dry runs which of their fields must go.

use super::writer::{Writer, about_child, provided};
use serde_json::Value;
use windlass_cluster::{ApiError, Cluster, Request, Verb, Written};
use windlass_model::fields::{Repair, joint_owners};
use windlass_model::{Object, Program, Write};

/// Dry runs spent on sparing fields: enough to pick four rivals out of a hundred candidates.
const MOST_TRIALS: usize = 48;

/// Whether the kind's own validation refused it. A policy's refusal is no reason to remove a field.
pub(super) fn may_help(error: &ApiError) -> bool {
    error.code == 422 && error.causes.iter().any(|(cause, _)| cause.starts_with("FieldValue"))
}

/// Fails with `refusal` if the child is invalid whatever is removed.
pub(super) async fn repair(
    writer: &Writer<'_>,
    child: &Value,
    live: &Object,
    refusal: ApiError,
) -> Result<Written, ApiError> {
    let Writer { program, account, write, .. } = *writer;
    let managed = writer.get_whole().await?["metadata"]["managedFields"].take();
    let (request, fields) = find(account, program, write, child, live, &managed, refusal).await?;
    let written = account.write(request).await?;
    if !fields.is_empty() {
        tracing::info!(step = %write, ?fields, "removed fields that excluded the plugin's own");
    }
    Ok(written)
}

/// The request that repairs it, and the fields that this removes. It writes nothing.
pub(super) async fn find(
    account: &dyn Cluster,
    program: &Program,
    write: &Write,
    child: &Value,
    live: &Object,
    managed: &Value,
    refusal: ApiError,
) -> Result<(Request, Vec<String>), ApiError> {
    let blamed = refusal.causes.iter().map(|(_, field)| field.clone()).collect();
    let repair = Repair::new(live, managed, child, blamed);
    let request = |removing: &[usize]| {
        let mut patch = provided(repair.patch(removing), live);
        patch["metadata"]["ownerReferences"] = joint_owners(&live.value(), child);
        Request { strict: true, ..about_child(program, write, Verb::MergePatch(patch)) }
    };
    let is_valid = |removing: &[usize]| {
        let tried = account.write(Request { dry_run: true, ..request(removing) });
        async {
            match tried.await {
                Ok(_) => Ok(true),
                Err(error) if error.is_conflict() || error.is_outage() => {
                    Err(ApiError { outcome_unknown: false, ..error })
                }
                Err(_) => Ok(false),
            }
        }
    };

    let mut removing = repair.nearest_to_blame();
    if !is_valid(&removing).await? {
        let all: Vec<usize> = (0..repair.rivals.len()).collect();
        if all == removing || !is_valid(&all).await? {
            return Err(refusal);
        }
        removing = all;
    }
    // Spare a group if the child is valid with it, and otherwise try each half.
    let mut groups = vec![removing.clone()];
    for _ in 0..MOST_TRIALS {
        let Some(mut group) = groups.pop().filter(|group| !group.is_empty()) else { break };
        let rest: Vec<usize> = removing.iter().copied().filter(|at| !group.contains(at)).collect();
        if is_valid(&rest).await? {
            removing = rest;
        } else if group.len() > 1 {
            let second_half = group.split_off(group.len() / 2);
            groups.extend([second_half, group]);
        }
    }

    Ok((request(&removing), removing.iter().map(|at| repair.rivals[*at].field()).collect()))
}
