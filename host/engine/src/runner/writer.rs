//! Sends the writes of one pass, and keeps the cache abreast of what they did.

mod recovery;

use super::mark::Mark;
use super::schedule::Job;
use super::{failure, requests};
use crate::ports::{ApiError, Request, Verb, Written};
use crate::{Attached, Failure, Sent};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Arc;
use windlass_model::{Action, Custody, Decision, Object, ObjectRef, Resource, Write, fields};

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
        let is_apply = matches!(request.verb, Verb::Apply(_));
        let written = match (self.attached.account.write(request).await, &write.action, &current) {
            (Err(error), Action::UpdateChild(child), Some(live))
                if is_apply && requests::apply_is_stuck(&error) =>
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
}

/// The primary's uid, if `child` is one that an earlier operator made for it.
fn inherited_from<'a>(decision: &'a Decision, child: &Object) -> Option<&'a str> {
    let primary = decision.primary.as_ref()?;
    (Custody::of(child, &decision.program, primary) == Custody::Inherited).then_some(&*primary.uid)
}
