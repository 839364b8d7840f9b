//! Turns the steps of a call into a [`Plan`]: refuses what the plugin may not do, expands `prune`,
//! and drops what would change nothing.

mod content;
mod copies;
mod finalizers;
mod subresources;
mod target;
mod wanted;

use crate::call::{declared, refuse};
use crate::deletion::is_left_behind;
use crate::text::clip;
use crate::{
    Access, Action, Deletion, Event, Gauge, Moment, Object, ObjectRef, OnImmutable, Ownership,
    Plan, Primary, Program, Read, Refusal, Severity, Step, View, Write, equivalence, fields,
    name_conflict, with_origin,
};
use std::{collections::HashSet, sync::Arc};
use target::{Target, Targets};
pub(crate) use wanted::WantedChild;

/// The API server's limits on an Event.
const MAX_EVENT_REASON: usize = 128;
pub const MAX_EVENT_NOTE: usize = 1024;

struct Checker<'a> {
    targets: Targets<'a>,
    program: &'a Program,
    view: &'a dyn View,
    /// What the host looked up for the plan. Kept apart, as the call did not read it.
    lookups: Vec<Read>,
    plan: Plan,
    applied: HashSet<Target>,
    kept: HashSet<Target>,
    written: HashSet<Target>,
    deleted: HashSet<Target>,
    /// Positions in `plan.writes` and `plan.events`.
    prune_at: Option<(usize, usize)>,
    finalizer: Option<bool>,
    /// It applies a child that the host must delete with the primary.
    tracks: bool,
}

pub(crate) fn plan(
    program: &Program,
    view: &dyn View,
    primary: Option<&Primary>,
    moment: &Moment,
    steps: Vec<Step>,
    reads: &mut HashSet<Read>,
    is_report: bool,
) -> Result<Plan, Refusal> {
    let mut checker = Checker {
        targets: Targets::new(program, view, primary, moment, reads),
        program,
        view,
        lookups: Vec::new(),
        plan: Plan::default(),
        applied: HashSet::new(),
        kept: HashSet::new(),
        written: HashSet::new(),
        deleted: HashSet::new(),
        prune_at: None,
        finalizer: None,
        tracks: false,
    };
    let checked = checker.check(steps);
    let checked =
        checked.and_then(|()| if is_report { Ok(()) } else { checker.place_finalizers() });
    let Checker { lookups, plan, .. } = checker;
    reads.extend(lookups);
    checked.map(|()| plan)
}

impl<'a> Checker<'a> {
    fn check(&mut self, steps: Vec<Step>) -> Result<(), Refusal> {
        let superseded = self.superseded(&steps);
        for (index, step) in steps.into_iter().enumerate() {
            if superseded.contains(&index) {
                continue;
            }
            let name = step.name();
            self.step(step).map_err(|Refusal(problem)| {
                Refusal(format!("step {} ({name}): {problem}", index + 1))
            })?;
        }
        Gauge::keep_last_of_each(&mut self.plan.gauges);
        if self.plan.gauges.len() > Gauge::MAX_IN_PLAN {
            refuse!("the plan has more than {} gauges; give them fewer labels", Gauge::MAX_IN_PLAN);
        }
        self.expand_prune()
    }

    fn step(&mut self, step: Step) -> Result<(), Refusal> {
        match step {
            Step::Apply(json) => self.apply(&json)?,
            Step::Create(json) => self.create(&json)?,
            Step::Patch(target, json) => self.patch(target, &json)?,
            Step::Delete(target) => self.delete(target)?,
            Step::SetStatus(json) => self.set_status(&json)?,
            Step::SetStatusOf(target, json) => self.set_status_of(target, &json)?,
            Step::Scale(target, replicas) => self.scale(target, replicas)?,
            Step::Evict(pod) => self.evict(pod)?,
            Step::SetApproval { request, approved, reason, message } => {
                self.set_approval(request, approved, &reason, &message)?
            }
            Step::Gauge(gauge) => self.plan.gauges.push(gauge.checked()?),
            Step::Event { severity, reason, note, regarding } => {
                self.event(severity, &reason, &note, regarding)?
            }
            Step::Keep(child) => {
                let target = self.targets.writable(child, Access::Own)?;
                self.kept.insert(target);
            }
            Step::Prune => {
                self.primary()?;
                self.prune_at.get_or_insert((self.plan.writes.len(), self.plan.events.len()));
            }
            Step::SetFinalizer(held) => self.finalizer = Some(held),
            Step::RequeueAfter(millis) => {
                self.plan.requeue_after =
                    Some(self.plan.requeue_after.map_or(millis, |sooner| sooner.min(millis)))
            }
        }
        Ok(())
    }

    fn primary(&self) -> Result<&'a Primary, Refusal> {
        self.targets
            .primary
            .ok_or_else(|| Refusal("it needs a primary, and the manifest names none".into()))
    }

    fn write(&self, target: &Target, before: Option<Arc<Object>>, action: Action) -> Write {
        Write::new(target.0, self.targets.reference(target), before, action)
    }

    fn push(
        &mut self,
        target: Target,
        before: Option<Arc<Object>>,
        action: Action,
        doubtful: bool,
    ) {
        let status_is_copied = self.targets.with_copied_status.contains(&target);
        let write = self.write(&target, before, action);
        self.plan.writes.push(Write { doubtful, status_is_copied, ..write });
        self.written.insert(target);
    }

    /// A foreground deletion would delete a new dependent at once, and so never end. The plugin is
    /// called again when it has.
    fn push_creation(&mut self, target: Target, action: Action) {
        if self.targets.primary.is_some_and(|primary| {
            Deletion::of(primary) == Some(Deletion::Foreground) && action.creates_for(primary)
        }) {
            self.plan.skipped += 1;
        } else {
            self.push(target, None, action, false);
        }
    }

    /// The object under this name, unless an earlier step deletes it.
    fn look_up(&mut self, target: &Target) -> Option<Arc<Object>> {
        self.lookups.push(Read::Get(target.0, target.1.clone()));
        self.view.get(target.0, &target.1).filter(|_| !self.deleted.contains(target))
    }

    fn apply(&mut self, json: &str) -> Result<(), Refusal> {
        let primary = self.primary()?;
        let (target, mut child) = self.targets.new_object(json, Access::Own)?;
        let (used, reference) =
            (self.program.manifest.kind_at(target.0), self.targets.reference(&target));
        let mark = content::mark_as_child(&mut child, &reference, used, self.program, primary)?;
        self.targets.check_selector(&target, &child)?;
        if !self.applied.insert(target.clone()) {
            refuse!("{reference} is applied twice; apply each child once");
        }
        let live = self.look_up(&target);
        // It is too late to take the host's finalizer, so nothing would ever delete the child.
        let would_leak = used.needs_clean_up()
            && primary.terminating
            && !primary.has_tracking_finalizer(self.program);
        // The plugin is called again once it has gone.
        let is_making_way = used.on_immutable == OnImmutable::Recreate
            && live.as_ref().is_some_and(|live| live.terminating && live.applied_mark != mark);
        if would_leak
            || is_making_way
            || live.as_ref().is_some_and(|it| is_left_behind(target.0, it, self.program, primary))
        {
            self.plan.skipped += 1;
            return Ok(());
        }
        self.tracks |= used.needs_clean_up();
        let Some(live) = live else {
            self.push_creation(target, Action::CreateChild(child.into()));
            return Ok(());
        };
        let ownership = Ownership::of(&live, self.program, primary);
        let same_content = ownership == Ownership::Ours && live.applied_mark == mark;
        if ownership == Ownership::Foreign {
            let conflict = Action::NameConflict(name_conflict(&live, primary));
            self.push(target, Some(live), conflict, false);
        } else if same_content && fields::still_holds(&live, &child) {
            self.plan.skipped += 1;
        } else {
            // A webhook that replaces all annotations leaves only a dry run to go by, and that
            // would not show a field going that the child got from its create.
            let lacks_hash = ownership == Ownership::Ours && live.applied_mark == 0;
            let as_sent = || with_origin(child.clone(), self.program, &target.1);
            let doubtful =
                same_content || (lacks_hash && !fields::drops_created_field(&live, &as_sent()));
            self.push(target, Some(live), Action::UpdateChild(child.into()), doubtful);
        }
        Ok(())
    }

    fn create(&mut self, json: &str) -> Result<(), Refusal> {
        let (target, object) = self.targets.new_object(json, Access::Create)?;
        self.targets.check_selector(&target, &object)?;
        self.targets.check_owner(&target, &object)?;
        let created_earlier = self.written.contains(&target) && !self.deleted.contains(&target);
        if self.look_up(&target).is_some() || created_earlier {
            self.plan.skipped += 1;
        } else {
            self.push_creation(target, Action::Create(object.into()));
        }
        Ok(())
    }

    /// The object as the call read it, which must be there.
    fn existing(&self, target: &Target) -> Result<Arc<Object>, Refusal> {
        let live = self.targets.seen(target)?.filter(|_| !self.deleted.contains(target));
        live.ok_or_else(|| Refusal(format!("{} does not exist", self.targets.reference(target))))
    }

    fn patch(&mut self, target: ObjectRef, json: &str) -> Result<(), Refusal> {
        let target = self.targets.writable(target, Access::Patch)?;
        let live = self.existing(&target)?;
        let before = live.value();
        let patch = content::patch(json, &before)?;
        if let Some(path) = self.program.filters[target.0].unseen_in(&patch) {
            refuse!(
                "it changes {}, of which the plugin does not see all; add that to the kind's fields",
                clip(&path, 300)
            );
        }
        let mut after = before.clone();
        json_patch::merge(&mut after, &patch);
        let is_primary = self.program.manifest.is_primary(target.0);
        if is_primary && after["metadata"]["finalizers"] != before["metadata"]["finalizers"] {
            refuse!("it changes the primary's finalizers; use set-finalizer");
        }
        if equivalence::patch_is_idle(&patch, Some(&before)) && !self.written.contains(&target) {
            self.plan.skipped += 1;
        } else {
            let doubtful = equivalence::may_normalise_to(&after, &before);
            self.push(target, Some(live), Action::Patch(patch.into()), doubtful);
        }
        Ok(())
    }

    fn delete(&mut self, target: ObjectRef) -> Result<(), Refusal> {
        let (_, used) = declared(&self.program.manifest, &target.kind)?;
        let children_only = used.grants(Access::Own) && !used.grants(Access::Delete);
        let access = if children_only { Access::Own } else { Access::Delete };
        let target = self.targets.writable(target, access)?;
        let seen = self.targets.seen(&target)?;
        let Some(live) = seen.filter(|live| !live.terminating && !self.deleted.contains(&target))
        else {
            self.plan.skipped += 1;
            return Ok(());
        };
        if children_only
            && !matches!(
                Ownership::of(&live, self.program, self.primary()?),
                Ownership::Ours | Ownership::Inherited
            )
        {
            refuse!(
                "{} is not this primary's child, so deleting it needs delete access",
                self.targets.reference(&target)
            );
        }
        self.deleted.insert(target.clone());
        self.push(target, Some(live), Action::Delete, false);
        Ok(())
    }

    fn event(
        &mut self,
        severity: Severity,
        reason: &str,
        note: &str,
        regarding: Option<ObjectRef>,
    ) -> Result<(), Refusal> {
        if reason.is_empty() {
            refuse!("an event needs a reason, such as InvalidSpec");
        }
        let target = match regarding {
            Some(regarding) => self.targets.reachable(regarding)?,
            None => self.primary().map(|primary| (primary.kind, primary.key.clone()))?,
        };
        self.plan.events.push(Event {
            severity,
            reason: clip(reason, MAX_EVENT_REASON),
            note: clip(note, MAX_EVENT_NOTE),
            regarding: self.targets.reference(&target),
            uid: self.view.get(target.0, &target.1).map(|object| object.uid.clone()),
            after_writes: self.plan.writes.len(),
        });
        Ok(())
    }

    fn expand_prune(&mut self) -> Result<(), Refusal> {
        let Some((at, later_events)) = self.prune_at else {
            return Ok(());
        };
        let (primary, manifest) = (self.primary()?, &self.program.manifest);
        let mut deletes = Vec::new();
        for (kind, used) in manifest.owned_kinds() {
            self.lookups.push(Read::Owned(kind));
            // An unmarked child may be the plugin's own creation, or that of the primary's controller.
            let inherits = manifest.can_read(kind)
                && !used.grants(Access::Create)
                && manifest.kind_at(primary.kind).grants(Access::Status);
            for child in self.view.owned(kind, primary) {
                let target = (kind, child.key.clone());
                let prunable = match Ownership::of(&child, self.program, primary) {
                    Ownership::Ours => true,
                    Ownership::Inherited => inherits,
                    Ownership::Adoptable | Ownership::Foreign => false,
                };
                let spared = [&self.applied, &self.kept, &self.deleted];
                let is_spared = spared.iter().any(|set| set.contains(&target));
                let stays =
                    child.terminating || is_left_behind(kind, &child, self.program, primary);
                if prunable && !is_spared && !stays {
                    // Patching what the same plan prunes could only conflict.
                    if self.written.contains(&target) {
                        refuse!(
                            "{} is both patched and pruned; keep it",
                            self.targets.reference(&target)
                        );
                    }
                    deletes.push(self.write(&target, Some(child), Action::Delete));
                }
            }
        }
        self.insert_writes(at, later_events, deletes);
        Ok(())
    }

    fn insert_writes(&mut self, at: usize, later_events: usize, writes: Vec<Write>) {
        for event in &mut self.plan.events[later_events..] {
            event.after_writes += writes.len();
        }
        self.plan.writes.splice(at..at, writes);
    }
}
