//! Whether the cluster serves what a manifest asks for, and lets the plugin's account have it.

use crate::Availability;
use futures::{StreamExt, TryStreamExt, stream};
use smol_str::SmolStr;
use std::collections::BTreeMap;
use windlass_cluster::{ApiError, Cluster, Permission, Served};
use windlass_model::{KindUse, Problem, ProblemKind, Program, Resource, Right, marks};

/// Access reviews in flight at once for one plugin.
const REVIEWS_AT_ONCE: usize = 16;
/// Rights named in one message.
const NAMED_RIGHTS: usize = 6;

fn unanswered(error: ApiError) -> Problem {
    let kind = if error.code == 403 { ProblemKind::Forbidden } else { ProblemKind::Unreachable };
    let message = format!("cannot ask the API server about the plugin's kinds and rights: {error}");
    Problem { kind, message }
}

/// Checks the program's kinds, and those of its rights that `wanted` picks. It fails only if the
/// server does not answer.
pub(crate) async fn availability(
    account: &dyn Cluster,
    program: &Program,
    wanted: impl Fn(&Permission) -> bool,
) -> Result<Availability, Problem> {
    let rights = program.manifest.rights().into_iter().chain(program.reach.right()).collect();
    let (kinds, missing) =
        tokio::join!(kinds(account, program, ""), missing_rights(account, program, rights, wanted));
    let mut availability = Availability::default();
    let missing = match kinds.and(missing) {
        Ok(missing) => missing,
        Err(outage) if outage.kind.is_outage() => return Err(outage),
        Err(problem) => return Ok(Availability { problem: Some(problem), ..availability }),
    };
    let mut by_namespace: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for permission in &missing {
        by_namespace.entry(permission.namespace.as_ref()).or_default().push(permission.clone());
    }
    for (namespace, missing) in by_namespace {
        availability.note(&program.reach, namespace, forbidden(program, &missing));
    }
    availability.problem = availability.problem.map(|_| forbidden(program, &missing));
    Ok(availability)
}

/// Checks a member's kinds and its credential's rights or, if not `in_full`, only that it answers.
pub(crate) async fn member(
    account: &dyn Cluster,
    program: &Program,
    name: &str,
    in_full: bool,
) -> Result<(), Problem> {
    let rights = program.manifest.member_rights();
    let first = scopes(program, &rights[0].resource).into_iter().next().flatten();
    let is_probe = |it: &Permission| it.verb == "watch" && it.namespace == first;
    // One request tells a server that is down, and does so soonest.
    let mut missing = missing_rights(account, program, rights[..1].to_vec(), is_probe).await?;
    if in_full {
        kinds(account, program, name).await?;
        missing = missing_rights(account, program, rights, |_| true).await?;
    }
    if missing.is_empty() {
        return Ok(());
    }
    let message = format!(
        "its credential may not {}; apply there the RBAC that `windlass pack --member` prints",
        name_rights(&missing)
    );
    Err(Problem { kind: ProblemKind::Forbidden, message })
}

/// Checks each kind that the manifest has in this cluster against discovery.
pub(crate) async fn kinds(
    account: &dyn Cluster,
    program: &Program,
    cluster: &str,
) -> Result<(), Problem> {
    let kinds = Vec::from_iter(program.manifest.kinds_in(cluster).map(|(_, used)| used));
    let discover = |used: &KindUse| {
        let kind = used.kind();
        async move { account.discover(&kind).await }
    };
    let served =
        futures::future::try_join_all(kinds.iter().copied().map(discover).collect::<Vec<_>>())
            .await
            .map_err(unanswered)?;
    for (used, served) in kinds.into_iter().zip(served) {
        if served.is_none() && used.optional {
            continue;
        }
        let served = served.ok_or_else(|| Problem {
            kind: ProblemKind::KindMissing,
            message: format!(
                "the cluster does not serve {}; install its CRD, and the plugin will start by \
                 itself",
                used.kind()
            ),
        })?;
        if let Some(fix) = mismatch(used, &served) {
            let message = format!(
                "the manifest does not describe {} as the cluster serves it: set {fix}, or \
                 install the CRD that the plugin expects",
                used.kind()
            );
            return Err(Problem { kind: ProblemKind::KindMismatch, message });
        }
    }
    Ok(())
}

fn mismatch(used: &KindUse, served: &Served) -> Option<String> {
    if used.plural != served.resource.plural {
        Some(format!("plural to {:?}", served.resource.plural))
    } else if used.cluster_scoped != served.resource.cluster_scoped {
        Some(format!("clusterScoped to {}", served.resource.cluster_scoped))
    } else if used.writes_status() && used.has_status_subresource() != served.status_subresource {
        Some(format!("statusSubresource to {}", served.status_subresource))
    } else {
        None
    }
}

/// The namespaces in which the program uses a resource; a single none stands for all.
pub(crate) fn scopes(program: &Program, resource: &Resource) -> Vec<Option<SmolStr>> {
    match &program.reach.namespaces {
        Some(namespaces) if !resource.cluster_scoped => {
            namespaces.iter().cloned().map(Some).collect()
        }
        _ => vec![None],
    }
}

async fn missing_rights(
    account: &dyn Cluster,
    program: &Program,
    rights: Vec<Right>,
    wanted: impl Fn(&Permission) -> bool,
) -> Result<Vec<Permission>, Problem> {
    let mut permissions = Vec::new();
    // Few servers enforce the right to update finalizers, so its lack stops nothing here.
    for right in rights.into_iter().filter(|right| right.subresource != Some("finalizers")) {
        for namespace in scopes(program, &right.resource) {
            permissions.extend(right.verbs.iter().map(|verb| Permission {
                verb,
                resource: right.resource.clone(),
                subresource: right.subresource,
                namespace: namespace.clone(),
            }));
        }
    }
    permissions.retain(wanted);
    let review = |permission: Permission| async move {
        Ok::<_, ApiError>((!account.allowed(&permission).await?).then_some(permission))
    };
    let answers: Vec<_> = stream::iter(permissions)
        .map(review)
        .buffered(REVIEWS_AT_ONCE)
        .try_collect()
        .await
        .map_err(unanswered)?;
    Ok(answers.into_iter().flatten().collect())
}

fn name_rights(missing: &[Permission]) -> String {
    let named: Vec<_> = missing.iter().take(NAMED_RIGHTS).map(Permission::to_string).collect();
    match missing.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} (and {more} more)", named.join(", ")),
    }
}

fn forbidden(program: &Program, missing: &[Permission]) -> Problem {
    let message = format!(
        "ServiceAccount {}/{} may not {}; apply the RBAC that `windlass pack` prints, and the \
         plugin will start by itself",
        program.reach.host_namespace,
        marks::service_account(&program.name),
        name_rights(missing),
    );
    Problem { kind: ProblemKind::Forbidden, message }
}
