//! Takes the ConfigMap's version as far as it can go without a write: load, attach, shadow, judge.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use smol_str::SmolStr;
use tokio::sync::{OwnedSemaphorePermit, watch};
use windlass_model::status::Phase;

use crate::claims::{Claim};
use crate::finalizers::{Custody};
use crate::plugin::{Context};
use crate::revision::{Revision};
use crate::standing::{Cure, Obstacle, Stage, Standing};
use crate::{Baseline, Extent, RETRY, Verdict, compare};
use windlass_rollout::{Saved, SavedVersion};
use windlass_source::{Error as SourceError};
use windlass_reconcile::{Reconciler, Runner};
use windlass_cluster::{Backoff};
use windlass_model::{Digest, Key, Object, PluginConfig, Program, Source, marks, Report};

/// Retries of a fetch or a compile, which cost more and may be metered.
const RELOAD: Backoff =
    Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(30) };
/// Time for roles that were applied together with the ConfigMap to take effect.
const ROLES_SETTLE: Duration = Duration::from_secs(1);

pub(super) struct Trial {
    pub context: Arc<Context>,
    pub revision: Arc<Revision>,
    /// What was saved when the trial began. A trial ends when the active version changes.
    pub saved: Option<Saved>,
    /// The saved active version, if it could be loaded.
    pub program: Option<Arc<Program>>,
    /// Its runner, if it has one.
    pub runner: Weak<Runner>,
    /// If it has, the namespaces that were unavailable to it when the trial began. Rights that go
    /// later may have gone with this very edit.
    pub written_off: Option<BTreeSet<SmolStr>>,
    pub standing: watch::Sender<Standing>,
}

pub(super) enum Conclusion {
    /// The ConfigMap holds the active version.
    Unchanged,
    Passed(Box<Candidate>),
    /// The standing says why. A held version stays compiled for its approval.
    Refused(Option<Arc<Program>>),
}

/// A version that may take over.
pub(super) struct Candidate {
    pub loaded: Loaded,
    pub reconciler: Arc<Reconciler>,
    /// Primaries that either version failed on in the shadow, which passed all the same.
    pub failed_before: Vec<Key>,
}

pub(super) struct Loaded {
    pub digest: Digest,
    pub component: Digest,
    /// None if it is the active version's component, which is saved already.
    pub bytes: Option<Arc<[u8]>>,
    _room: Option<OwnedSemaphorePermit>,
    pub config: PluginConfig,
    pub config_text: String,
    pub program: Arc<Program>,
}

impl Trial {
    pub async fn run(self) -> Conclusion {
        let loaded = match self.persist(RELOAD, || self.load()).await {
            Some(Some(loaded)) => loaded,
            Some(None) => return Conclusion::Unchanged,
            None => return Conclusion::Refused(None),
        };
        match self.persist(RETRY, || self.examine(&loaded)).await {
            Some((reconciler, failed_before)) => {
                Conclusion::Passed(Box::new(Candidate { loaded, reconciler, failed_before }))
            }
            None => {
                let held = matches!(
                    self.standing.borrow().stage,
                    Stage::Stopped(Obstacle { phase: Phase::Held, .. })
                );
                Conclusion::Refused(held.then_some(loaded.program))
            }
        }
    }

    /// Repeats a step until it succeeds, or meets an obstacle that only an edit can remove.
    async fn persist<T, F: Future<Output = Result<T, Obstacle>>>(
        &self,
        backoff: Backoff,
        step: impl Fn() -> F,
    ) -> Option<T> {
        let mut failures = 0;
        loop {
            let obstacle = match step().await {
                Ok(done) => return Some(done),
                Err(obstacle) => obstacle,
            };
            let cure = obstacle.cure;
            self.reach(Stage::Stopped(obstacle));
            if cure == Cure::Edit {
                return None;
            }
            self.context.host.back_off(backoff, &mut failures).await;
        }
    }

    fn reach(&self, stage: Stage) {
        self.standing.send_modify(|standing| standing.stage = stage);
    }

    /// The version that this one would replace. A removed plugin has none.
    fn incumbent(&self) -> Option<&SavedVersion> {
        self.saved.as_ref().filter(|saved| !saved.removed).map(|saved| &saved.active)
    }

    /// None if it is the active version.
    async fn load(&self) -> Result<Option<Loaded>, Obstacle> {
        let Context { host, bench, .. } = &*self.context;
        let (config, config_text) = self
            .revision
            .config
            .clone()
            .map_err(|error| Obstacle::rejected("InvalidConfig", error))?;
        let active = self.incumbent().zip(self.program.as_ref());
        let (component, bytes, _room) = match active
            .filter(|(active, _)| config.source.as_ref().is_some_and(|source| pins(source, active)))
        {
            // So the settings can change, and the host restart, while the registry is down.
            Some((active, _)) => (active.component, None, None),
            None => {
                let bytes = self.fetch(&config).await?;
                let room = host.loader.room_for(&bytes)?;
                bench.run(move || (Digest::of(&bytes), Some(bytes), Some(room))).await?
            }
        };
        let digest = config.version(component);
        self.standing.send_modify(|standing| standing.version = Some(digest));
        let setup = self.context.setup(&config);
        // Other limits can make the same version fail, so they are tried like any swap.
        if active.is_some_and(|(active, program)| {
            active.digest == digest && program.limits == setup.limits
        }) {
            return Ok(None);
        }
        if config
            .namespaces
            .as_ref()
            .is_some_and(|namespaces| namespaces.contains(&host.options.namespace))
        {
            let message = format!(
                "plugin.yaml: no plugin may use the host's own namespace {}; take it out of \
                 `namespaces`",
                host.options.namespace
            );
            return Err(Obstacle::rejected("InvalidConfig", message));
        }
        let (guest, bytes) =
            match (active.filter(|(active, _)| active.component == component), bytes) {
                (Some((_, program)), _) => (program.guest.clone(), None),
                (None, bytes) => {
                    (bench.guest(component, bytes.clone().unwrap_or_default()).await?, bytes)
                }
            };
        let program = bench.describe(guest, setup).await?;
        Ok(Some(Loaded { digest, component, bytes, _room, config, config_text, program }))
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

    async fn examine(&self, loaded: &Loaded) -> Result<(Arc<Reconciler>, Vec<Key>), Obstacle> {
        let Context { host, plugin, .. } = &*self.context;
        if let Some(claim) =
            Claim::of(&loaded.program.manifest, loaded.config.namespaces.as_deref())
            && let Some(rival) = host.claims.rival(plugin, &claim)
        {
            self.reach(Stage::Stopped(claim.refused(&rival)));
            host.claims.freed(plugin, &claim).await;
            self.reach(Stage::Loading);
        }
        let mut new = self.context.reconciler(&loaded.program).await?;
        if !new.availability().unavailable.is_empty() {
            tokio::time::sleep(ROLES_SETTLE).await;
            new = self.context.reconciler(&loaded.program).await?;
            // A plugin that has never run has decided nothing on what it cannot see. Limits on a
            // rollout can be checked only on everything.
            let rollout = &loaded.config.rollout;
            let unlimited = rollout.max_changed.or(rollout.max_deleted).is_none();
            if unlimited && self.saved.is_none() && !has_left_marks(&new).await {
                new.assume_empty(new.availability().unavailable.into_keys().collect());
            }
        }
        let old = self.baseline().await?;
        check_namespaces(old.as_deref(), &new)?;
        self.check_finalizer(old.as_deref(), &new).await?;
        let failed_before = self.shadow(old.as_ref(), &new, loaded).await?;
        // The active version has gone on taking finalizers meanwhile.
        self.check_finalizer(old.as_deref(), &new).await?;
        Ok((new, failed_before))
    }

    /// The active version, if the cluster lets it be called. An outage is waited out, since a bad
    /// version must not slip through for want of a comparison.
    async fn baseline(&self) -> Result<Option<Arc<Reconciler>>, Obstacle> {
        let Some(program) = &self.program else {
            return Ok(None);
        };
        let running = self.runner.upgrade().map(|runner| runner.reconciler());
        match self.context.callable(program, running.as_ref()).await {
            Err(obstacle) if obstacle.is_outage() => Err(obstacle),
            callable => Ok(callable.ok()),
        }
    }

    async fn check_finalizer(
        &self,
        old: Option<&Reconciler>,
        new: &Reconciler,
    ) -> Result<(), Obstacle> {
        let Context { host, plugin, .. } = &*self.context;
        let custody = self
            .saved
            .as_ref()
            .and_then(|saved| Custody::of_saved(&saved.active, &host.options.namespace));
        let Some(custody) = custody.filter(|custody| !custody.passes_to(&new.program)) else {
            return Ok(());
        };
        let holders = match old {
            Some(old) => {
                let unavailable = || old.availability().unavailable.into_keys().collect();
                let hidden = self.written_off.clone().unwrap_or_else(unavailable);
                custody.holders_in(&*old.snapshot_without(hidden))
            }
            None => custody.holders_left_to(new).await.map_err(|error| {
                let message = format!(
                    "cannot tell whether objects still hold the old version's finalizer {}: \
                     {error}",
                    custody.finalizer
                );
                Obstacle::new(Phase::Blocked, Cure::Cluster, "FinalizersUnknown", message).then(
                    "keep the old version's rights until the swap is through, as `windlass pack \
                     --keep-rights-of` does",
                )
            })?,
        };
        match custody.stranded(&holders, &new.program) {
            None => Ok(()),
            Some(stranded) => {
                let message = format!("it {stranded}");
                let next_step = format!(
                    "first push a version that keeps the finalizer in its manifest and releases \
                     it, or run `windlass remove {plugin} --release-finalizers`"
                );
                Err(Obstacle::new(Phase::Rejected, Cure::Cluster, "StrandsFinalizer", message)
                    .then(next_step))
            }
        }
    }

    /// Returns the primaries that are known to fail before the swap.
    async fn shadow(
        &self,
        old: Option<&Arc<Reconciler>>,
        new: &Arc<Reconciler>,
        loaded: &Loaded,
    ) -> Result<Vec<Key>, Obstacle> {
        let (rollout, incumbent) =
            (&loaded.config.rollout, self.incumbent().map(|active| active.digest));
        // A removed plugin's record lasts while objects hold its finalizer.
        let ran_last = self.saved.as_ref().map(|saved| saved.active.digest);
        let baseline = match (old, incumbent) {
            (Some(_), _) => Baseline::Compared,
            // Its saved copy was lost, but it is the last good version itself.
            (None, Some(digest)) if digest == loaded.digest => return Ok(Vec::new()),
            (None, Some(_)) => Baseline::Unavailable,
            (None, None) if ran_last != Some(loaded.digest) && has_left_marks(new).await => {
                Baseline::Forgotten
            }
            (None, None) if rollout.max_changed.or(rollout.max_deleted).is_none() => {
                return Ok(Vec::new());
            }
            (None, None) => Baseline::FirstInstall,
        };
        self.reach(Stage::Shadowing);
        let report = self.runner.upgrade().map(|runner| runner.report()).unwrap_or_default();
        // Without a primary, one refused write must not excuse a version that does nothing at all.
        let has_primary = loaded.program.manifest.primary.is_some();
        let failing = Arc::new(unhealthy(&report).filter(|_| has_primary).collect());
        let comparison = compare(old, new, Extent::Verdict { failing }, |_, _| {}).await?;
        self.standing.send_modify(|standing| {
            standing.shadow = Some(comparison.summary(incumbent.filter(|_| old.is_some())))
        });
        match comparison.verdict(loaded.digest, rollout, baseline) {
            Verdict::Pass => Ok(comparison.failed_before),
            Verdict::Reject(message) => Err(Obstacle::rejected("ShadowFailed", message).then(
                "correct the plugin and push it again; `windlass record` and `windlass replay` \
                 reproduce the failure on your machine",
            )),
            Verdict::Hold(message) => {
                Err(Obstacle::new(Phase::Held, Cure::Edit, "NeedsApproval", message).then(format!(
                    "review the changes with `windlass diff`; to let them through, push again \
                     with `--approve {}`, or give that digest as `approve` under `rollout` in \
                     plugin.yaml",
                    loaded.digest
                )))
            }
        }
    }
}

/// A version may go without a namespace only if the active one lacks its rights there too or,
/// with none to ask, if it is known to be empty.
fn check_namespaces(old: Option<&Reconciler>, new: &Reconciler) -> Result<(), Obstacle> {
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
