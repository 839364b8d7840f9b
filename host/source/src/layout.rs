//! Where an OCI manifest names its component.

use serde_json::Value;
use windlass_model::Digest;

pub(crate) const LAYER_MEDIA_TYPE: &str = "application/wasm";
const OLDER_LAYER_MEDIA_TYPE: &str = "application/vnd.wasm.content.layer.v1+wasm";

pub(crate) fn digest_of(descriptor: &Value) -> Option<Digest> {
    descriptor["digest"].as_str()?.parse().ok()
}

pub(crate) fn wasm_layer(manifest: &Value) -> Option<Digest> {
    let is_wasm = |layer: &&Value| {
        layer["mediaType"] == LAYER_MEDIA_TYPE || layer["mediaType"] == OLDER_LAYER_MEDIA_TYPE
    };
    match manifest["layers"].as_array()?.iter().filter(is_wasm).collect::<Vec<_>>()[..] {
        [layer] => digest_of(layer),
        _ => None,
    }
}
