//! Reconciles one plugin's keys with whichever version is active.

mod call;
mod failure;
mod mark;
mod pass;
mod requests;
mod room;
mod schedule;
mod writer;

pub use requests::for_write;
pub use writer::status_is_ignored;

use crate::metrics::{PluginMetrics, Sample, Sampled};
use crate::reconciler::Sink;
use crate::{Observer, Reconciler, Urgency};
use futures::FutureExt;
use parking_lot::Mutex;
use room::Rooms;
use schedule::{Ended, Schedule};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use windlass_cluster::{Change, Recorder, Task};
use windlass_model::time::Millis;
use windlass_model::{KindIndex, Report};

/// How long a stop waits for plans under way: within a Pod's default grace period of 30 s.
const STOP_WITHIN: Duration = Duration::from_secs(20);
const LAST_EVENTS_WITHIN: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct RunnerOptions {
    pub paused: bool,
    pub observers: Vec<Arc<dyn Observer>>,
}

/// Dropping it stops all its work at once; [`Runner::stop`] lets plans finish first.
pub struct Runner {
    shared: Arc<Shared>,
    _dispatcher: Task,
}

struct Shared {
    schedule: Mutex<Schedule>,
    /// There may be a key to start, or a nearer timer.
    work: Notify,
    /// A turn has ended, or the runner has come to a halt.
    progress: Notify,
    report_changed: watch::Sender<()>,
    observers: Vec<Arc<dyn Observer>>,
    events: Recorder,
    metrics: PluginMetrics,
    rooms: Rooms,
}

/// Carries one version's news to the runner, which ignores it once that version is replaced.
struct Inbox {
    shared: Weak<Shared>,
    reconciler: Weak<Reconciler>,
}

impl Sink for Inbox {
    fn changed(&self, kind: KindIndex, change: &Change) {
        let Some(shared) = self.shared.upgrade() else { return };
        let mut schedule = shared.schedule.lock();
        if Arc::as_ptr(&schedule.reconciler) == self.reconciler.as_ptr()
            && schedule.changed(kind, change)
        {
            shared.work.notify_one();
        }
    }

    fn problem_changed(&self) {
        self.shared.upgrade().inspect(|shared| shared.steer(Schedule::check_problem));
    }
}

impl Shared {
    /// Changes what may run, and tells everyone who waits on that.
    fn steer(&self, change: impl FnOnce(&mut Schedule)) {
        change(&mut self.schedule.lock());
        self.work.notify_one();
        self.progress.notify_waiters();
        self.report_changed.send_replace(());
    }

    async fn until(&self, done: impl Fn(&Schedule) -> bool) {
        loop {
            let progress = self.progress.notified();
            if done(&self.schedule.lock()) {
                return;
            }
            progress.await;
        }
    }
}

impl Sampled for Shared {
    fn sample(&self) -> Sample {
        self.schedule.lock().sample(
            self.metrics.clone(),
            self.events.dropped(),
            self.rooms.waiting(),
        )
    }
}

impl Runner {
    /// Starts with every key in the backlog.
    pub fn start(reconciler: Arc<Reconciler>, options: RunnerOptions) -> Self {
        let engine = &reconciler.engine;
        let shared = Arc::new(Shared {
            schedule: Mutex::new(Schedule::new(reconciler.clone(), options.paused)),
            work: Notify::new(),
            progress: Notify::new(),
            report_changed: watch::Sender::new(()),
            observers: options.observers,
            events: Recorder::start(
                engine.clock.clone(),
                &format!("windlass.dev/{}", reconciler.program.name),
                &engine.instance,
            ),
            metrics: PluginMetrics::default(),
            rooms: Rooms::new(engine.memory.clone()),
        });
        engine.metrics.sample(Arc::downgrade(&shared) as Weak<dyn Sampled>);
        let runner = Self { _dispatcher: Task::spawn(dispatch(shared.clone())), shared };
        runner.switch(reconciler);
        runner
    }

    /// Makes this the version of every call from now on, and puts every key in the backlog. Plans
    /// under way finish first, each before its key's next call.
    pub fn switch(&self, reconciler: Arc<Reconciler>) {
        reconciler.send_to(Arc::new(Inbox {
            shared: Arc::downgrade(&self.shared),
            reconciler: Arc::downgrade(&reconciler),
        }));
        self.shared.steer(|schedule| schedule.switch(reconciler));
    }

    pub fn reconciler(&self) -> Arc<Reconciler> {
        self.shared.schedule.lock().reconciler.clone()
    }

    /// While paused it starts no call, and keeps queueing changes.
    pub fn pause(&self, paused: bool) {
        self.shared.steer(|schedule| schedule.paused = paused);
    }

    pub fn report(&self) -> Report {
        self.shared.schedule.lock().report()
    }

    /// Marked as changed whenever the report does, its `pending` count apart.
    pub fn report_changes(&self) -> watch::Receiver<()> {
        self.shared.report_changed.subscribe()
    }

    /// Queues every key that is neither in backoff nor throttled.
    pub fn resync(&self) {
        self.shared.steer(|schedule| {
            let now = schedule.now();
            schedule
                .reconciler
                .keys()
                .iter()
                .for_each(|key| schedule.queue.add(key, Urgency::Backlog, now));
        });
    }

    /// Ends every key's backoff.
    pub fn retry_now(&self) {
        self.shared.steer(|schedule| schedule.queue.retry_now(schedule.now()));
    }

    /// When the next timer, retry or throttle is due.
    pub fn next_timer(&self) -> Option<Millis> {
        self.shared.schedule.lock().queue.next_timer()
    }

    /// Returns once nothing runs, nothing could start at the clock's present time, and all Events
    /// are sent. Watches may still be bringing changes; see [`Reconciler::caught_up`].
    pub async fn idle(&self) {
        loop {
            self.shared.work.notify_one();
            self.shared.until(Schedule::is_idle).await;
            if self.shared.events.is_drained() {
                return;
            }
            self.shared.events.drained().await;
        }
    }

    /// Starts no further call, and gives the plans under way a bounded time to finish.
    pub async fn stop(self) {
        self.pause(true);
        if tokio::time::timeout(STOP_WITHIN, self.shared.until(Schedule::is_idle)).await.is_err() {
            tracing::warn!(
                plugin = %self.reconciler().program.name,
                "stopping with plans unfinished"
            );
        }
        // Events are best effort, and must not hold up a handover.
        let _ = tokio::time::timeout(LAST_EVENTS_WITHIN, self.shared.events.drained()).await;
    }
}

async fn dispatch(shared: Arc<Shared>) {
    let clock = shared.schedule.lock().reconciler.engine.clock.clone();
    let mut passes = JoinSet::new();
    loop {
        while passes.try_join_next().is_some() {}
        let next_timer = {
            let mut schedule = shared.schedule.lock();
            while let Some(job) = schedule.next_job() {
                passes.spawn(run_guarded(shared.clone(), job));
            }
            schedule.queue.next_timer()
        };
        match next_timer {
            Some(time) => tokio::select! {
                biased;
                () = shared.work.notified() => {}
                () = clock.sleep_until(time) => {}
            },
            None => shared.work.notified().await,
        }
    }
}

/// A bug in the host must not leave a key running for ever.
async fn run_guarded(shared: Arc<Shared>, job: schedule::Job) {
    let (key, reconciler) = (job.key.clone(), job.reconciler.clone());
    let ended = AssertUnwindSafe(pass::run(&shared, job))
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Ended::Passed(Box::new(failure::host_panic())));
    if shared.schedule.lock().finish(&key, &reconciler, ended) {
        shared.report_changed.send_replace(());
    }
    shared.work.notify_one();
    shared.progress.notify_waiters();
}
