//! Reads a plugin ConfigMap as a rollout sees it.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_input as input;
use windlass_model::status::Observed;
use windlass_model::{Digest, Object, PluginConfig};
use windlass_rollout::{RETRY_ANNOTATION, Revision};

pub(super) fn of(object: &Object) -> Arc<Revision> {
    let config_map = object.value();
    let mut data = config_map["data"].as_object().cloned().unwrap_or_default();
    let text = data.remove(PluginConfig::FILE).unwrap_or_default();
    let unpaused = without_pause(text.as_str().unwrap_or_default());
    let retry = &config_map["metadata"]["annotations"][RETRY_ANNOTATION];
    Arc::new(Revision {
        observed: Observed {
            uid: object.uid.to_string(),
            resource_version: object.resource_version.to_string(),
        },
        // Records store it, so what goes into it must not change.
        contents: Digest::of(json!([unpaused, data, config_map["binaryData"], retry]).to_string()),
        config: windlass_source::config_of(&config_map).map_err(|error| error.to_string()),
        config_map,
    })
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
