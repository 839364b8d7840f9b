//! Where the ConfigMap's version stands, and how a `PluginStatus` says so. Pure.

use windlass_model::status::{
    ActiveVersion, Condition, Counts, Leftover, ObjectNote, Observed, PAUSED, Phase, PluginStatus,
    READY, ShadowSummary, UP_TO_DATE,
};
use windlass_model::time::{self, Millis};

use crate::comparison::{LISTED, note, objects, primary_name};
use crate::{RETRY_ANNOTATION};
use windlass_rollout::{Saved, Setback};
use windlass_source::{Error as SourceError};
use windlass_model::{CompileError, DescribeError, Digest, Program, text, Problem, ProblemKind, Report};

/// Room for a traceback.
const MESSAGE_BYTES: usize = 4096;

/// Why a version does not run.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Obstacle {
    pub phase: Phase,
    pub reason: &'static str,
    /// The cause and, unless there is a `next_step`, the fix.
    pub message: String,
    pub next_step: Option<String>,
    pub cure: Cure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cure {
    /// Only an edit of the ConfigMap.
    Edit,
    /// A change elsewhere in the cluster.
    Cluster,
    /// The end of an outage, which says nothing about any version.
    Time,
}

impl Obstacle {
    pub fn new(phase: Phase, cure: Cure, reason: &'static str, message: impl ToString) -> Self {
        Self { phase, reason, message: message.to_string(), next_step: None, cure }
    }

    pub fn rejected(reason: &'static str, message: impl ToString) -> Self {
        Self::new(Phase::Rejected, Cure::Edit, reason, message)
    }

    pub fn then(self, next_step: impl Into<String>) -> Self {
        Self { next_step: Some(next_step.into()), ..self }
    }

    pub fn is_outage(&self) -> bool {
        self.cure == Cure::Time
    }
}

impl From<SourceError> for Obstacle {
    fn from(error: SourceError) -> Self {
        match error {
            SourceError::Invalid(message) => Self::rejected("InvalidSource", message),
            SourceError::Missing(message) => {
                Self::new(Phase::Blocked, Cure::Cluster, "SourceMissing", message)
            }
            SourceError::Unavailable(message) => {
                Self::new(Phase::Blocked, Cure::Time, "SourceUnavailable", message)
            }
        }
    }
}

impl From<CompileError> for Obstacle {
    fn from(error: CompileError) -> Self {
        match error {
            CompileError::Invalid(message) => Self::rejected("InvalidComponent", message),
            CompileError::Unavailable(message) => {
                Self::new(Phase::Blocked, Cure::Time, "CompilerUnavailable", message)
            }
        }
    }
}

impl From<DescribeError> for Obstacle {
    fn from(error: DescribeError) -> Self {
        let reason = match error {
            DescribeError::Settings(_) => "SettingsRejected",
            DescribeError::Failed(_) => "DescribeFailed",
            DescribeError::Manifest(_) => "InvalidManifest",
        };
        Self::rejected(reason, error)
    }
}

impl From<Problem> for Obstacle {
    fn from(problem: Problem) -> Self {
        let outage = matches!(problem.kind, ProblemKind::WatchBroken | ProblemKind::Unreachable);
        Self::new(
            Phase::Blocked,
            if outage { Cure::Time } else { Cure::Cluster },
            problem.kind.as_str(),
            problem.message,
        )
    }
}

/// How far the ConfigMap's version has got.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Standing {
    /// Known once its component has been read.
    pub version: Option<Digest>,
    pub stage: Stage,
    pub shadow: Option<ShadowSummary>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Stage {
    #[default]
    Loading,
    Shadowing,
    Stopped(Obstacle),
    /// It is the saved, active version.
    Accepted,
}

impl Standing {
    /// What became of a version that failed its probation, and why.
    pub fn outcome_of(Setback { cause, kept_because, .. }: &Setback) -> (Phase, String) {
        match kept_because {
            None => (Phase::RolledBack, format!("rolled back, because {cause}")),
            Some(why) => {
                (Phase::Failing, format!("{cause}; it was not rolled back, because {why}"))
            }
        }
    }

    pub fn after(setback: &Setback, plugin: &str, namespace: &str) -> Self {
        let (phase, message) = Self::outcome_of(setback);
        let next_step = match phase {
            Phase::RolledBack => format!(
                "push a corrected version, or undo the edit with `windlass rollback {plugin}`; \
                 to try this one again, push with `--retry` or run `kubectl -n {namespace} \
                 annotate configmap {plugin} --overwrite {RETRY_ANNOTATION}=$(date +%s)`"
            ),
            _ => {
                "push a corrected version; `paused: true` in plugin.yaml stops the plugin meanwhile"
                    .to_owned()
            }
        };
        let obstacle = Obstacle::new(phase, Cure::Edit, "ProbationFailed", message).then(next_step);
        Self { version: Some(setback.version), stage: Stage::Stopped(obstacle), shadow: None }
    }
}

/// The version that reconciles, as its runner reports it.
pub(super) struct Activity<'a> {
    pub program: &'a Program,
    pub report: &'a Report,
    pub primaries: usize,
}

/// All that a loaded plugin's status depends on.
pub(super) struct Situation<'a> {
    pub observed: &'a Observed,
    pub standing: &'a Standing,
    pub saved: Option<&'a Saved>,
    /// Or why the saved version does not run.
    pub activity: Result<Activity<'a>, Option<&'a Obstacle>>,
    pub probation_ends: Option<Millis>,
}

impl Situation<'_> {
    pub fn status(&self) -> PluginStatus {
        let (phase, reason, message, next_step) = self.verdict();
        let message = text::clip(&message, MESSAGE_BYTES);
        let version = self.standing.version.map(String::from);
        let refused = matches!(phase, Phase::Rejected | Phase::RolledBack);
        let activity = self.activity.as_ref().ok();
        PluginStatus {
            observed: Some(self.observed.clone()),
            conditions: vec![
                self.ready(reason, &message),
                condition(UP_TO_DATE, phase.is_running(), reason, &message),
            ],
            phase,
            reason: reason.to_owned(),
            message,
            next_step,
            active: self.saved.map(active_version),
            candidate: version.clone().filter(|_| !refused && !phase.is_running()),
            rejected: version.filter(|_| refused),
            shadow: self.standing.shadow.clone(),
            probation_ends: self.probation_ends.map(time::format),
            counts: activity.map(Activity::counts).unwrap_or_default(),
            failures: activity.map(Activity::failures).unwrap_or_default(),
            leftover: None,
        }
    }

    fn verdict(&self) -> (Phase, &'static str, String, Option<String>) {
        let on_probation = self.saved.is_some_and(|saved| saved.probation.is_some());
        let plain = |phase, reason, message: &str| (phase, reason, message.to_owned(), None);
        match (&self.standing.stage, &self.activity) {
            (Stage::Loading, _) => {
                plain(Phase::Loading, "Loading", "loading the version in the ConfigMap")
            }
            (Stage::Shadowing, _) => plain(
                Phase::Shadowing,
                "Shadowing",
                "trying the version on live objects, without writing",
            ),
            (Stage::Stopped(obstacle), _) | (Stage::Accepted, &Err(Some(obstacle))) => (
                obstacle.phase,
                obstacle.reason,
                obstacle.message.clone(),
                obstacle.next_step.clone(),
            ),
            (Stage::Accepted, Err(None)) => {
                plain(Phase::Loading, "Loading", "starting the saved version")
            }
            (Stage::Accepted, Ok(_)) if on_probation => plain(
                Phase::Probation,
                "Probation",
                "the version is active, and is rolled back if healthy objects start to fail",
            ),
            (Stage::Accepted, Ok(_)) => {
                plain(Phase::Active, "Active", "the version in the ConfigMap is active")
            }
        }
    }

    /// With no version at all, the verdict on the ConfigMap's is also why the plugin is not ready.
    fn ready(&self, reason: &str, message: &str) -> Condition {
        match &self.activity {
            Ok(Activity { report: Report { problem: Some(problem), .. }, .. }) => {
                condition(READY, false, problem.kind.as_str(), &problem.message)
            }
            Ok(Activity { report, .. }) if report.paused => {
                condition(READY, false, PAUSED, "plugin.yaml says `paused: true`")
            }
            Ok(Activity { report: Report { partial: Some(problem), .. }, .. }) => {
                condition(READY, false, problem.kind.as_str(), &problem.message)
            }
            Ok(_) => condition(READY, true, "Reconciling", "a version is reconciling"),
            Err(Some(obstacle)) => condition(READY, false, obstacle.reason, &obstacle.message),
            Err(None) => condition(READY, false, reason, message),
        }
    }
}

impl Activity<'_> {
    fn counts(&self) -> Counts {
        Counts {
            primaries: self.primaries,
            failing: self.report.failing.len(),
            throttled: self.report.throttled.len(),
        }
    }

    /// Each kind of trouble gets its own share, so that many failures hide no throttled key.
    fn failures(&self) -> Vec<ObjectNote> {
        let name = |key| primary_name(self.program, key);
        let failing = self.report.failing.iter().map(|failing| {
            note(name(&failing.key), &failing.failure.reason, &failing.failure.to_string())
        });
        let throttled = self.report.throttled.iter().map(|throttled| {
            let message = format!(
                "it keeps writing {} and never settles; another client may be undoing the write, \
                 or the plugin may write something new each time",
                throttled.target
            );
            note(name(&throttled.key), "Throttled", &message)
        });
        failing.take(LISTED).chain(throttled.take(LISTED)).collect()
    }
}

fn active_version(saved: &Saved) -> ActiveVersion {
    let active = &saved.active;
    ActiveVersion {
        digest: active.digest.into(),
        component: active.component.into(),
        version: active.manifest.version.clone(),
        since: time::format(active.since),
        namespaces: active.namespaces.clone().unwrap_or_default(),
        manifest: serde_json::json!(active.manifest),
    }
}

/// The status of a removed plugin. `holders` is their count, or why it is unknown.
pub(super) fn removed(plugin: &str, finalizer: &str, holders: Result<usize, &str>) -> PluginStatus {
    let release = format!(
        "push the plugin again so that it can clean up, or run `windlass remove {plugin} \
         --release-finalizers`"
    );
    let (reason, message, next_step) = match holders {
        Ok(count) => (
            "FinalizersHeld",
            format!(
                "the plugin is removed, but its finalizer {finalizer} is still on {}",
                objects(count)
            ),
            release,
        ),
        Err(cause) => (
            "FinalizersUnknown",
            format!(
                "the plugin is removed, and how many objects still hold its finalizer \
                 {finalizer} is unknown: {cause}"
            ),
            format!("{release}; if you know that none does, delete this PluginStatus"),
        ),
    };
    PluginStatus {
        phase: Phase::Removed,
        reason: reason.to_owned(),
        conditions: [READY, UP_TO_DATE]
            .map(|name| condition(name, false, "Removed", "the plugin's ConfigMap is gone"))
            .into(),
        message: text::clip(&message, MESSAGE_BYTES),
        next_step: Some(next_step),
        leftover: Some(Leftover { finalizer: finalizer.to_owned(), holders: holders.ok() }),
        ..PluginStatus::default()
    }
}

/// The publisher fills in the time.
fn condition(name: &str, holds: bool, reason: &str, message: &str) -> Condition {
    Condition {
        r#type: name.to_owned(),
        status: if holds { "True" } else { "False" }.to_owned(),
        reason: reason.to_owned(),
        message: text::clip(message, MESSAGE_BYTES),
        last_transition_time: String::new(),
    }
}
