//! The plugin's settings.

use serde::Deserialize;
use windlass_sdk::{Error, Result};

/// The plugin and its settings.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct HaproxyCanary {
    /// The proxy's container image.
    pub(crate) image: String,
    /// Whether HAProxy serves Prometheus metrics.
    pub(crate) metrics: bool,
    /// How long a replaced proxy may go on serving its open connections.
    pub(crate) drain_seconds: u32,
}

impl Default for HaproxyCanary {
    fn default() -> Self {
        Self { image: "haproxy:3.2".into(), metrics: true, drain_seconds: 3600 }
    }
}

impl HaproxyCanary {
    pub(crate) fn check(&self) -> Result {
        if self.image.is_empty() || self.image.contains(char::is_whitespace) {
            return Err(Error::permanent("image must name a container image, such as haproxy:3.2"));
        }
        Ok(())
    }
}
