//! Each suite runs one round when called, so that rounds interleave the contenders.

pub mod fields;
pub mod languages;
pub mod members;
pub mod micro;
pub mod pause;
pub mod plugins;
pub mod restart;
pub mod scale;
pub mod settle;
pub mod shards;
pub mod swap;
pub mod tune;
pub mod webhook;

use crate::results::Results;
use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Suite {
    /// Time, requests and CPU to settle 2,000 Workloads, and then the latency of edits.
    Settle,
    /// The same, without edits, for the bare writer and kopf.
    References,
    /// Peak memory and CPU at 10,000 Workloads.
    Memory,
    /// The same work by a guest in each language.
    Languages,
    /// Swaps on a real server: the time to active, and what edits notice.
    Swap,
    /// How long a swap holds up reconciling, offline.
    Pause,
    /// From a start to the first reconcile of a Python plugin.
    Restart,
    /// Three replicas beside one, and the pauses when one leaves.
    Shards,
    /// Memory for each further controller.
    Plugins,
    /// Each plugin at one and at ten times the size, offline.
    Scale,
    /// 100,000 Workloads beside 10,000, offline.
    Large,
    /// Memory with 20,000 Pods, with and without `fields`.
    Fields,
    /// Memory of each further member cluster.
    Members,
    /// The host's hot paths.
    Micro,
    /// A validating webhook's latency at 200 requests a second, idle and with 10,000 keys queued.
    Webhook,
    /// Finds the peers' best settings. Not part of a full run.
    Tune,
    /// The comparisons, shards and the large size, in fewer rounds: about half an hour.
    Core,
    /// Only prints the results that are kept.
    Report,
    /// Makes the kept results the recorded ones, and puts them into docs/performance.md.
    Record,
}

/// A suite's one round, and how many of them it gets.
pub type Part = (Suite, fn(&mut Results, usize), usize);

/// With its rounds in a full run, and in `core`. One of `fields` or `restart` has three runs.
const PARTS: [(Part, usize); 16] = [
    ((Suite::Settle, settle::run, 8), 4),
    ((Suite::Memory, settle::memory, 3), 2),
    ((Suite::Swap, swap::run, 3), 2),
    ((Suite::Restart, restart::run, 1), 1),
    ((Suite::Large, scale::large, 3), 2),
    ((Suite::References, settle::references, 4), 1),
    ((Suite::Languages, languages::run, 3), 1),
    ((Suite::Plugins, plugins::run, 3), 1),
    ((Suite::Shards, shards::run, 3), 2),
    ((Suite::Micro, micro::run, 3), 0),
    ((Suite::Scale, scale::run, 3), 0),
    ((Suite::Fields, fields::run, 1), 0),
    ((Suite::Members, members::run, 3), 0),
    ((Suite::Pause, pause::run, 3), 0),
    ((Suite::Webhook, webhook::run, 3), 0),
    ((Suite::Tune, tune::run, 3), 0),
];

/// What these names ask for. No name at all means a full run.
pub fn parts(names: &[Suite]) -> Vec<Part> {
    let chosen = |(part @ (suite, run, _), in_core): (Part, usize)| {
        if names.contains(&suite) || names.is_empty() && suite != Suite::Tune {
            return Some(part);
        }
        (in_core > 0 && names.contains(&Suite::Core)).then_some((suite, run, in_core))
    };
    PARTS.into_iter().filter_map(chosen).collect()
}
