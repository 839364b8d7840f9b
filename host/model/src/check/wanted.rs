//! A child as `apply` would make it, for a plugin that asks whether it is so already.

use super::content;
use super::target::Targets;
use crate::call::WantedChild;
use crate::{Access, Moment, Ownership, Primary, Program, Refusal, View};
use std::collections::HashSet;

pub(crate) fn wanted_child(
    program: &Program,
    view: &dyn View,
    primary: &Primary,
    json: &str,
) -> Result<WantedChild, Refusal> {
    let (moment, reads) = (Moment::default(), HashSet::new());
    let mut targets = Targets::new(program, view, Some(primary), &moment, &reads);
    let (place, mut child) = targets.new_object(json, Access::Own)?;
    let (kind, target) = (place.0, targets.reference(&place));
    let used = program.manifest.kind_at(kind);
    let mark = content::mark_as_child(&mut child, &target, used, program, primary)?;
    // A child whose annotations a webhook replaces has no hash, and must not wait for ever.
    let is_applied = view.get(kind, &target.key).is_some_and(|live| {
        Ownership::of(&live, program, primary) == Ownership::Ours
            && [0, mark].contains(&live.applied_mark)
    });
    Ok(WantedChild { kind, target, is_applied })
}
