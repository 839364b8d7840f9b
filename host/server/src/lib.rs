//! Everything between a plugin ConfigMap and a running plugin.
//!
//! ```text
//! Supervisor ──one task each──► Plugin ──► Trial: load, attach, shadow, verdict
//!                                 ├──► save, switch ──► probation ──► go back
//!                                 └──► Standing ──► Publisher: PluginStatus, Events
//! ```

mod claims;
mod comparison;
mod finalizers;
mod loader;
mod metrics;
mod plugin;
mod probation;
mod publisher;
mod revision;
mod shadow;
mod standing;
mod supervisor;
mod trial;

use std::time::Duration;

use windlass_cluster::{Backoff};

pub use comparison::{Baseline, Change, Comparison, Verdict};
pub use finalizers::Custody;
pub use loader::Loader;
pub use metrics::SwapMetrics;
pub use publisher::plugin_statuses;
pub use revision::RETRY_ANNOTATION;
pub use shadow::{Extent, compare};
pub use supervisor::{Options, Supervisor};

/// Retries of what the cluster can cure. Each costs a few small requests, so they stay frequent.
const RETRY: Backoff =
    Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(5) };
