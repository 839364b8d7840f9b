//! Two plugins must not write the status of the same primaries: the first keeps them.

use windlass_model::status::Phase;
use windlass_model::{Access, KindUse, Selector};

use crate::{Retry, Saved, SavedVersion, VersionError};

/// The primaries whose status one version writes.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    primary: KindUse,
    namespaces: Option<Vec<String>>,
    namespace_selector: Selector,
}

impl Claim {
    pub fn of(version: &SavedVersion) -> Vec<Self> {
        let claim = |primary: &KindUse| {
            let scoped = Some(version).filter(|_| !primary.cluster_scoped);
            Self {
                primary: primary.clone(),
                namespaces: scoped.and_then(|it| it.namespaces.clone()),
                namespace_selector: scoped
                    .and_then(|it| it.namespace_selector.clone())
                    .unwrap_or_default(),
            }
        };
        let primaries = version.manifest.primaries().iter();
        primaries.filter(|primary| primary.grants(Access::Status)).map(claim).collect()
    }

    /// The running versions' claims and, while there may be a way back to them, the earlier ones'.
    pub fn all_of(saved: &Saved) -> Vec<Self> {
        saved
            .versions()
            .take(if saved.probation.is_some() { usize::MAX } else { saved.running().count() })
            .filter(|_| !saved.removed)
            .flat_map(Self::of)
            .collect()
    }

    pub fn refused(&self, rival: &str) -> VersionError {
        let message = format!(
            "plugin {rival} already writes the status of the same {} objects",
            self.primary.kind
        );
        VersionError::new(Phase::Rejected, Retry::AfterClusterChange, "StatusConflict", message)
            .then(format!(
                "to replace it, push under its name with `--name {rival}`; to run both, give them \
             different `namespaces`; this one starts by itself if {rival} is removed"
            ))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let share_a_namespace = match (&self.namespaces, &other.namespaces) {
            (Some(ours), Some(theirs)) => ours.iter().any(|namespace| theirs.contains(namespace)),
            _ => true,
        };
        same_objects(&self.primary, &other.primary)
            && share_a_namespace
            && !self.namespace_selector.excludes(&other.namespace_selector)
            && !self.primary.selector.excludes(&other.primary.selector)
            && !self.primary.field_selector.excludes(&other.primary.field_selector)
    }
}

/// Two API versions of a kind are the same objects.
pub(crate) fn same_objects(a: &KindUse, b: &KindUse) -> bool {
    a.kind == b.kind && a.kind().group() == b.kind().group()
}
