//! Runs a scenario on the real engine.
//!
//! ```text
//! ScenarioRun ──► Fleet ──► World (the scenario's changes) ─────┐
//!   └──► Host: Engine ──► Proxy (refusals, faults) ──► Overlay ──► in-memory or real cluster
//!               ├──► Proxy (faults) ──► Services: played, or real
//!               └──► Journal ──► checks
//! ```
//!
//! The hub and each member have a World, an Overlay and a cluster of their own. The hub asks the
//! plugin's Webhooks: directly in memory, and through the Endpoint if it is real.
//!
//! Run it on [`runtime`]. With one thread, a watch event reaches the cache and the queue in one go,
//! so "nothing is left to do" is never seen between the two.

mod accounts;
mod check;
mod converter;
mod definitions;
mod endpoint;
mod fixture;
mod fleet;
mod gate;
mod host;
mod journal;
mod kubelet;
mod live;
mod overlay;
mod played;
mod probe;
mod proxy;
mod services;
mod steps;
mod trace;
mod traffic;
mod unused;
mod versions;
mod webhooks;
mod wire;
mod witness;
mod world;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

pub use live::{Live, Server};
pub use played::PlayedServices;
pub use services::RealServices;
pub(crate) use steps::Variant;
pub(crate) use trace::StepTrace;
pub use versions::Plugin;

use self::fixture::Fixture;
use self::fleet::Fleet;
use self::steps::ScenarioRun;
use self::trace::Trace;
use self::webhooks::Webhooks;
use crate::clock::VirtualClock;
use crate::faults::{Fault, FaultAt, Victim};
use crate::memory::MemoryCluster;
use crate::report::{Failure, Mode, Outcome, Staged};
use crate::scenario::Scenario;

/// Each write costs five runs or more of the whole scenario, so the cost grows with the square.
const MAX_FAULTED_WRITES: usize = 200;

/// Which faults to try.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Faults {
    None,
    All,
    Only(FaultAt),
}

/// The runtime to run scenarios on.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Runs a scenario in memory and then, if that passes, under the faults. One with a real service
/// is skipped.
pub async fn offline(scenario: &Scenario, plugin: &Plugin, faults: Faults) -> Vec<Outcome> {
    if scenario.real_services().next().is_some() {
        return Vec::new();
    }
    let started = Instant::now();
    let clean = match in_memory(scenario, plugin, Variant::Clean(0)).await {
        Ok(clean) => clean,
        Err(failure) => {
            return vec![Outcome::new(scenario, Mode::Offline, 1, started, Err(failure))];
        }
    };
    let mut outcomes = vec![Outcome {
        warnings: clean.warnings.clone(),
        ..Outcome::new(scenario, Mode::Offline, 1, started, Ok(()))
    }];
    let only = match faults {
        Faults::None => return outcomes,
        Faults::All => None,
        Faults::Only(fault) => Some(fault),
    };
    let started = Instant::now();
    let (runs, result) = sweep(scenario, plugin, &clean, only).await;
    let counts = [("writes", clean.distinct_writes().count()), ("reads", clean.reads.len())];
    let too_many = counts.into_iter().filter(|(_, it)| only.is_none() && *it > MAX_FAULTED_WRITES);
    let cut_short = too_many.map(|(what, _)| {
        format!(
            "faults were tried at only the first {MAX_FAULTED_WRITES} {what} of {:?}; split it",
            scenario.name
        )
    });
    outcomes.push(Outcome {
        warnings: cut_short.collect(),
        ..Outcome::new(scenario, Mode::Faults, runs, started, result)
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
    let (mut clusters, mut fixtures) = (Vec::new(), Vec::new());
    for _ in 0..=scenario.members.len() {
        let cluster = MemoryCluster::new(clock.clone());
        let mut fixture = Fixture::new(Arc::new(cluster.clone()), true);
        fixture.install(&scenario.crds).await?;
        clusters.push(cluster);
        fixtures.push(fixture);
    }
    let mut hub = fixtures.remove(0);
    let webhooks = Webhooks::new(scenario, clock.clone(), None);
    clusters[0].register(Arc::<Webhooks>::downgrade(&webhooks));
    let fleet = Fleet::new(scenario, &mut hub, &mut fixtures, clock.clone(), webhooks);
    let mut trace = ScenarioRun::new(scenario, plugin, fleet, clock, variant).play().await?;
    trace.warnings.extend(BTreeSet::from_iter(clusters.iter().flat_map(MemoryCluster::unchecked)));
    Ok(trace)
}

/// Reruns the scenario under each fault, or under `only`, and stops at the first that breaks it.
/// Returns the number of runs too.
async fn sweep(
    scenario: &Scenario,
    plugin: &Plugin,
    clean: &Trace,
    only: Option<FaultAt>,
) -> (usize, Result<(), Box<Failure>>) {
    let writes = clean.distinct_writes().take(MAX_FAULTED_WRITES);
    let reads = (1..=clean.reads.len()).take(MAX_FAULTED_WRITES);
    let victims = writes.map(|write| (write, clean.victim(write)));
    let victims = victims.chain(reads.map(|read| (read, Victim::Read)));
    let at = |(write, victim)| {
        let faults = scenario.faults.iter().filter(move |fault| fault.strikes(victim));
        faults.map(move |&fault| FaultAt { fault, write })
    };
    let all = || victims.flat_map(at).collect();
    let faults: Vec<FaultAt> = only.map_or_else(all, |only| vec![only]);
    for (index, &at) in faults.iter().enumerate() {
        let victim = match name_of_victim(at, clean) {
            Ok(victim) => victim,
            Err(message) => return (index, Err(scenario.place.problem(message).into())),
        };
        if let Err(mut failure) = in_memory(scenario, plugin, Variant::Faulted(at, clean)).await {
            let what = at.fault.describe(&victim);
            let file = shell_word(&scenario.place.file.display().to_string());
            failure.fault = Some(Staged {
                what,
                flag: format!("--fault {at}"),
                scenario: format!("{file}:{}", scenario.place.line),
            });
            return (index + 1, Err(failure));
        }
    }
    (faults.len(), Ok(()))
}

/// Such as `write 3 (create Job/j)`. The error is for a fault that has nothing to strike.
fn name_of_victim(at: FaultAt, clean: &Trace) -> Result<String, String> {
    let FaultAt { fault, write: number } = at;
    let (noun, all, victim) = match fault.strikes(Victim::Read) {
        true => ("read", &clean.reads, Victim::Read),
        false => ("write", &clean.requests, clean.victim(number)),
    };
    let Some(request) = all.get(number - 1) else {
        let made = all.len();
        return Err(format!("there is no {noun} {number} for {at}: this scenario makes {made}"));
    };
    let name = format!("{noun} {number} ({request})");
    if !fault.strikes(victim) {
        return Err(format!("{at} cannot happen to {name}; try {}", Fault::names_for(victim)));
    }
    Ok(name)
}

fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
