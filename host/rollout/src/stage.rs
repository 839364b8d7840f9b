//! When a stage ends, and what follows it.

use std::collections::HashSet;

use windlass_model::status::StageStatus;
use windlass_model::time::{self, Millis};
use windlass_model::{Key, Stage};

use crate::health::{HealthComparison, Survey};
use crate::{PROMOTE_ANNOTATION, Revision, Staged};

/// How a staged version and its objects are doing.
#[derive(Clone, Debug, Default)]
pub struct StageObservation {
    /// When all this was so.
    pub at: Millis,
    pub survey: Survey,
    /// The keys for which it has written anything. None after a restart, when any may be.
    pub written: Option<HashSet<Key>>,
    /// How many of its keys it has yet to be called on.
    pub unreconciled: usize,
    /// How many it is failing on, and whether an outage may be the cause of any.
    pub failing: usize,
    pub has_outage: bool,
    /// A failure is still being looked into.
    pub checking_failure: bool,
}

pub(crate) enum StageEnd {
    Failed(String),
    Next(Box<Staged>),
    /// It was the last.
    Through,
}

/// What is known of the stage under way. A new leader starts with nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct StageProgress {
    /// Since when every key has been with the staged version, with no pause or outage.
    timed_from: Option<Millis>,
    health: Option<HealthComparison>,
    /// An outage keeps the version from all its keys.
    untried: bool,
    time_is_up: bool,
}

/// An edit may have shortened the list meanwhile.
fn current(staged: &Staged, revision: &Revision) -> Stage {
    let listed = stages(revision).get(staged.stage.saturating_sub(1)).cloned();
    listed.unwrap_or(Stage { seconds: Some(0), ..Stage::default() })
}

fn stages(revision: &Revision) -> &[Stage] {
    revision.rollout().map_or(&[], |rollout| &rollout.stages)
}

fn needs_promotion(staged: &Staged, revision: &Revision) -> bool {
    let promotion = revision.rollout().and_then(|rollout| rollout.promote);
    current(staged, revision).manual
        && !promotion.is_some_and(|it| it.covers(staged.version.digest, staged.stage))
}

impl StageProgress {
    pub fn stop_clock(&mut self) {
        (self.timed_from, self.time_is_up) = (None, false);
    }

    fn ends(&self, staged: &Staged, revision: &Revision) -> Option<Millis> {
        Some(self.timed_from? + Millis::from(current(staged, revision).seconds()) * 1000)
    }

    pub fn observe(
        &mut self,
        staged: &Staged,
        revision: &Revision,
        seen: &StageObservation,
        reconciling: bool,
        now: Millis,
    ) -> Option<StageEnd> {
        let promoted = revision.is_marked(PROMOTE_ANNOTATION, staged.since);
        let health = self.health.insert(seen.survey.compare(staged, seen.written.as_ref()));
        let blame = health.blame();
        self.untried = seen.has_outage && seen.failing >= health.staged.primaries && !promoted;
        if !reconciling || self.untried || seen.unreconciled > 0 {
            self.stop_clock();
            return None;
        }
        self.timed_from.get_or_insert(seen.at);
        self.time_is_up = self.ends(staged, revision).is_some_and(|ends| seen.at >= ends);
        let may_end = promoted || !needs_promotion(staged, revision);
        // A manual stage with no time of its own gives objects until its promotion.
        let is_due = self.time_is_up && (may_end || current(staged, revision).seconds() > 0);
        match blame {
            _ if seen.checking_failure => None,
            Some(cause) => is_due.then_some(StageEnd::Failed(cause)),
            None if may_end && (promoted || self.time_is_up) => {
                Some(next(staged, stages(revision), &seen.survey, now))
            }
            None => None,
        }
    }

    /// None until the stage has been observed.
    pub fn status(&self, staged: &Staged, revision: &Revision) -> Option<StageStatus> {
        let HealthComparison { staged: group, control, unhealthy } = self.health.clone()?;
        let is_timed = current(staged, revision).seconds() > 0;
        Some(StageStatus {
            number: staged.stage,
            of: stages(revision).len().max(staged.stage),
            since: time::format_micro(staged.since),
            ends: self.ends(staged, revision).filter(|_| is_timed).map(time::format),
            manual: needs_promotion(staged, revision),
            staged: group,
            control,
            unhealthy,
        })
    }

    /// The reason, the message and the next step of the phase `Staging`.
    pub fn verdict(&self, status: &StageStatus, plugin: &str, staged: &Staged) -> StageVerdict {
        let stage = format!("stage {} of {}", status.number, status.of);
        let mut message = match status.staged.primaries {
            0 => format!("{stage} has no primary in it, and so proves nothing"),
            _ => format!(
                "in {stage}, the version reconciles some primaries, and is rolled back if they \
                 fail or turn unhealthy"
            ),
        };
        let promote = format!("`windlass promote {plugin}`");
        if self.untried {
            let message =
                format!("{stage} waits, as an outage keeps the version from its primaries");
            let step = format!("end the outage, or go on untried with {promote}");
            return ("StageUntried", message, Some(step));
        }
        if !(status.manual && self.time_is_up) {
            return (
                if status.staged.primaries == 0 { "StageEmpty" } else { "Staging" },
                message,
                None,
            );
        }
        message += "; it waits to be promoted";
        let step = format!(
            "run {promote}, or give `promote: {}/{}` under `rollout` in plugin.yaml",
            staged.version.digest, status.number
        );
        ("NeedsPromotion", message, Some(step))
    }
}

pub(crate) type StageVerdict = (&'static str, String, Option<String>);

fn next(staged: &Staged, stages: &[Stage], survey: &Survey, now: Millis) -> StageEnd {
    let keys_at = |stage: usize| staged.keys.and(stages.iter().take(stage));
    // An edit may have widened the stage, and the further keys get their time too.
    let stage = staged.stage + usize::from(keys_at(staged.stage) == staged.keys);
    if stage > stages.len() && keys_at(stage) == staged.keys {
        return StageEnd::Through;
    }
    let keys = keys_at(stage);
    let (stage, since) = (stage.min(stages.len()), now.max(staged.since + 1));
    let healthy = survey.healthy(&keys);
    StageEnd::Next(Box::new(Staged { stage, since, keys, healthy, ..staged.clone() }))
}
