//! The versions that a host runs, run on the caller's machine.

use std::sync::Arc;

use anyhow::{Context, Result};
use windlass_cluster::SystemClock;
use windlass_model::Program;
use windlass_reconcile::{Engine, Reconciler};
use windlass_source::{Saved, SavedVersion};

use crate::install::Installation;
use crate::output::progress;
use crate::version::open_stored;

/// The version that the host runs, compiled here.
pub async fn active_program(
    installation: &Installation,
    plugin: &str,
) -> Result<Option<(SavedVersion, Arc<Program>)>> {
    saved_program(installation, plugin, |saved| &saved.active).await
}

pub async fn saved_program(
    installation: &Installation,
    plugin: &str,
    pick: impl Fn(&Saved) -> &SavedVersion,
) -> Result<Option<(SavedVersion, Arc<Program>)>> {
    let store = installation.store();
    let Some(saved) = store.saved(plugin).await?.filter(|saved| !saved.removed) else {
        return Ok(None);
    };
    let stored = store.open(plugin, pick(&saved)).await?;
    Ok(Some((pick(&saved).clone(), open_stored(stored, plugin, &installation.namespace).await?)))
}

pub fn engine(installation: &Installation) -> Arc<Engine> {
    Engine::new(installation.cluster.clone(), Arc::new(SystemClock))
}

/// Lists every kind of the program with the caller's credentials.
pub async fn reconciler(engine: &Arc<Engine>, program: Arc<Program>) -> Result<Arc<Reconciler>> {
    let plugin = program.name.clone();
    let plurals = Vec::from_iter(program.manifest.kinds().map(|used| used.plural.as_str()));
    progress(format!("{plugin}: listing {}", plurals.join(", ")));
    let listed = engine.reconciler_as_caller(program).await;
    listed.with_context(|| format!("cannot run plugin {plugin} here, with your credentials"))
}
