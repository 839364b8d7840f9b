//! A schedule's state, as statuses and metrics show it.

use super::Schedule;
use crate::metrics::{KindSample, PluginMetrics, Sample};
use windlass_cluster::Health;
use windlass_model::{Report, Throttled};

impl Schedule {
    pub fn report(&self) -> Report {
        Report {
            pending: self.queue.depth() + self.queue.running(),
            failing: self.failing.values().cloned().collect(),
            throttled: self
                .throttled
                .iter()
                .map(|(key, target)| Throttled { key: key.clone(), target: target.clone() })
                .collect(),
            problem: self.availability.problem.clone(),
            partial: self.availability.partial(),
            paused: self.paused,
        }
    }

    pub fn sample(
        &self,
        counted: PluginMetrics,
        dropped_events: u64,
        waiting_for_memory: usize,
    ) -> Sample {
        let (program, now) = (&self.reconciler.program, self.now());
        let kinds = program.manifest.kinds().enumerate().map(|(index, used)| {
            let watches = self.reconciler.watches_of(index);
            KindSample {
                resource: used.resource().qualified(),
                healthy: watches.iter().all(|watch| watch.health() == Health::Current),
                objects: watches.iter().map(|watch| watch.store().len()).sum(),
            }
        });
        Sample {
            plugin: program.name.to_string(),
            counted,
            dropped_events,
            waiting_for_memory,
            concurrency: program.limits.concurrency,
            depth: self.queue.depth(),
            additions: self.queue.additions(),
            running_seconds: self
                .queue
                .running_since()
                .map(|since| now.saturating_sub(since) as f64 / 1000.0)
                .collect(),
            failing: self.failing.len(),
            throttled: self.throttled.len(),
            blocked: self.availability.problem.is_some(),
            kinds: kinds.collect(),
        }
    }
}
