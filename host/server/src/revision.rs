//! One state of a plugin ConfigMap.

use serde_json::{Value, json};
use windlass_model::status::Observed;
use windlass_model::{Digest, Object, PluginConfig, input};

use windlass_source::{Error as SourceError};

/// Changing this annotation of a plugin ConfigMap has the host try its version again.
pub const RETRY_ANNOTATION: &str = "windlass.dev/retry";

pub(super) struct Revision {
    pub observed: Observed,
    pub config_map: Value,
    /// `plugin.yaml`, and its text.
    pub config: Result<(PluginConfig, String), SourceError>,
    /// Differs whenever the version deserves another try. Labels and annotations that tools churn
    /// do not count, and neither does pausing: nobody pauses a plugin to bring a bad version back.
    pub contents: Digest,
}

impl Revision {
    pub fn of(object: &Object) -> Self {
        let config_map = object.value();
        let mut data = config_map["data"].as_object().cloned().unwrap_or_default();
        let text = data.remove(PluginConfig::FILE).unwrap_or_default();
        let unpaused = without_pause(text.as_str().unwrap_or_default());
        let retry = &config_map["metadata"]["annotations"][RETRY_ANNOTATION];
        Self {
            observed: Observed {
                uid: object.uid.to_string(),
                resource_version: object.resource_version.to_string(),
            },
            contents: Digest::of(
                json!([unpaused, data, config_map["binaryData"], retry]).to_string(),
            ),
            config: windlass_source::config_of(&config_map),
            config_map,
        }
    }

    /// None if `plugin.yaml` is unreadable.
    pub fn paused(&self) -> Option<bool> {
        self.config.as_ref().ok().map(|(config, _)| config.paused)
    }
}

/// What `plugin.yaml` says, apart from `paused`.
fn without_pause(text: &str) -> Value {
    // In JSON, the key has no line of its own.
    if text.trim_start().starts_with('{')
        && let Ok(document) = input::document(PluginConfig::FILE, text.as_bytes())
        && let Value::Object(mut keys) = document.into_value()
    {
        keys.remove("paused");
        return keys.into();
    }
    text.lines().filter(|line| !line.starts_with("paused:")).collect()
}
