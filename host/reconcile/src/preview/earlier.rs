//! How the earlier writes of a plan bear on a later one, whose dry run is made without them.

use std::collections::HashSet;
use windlass_cluster::ApiError;
use windlass_model::{Action, KindIndex, ObjectRef, Write};

#[derive(Default)]
pub(super) struct Earlier<'a> {
    targets: HashSet<&'a ObjectRef>,
    changed_kinds: HashSet<KindIndex>,
    moves_objects: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Bearing {
    pub same_object: bool,
    /// One makes or deletes an object, or changes a Namespace, and admission may look for that.
    moves_objects: bool,
    /// One may give up something that only one object of the kind can have, such as a node port.
    frees_place: bool,
}

impl<'a> Earlier<'a> {
    pub fn add(&mut self, write: &'a Write) {
        self.targets.insert(&write.target);
        self.changed_kinds.extend(write.before.is_some().then_some(write.kind));
        self.moves_objects |= write.action.is_creation()
            || write.action == Action::Delete
            || write.target.kind.is_namespace();
    }

    pub fn bearing_on(&self, write: &Write) -> Bearing {
        Bearing {
            same_object: self.targets.contains(&write.target),
            moves_objects: self.moves_objects,
            frees_place: self.changed_kinds.contains(&write.kind),
        }
    }
}

impl Bearing {
    /// A kind's own validation looks at nothing but the object.
    pub fn may_cure(self, refusal: &ApiError) -> bool {
        let says = |text| refusal.message.contains(text);
        let is_by_admission = matches!(refusal.code, 403 | 404) || says("denied the request");
        (self.moves_objects && is_by_admission) || (self.frees_place && says("already allocated"))
    }
}
