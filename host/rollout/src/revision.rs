//! One state of a plugin ConfigMap.

use serde_json::Value;
use windlass_model::status::Observed;
use windlass_model::{Digest, PluginConfig};

/// Changing this annotation of a plugin ConfigMap has the host try its version again.
pub const RETRY_ANNOTATION: &str = "windlass.dev/retry";

#[derive(Debug)]
pub struct Revision {
    pub observed: Observed,
    pub config_map: Value,
    /// `plugin.yaml` and its text, or why it is unreadable.
    pub config: Result<(PluginConfig, String), String>,
    /// Differs whenever the version deserves another try. Labels and annotations that tools churn
    /// do not count, and neither does pausing: nobody pauses a plugin to bring a bad version back.
    pub contents: Digest,
}
