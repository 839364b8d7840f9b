//! The stored record of which version is active. The leader writes it, and replicas follow it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use windlass_model::time::Millis;
use windlass_model::{Digest, Key, Manifest, PluginConfig};

/// All that the host must remember about a plugin across a restart. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    pub active: SavedVersion,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<SavedVersion>,
    /// During a probation, the last version that was past its own, if `previous` was not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proven: Option<SavedVersion>,
    /// The last readable `paused`, so that a broken `plugin.yaml` does not resume the plugin.
    #[serde(default)]
    pub paused: bool,
    /// The ConfigMap is gone, and this record remains only to count finalizer holders.
    #[serde(default)]
    pub removed: bool,
    /// Present until the active version has passed its probation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probation: Option<Probation>,
    /// The last failed probation, until the ConfigMap changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setback: Option<Setback>,
    /// Listed namespaces that held nothing when the plugin lost its rights in them. A later host
    /// has no other way to tell a deleted namespace from a forbidden one.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub empty_namespaces: BTreeSet<SmolStr>,
}

impl Saved {
    /// Every version that the record names, newest first.
    pub fn versions(&self) -> impl Iterator<Item = &SavedVersion> {
        [&self.active].into_iter().chain(&self.previous).chain(&self.proven)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedVersion {
    /// Of the component together with its settings and namespaces.
    pub digest: Digest,
    pub component: Digest,
    /// The ConfigMaps that hold the component, in order. None if the version's record was lost,
    /// and all that is known of it comes from the `PluginStatus`.
    pub chunks: Vec<String>,
    pub manifest: Manifest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
    /// When it took over.
    pub since: Millis,
    /// Its `plugin.yaml`, which is stored beside the record rather than in it.
    #[serde(skip)]
    pub config_text: String,
}

impl SavedVersion {
    pub fn config(&self) -> Result<PluginConfig, String> {
        PluginConfig::parse("the saved plugin.yaml", self.config_text.as_bytes())
            .map_err(|error| error.to_string())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Probation {
    pub seconds: u32,
    /// The fingerprint of the ConfigMap contents that brought the version.
    pub contents: Digest,
    /// Primaries that were failing before the swap.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excused: Vec<Key>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setback {
    pub version: Digest,
    /// The fingerprint of the ConfigMap contents that brought the version.
    pub contents: Digest,
    /// Which object failed, and how.
    pub cause: String,
    /// Why the version was left running, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_because: Option<String>,
}
