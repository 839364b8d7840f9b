//! What an undisturbed run did, for a run with a fault to be compared with.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::fleet::Census;
use super::services::Progress;
use super::traffic::Refusals;
use crate::faults::Victim;

/// What a run that passed did.
#[derive(Default)]
pub(crate) struct Trace {
    /// Every write that was sent on to the cluster, and every send.
    pub requests: Vec<String>,
    /// The numbers of the sends.
    pub sends: BTreeSet<usize>,
    /// The reads of services at which a fault may show something new.
    pub reads: Vec<String>,
    /// The numbers of those that only repeat an eviction that a budget still refuses.
    pub repeats: BTreeSet<usize>,
    pub steps: Vec<StepTrace>,
    /// What it left unchecked.
    pub warnings: Vec<String>,
}

impl Trace {
    pub fn victim(&self, write: usize) -> Victim {
        if self.sends.contains(&write) { Victim::Send } else { Victim::Write }
    }

    /// The numbers of the writes at which a fault may show something new.
    pub fn distinct_writes(&self) -> impl Iterator<Item = usize> {
        (1..=self.requests.len()).filter(|number| !self.repeats.contains(number))
    }
}

pub(crate) struct StepTrace {
    pub objects: Census,
    pub writes: Vec<String>,
    pub failing: Vec<String>,
    pub gauges: Vec<Value>,
    pub(super) refusals: Refusals,
    pub(super) services: BTreeMap<String, Progress>,
}
