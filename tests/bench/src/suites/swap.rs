//! Swaps with 1,000 primaries: on a quiet cluster, and under steady edits.

use crate::arena::{Arena, Sightings, write};
use crate::contender::{PLUGIN, RUST, WINDLASS};
use crate::results::Results;
use crate::usage::wait_until_quiet;
use crate::{edits, size};
use std::ops::Range;
use std::time::{Duration, Instant};
use windlass_bench::interval::quantile;
use windlass_cluster::Verb;
use windlass_e2e::{block_on, plugin, variant_of};
use windlass_model::{Digest, Key, Object, Resource, status};
use windlass_source::{Payload, package};

pub const ACTIVE: &str = "Swap with 1,000 primaries: ConfigMap write to active (s)";
const ACTIVE_UNDER_EDITS: &str = "Swap with 1,000 primaries: the same, under edits (s)";
pub const EDIT_P99: &str = "Edit to child during a swap, p99 (ms)";
const PAUSE: &str = "Pause at a swap: longest time in which no edit arrived (ms)";
const NO_PAUSE: &str = "Pause at a swap: the same between swaps (ms)";

/// The new version's pass over every primary is part of the swap.
pub const AFTER_SWITCH: Duration = Duration::from_millis(500);

pub fn primaries() -> usize {
    size::of(1_000, 100)
}

/// From the write to when a watch shows the version active.
fn swap(arena: &Arena, namespace: &str, active: &Sightings, number: u32) -> Range<Instant> {
    let component = variant_of(plugin(PLUGIN), number);
    let package = package(namespace, PLUGIN, Payload::Bytes(&component), None).expect("packing");
    let written = Instant::now();
    block_on(write(
        &*arena.api,
        Resource::config_maps(),
        Key::new(namespace, PLUGIN),
        Verb::MergePatch(package.config_map),
    ));
    written..active.wait_for(&Digest::of(component).to_string())
}

pub fn run(results: &mut Results, _round: usize) {
    let arena = Arena::new(primaries());
    let entrant = RUST.enter(&arena);
    let process = entrant.settle().process.expect("it has a process");
    let namespace = &entrant.install.as_ref().expect("it has an install").namespace;
    let component_of =
        |status: &Object| status.status()["active"]["component"].as_str().map(str::to_owned);
    let active = arena.observe(
        Resource::namespaced(status::API_VERSION, status::KIND, status::PLURAL),
        component_of,
    );

    let quiet_swap = |number| {
        wait_until_quiet(&process);
        let swap = swap(&arena, namespace, &active, number);
        (swap.end - swap.start).as_secs_f64()
    };
    results.add(
        ACTIVE,
        WINDLASS,
        quantile(&(0..size::of(5, 1)).map(quiet_swap).collect::<Vec<_>>(), 0.5),
    );
    arena.assert_end_state();

    let busy_swap = |number| {
        std::thread::sleep(Duration::from_secs(1));
        swap(&arena, namespace, &active, number)
    };
    let (edits, swaps) = edits::run(&arena, usize::MAX, size::of(30, 1), || {
        let swaps: Vec<_> = (5..size::of(15, 6)).map(busy_swap).collect();
        std::thread::sleep(AFTER_SWITCH);
        swaps
    });
    let seconds: Vec<_> = swaps.iter().map(|swap| (swap.end - swap.start).as_secs_f64()).collect();
    results.add(ACTIVE_UNDER_EDITS, WINDLASS, quantile(&seconds, 0.5));
    let touches_a_swap = |from: Instant, to: Instant| {
        swaps.iter().any(|swap| swap.start <= to && from < swap.end + AFTER_SWITCH)
    };
    let millis = edits::millis(edits.iter().filter(|edit| touches_a_swap(edit.sent, edit.sent)));
    results.add(EDIT_P99, WINDLASS, quantile(&millis, 0.99));

    let mut arrivals = Vec::from_iter(edits.iter().map(|edit| edit.arrived));
    arrivals.sort();
    for (measure, at_a_swap) in [(PAUSE, true), (NO_PAUSE, false)] {
        let gaps = arrivals.windows(2).filter(|gap| touches_a_swap(gap[0], gap[1]) == at_a_swap);
        let longest = gaps.map(|gap| gap[1] - gap[0]).max().unwrap_or_default();
        results.add(measure, WINDLASS, longest.as_secs_f64() * 1000.0);
    }
    wait_until_quiet(&process);
    arena.assert_end_state();
}
