//! Calls two versions on every live primary, and writes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use windlass_model::{Key, Problem, decide};
use windlass_reconcile::Reconciler;
use windlass_rollout::{Comparison, LISTED, Pair};

/// Calls are made in batches of about this length, between which the shadow can be dropped.
const BATCH: Duration = Duration::from_millis(20);
/// Once a version is sure to be rejected, how long to go on looking for further failures.
const LOOK_FURTHER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub enum Extent {
    /// Every primary, and both sides of every change.
    Whole,
    /// Enough for a verdict and its summary. It ends early if the version is broken.
    Verdict {
        /// Primaries that the old version is failing on, perhaps only when it comes to write.
        failing: Arc<BTreeSet<Key>>,
    },
}

/// Fails if either version's caches break on the way, since the result would then mean nothing.
/// `progress` is told how many keys are done, of how many.
pub async fn compare(
    old: Option<&Arc<Reconciler>>,
    new: &Arc<Reconciler>,
    extent: Extent,
    mut progress: impl FnMut(usize, usize),
) -> Result<Comparison, Problem> {
    let versions = || old.into_iter().chain([new]);
    let at_first: Vec<_> = versions().map(|version| version.availability()).collect();
    let keys: BTreeSet<Key> = versions().flat_map(|version| version.keys()).collect();
    let (total, started) = (keys.len(), Instant::now());
    let (detailed, ends_early, failing) = match extent {
        Extent::Whole => (usize::MAX, false, Arc::default()),
        Extent::Verdict { failing } => (LISTED, true, failing),
    };
    let (mut keys, mut comparison) = (keys.into_iter(), Comparison::default());
    loop {
        for (version, at_first) in versions().zip(&at_first) {
            let now = version.availability();
            if let Some(problem) = now.problem.as_ref().or(now.lost_since(at_first)) {
                return Err(problem.clone());
            }
        }
        let enough = comparison.broken.len() >= LISTED
            || (!comparison.broken.is_empty() && started.elapsed() > LOOK_FURTHER);
        if keys.len() == 0 || (enough && ends_early) {
            return Ok(comparison.finish());
        }
        let (old, candidate, failing) = (old.cloned(), new.clone(), failing.clone());
        let batch = move || {
            let started = Instant::now();
            for key in keys.by_ref() {
                comparison.add(
                    &confirmed_pair(old.as_deref(), &candidate, &key, failing.contains(&key)),
                    detailed,
                );
                if started.elapsed() > BATCH {
                    break;
                }
            }
            (keys, comparison)
        };
        (keys, comparison) = new.call(batch).await;
        progress(total - keys.len(), total);
    }
}

/// A change between the two snapshots, or a stalled machine, can make a sound version look bad
/// once. So whatever would stop the swap must happen twice.
fn confirmed_pair(
    old: Option<&Reconciler>,
    new: &Reconciler,
    key: &Key,
    was_failing: bool,
) -> Pair {
    let pair = || {
        let moment = new.engine.moment();
        let (old_view, new_view) = (old.map(Reconciler::snapshot), new.snapshot());
        Pair {
            old: old
                .zip(old_view)
                .and_then(|(old, view)| decide(&old.program, view, key, moment).ok()),
            new: decide(&new.program, new_view, key, moment).ok(),
            was_failing,
        }
    };
    let first = pair();
    if old.is_some() && first.is_alarming() { pair() } else { first }
}
