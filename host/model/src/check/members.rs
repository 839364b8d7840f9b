//! The steps in each member are checked on their own, against that member's view.

use super::checker::Checker;
use crate::{MemberState, Read, Step, View, Wait, Write};
use smol_str::SmolStr;
use std::collections::{BTreeMap, HashSet};

/// Each with its position among all that the call recorded.
pub(super) type Steps = Vec<(usize, Step)>;

/// The hub's steps, in which those of members only keep their places, and each member's.
pub(super) fn divide(steps: Vec<Step>, hub: &dyn View) -> (Steps, BTreeMap<SmolStr, Steps>) {
    let (mut in_hub, mut in_members) = (Steps::new(), BTreeMap::<SmolStr, Steps>::new());
    let mut has_pruned = false;
    for (position, mut step) in steps.into_iter().enumerate() {
        match &mut step {
            Step::InMember(name, step) => {
                let step = std::mem::replace(&mut **step, Step::Prune);
                in_members.entry(name.clone()).or_default().push((position, step));
            }
            Step::Prune if !std::mem::replace(&mut has_pruned, true) => {
                for member in hub.members().iter().filter(|member| member.is_ready()) {
                    in_members
                        .entry(member.name.clone())
                        .or_default()
                        .push((position, Step::Prune));
                }
            }
            _ => {}
        }
        in_hub.push((position, step));
    }
    (in_hub, in_members)
}

pub(super) fn reads_in(member: &str, reads: &HashSet<Read>) -> HashSet<Read> {
    let there = reads.iter().map(Read::split).filter(|(cluster, _)| *cluster == member);
    there.map(|(_, read)| read.clone()).collect()
}

impl Checker<'_> {
    /// Takes over what the check of one member has found. Returns the writes to send there.
    pub(super) fn take_in(&mut self, member: Checker) -> Vec<Write> {
        let name = member.view.cluster();
        if let Some(message) = self.view.why_unavailable(name) {
            let found = self.view.members().iter().find(|member| member.name == name);
            let is_brief = found.is_some_and(|member| member.state == MemberState::Connecting);
            let first = member.plan.writes.into_iter().next();
            let wait =
                |it: Write| Wait { target: it.target, member: name.into(), message, is_brief };
            self.plan.waits.extend(first.map(wait));
            return Vec::new();
        }
        self.lookups.extend(member.lookups.into_iter().map(|read| read.within(name)));
        self.tracks_in.extend(member.tracks_in);
        self.plan.skipped += member.plan.skipped;
        member.plan.writes
    }
}
