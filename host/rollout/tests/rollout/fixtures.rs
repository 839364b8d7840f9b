//! Versions that are known by a word, and the events that bring them.

use std::sync::Arc;

use windlass_model::status::{Observed, Phase};
use windlass_model::{Digest, PluginConfig};
use windlass_rollout::{Candidate, Event, Retry, Revision, SavedVersion, VersionError};

pub const PROBATION_SECONDS: u32 = 60;

pub fn config(text: &str) -> PluginConfig {
    serde_json::from_str(text).unwrap()
}

/// `paused` is None for a `plugin.yaml` that cannot be read.
pub fn revision(word: &str, paused: Option<bool>) -> Arc<Revision> {
    let config = paused.map(|paused| (PluginConfig { paused, ..config("{}") }, String::new()));
    Arc::new(Revision {
        observed: Observed { uid: "1".into(), resource_version: "1".into() },
        config_map: Default::default(),
        config: config.ok_or_else(|| "unreadable".to_owned()),
        contents: Digest::of(word),
    })
}

pub fn version(word: &str) -> SavedVersion {
    let manifest = serde_json::json!({"name": "sample", "version": word});
    SavedVersion {
        namespace_selector: None,
        digest: Digest::of(word),
        component: Digest::of(word),
        chunks: vec![word.to_owned()],
        manifest: serde_json::from_value(manifest).unwrap(),
        namespaces: None,
        signatures: Vec::new(),
        since: 0,
        config_text: String::new(),
    }
}

pub fn word_of(version: &SavedVersion) -> &str {
    &version.chunks[0]
}

pub fn passed(word: &str) -> Event {
    Event::Passed(Box::new(Candidate {
        version: version(word),
        probation_seconds: PROBATION_SECONDS,
        excused: Default::default(),
        empty_namespaces: Default::default(),
        staging: None,
    }))
}

pub fn outage() -> VersionError {
    VersionError::blocked(Retry::AfterOutage, "Unreachable", "no answer")
}

pub fn rejection() -> VersionError {
    VersionError::rejected("ShadowFailed", "it traps")
}

pub fn hold() -> VersionError {
    VersionError::new(Phase::Held, Retry::AfterEdit, "NeedsApproval", "it deletes")
}
