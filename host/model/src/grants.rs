//! `grants.yaml`: what an administrator decides about a plugin, out of its tenant's reach.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// What an administrator grants to one Windlass plugin, and demands of it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Grants {
    /// Only a component that one of these has signed may run, so with an empty list none may.
    /// Without the key, no signature is needed.
    pub signers: Option<Vec<Signer>>,
}

/// A public key, or else a keyless identity: an issuer, a subject and a trusted root.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Signer {
    /// In PEM, as in `cosign.pub`.
    pub public_key: Option<String>,
    /// The OIDC issuer that vouched for the subject, such as
    /// `https://token.actions.githubusercontent.com`.
    pub issuer: Option<String>,
    /// The email address or URI in the certificate. A final `*` stands for any ending.
    pub subject: Option<String>,
    /// The content of a Sigstore `trusted_root.json`, as text or as a map.
    pub trusted_root: Option<Value>,
}

impl Grants {
    /// The name of the file, and its key in a grants ConfigMap.
    pub const FILE: &str = "grants.yaml";
    pub const MAX_BYTES: usize = 256 << 10;
    /// Each signature is tried against each of them.
    pub const MAX_SIGNERS: usize = 32;

    /// The name of the ConfigMap that holds a plugin's grants.
    pub fn config_map_name(plugin: &str) -> String {
        format!("{plugin}.grants")
    }
}
