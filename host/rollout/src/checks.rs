//! What a version must meet before it takes over, given what the leader has found out.

use windlass_model::status::Phase;
use windlass_model::{Digest, KindUse, Manifest, PluginConfig, Serialization};

use crate::claim::same_objects;
use crate::{Baseline, ROLLBACK_ANNOTATION, Retry, Revision, Saved, Verdict, VersionError};

pub fn check_host_namespace(config: &PluginConfig, host: &str) -> Result<(), VersionError> {
    if config.namespaces.iter().flatten().all(|namespace| namespace != host) {
        return Ok(());
    }
    let message = format!(
        "plugin.yaml: no plugin may use the host's own namespace {host}; take it out of `namespaces`"
    );
    Err(VersionError::rejected("InvalidConfig", message))
}

/// The scope by which the stages divide the keys, or None if `version` is to take them all at once.
pub fn check_stages(
    version: Digest,
    manifest: &Manifest,
    revision: &Revision,
    record: Option<&Saved>,
    active_is_callable: bool,
) -> Result<Option<Serialization>, VersionError> {
    let Some(rollout) = revision.rollout().filter(|rollout| !rollout.stages.is_empty()) else {
        return Ok(None);
    };
    let record = record.filter(|record| !record.removed);
    if let Some(Saved { active, previous: Some(previous), .. }) = record
        && previous.digest == version
        && revision.is_marked(ROLLBACK_ANNOTATION, active.since)
    {
        return Ok(None);
    }
    let active = record.map_or(manifest, |record| &record.active.manifest);
    let serialize = manifest.serialize.max(active.serialize);
    let has_all = |ones: &[KindUse], others: &[KindUse]| {
        others.iter().all(|other| ones.iter().any(|one| same_objects(one, other)))
    };
    let obstacle = match (manifest.primaries(), active.primaries(), serialize) {
        ([], ..) | (_, [], _) => Some("a version with no primary has just one key"),
        (new, old, _) if !has_all(new, old) || !has_all(old, new) => {
            Some("the two versions have different primaries")
        }
        (_, _, Serialization::Plugin) => Some("`serialize: plugin` keeps all primaries together"),
        (new, _, Serialization::Namespace) if new.iter().all(|primary| primary.cluster_scoped) => {
            Some("`serialize: namespace` keeps all cluster-scoped primaries together")
        }
        _ => None,
    };
    if let Some(obstacle) = obstacle {
        return Err(VersionError::rejected(
            "CannotStage",
            format!("it cannot be staged: {obstacle}"),
        )
        .then("take `stages` out of `rollout` in plugin.yaml"));
    }
    match record {
        Some(_) if active_is_callable => Ok(Some(serialize)),
        Some(record) if record.active.digest != version && rollout.approve != Some(version) => {
            Err(held(
                version,
                "it would take all primaries at once, as the active version cannot be called \
                 for those outside a stage",
            ))
        }
        _ => Ok(None),
    }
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
        Verdict::Reject { message, can_be_approved } => {
            let advice = match can_be_approved {
                true => format!(
                    "`windlass diff` shows the writes. If the cluster was at fault, push with \
                     `--retry`; to let the version through as it is, with `--approve {version}`"
                ),
                false => "`windlass record` and `windlass replay` reproduce the failure on your \
                          machine"
                    .to_owned(),
            };
            let error = VersionError::rejected("ShadowFailed", message);
            Err(error.then(format!("correct the plugin and push it again; {advice}")))
        }
        Verdict::Hold(message) => Err(held(version, &message)),
    }
}

fn held(version: Digest, message: &str) -> VersionError {
    VersionError::new(Phase::Held, Retry::AfterEdit, "NeedsApproval", message).then(format!(
        "review the changes with `windlass diff`; to let them through, push again with \
         `--approve {version}`, or give that digest as `approve` under `rollout` in plugin.yaml"
    ))
}
