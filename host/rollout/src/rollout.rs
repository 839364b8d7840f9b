//! The step function: one plugin's rollout, moved by one event at a time.

use std::sync::Arc;
use std::time::Duration;

use windlass_model::status::{Phase, PluginStatus, ShadowSummary};
use windlass_model::time::Millis;
use windlass_model::{Digest, Signature};

use crate::choice::Choice;
use crate::stage::StageEnd;
use crate::status::{Summary, probation_error, probation_outcome};
use crate::{
    Activity, Candidate, Command, Event, FailedProbation, Retry, Revision, Saved, SavedVersion,
    StageObservation, State, SwapResult, VersionError, Wait,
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

    choice: Choice,
    /// This leader has started the plugin's first version, and none has reconciled an object yet.
    has_never_worked: bool,
}

/// What has been learned of the ConfigMap's version.
#[derive(Clone, Debug, Default)]
struct Attempt {
    version: Option<Digest>,
    shadow: Option<ShadowSummary>,
    staged_shadow: Option<ShadowSummary>,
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
            choice: Choice::default(),
            has_never_worked: false,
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
        self.choice.record.as_ref()
    }

    /// Returns the commands to carry out, in order. An event that does not fit the state is ignored.
    pub fn step(&mut self, event: Event, now: Millis) -> Vec<Command> {
        use State::*;
        let out = &mut Vec::new();
        match (self.state, event) {
            (Recovering, Event::RecordRead(record)) => {
                (self.choice.record, self.attempt) = (record.map(|it| *it), Attempt::default());
                self.paused = self.choice.live().is_some_and(|record| record.paused);
                self.apply_paused(out);
                if self.choice.live().is_none() {
                    self.begin(out);
                }
            }
            (Recovering, Event::ActiveLoaded(loads)) => {
                self.choice.active_loads = loads;
                if !loads {
                    self.choice.drop_stage(out);
                }
                self.begin(out);
            }
            (Recovering, Event::Failed(error)) => {
                self.attempt.error = Some(VersionError { phase: Phase::Blocked, ..error });
                out.push(Command::ReadRecord(Wait::Short(count(&mut self.attempt.failures))));
            }
            (_, Event::Edited(revision)) => self.revise(revision, now, out),
            (_, Event::GrantsChanged { revoked }) => match self.choice.regrant(&revoked, out) {
                true => self.reload(out),
                false => self.begin_again(out),
            },

            (Loading, Event::Fetched(version)) => {
                self.attempt.version = Some(version);
                if self.choice.staging().is_some_and(|staged| staged.version.digest != version) {
                    self.choice.stop_stage(out);
                }
            }
            (Loading, Event::Signed(component, signatures)) => {
                self.sign(component, &signatures, out)
            }
            (Loading, Event::Unchanged) => self.confirm(out),
            (Loading, Event::AlreadyStaged) => self.resume_stage(out),
            (Loading, Event::Loaded) => {
                self.choice.stop_stage(out);
                (self.state, self.attempt.failures) = (Checking, 0);
                out.push(Command::Check(Wait::None));
            }
            (Checking, Event::Waiting(error)) => self.attempt.error = error,
            (Checking, Event::ShadowStarted) => {
                (self.state, self.attempt.error) = (Shadowing, None)
            }
            (Shadowing, Event::ShadowEnded(summary)) => self.attempt.shadow = Some(summary),
            (Loading | Checking | Shadowing, Event::Failed(error)) => self.fail(error, out),
            (Checking | Shadowing, Event::Passed(candidate)) => self.accept(*candidate, now, out),
            (Saving, Event::Saved(record)) => self.saved(*record, now, out),
            (Saving, Event::Failed(error)) => {
                (self.state, self.attempt.error, self.attempt.failures) = (Loading, Some(error), 0);
                out.push(Command::Begin(Wait::Short(count(&mut self.failed_saves))));
            }

            (_, Event::Running { reconciling, checking_failure }) => {
                self.choice.time_probation(reconciling, checking_failure, now, out)
            }
            (_, Event::Worked) => self.has_never_worked = false,
            (_, Event::EmptyNamespaces(empty)) => {
                self.choice.amend(out, |record| record.empty_namespaces = empty)
            }
            (_, Event::Regressed { cause, way_back }) => self.go_back(cause, way_back, now, out),

            (_, Event::StageRunning { reconciling, stranded }) => {
                self.stage_runs(reconciling, stranded, out)
            }
            (Staging | Loading, Event::StageObserved(seen)) => self.judge_stage(&seen, now, out),
            (_, Event::StageRegressed(cause)) => self.fail_stage(cause, out),
            (_, Event::StagedLost) => {
                self.choice.drop_stage(out);
                self.begin_again(out);
            }
            _ => {}
        }
        self.choice.time_recovery(now);
        std::mem::take(out)
    }

    /// None while the last leader's status should stand, since nothing is known to differ.
    pub fn status(&self, activity: Activity) -> Option<PluginStatus> {
        let summary = Summary {
            plugin: &self.plugin,
            revision: &self.revision,
            state: self.state,
            version: self.attempt.version,
            error: self.attempt.error.as_ref(),
            shadow: self.attempt.shadow.as_ref(),
            choice: &self.choice,
            has_never_worked: self.has_never_worked,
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
            self.begin_again(out);
        } else if before.recheck() != self.revision.recheck() {
            self.begin_again(out);
        }
    }

    fn sign(&mut self, component: Digest, signatures: &[Signature], out: &mut Vec<Command>) {
        if self.choice.sign(component, signatures, out) {
            self.reload(out);
        }
    }

    /// Starts over as a new leader would. Nothing may be called or stored before the stop.
    fn reload(&mut self, out: &mut Vec<Command>) {
        (self.state, self.attempt) = (State::Recovering, Attempt::default());
        (self.choice.active_loads, self.choice.probation_ends) = (false, None);
        out.splice(..0, [Command::End { held: false }, Command::Reload]);
    }

    /// `paused` takes effect even if the rest of the edit never does.
    fn apply_paused(&mut self, out: &mut Vec<Command>) {
        let paused = self.revision.config.as_ref().map_or(self.paused, |(config, _)| config.paused);
        self.paused = paused;
        self.choice.amend(out, |record| record.paused = paused);
    }

    fn begin_again(&mut self, out: &mut Vec<Command>) {
        if self.state != State::Recovering {
            self.begin(out);
        }
    }

    fn begin(&mut self, out: &mut Vec<Command>) {
        // The staged version is not shadowed again if the edit turns out to leave it as it is.
        let shadow = self.attempt.shadow.take().filter(|_| self.choice.staging().is_some());
        self.attempt = Attempt { staged_shadow: shadow, ..Attempt::default() };
        let failed = self.choice.live().and_then(|record| record.failed_probation.clone());
        match failed.filter(|failed| failed.contents == self.revision.contents) {
            Some(failed) => {
                self.attempt.version = Some(failed.version);
                let error = probation_error(&failed, &self.plugin, &self.host_namespace);
                self.end(State::Refused, Some(error), out);
            }
            None => {
                self.state = State::Loading;
                self.choice.amend(out, |record| record.failed_probation = None);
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
        let is_edited =
            self.choice.staging().is_some_and(|it| it.contents != self.revision.contents);
        if is_edited || !error.is_outage() {
            self.choice.stop_stage(out);
        }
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
        self.choice.stop_stage(out);
        if let Ok((config, text)) = &self.revision.config {
            let seconds = config.rollout.probation_seconds();
            self.choice.confirm(text, seconds, self.revision.contents, out);
        }
        self.end(State::Accepted, None, out);
    }

    fn accept(&mut self, candidate: Candidate, now: Millis, out: &mut Vec<Command>) {
        self.save(self.choice.with(candidate, &self.revision, now), out);
    }

    fn save(&mut self, record: Saved, out: &mut Vec<Command>) {
        self.state = State::Saving;
        out.push(Command::SaveCandidate(Box::new(Saved { paused: self.paused, ..record })));
    }

    fn saved(&mut self, record: Saved, now: Millis, out: &mut Vec<Command>) {
        self.has_never_worked |= self.choice.live().is_none();
        (self.choice.record, self.failed_saves) = (Some(record), 0);
        self.choice.stage = Default::default();
        if self.choice.staging().is_some() {
            out.push(Command::Stage);
            return self.end(State::Staging, None, out);
        }
        let took = Duration::from_millis(now.saturating_sub(self.edited_at));
        self.switch(SwapResult::Activated(took), out);
        self.end(State::Accepted, None, out);
    }

    fn switch(&mut self, result: SwapResult, out: &mut Vec<Command>) {
        (self.choice.active_loads, self.choice.probation_ends) = (true, None);
        out.extend([Command::Switch, Command::Count(result)]);
    }

    fn go_back(
        &mut self,
        cause: String,
        way_back: Result<Box<SavedVersion>, String>,
        now: Millis,
        out: &mut Vec<Command>,
    ) {
        // The switch comes before the save, as the harm must stop even if saving fails.
        let (mut failed, mut saves) = (None, Vec::new());
        self.choice
            .amend(&mut saves, |record| failed = record.fail_probation(cause, way_back, now));
        let Some(failed) = failed else { return };
        match failed.kept_because {
            None => {
                self.switch(SwapResult::RolledBack, out);
                // A staged version has been judged against the one that now goes.
                self.choice.stop_stage(&mut saves);
            }
            Some(_) => self.choice.end_probation(out),
        }
        out.retain(|command| *command != Command::SaveRecord);
        out.extend(saves);
        self.after_failure(&failed, out);
    }

    fn after_failure(&mut self, failed: &FailedProbation, out: &mut Vec<Command>) {
        self.begin_again(out);
        // The status is about the ConfigMap, so it would never tell of a version that has left it.
        if failed.contents != self.revision.contents {
            let (phase, message) = probation_outcome(failed);
            let version = failed.version.short();
            out.push(Command::Warn(phase, format!("version {version}: {message}")));
        }
    }

    /// An edit of `rollout` alone, or a restart, leaves the stage where it was.
    fn resume_stage(&mut self, out: &mut Vec<Command>) {
        let (Some(_), Ok((_, text))) = (self.choice.staging(), &self.revision.config) else {
            return self.begin(out);
        };
        self.choice.amend(out, |record| {
            if let Some(staged) = &mut record.staged {
                staged.contents = self.revision.contents;
                staged.version.config_text.clone_from(text);
            }
        });
        self.attempt.shadow = self.attempt.staged_shadow.take();
        self.end(State::Staging, None, out);
    }

    fn stage_runs(&mut self, reconciling: bool, stranded: Option<String>, out: &mut Vec<Command>) {
        (self.choice.stage_is_reconciling, self.choice.stranded) = (reconciling, stranded);
        if !reconciling {
            self.choice.stage.stop_clock();
        }
        let staged = self.choice.live().and_then(|record| record.staged.as_ref());
        if staged.is_some_and(|staged| staged.stopped) && self.choice.stranded.is_none() {
            self.choice.stop_stage(out);
            self.begin_again(out);
        }
    }

    fn judge_stage(&mut self, seen: &StageObservation, now: Millis, out: &mut Vec<Command>) {
        let Choice { record: Some(record), stage, stage_is_reconciling, .. } = &mut self.choice
        else {
            return;
        };
        let staged = record.staged.as_ref().filter(|it| it.contents == self.revision.contents);
        let Some(staged) = staged else { return };
        match stage.observe(staged, &self.revision, seen, *stage_is_reconciling, now) {
            None => {}
            Some(StageEnd::Failed(cause)) => self.fail_stage(cause, out),
            // It has yet to be found fit to load, and so gets no further.
            Some(_) if self.state == State::Loading => {}
            Some(StageEnd::Next(staged)) => {
                let record = Saved { staged: Some(*staged), ..record.clone() };
                self.save(record, out)
            }
            Some(StageEnd::Through) => {
                let rollout = self.revision.rollout().cloned().unwrap_or_default();
                let candidate = Candidate {
                    version: staged.version.clone(),
                    probation_seconds: rollout.probation_seconds(),
                    excused: staged.excused.iter().cloned().collect(),
                    empty_namespaces: record.empty_namespaces.clone(),
                    staging: None,
                };
                self.accept(candidate, now, out)
            }
        }
    }

    fn fail_stage(&mut self, cause: String, out: &mut Vec<Command>) {
        if let Some(failed) = self.choice.fail_stage(cause, out) {
            out.extend(
                failed.kept_because.is_none().then_some(Command::Count(SwapResult::RolledBack)),
            );
            self.after_failure(&failed, out);
        }
    }
}

/// Counts one more failure, and returns how many came before it.
fn count(failures: &mut u32) -> u32 {
    std::mem::replace(failures, failures.saturating_add(1))
}
