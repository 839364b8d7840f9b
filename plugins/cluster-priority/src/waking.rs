//! Decides which sleeping clusters to have provisioned.

use std::collections::BTreeSet;

use crate::cluster::{Member, State};
use crate::deployment::Workload;
use crate::planner::Shares;

pub struct Waking<'a> {
    /// Each once, by name.
    pub clusters: Vec<&'a Member<'a>>,
    /// Whether a cluster is starting, or has figures that cannot be trusted yet.
    pub waiting: bool,
}

pub fn decide<'a>(
    members: &'a [Member],
    workloads: &[Workload],
    plan: Option<&[Shares]>,
) -> Waking<'a> {
    let mut wanted = BTreeSet::new();
    let mut waiting = false;
    for (index, workload) in workloads.iter().enumerate() {
        let Some(lacks_room) = lacks_room(members, workload) else {
            waiting = true;
            continue;
        };
        if lacks_room || plan.is_some_and(|plan| plan[index].unplaced > 0) {
            wanted.extend(next_in_line(members, workload));
        }
    }
    let clusters = wanted.iter().map(|&index| &members[index]);
    Waking {
        clusters: clusters.filter(|member| member.state == State::Asleep).collect(),
        waiting: waiting || !wanted.is_empty(),
    }
}

/// Whether the replicas that do not run yet outnumber the free pods. None if that is not known.
fn lacks_room(members: &[Member], workload: &Workload) -> Option<bool> {
    let (mut needed, mut free) = (workload.replicas, 0);
    for member in members.iter().filter(|member| member.is_usable() && workload.selects(member)) {
        let load = member.load.as_ref()?;
        needed -= load.replicas.get(&workload.key()).unwrap_or(&0);
        free += load.free;
    }
    Some(needed > free)
}

/// The indices of the best-priority clusters that could yet help. One that is already starting
/// counts, and so holds back worse priorities. One that has failed does not.
fn next_in_line(members: &[Member], workload: &Workload) -> Vec<usize> {
    let could_help = |member: &Member| {
        !member.ready
            && matches!(member.state, State::Asleep | State::Starting)
            && workload.selects(member)
    };
    let mut candidates: Vec<_> = (0..members.len()).filter(|&i| could_help(&members[i])).collect();
    let best = candidates.iter().map(|&index| members[index].priority).min();
    candidates.retain(|&index| Some(members[index].priority) == best);
    candidates
}
