//! Sends the writes of one pass, and keeps the cache abreast of what they did.

mod deletion;
mod effect;
mod managers;
mod recovery;
mod repair;

pub use effect::status_is_ignored;

use super::mark::Mark;
use super::schedule::Job;
use super::{failure, requests};
use crate::{Reconciler, Sent};
use std::collections::HashMap;
use std::sync::Arc;
use windlass_cluster::{ApiError, Request, Written};
use windlass_model::{Action, Decision, Failure, Object, ObjectRef, Resource, Write};

/// Writes that the server is known to have absorbed, by fingerprint, each with the resourceVersion
/// at which it would change nothing.
pub(super) type Settled = HashMap<u64, u64>;

pub(super) enum Halt {
    /// The cache has been brought up to date; decide again.
    Conflict,
    Failed {
        failure: Failure,
        outage: bool,
    },
}

/// Why a request sequence stopped, before it is put into words.
enum Stop {
    Conflict,
    NameConflict(String),
    /// The server would accept the write, and not carry it out.
    NoEffect(String),
    Api(ApiError),
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

pub(super) struct Writer<'a> {
    reconciler: &'a Reconciler,
    was_settled: Option<&'a Settled>,
    keeps_conflicting: bool,
    primary_is_fresh: bool,
    /// The server has been asked about the primary in this pass.
    primary_is_confirmed: bool,
    settled: Settled,
    /// Each target as this plan's last write left it.
    latest: HashMap<ObjectRef, Option<Arc<Object>>>,
    own: Vec<Mark>,
    sent: Vec<Sent>,
    skipped: u32,
}

impl<'a> Writer<'a> {
    pub fn new(job: &'a Job) -> Self {
        Self {
            reconciler: &job.reconciler,
            was_settled: job.settled.as_ref(),
            keeps_conflicting: job.keeps_conflicting,
            primary_is_fresh: job.primary_is_fresh,
            primary_is_confirmed: false,
            settled: Settled::new(),
            latest: HashMap::new(),
            own: Vec::new(),
            sent: Vec::new(),
            skipped: 0,
        }
    }

    /// The next writes come from another call, with preconditions of their own.
    pub fn start_plan(&mut self) {
        self.latest.clear();
    }

    /// What was sent, the changes that it made (sorted), what has settled, and how many writes
    /// proved needless.
    pub fn finish(mut self) -> (Vec<Sent>, Vec<Mark>, Settled, u32) {
        self.own.sort();
        (self.sent, self.own, self.settled, self.skipped)
    }

    pub async fn send(&mut self, decision: &Decision, write: &Write) -> Result<(), Halt> {
        let current = self.latest.get(&write.target).unwrap_or(&write.before).clone();
        let stop = match self.attempt(decision, write, current.clone()).await {
            Ok(()) => return Ok(()),
            Err(Stop::Api(error)) => self.recover(decision, write, current.as_ref(), error).await,
            Err(stop) => stop,
        };
        let refused = |reason, message| Halt::Failed {
            failure: failure::refused(write, reason, message),
            outage: false,
        };
        Err(match stop {
            Stop::Conflict => Halt::Conflict,
            Stop::NameConflict(message) => refused("NameConflict", message),
            Stop::NoEffect(message) => refused("NoEffect", message),
            Stop::Api(error) => Halt::Failed {
                failure: failure::write_failure(write, &error, &decision.redactor()),
                outage: error.code == 0,
            },
        })
    }

    async fn attempt(
        &mut self,
        decision: &Decision,
        write: &Write,
        mut current: Option<Arc<Object>>,
    ) -> Result<(), Stop> {
        self.guard_primary(decision, write).await?;
        if let Action::NameConflict(message) = &write.action {
            return Err(Stop::NameConflict(message.clone()));
        }
        self.guard_status(write).await?;
        let program = &*decision.program;
        let fingerprint = write.fingerprint();
        if let Some(live) = &current
            && self.is_needless(write, fingerprint, live).await
        {
            self.settled.insert(fingerprint, live.resource_version);
            self.skipped += 1;
            return Ok(());
        }
        if let (Action::UpdateChild(child), Some(live)) = (&write.action, &current) {
            current =
                Some(self.take_over_fields(decision, write, child.value(), live.clone()).await?);
        }
        let mut request =
            requests::for_write(program, write, current.as_deref()).ok_or(Stop::Conflict)?;
        if let Action::Rejoin(_) = &write.action {
            self.clear_signs_of_restore(write, &mut request).await?;
        }
        let written = match (self.reconciler.account.write(request).await, &write.action, &current)
        {
            (Err(error), Action::UpdateChild(child), Some(live)) if repair::may_help(&error) => {
                self.repair(write, child.value(), live, error).await?
            }
            (written, ..) => written?,
        };
        let stored = written.object.clone();
        self.accept(decision, write, fingerprint, current, written);
        stored.map_or(Ok(()), |stored| self.check_effect(decision, write, &stored))
    }

    /// Whether the server would turn the write into what it has already. That is remembered from
    /// the last write; a doubtful one that may have been settled by an earlier host is tried dry.
    async fn is_needless(&self, write: &Write, fingerprint: u64, live: &Object) -> bool {
        let settled_at = self.was_settled.and_then(|settled| settled.get(&fingerprint));
        if settled_at == Some(&live.resource_version) {
            return true;
        }
        let worth_asking = write.doubtful && (self.was_settled.is_none() || settled_at.is_some());
        let Some(request) = worth_asking
            .then(|| requests::for_write(&self.reconciler.program, write, Some(live)))
            .flatten()
        else {
            return false;
        };
        let tried = self.reconciler.account.write(Request { dry_run: true, ..request }).await;
        tried
            .ok()
            .and_then(|written| written.object)
            .is_some_and(|result| write.leaves_unchanged(live, &result))
    }

    fn resource(&self, write: &Write) -> Resource {
        self.reconciler.program.manifest.kind_at(write.kind).resource()
    }

    fn stored(&mut self, write: &Write, object: &Arc<Object>) {
        // Leaving a watch's selector looks like a deletion to it.
        if !self.is_watched(write, object) {
            self.own.push(Mark::gone(object));
        }
        self.own.push(Mark::stored(object));
        self.reconciler.engine.watches.saw(&self.resource(write), object);
    }

    fn is_watched(&self, write: &Write, object: &Object) -> bool {
        self.reconciler
            .watches_of(write.kind)
            .iter()
            .any(|watch| watch.collection().selector.matches(object))
    }

    fn accept(
        &mut self,
        decision: &Decision,
        write: &Write,
        fingerprint: u64,
        before: Option<Arc<Object>>,
        written: Written,
    ) {
        let advanced = |after: &Arc<Object>| {
            before.as_ref().is_none_or(|before| after.resource_version > before.resource_version)
        };
        let had_finalizers = before.as_ref().is_some_and(|before| !before.finalizers.is_empty());
        let after = match write.action {
            // A reply that shows no newly terminating object means that it is gone.
            Action::Delete => written.object.filter(|after| after.terminating && advanced(after)),
            // Releasing the last finalizer is answered with the object as it was.
            Action::Finalizer { held: false, .. } => {
                written.object.filter(|after| !after.terminating || advanced(after))
            }
            // So is a patch that takes it, though with the patch applied.
            Action::Patch(_) if had_finalizers => written.object.filter(|after| {
                !after.terminating || advanced(after) || !after.finalizers.is_empty()
            }),
            _ => written.object,
        };
        match (&after, &before) {
            (Some(after), _) => {
                self.settled.insert(fingerprint, after.resource_version);
                self.stored(write, after);
            }
            (None, Some(before)) => {
                self.own.push(Mark::gone(before));
                self.reconciler.engine.watches.saw_gone(&self.resource(write), before);
            }
            (None, None) => {}
        }
        self.latest.insert(write.target.clone(), after);
        let warnings: Vec<String> = written
            .warnings
            .iter()
            .map(|warning| failure::server_warning(write, warning, &decision.redactor()))
            .collect();
        tracing::debug!(step = %write, "wrote");
        for warning in &warnings {
            tracing::warn!(step = %write, warning, "the server warned");
        }
        self.sent.push(Sent {
            verb: write.action.verb(),
            target: write.target.clone(),
            fingerprint,
            warnings,
        });
    }
}
