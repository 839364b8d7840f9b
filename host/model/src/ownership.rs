//! Whose child an object is.

use crate::{Object, Primary, Program};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// This plugin applied it for this primary.
    Ours,
    /// An earlier operator made it for this primary, whose controller the plugin now is.
    Inherited,
    /// It has no controlling owner reference, and a person has offered it.
    Adoptable,
    Foreign,
}

impl Ownership {
    pub fn of(object: &Object, program: &Program, primary: &Primary) -> Self {
        if let Some(owner) = object.controller()
            && let Some(tracker) = &owner.tracked
        {
            return match owner.uid == primary.uid && program.is(tracker) {
                true => Self::Ours,
                false if object.offered && !object.terminating => Self::Adoptable,
                false => Self::Foreign,
            };
        }
        match (object.controller(), object.applied_by()) {
            (None, _) if object.offered && !object.terminating => Self::Adoptable,
            (Some(controller), Some(plugin))
                if controller.uid == primary.uid && plugin == program.name =>
            {
                Self::Ours
            }
            (Some(controller), None)
                if controller.uid == primary.uid && program.inherits_for(primary.kind) =>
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
    match object.controller().filter(|controller| controller.tracked.is_none()) {
        Some(controller) => {
            let primary = program.manifest.primary_named(&controller.kind);
            object.applied_by().is_none()
                && primary.is_some_and(|(kind, _)| program.inherits_for(kind))
        }
        None => object.offered,
    }
}

/// Why a [`Ownership::Foreign`] object cannot be applied, and the way forward.
pub fn name_conflict(object: &Object, primary: &Object) -> String {
    if let Some(owner) = object.controller()
        && let Some(tracker) = &owner.tracked
    {
        return format!(
            "the name is taken by a child that plugin {} made for {} {} (uid {}); if that has gone, \
             delete the child, or annotate it {}=true",
            tracker.plugin,
            owner.kind,
            crate::Key::new(tracker.namespace.clone(), owner.name.clone()),
            owner.uid,
            crate::marks::ADOPT
        );
    }
    match (object.controller(), object.applied_by()) {
        (Some(owner), Some(plugin)) => format!(
            "the name is taken by a child of {} {} that plugin {plugin} manages",
            owner.kind, owner.name
        ),
        (Some(owner), None) if owner.uid == primary.uid => {
            "the name is taken by an object that another controller made for this primary; if the \
             plugin replaces that one, set `inheritChildren: true` in plugin.yaml"
                .to_owned()
        }
        (Some(owner), None) => {
            format!("the name is taken by an object that {} {} controls", owner.kind, owner.name)
        }
        (None, _) => format!(
            "the name is taken by an object with no controller; delete it, or annotate it {}=true",
            crate::marks::ADOPT
        ),
    }
}
