//! Takes the ConfigMap's version as far as it can go without a write: load, check and shadow.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::channel::mpsc::UnboundedSender;
use smol_str::SmolStr;
use tokio::sync::OwnedSemaphorePermit;
use windlass_model::{Digest, Key, Object, PluginConfig, Program, Report, Source, marks};
use windlass_reconcile::{Reconciler, Runner};
use windlass_rollout::{
    Claim, Event, PluginFinalizer, Revision, Saved, SavedVersion, VersionError,
    check_host_namespace, check_shadow, shadow_baseline,
};
use windlass_source::Error as SourceError;

use super::leader::Leader;
use super::shadow::{Extent, compare};
use crate::{Context, list_holders};

/// Time for roles that were applied together with the ConfigMap to take effect.
const ROLES_SETTLE: Duration = Duration::from_secs(1);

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

pub(super) struct Loaded {
    /// Without chunks, unless it has the active version's component.
    pub version: SavedVersion,
    /// None if it is the active version's component, which is saved already.
    pub bytes: Option<Arc<[u8]>>,
    _room: Option<OwnedSemaphorePermit>,
    pub config: PluginConfig,
    pub program: Arc<Program>,
}

/// A version that may take over.
pub(super) struct Checked {
    pub reconciler: Arc<Reconciler>,
    /// Primaries that failed before the swap, so that a probation holds none against the version.
    pub excused: BTreeSet<Key>,
}

impl Preflight {
    fn tell(&self, event: Event) {
        let _ = self.progress.unbounded_send(event);
    }

    /// The version that this one would replace. A removed plugin has none.
    fn incumbent(&self) -> Option<&SavedVersion> {
        self.saved.as_ref().filter(|saved| !saved.removed).map(|saved| &saved.active)
    }

    /// None if it is the active version.
    pub async fn load(&self) -> Result<Option<Loaded>, VersionError> {
        let Context { host, loader, .. } = &*self.context;
        let (config, config_text) = self
            .revision
            .config
            .clone()
            .map_err(|error| VersionError::rejected("InvalidConfig", error))?;
        let active = self.incumbent().zip(self.program.as_ref());
        let (component, bytes, _room) = match active
            .filter(|(active, _)| config.source.as_ref().is_some_and(|source| pins(source, active)))
        {
            // So the settings can change, and the host restart, while the registry is down.
            Some((active, _)) => (active.component, None, None),
            None => {
                let bytes = self.fetch(&config).await?;
                let room = host.loader.room_for(&bytes)?;
                loader.run(move || (Digest::of(&bytes), Some(bytes), Some(room))).await?
            }
        };
        let digest = config.version(component);
        self.tell(Event::Fetched(digest));
        let setup = self.context.setup(&config);
        // Other limits can make the same version fail, so they are tried like any swap.
        if active.is_some_and(|(active, program)| {
            active.digest == digest && program.limits == setup.limits
        }) {
            return Ok(None);
        }
        check_host_namespace(&config, &host.options.namespace)?;
        let (guest, chunks, bytes) = match active.filter(|(it, _)| it.component == component) {
            Some((active, program)) => (program.guest.clone(), active.chunks.clone(), None),
            None => {
                let guest = loader.guest(component, bytes.clone().unwrap_or_default()).await?;
                (guest, Vec::new(), bytes)
            }
        };
        let program = loader.describe(guest, setup).await?;
        let (manifest, namespaces) = ((*program.manifest).clone(), config.namespaces.clone());
        let version =
            SavedVersion { digest, component, chunks, manifest, namespaces, since: 0, config_text };
        Ok(Some(Loaded { version, bytes, _room, config, program }))
    }

    /// A saved copy stands in for a registry that is down, so that a rollback does not need it.
    async fn fetch(&self, config: &PluginConfig) -> Result<Arc<[u8]>, SourceError> {
        let sources = self.context.host.loader.sources();
        let fetched = sources.fetch(&self.revision.config_map, config).await;
        let copy = (self.saved.iter().flat_map(Saved::versions))
            .find(|version| config.source.as_ref().is_some_and(|source| pins(source, version)));
        match (fetched, copy) {
            (Err(outage @ SourceError::Unavailable(_)), Some(version)) => {
                sources.saved_component(&self.context.plugin, version).await.map_err(|_| outage)
            }
            (fetched, _) => fetched,
        }
    }

    pub async fn check(&self, loaded: &Loaded) -> Result<Checked, VersionError> {
        let (claims, plugin) = (&self.leader.claims, &self.context.plugin);
        if let Some(claim) =
            Claim::of(&loaded.program.manifest, loaded.config.namespaces.as_deref())
            && let Some(rival) = claims.rival(plugin, &claim)
        {
            self.tell(Event::Waiting(Some(claim.refused(&rival))));
            claims.freed(plugin, &claim).await;
            self.tell(Event::Waiting(None));
        }
        let mut new = self.context.reconciler(&loaded.program).await?;
        if !new.availability().unavailable.is_empty() {
            tokio::time::sleep(ROLES_SETTLE).await;
            new = self.context.reconciler(&loaded.program).await?;
        }
        let has_left_marks = self.incumbent().is_none() && has_left_marks(&new).await;
        // A plugin that has never run has decided nothing on what it cannot see. Limits on a
        // rollout can be checked only on everything.
        if self.saved.is_none() && !has_left_marks && !loaded.config.rollout.has_limits() {
            new.assume_empty(new.availability().unavailable.into_keys().collect());
        }
        let old = self.baseline().await?;
        check_namespaces(old.as_deref(), &new)?;
        self.check_finalizer(old.as_deref(), &new).await?;
        let excused = self.shadow(old.as_ref(), &new, loaded, has_left_marks).await?;
        // The active version has gone on taking finalizers meanwhile.
        self.check_finalizer(old.as_deref(), &new).await?;
        Ok(Checked { reconciler: new, excused: excused.into_iter().collect() })
    }

    /// The active version, if the cluster lets it be called. An outage is waited out, since a bad
    /// version must not slip through for want of a comparison.
    async fn baseline(&self) -> Result<Option<Arc<Reconciler>>, VersionError> {
        let Some(program) = &self.program else {
            return Ok(None);
        };
        let running = self.runner.upgrade().map(|runner| runner.reconciler());
        match self.context.callable(program, running.as_ref()).await {
            Err(error) if error.is_outage() => Err(error),
            callable => Ok(callable.ok()),
        }
    }

    async fn check_finalizer(
        &self,
        old: Option<&Reconciler>,
        new: &Reconciler,
    ) -> Result<(), VersionError> {
        let host_namespace = &self.context.host.options.namespace;
        let finalizer = (self.saved.as_ref())
            .and_then(|saved| PluginFinalizer::of_saved(&saved.active, host_namespace));
        let Some(finalizer) = finalizer.filter(|it| !it.passes_to(&new.program)) else {
            return Ok(());
        };
        let holders = match old {
            Some(old) => {
                let unavailable = || old.availability().unavailable.into_keys().collect();
                let hidden = self.unavailable.clone().unwrap_or_else(unavailable);
                Ok(finalizer.holders_in(&*old.snapshot_without(hidden)))
            }
            None => list_holders(&*new.account, &finalizer, &new.program.reach).await,
        };
        finalizer.check_successor(holders, &new.program)
    }

    /// Returns the primaries that are known to fail before the swap.
    async fn shadow(
        &self,
        old: Option<&Arc<Reconciler>>,
        new: &Arc<Reconciler>,
        Loaded { version, config, .. }: &Loaded,
        has_left_marks: bool,
    ) -> Result<Vec<Key>, VersionError> {
        let (digest, saved) = (version.digest, self.saved.as_ref());
        let Some(baseline) = shadow_baseline(digest, config, saved, old.is_some(), has_left_marks)
        else {
            return Ok(Vec::new());
        };
        self.tell(Event::ShadowStarted);
        let report = self.runner.upgrade().map(|runner| runner.report()).unwrap_or_default();
        // Without a primary, one refused write must not excuse a version that does nothing at all.
        let has_primary = version.manifest.primary.is_some();
        let failing = Arc::new(unhealthy(&report).filter(|_| has_primary).collect());
        let comparison = compare(old, new, Extent::Verdict { failing }, |_, _| {}).await?;
        let against = old.and(self.incumbent()).map(|active| active.digest);
        self.tell(Event::ShadowEnded(comparison.summary(against)));
        check_shadow(digest, comparison.verdict(digest, &config.rollout, baseline))?;
        Ok(comparison.failed_before)
    }
}

/// A version may go without a namespace only if the active one lacks its rights there too or,
/// with none to ask, if it is known to be empty.
fn check_namespaces(old: Option<&Reconciler>, new: &Reconciler) -> Result<(), VersionError> {
    let (before, now) = (old.map(Reconciler::availability), new.availability());
    let empty = new.empty_namespaces(&now);
    let excused = |namespace: &str| match &before {
        Some(before) => before.is_forbidden_in(namespace) && now.is_forbidden_in(namespace),
        None => empty.contains(namespace),
    };
    let problem = now.unavailable.iter().find(|(namespace, _)| !excused(namespace));
    problem.map_or(Ok(()), |(_, problem)| Err(problem.clone().into()))
}

/// Whether some version of the plugin has made a child here, or taken its finalizer.
async fn has_left_marks(version: &Arc<Reconciler>) -> bool {
    let reconciler = version.clone();
    let look = move || {
        let Program { name, manifest, .. } = &*reconciler.program;
        let is_marked = |object: &Arc<Object>| {
            object.label(marks::MANAGED_BY) == Some(name)
                || manifest.finalizer.iter().any(|finalizer| object.has_finalizer(finalizer))
        };
        reconciler.subscriptions().any(|watch| watch.store().objects().any(is_marked))
    };
    version.call(look).await
}

/// The primaries that a version fails on, other than for an outage or a like circumstance.
pub(super) fn unhealthy(report: &Report) -> impl Iterator<Item = Key> {
    report
        .failing
        .iter()
        .filter(|failing| failing.failure.in_version)
        .map(|failing| failing.key.clone())
}

/// Whether `source` can only mean the component of this saved version.
fn pins(source: &Source, version: &SavedVersion) -> bool {
    // The same place too, so that a reference which is wrong or not allowed is noticed now.
    version.config().is_ok_and(|saved| saved.source.as_ref() == Some(source))
}
