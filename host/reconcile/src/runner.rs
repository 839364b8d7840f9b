//! Drives one plugin's scheduler: feeds it changes and the time, and carries out what it asks for.

use crate::metrics::{KindSample, PluginMetrics, Sample, Sampled};
use crate::pass::{self, Services, Version};
use crate::plan_memory::PlanMemory;
use crate::reconciler::Sink;
use crate::scheduler::{Command, Event, Policy, Scheduler};
use crate::{Availability, Observer, Reconciler};
use parking_lot::Mutex;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use windlass_cluster::{Change, Clock, Health, Recorder, Task};
use windlass_model::time::Millis;
use windlass_model::{KindIndex, Report};

const LAST_EVENTS_WITHIN: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct RunnerOptions {
    pub paused: bool,
    pub observers: Vec<Arc<dyn Observer>>,
}

/// Reconciles one plugin's keys with whichever version is active. Dropping it stops all its work at
/// once; [`Runner::stop`] lets plans finish first.
pub struct Runner {
    driver: Arc<Driver>,
    _dispatcher: Task,
}

struct Driver {
    state: Mutex<State>,
    clock: Arc<dyn Clock>,
    services: Arc<Services>,
    /// There may be a key to start, or a nearer timer.
    poll: Notify,
    /// A pass has ended, or the runner has come to a halt.
    progress: Notify,
    report_changed: watch::Sender<()>,
}

struct State {
    scheduler: Scheduler,
    version: Arc<Version>,
    availability: Availability,
}

impl Driver {
    fn step(&self, state: &mut State, event: Event) {
        let reconciler = &state.version.reconciler;
        let may_end_wait = !matches!(event, Event::Changed(..));
        for command in state.scheduler.step(event, self.clock.now(), || self.clock.seed()[0]) {
            match command {
                Command::Poll => self.poll.notify_one(),
                Command::Promote(key) => reconciler.calls.promote(&key),
                Command::PublishReport => self.report_changed.send_replace(()),
                Command::WarnOfThrottle(key, target) => tracing::warn!(
                    plugin = %reconciler.program.name,
                    object = %key,
                    %target,
                    "throttled: it keeps writing and does not settle"
                ),
            }
        }
        if may_end_wait {
            self.progress.notify_waiters();
        }
    }

    fn send(&self, event: Event) {
        self.step(&mut self.state.lock(), event);
    }

    fn check_availability(&self, state: &mut State) {
        let reconciler = state.version.reconciler.clone();
        let before = std::mem::replace(&mut state.availability, reconciler.availability());
        self.step(state, Event::Blocked(state.availability.problem.is_some()));
        // Keys in other namespaces may have read from one that is back.
        if before.lost_since(&state.availability).is_some() {
            self.step(state, Event::Requeue(reconciler.keys()));
        }
    }

    async fn until_idle(&self) {
        loop {
            let progress = self.progress.notified();
            if self.state.lock().scheduler.is_idle(self.clock.now()) {
                return;
            }
            progress.await;
        }
    }

    async fn dispatch(self: Arc<Self>) {
        let mut passes = JoinSet::new();
        loop {
            while passes.try_join_next().is_some() {}
            let next_timer = {
                let mut state = self.state.lock();
                while let Some(job) = state.scheduler.next_job(self.clock.now()) {
                    let (driver, version) = (self.clone(), state.version.clone());
                    passes.spawn(async move {
                        let result = pass::run(&version, &job).await;
                        driver.send(Event::Finished(job.key, result));
                    });
                }
                state.scheduler.queue().next_timer()
            };
            match next_timer {
                Some(time) => tokio::select! {
                    biased;
                    () = self.poll.notified() => {}
                    () = self.clock.sleep_until(time) => {}
                },
                None => self.poll.notified().await,
            }
        }
    }
}

/// Carries one version's changes to the driver, which ignores them once that version is replaced.
struct Inbox {
    driver: Weak<Driver>,
    version: Weak<Version>,
}

impl Sink for Inbox {
    fn changed(&self, kind: KindIndex, change: &Change) {
        let Some(driver) = self.driver.upgrade() else { return };
        let mut state = driver.state.lock();
        if Arc::as_ptr(&state.version) == self.version.as_ptr() {
            let Version { reconciler, readers, .. } = &*state.version;
            let keys = readers.lock().to_wake(&reconciler.program, kind, change);
            driver.step(&mut state, Event::Changed(change.id(), keys));
        }
    }

    fn availability_changed(&self) {
        self.driver.upgrade().inspect(|driver| driver.check_availability(&mut driver.state.lock()));
    }
}

impl Sampled for Driver {
    fn sample(&self) -> Sample {
        let (state, now) = (self.state.lock(), self.clock.now());
        let (reconciler, queue) = (&state.version.reconciler, state.scheduler.queue());
        let kinds = reconciler.program.manifest.kinds().enumerate().map(|(index, used)| {
            let watches = reconciler.watches_of(index);
            KindSample {
                resource: used.resource().qualified(),
                healthy: watches.iter().all(|watch| watch.health() == Health::Current),
                objects: watches.iter().map(|watch| watch.store().len()).sum(),
            }
        });
        let seconds = |since| now.saturating_sub(since) as f64 / 1000.0;
        let (failing, throttled) = state.scheduler.count_failing_and_throttled();
        Sample {
            plugin: reconciler.program.name.to_string(),
            counted: self.services.metrics.clone(),
            dropped_events: self.services.events.dropped(),
            waiting_for_memory: self.services.memory.waiting(),
            concurrency: reconciler.program.limits.concurrency,
            depth: queue.depth(),
            additions: queue.additions(),
            running_seconds: queue.running_since().map(seconds).collect(),
            failing,
            throttled,
            blocked: state.availability.problem.is_some(),
            kinds: kinds.collect(),
        }
    }
}

impl Runner {
    /// Starts with every key in the backlog.
    pub fn start(reconciler: Arc<Reconciler>, options: RunnerOptions) -> Self {
        let engine = &reconciler.engine;
        let controller = format!("windlass.dev/{}", reconciler.program.name);
        let services = Arc::new(Services {
            observers: options.observers,
            events: Recorder::start(engine.clock.clone(), &controller, &engine.instance),
            metrics: PluginMetrics::default(),
            memory: PlanMemory::new(engine.memory.clone()),
        });
        let driver = Arc::new(Driver {
            state: Mutex::new(State {
                scheduler: Scheduler::default(),
                version: Version::new(reconciler.clone(), services.clone()),
                availability: Availability::default(),
            }),
            clock: engine.clock.clone(),
            services,
            poll: Notify::new(),
            progress: Notify::new(),
            report_changed: watch::Sender::new(()),
        });
        engine.metrics.sample(Arc::downgrade(&driver) as Weak<dyn Sampled>);
        let runner = Self { _dispatcher: Task::spawn(driver.clone().dispatch()), driver };
        runner.pause(options.paused);
        runner.switch(reconciler);
        runner
    }

    /// Makes this the version of every call from now on, and puts every key in the backlog. Plans
    /// under way finish first, each before its key's next call.
    pub fn switch(&self, reconciler: Arc<Reconciler>) {
        let (manifest, limits) = (&reconciler.program.manifest, reconciler.program.limits);
        let policy = Policy {
            concurrency: limits.concurrency,
            serialization: manifest.serialize,
            resync_seconds: manifest.resync_seconds,
            plan_steps: limits.plan_steps,
        };
        let mut state = self.driver.state.lock();
        state.version = Version::new(reconciler.clone(), self.driver.services.clone());
        let (driver, version) = (Arc::downgrade(&self.driver), Arc::downgrade(&state.version));
        reconciler.send_to(Arc::new(Inbox { driver, version }));
        self.driver.check_availability(&mut state);
        self.driver.step(&mut state, Event::Switched(policy, reconciler.keys()));
    }

    pub fn reconciler(&self) -> Arc<Reconciler> {
        self.driver.state.lock().version.reconciler.clone()
    }

    /// While paused it starts no call, and keeps queueing changes.
    pub fn pause(&self, paused: bool) {
        self.driver.send(Event::Paused(paused));
    }

    pub fn report(&self) -> Report {
        let State { scheduler, availability, .. } = &*self.driver.state.lock();
        let (problem, partial) = (availability.problem.clone(), availability.partial());
        Report { problem, partial, ..scheduler.report() }
    }

    /// Marked as changed whenever the report does, its `pending` count apart.
    pub fn report_changes(&self) -> watch::Receiver<()> {
        self.driver.report_changed.subscribe()
    }

    /// Queues every key that is neither in backoff nor throttled.
    pub fn resync(&self) {
        self.driver.send(Event::Resync(self.reconciler().keys()));
    }

    /// Ends every key's backoff.
    pub fn retry_now(&self) {
        self.driver.send(Event::RetryNow);
    }

    /// When the next timer, retry or throttle is due.
    pub fn next_timer(&self) -> Option<Millis> {
        self.driver.state.lock().scheduler.queue().next_timer()
    }

    /// Returns once nothing runs, nothing could start at the clock's present time, and all Events
    /// are sent. Watches may still be bringing changes; see [`Reconciler::caught_up`].
    pub async fn idle(&self) {
        let events = &self.driver.services.events;
        loop {
            self.driver.poll.notify_one();
            self.driver.until_idle().await;
            if events.is_drained() {
                return;
            }
            events.drained().await;
        }
    }

    /// Starts no further call, and lets the plans under way finish. The caller bounds the wait.
    pub async fn stop(self) {
        self.pause(true);
        self.driver.until_idle().await;
        // Events are best effort, and must not hold up a handover.
        let events = &self.driver.services.events;
        let _ = tokio::time::timeout(LAST_EVENTS_WITHIN, events.drained()).await;
    }
}
