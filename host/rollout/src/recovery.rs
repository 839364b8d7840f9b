//! What a `PluginStatus` still tells of a plugin whose record is lost.

use windlass_model::status::{Phase, PluginStatus};
use windlass_model::time;

use crate::{FailedProbation, Revision, Saved, SavedVersion};

/// It has no component, so any other version is judged as the successor of one that cannot be
/// called.
pub fn record_from_status(status: &PluginStatus, revision: &Revision) -> Option<Saved> {
    let rolled_back = status.phase == Phase::RolledBack && status.is_about(&revision.config_map);
    let failed = status.rejected.as_ref().filter(|_| rolled_back).and_then(|it| it.parse().ok());
    let failed_probation = failed.map(|version| FailedProbation {
        version,
        contents: revision.contents,
        cause: "it failed a stage or its probation".into(),
        kept_because: None,
        stage: None,
    });
    Some(Saved { failed_probation, ..Saved::of(active_version_in(status)?) })
}

pub fn active_version_in(status: &PluginStatus) -> Option<SavedVersion> {
    let active = status.active.as_ref()?;
    Some(SavedVersion {
        digest: active.digest.parse().ok()?,
        component: active.component.parse().ok()?,
        chunks: Vec::new(),
        manifest: serde_json::from_value(active.manifest.clone()).ok()?,
        namespaces: Some(active.namespaces.clone()).filter(|names| !names.is_empty()),
        namespace_selector: active
            .namespace_selector
            .as_deref()
            .map(str::parse)
            .transpose()
            .ok()?,
        signatures: Vec::new(),
        since: time::parse(&active.since)?,
        config_text: String::new(),
    })
}
