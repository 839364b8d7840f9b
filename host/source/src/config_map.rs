//! Reads the keys of a plugin ConfigMap.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use windlass_input as input;
use windlass_model::PluginConfig;
use windlass_model::names::is_dns_subdomain;

use crate::Error;

/// The label, with the value `true`, that makes a ConfigMap a plugin.
pub const PLUGIN_LABEL: &str = "windlass.dev/plugin";
pub const COMPONENT_KEY: &str = "plugin.wasm";
pub const ZIPPED_COMPONENT_KEY: &str = "plugin.wasm.gz";
pub(crate) const SIGNATURE_KEY: &str = "plugin.sig";

pub fn is_plugin(config_map: &Value) -> bool {
    config_map["metadata"]["labels"][PLUGIN_LABEL] == "true"
}

/// A plugin's name is also a label's value, hence the length.
pub fn check_plugin_name(name: &str) -> Result<(), Error> {
    if name.len() <= 63 && is_dns_subdomain(name) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{name:?} cannot name a plugin; use at most 63 lower-case letters, digits, `-` and `.`, \
         with a letter or digit at each end"
    )))
}

pub(crate) fn name_of(config_map: &Value) -> &str {
    config_map["metadata"]["name"].as_str().unwrap_or_default()
}

/// The bytes under a key. kubectl files text under `data` and all else under `binaryData`.
pub(crate) fn entry(config_map: &Value, key: &str) -> Result<Option<Vec<u8>>, Error> {
    let Some(encoded) = config_map["binaryData"][key].as_str() else {
        return Ok(config_map["data"][key].as_str().map(Vec::from));
    };
    BASE64_STANDARD.decode(encoded).map(Some).map_err(|error| {
        Error::Invalid(format!(
            "the key {key} of ConfigMap {} is not base64 ({error}); write it again",
            name_of(config_map)
        ))
    })
}

/// The `plugin.yaml` of a plugin ConfigMap, and its text. Without one, the defaults.
pub fn config_of(config_map: &Value) -> Result<(PluginConfig, String), Error> {
    check_plugin_name(name_of(config_map))?;
    input::config::parse_with_text(PluginConfig::FILE, config_bytes(config_map)?)
        .map_err(|error| Error::Invalid(error.to_string()))
}

/// Its `plugin.yaml` as it was written; empty if it has none.
pub fn config_bytes(config_map: &Value) -> Result<Vec<u8>, Error> {
    match entry(config_map, PluginConfig::FILE)? {
        Some(bytes) => Ok(bytes),
        // Were a misnamed file ignored, the plugin would run in every namespace.
        None => match key_ending(config_map, &[".yaml", ".yml", ".json"]) {
            Some(key) => Err(misnamed(key, PluginConfig::FILE)),
            None => Ok(Vec::new()),
        },
    }
}

/// Says where in its `plugin.yaml` the setting is that the plugin refuses for this reason.
pub fn settings_refusal(config_map: &Value, reason: &str) -> input::Error {
    let bytes = config_bytes(config_map).unwrap_or_default();
    input::config::refusal(PluginConfig::FILE, &bytes, reason)
}

/// The key that holds the component, after checking that it has exactly one home. None means
/// that `source` points to it.
pub(crate) fn component_key(
    config_map: &Value,
    config: &PluginConfig,
) -> Result<Option<&'static str>, Error> {
    let mut present = [COMPONENT_KEY, ZIPPED_COMPONENT_KEY]
        .into_iter()
        .filter(|key| keys(config_map).any(|found| found == *key));
    let both = |first, second| {
        Err(Error::Invalid(format!(
            "the ConfigMap has both {first} and {second}; remove the one that is out of date"
        )))
    };
    match (present.next(), present.next(), &config.source) {
        (Some(first), Some(second), _) => both(first, second),
        (Some(key), None, Some(_)) => both(key, "a `source` in plugin.yaml"),
        (None, _, None) => Err(match key_ending(config_map, &[".wasm", ".gz"]) {
            Some(key) if key.ends_with(".gz") => misnamed(key, ZIPPED_COMPONENT_KEY),
            Some(key) => misnamed(key, COMPONENT_KEY),
            None => Error::Invalid(format!(
                "the ConfigMap holds no component; add the key {COMPONENT_KEY} or \
                 {ZIPPED_COMPONENT_KEY}, or a `source` in plugin.yaml"
            )),
        }),
        (key, ..) => Ok(key),
    }
}

pub(crate) fn keys(config_map: &Value) -> impl Iterator<Item = &str> {
    let maps = ["data", "binaryData"].into_iter().filter_map(|field| config_map[field].as_object());
    maps.flat_map(|map| map.keys()).map(String::as_str)
}

fn key_ending<'a>(config_map: &'a Value, endings: &[&str]) -> Option<&'a str> {
    keys(config_map)
        .find(|key| endings.iter().any(|ending| key.to_ascii_lowercase().ends_with(ending)))
}

pub(crate) fn misnamed(found: &str, expected: &str) -> Error {
    Error::Invalid(format!(
        "the ConfigMap has the key {found}, but the host reads only {expected}; rename it, as in \
         `--from-file={expected}={found}`"
    ))
}
