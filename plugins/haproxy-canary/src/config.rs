//! Renders haproxy.cfg.

use sha2::{Digest, Sha256};

use crate::backends::Backend;
use crate::weights::{Share, server_weights};

pub const TRAFFIC_PORT: u16 = 8080;
pub const HEALTH_PORT: u16 = 8404;
/// Where the original controller's pods had their exporter.
pub const METRICS_PORT: u16 = 9101;
pub const HEALTH_PATH: &str = "/healthz";

/// The most that HAProxy's `roundrobin` handles in one backend.
pub const MAX_SERVERS: usize = 4095;

pub struct Config {
    pub text: String,
    /// SHA-256, in hex. It is on the proxy's pods, so they roll when the text changes and only then.
    pub hash: String,
}

impl Config {
    pub fn render(backends: &[Backend], metrics: bool) -> Self {
        let ipv6 = backends.iter().any(|backend| backend.ipv6);
        let bind = |port| if ipv6 { format!(":::{port} v4v6") } else { format!(":{port}") };
        let (health, traffic, servers) = (bind(HEALTH_PORT), bind(TRAFFIC_PORT), servers(backends));
        let metrics = if metrics { exporter(&bind(METRICS_PORT)) } else { String::new() };
        let text = format!(
            "\
global
  log stdout format raw local0 info
  maxconn 4096
defaults
  mode tcp
  retries 5
  option redispatch 1
  timeout connect 5s
  timeout client 10s
  timeout server 10s
frontend health
  mode http
  bind {health}
  monitor-uri {HEALTH_PATH}
{metrics}frontend in
  bind {traffic}
  log global
  option tcplog
  option dontlognull
  option contstats
  default_backend kanary
backend kanary
  balance roundrobin
{servers}"
        );
        let hash = Sha256::digest(&text).iter().map(|byte| format!("{byte:02x}")).collect();
        Self { text, hash }
    }
}

fn exporter(bind: &str) -> String {
    format!(
        "\
frontend metrics
  mode http
  bind {bind}
  http-request use-service prometheus-exporter if {{ path /metrics }}
"
    )
}

fn servers(backends: &[Backend]) -> String {
    let share = |b: &Backend| Share { percent: b.percent.into(), servers: b.addresses.len() };
    let weights = server_weights(&backends.iter().map(share).collect::<Vec<_>>());
    let mut lines = String::new();
    for (route, (backend, weights)) in backends.iter().zip(weights).enumerate() {
        for (index, (address, weight)) in backend.addresses.iter().zip(weights).enumerate() {
            // The route's index keeps two routes to one Service from sharing names.
            let service = backend.service;
            lines += &format!("  server r{route}-{service}-{index} {address} weight {weight}\n");
        }
    }
    lines
}
