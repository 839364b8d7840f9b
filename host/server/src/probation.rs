//! Decides whether a failure after a swap is the new version's fault.
//!
//! It is if the previous version, called on the same object now, does better. That clears outages,
//! objects that someone has just broken, and objects that never worked. A previous version that was
//! replaced during its own probation may share the flaw, so the last proven one is asked first.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::comparison::{primary_name};
use crate::finalizers::{Custody};
use crate::plugin::{Context};
use crate::standing::{Obstacle};
use crate::{RETRY};
use windlass_rollout::{Saved, SavedVersion};
use windlass_cluster::{Request};
use windlass_reconcile::{for_write, status_is_ignored, Reconciler, Observer, Outcome, Pass};
use windlass_model::{Action, GuestError, Key, Moment, Program, Write, text, Failure};

/// How many of the previous version's writes for one primary are tried as dry runs.
const DRY_RUNS: usize = 20;
const CAUSE_BYTES: usize = 2000;

/// Collects the failures of the version on probation. It holds at most one for each primary.
#[derive(Default)]
pub(super) struct Suspects {
    case: Mutex<Option<Case>>,
    added: Notify,
}

struct Case {
    program: Arc<Program>,
    excused: HashSet<Key>,
    open: BTreeMap<Key, Failure>,
}

impl Observer for Suspects {
    fn passed(&self, pass: &Pass) {
        let Outcome::Failed(failure @ Failure { in_version: true, .. }) = &pass.outcome else {
            return;
        };
        let (key, mut case) = (&pass.decision.key, self.case.lock());
        if let Some(case) = case.as_mut().filter(|case| {
            Arc::ptr_eq(&case.program, &pass.decision.program) && !case.excused.contains(key)
        }) {
            case.open.insert(key.clone(), failure.clone());
            self.added.notify_one();
        }
    }
}

impl Suspects {
    /// Call it before the version's first call.
    pub fn open(&self, program: Arc<Program>, excused: impl IntoIterator<Item = Key>) {
        *self.case.lock() =
            Some(Case { program, excused: excused.into_iter().collect(), open: BTreeMap::new() });
    }

    pub fn close(&self) {
        *self.case.lock() = None;
    }

    /// Whether a failure is still being looked into.
    pub fn is_pending(&self) -> bool {
        self.case.lock().as_ref().is_some_and(|case| !case.open.is_empty())
    }

    async fn next(&self) -> (Key, Failure) {
        loop {
            if let Some((key, failure)) =
                self.case.lock().as_ref().and_then(|case| case.open.first_key_value())
            {
                return (key.clone(), failure.clone());
            }
            self.added.notified().await;
        }
    }

    fn dismiss(&self, key: &Key, for_good: bool) {
        if let Some(case) = self.case.lock().as_mut() {
            case.open.remove(key);
            case.excused.extend(for_good.then(|| key.clone()));
        }
    }
}

/// A failed probation.
pub(super) struct Conviction {
    pub cause: String,
    pub way_back: WayBack,
}

/// The version that does better, or why there is no going back.
type WayBack = Result<(Box<SavedVersion>, Arc<Reconciler>), String>;

pub(super) struct Inquiry {
    pub context: Arc<Context>,
    pub suspects: Arc<Suspects>,
    pub new: Arc<Reconciler>,
    pub predecessors: Vec<Predecessor>,
}

/// A version to go back to.
pub(super) struct Predecessor {
    saved: SavedVersion,
    /// The version just replaced still has its watches open. Any other is loaded on demand.
    reconciler: Option<Arc<Reconciler>>,
}

impl Predecessor {
    /// Those of a version on probation, best first. `replaced` is the previous one, if it ran.
    pub fn all_of(saved: &Saved, replaced: Option<Arc<Reconciler>>) -> Vec<Self> {
        let proven = saved.proven.clone().filter(|proven| proven.digest != saved.active.digest);
        let proven = proven.map(|saved| Self { saved, reconciler: None });
        let previous = saved.previous.clone().map(|saved| Self { saved, reconciler: replaced });
        proven.into_iter().chain(previous).collect()
    }

    async fn callable(&mut self, context: &Context) -> Result<Arc<Reconciler>, Obstacle> {
        let program = match &self.reconciler {
            Some(reconciler) => reconciler.program.clone(),
            None => context.revive(&self.saved).await?,
        };
        let reconciler = context.callable(&program, self.reconciler.as_ref()).await?;
        Ok(self.reconciler.insert(reconciler).clone())
    }
}

enum Finding {
    Guilty(WayBack),
    /// The previous version does no better.
    Excused,
    /// The object has moved on. If it fails again, it is looked into again.
    Inconclusive,
    /// Nothing can be told until the cluster answers again.
    Outage,
}

impl Inquiry {
    /// Returns at the first failure that is the version's fault.
    pub async fn run(mut self) -> Conviction {
        let mut outages = 0;
        loop {
            let (key, failure) = self.suspects.next().await;
            match self.look_into(&key, &failure).await {
                Finding::Guilty(way_back) => {
                    let name = primary_name(&self.new.program, &key);
                    let cause =
                        text::clip(&format!("{name} began to fail: {failure}"), CAUSE_BYTES);
                    return Conviction { cause, way_back };
                }
                Finding::Excused => self.suspects.dismiss(&key, true),
                Finding::Inconclusive => self.suspects.dismiss(&key, false),
                Finding::Outage => self.context.host.back_off(RETRY, &mut outages).await,
            }
        }
    }

    /// The first predecessor that is a way back decides, and failing that the previous version.
    async fn look_into(&mut self, key: &Key, failure: &Failure) -> Finding {
        let mut finding = Finding::Inconclusive;
        for index in 0..self.predecessors.len() {
            let old = self.predecessors[index].callable(&self.context).await;
            if self.new.problem().is_some() || old.as_ref().is_err_and(Obstacle::is_outage) {
                return Finding::Outage;
            }
            let moment = self.new.engine.moment();
            if !self.recurs(key, failure, moment).await {
                return Finding::Inconclusive;
            }
            finding = match old {
                Ok(old) => self.judge(&self.predecessors[index].saved, old, key, moment).await,
                Err(obstacle) => Finding::Guilty(Err(format!(
                    "the previous version cannot run: {}",
                    obstacle.message
                ))),
            };
            if matches!(finding, Finding::Guilty(Ok(_))) {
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
        rehearse(&self.new, failed.collect()).await == Rehearsal::Refused
    }

    async fn judge(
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
        match rehearse(&old, old_plan.writes.iter().collect()).await {
            Rehearsal::Accepted => {
                Finding::Guilty(self.way_back(old).map(|old| (Box::new(saved.clone()), old)))
            }
            Rehearsal::Refused => Finding::Excused,
            Rehearsal::Unclear => Finding::Inconclusive,
        }
    }

    fn way_back(&self, old: Arc<Reconciler>) -> Result<Arc<Reconciler>, String> {
        let custody = Custody::of(&self.new.program);
        match custody.and_then(|custody| {
            custody.stranded(&custody.holders_in(&*self.new.snapshot()), &old.program)
        }) {
            Some(stranded) => Err(format!("the previous version {stranded}")),
            None => Ok(old),
        }
    }
}

#[derive(PartialEq)]
enum Rehearsal {
    Accepted,
    Refused,
    Unclear,
}

/// What the server says to these writes as dry runs.
async fn rehearse(version: &Reconciler, writes: Vec<&Write>) -> Rehearsal {
    if writes.iter().any(|write| matches!(write.action, Action::NameConflict(_))) {
        return Rehearsal::Refused;
    }
    for write in writes.into_iter().take(DRY_RUNS) {
        let Some(request) = for_write(&version.program, write, write.before.as_deref()) else {
            continue;
        };
        if status_is_ignored(&*version.account, write).await == Ok(true) {
            return Rehearsal::Refused;
        }
        match version.account.write(Request { dry_run: true, ..request }).await {
            Ok(tried)
                if tried.object.as_ref().is_some_and(|it| write.discarded_field(it).is_some()) =>
            {
                return Rehearsal::Refused;
            }
            Ok(_) => {}
            // The object is another's: the host does not see those of a kind that it only owns.
            Err(error) if error.is_conflict() && write.before.is_none() => {
                return Rehearsal::Refused;
            }
            Err(error) if error.is_outage() || error.is_conflict() => return Rehearsal::Unclear,
            Err(_) => return Rehearsal::Refused,
        }
    }
    Rehearsal::Accepted
}
