//! Puts the writes of a primary's finalizers in their places: taken first, and released last.

use super::checker::Checker;
use crate::refusal::refuse;
use crate::{Action, Primary, Refusal, Write, tracking};

impl Checker<'_> {
    pub(super) fn place_finalizers(&mut self) -> Result<(), Refusal> {
        let manifest = &self.program.manifest;
        let primary = self.targets.primary;
        let name =
            primary.and_then(|primary| manifest.finalizer_of(manifest.kind_at(primary.kind)));
        if self.finalizer.is_some() && name.is_none() {
            refuse!("set-finalizer needs a finalizer in the manifest");
        }
        let Some(primary) = primary else { return Ok(()) };
        let replaces = primary.inherited_finalizers(manifest);
        if let Some(name) = name.cloned()
            && let Some(held) = self.finalizer.or((!replaces.is_empty()).then_some(true))
        {
            // No finalizer can be added during a deletion, so the inherited ones stand in for it.
            let stands_in = held && primary.terminating && !replaces.is_empty();
            if stands_in || (primary.has_finalizer(&name) == held && replaces.is_empty()) {
                self.plan.skipped += u32::from(self.finalizer.is_some());
            } else {
                let target = (primary.kind, primary.key.clone());
                let action = Action::Finalizer { name, held, replaces };
                self.place(self.write(&target, Some(primary.object.clone()), action));
            }
        }
        if let Some(write) = self.tracking_finalizer(primary) {
            self.place(write);
        }
        Ok(())
    }

    /// The host's finalizer is on a primary for as long as that has tracked children, or wants some.
    fn tracking_finalizer(&mut self, primary: &Primary) -> Option<Write> {
        let (program, view) = (self.program, self.view);
        let held = self.tracks
            || !tracking::children(program, view, primary, &mut self.lookups).ok()?.is_empty();
        let is_due = primary.has_tracking_finalizer(self.program) != held;
        tracking::finalizer_write(self.program, primary, held)
            .filter(|_| is_due && !(held && primary.terminating))
    }

    fn place(&mut self, write: Write) {
        if write.takes_finalizer() {
            self.insert_writes(0, 0, vec![write]);
        } else {
            self.plan.writes.push(write);
        }
    }
}
