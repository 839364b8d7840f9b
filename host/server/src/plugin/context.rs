//! What every stage of one plugin's life needs.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use smol_str::SmolStr;
use windlass_model::status::Phase;
use windlass_model::{PluginConfig, Program, Setup};

use windlass_reconcile::{Reconciler};
use windlass_rollout::{SavedVersion};
use crate::loader::{Bench};
use crate::standing::{Cure, Obstacle};
use crate::supervisor::{Host};

pub(crate) struct Context {
    pub host: Arc<Host>,
    pub plugin: String,
    pub bench: Bench,
    /// As in the plugin's record, or about to be.
    pub empty_namespaces: Mutex<BTreeSet<SmolStr>>,
}

impl Context {
    pub fn setup(&self, config: &PluginConfig) -> Setup {
        config.setup(Some(&self.plugin), &self.host.options.namespace, &self.host.options.ceilings)
    }

    /// Compiles and describes a saved version.
    pub async fn revive(&self, version: &SavedVersion) -> Result<Arc<Program>, Obstacle> {
        if version.chunks.is_empty() {
            let message = "the saved copy of the active version was deleted";
            return Err(Obstacle::new(Phase::Blocked, Cure::Edit, "SavedVersionLost", message)
                .then("push that version again, or approve the one in the ConfigMap"));
        }
        let setup = self.setup(&version.config().map_err(windlass_source::Error::Invalid)?);
        let guest = self.bench.saved_guest(&self.plugin, version).await?;
        match self.bench.describe(guest.clone(), setup.clone()).await {
            // It has worked before, so it may just have run out of time on a busy machine.
            Err(_) => self.bench.describe(guest, setup).await,
            described => described,
        }
    }

    pub async fn reconciler(&self, program: &Arc<Program>) -> Result<Arc<Reconciler>, Obstacle> {
        let reconciler = self.host.engine.reconciler(program.clone()).await?;
        reconciler.assume_empty(self.empty_namespaces.lock().clone());
        Ok(reconciler)
    }

    /// `attached` if it may be called. Otherwise the program is attached afresh, which tells an
    /// outage from a kind or a right that has gone.
    pub async fn callable(
        &self,
        program: &Arc<Program>,
        reconciler: Option<&Arc<Reconciler>>,
    ) -> Result<Arc<Reconciler>, Obstacle> {
        match reconciler.filter(|reconciler| reconciler.problem().is_none()) {
            Some(reconciler) => Ok(reconciler.clone()),
            None => self.reconciler(program).await,
        }
    }
}
