//! A child as `apply` would make it, for a plugin that asks whether it is so already.

use super::content;
use super::target::Targets;
use crate::{
    Access, KindIndex, Moment, Object, ObjectRef, Ownership, Primary, Program, Refusal, View,
};
use std::collections::HashSet;

pub(crate) struct WantedChild {
    pub kind: KindIndex,
    pub target: ObjectRef,
    applied_mark: u64,
}

impl WantedChild {
    pub fn of(
        program: &Program,
        view: &dyn View,
        primary: &Primary,
        json: &str,
    ) -> Result<Self, Refusal> {
        let (moment, reads) = (Moment::default(), HashSet::new());
        let mut targets = Targets::new(program, view, Some(primary), &moment, &reads);
        let (place, mut child) = targets.new_object(json, Access::Own)?;
        let (kind, target) = (place.0, targets.reference(&place));
        let used = program.manifest.kind_at(kind);
        let applied_mark = content::mark_as_child(&mut child, &target, used, program, primary)?;
        Ok(Self { kind, target, applied_mark })
    }

    /// A child whose annotations a webhook replaces has no hash, and must not wait for ever.
    pub fn is_applied(&self, live: &Object, program: &Program, primary: &Primary) -> bool {
        Ownership::of(live, program, primary) == Ownership::Ours
            && [0, self.applied_mark].contains(&live.applied_mark)
    }
}
