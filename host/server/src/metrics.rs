//! Metrics about swaps, and about where each plugin stands.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use windlass_model::status::{PAUSED, PluginStatus, READY};
use windlass_model::time;
use windlass_rollout::SwapResult;

type Labels = Vec<(&'static str, String)>;

const RESULTS: [&str; 4] = ["activated", "rejected", "held", "rolled_back"];

#[derive(Clone)]
pub struct SwapMetrics {
    swaps: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
    ready: Family<Labels, Gauge>,
    up_to_date: Family<Labels, Gauge>,
    paused: Family<Labels, Gauge>,
    stage: Family<Labels, Gauge>,
    stage_ends: Family<Labels, Gauge>,
}

impl Default for SwapMetrics {
    fn default() -> Self {
        Self {
            swaps: Family::default(),
            // From 50 ms, a change of settings, to seven minutes.
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.05, 2.0, 14))
            }),
            ready: Family::default(),
            up_to_date: Family::default(),
            paused: Family::default(),
            stage: Family::default(),
            stage_ends: Family::default(),
        }
    }
}

impl SwapMetrics {
    pub fn register(&self, registry: &mut Registry) {
        registry.register(
            "windlass_swaps",
            "Verdicts on new versions, by result",
            self.swaps.clone(),
        );
        registry.register(
            "windlass_swap_duration_seconds",
            "From seeing an edit until its version is active",
            self.seconds.clone(),
        );
        registry.register(
            "windlass_plugin_ready",
            "1 while a version is reconciling",
            self.ready.clone(),
        );
        registry.register(
            "windlass_plugin_up_to_date",
            "1 while the active version is the one in the ConfigMap",
            self.up_to_date.clone(),
        );
        registry.register(
            "windlass_plugin_paused",
            "1 while the plugin is paused",
            self.paused.clone(),
        );
        registry.register(
            "windlass_plugin_stage",
            "The stage that a new version is in, or 0",
            self.stage.clone(),
        );
        registry.register(
            "windlass_plugin_stage_end_timestamp_seconds",
            "When that stage's time is up, or 0 if its clock is not running",
            self.stage_ends.clone(),
        );
    }

    pub(super) fn of(&self, plugin: &str) -> PluginSeries {
        let series =
            PluginSeries { all: self.clone(), plugin: vec![("plugin", plugin.to_owned())] };
        // Counters start at zero, so that a rate sees the first increase.
        RESULTS.iter().for_each(|result| drop(self.swaps.get_or_create(&series.with(result))));
        series
    }
}

/// One plugin's series, which go when this does.
pub(super) struct PluginSeries {
    all: SwapMetrics,
    plugin: Labels,
}

impl PluginSeries {
    fn with(&self, result: &str) -> Labels {
        [self.plugin.clone(), vec![("result", result.to_owned())]].concat()
    }

    pub fn count(&self, result: SwapResult) {
        let [activated, rejected, held, rolled_back] = RESULTS;
        let result = match result {
            SwapResult::Activated(after) => {
                self.all.seconds.get_or_create(&self.plugin).observe(after.as_secs_f64());
                activated
            }
            SwapResult::Rejected => rejected,
            SwapResult::Held => held,
            SwapResult::RolledBack => rolled_back,
        };
        self.all.swaps.get_or_create(&self.with(result)).inc();
    }

    pub fn show(&self, status: &PluginStatus) {
        let paused = status.condition(READY).is_some_and(|ready| ready.reason == PAUSED);
        let stage = status.stage.as_ref();
        let ends = stage.and_then(|stage| time::parse(stage.ends.as_ref()?));
        let values = [
            status.is_ready().into(),
            status.is_up_to_date().into(),
            paused.into(),
            stage.map_or(0, |stage| stage.number as i64),
            ends.map_or(0, |millis| millis as i64 / 1000),
        ];
        for (gauge, value) in self.gauges().into_iter().zip(values) {
            gauge.get_or_create(&self.plugin).set(value);
        }
    }

    fn gauges(&self) -> [&Family<Labels, Gauge>; 5] {
        let SwapMetrics { ready, up_to_date, paused, stage, stage_ends, .. } = &self.all;
        [ready, up_to_date, paused, stage, stage_ends]
    }
}

impl Drop for PluginSeries {
    fn drop(&mut self) {
        for result in RESULTS {
            self.all.swaps.remove(&self.with(result));
        }
        self.all.seconds.remove(&self.plugin);
        for gauge in self.gauges() {
            gauge.remove(&self.plugin);
        }
    }
}
