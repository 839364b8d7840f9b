//! The step function: one plugin's rollout, moved by one event at a time.

use std::sync::Arc;
use std::time::Duration;

use windlass_model::Digest;
use windlass_model::status::{Phase, PluginStatus, ShadowSummary};
use windlass_model::time::Millis;

use crate::status::{Summary, probation_error, probation_outcome};
use crate::{
    Activity, Candidate, Command, Event, Retry, Revision, Saved, SavedVersion, State, SwapResult,
    VersionError, Wait,
};

#[derive(Clone, Debug)]
pub struct Rollout {
    plugin: String,
    host_namespace: String,
    revision: Arc<Revision>,
    /// When the revision's contents were first seen.
    edited_at: Millis,
    /// The last readable `paused`.
    paused: bool,

    state: State,
    attempt: Attempt,
    /// In a row, across attempts.
    failed_saves: u32,

    record: Option<Saved>,
    /// Whether the record's active version can be loaded, and so be a way back.
    active_loads: bool,
    /// None also while the plugin is paused or blocked, since that proves nothing.
    probation_ends: Option<Millis>,
}

/// What has been learned of the ConfigMap's version.
#[derive(Clone, Debug, Default)]
struct Attempt {
    version: Option<Digest>,
    shadow: Option<ShadowSummary>,
    /// It stands while the step is tried again.
    error: Option<VersionError>,
    /// Of the present step, in a row.
    failures: u32,
}

impl Rollout {
    /// The leader begins by reading the record.
    pub fn new(plugin: &str, host_namespace: &str, revision: Arc<Revision>, now: Millis) -> Self {
        Self {
            plugin: plugin.to_owned(),
            host_namespace: host_namespace.to_owned(),
            revision,
            edited_at: now,
            paused: false,
            state: State::Recovering,
            attempt: Attempt::default(),
            failed_saves: 0,
            record: None,
            active_loads: false,
            probation_ends: None,
        }
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn revision(&self) -> &Arc<Revision> {
        &self.revision
    }

    /// The choice so far. It may be a removed plugin's.
    pub fn record(&self) -> Option<&Saved> {
        self.record.as_ref()
    }

    fn live_record(&self) -> Option<&Saved> {
        self.record().filter(|record| !record.removed)
    }

    /// Returns the commands to carry out, in order. An event that does not fit the state is ignored.
    pub fn step(&mut self, event: Event, now: Millis) -> Vec<Command> {
        use State::*;
        let out = &mut Vec::new();
        match (self.state, event) {
            (Recovering, Event::RecordRead(record)) => {
                (self.record, self.attempt) = (record.map(|it| *it), Attempt::default());
                self.paused = self.live_record().is_some_and(|record| record.paused);
                self.apply_paused(out);
                if self.live_record().is_none() {
                    self.begin(out);
                }
            }
            (Recovering, Event::ActiveLoaded(loads)) => {
                self.active_loads = loads;
                self.begin(out);
            }
            (Recovering, Event::Failed(error)) => {
                self.attempt.error = Some(VersionError { phase: Phase::Blocked, ..error });
                out.push(Command::ReadRecord(Wait::Short(count(&mut self.attempt.failures))));
            }
            (_, Event::Edited(revision)) => self.revise(revision, now, out),

            (Loading, Event::Fetched(version)) => self.attempt.version = Some(version),
            (Loading, Event::Unchanged) => self.confirm(out),
            (Loading, Event::Loaded) => {
                (self.state, self.attempt.failures) = (Checking, 0);
                out.push(Command::Check(Wait::None));
            }
            (Checking, Event::Waiting(error)) => self.attempt.error = error,
            (Checking, Event::ShadowStarted) => {
                (self.state, self.attempt.error) = (Shadowing, None)
            }
            (Shadowing, Event::ShadowEnded(summary)) => self.attempt.shadow = Some(summary),
            (Loading | Checking | Shadowing, Event::Failed(error)) => self.fail(error, out),
            (Checking | Shadowing, Event::Passed(candidate)) => {
                self.state = Saving;
                out.push(Command::SaveCandidate(Box::new(self.record_with(*candidate, now))));
            }
            (Saving, Event::Saved(record)) => {
                (self.record, self.failed_saves) = (Some(*record), 0);
                let took = Duration::from_millis(now.saturating_sub(self.edited_at));
                self.switch(SwapResult::Activated(took), out);
                self.end(Accepted, None, out);
            }
            (Saving, Event::Failed(error)) => {
                (self.state, self.attempt.error, self.attempt.failures) = (Loading, Some(error), 0);
                out.push(Command::Begin(Wait::Short(count(&mut self.failed_saves))));
            }

            (_, Event::Running { reconciling, checking_failure }) => {
                self.time_probation(reconciling, checking_failure, now, out)
            }
            (_, Event::EmptyNamespaces(empty)) => {
                self.amend(out, |record| record.empty_namespaces = empty)
            }
            (_, Event::Regressed { cause, way_back }) => self.go_back(cause, way_back, now, out),
            _ => {}
        }
        std::mem::take(out)
    }

    /// None while the last leader's status should stand, since nothing is known to differ.
    pub fn status(&self, activity: Activity) -> Option<PluginStatus> {
        let summary = Summary {
            observed: &self.revision.observed,
            state: self.state,
            version: self.attempt.version,
            error: self.attempt.error.as_ref(),
            shadow: self.attempt.shadow.as_ref(),
            record: self.live_record(),
            probation_ends: self.probation_ends,
            activity,
        };
        summary.status()
    }

    /// A newer edit supersedes the attempt under way.
    fn revise(&mut self, revision: Arc<Revision>, now: Millis, out: &mut Vec<Command>) {
        let before = std::mem::replace(&mut self.revision, revision);
        self.apply_paused(out);
        if (before.contents, &before.config) != (self.revision.contents, &self.revision.config) {
            self.edited_at = now;
            if self.state != State::Recovering {
                self.begin(out);
            }
        }
    }

    /// `paused` takes effect even if the rest of the edit never does.
    fn apply_paused(&mut self, out: &mut Vec<Command>) {
        let paused = self.revision.config.as_ref().map_or(self.paused, |(config, _)| config.paused);
        self.paused = paused;
        self.amend(out, |record| record.paused = paused);
    }

    fn begin(&mut self, out: &mut Vec<Command>) {
        self.attempt = Attempt::default();
        let failed = self.live_record().and_then(|record| record.failed_probation.clone());
        match failed.filter(|failed| failed.contents == self.revision.contents) {
            Some(failed) => {
                self.attempt.version = Some(failed.version);
                let error = probation_error(&failed, &self.plugin, &self.host_namespace);
                self.end(State::Refused, Some(error), out);
            }
            None => {
                self.state = State::Loading;
                self.amend(out, |record| record.failed_probation = None);
                out.push(Command::Begin(Wait::None));
            }
        }
    }

    fn end(&mut self, state: State, error: Option<VersionError>, out: &mut Vec<Command>) {
        let held = error.as_ref().is_some_and(|error| error.phase == Phase::Held);
        (self.state, self.attempt.error) = (state, error);
        out.push(Command::End { held });
    }

    fn fail(&mut self, error: VersionError, out: &mut Vec<Command>) {
        if error.retry == Retry::AfterEdit {
            let held = error.phase == Phase::Held;
            out.push(Command::Count(if held { SwapResult::Held } else { SwapResult::Rejected }));
            return self.end(State::Refused, Some(error), out);
        }
        self.attempt.error = Some(error);
        let earlier = count(&mut self.attempt.failures);
        if self.state == State::Loading {
            out.push(Command::Load(Wait::Long(earlier)));
        } else {
            self.state = State::Checking;
            out.push(Command::Check(Wait::Short(earlier)));
        }
    }

    fn confirm(&mut self, out: &mut Vec<Command>) {
        let revision = self.revision.clone();
        if let Ok((config, text)) = &revision.config {
            let seconds = config.rollout.probation_seconds();
            if self.probation_seconds() != Some(seconds) {
                self.probation_ends = None;
            }
            self.amend(out, |record| {
                record.active.config_text.clone_from(text);
                if let Some(probation) = &mut record.probation {
                    (probation.seconds, probation.contents) = (seconds, revision.contents);
                }
            });
        }
        self.end(State::Accepted, None, out);
    }

    fn record_with(&self, candidate: Candidate, now: Millis) -> Saved {
        let Candidate { version, probation_seconds, excused, empty_namespaces } = candidate;
        let version = SavedVersion { since: now, ..version };
        let mut record = Saved { paused: self.paused, empty_namespaces, ..Saved::of(version) };
        match self.live_record() {
            Some(before) if self.active_loads => {
                record.succeed(before, probation_seconds, self.revision.contents, excused)
            }
            // A version that cannot be loaded is no way back.
            before => record.previous = before.and_then(Saved::last_proven).cloned(),
        }
        record
    }

    fn switch(&mut self, result: SwapResult, out: &mut Vec<Command>) {
        (self.active_loads, self.probation_ends) = (true, None);
        out.extend([Command::Switch, Command::Count(result)]);
    }

    fn probation_seconds(&self) -> Option<u32> {
        Some(self.live_record()?.probation.as_ref()?.seconds)
    }

    /// The probation's clock starts afresh after a pause or an outage.
    fn time_probation(
        &mut self,
        reconciling: bool,
        checking_failure: bool,
        now: Millis,
        out: &mut Vec<Command>,
    ) {
        match self.probation_seconds() {
            None => {}
            Some(0) => self.end_probation(out),
            Some(_) if !reconciling => self.probation_ends = None,
            Some(seconds) => {
                let ends = *self.probation_ends.get_or_insert(now + Millis::from(seconds) * 1000);
                if now >= ends && !checking_failure {
                    self.end_probation(out);
                }
            }
        }
    }

    fn end_probation(&mut self, out: &mut Vec<Command>) {
        self.probation_ends = None;
        out.push(Command::EndProbation);
        self.amend(out, |record| (record.probation, record.proven) = (None, None));
    }

    fn go_back(
        &mut self,
        cause: String,
        way_back: Result<Box<SavedVersion>, String>,
        now: Millis,
        out: &mut Vec<Command>,
    ) {
        let record = self.record.as_mut().filter(|record| !record.removed);
        let Some(failed) = record.and_then(|record| record.fail_probation(cause, way_back, now))
        else {
            return;
        };
        // The switch comes before the save, as the harm must stop even if saving fails.
        match failed.kept_because {
            None => self.switch(SwapResult::RolledBack, out),
            Some(_) => self.end_probation(out),
        }
        save(out);
        self.begin(out);
        // The status is about the ConfigMap, so it would never tell of a version that has left it.
        if failed.contents != self.revision.contents {
            let (phase, message) = probation_outcome(&failed);
            out.push(Command::Warn(
                phase,
                format!("version {}: {message}", failed.version.short()),
            ));
        }
    }

    fn amend(&mut self, out: &mut Vec<Command>, change: impl FnOnce(&mut Saved)) {
        if let Some(record) = self.record.as_mut().filter(|record| !record.removed) {
            let before = record.clone();
            change(record);
            if *record != before {
                save(out);
            }
        }
    }
}

/// Commands are carried out after the step, so one save stores all its changes.
fn save(out: &mut Vec<Command>) {
    if !out.contains(&Command::SaveRecord) {
        out.push(Command::SaveRecord);
    }
}

/// Counts one more failure, and returns how many came before it.
fn count(failures: &mut u32) -> u32 {
    std::mem::replace(failures, failures.saturating_add(1))
}
