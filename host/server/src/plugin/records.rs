//! Keeps a plugin's saved versions in being, since only they tell a swap from a first install.

use std::collections::BTreeMap;
use std::sync::Arc;

use windlass_model::status::{Phase, PluginStatus};
use windlass_model::{Digest, Key, Object, fingerprint, time};

use super::{Context, Plugin, Running, Upkeep};
use crate::revision::{Revision};
use windlass_rollout::{Saved, SavedVersion, Setback};
use windlass_source::{Error as SourceError};
use crate::{plugin_statuses};

/// What was last seen of the stored objects.
#[derive(Default)]
pub(super) struct Seen {
    /// A fingerprint of the plugin's records, when they last agreed with the host.
    records: Option<u64>,
    /// By name. The host keeps no other copy of a component's bytes.
    chunks: BTreeMap<String, Arc<Object>>,
}

impl Plugin {
    pub(super) fn record_empty_namespaces(&mut self) {
        let Some(Running { reconciler, .. }) = &self.running else { return };
        let availability = reconciler.availability();
        // A problem with the whole plugin hides which namespaces are forbidden.
        if availability.problem.is_none() {
            let empty = reconciler.empty_namespaces(&availability);
            self.context.empty_namespaces.lock().clone_from(&empty);
            self.amend(|saved| saved.empty_namespaces = empty);
        }
    }

    /// Notices what someone has deleted, or a restore of etcd has undone. Chunks are created again
    /// here, and the record by the next save.
    pub(super) async fn check_records(&mut self) -> Result<(), SourceError> {
        let Context { host, plugin, .. } = &*self.context;
        let (Some(saved), sources) = (&self.saved, host.loader.sources()) else { return Ok(()) };
        let [records, chunks] = host.saved.each_ref().map(|watch| watch.store());

        let prefix = format!("{plugin}.");
        let own = records.objects().filter(|record| record.key.name.starts_with(&prefix));
        let records = Some(fingerprint(own.map(|record| &record.uid).collect::<Vec<_>>()));
        if records != self.seen.records && self.upkeep != Upkeep::Save {
            match sources.saved(plugin).await {
                Ok(stored) if stored.as_ref() != Some(saved) => {
                    tracing::warn!("the saved versions are missing or out of date; saving again");
                    self.upkeep = Upkeep::Save;
                }
                Err(outage @ SourceError::Unavailable(_)) => return Err(outage),
                // A newer Windlass may have written one that cannot be read.
                Ok(_) | Err(_) => {}
            }
            self.seen.records = records;
        }

        let needed: Vec<&String> = saved.versions().flat_map(|version| &version.chunks).collect();
        self.seen.chunks.retain(|name, _| needed.contains(&name));
        for name in needed {
            if let Some(chunk) = chunks.get(&Key::new(&host.options.namespace, name)) {
                self.seen.chunks.insert(name.clone(), chunk.clone());
            } else if let Some(deleted) = self.seen.chunks.get(name) {
                sources.put_back(deleted).await?;
            }
        }
        Ok(())
    }
}

/// A record of what the plugin's status says was active, for when the real one is lost. It has
/// no component, so any other version is judged as the successor of one that cannot be called.
pub(super) async fn from_status(
    context: &Context,
    revision: &Revision,
) -> Result<Option<Saved>, SourceError> {
    Ok(status(context).await?.and_then(|status| rebuilt(&status, revision)))
}

/// The active version, from the plugin's record or failing that from its status.
pub(super) async fn last_active(context: &Context) -> Result<Option<SavedVersion>, SourceError> {
    match context.host.loader.sources().saved(&context.plugin).await {
        Ok(Some(saved)) => Ok((!saved.removed).then_some(saved.active)),
        Ok(None) | Err(SourceError::Invalid(_)) => {
            Ok(status(context).await?.as_ref().and_then(active_in))
        }
        Err(error) => Err(error),
    }
}

async fn status(context: &Context) -> Result<Option<PluginStatus>, SourceError> {
    let Context { host, plugin, .. } = context;
    let key = Key::new(&host.options.namespace, plugin);
    let found = match host.engine.cluster.get(&plugin_statuses(), &key).await {
        Err(error) if error.is_outage() => {
            return Err(SourceError::Unavailable(format!("cannot read the status: {error}")));
        }
        found => found.ok().flatten(),
    };
    Ok(found.and_then(|found| PluginStatus::from_object(&found.value()).ok()))
}

fn active_in(status: &PluginStatus) -> Option<SavedVersion> {
    let active = status.active.as_ref()?;
    Some(SavedVersion {
        digest: active.digest.parse().ok()?,
        component: active.component.parse().ok()?,
        chunks: Vec::new(),
        manifest: serde_json::from_value(active.manifest.clone()).ok()?,
        namespaces: Some(active.namespaces.clone()).filter(|names| !names.is_empty()),
        since: time::parse(&active.since)?,
        config_text: String::new(),
    })
}

fn rebuilt(status: &PluginStatus, revision: &Revision) -> Option<Saved> {
    let rolled_back = (status.phase == Phase::RolledBack && status.is_about(&revision.config_map))
        .then(|| status.rejected.as_ref()?.parse::<Digest>().ok());
    Some(Saved {
        active: active_in(status)?,
        previous: None,
        proven: None,
        paused: false,
        removed: false,
        probation: None,
        empty_namespaces: Default::default(),
        setback: rolled_back.flatten().map(|version| Setback {
            version,
            contents: revision.contents,
            cause: "it failed its probation".into(),
            kept_because: None,
        }),
    })
}
