//! Where components come from and are kept, as the lifecycle needs it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;
use windlass_model::time::Millis;
use windlass_model::{Digest, Key, Manifest, Object, PluginConfig};

use crate::ports::Collection;

#[async_trait]
pub trait Sources: Send + Sync {
    /// The plugin ConfigMaps.
    fn plugins(&self) -> Collection;

    /// The objects that hold every plugin's [`Saved`], and those that hold its chunks.
    fn records_and_chunks(&self) -> [Collection; 2];

    /// Reads a plugin ConfigMap's `plugin.yaml`, and returns it with its text.
    fn config(&self, config_map: &Value) -> Result<(PluginConfig, String), SourceError>;

    /// The component that a plugin ConfigMap holds or points to, verified and unzipped.
    async fn fetch(
        &self,
        config_map: &Value,
        config: &PluginConfig,
    ) -> Result<Arc<[u8]>, SourceError>;

    /// What is saved for each plugin, in one request. None stands for a record that is unreadable.
    async fn all_saved(&self) -> Result<BTreeMap<String, Option<Saved>>, SourceError>;

    async fn saved(&self, plugin: &str) -> Result<Option<Saved>, SourceError>;

    async fn saved_component(
        &self,
        plugin: &str,
        version: &SavedVersion,
    ) -> Result<Arc<[u8]>, SourceError>;

    /// Stores a component, and returns its [`SavedVersion::chunks`]. It lasts until the next
    /// [`Sources::tidy`] unless a [`Sources::save`] names it.
    async fn keep(&self, plugin: &str, component: Arc<[u8]>) -> Result<Vec<String>, SourceError>;

    /// Creates a chunk again that has been deleted.
    async fn put_back(&self, chunk: &Object) -> Result<(), SourceError>;

    /// Replaces what is saved, in one atomic write.
    async fn save(&self, plugin: &str, saved: &Saved) -> Result<(), SourceError>;

    /// Deletes whatever the last [`Sources::save`] does not need.
    async fn tidy(&self, plugin: &str) -> Result<(), SourceError>;

    /// Deletes everything that is saved for the plugin.
    async fn forget(&self, plugin: &str) -> Result<(), SourceError>;
}

/// Each text gives the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SourceError {
    /// Only other content can mend it.
    #[error("{0}")]
    Invalid(String),
    /// Something that it points to is absent or wrong, but may yet be written.
    #[error("{0}")]
    Missing(String),
    /// The API server or the registry did not answer, or refused.
    #[error("{0}")]
    Unavailable(String),
}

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
    pub fn config(&self) -> Result<PluginConfig, SourceError> {
        PluginConfig::parse("the saved plugin.yaml", self.config_text.as_bytes())
            .map_err(|error| SourceError::Invalid(error.to_string()))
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
