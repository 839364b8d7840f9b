//! What the way in which a primary is being deleted means for its children.

use crate::{KindIndex, Object, Primary, Program};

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
pub(crate) fn is_left_behind(
    kind: KindIndex,
    object: &Object,
    program: &Program,
    primary: &Primary,
) -> bool {
    if !primary.terminating || object.uid == primary.uid {
        return false;
    }
    if object.controller().is_some_and(|it| it.uid == primary.uid && it.tracked.is_some()) {
        return program.manifest.kind_at(kind).retain
            || primary.keeps_children
            || !primary.has_tracking_finalizer(program);
    }
    let was_applied = || {
        object.controller().is_none()
            && object.applied_mark != 0
            && object.applied_by() == Some(&program.name)
    };
    let was_created = || {
        let kind = &program.manifest.kind_at(primary.kind).kind;
        object.created_by.as_deref() == Some(&program.name)
            && !object.owners.iter().any(|owner| owner.kind == *kind)
    };
    !object.is_owned_by(&primary.uid)
        && (was_applied() || was_created() || object.was_orphaned_by(&primary.uid))
}
