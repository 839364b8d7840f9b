//! The stored record of which version is active. The leader writes it, and replicas follow it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use windlass_model::time::Millis;
use windlass_model::{
    Digest, Manifest, PluginConfig, PrimaryKey, Reach, Selector, Signature, StageKeys,
};

/// How many failing primaries a record lists, at up to 340 bytes each. After a restart the others
/// are excused only if the previous version still fails on them.
const SAVED_EXCUSES: usize = 500;

pub(crate) fn saved_excuses(excused: impl IntoIterator<Item = PrimaryKey>) -> Vec<PrimaryKey> {
    excused.into_iter().take(SAVED_EXCUSES).collect()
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
    /// A newer version that has some of the keys. A host that knows no stages runs `active` on all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staged: Option<Staged>,
    /// The last readable `paused`, so that a broken `plugin.yaml` does not resume the plugin.
    #[serde(default)]
    pub paused: bool,
    /// The ConfigMap is gone, and this record remains only to count finalizer holders.
    #[serde(default)]
    pub removed: bool,
    /// Present until the active version has passed its probation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probation: Option<Probation>,
    /// The last failed probation or stage, until the ConfigMap changes.
    #[serde(rename = "setback", default, skip_serializing_if = "Option::is_none")]
    pub failed_probation: Option<FailedProbation>,
    /// Listed namespaces that held nothing when the plugin lost its rights in them. A later host
    /// has no other way to tell a deleted namespace from a forbidden one.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub empty_namespaces: BTreeSet<SmolStr>,
}

impl Saved {
    pub fn of(active: SavedVersion) -> Self {
        Self {
            active,
            previous: None,
            proven: None,
            staged: None,
            paused: false,
            removed: false,
            probation: None,
            failed_probation: None,
            empty_namespaces: BTreeSet::new(),
        }
    }

    /// Every version that the record names, newest first.
    pub fn versions(&self) -> impl Iterator<Item = &SavedVersion> {
        self.running().chain(&self.previous).chain(&self.proven)
    }

    /// The versions that have keys, newest first.
    pub fn running(&self) -> impl Iterator<Item = &SavedVersion> {
        self.staged.iter().map(|staged| &staged.version).chain([&self.active])
    }

    pub fn newest_mut(&mut self) -> &mut SavedVersion {
        self.staged.as_mut().map_or(&mut self.active, |staged| &mut staged.version)
    }

    /// Gives the signatures to each version of this component that lacks any of them.
    pub(crate) fn sign(&mut self, component: Digest, signatures: &[Signature]) {
        let staged = self.staged.iter_mut().map(|staged| &mut staged.version);
        let versions = staged.chain([&mut self.active]).chain(&mut self.previous);
        for version in versions.chain(&mut self.proven).filter(|it| it.component == component) {
            if signatures.iter().any(|signature| !version.signatures.contains(signature)) {
                version.signatures = signatures.to_vec();
            }
        }
    }

    pub fn version_for(&self, key: &PrimaryKey) -> &SavedVersion {
        let staged = self.staged.as_ref().filter(|staged| staged.keys.contains(key));
        staged.map_or(&self.active, |staged| &staged.version)
    }

    pub(crate) fn last_proven(&self) -> Option<&SavedVersion> {
        self.proven.as_ref().or(self.previous.as_ref())
    }

    /// Keeps the way back to `before`, for a probation of `seconds`.
    pub(crate) fn succeed(
        &mut self,
        before: &Self,
        seconds: u32,
        contents: Digest,
        excused: BTreeSet<PrimaryKey>,
    ) {
        self.previous = Some(before.active.clone());
        if seconds > 0 {
            self.probation = Some(Probation { seconds, contents, excused: saved_excuses(excused) });
            self.proven = before.probation.as_ref().and(before.last_proven()).cloned();
        }
    }

    /// Returns None if there is no probation.
    pub(crate) fn fail_probation(
        &mut self,
        cause: String,
        way_back: Result<Box<SavedVersion>, String>,
        now: Millis,
    ) -> Option<FailedProbation> {
        let (version, contents) = (self.active.digest, self.probation.take()?.contents);
        let kept_because = way_back.as_ref().err().cloned();
        self.failed_probation =
            Some(FailedProbation { version, contents, cause, kept_because, stage: None });
        if let Ok(version) = way_back {
            self.previous = self.proven.take().filter(|proven| *proven != *version);
            self.active = SavedVersion { since: now, ..*version };
        }
        self.failed_probation.clone()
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<Selector>,
    /// Of its component. They are no part of the version, and are checked whenever it is loaded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signatures: Vec<Signature>,
    /// When it took over.
    pub since: Millis,
    /// Its `plugin.yaml`, which is stored beside the record rather than in it.
    #[serde(skip)]
    pub config_text: String,
}

impl SavedVersion {
    pub fn reach(&self, host_namespace: &str) -> Reach {
        Reach::new(host_namespace, self.namespaces.as_deref())
            .selecting(self.namespace_selector.clone())
    }

    pub fn config(&self) -> Result<PluginConfig, String> {
        windlass_input::config::parse("the saved plugin.yaml", self.config_text.as_bytes())
            .map_err(|error| error.to_string())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Staged {
    pub version: SavedVersion,
    /// The fingerprint of the ConfigMap contents that brought the version.
    pub contents: Digest,
    /// The stage under way, counted from 1, and when it began.
    pub stage: usize,
    pub since: Millis,
    pub keys: StageKeys,
    /// What was healthy when the stage began, as [`crate::Survey`] names it.
    pub healthy: BTreeSet<u32>,
    /// Primaries that were failing before the first stage.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excused: Vec<PrimaryKey>,
    /// It has failed or been superseded, and stays only while objects hold a finalizer that the
    /// active version would not release.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Probation {
    pub seconds: u32,
    /// The fingerprint of the ConfigMap contents that brought the version.
    pub contents: Digest,
    /// Primaries that were failing before the swap.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excused: Vec<PrimaryKey>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FailedProbation {
    pub version: Digest,
    /// The fingerprint of the ConfigMap contents that brought the version.
    pub contents: Digest,
    /// Which object failed, and how.
    pub cause: String,
    /// Why the version was left running, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_because: Option<String>,
    /// The stage that failed, if it never got as far as its probation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<usize>,
}
