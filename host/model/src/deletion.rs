//! What the way in which a primary is being deleted means for its children.

use crate::{Key, KindIndex, Object, PRIMARY, Program, Read, Selector, View};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    /// The garbage collector is taking the owner references off its children.
    Orphaning,
    /// The garbage collector is deleting its children, and waits until there is none.
    Foreground,
    /// It waits for other finalizers only. Nothing shows whether one of the others came first.
    Finalizing,
}

impl Deletion {
    pub fn of(primary: &Object) -> Option<Self> {
        primary.terminating.then(|| {
            if primary.has_finalizer("orphan") {
                Self::Orphaning
            } else if primary.has_finalizer("foregroundDeletion") {
                Self::Foreground
            } else {
                Self::Finalizing
            }
        })
    }
}

/// Whether `object` is a child that is to outlive the deletion of `primary`.
pub(crate) fn is_left_behind(object: &Object, program: &Program, primary: &Object) -> bool {
    let was_applied = || {
        object.controller().is_none()
            && object.applied_mark != 0
            && object.applied_by() == Some(&program.name)
    };
    let was_created = || {
        let kind = &program.manifest.kind_at(PRIMARY).kind;
        object.created_by.as_deref() == Some(&program.name)
            && !object.owners.iter().any(|owner| owner.kind == *kind)
    };
    primary.terminating
        && object.uid != primary.uid
        && !object.is_owned_by(&primary.uid)
        && (was_applied() || was_created() || object.was_orphaned_by(&primary.uid))
}

/// What a plugin sees while it cleans up. Children that are left behind seem gone, so it neither
/// deletes them nor waits for them to go.
pub(crate) struct CleanUpView {
    pub view: Arc<dyn View>,
    pub program: Arc<Program>,
    pub primary: Arc<Object>,
}

impl CleanUpView {
    fn shows(&self, object: &Object) -> bool {
        !is_left_behind(object, &self.program, &self.primary)
    }
}

impl View for CleanUpView {
    fn get(&self, kind: KindIndex, key: &Key) -> Option<Arc<Object>> {
        self.view.get(kind, key).filter(|object| self.shows(object))
    }

    fn find(
        &self,
        kind: KindIndex,
        namespace: Option<&str>,
        selector: &Selector,
    ) -> Vec<Arc<Object>> {
        let mut found = self.view.find(kind, namespace, selector);
        found.retain(|object| self.shows(object));
        found
    }

    fn owned(&self, kind: KindIndex, owner: &Object) -> Vec<Arc<Object>> {
        self.view.owned(kind, owner)
    }

    fn gap(&self, read: &Read, primary: Option<&Object>) -> Option<String> {
        self.view.gap(read, primary)
    }
}
