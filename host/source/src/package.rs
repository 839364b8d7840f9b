//! Builds a plugin ConfigMap, and the chunks of a component that does not fit in it.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use serde_json::{Value, json};
use windlass_input as input;
use windlass_model::{Digest, PluginConfig, Signature, Source};

use crate::config_map::{SIGNATURE_KEY, name_of};
use crate::signing::signatures_text;
use crate::{
    Error, MAX_COMPONENT_BYTES, PLUGIN_LABEL, ZIPPED_COMPONENT_KEY, check_plugin_name, chunks, gzip,
};

#[derive(Clone, Copy)]
pub enum Payload<'a> {
    /// A component, unzipped.
    Bytes(&'a [u8]),
    /// A component in a registry.
    Oci(&'a Source),
}

pub struct Package {
    pub config_map: Value,
    /// Apply these first; otherwise the host waits for them.
    pub chunks: Vec<Value>,
}

/// `config_yaml` is kept as written, comments included, unless its `source` has to change.
pub fn package(
    namespace: &str,
    plugin: &str,
    payload: Payload<'_>,
    config_yaml: Option<&str>,
) -> Result<Package, Error> {
    signed_package(namespace, plugin, payload, config_yaml, &[])
}

/// Signatures that came from a registry are left out, as the host finds them there.
pub fn signed_package(
    namespace: &str,
    plugin: &str,
    payload: Payload<'_>,
    config_yaml: Option<&str>,
    signatures: &[Signature],
) -> Result<Package, Error> {
    check_plugin_name(plugin)?;
    let signatures = signatures_text(signatures);
    let config_yaml = config_yaml.unwrap_or_default();
    let mut config_map = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": namespace, "name": plugin, "labels": {PLUGIN_LABEL: "true"}},
    });
    let mut chunks = Vec::new();
    let source = match payload {
        Payload::Oci(source) => Some(source.clone()),
        Payload::Bytes(component) if component.len() > MAX_COMPONENT_BYTES => {
            return Err(gzip::too_large("the component has"));
        }
        Payload::Bytes(component) => {
            let zipped = gzip::gzip(component, Compression::default());
            if zipped.len() + config_yaml.len() + signatures.len() <= chunks::CHUNK_BYTES {
                config_map["binaryData"] =
                    json!({ZIPPED_COMPONENT_KEY: BASE64_STANDARD.encode(zipped)});
                None
            } else {
                chunks = chunks::PUSHED.split(namespace, plugin, &zipped);
                let names = chunks.iter().map(|chunk| name_of(chunk).to_owned()).collect();
                let sha256 = Some(Digest::of(component));
                Some(Source { sha256, chunks: names, ..Source::default() })
            }
        }
    };
    let text =
        with_source(config_yaml, source).map_err(|error| Error::Invalid(error.to_string()))?;
    for (key, text) in [(PluginConfig::FILE, text), (SIGNATURE_KEY, signatures)] {
        if !text.is_empty() {
            config_map["data"][key] = text.into();
        }
    }
    Ok(Package { config_map, chunks })
}

fn with_source(text: &str, source: Option<Source>) -> Result<String, input::Error> {
    if input::config::parse(PluginConfig::FILE, text.as_bytes())?.source == source {
        return Ok(text.to_owned());
    }
    let mut config = input::document(PluginConfig::FILE, text.as_bytes())?.into_value();
    if let Some(keys) = config.as_object_mut() {
        keys.remove("source");
        keys.extend(source.map(|source| ("source".to_owned(), json!(source))));
    }
    Ok(input::to_yaml(&config))
}
