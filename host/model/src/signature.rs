//! A signature of a component, with all that it takes to check it again offline.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Signature {
    /// A Sigstore bundle, or cosign's older kind.
    pub bundle: Value,
    /// What the bundle signs, if that is cosign's "simple signing" claim about a manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<String>,
    /// In a registry it is a manifest that is signed. These lead from it to the component.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<String>,
}

impl Signature {
    /// For one version. A record holds those of up to four, beside their `plugin.yaml`s.
    pub const MAX_COUNT: usize = 8;
    pub const MAX_BYTES: usize = 32 << 10;

    /// One that `cosign sign-blob` made of the component itself.
    pub fn of_blob(bundle: Value) -> Self {
        Self { bundle, payload: None, manifests: Vec::new() }
    }

    pub fn is_of_blob(&self) -> bool {
        self.payload.is_none() && self.manifests.is_empty()
    }

    /// Whether one version may have them all.
    pub fn fit(signatures: &[Self]) -> bool {
        signatures.len() <= Self::MAX_COUNT
            && serde_json::to_vec(signatures).is_ok_and(|json| json.len() <= Self::MAX_BYTES)
    }
}
