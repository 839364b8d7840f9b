//! What the client measures, under client-go's names where it has one.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

const SECONDS: [f64; 10] = [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 30.0];

#[derive(Clone, Debug)]
pub struct ClientMetrics {
    host: String,
    requests: Family<[(&'static str, String); 2], Counter>,
    durations: Family<[(&'static str, &'static str); 1], Histogram>,
    pub(crate) silent_watches: Counter,
}

impl ClientMetrics {
    pub(crate) fn new(host: String) -> Self {
        Self {
            host,
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            silent_watches: Counter::default(),
        }
    }

    pub fn register(&self, registry: &mut Registry) {
        let help = "Watches given up because the server had gone silent";
        registry.register("windlass_silent_watches", help, self.silent_watches.clone());
        let registry = registry.sub_registry_with_label(("host".into(), self.host.clone().into()));
        let help = "Requests to the API server";
        registry.register("rest_client_requests", help, self.requests.clone());
        let help = "Time until the API server's reply began";
        registry.register("rest_client_request_duration_seconds", help, self.durations.clone());
    }

    /// `code` is zero if there was no reply.
    pub(crate) fn record(&self, method: &'static str, code: u16, duration: Duration) {
        let code = if code == 0 { "<error>".into() } else { code.to_string() };
        self.requests.get_or_create(&[("code", code), ("method", method.into())]).inc();
        self.durations.get_or_create(&[("verb", method)]).observe(duration.as_secs_f64());
    }
}
