//! What the steps of one attempt at the ConfigMap's version share.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use futures::channel::mpsc::UnboundedSender;
use smol_str::SmolStr;
use windlass_model::Program;
use windlass_reconcile::Runner;
use windlass_rollout::{Event, Revision, Saved, SavedVersion};

use super::leader::Leader;
use crate::Context;

/// What was active when the attempt began. An attempt ends when the active version changes.
pub(super) struct Preflight {
    pub leader: Arc<Leader>,
    pub context: Arc<Context>,
    pub revision: Arc<Revision>,
    pub saved: Option<Saved>,
    /// The saved active version, if it could be loaded.
    pub program: Option<Arc<Program>>,
    /// Its runner, if it has one.
    pub runner: Weak<Runner>,
    /// If it has, the namespaces that were unavailable to it. Rights that go later may have gone
    /// with this very edit.
    pub unavailable: Option<BTreeSet<SmolStr>>,
    /// For news on the way: at most four events in a step.
    pub progress: UnboundedSender<Event>,
}

impl Preflight {
    pub fn tell(&self, event: Event) {
        let _ = self.progress.unbounded_send(event);
    }

    /// The version that this one would replace. A removed plugin has none.
    pub fn incumbent(&self) -> Option<&SavedVersion> {
        self.saved.as_ref().filter(|saved| !saved.removed).map(|saved| &saved.active)
    }
}
