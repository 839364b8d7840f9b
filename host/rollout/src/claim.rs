//! Two plugins must not write the status of the same primaries: the first keeps them.

use windlass_model::status::Phase;
use windlass_model::{KindUse, LabelTest, Manifest, Requirement, Selector};

use crate::{Retry, Saved, VersionError};

/// The primaries whose status one version writes.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    primary: KindUse,
    namespaces: Option<Vec<String>>,
}

impl Claim {
    pub fn of(manifest: &Manifest, namespaces: Option<&[String]>) -> Option<Self> {
        let primary = manifest.primary.clone().filter(|_| manifest.writes_status())?;
        let namespaces = namespaces.filter(|_| !primary.cluster_scoped).map(Vec::from);
        Some(Self { primary, namespaces })
    }

    /// The running versions' claims and, while there may be a way back to them, the earlier ones'.
    pub fn all_of(saved: &Saved) -> Vec<Self> {
        saved
            .versions()
            .take(if saved.probation.is_some() { usize::MAX } else { saved.running().count() })
            .filter(|_| !saved.removed)
            .filter_map(|version| Self::of(&version.manifest, version.namespaces.as_deref()))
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
            && !disjoint(&self.primary.selector, &other.primary.selector)
    }
}

/// Two API versions of a kind are the same objects.
pub(crate) fn same_objects(a: &KindUse, b: &KindUse) -> bool {
    a.kind == b.kind && a.kind().group() == b.kind().group()
}

/// Whether no object can match both.
fn disjoint(a: &Selector, b: &Selector) -> bool {
    let excludes = |a: &Requirement, b: &Requirement| match (&a.test, &b.test) {
        (LabelTest::OneOf(ours), LabelTest::OneOf(theirs)) => {
            !ours.iter().any(|value| theirs.contains(value))
        }
        (LabelTest::OneOf(ours), LabelTest::NoneOf(theirs)) => {
            ours.iter().all(|value| theirs.contains(value))
        }
        (LabelTest::OneOf(_) | LabelTest::Present, LabelTest::Absent) => true,
        _ => false,
    };
    a.0.iter().any(|a| b.0.iter().any(|b| a.key == b.key && (excludes(a, b) || excludes(b, a))))
}
