//! The engine's view of a real Kubernetes API server, and the Lease that picks one writer.
//!
//! kube supplies the kubeconfig's types and credentials. Requests go through a client of our own,
//! which hands the reply's bytes straight to the object parser and never logs a body.

mod batching;
mod cluster;
mod config;
mod gate;
mod kubeconfig;
mod lease;
mod member;
mod metrics;
mod page;
mod parse_cache;
mod reply;
mod request;
mod session;
mod slots;
mod tls;
mod transport;
mod watch;

pub use batching::batching_delay;
pub use cluster::HttpCluster;
pub use config::load_config;
pub use lease::{Election, LEASE_NAME, Term, leases};
pub use metrics::ClientMetrics;
pub use tls::install_tls_provider;
pub use transport::ClientOptions;
