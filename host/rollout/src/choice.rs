//! The record and the clocks that go with it: what runs, whatever the ConfigMap holds by now.

use std::collections::BTreeSet;

use windlass_model::status::Phase;
use windlass_model::time::Millis;
use windlass_model::{Digest, Signature, StageKeys};

use crate::record::saved_excuses;
use crate::stage::StageProgress;
use crate::{Candidate, Command, FailedProbation, Revision, Saved, SavedVersion, Staged};

/// How long objects may take to recover from a stage that was cut short.
const RECOVERY: Millis = 15 * 60_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Choice {
    /// It may be a removed plugin's.
    pub record: Option<Saved>,
    /// Whether the record's active version can be loaded, and so be a way back.
    pub active_loads: bool,
    /// None also while the plugin is paused or blocked, since that proves nothing.
    pub probation_ends: Option<Millis>,
    pub stage: StageProgress,
    pub stage_is_reconciling: bool,
    /// Why the staged version's keys cannot go back to the active one.
    pub stranded: Option<String>,
    /// What was healthy before a stage that was cut short. The next version gets the same keys, and
    /// must not be excused by what the last one broke.
    recovering: BTreeSet<u32>,
    recovery_ends: Option<Millis>,
}

impl Choice {
    pub fn live(&self) -> Option<&Saved> {
        self.record.as_ref().filter(|record| !record.removed)
    }

    /// The staged version, unless it has been stopped.
    pub fn staging(&self) -> Option<&Staged> {
        self.live()?.staged.as_ref().filter(|staged| !staged.stopped)
    }

    pub fn amend(&mut self, out: &mut Vec<Command>, change: impl FnOnce(&mut Saved)) {
        if let Some(record) = self.record.as_mut().filter(|record| !record.removed) {
            let before = record.clone();
            change(record);
            // Commands are carried out after the step, so one save stores all its changes.
            if *record != before && !out.contains(&Command::SaveRecord) {
                out.push(Command::SaveRecord);
            }
        }
    }

    /// The record in which the candidate is active, or in its first stage.
    pub fn with(&self, candidate: Candidate, revision: &Revision, now: Millis) -> Saved {
        let Candidate { version, probation_seconds, excused, empty_namespaces, staging } =
            candidate;
        let (version, contents) = (SavedVersion { since: now, ..version }, revision.contents);
        if let Some(((serialize, survey), before)) = staging.zip(self.live()) {
            // Keys that a stopped version had to keep must not fall to the active one.
            let kept = before.staged.as_ref().map(|stopped| stopped.keys.clone());
            let first = revision.rollout().and_then(|rollout| rollout.stages.first());
            let keys = StageKeys { serialize, ..kept.unwrap_or_default() }.and(first);
            let (healthy, excused) =
                (survey.healthy(&keys, &self.recovering), saved_excuses(excused));
            let (stage, since, stopped) = (1, now, false);
            let staged =
                Staged { version, contents, stage, since, keys, healthy, excused, stopped };
            return Saved { staged: Some(staged), ..before.clone() };
        }
        let mut record = Saved { empty_namespaces, ..Saved::of(version) };
        match self.live() {
            Some(before) if self.active_loads => {
                record.succeed(before, probation_seconds, contents, excused)
            }
            // A version that cannot be loaded is no way back.
            before => record.previous = before.and_then(Saved::last_proven).cloned(),
        }
        record
    }

    /// Takes in an edit that leaves the active version as it is.
    pub fn confirm(&mut self, text: &str, seconds: u32, contents: Digest, out: &mut Vec<Command>) {
        if self.probation_seconds() != Some(seconds) {
            self.probation_ends = None;
        }
        self.amend(out, |record| {
            record.active.config_text = text.to_owned();
            if let Some(probation) = &mut record.probation {
                (probation.seconds, probation.contents) = (seconds, contents);
            }
        });
    }

    /// Returns whether the active version must be loaded again.
    pub fn sign(
        &mut self,
        component: Digest,
        signatures: &[Signature],
        out: &mut Vec<Command>,
    ) -> bool {
        let Some(before) = self.live().cloned() else { return false };
        self.amend(out, |record| record.sign(component, signatures));
        let Some(record) = self.live().filter(|record| **record != before) else { return false };
        out.extend(record.probation.as_ref().map(|_| Command::ReloadPredecessors));
        !self.active_loads && record.active != before.active
    }

    /// Takes in a change of grants. Returns whether the active version must be loaded again: to
    /// stop it, or because the grants may be what stopped it.
    pub fn regrant(&mut self, revoked: &[Digest], out: &mut Vec<Command>) -> bool {
        let Some(record) = self.live() else { return false };
        let active = revoked.contains(&record.active.digest);
        let running = record.running().map(|version| version.digest);
        let stopped = Vec::from_iter(running.filter(|version| revoked.contains(version)));
        if record.probation.is_some() && !revoked.is_empty() {
            out.push(Command::ReloadPredecessors);
        }
        if !stopped.is_empty() {
            self.drop_stage(out);
        }
        for version in stopped.iter().filter(|_| self.active_loads).map(Digest::short) {
            let note = format!("version {version} is stopped, as the grants no longer let it run");
            out.push(Command::Warn(Phase::Rejected, note));
        }
        active || !self.active_loads
    }

    fn probation_seconds(&self) -> Option<u32> {
        Some(self.live()?.probation.as_ref()?.seconds)
    }

    /// The probation's clock starts afresh after a pause or an outage.
    pub fn time_probation(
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

    pub fn end_probation(&mut self, out: &mut Vec<Command>) {
        self.probation_ends = None;
        out.push(Command::EndProbation);
        self.amend(out, |record| (record.probation, record.proven) = (None, None));
    }

    /// Gives the staged version's keys back, now or as soon as that is safe.
    pub fn stop_stage(&mut self, out: &mut Vec<Command>) {
        let must_stay = self.stranded.is_some();
        if let Some(staged) = self.staging() {
            (self.recovering, self.recovery_ends) = (staged.healthy.clone(), None);
        }
        self.stage = StageProgress::default();
        self.amend(out, |record| {
            let stopped = record.staged.take().map(|staged| Staged { stopped: true, ..staged });
            record.staged = stopped.filter(|_| must_stay);
            if let Some(failed) = record.failed_probation.as_mut().filter(|it| it.stage.is_some()) {
                failed.kept_because.take_if(|_| !must_stay);
            }
        });
    }

    pub fn time_recovery(&mut self, now: Millis) {
        if now >= *self.recovery_ends.get_or_insert(now + RECOVERY) {
            self.recovering.clear();
        }
    }

    /// For when one of the two versions cannot run at all.
    pub fn drop_stage(&mut self, out: &mut Vec<Command>) {
        self.stranded = None;
        self.stop_stage(out);
    }

    /// Returns None if no version is being staged.
    pub fn fail_stage(&mut self, cause: String, out: &mut Vec<Command>) -> Option<FailedProbation> {
        let staged = self.staging()?;
        let failed = FailedProbation {
            version: staged.version.digest,
            contents: staged.contents,
            cause,
            kept_because: self.stranded.clone(),
            stage: Some(staged.stage),
        };
        self.amend(out, |record| record.failed_probation = Some(failed.clone()));
        self.stop_stage(out);
        Some(failed)
    }
}
