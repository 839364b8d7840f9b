//! What every stage of one plugin's life needs.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use smol_str::SmolStr;
use windlass_model::status::Phase;
use windlass_model::{PluginConfig, Program, Setup};

use crate::Attached;
use crate::lifecycle::SavedVersion;
use crate::lifecycle::loader::Bench;
use crate::lifecycle::standing::{Cure, Obstacle};
use crate::lifecycle::supervisor::Host;

pub(in crate::lifecycle) struct Context {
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
        let setup = self.setup(&version.config()?);
        let guest = self.bench.saved_guest(&self.plugin, version).await?;
        match self.bench.describe(guest.clone(), setup.clone()).await {
            // It has worked before, so it may just have run out of time on a busy machine.
            Err(_) => self.bench.describe(guest, setup).await,
            described => described,
        }
    }

    pub async fn attach(&self, program: &Arc<Program>) -> Result<Arc<Attached>, Obstacle> {
        let attached = self.host.engine.attach(program.clone()).await?;
        attached.assume_empty(self.empty_namespaces.lock().clone());
        Ok(attached)
    }

    /// `attached` if it may be called. Otherwise the program is attached afresh, which tells an
    /// outage from a kind or a right that has gone.
    pub async fn callable(
        &self,
        program: &Arc<Program>,
        attached: Option<&Arc<Attached>>,
    ) -> Result<Arc<Attached>, Obstacle> {
        match attached.filter(|attached| attached.problem().is_none()) {
            Some(attached) => Ok(attached.clone()),
            None => self.attach(program).await,
        }
    }
}
