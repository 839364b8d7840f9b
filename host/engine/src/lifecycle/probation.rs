//! Decides whether a failure after a swap is the new version's fault.
//!
//! It is if the previous version, called on the same object now, does better. That clears outages,
//! objects that someone has just broken, and objects that never worked.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use windlass_model::{Action, Key, Program, Write, text};

use super::SavedVersion;
use super::comparison::primary_name;
use super::finalizers::Custody;
use super::plugin::Context;
use super::standing::Obstacle;
use super::trial::RETRY;
use crate::ports::Request;
use crate::runner::for_write;
use crate::{Attached, Failure, Observer, Outcome, Pass};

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
    /// The previous version, or why there is no going back to it.
    pub way_back: Result<Arc<Attached>, String>,
}

pub(super) struct Inquiry {
    pub context: Arc<Context>,
    pub suspects: Arc<Suspects>,
    pub new: Arc<Attached>,
    pub previous: SavedVersion,
    /// The previous version with its watches still open. After a restart it is loaded on demand.
    pub old: Option<Arc<Attached>>,
}

enum Finding {
    Guilty,
    /// The previous version does no better.
    Excused,
    /// The object has moved on. If it fails again, it is looked into again.
    Inconclusive,
}

impl Inquiry {
    /// Returns at the first failure that is the version's fault.
    pub async fn run(mut self) -> Conviction {
        let mut outages = 0;
        loop {
            let (key, failure) = self.suspects.next().await;
            let cause = text::clip(
                &format!("{} began to fail: {failure}", primary_name(&self.new.program, &key)),
                CAUSE_BYTES,
            );
            let old = match self.old().await {
                Ok(old) if self.new.problem().is_none() => old,
                Err(obstacle) if !obstacle.is_outage() && self.new.problem().is_none() => {
                    return Conviction {
                        cause,
                        way_back: Err(format!(
                            "the previous version cannot run: {}",
                            obstacle.message
                        )),
                    };
                }
                _ => {
                    self.context.back_off(RETRY, &mut outages).await;
                    continue;
                }
            };
            match self.judge(&old, &key, &failure).await {
                Finding::Guilty => return Conviction { cause, way_back: self.way_back(old) },
                Finding::Excused => self.suspects.dismiss(&key, true),
                Finding::Inconclusive => self.suspects.dismiss(&key, false),
            }
        }
    }

    async fn old(&mut self) -> Result<Arc<Attached>, Obstacle> {
        let program = match &self.old {
            Some(old) => old.program.clone(),
            None => self.context.revive(&self.previous).await?,
        };
        let old = self.context.callable(&program, self.old.as_ref()).await?;
        Ok(self.old.insert(old).clone())
    }

    async fn judge(&self, old: &Attached, key: &Key, failure: &Failure) -> Finding {
        let moment = old.engine.moment();
        let (Ok(before), Ok(now)) =
            tokio::join!(old.decide(key, moment), self.new.decide(key, moment))
        else {
            return Finding::Inconclusive;
        };
        let Ok(old_plan) = &before.outcome else {
            return Finding::Excused;
        };
        if let Ok(plan) = &now.outcome {
            let failed = plan.writes.iter().filter(|write| write.to_string() == failure.step);
            if rehearse(&self.new, failed.collect()).await != Rehearsal::Refused {
                return Finding::Inconclusive;
            }
        }
        match rehearse(old, old_plan.writes.iter().collect()).await {
            Rehearsal::Accepted => Finding::Guilty,
            Rehearsal::Refused => Finding::Excused,
            Rehearsal::Unclear => Finding::Inconclusive,
        }
    }

    fn way_back(&self, old: Arc<Attached>) -> Result<Arc<Attached>, String> {
        let custody = Custody::of(&self.new.program);
        match custody
            .and_then(|custody| custody.stranded(&custody.cached_holders(&self.new), &old.program))
        {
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
async fn rehearse(version: &Attached, writes: Vec<&Write>) -> Rehearsal {
    if writes.iter().any(|write| matches!(write.action, Action::NameConflict(_))) {
        return Rehearsal::Refused;
    }
    for write in writes.into_iter().take(DRY_RUNS) {
        let Some(request) = for_write(&version.program, write, write.before.as_deref()) else {
            continue;
        };
        match version.account.write(Request { dry_run: true, ..request }).await {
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
