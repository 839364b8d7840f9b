//! Runs a scenario on the real engine.
//!
//! ```text
//! Story ──► World (the scenario's changes) ─────────────────┐
//!   └─────► Host: Engine ──► Tap (refusals, faults) ──► Disguise ──► in-memory or real cluster
//!                  └──► Journal ──► checks
//! ```
//!
//! Run it on [`runtime`]. With one thread, a watch event reaches the cache and the queue in one go,
//! so "nothing is left to do" is never seen between the two.

mod check;
mod disguise;
mod host;
mod journal;
mod live;
mod probe;
mod story;
mod tap;
mod venue;
mod world;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use windlass_model::{Guest, Kind, Object, Resource};

pub use live::{Live, Server};

use self::story::Story;
use self::venue::Venue;
use crate::clock::VirtualClock;
use crate::faults::{self, FaultAt, MAX_FAULTED_WRITES};
use crate::memory::MemoryCluster;
use crate::report::{Failure, Mode, Outcome};
use crate::scenario::Scenario;

/// The longest wait for a cluster. It takes milliseconds; the rest is for a very busy machine.
const PATIENCE: Duration = Duration::from_secs(120);

/// The code under test.
#[derive(Clone)]
pub struct Plugin {
    pub guest: Arc<dyn Guest>,
    /// A guest for each of [`Scenario::swaps`].
    pub swaps: BTreeMap<PathBuf, Arc<dyn Guest>>,
}

impl Plugin {
    pub fn new(guest: Arc<dyn Guest>) -> Self {
        Self { guest, swaps: BTreeMap::new() }
    }
}

/// Which faults to try.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Faults {
    None,
    All,
    Only(FaultAt),
}

#[derive(Clone, Copy)]
pub(crate) enum Variant<'a> {
    /// Undisturbed, with this seed for its randomness.
    Clean(u64),
    /// As `Clean`, but only to see what happens: nothing is checked.
    Survey(u64),
    /// Undisturbed, on a real server.
    Live,
    /// With a fault, and what the undisturbed run did.
    Faulted(FaultAt, &'a Trace),
}

/// What a run that passed did.
#[derive(Default)]
pub(crate) struct Trace {
    /// Every write that was sent on to the cluster.
    pub requests: Vec<String>,
    pub steps: Vec<StepTrace>,
    /// What the in-memory cluster could not check.
    pub warnings: Vec<String>,
}

pub(crate) struct StepTrace {
    pub objects: Vec<(Resource, Arc<Object>)>,
    pub writes: Vec<String>,
    pub failing: Vec<String>,
    refusals: tap::Refusals,
}

/// The runtime to run scenarios on.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Runs a scenario in memory and then, if that passes, under the faults.
pub async fn offline(scenario: &Scenario, plugin: &Plugin, faults: Faults) -> Vec<Outcome> {
    let started = Instant::now();
    let clean = match in_memory(scenario, plugin, Variant::Clean(0)).await {
        Ok(clean) => clean,
        Err(failure) => return vec![outcome(scenario, Mode::Offline, 1, started, Err(failure))],
    };
    let mut outcomes = vec![Outcome {
        warnings: clean.warnings.clone(),
        ..outcome(scenario, Mode::Offline, 1, started, Ok(()))
    }];
    let only = match faults {
        Faults::None => return outcomes,
        Faults::All => None,
        Faults::Only(fault) => Some(fault),
    };
    let started = Instant::now();
    let (runs, result) = faults::sweep(scenario, plugin, &clean, only).await;
    let cut_short = (only.is_none() && clean.requests.len() > MAX_FAULTED_WRITES).then(|| {
        format!(
            "faults were tried at only the first {MAX_FAULTED_WRITES} writes of {:?}; split it",
            scenario.name
        )
    });
    outcomes.push(Outcome {
        warnings: cut_short.into_iter().collect(),
        ..outcome(scenario, Mode::Faults, runs, started, result)
    });
    outcomes
}

pub(crate) async fn in_memory(
    scenario: &Scenario,
    plugin: &Plugin,
    variant: Variant<'_>,
) -> Result<Trace, Box<Failure>> {
    let seed = if let Variant::Clean(seed) | Variant::Survey(seed) = variant { seed } else { 0 };
    let clock = Arc::new(VirtualClock::new(scenario.clock, seed));
    let cluster = MemoryCluster::new(clock.clone());
    let mut venue = Venue::new(Arc::new(cluster.clone()), true);
    venue.install(&scenario.crds).await?;
    let trace = Story::new(scenario, plugin, &mut venue, clock, variant).tell().await?;
    Ok(Trace { warnings: cluster.unchecked().into_iter().collect(), ..trace })
}

fn outcome(
    scenario: &Scenario,
    mode: Mode,
    runs: usize,
    started: Instant,
    result: Result<(), Box<Failure>>,
) -> Outcome {
    Outcome {
        file: scenario.place.file.clone(),
        line: scenario.place.line,
        name: scenario.name.clone(),
        mode,
        runs,
        seconds: started.elapsed().as_secs_f64(),
        warnings: Vec::new(),
        failure: result.err(),
    }
}

fn is_event(kind: &Kind) -> bool {
    kind.kind == "Event" && kind.group() == "events.k8s.io"
}
