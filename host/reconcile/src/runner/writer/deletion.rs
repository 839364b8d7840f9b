//! Keeps writes to children from undoing their primary's deletion, which no precondition covers.

use super::{Stop, Writer};
use std::sync::Arc;
use windlass_model::{Action, Decision, Deletion, Object, PRIMARY, View, Write};

impl Writer<'_> {
    /// Stops a write that would be wrong had the primary been deleted since the call saw it. Its
    /// children's watch may be ahead of its own, so the garbage collector's work can pass for drift.
    pub(super) async fn guard_primary(
        &mut self,
        decision: &Decision,
        write: &Write,
    ) -> Result<(), Stop> {
        let Some(primary) = &decision.primary else { return Ok(()) };
        let trusts_cache = match (&write.action, &write.before) {
            // The request is spared on first creates; a needless one is collected, and not repeated.
            (action, _) if action.creates_for(primary) => self.primary_is_fresh,
            (Action::Delete, Some(live))
                if live.is_owned_by(&primary.uid)
                    || live.created_by.is_some()
                    || live.applied_by() == Some(&decision.program.name) =>
            {
                false
            }
            (Action::UpdateChild(_) | Action::Rejoin(_) | Action::NameConflict(_), Some(live))
                if live.controller().is_none() =>
            {
                false
            }
            _ => return Ok(()),
        };
        if (trusts_cache || self.primary_is_confirmed)
            && self.reconciler.snapshot().get(PRIMARY, &primary.key).is_some_and(is_as(primary))
        {
            return Ok(());
        }
        self.confirm_primary(decision, primary).await
    }

    /// Asks the server whether the primary's deletion has begun or moved on, and tells the cache.
    pub(super) async fn confirm_primary(
        &mut self,
        decision: &Decision,
        primary: &Object,
    ) -> Result<(), Stop> {
        let resource = decision.program.manifest.kind_at(PRIMARY).resource();
        let now = self.reconciler.account.get(&resource, &primary.key).await?.map(Arc::new);
        self.primary_is_confirmed = now.clone().is_some_and(is_as(primary));
        match now {
            _ if self.primary_is_confirmed => return Ok(()),
            Some(now) => self.reconciler.engine.watches.saw(&resource, &now),
            None => self.reconciler.engine.watches.saw_gone(&resource, primary),
        }
        Err(Stop::Conflict)
    }
}

fn is_as(seen: &Object) -> impl Fn(Arc<Object>) -> bool {
    |now| now.uid == seen.uid && Deletion::of(&now) == Deletion::of(seen)
}
