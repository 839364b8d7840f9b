//! Decides whether a failure after a swap is the new version's fault.
//!
//! It is if the previous version, called on the same object now, does better. That clears outages,
//! objects that someone has just broken, and objects that never worked. A previous version that was
//! replaced during its own probation may share the flaw, so the last proven one is asked first.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use windlass_model::{Failure, GuestError, Key, Moment, Program, text};
use windlass_reconcile::{DryRun, Observer, Outcome, Pass, Reconciler, dry_run};
use windlass_rollout::{PluginFinalizer, Saved, SavedVersion, VersionError, primary_name};

use crate::Context;
use crate::host::RETRY;

/// How many of the previous version's writes for one primary are tried as dry runs.
const DRY_RUNS: usize = 20;
const CAUSE_BYTES: usize = 2000;

/// Collects the failures of the version on probation. It holds at most one for each primary.
#[derive(Default)]
pub(super) struct ProbationFailures {
    watched: Mutex<Option<Watched>>,
    added: Notify,
}

struct Watched {
    program: Arc<Program>,
    excused: HashSet<Key>,
    open: BTreeMap<Key, Failure>,
}

impl Observer for ProbationFailures {
    fn passed(&self, pass: &Pass) {
        let Outcome::Failed(failure @ Failure { in_version: true, .. }) = &pass.outcome else {
            return;
        };
        let (key, mut watched) = (&pass.decision.key, self.watched.lock());
        if let Some(watched) = watched.as_mut().filter(|watched| {
            Arc::ptr_eq(&watched.program, &pass.decision.program) && !watched.excused.contains(key)
        }) {
            watched.open.insert(key.clone(), failure.clone());
            self.added.notify_one();
        }
    }
}

impl ProbationFailures {
    /// Call it before the version's first call.
    pub fn open(&self, program: Arc<Program>, excused: impl IntoIterator<Item = Key>) {
        *self.watched.lock() = Some(Watched {
            program,
            excused: excused.into_iter().collect(),
            open: BTreeMap::new(),
        });
    }

    pub fn close(&self) {
        *self.watched.lock() = None;
    }

    /// Whether a failure is still being looked into.
    pub fn is_pending(&self) -> bool {
        self.watched.lock().as_ref().is_some_and(|watched| !watched.open.is_empty())
    }

    async fn next(&self) -> (Key, Failure) {
        loop {
            if let Some((key, failure)) =
                self.watched.lock().as_ref().and_then(|watched| watched.open.first_key_value())
            {
                return (key.clone(), failure.clone());
            }
            self.added.notified().await;
        }
    }

    fn dismiss(&self, key: &Key, for_good: bool) {
        if let Some(watched) = self.watched.lock().as_mut() {
            watched.open.remove(key);
            watched.excused.extend(for_good.then(|| key.clone()));
        }
    }
}

/// A failed probation.
pub(super) struct Regression {
    pub cause: String,
    pub way_back: WayBack,
}

/// The version that does better, or why there is no going back.
type WayBack = Result<(Box<SavedVersion>, Arc<Reconciler>), String>;

struct FailureCheck {
    context: Arc<Context>,
    failures: Arc<ProbationFailures>,
    new: Arc<Reconciler>,
    /// Best first.
    predecessors: Vec<Predecessor>,
}

/// Ends at the first failure that is the fault of `new`. `replaced` is the previous version, if it
/// ran.
pub(super) fn find_regression(
    context: Arc<Context>,
    failures: Arc<ProbationFailures>,
    record: &Saved,
    new: Arc<Reconciler>,
    replaced: Option<Arc<Reconciler>>,
) -> impl Future<Output = Regression> + use<> {
    let proven = record.proven.clone().filter(|proven| proven.digest != record.active.digest);
    let proven = proven.map(|saved| Predecessor { saved, reconciler: None });
    let previous = record.previous.clone().map(|saved| Predecessor { saved, reconciler: replaced });
    let predecessors = proven.into_iter().chain(previous).collect();
    FailureCheck { context, failures, new, predecessors }.run()
}

/// A version to go back to.
struct Predecessor {
    saved: SavedVersion,
    /// The version just replaced still has its watches open. Any other is loaded on demand.
    reconciler: Option<Arc<Reconciler>>,
}

impl Predecessor {
    async fn callable(&mut self, context: &Context) -> Result<Arc<Reconciler>, VersionError> {
        let program = match &self.reconciler {
            Some(reconciler) => reconciler.program.clone(),
            None => context.load_saved(&self.saved).await?,
        };
        let reconciler = context.callable(&program, self.reconciler.as_ref()).await?;
        Ok(self.reconciler.insert(reconciler).clone())
    }
}

enum Finding {
    Regressed(WayBack),
    /// The previous version does no better.
    Excused,
    /// The object has moved on. If it fails again, it is looked into again.
    Inconclusive,
    /// Nothing can be told until the cluster answers again.
    Outage,
}

impl FailureCheck {
    async fn run(mut self) -> Regression {
        let mut outages = 0;
        loop {
            let (key, failure) = self.failures.next().await;
            match self.look_into(&key, &failure).await {
                Finding::Regressed(way_back) => {
                    let name = primary_name(&self.new.program, &key);
                    let cause =
                        text::clip(&format!("{name} began to fail: {failure}"), CAUSE_BYTES);
                    return Regression { cause, way_back };
                }
                Finding::Excused => self.failures.dismiss(&key, true),
                Finding::Inconclusive => self.failures.dismiss(&key, false),
                Finding::Outage => self.context.host.back_off(RETRY, &mut outages).await,
            }
        }
    }

    /// The first predecessor that is a way back decides, and failing that the previous version.
    async fn look_into(&mut self, key: &Key, failure: &Failure) -> Finding {
        let mut finding = Finding::Inconclusive;
        for index in 0..self.predecessors.len() {
            let old = self.predecessors[index].callable(&self.context).await;
            if self.new.problem().is_some() || old.as_ref().is_err_and(VersionError::is_outage) {
                return Finding::Outage;
            }
            let moment = self.new.engine.moment();
            if !self.recurs(key, failure, moment).await {
                return Finding::Inconclusive;
            }
            finding = match old {
                Ok(old) => {
                    self.try_previous(&self.predecessors[index].saved, old, key, moment).await
                }
                Err(error) => Finding::Regressed(Err(format!(
                    "the previous version cannot run: {}",
                    error.message
                ))),
            };
            if matches!(finding, Finding::Regressed(Ok(_))) {
                // Someone may have mended the object just before the old version was called.
                let still_fails = self.recurs(key, failure, moment).await;
                return if still_fails { finding } else { Finding::Inconclusive };
            }
        }
        finding
    }

    async fn recurs(&self, key: &Key, failure: &Failure, moment: Moment) -> bool {
        let Ok(decision) = self.new.decide(key, moment).await else {
            return false;
        };
        let Ok(plan) = &decision.outcome else {
            return !matches!(decision.outcome, Err(GuestError::Unavailable(_)));
        };
        let failed = plan.writes.iter().filter(|write| write.to_string() == failure.step);
        dry_run(&self.new, failed.collect(), DRY_RUNS).await == DryRun::Refused
    }

    async fn try_previous(
        &self,
        saved: &SavedVersion,
        old: Arc<Reconciler>,
        key: &Key,
        moment: Moment,
    ) -> Finding {
        let Ok(before) = old.decide(key, moment).await else {
            return Finding::Inconclusive;
        };
        let Ok(old_plan) = &before.outcome else {
            return Finding::Excused;
        };
        match dry_run(&old, old_plan.writes.iter().collect(), DRY_RUNS).await {
            DryRun::Accepted => {
                Finding::Regressed(self.way_back(old).map(|old| (Box::new(saved.clone()), old)))
            }
            DryRun::Refused => Finding::Excused,
            DryRun::Unclear => Finding::Inconclusive,
        }
    }

    fn way_back(&self, old: Arc<Reconciler>) -> Result<Arc<Reconciler>, String> {
        let finalizer = PluginFinalizer::of(&self.new.program);
        match finalizer.and_then(|finalizer| {
            finalizer.stranded(&finalizer.holders_in(&*self.new.snapshot()), &old.program)
        }) {
            Some(stranded) => Err(format!("the previous version {stranded}")),
            None => Ok(old),
        }
    }
}
