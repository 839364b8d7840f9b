//! Whether the cluster serves what a manifest asks for, and lets the plugin's account have it.

use crate::ports::{ApiError, Cluster, Permission, Served};
use futures::{StreamExt, TryStreamExt, stream};
use smol_str::SmolStr;
use windlass_model::{KindUse, Program, Resource, marks};

/// Access reviews in flight at once for one plugin.
const REVIEWS_AT_ONCE: usize = 16;
/// Rights named in one message.
const NAMED_RIGHTS: usize = 6;

/// Why a plugin cannot be called. The message gives the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    /// The server does not serve one of its kinds.
    KindMissing,
    /// The server serves a kind otherwise than the manifest says.
    KindMismatch,
    /// Its account lacks a right.
    Forbidden,
    /// A list or watch is failing, or has not finished.
    WatchBroken,
    Unreachable,
}

impl ProblemKind {
    /// As the reason of a condition.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::KindMissing => "KindMissing",
            Self::KindMismatch => "KindMismatch",
            Self::Forbidden => "Forbidden",
            Self::WatchBroken => "WatchBroken",
            Self::Unreachable => "Unreachable",
        }
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        let kind =
            if error.code == 403 { ProblemKind::Forbidden } else { ProblemKind::Unreachable };
        Self {
            kind,
            message: format!(
                "cannot ask the API server about the plugin's kinds and rights: {error}"
            ),
        }
    }
}

/// Checks each kind of the manifest against discovery.
pub(crate) async fn kinds(account: &dyn Cluster, program: &Program) -> Result<(), Problem> {
    let manifest = &program.manifest;
    let discover = |used: &KindUse| {
        let kind = used.kind();
        async move { account.discover(&kind).await }
    };
    let served =
        futures::future::try_join_all(manifest.kinds().map(discover).collect::<Vec<_>>()).await?;
    for (index, (used, served)) in manifest.kinds().zip(served).enumerate() {
        let served = served.ok_or_else(|| Problem {
            kind: ProblemKind::KindMissing,
            message: format!(
                "the cluster does not serve {}; install its CRD, and the plugin will start by \
                 itself",
                used.kind()
            ),
        })?;
        if let Some(fix) =
            mismatch(used, &served, manifest.is_primary(index) && manifest.writes_status())
        {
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

fn mismatch(used: &KindUse, served: &Served, writes_status: bool) -> Option<String> {
    if used.plural != served.resource.plural {
        Some(format!("plural to {:?}", served.resource.plural))
    } else if used.cluster_scoped != served.resource.cluster_scoped {
        Some(format!("clusterScoped to {}", served.resource.cluster_scoped))
    } else if writes_status && used.has_status_subresource() != served.status_subresource {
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

/// Checks that the account has each right that the manifest implies and `wanted` picks by verb.
pub(crate) async fn rights(
    account: &dyn Cluster,
    program: &Program,
    wanted: fn(&str) -> bool,
) -> Result<(), Problem> {
    let mut permissions = Vec::new();
    // Few servers enforce the right to update finalizers, so its lack stops nothing here.
    for right in program
        .manifest
        .rights()
        .into_iter()
        .filter(|right| right.subresource != Some("finalizers"))
    {
        for namespace in scopes(program, &right.resource) {
            permissions.extend(right.verbs.iter().filter(|verb| wanted(verb)).map(|verb| {
                Permission {
                    verb,
                    resource: right.resource.clone(),
                    subresource: right.subresource,
                    namespace: namespace.clone(),
                }
            }));
        }
    }
    let review = |permission: Permission| async move {
        Ok::<_, ApiError>((!account.allowed(&permission).await?).then(|| permission.to_string()))
    };
    let answers: Vec<_> =
        stream::iter(permissions).map(review).buffered(REVIEWS_AT_ONCE).try_collect().await?;
    let missing: Vec<String> = answers.into_iter().flatten().collect();
    if missing.is_empty() {
        return Ok(());
    }
    let more = missing
        .len()
        .checked_sub(NAMED_RIGHTS)
        .filter(|more| *more > 0)
        .map(|more| format!(" (and {more} more)"));
    let message = format!(
        "ServiceAccount {}/{} may not {}{}; apply the RBAC that `windlass pack` prints, and the \
         plugin will start by itself",
        program.reach.host_namespace,
        marks::service_account(&program.name),
        missing[..missing.len().min(NAMED_RIGHTS)].join(", "),
        more.unwrap_or_default(),
    );
    Err(Problem { kind: ProblemKind::Forbidden, message })
}

/// The verbs that decide whether a plugin may see a cache.
pub(crate) fn is_watching(verb: &str) -> bool {
    matches!(verb, "list" | "watch")
}
