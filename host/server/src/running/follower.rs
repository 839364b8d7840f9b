//! Runs the version that a plugin's record names. It chooses nothing, and stores nothing.

use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::watch;
use windlass_cluster::Task;
use windlass_model::time::Millis;
use windlass_model::{Digest, PRIMARY, Program, Report, Selector};
use windlass_reconcile::{Observer, Reconciler, Runner, RunnerOptions};
use windlass_rollout::{Activity, Saved, SavedVersion, VersionError, Wait};

use super::roles;
use crate::Context;
use crate::pending::{Pending, finished};

pub struct Follower {
    context: Arc<Context>,
    options: RunnerOptions,
    /// The record's active version, and when it was chosen.
    chosen: Option<(Digest, Millis)>,
    /// That version, until it runs.
    starting: Option<Starting>,
    running: Option<Running>,
}

pub enum Progress {
    /// The version has been compiled and described, or never can be.
    Loaded(Option<Arc<Program>>),
    Started(Arc<Reconciler>),
    /// [`Follower::activity`] says why.
    Retrying,
}

struct Starting {
    version: SavedVersion,
    program: Option<Arc<Program>>,
    step: Pending<Result<Progress, VersionError>>,
    error: Option<VersionError>,
    failures: u32,
    _roles: Task,
}

struct Running {
    /// A preflight holds it weakly.
    runner: Arc<Runner>,
    reconciler: Arc<Reconciler>,
    /// A copy, since a report of thousands of failures is costly to make.
    report: Report,
    report_changes: watch::Receiver<()>,
    _roles: Task,
}

impl Follower {
    pub fn new(context: Arc<Context>, observer: Option<Arc<dyn Observer>>) -> Self {
        // Only a record can vouch for these, and it may have gone since the last follower.
        context.empty_namespaces.lock().clear();
        let observers = context.host.options.observer.iter().cloned().chain(observer).collect();
        let options = RunnerOptions { paused: false, observers };
        Self { context, options, chosen: None, starting: None, running: None }
    }

    /// Sets about running what the record says. `prepared` is its active version, if the caller has
    /// that ready; otherwise whatever runs goes on until [`Self::progress`] has started it.
    pub fn follow(&mut self, record: &Saved, prepared: Option<Arc<Reconciler>>) {
        self.context.empty_namespaces.lock().clone_from(&record.empty_namespaces);
        if std::mem::replace(&mut self.options.paused, record.paused) != record.paused {
            self.runner().inspect(|runner| runner.pause(record.paused));
        }
        let chosen = (!record.removed).then_some((record.active.digest, record.active.since));
        let changed = std::mem::replace(&mut self.chosen, chosen) != chosen;
        match prepared {
            Some(reconciler) => self.switch(reconciler),
            None if !changed => {}
            None if record.removed => (self.starting, self.running) = (None, None),
            None => self.starting = Some(Starting::new(&self.context, record.active.clone())),
        }
    }

    /// Takes a version that is starting one step further. It is safe to cancel.
    pub async fn progress(&mut self) -> Progress {
        let Some(starting) = &mut self.starting else { return std::future::pending().await };
        let stepped = finished(&mut starting.step).await;
        let progress = starting.advance(&self.context, stepped);
        if let Progress::Started(reconciler) = &progress {
            self.switch(reconciler.clone());
        }
        progress
    }

    fn switch(&mut self, reconciler: Arc<Reconciler>) {
        self.starting = None;
        match &mut self.running {
            Some(running) => {
                running.runner.switch(reconciler.clone());
                running.reconciler = reconciler;
            }
            None => self.running = Some(Running::start(reconciler, self.options.clone())),
        }
    }

    /// The record's active version, if it could be loaded.
    pub(crate) fn program(&self) -> Option<&Arc<Program>> {
        match &self.starting {
            Some(starting) => starting.program.as_ref(),
            None => self.reconciler().map(|reconciler| &reconciler.program),
        }
    }

    pub(crate) fn runner(&self) -> Option<&Arc<Runner>> {
        self.running.as_ref().map(|running| &running.runner)
    }

    pub(crate) fn reconciler(&self) -> Option<&Arc<Reconciler>> {
        self.running.as_ref().map(|running| &running.reconciler)
    }

    pub(crate) fn report(&mut self) -> Option<&Report> {
        let running = self.running.as_mut()?;
        if running.report_changes.has_changed().unwrap_or(false) {
            running.report_changes.mark_unchanged();
            running.report = running.runner.report();
        }
        Some(&running.report)
    }

    pub fn activity(&mut self) -> Activity<'_> {
        self.report();
        match (&self.starting, &self.running) {
            (Some(Starting { error: Some(error), .. }), _) => Activity::Stopped(error),
            (Some(_), _) => Activity::Starting,
            (None, Some(running)) => Activity::Running {
                program: &running.reconciler.program,
                report: &running.report,
                primaries: running.primaries(),
            },
            (None, None) => Activity::Absent,
        }
    }

    /// Lets the plans under way finish.
    pub async fn stop(self) {
        drop(self.starting);
        if let Some(runner) = self.running.and_then(|running| Arc::into_inner(running.runner)) {
            runner.stop().await;
        }
    }
}

impl Starting {
    fn new(context: &Arc<Context>, version: SavedVersion) -> Self {
        let _roles = Task::spawn(roles::keep_while_stopped(context.clone(), version.clone()));
        let mut starting =
            Self { version, program: None, step: None, error: None, failures: 0, _roles };
        starting.try_step(context, Wait::None);
        starting
    }

    fn try_step(&mut self, context: &Arc<Context>, wait: Wait) {
        let (context, version, program) =
            (context.clone(), self.version.clone(), self.program.clone());
        let step = async move {
            context.host.wait(wait).await;
            Ok(match program {
                None => Progress::Loaded(Some(context.load_saved(&version).await?)),
                Some(program) => Progress::Started(context.reconciler(&program).await?),
            })
        };
        self.step = Some(step.boxed());
    }

    fn advance(
        &mut self,
        context: &Arc<Context>,
        step: Result<Progress, VersionError>,
    ) -> Progress {
        self.error = step.as_ref().err().cloned();
        match step {
            Ok(Progress::Loaded(program)) => {
                (self.program, self.failures) = (program.clone(), 0);
                self.try_step(context, Wait::None);
                Progress::Loaded(program)
            }
            Ok(started) => started,
            Err(error) if self.program.is_none() && !error.is_outage() => Progress::Loaded(None),
            Err(_) => {
                self.try_step(context, Wait::Short(self.failures));
                self.failures = self.failures.saturating_add(1);
                Progress::Retrying
            }
        }
    }
}

impl Running {
    fn start(reconciler: Arc<Reconciler>, options: RunnerOptions) -> Self {
        let runner = Arc::new(Runner::start(reconciler.clone(), options));
        Self {
            _roles: Task::spawn(roles::keep(Arc::downgrade(&runner))),
            report_changes: runner.report_changes(),
            report: runner.report(),
            runner,
            reconciler,
        }
    }

    fn primaries(&self) -> usize {
        let program = &self.reconciler.program;
        if self.report.partial.is_some()
            || program.manifest.primary.as_ref().is_none_or(|primary| primary.kind().is_namespace())
        {
            return self.reconciler.keys().len();
        }
        // Counted without visiting them, as this runs every second.
        let stores = self.reconciler.watches_of(PRIMARY).iter().map(|watch| watch.store());
        stores
            .map(|store| {
                store.len()
                    - store.find(Some(&program.reach.host_namespace), &Selector::default()).len()
            })
            .sum()
    }
}
