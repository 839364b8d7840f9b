//! A component split over immutable ConfigMaps.
//!
//! Each chunk is named after its content, so writing a new set never disturbs the set in use.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use windlass_model::Digest;

use crate::config_map::{entry, name_of};
use crate::{Error, gzip};

/// A ConfigMap holds 1 MiB, less its keys.
pub(crate) const CHUNK_BYTES: usize = 1000 << 10;

const KEY: &str = "chunk";
const FORMAT_ANNOTATION: &str = "windlass.dev/format";
const FORMAT: &str = "1";

/// Whose chunks they are. Each family is cleaned up by its own writer.
#[derive(Clone, Copy)]
pub(crate) struct Family {
    pub label: &'static str,
    infix: &'static str,
}

pub(crate) const PUSHED: Family = Family { label: "windlass.dev/chunk-of", infix: "chunk" };
pub(crate) const SAVED: Family =
    Family { label: "windlass.dev/saved-chunk-of", infix: "saved-chunk" };

impl Family {
    pub fn split(self, namespace: &str, plugin: &str, zipped: &[u8]) -> Vec<Value> {
        let chunk = |bytes: &[u8]| {
            json!({
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {
                    "namespace": namespace,
                    "name": format!("{plugin}.{}.{}", self.infix, &Digest::of(bytes).hex()[..20]),
                    "labels": {self.label: plugin},
                    "annotations": {FORMAT_ANNOTATION: FORMAT},
                },
                "immutable": true,
                "binaryData": {KEY: BASE64_STANDARD.encode(bytes)},
            })
        };
        zipped.chunks(CHUNK_BYTES).map(chunk).collect()
    }

    /// Anyone who may edit one ConfigMap can give it the label, but not the name.
    pub fn includes(self, plugin: &str, name: &str) -> bool {
        name.starts_with(&format!("{plugin}.{}.", self.infix))
    }
}

pub(crate) fn bytes_of(chunk: &Value) -> Result<Vec<u8>, Error> {
    let name = name_of(chunk);
    let format = chunk["metadata"]["annotations"][FORMAT_ANNOTATION].as_str();
    if let Some(format) = format.filter(|format| *format != FORMAT) {
        return Err(Error::Invalid(format!(
            "the chunk ConfigMap {name} has format {format:?}, which this version of Windlass does \
             not know; upgrade it"
        )));
    }
    entry(chunk, KEY)?.ok_or_else(|| {
        Error::Missing(format!(
            "the ConfigMap {name} has no key `{KEY}`; apply all that `windlass pack` printed"
        ))
    })
}

/// The component in the joined chunks. A set that mixes versions fails here.
pub(crate) fn assemble(joined: Vec<u8>, expected: Digest) -> Result<Vec<u8>, Error> {
    let mismatch = |what: String| {
        Error::Missing(format!("the chunks do not make the component {expected}: {what}"))
    };
    let component = gzip::unpack(joined).map_err(|error| mismatch(error.to_string()))?;
    match Digest::of(&component) {
        found if found == expected => Ok(component),
        found => {
            Err(mismatch(format!("they make {found}; apply all that `windlass pack` printed")))
        }
    }
}
