//! What all plugins share: the cluster, the clock and the watches.

use crate::Metrics;
use std::sync::Arc;
use windlass_cluster::{Clock, Cluster, Watches};
use windlass_model::{MemoryBudget, Moment};

pub struct Engine {
    /// As the host's own account.
    pub cluster: Arc<dyn Cluster>,
    pub clock: Arc<dyn Clock>,
    pub metrics: Arc<Metrics>,
    pub memory: MemoryBudget,
    /// This host's name in the Events that it reports.
    pub instance: String,
    pub watches: Watches,
}

impl Engine {
    pub fn new(cluster: Arc<dyn Cluster>, clock: Arc<dyn Clock>) -> Arc<Self> {
        Self::with(cluster, clock, Arc::default(), MemoryBudget::default(), "windlass")
    }

    /// An engine that uses metrics and a memory budget which outlive it, under the name `instance`.
    pub fn with(
        cluster: Arc<dyn Cluster>,
        clock: Arc<dyn Clock>,
        metrics: Arc<Metrics>,
        memory: MemoryBudget,
        instance: &str,
    ) -> Arc<Self> {
        Arc::new(Self {
            watches: Watches::new(clock.clone(), memory.clone(), metrics.watches.clone()),
            cluster,
            clock,
            metrics,
            memory,
            instance: instance.into(),
        })
    }

    /// The time and a fresh seed, for one call.
    pub fn moment(&self) -> Moment {
        Moment { now: self.clock.now(), seed: self.clock.seed() }
    }
}
