//! Places every replica from scratch, filling one priority before it opens the next.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::{Member, State};
use crate::deployment::{Deployment, Surge, Workload};

/// Planning takes a step for each replica on each cluster, so a mistyped count must not set
/// its length. This is more than six full-size Kubernetes clusters hold.
pub const MAX_REPLICAS: i64 = 1_000_000;

/// Where one Deployment's replicas go.
pub struct Shares<'a> {
    /// By cluster name, with no zeros.
    pub placed: BTreeMap<&'a str, i64>,
    pub unplaced: i64,
}

pub enum NoPlan<'a> {
    /// A usable cluster is scaling, or has not reported its capacity.
    Unsettled,
    /// More than [`MAX_REPLICAS`] might be placed.
    TooLarge { largest: &'a Deployment },
}

/// The shares of each workload, in the same order.
pub fn plan<'a>(
    members: &'a [Member],
    workloads: &'a [Workload],
) -> Result<Vec<Shares<'a>>, NoPlan<'a>> {
    let usable = members.iter().filter(|member| member.is_usable());
    let bins = usable.map(|member| Bin::new(member, workloads));
    let mut bins = bins.collect::<Option<Vec<_>>>().ok_or(NoPlan::Unsettled)?;
    check_size(&bins, workloads)?;

    let empty =
        |workload: &Workload| Shares { placed: BTreeMap::new(), unplaced: workload.replicas };
    let mut plan: Vec<_> = workloads.iter().map(empty).collect();
    for priority in bins.iter().map(|bin| bin.member.priority).collect::<BTreeSet<_>>() {
        let turns = workloads.iter().zip(&mut plan);
        let mut turns: Vec<_> =
            turns.map(|(w, shares)| Turn::new(w, shares, &bins, priority)).collect();
        // One replica each in a round, so that no Deployment starves those after it. Room only
        // shrinks, so one that cannot place a replica now never will at this priority.
        while !turns.is_empty() {
            turns.retain_mut(|turn| turn.place_one(&mut bins));
        }
    }
    Ok(plan)
}

fn check_size<'a>(bins: &[Bin], workloads: &'a [Workload]) -> Result<(), NoPlan<'a>> {
    let room: i64 = bins.iter().map(|bin| bin.room.max(0)).sum();
    let replicas: i64 = workloads.iter().map(|workload| workload.replicas).sum();
    match workloads.iter().max_by_key(|workload| workload.replicas) {
        Some(Workload { deployment, .. }) if room.min(replicas) > MAX_REPLICAS => {
            Err(NoPlan::TooLarge { largest: deployment })
        }
        _ => Ok(()),
    }
}

/// A usable cluster as it fills up.
struct Bin<'a> {
    member: &'a Member<'a>,
    room: i64,
    placed: i64,
    /// Kept free for the rollouts of every Deployment that selects the cluster.
    reserve: i64,
}

impl<'a> Bin<'a> {
    fn new(member: &'a Member, workloads: &[Workload]) -> Option<Self> {
        let room = member.room.filter(|_| member.state != State::Scaling)?;
        let selecting = workloads.iter().filter(|workload| workload.selects(member));
        let reserve = selecting.map(|workload| workload.surge.reserve(0)).sum();
        Some(Self { member, room, placed: 0, reserve })
    }

    fn fits_one_more(&self, more_reserve: i64) -> bool {
        self.placed + self.reserve + more_reserve < self.room
    }

    /// Compares (placed + 1) / room, in integers so that a tie is exact.
    fn would_be_emptier_than(&self, other: &Self) -> bool {
        (self.placed + 1) * other.room < (other.placed + 1) * self.room
    }
}

/// One Deployment's part in the rounds of one priority.
struct Turn<'a, 'p> {
    surge: Surge,
    shares: &'p mut Shares<'a>,
    /// In order of cluster name.
    choices: Vec<Choice>,
}

/// A bin that the Deployment selects.
struct Choice {
    bin: usize,
    /// The Deployment's replicas in it.
    replicas: i64,
    /// What one more of them would add to its reserve.
    more_reserve: i64,
}

impl Choice {
    fn new(bin: usize, replicas: i64, surge: Surge) -> Self {
        Self { bin, replicas, more_reserve: surge.reserve(replicas + 1) - surge.reserve(replicas) }
    }
}

impl<'a, 'p> Turn<'a, 'p> {
    fn new(workload: &Workload, shares: &'p mut Shares<'a>, bins: &[Bin], priority: i64) -> Self {
        let open = |bin: &Bin| bin.member.priority == priority && workload.selects(bin.member);
        let choices = (0..bins.len()).filter(|&bin| open(&bins[bin]));
        let choices = choices.map(|bin| Choice::new(bin, 0, workload.surge)).collect();
        Self { surge: workload.surge, shares, choices }
    }

    fn place_one(&mut self, bins: &mut [Bin<'a>]) -> bool {
        if self.shares.unplaced == 0 {
            return false;
        }
        let fitting = self.choices.iter_mut().filter(|c| bins[c.bin].fits_one_more(c.more_reserve));
        let emptiest = fitting.reduce(|best, next| {
            if bins[next.bin].would_be_emptier_than(&bins[best.bin]) { next } else { best }
        });
        let Some(choice) = emptiest else {
            return false;
        };
        let bin = &mut bins[choice.bin];
        bin.placed += 1;
        bin.reserve += choice.more_reserve;
        *choice = Choice::new(choice.bin, choice.replicas + 1, self.surge);
        self.shares.placed.insert(&bin.member.cluster.metadata.name, choice.replicas);
        self.shares.unplaced -= 1;
        true
    }
}

#[cfg(test)]
mod tests;
