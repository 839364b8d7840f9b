//! Sends the writes of one pass, and keeps the cache abreast of what they did.

use super::schedule::Job;
use super::{failure, requests};
use crate::ports::{ApiError, Request, Verb, WRITE_DEADLINE, Written};
use crate::{Attached, Backoff, Change, Failure, Sent};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use windlass_model::{
    Action, Custody, Decision, Object, ObjectRef, Resource, Write, fields, fingerprint,
    name_conflict,
};

const REREAD: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(5) };

/// Identifies one change to one object, whether a reply or a watch brings it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Mark(u64);

impl Mark {
    fn stored(object: &Object) -> Self {
        Self(fingerprint((&object.uid, object.resource_version)))
    }

    fn gone(object: &Object) -> Self {
        Self(fingerprint(&object.uid))
    }
}

pub(super) fn mark_of(change: &Change) -> Mark {
    change
        .new
        .as_deref()
        .map(Mark::stored)
        .or(change.old.as_deref().map(Mark::gone))
        .unwrap_or_default()
}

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
    Api(ApiError),
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

pub(super) struct Writer<'a> {
    attached: &'a Attached,
    was_settled: Option<&'a Settled>,
    keeps_conflicting: bool,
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
            attached: &job.attached,
            was_settled: job.settled.as_ref(),
            keeps_conflicting: job.keeps_conflicting,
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
        Err(match stop {
            Stop::Conflict => Halt::Conflict,
            Stop::NameConflict(message) => {
                Halt::Failed { failure: failure::name_conflict(write, message), outage: false }
            }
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
        if let Action::NameConflict(message) = &write.action {
            return Err(Stop::NameConflict(message.clone()));
        }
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
            current = self.take_over_fields(decision, write, child, live).await?.or(current);
        }
        let request =
            requests::for_write(program, write, current.as_deref()).ok_or(Stop::Conflict)?;
        let written = match (self.attached.account.write(request).await, &write.action, &current) {
            (Err(error), Action::UpdateChild(child), Some(live))
                if requests::apply_is_stuck(&error) =>
            {
                let verb = Verb::MergePatch(requests::in_place_of_apply(live, child));
                self.attached.account.write(requests::about_child(program, write, verb)).await?
            }
            (written, ..) => written?,
        };
        self.accept(decision, write, fingerprint, current, written);
        Ok(())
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
            .then(|| requests::for_write(&self.attached.program, write, Some(live)))
            .flatten()
        else {
            return false;
        };
        let tried = self.attached.account.write(Request { dry_run: true, ..request }).await;
        tried
            .ok()
            .and_then(|written| written.object)
            .is_some_and(|result| result.value() == live.value())
    }

    /// Makes the plugin's manager the applier of the fields that an apply should now remove.
    async fn take_over_fields(
        &mut self,
        decision: &Decision,
        write: &Write,
        child: &Value,
        live: &Arc<Object>,
    ) -> Result<Option<Arc<Object>>, Stop> {
        let inherit_for = inherited_from(decision, live);
        if inherit_for.is_none() && !fields::drops_created_field(live, child) {
            return Ok(None);
        }
        let whole = self.get_whole(write).await?;
        let managed = fields::hand_over(&whole, &decision.program.name, inherit_for);
        self.prepare(write, live, json!({"metadata": {"managedFields": managed}})).await
    }

    /// The target with its `managedFields`, which the cache leaves out.
    async fn get_whole(&self, write: &Write) -> Result<Value, Stop> {
        let text = self.attached.account.get_text(&self.resource(write), &write.target.key).await?;
        let text = text.ok_or_else(|| ApiError::new(404, "NotFound", "it has been deleted"))?;
        Ok(serde_json::from_str(&text).map_err(ApiError::unreachable)?)
    }

    /// Sends a patch of a child's metadata that clears the way for applying it.
    async fn prepare(
        &mut self,
        write: &Write,
        live: &Object,
        patch: Value,
    ) -> Result<Option<Arc<Object>>, Stop> {
        let verb = Verb::MergePatch(requests::provided(patch, live));
        let written = self
            .attached
            .account
            .write(requests::about_child(&self.attached.program, write, verb))
            .await?;
        Ok(written.object.inspect(|object| self.stored(write, object)))
    }

    fn resource(&self, write: &Write) -> Resource {
        self.attached.program.manifest.kind_at(write.kind).resource()
    }

    fn stored(&mut self, write: &Write, object: &Arc<Object>) {
        // Leaving a watch's selector looks like a deletion to it.
        if !self.is_watched(write, object) {
            self.own.push(Mark::gone(object));
        }
        self.own.push(Mark::stored(object));
        self.attached.engine.saw(&self.resource(write), object);
    }

    fn is_watched(&self, write: &Write, object: &Object) -> bool {
        self.attached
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
                self.attached.engine.saw_gone(&self.resource(write), before);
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

    /// Tells a conflict from a failure, and leaves the cache knowing the target's true state.
    async fn recover(
        &mut self,
        decision: &Decision,
        write: &Write,
        before: Option<&Arc<Object>>,
        error: ApiError,
    ) -> Stop {
        let version = |object: Option<&Arc<Object>>| object.map(|object| object.resource_version);
        if error.outcome_unknown {
            let mut now = self.reread_until_answered(write, before).await;
            // Any other write's precondition protects it from landing twice.
            if before.is_none() && now.is_none() {
                self.attached.engine.clock.pause(WRITE_DEADLINE).await;
                now = self.reread_until_answered(write, before).await;
            }
            return if version(now.as_ref()) == version(before) {
                Stop::Api(error)
            } else {
                Stop::Conflict
            };
        }
        // An object that is gone gives 404, and so does a missing namespace or kind.
        if !(error.is_conflict() || (error.is_not_found() && before.is_some())) {
            return Stop::Api(error);
        }
        match self.reread(write, before).await {
            Err(error) => Stop::Api(error),
            Ok(Some(holder)) if before.is_none() && !self.is_watched(write, &holder) => {
                self.claim(decision, write, &holder).await.unwrap_or_else(|stop| stop)
            }
            Ok(now)
                if (error.is_not_found() || self.keeps_conflicting)
                    && version(now.as_ref()) == version(before) =>
            {
                Stop::Api(error)
            }
            Ok(_) => Stop::Conflict,
        }
    }

    async fn reread(
        &self,
        write: &Write,
        before: Option<&Arc<Object>>,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        let (engine, resource) = (&self.attached.engine, self.resource(write));
        let now = self.attached.account.get(&resource, &write.target.key).await?.map(Arc::new);
        match (&now, before) {
            (Some(now), _) => engine.saw(&resource, now),
            (None, Some(before)) => engine.saw_gone(&resource, before),
            (None, None) => {}
        }
        Ok(now)
    }

    /// The key keeps its turn meanwhile, and with it its `serialize` scope.
    async fn reread_until_answered(
        &self,
        write: &Write,
        before: Option<&Arc<Object>>,
    ) -> Option<Arc<Object>> {
        let clock = &self.attached.engine.clock;
        let mut attempts = 0;
        loop {
            match self.reread(write, before).await {
                Ok(now) => return now,
                Err(error) => {
                    tracing::warn!(step = %write, reason = error.reason, "cannot tell yet whether the write took effect")
                }
            }
            clock.pause(REREAD.wait(attempts, clock.seed()[0])).await;
            attempts = attempts.saturating_add(1);
        }
    }

    /// A create found its name held by an object that the plugin cannot see. Adopts it if it may.
    async fn claim(
        &mut self,
        decision: &Decision,
        write: &Write,
        holder: &Object,
    ) -> Result<Stop, Stop> {
        let (Action::CreateChild(child), Some(primary)) = (&write.action, &decision.primary) else {
            return Err(Stop::NameConflict(
                "the name is taken by an object outside the manifest's selector".into(),
            ));
        };
        if Custody::of(holder, &decision.program, primary) == Custody::Foreign {
            return Err(Stop::NameConflict(name_conflict(holder)));
        }
        let adopt = async {
            let whole = self.get_whole(write).await?;
            let mut patch = requests::adoption(&whole, child);
            if let Some(uid) = inherited_from(decision, holder) {
                patch["metadata"]["managedFields"] =
                    fields::hand_over(&whole, &decision.program.name, Some(uid));
            }
            self.prepare(write, holder, patch).await
        };
        match adopt.await {
            Err(Stop::Api(error)) if !error.is_conflict() && !error.is_not_found() => {
                Err(Stop::Api(error))
            }
            _ => Ok(Stop::Conflict),
        }
    }
}

/// The primary's uid, if `child` is one that an earlier operator made for it.
fn inherited_from<'a>(decision: &'a Decision, child: &Object) -> Option<&'a str> {
    let primary = decision.primary.as_ref()?;
    (Custody::of(child, &decision.program, primary) == Custody::Inherited).then_some(&*primary.uid)
}
