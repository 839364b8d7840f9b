//! Children that have no owner reference, so that the host does the garbage collector's work.

use crate::marks::{identity, owner_mark};
use crate::{
    Action, GuestError, KindIndex, Object, ObjectRef, Ownership, Plan, Primary, Program, Read,
    View, Write,
};
use std::sync::Arc;

/// The value of [`crate::marks::OWNER`] on this child of the primary.
pub(crate) fn mark(program: &Program, primary: &Primary, child: &ObjectRef) -> String {
    let name = identity(&program.manifest.kind_at(primary.kind).kind(), &primary.key.name);
    let (host, plugin) = (&program.reach.host_namespace, &program.name);
    let owner = format!("v1/{host}/{plugin}/{name}/{}/{}", primary.key.namespace, primary.uid);
    owner_mark(&owner, &child.kind, &child.key)
}

/// The children that are to go with the primary, or why some may be out of sight.
pub(crate) fn children(
    program: &Program,
    view: &dyn View,
    primary: &Primary,
    reads: &mut Vec<Read>,
) -> Result<Vec<(KindIndex, Arc<Object>)>, String> {
    let mut children = Vec::new();
    for (kind, _) in program.manifest.owned_kinds().filter(|(_, used)| !used.retain) {
        reads.push(Read::Owned(kind));
        view.gap(&Read::Owned(kind), Some(primary)).map_or(Ok(()), Err)?;
        let is_tracked = |child: &Arc<Object>| {
            child.controller().is_some_and(|owner| owner.tracked.is_some())
                && Ownership::of(child, program, primary) == Ownership::Ours
        };
        children
            .extend(view.owned(kind, primary).into_iter().filter(is_tracked).map(|it| (kind, it)));
    }
    Ok(children)
}

/// Takes or releases the host's finalizer, if the program has one.
pub(crate) fn finalizer_write(program: &Program, primary: &Primary, held: bool) -> Option<Write> {
    let name = program.tracking_finalizer.clone()?;
    let (target, before) = (primary.reference(&program.manifest), Some(primary.object.clone()));
    let action = Action::Finalizer { name, held, replaces: Box::default() };
    Some(Write::new(primary.kind, target, before, action))
}

/// The plan for a primary that the plugin is done with. The finalizer goes once the children have.
pub(crate) fn clean_up(
    program: &Program,
    view: &dyn View,
    primary: &Primary,
    reads: &mut Vec<Read>,
) -> Result<Plan, GuestError> {
    let children = match primary.keeps_children {
        true => Vec::new(),
        false => children(program, view, primary, reads).map_err(GuestError::Unavailable)?,
    };
    let release = finalizer_write(program, primary, false).filter(|_| children.is_empty());
    let deletes = children.into_iter().filter(|(_, it)| !it.terminating).map(|(kind, child)| {
        let target = ObjectRef::new(program.manifest.kind_at(kind).kind(), child.key.clone());
        Write::new(kind, target, Some(child), Action::Delete)
    });
    Ok(Plan { writes: deletes.chain(release).collect(), ..Plan::default() })
}
