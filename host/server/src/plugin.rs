//! One plugin's task. It alone changes which version is active and what is saved; whatever takes
//! long (a trial, an inquiry) is a future that it polls and can drop.

mod context;
mod records;
mod removal;
mod roles;
mod running;
mod swap;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use tokio::sync::watch;
use windlass_model::status::{Phase, PluginStatus};
use windlass_model::time::Millis;
use windlass_model::{Object, Program};

pub(super) use context::Context;
use running::Running;

use crate::metrics::{PluginSeries, SwapResult};
use crate::probation::{Conviction, Suspects};
use crate::publisher::{Publisher, headline};
use crate::revision::{Revision};
use crate::standing::{Obstacle, Situation, Stage, Standing};
use crate::supervisor::{Host};
use crate::trial::{Conclusion, Trial};
use crate::{RETRY};
use windlass_rollout::{Saved};
use windlass_source::{Error as SourceError};
use windlass_reconcile::{Reconciler, Observer, RunnerOptions};
use windlass_cluster::{Task};

/// How often the counts are read, the probation's end is checked, and a failed save is retried.
const TICK: Duration = Duration::from_secs(1);

type Inbox = watch::Receiver<Option<Arc<Object>>>;
type Pending<T> = Option<BoxFuture<'static, T>>;

/// Returns when the host stops, or when the plugin has been removed and nothing is left of it.
pub(super) async fn live(
    host: Arc<Host>,
    plugin: String,
    mut inbox: Inbox,
    mut stopping: watch::Receiver<bool>,
) {
    let (bench, empty_namespaces) = (host.loader.bench(), Default::default());
    let context = Arc::new(Context { host, plugin, bench, empty_namespaces });
    let mut stop =
        std::pin::pin!(async move { drop(stopping.wait_for(|stopping| *stopping).await) });
    loop {
        let config_map = inbox.borrow_and_update().clone();
        if let Some(config_map) = config_map {
            let mut plugin = Plugin::new(context.clone(), &config_map);
            // Every write is one that a crash could interrupt too, so it may be dropped anywhere.
            let stopped = tokio::select! {
                () = &mut stop => true,
                () = plugin.serve(&mut inbox) => false,
            };
            plugin.halt().await;
            if stopped {
                return;
            }
        }
        tokio::select! {
            biased;
            () = &mut stop => return,
            true = async { inbox.wait_for(Option::is_some).await.is_ok() } => {}
            () = removal::wind_up(&context) => return,
        }
    }
}

/// A plugin while its ConfigMap exists.
struct Plugin {
    context: Arc<Context>,
    revision: Arc<Revision>,
    /// When the revision's contents were first seen.
    noticed: Instant,
    standing: watch::Sender<Standing>,
    paused: bool,

    saved: Option<Saved>,
    upkeep: Upkeep,
    seen: records::Seen,
    /// The saved active version, if it could be loaded.
    program: Option<Arc<Program>>,
    running: Option<Running>,
    /// Why the saved active version is not running.
    hindrance: Option<Obstacle>,
    /// Looks after that version's roles until it runs.
    stopped_roles: Option<Task>,

    restoring: Pending<Result<Arc<Reconciler>, Obstacle>>,
    restore_failures: u32,
    trial: Pending<Conclusion>,
    save_failures: u32,
    /// Keeps a held version compiled.
    held: Option<Arc<Program>>,
    inquiry: Pending<Conviction>,
    suspects: Arc<Suspects>,
    /// None also while the plugin is paused or blocked, since that proves nothing.
    probation_ends: Option<Millis>,

    publisher: Publisher,
    series: PluginSeries,
    /// The last verdict that was logged.
    logged: String,
}

/// What the stored copy of `saved` needs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Upkeep {
    Nothing,
    Tidy,
    Save,
}

impl Plugin {
    fn new(context: Arc<Context>, config_map: &Object) -> Self {
        let host = &context.host;
        Self {
            revision: Arc::new(Revision::of(config_map)),
            noticed: Instant::now(),
            standing: watch::Sender::default(),
            paused: false,
            saved: None,
            upkeep: Upkeep::Nothing,
            seen: records::Seen::default(),
            program: None,
            running: None,
            hindrance: None,
            stopped_roles: None,
            restoring: None,
            restore_failures: 0,
            trial: None,
            save_failures: 0,
            held: None,
            inquiry: None,
            suspects: Arc::default(),
            probation_ends: None,
            publisher: Publisher::start(host.clone(), &context.plugin),
            series: host.options.metrics.of(&context.plugin),
            logged: String::new(),
            context,
        }
    }

    /// Returns when the ConfigMap has gone.
    async fn serve(&mut self, inbox: &mut Inbox) {
        let mut failures = 0;
        while let Err(obstacle) = self.recall().await {
            self.standing.send_modify(|standing| {
                standing.stage = Stage::Stopped(Obstacle { phase: Phase::Blocked, ..obstacle })
            });
            self.publish();
            self.context.host.back_off(RETRY, &mut failures).await;
            match inbox.borrow_and_update().clone() {
                Some(config_map) => self.revision = Arc::new(self.read(&config_map)),
                None => return,
            }
        }
        self.apply_paused();
        self.begin_trial(Duration::ZERO);

        let mut standing = self.standing.subscribe();
        let mut records = self.context.host.saved_changed.subscribe();
        let mut tick = tokio::time::interval(TICK);
        tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            self.track_probation();
            self.publish();
            tokio::select! {
                biased;
                Ok(()) = inbox.changed() => {
                    let Some(config_map) = inbox.borrow_and_update().clone() else { return };
                    self.revise(self.read(&config_map)).await;
                }
                conviction = finished(&mut self.inquiry) => self.go_back(conviction).await,
                reconciler = finished(&mut self.restoring) => self.restored(reconciler),
                conclusion = finished(&mut self.trial) => self.conclude(conclusion).await,
                _ = standing.changed() => {}
                Ok(()) = records.changed() => self.keep_saved().await,
                _ = tick.tick() => self.keep_up().await,
            }
        }
    }

    /// Lets the plans under way finish.
    async fn halt(mut self) {
        (self.trial, self.inquiry, self.restoring, self.stopped_roles) = (None, None, None, None);
        if let Some(runner) =
            self.running.take().and_then(|running| Arc::into_inner(running.runner))
        {
            runner.stop().await;
        }
    }

    fn read(&self, config_map: &Object) -> Revision {
        Revision::of(config_map)
    }

    /// Loads what an earlier leader saved. Until that has worked, the ConfigMap's version must
    /// wait: it may be the bad one.
    async fn recall(&mut self) -> Result<(), Obstacle> {
        let context = self.context.clone();
        self.saved = context.host.loader.sources().saved(&context.plugin).await.map_err(
            |error| match error {
                SourceError::Invalid(message) => {
                    Obstacle::rejected("SavedVersionUnreadable", message)
                }
                outage => outage.into(),
            },
        )?;
        let lost = self.saved.is_none();
        if lost {
            self.saved = records::from_status(&context, &self.revision).await?;
        }
        if let Some(active) = self.live_record().map(|saved| saved.active.clone()) {
            match context.revive(&active).await {
                Ok(program) => self.program = Some(program),
                Err(obstacle) if obstacle.is_outage() => return Err(obstacle),
                Err(obstacle) => self.hindrance = Some(obstacle),
            }
            self.stopped_roles =
                Some(Task::spawn(roles::keep_while_stopped(context.clone(), active)));
        }
        context.host.loader.keep_warm(|plugin| plugin != context.plugin);
        *context.empty_namespaces.lock() =
            self.saved.iter().flat_map(|saved| saved.empty_namespaces.clone()).collect();
        self.paused = self.live_record().is_some_and(|saved| saved.paused);
        // A crash may have come between a save and its tidying.
        self.upkeep = if lost && self.saved.is_some() { Upkeep::Save } else { Upkeep::Tidy };
        self.retake_claims();
        self.restore(Duration::ZERO);
        Ok(())
    }

    fn live_record(&self) -> Option<&Saved> {
        self.saved.as_ref().filter(|saved| !saved.removed)
    }

    fn restore(&mut self, after: Duration) {
        let context = self.context.clone();
        self.restoring = self.program.clone().map(|program| {
            Box::pin(async move {
                pause(after).await;
                context.reconciler(&program).await
            }) as _
        });
    }

    fn restored(&mut self, reconciler: Result<Arc<Reconciler>, Obstacle>) {
        match reconciler {
            Ok(reconciler) => {
                let excused = self
                    .saved
                    .iter()
                    .flat_map(|saved| &saved.probation)
                    .flat_map(|probation| probation.excused.clone());
                self.activate(reconciler, excused.collect());
            }
            Err(obstacle) => {
                self.hindrance = Some(obstacle);
                let wait = self.context.host.wait_after(RETRY, self.restore_failures);
                self.restore_failures = self.restore_failures.saturating_add(1);
                self.restore(wait);
            }
        }
    }

    fn runner_options(&self) -> RunnerOptions {
        let observers = self
            .context
            .host
            .options
            .observer
            .iter()
            .cloned()
            .chain([self.suspects.clone() as Arc<dyn Observer>]);
        RunnerOptions { paused: self.paused, observers: observers.collect() }
    }

    /// A newer edit supersedes a trial in progress.
    async fn revise(&mut self, revision: Revision) {
        let edited =
            revision.contents != self.revision.contents || revision.config != self.revision.config;
        self.revision = Arc::new(revision);
        self.apply_paused();
        if edited {
            self.noticed = Instant::now();
            self.begin_trial(Duration::ZERO);
        }
        // A pause must outlast a crash by the time that the status confirms it.
        self.save_if_needed().await;
    }

    /// `paused` takes effect even if the rest of the edit never does.
    fn apply_paused(&mut self) {
        let paused = self.revision.paused().unwrap_or(self.paused);
        self.paused = paused;
        self.running.iter().for_each(|running| running.runner.pause(paused));
        self.amend(|saved| saved.paused = paused);
    }

    fn begin_trial(&mut self, after: Duration) {
        let Context { host, plugin, .. } = &*self.context;
        if let Some(setback) = self
            .live_record()
            .and_then(|saved| saved.setback.as_ref())
            .filter(|setback| setback.contents == self.revision.contents)
        {
            self.standing.send_replace(Standing::after(setback, plugin, &host.options.namespace));
            self.trial = None;
            return;
        }
        self.amend(|saved| saved.setback = None);
        if after.is_zero() {
            self.standing.send_replace(Standing::default());
        }
        let trial = Trial {
            context: self.context.clone(),
            revision: self.revision.clone(),
            saved: self.saved.clone(),
            program: self.program.clone(),
            runner: self
                .running
                .as_ref()
                .map(|running| Arc::downgrade(&running.runner))
                .unwrap_or_default(),
            written_off: (self.running.as_ref())
                .map(|running| running.reconciler.availability().unavailable.into_keys().collect()),
            standing: self.standing.clone(),
        };
        self.trial = Some(Box::pin(async move {
            pause(after).await;
            trial.run().await
        }));
    }

    async fn conclude(&mut self, conclusion: Conclusion) {
        self.held = None;
        match conclusion {
            Conclusion::Unchanged => self.confirm(),
            Conclusion::Passed(candidate) => self.take_over(*candidate).await,
            Conclusion::Refused(held) => {
                self.series.count(if held.is_some() {
                    SwapResult::Held
                } else {
                    SwapResult::Rejected
                });
                self.held = held;
            }
        }
    }

    /// Changes what is saved, to be written soon.
    fn amend(&mut self, change: impl FnOnce(&mut Saved)) {
        if let Some(saved) = self.saved.as_mut().filter(|saved| !saved.removed) {
            let before = saved.clone();
            change(saved);
            if *saved != before {
                self.upkeep = Upkeep::Save;
            }
        }
    }

    async fn save_if_needed(&mut self) {
        let Context { host, plugin, .. } = &*self.context;
        if let (Upkeep::Save, Some(saved)) = (self.upkeep, &self.saved) {
            match host.loader.sources().save(plugin, saved).await {
                Ok(()) => self.upkeep = Upkeep::Tidy,
                Err(error) => tracing::warn!(%error, "cannot save the plugin's state; retrying"),
            }
        }
    }

    async fn keep_saved(&mut self) {
        if let Err(error) = self.check_records().await {
            tracing::warn!(%error, "cannot check the saved versions; retrying");
        }
        self.save_if_needed().await;
    }

    async fn keep_up(&mut self) {
        self.record_empty_namespaces();
        self.keep_saved().await;
        if self.upkeep == Upkeep::Tidy {
            match self.context.host.loader.sources().tidy(&self.context.plugin).await {
                Ok(()) => self.upkeep = Upkeep::Nothing,
                Err(error) => tracing::warn!(%error, "cannot delete old saved versions; retrying"),
            }
        }
    }

    fn publish(&mut self) {
        // After a restart the old status stands until it is known whether anything is different.
        if self.restoring.is_some() && self.hindrance.is_none() {
            return;
        }
        let status = self.status();
        self.series.show(&status);
        let verdict = headline(&status);
        if !status.phase.is_in_progress() && verdict != self.logged {
            match status.phase {
                Phase::Probation | Phase::Active => {
                    tracing::info!(phase = %status.phase, "{verdict}")
                }
                _ => tracing::warn!(phase = %status.phase, reason = status.reason, "{verdict}"),
            }
            self.logged = verdict;
        }
        self.publisher.set(status);
    }

    fn status(&mut self) -> PluginStatus {
        self.running.as_mut().map(Running::refresh);
        let situation = Situation {
            observed: &self.revision.observed,
            standing: &self.standing.borrow(),
            saved: self.live_record(),
            activity: self.running.as_ref().map(Running::activity).ok_or(self.hindrance.as_ref()),
            probation_ends: self.probation_ends,
        };
        situation.status()
    }
}

/// Waits for the future, if there is one, and takes it away when it is done.
async fn finished<T>(pending: &mut Pending<T>) -> T {
    let Some(future) = pending else {
        return std::future::pending().await;
    };
    let done = future.await;
    *pending = None;
    done
}

/// A sleep of zero would still wait for the timer's next tick.
async fn pause(duration: Duration) {
    if !duration.is_zero() {
        tokio::time::sleep(duration).await;
    }
}
