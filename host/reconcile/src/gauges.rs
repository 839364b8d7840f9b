//! The gauges of a plugin's primaries, each as its last plan had them.

use std::collections::BTreeMap;
use std::sync::Arc;
use windlass_model::{Decision, Gauge, PrimaryKey};

/// For one plugin: five for each of ten thousand primaries.
const MAX_SERIES: usize = 50_000;
const MAX_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Gauges {
    kept: BTreeMap<PrimaryKey, Arc<[Gauge]>>,
    /// How many each primary has that found no room.
    dropped: BTreeMap<PrimaryKey, usize>,
    series: usize,
    bytes: usize,
}

fn bytes(gauges: &[Gauge]) -> usize {
    gauges.iter().map(Gauge::size).sum()
}

impl Gauges {
    /// A call that fails leaves the last values standing.
    pub fn record(&mut self, decision: &Decision) {
        let Ok(plan) = &decision.outcome else { return };
        let was_full = !self.dropped.is_empty();
        self.forget(&decision.key);
        if plan.gauges.is_empty() {
            return;
        }
        let gauges = decision.masked_gauges();
        if self.series + gauges.len() > MAX_SERIES || self.bytes + bytes(&gauges) > MAX_BYTES {
            if !was_full {
                tracing::warn!("the plugin's gauges exceed {MAX_SERIES} series; dropping the rest");
            }
            self.dropped.insert(decision.key.clone(), gauges.len());
            return;
        }
        (self.series, self.bytes) = (self.series + gauges.len(), self.bytes + bytes(&gauges));
        self.kept.insert(decision.key.clone(), gauges.into());
    }

    pub fn forget(&mut self, key: &PrimaryKey) {
        self.dropped.remove(key);
        if let Some(gauges) = self.kept.remove(key) {
            (self.series, self.bytes) = (self.series - gauges.len(), self.bytes - bytes(&gauges));
        }
    }

    pub fn dropped(&self) -> usize {
        self.dropped.values().sum()
    }

    pub fn all(&self) -> Vec<(PrimaryKey, Arc<[Gauge]>)> {
        self.kept.iter().map(|(key, gauges)| (key.clone(), gauges.clone())).collect()
    }
}
