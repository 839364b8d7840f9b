//! Keeps a plugin's record and its chunks stored, since only they tell a swap from a first install.

use std::collections::BTreeMap;
use std::sync::Arc;

use windlass_model::status::PluginStatus;
use windlass_model::{Key, Object, fingerprint};
use windlass_rollout::{
    Retry, Revision, Saved, SavedVersion, VersionError, active_version_in, record_from_status,
};
use windlass_source::Error as SourceError;

use super::leader::Leader;
use super::publisher::plugin_statuses;
use crate::Context;

pub(super) struct Records {
    leader: Arc<Leader>,
    plugin: String,
    upkeep: Upkeep,
    /// A fingerprint of the stored records, when they last agreed with the host's.
    agreed: Option<u64>,
    /// By name. The host keeps no other copy of a component's bytes.
    chunks: BTreeMap<String, Arc<Object>>,
}

/// What the stored copy needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Upkeep {
    Nothing,
    Tidy,
    Save,
}

impl Records {
    pub fn new(leader: Arc<Leader>, plugin: &str) -> Self {
        let (plugin, chunks) = (plugin.to_owned(), BTreeMap::new());
        Self { leader, plugin, upkeep: Upkeep::Nothing, agreed: None, chunks }
    }

    pub fn needs(&mut self, upkeep: Upkeep) {
        self.upkeep = upkeep;
    }

    /// Stores a new version's record, with its component unless that is saved already.
    pub async fn save_new(
        &mut self,
        mut record: Box<Saved>,
        component: Option<Arc<[u8]>>,
        replaces_another: bool,
    ) -> Result<Box<Saved>, VersionError> {
        let cannot_save = |error| {
            VersionError::blocked(Retry::AfterOutage, "CannotSave", error).then(
                "check that the host may create ConfigMaps in its namespace, and that no quota \
                 stops it",
            )
        };
        // If this fails, the record may have landed although its reply did not.
        self.upkeep = if replaces_another { Upkeep::Save } else { Upkeep::Tidy };
        let sources = self.leader.host.loader.sources();
        if let Some(component) = component {
            record.newest_mut().chunks =
                sources.keep(&self.plugin, component).await.map_err(cannot_save)?;
        }
        sources.save(&self.plugin, &record).await.map_err(cannot_save)?;
        self.upkeep = Upkeep::Tidy;
        Ok(record)
    }

    /// Makes the stored record the same as `record`. What fails is left for the next call.
    pub async fn keep(&mut self, record: Option<&Saved>) {
        let Some(record) = record else { return };
        if let Err(error) = self.check(record).await {
            tracing::warn!(%error, "cannot check the saved versions; retrying");
        }
        if self.upkeep == Upkeep::Save {
            match self.leader.host.loader.sources().save(&self.plugin, record).await {
                Ok(()) => self.upkeep = Upkeep::Tidy,
                Err(error) => tracing::warn!(%error, "cannot save the plugin's state; retrying"),
            }
        }
    }

    pub async fn tidy(&mut self) {
        if self.upkeep == Upkeep::Tidy {
            match self.leader.host.loader.sources().tidy(&self.plugin).await {
                Ok(()) => self.upkeep = Upkeep::Nothing,
                Err(error) => tracing::warn!(%error, "cannot delete old saved versions; retrying"),
            }
        }
    }

    /// Notices what someone has deleted, or a restore of etcd has undone. Chunks are created again
    /// here, and the record by the next save.
    async fn check(&mut self, saved: &Saved) -> Result<(), SourceError> {
        let (host, plugin) = (&self.leader.host, &self.plugin);
        let sources = host.loader.sources();
        let [records, chunks] = self.leader.saved.each_ref().map(|watch| watch.store());

        let prefix = format!("{plugin}.");
        let own = records.objects().filter(|record| record.key.name.starts_with(&prefix));
        let records = Some(fingerprint(own.map(|record| &record.uid).collect::<Vec<_>>()));
        if records != self.agreed && self.upkeep != Upkeep::Save {
            match sources.saved(plugin).await {
                Ok(stored) if stored.as_ref() != Some(saved) => {
                    tracing::warn!("the saved versions are missing or out of date; saving again");
                    self.upkeep = Upkeep::Save;
                }
                Err(outage @ SourceError::Unavailable(_)) => return Err(outage),
                // A newer Windlass may have written one that cannot be read.
                Ok(_) | Err(_) => {}
            }
            self.agreed = records;
        }

        let needed: Vec<&String> = saved.versions().flat_map(|version| &version.chunks).collect();
        self.chunks.retain(|name, _| needed.contains(&name));
        for name in needed {
            if let Some(chunk) = chunks.get(&Key::new(&host.options.namespace, name)) {
                self.chunks.insert(name.clone(), chunk.clone());
            } else if let Some(deleted) = self.chunks.get(name) {
                sources.put_back(deleted).await?;
            }
        }
        Ok(())
    }
}

/// What an earlier leader saved or, if that is lost, what its status tells.
pub(super) async fn read(
    context: &Context,
    revision: &Revision,
) -> Result<(Option<Saved>, Upkeep), VersionError> {
    let saved = match context.host.loader.sources().saved(&context.plugin).await {
        Err(SourceError::Invalid(message)) => {
            return Err(VersionError::rejected("SavedVersionUnreadable", message));
        }
        saved => saved?,
    };
    if saved.is_none()
        && let Some(status) = status(context).await?
        && let Some(rebuilt) = record_from_status(&status, revision)
    {
        return Ok((Some(rebuilt), Upkeep::Save));
    }
    // A crash may have come between a save and its tidying.
    Ok((saved, Upkeep::Tidy))
}

/// The active version, from the plugin's record or failing that from its status.
pub(super) async fn last_active(context: &Context) -> Result<Option<SavedVersion>, SourceError> {
    match context.host.loader.sources().saved(&context.plugin).await {
        Ok(Some(saved)) => Ok((!saved.removed).then(|| saved.finalizing().clone())),
        Ok(None) | Err(SourceError::Invalid(_)) => {
            Ok(status(context).await?.as_ref().and_then(active_version_in))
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
