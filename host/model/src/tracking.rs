//! Children that have no owner reference, so that the host does the garbage collector's work.

use crate::marks::{self, identity, owner_mark};
use crate::{
    Action, Event, GuestError, MemberState, Object, ObjectRef, Ownership, Plan, Primary, Program,
    Read, Severity, View, Wait, Write,
};
use serde_json::json;
use smol_str::SmolStr;
use std::collections::BTreeSet;
use std::sync::Arc;

/// The value of [`marks::OWNER`] on this child of the primary.
pub(crate) fn mark(program: &Program, primary: &Primary, child: &ObjectRef) -> String {
    let name = identity(&program.manifest.kind_at(primary.kind).kind(), &primary.key.name);
    let (host, plugin) = (&program.reach.host_namespace, &program.name);
    let owner = format!("v1/{host}/{plugin}/{name}/{}/{}", primary.key.namespace, primary.uid);
    owner_mark(&owner, &child.kind, &child.key)
}

/// All that the host would have to delete if a primary went.
pub(crate) struct Tracked<'a> {
    program: &'a Program,
    primary: &'a Primary,
    /// The deletion of each child that is in sight.
    deletes: Vec<Write>,
    /// The members that the primary records.
    recorded: BTreeSet<SmolStr>,
    /// For those of them that are not ready.
    waits: Vec<Wait>,
    /// Those of them that are given up, each with the cause.
    abandoned: Vec<(SmolStr, &'static str)>,
}

fn names(list: Option<String>) -> BTreeSet<SmolStr> {
    let names = list.iter().flat_map(|list| list.split(',')).map(str::trim);
    names.filter(|name| !name.is_empty()).map(SmolStr::new).collect()
}

impl<'a> Tracked<'a> {
    /// Fails if some children in the hub may be out of sight.
    pub fn of(
        program: &'a Program,
        hub: &dyn View,
        primary: &'a Primary,
        reads: &mut Vec<Read>,
    ) -> Result<Self, String> {
        let annotation = program.members_annotation.as_ref();
        let recorded = names(annotation.and_then(|key| primary.annotation(key)));
        let (deletes, waits, abandoned) = Default::default();
        let mut tracked = Self { program, primary, deletes, recorded, waits, abandoned };
        tracked.look_in(hub, reads)?;
        for member in hub.ready_members().filter(|_| annotation.is_some()) {
            tracked.look_in(&*member, reads)?;
        }
        tracked.sort_out_the_unready(hub);
        Ok(tracked)
    }

    fn look_in(&mut self, view: &dyn View, reads: &mut Vec<Read>) -> Result<(), String> {
        let Self { program, primary, .. } = *self;
        let is_tracked = |child: &Arc<Object>| {
            child.controller().is_some_and(|owner| owner.tracked.is_some())
                && Ownership::of(child, program, primary) == Ownership::Ours
        };
        let kinds = program.manifest.owned_kinds_in(view.cluster());
        for (kind, used) in kinds.filter(|(_, used)| !used.retain) {
            reads.push(Read::Owned(kind).within(view.cluster()));
            view.gap(&Read::Owned(kind), Some(primary)).map_or(Ok(()), Err)?;
            for child in view.owned(kind, primary).into_iter().filter(is_tracked) {
                let target = ObjectRef::new(used.kind(), child.key.clone()).within(view.cluster());
                self.deletes.push(Write::new(kind, target, Some(child), Action::Delete));
            }
        }
        Ok(())
    }

    fn sort_out_the_unready(&mut self, hub: &dyn View) {
        for name in self.recorded.iter().filter(|name| hub.member(name).is_none()) {
            let Some(member) = hub.members().iter().find(|member| member.name == *name) else {
                self.abandoned.push((name.clone(), "the grants no longer select a Secret for it"));
                continue;
            };
            let is_brief = member.state == MemberState::Connecting;
            let given_up = names(self.primary.annotation(marks::ABANDON_MEMBERS));
            if !is_brief && (given_up.contains(name) || given_up.contains("*")) {
                self.abandoned.push((name.clone(), "an annotation says so"));
                continue;
            }
            let message = format!(
                "it may have children there, and {}; to leave them and go on, annotate it {}={name}",
                member.why_unavailable().unwrap_or_default(),
                marks::ABANDON_MEMBERS
            );
            let target = self.primary.reference(&self.program.manifest);
            self.waits.push(Wait { target, member: name.clone(), message, is_brief });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.deletes.is_empty() && self.waits.is_empty()
    }

    /// The write that brings the primary's list of members up to date, if it needs one, given those
    /// in which the plan applies children. It comes with a Warning for each member that is given up.
    pub fn record(&self, applied_in: &BTreeSet<SmolStr>) -> Option<(Write, Vec<Event>)> {
        let with_children = self.deletes.iter().map(|delete| &delete.target.cluster);
        let needed = with_children.chain(self.waits.iter().map(|wait| &wait.member));
        let mut members: BTreeSet<&str> = needed.chain(applied_in).map(SmolStr::as_str).collect();
        members.remove("");
        let grows = members.iter().any(|member| !self.recorded.contains(*member));
        if grows {
            // Only a write that waits for the rest of the plan may drop a member that has none.
            let is_abandoned = |name: &&SmolStr| self.abandoned.iter().any(|(it, _)| it == *name);
            members
                .extend(self.recorded.iter().filter(|it| !is_abandoned(it)).map(SmolStr::as_str));
        } else if members.len() == self.recorded.len() {
            return None;
        }
        let list = Some(Vec::from_iter(members).join(",")).filter(|list| !list.is_empty());
        let key = self.program.members_annotation.as_deref()?;
        let patch = json!({"metadata": {"annotations": {key: list}}}).into();
        let write = to_primary(self.program, self.primary, Action::RecordMembers { patch, grows });
        let warning = |(member, cause): &(SmolStr, &str)| Event {
            severity: Severity::Warning,
            reason: "MemberAbandoned".into(),
            note: format!("its children in member {member} are left as they are, as {cause}"),
            regarding: write.target.clone(),
            uid: Some(self.primary.uid.clone()),
            after_writes: Event::LAST,
        };
        let warnings = self.abandoned.iter().map(warning).collect();
        Some((write, warnings))
    }
}

fn to_primary(program: &Program, primary: &Primary, action: Action) -> Write {
    let target = primary.reference(&program.manifest);
    Write::new(primary.kind, target, Some(primary.object.clone()), action)
}

/// Takes or releases the host's finalizer, if the program has one.
pub(crate) fn finalizer_write(program: &Program, primary: &Primary, held: bool) -> Option<Write> {
    let name = program.tracking_finalizer.clone()?;
    Some(to_primary(program, primary, Action::Finalizer { name, held, replaces: Box::default() }))
}

/// The plan for a primary that the plugin is done with. The finalizer goes once the children have.
pub(crate) fn clean_up(
    program: &Program,
    view: &dyn View,
    primary: &Primary,
    reads: &mut Vec<Read>,
) -> Result<Plan, GuestError> {
    let release = finalizer_write(program, primary, false);
    if primary.keeps_children {
        return Ok(Plan { writes: Vec::from_iter(release), ..Plan::default() });
    }
    let tracked = Tracked::of(program, view, primary, reads).map_err(GuestError::Unavailable)?;
    // A member that is done with leaves the list at once, so that its outage later holds nothing up.
    let (record, events) = tracked.record(&BTreeSet::new()).unzip();
    let (first, last): (Vec<_>, Vec<_>) = record.into_iter().partition(Write::takes_hold);
    let release = release.filter(|_| tracked.is_empty());
    let is_due = |delete: &Write| delete.before.as_ref().is_some_and(|child| !child.terminating);
    let deletes = tracked.deletes.into_iter().filter(is_due);
    let writes = first.into_iter().chain(deletes).chain(last).chain(release).collect();
    Ok(Plan { writes, waits: tracked.waits, events: events.unwrap_or_default(), ..Plan::default() })
}
