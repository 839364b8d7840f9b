//! The steps that change a plugin's active version: save and switch, probation, and going back.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use windlass_model::Key;
use windlass_model::status::Phase;
use windlass_model::time::Millis;

use super::{Context, Plugin, Running, Upkeep};
use windlass_reconcile::{Reconciler};
use crate::claims::{Claim};
use crate::metrics::{SwapResult};
use crate::probation::{Conviction, Inquiry, Predecessor};
use crate::standing::{Cure, Obstacle, Stage, Standing};
use crate::trial::{Candidate, Loaded, unhealthy};
use windlass_rollout::{Probation, Saved, SavedVersion, Setback};
use crate::{RETRY, publisher};
use windlass_source::{Error as SourceError};

/// How many failing primaries a record lists, at up to 340 bytes each. After a restart the others
/// are excused only if the previous version still fails on them.
const SAVED_EXCUSES: usize = 500;

impl Plugin {
    /// The ConfigMap holds the active version, though perhaps with another `rollout` or `source`.
    pub(super) fn confirm(&mut self) {
        let revision = self.revision.clone();
        if let Ok((config, text)) = &revision.config {
            let seconds = config.rollout.probation_seconds();
            if self
                .live_record()
                .and_then(|saved| saved.probation.as_ref())
                .is_some_and(|probation| probation.seconds != seconds)
            {
                self.probation_ends = None;
            }
            self.amend(|saved| {
                saved.active.config_text.clone_from(text);
                if let Some(probation) = &mut saved.probation {
                    (probation.seconds, probation.contents) = (seconds, revision.contents);
                }
            });
        }
        self.standing.send_modify(|standing| standing.stage = Stage::Accepted);
    }

    pub(super) async fn take_over(&mut self, candidate: Candidate) {
        let Candidate { loaded, reconciler, failed_before } = candidate;
        let failing = self.running.as_mut().map(|running| unhealthy(running.refresh()));
        let excused: BTreeSet<Key> = failing.into_iter().flatten().chain(failed_before).collect();
        match self.save_as_active(loaded, &reconciler, &excused).await {
            Ok(saved) => {
                (self.saved, self.upkeep, self.save_failures) = (Some(saved), Upkeep::Tidy, 0);
                self.activate(reconciler, excused);
                self.series.activated(self.noticed.elapsed());
                self.standing.send_modify(|standing| standing.stage = Stage::Accepted);
            }
            Err(obstacle) => {
                // The record may have landed although its reply did not.
                self.upkeep = if self.saved.is_some() { Upkeep::Save } else { Upkeep::Tidy };
                self.retake_claims();
                self.standing.send_modify(|standing| standing.stage = Stage::Stopped(obstacle));
                self.begin_trial(self.context.host.wait_after(RETRY, self.save_failures));
                self.save_failures = self.save_failures.saturating_add(1);
            }
        }
    }

    /// A version is saved before its first call, so that a restart can never undo a swap.
    async fn save_as_active(
        &mut self,
        loaded: Loaded,
        reconciler: &Reconciler,
        excused: &BTreeSet<Key>,
    ) -> Result<Saved, Obstacle> {
        let Context { host, plugin, .. } = &*self.context;
        if let Some(claim) =
            Claim::of(&loaded.program.manifest, loaded.config.namespaces.as_deref())
        {
            host.claims.take(plugin, &claim).map_err(|rival| claim.refused(&rival))?;
        }
        let cannot_save = |error: SourceError| {
            Obstacle::new(Phase::Blocked, Cure::Time, "CannotSave", error).then(
                "check that the host may create ConfigMaps in its namespace, and that no quota \
                 stops it",
            )
        };
        let before = self.live_record();
        let chunks = match loaded.bytes {
            Some(bytes) => host.loader.sources().keep(plugin, bytes).await.map_err(cannot_save)?,
            None => before.map(|saved| saved.active.chunks.clone()).unwrap_or_default(),
        };
        // A version that cannot be loaded is no way back.
        let previous = before.and_then(|saved| match self.program {
            Some(_) => Some(saved.active.clone()),
            None => saved.proven.clone().or_else(|| saved.previous.clone()),
        });
        let seconds = loaded.config.rollout.probation_seconds();
        let on_probation = seconds > 0 && self.program.is_some();
        let proven = before
            .filter(|saved| on_probation && saved.probation.is_some())
            .and_then(|saved| saved.proven.clone().or_else(|| saved.previous.clone()));
        let saved = Saved {
            active: SavedVersion {
                digest: loaded.digest,
                component: loaded.component,
                chunks,
                manifest: loaded.program.manifest.clone(),
                namespaces: loaded.config.namespaces,
                since: host.engine.clock.now(),
                config_text: loaded.config_text,
            },
            previous,
            proven,
            paused: self.paused,
            removed: false,
            probation: on_probation.then(|| Probation {
                seconds,
                contents: self.revision.contents,
                excused: excused.iter().take(SAVED_EXCUSES).cloned().collect(),
            }),
            setback: None,
            empty_namespaces: reconciler.empty_namespaces(&reconciler.availability()),
        };
        host.loader.sources().save(plugin, &saved).await.map_err(cannot_save)?;
        Ok(saved)
    }

    /// Makes the saved active version the one that reconciles, on probation if its record says so.
    pub(super) fn activate(&mut self, reconciler: Arc<Reconciler>, excused: BTreeSet<Key>) {
        self.drop_inquiry();
        let on_probation = self.live_record().filter(|saved| saved.probation.is_some()).cloned();
        if on_probation.is_some() {
            self.suspects.open(reconciler.program.clone(), excused);
        }
        let old = match &mut self.running {
            Some(running) => Some(running.switch(reconciler.clone())),
            None => {
                self.running = Some(Running::start(reconciler.clone(), self.runner_options()));
                None
            }
        };
        (self.program, self.restoring, self.hindrance, self.stopped_roles) =
            (Some(reconciler.program.clone()), None, None, None);
        self.inquiry = on_probation.map(|saved| {
            Box::pin(
                Inquiry {
                    context: self.context.clone(),
                    suspects: self.suspects.clone(),
                    new: reconciler,
                    predecessors: Predecessor::all_of(&saved, old),
                }
                .run(),
            ) as _
        });
        self.retake_claims();
    }

    /// Runs the probation's clock, which starts afresh after a pause or an outage.
    pub(super) fn track_probation(&mut self) {
        let seconds = self
            .live_record()
            .and_then(|saved| saved.probation.as_ref())
            .map(|probation| probation.seconds);
        let (Some(seconds), Some(report)) = (seconds, self.running.as_mut().map(Running::refresh))
        else {
            return;
        };
        if seconds > 0 && (report.paused || report.problem.is_some()) {
            self.probation_ends = None;
            return;
        }
        let now = self.context.host.engine.clock.now();
        let ends = *self.probation_ends.get_or_insert(now + Millis::from(seconds) * 1000);
        if now >= ends && (seconds == 0 || !self.suspects.is_pending()) {
            self.end_probation();
        }
    }

    fn end_probation(&mut self) {
        self.drop_inquiry();
        self.amend(|saved| (saved.probation, saved.proven) = (None, None));
        self.retake_claims();
    }

    fn drop_inquiry(&mut self) {
        (self.inquiry, self.probation_ends) = (None, None);
        self.suspects.close();
    }

    pub(super) async fn go_back(&mut self, conviction: Conviction) {
        let Conviction { cause, way_back } = conviction;
        let now = self.context.host.engine.clock.now();
        tracing::warn!(
            cause = %windlass_model::text::one_line(&cause),
            going_back = way_back.is_ok(),
            "the version failed its probation"
        );
        self.amend(|saved| {
            let (version, kept_because) = (saved.active.digest, way_back.as_ref().err().cloned());
            saved.setback = saved.probation.take().map(|probation| Setback {
                version,
                contents: probation.contents,
                cause,
                kept_because,
            });
            if let Ok((version, _)) = &way_back {
                saved.previous = saved.proven.take().filter(|proven| proven != &**version);
                saved.active = SavedVersion { since: now, ..(**version).clone() };
            }
        });
        // The switch comes before the save, as the harm must stop even if saving fails.
        match way_back {
            Ok((_, old)) => {
                self.activate(old, BTreeSet::new());
                self.series.count(SwapResult::RolledBack);
            }
            Err(_) => self.end_probation(),
        }
        // The status is about the ConfigMap, so it would never tell of a version that has left it.
        let setback = self.live_record().and_then(|saved| saved.setback.clone());
        let untold = setback.filter(|setback| setback.contents != self.revision.contents);
        self.begin_trial(Duration::ZERO);
        self.save_if_needed().await;
        if let Some(setback) = untold {
            let (phase, message) = Standing::outcome_of(&setback);
            let note = format!("version {}: {message}", setback.version.short());
            publisher::warn(&self.context.host, &self.context.plugin, phase, &note).await;
        }
    }

    pub(super) fn retake_claims(&self) {
        self.context
            .host
            .claims
            .set(&self.context.plugin, self.saved.as_ref().map(Claim::all_of).unwrap_or_default());
    }
}
