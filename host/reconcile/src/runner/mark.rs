//! Tells a key's own changes from other people's.

use windlass_cluster::Change;
use windlass_model::{Object, fingerprint};

/// Identifies one change to one object, whether a reply or a watch brings it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Mark(u64);

impl Mark {
    pub fn stored(object: &Object) -> Self {
        Self(fingerprint((&object.uid, object.resource_version)))
    }

    pub fn gone(object: &Object) -> Self {
        Self(fingerprint(&object.uid))
    }
}

pub(super) fn mark_of(change: &Change) -> Mark {
    change
        .new
        .as_deref()
        .map(Mark::stored)
        .or(change.old.as_deref().map(Mark::gone))
        .unwrap_or_default()
}
