//! Whose child an object is.

use crate::{Object, Program};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// This plugin applied it for this primary.
    Ours,
    /// An earlier operator made it for this primary, whose controller the plugin now is.
    Inherited,
    /// It has no controller, and a person has offered it.
    Adoptable,
    Foreign,
}

impl Ownership {
    pub fn of(object: &Object, program: &Program, primary: &Object) -> Self {
        match (object.controller(), object.applied_by()) {
            (None, _) if object.offered && !object.terminating => Self::Adoptable,
            (Some(controller), Some(plugin))
                if controller.uid == primary.uid && plugin == program.name =>
            {
                Self::Ours
            }
            (Some(controller), None)
                if controller.uid == primary.uid && program.manifest.writes_status() =>
            {
                Self::Inherited
            }
            _ => Self::Foreign,
        }
    }
}

/// Whether `object`, of a kind that the program owns, may be there for some primary to inherit or
/// adopt.
pub fn may_be_taken_over(object: &Object, program: &Program) -> bool {
    let (manifest, Some(primary)) = (&program.manifest, &program.manifest.primary) else {
        return false;
    };
    match object.controller() {
        Some(controller) => {
            controller.kind == primary.kind
                && object.applied_by().is_none()
                && manifest.writes_status()
        }
        None => object.offered,
    }
}

/// Why a [`Ownership::Foreign`] object cannot be applied, and the way forward.
pub fn name_conflict(object: &Object) -> String {
    match (object.controller(), object.applied_by()) {
        (Some(owner), Some(plugin)) => format!(
            "the name is taken by a child of {} {} that plugin {plugin} manages",
            owner.kind, owner.name
        ),
        (Some(owner), None) => {
            format!("the name is taken by an object that {} {} controls", owner.kind, owner.name)
        }
        (None, _) => format!(
            "the name is taken by an object with no controller; delete it, or annotate it {}=true",
            crate::marks::ADOPT
        ),
    }
}
