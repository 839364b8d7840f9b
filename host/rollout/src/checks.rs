//! What a version must meet before it takes over, given what the leader has found out.

use windlass_model::status::Phase;
use windlass_model::{Digest, PluginConfig};

use crate::{Baseline, Retry, Saved, Verdict, VersionError};

pub fn check_host_namespace(config: &PluginConfig, host: &str) -> Result<(), VersionError> {
    if config.namespaces.iter().flatten().all(|namespace| namespace != host) {
        return Ok(());
    }
    let message = format!(
        "plugin.yaml: no plugin may use the host's own namespace {host}; take it out of `namespaces`"
    );
    Err(VersionError::rejected("InvalidConfig", message))
}

/// What the shadow compares `version` with, or None if it needs no shadow. `has_left_marks` is
/// whether objects show that the plugin has run before; it counts only if no version is active.
pub fn shadow_baseline(
    version: Digest,
    config: &PluginConfig,
    record: Option<&Saved>,
    active_is_callable: bool,
    has_left_marks: bool,
) -> Option<Baseline> {
    // A removed plugin's record lasts while objects hold its finalizer.
    let ran_last = record.is_some_and(|record| record.active.digest == version);
    match record.filter(|record| !record.removed) {
        _ if active_is_callable => Some(Baseline::Compared),
        // Its saved copy was lost, but it is the last good version itself.
        Some(_) if ran_last => None,
        Some(_) => Some(Baseline::Unavailable),
        None if has_left_marks && !ran_last => Some(Baseline::Forgotten),
        None => config.rollout.has_limits().then_some(Baseline::FirstInstall),
    }
}

pub fn check_shadow(version: Digest, verdict: Verdict) -> Result<(), VersionError> {
    match verdict {
        Verdict::Pass => Ok(()),
        Verdict::Reject(message) => Err(VersionError::rejected("ShadowFailed", message).then(
            "correct the plugin and push it again; `windlass record` and `windlass replay` \
             reproduce the failure on your machine",
        )),
        Verdict::Hold(message) => {
            let held = VersionError::new(Phase::Held, Retry::AfterEdit, "NeedsApproval", message);
            Err(held.then(format!(
                "review the changes with `windlass diff`; to let them through, push again with \
                 `--approve {version}`, or give that digest as `approve` under `rollout` in \
                 plugin.yaml"
            )))
        }
    }
}
