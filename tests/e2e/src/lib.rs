//! Fixtures for the tests that run the binary against a real API server.
//!
//! They are synchronous, and panic with what they were doing. Each test target shares one control
//! plane, and each test works in namespaces of its own:
//!
//! ```text
//! let cluster = cluster();
//! let team = cluster.namespace("team");
//! let install = cluster.install("example");
//! let _host = install.host().start();
//! install.push(plugin("workload-fanout"), "fanout", &format!("namespaces: [{team}]"));
//! cluster.objects("v1", "configmaps", &team).wait("a", "its data", |map| map["data"]["k"] == "v");
//! ```

mod audit;
mod balancer;
mod cluster;
mod command;
mod etcd;
mod host;
mod install;
mod loopback;
mod lossy_proxy;
mod members;
mod objects;
mod powerdns;
mod proxy;
mod registry;
mod scratch;
mod service;
mod upstream;
mod variant;
mod wait;
mod webhook;

pub use audit::{AuditEvent, AuditLog, AuditMark};
pub use cluster::{TestCluster, cluster, parse_yaml};
pub use command::{Output, Run, binary, guest, plugin, tool, windlass};
pub use etcd::Etcd;
pub use host::{Host, HostBuilder, Metrics, served_address};
pub use install::Install;
pub use lossy_proxy::LossyProxy;
pub use members::MemberCluster;
pub use objects::{Objects, condition};
pub use powerdns::PowerDns;
pub use proxy::{Proxy, SeenRequest};
pub use registry::Registry;
pub use scratch::{Process, memory_kib, repo, repo_text, scratch_dir, scratch_file};
pub use serde_json::{Value, json};
pub use service::{FakeService, ServiceReply, ServiceRequest};
pub use upstream::{Reply, block_on, http_get};
pub use variant::{padded, variant_of};
pub use wait::{DEADLINE, StopOnDrop, wait_for, wait_until, wait_until_ok};
pub use webhook::{Webhook, WebhookBuilder};
