//! The record of a plugin's saved versions, as a ConfigMap.
//!
//! Records are immutable and numbered, and the highest number counts. A component's chunks are
//! created before the record that names them, and nothing is deleted before the next record
//! exists, so a crash between any two writes leaves a whole record with all its chunks.

use serde_json::{Value, json};

use crate::config_map::name_of;
use crate::{Error, Saved};

pub(crate) const LABEL: &str = "windlass.dev/saved-for";

const FORMAT: u64 = 1;
const RECORD_KEY: &str = "record.json";
const ACTIVE_KEY: &str = "active.yaml";
const PREVIOUS_KEY: &str = "previous.yaml";
const PROVEN_KEY: &str = "proven.yaml";
const STAGED_KEY: &str = "staged.yaml";

/// The number of a plugin's record. Anyone who may edit one ConfigMap can give it the label, so
/// only the name counts.
pub(crate) fn number(plugin: &str, name: &str) -> Option<u64> {
    name.strip_prefix(plugin)?.strip_prefix(".saved.")?.parse().ok()
}

pub(crate) fn to_config_map(namespace: &str, plugin: &str, number: u64, saved: &Saved) -> Value {
    let mut record = json!(saved);
    record["format"] = FORMAT.into();
    let mut data = json!({RECORD_KEY: record.to_string(), ACTIVE_KEY: saved.active.config_text});
    for (key, version) in [(PREVIOUS_KEY, &saved.previous), (PROVEN_KEY, &saved.proven)] {
        if let Some(version) = version {
            data[key] = version.config_text.as_str().into();
        }
    }
    if let Some(staged) = &saved.staged {
        data[STAGED_KEY] = staged.version.config_text.as_str().into();
    }
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "namespace": namespace,
            "name": format!("{plugin}.saved.{number}"),
            "labels": {LABEL: plugin},
        },
        "immutable": true,
        "data": data,
    })
}

pub(crate) fn from_config_map(config_map: &Value) -> Result<Saved, Error> {
    let text = |key: &str| config_map["data"][key].as_str().unwrap_or_default();
    let unreadable = |cause: String| {
        Error::Invalid(format!(
            "the saved versions in ConfigMap {} cannot be read: {cause}; run the Windlass that \
             wrote it, or delete that ConfigMap to start afresh",
            name_of(config_map)
        ))
    };
    let record: Value =
        serde_json::from_str(text(RECORD_KEY)).map_err(|error| unreadable(error.to_string()))?;
    if record["format"] != FORMAT {
        return Err(unreadable(format!(
            "its format is {}, and this version knows only {FORMAT}",
            record["format"]
        )));
    }
    let mut saved: Saved =
        serde_json::from_value(record).map_err(|error| unreadable(error.to_string()))?;
    saved.active.config_text = text(ACTIVE_KEY).to_owned();
    for (key, version) in [(PREVIOUS_KEY, &mut saved.previous), (PROVEN_KEY, &mut saved.proven)] {
        if let Some(version) = version {
            version.config_text = text(key).to_owned();
        }
    }
    if let Some(staged) = &mut saved.staged {
        staged.version.config_text = text(STAGED_KEY).to_owned();
    }
    Ok(saved)
}
