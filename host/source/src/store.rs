//! The components, grants and saved versions in one host namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flate2::Compression;
use serde_json::Value;
use tokio::sync::Semaphore;
use windlass_cluster::{ApiError, Cluster, Collection, Request, Verb};
use windlass_model::{
    Digest, Grants, Key, Object, PluginConfig, Resource, Selector, Signature, Source,
};
use windlass_rollout::VersionError;

use crate::chunks::{self, Family};
use crate::config_map::{self, name_of};
use crate::grants::{self, Granted};
use crate::signing::Signers;
use crate::{
    Error, MAX_COMPONENT_BYTES, PLUGIN_LABEL, Registries, Saved, SavedVersion, check_plugin_name,
    gzip, oci, saved,
};

#[derive(Clone)]
pub struct Store {
    cluster: Arc<dyn Cluster>,
    namespace: String,
    registries: Registries,
    /// Those of all plugins.
    signers: Option<Arc<Signers>>,
}

/// A version, ready to compile.
pub struct Stored {
    pub component: Arc<[u8]>,
    pub config: PluginConfig,
    pub config_text: String,
}

impl Store {
    pub fn new(cluster: Arc<dyn Cluster>, namespace: &str, registries: Registries) -> Self {
        Self { cluster, namespace: namespace.to_owned(), registries, signers: None }
    }

    pub fn with_signers(self, signers: Option<Signers>) -> Self {
        Self { signers: signers.map(Arc::new), ..self }
    }

    /// A plugin's grants as they are now, together with what the host demands of all plugins.
    pub async fn grants(&self, plugin: &str) -> Result<Granted, VersionError> {
        self.grants_in(
            self.get(&Resource::config_maps(), &Grants::config_map_name(plugin)).await?.as_ref(),
        )
    }

    /// The same, for a ConfigMap from [`Store::possible_grants`].
    pub fn grants_in(&self, config_map: Option<&Value>) -> Result<Granted, VersionError> {
        let mut granted = Granted::of(config_map)?;
        granted.signers = granted.signers.and(self.signers.clone());
        Ok(granted)
    }

    pub fn possible_grants(&self) -> Collection {
        self.collection(grants::selector())
    }

    pub async fn signatures_in_registry(&self, source: &Source) -> Result<Vec<Signature>, Error> {
        let Some(reference) = &source.oci else { return Ok(Vec::new()) };
        self.registries.check(reference)?;
        let credentials = self.pull_credentials(source.pull_secret.as_deref(), reference).await?;
        oci::signatures(reference, source.sha256, &self.registries, &credentials).await
    }

    /// The version in a plugin ConfigMap.
    pub async fn read(&self, config_map: &Value) -> Result<Stored, Error> {
        let (config, config_text) = config_map::config_of(config_map)?;
        Ok(Stored { component: self.fetch(config_map, &config).await?, config, config_text })
    }

    /// The versions that the host has saved for a plugin.
    pub async fn saved(&self, plugin: &str) -> Result<Option<Saved>, Error> {
        let records = self.records(plugin).await?;
        records.last().map(|(_, record)| saved::from_config_map(&record.value())).transpose()
    }

    pub async fn open(&self, plugin: &str, version: &SavedVersion) -> Result<Stored, Error> {
        let component = self.saved_component(plugin, version).await?;
        let config = version.config().map_err(Error::Invalid)?;
        Ok(Stored { component, config, config_text: version.config_text.clone() })
    }

    /// The version that undoes a plugin ConfigMap's last change: the previous one if the
    /// ConfigMap's version is active, and otherwise the active one.
    pub async fn rollback_target(
        &self,
        plugin: &str,
        config_map: &Value,
    ) -> Result<Option<SavedVersion>, Error> {
        let Some(saved) = self.saved(plugin).await? else {
            return Ok(None);
        };
        let is_active = self.holds(config_map, &saved.active).await?;
        Ok(if is_active { saved.previous } else { Some(saved.active) })
    }

    async fn holds(&self, config_map: &Value, version: &SavedVersion) -> Result<bool, Error> {
        let Ok((config, _)) = config_map::config_of(config_map) else {
            return Ok(false);
        };
        let known = version.config().map_err(Error::Invalid)?;
        let component = match &config.source {
            Some(source) if known.source.as_ref() == Some(source) => Some(version.component),
            Some(source) => source.sha256,
            None => self.fetch(config_map, &config).await.ok().map(Digest::of),
        };
        Ok(component.is_some_and(|component| config.version(component) == version.digest)
            && config.limits == known.limits)
    }

    /// Deletes the chunks that `push` wrote for a plugin, except those in `keep`.
    pub async fn prune_chunks(&self, plugin: &str, keep: &[Value]) -> Result<(), Error> {
        self.prune(chunks::PUSHED, plugin, &keep.iter().map(name_of).collect()).await
    }

    async fn prune(
        &self,
        family: Family,
        plugin: &str,
        keep: &BTreeSet<&str>,
    ) -> Result<(), Error> {
        for chunk in self.labelled(family.label, plugin).await? {
            if family.includes(plugin, &chunk.key.name) && !keep.contains(chunk.key.name.as_str()) {
                self.delete(&chunk).await?;
            }
        }
        Ok(())
    }

    /// A plugin's records, oldest first.
    async fn records(&self, plugin: &str) -> Result<Vec<(u64, Arc<Object>)>, Error> {
        let found = self.labelled(saved::LABEL, plugin).await?.into_iter();
        let mut records: Vec<_> = found
            .filter_map(|record| Some((saved::number(plugin, &record.key.name)?, record)))
            .collect();
        records.sort_by_key(|(number, _)| *number);
        Ok(records)
    }

    async fn join(&self, names: &[String], expected: Digest) -> Result<Arc<[u8]>, Error> {
        let mut joined = Vec::new();
        for name in names {
            let chunk = self.get(&Resource::config_maps(), name).await?.ok_or_else(|| {
                Error::Missing(format!(
                    "the chunk ConfigMap {name} does not exist; apply all that `windlass pack` \
                     printed"
                ))
            })?;
            joined.extend(chunks::bytes_of(&chunk)?);
            if joined.len() > MAX_COMPONENT_BYTES {
                return Err(gzip::too_large("the chunks hold"));
            }
        }
        blocking(move || chunks::assemble(joined, expected).map(Arc::from)).await?
    }

    async fn pull_credentials(
        &self,
        secret: Option<&str>,
        reference: &str,
    ) -> Result<oci::Credentials, Error> {
        let Some(name) = secret else {
            return Ok(oci::Credentials::default());
        };
        let secrets = Resource::secrets();
        let secret = self.get(&secrets, name).await?.ok_or_else(|| {
            Error::Missing(format!(
                "the pull secret {name} does not exist; create it with `kubectl -n {} create \
                 secret docker-registry {name}`",
                self.namespace
            ))
        })?;
        oci::Credentials::of_secret(&secret, reference)
    }

    fn collection(&self, selector: Selector) -> Collection {
        Collection::within(Resource::config_maps(), &self.namespace).matching(selector)
    }

    async fn labelled(&self, label: &str, plugin: &str) -> Result<Vec<Arc<Object>>, Error> {
        if check_plugin_name(plugin).is_err() {
            return Ok(Vec::new());
        }
        self.list(Selector::default().and(label, plugin)).await
    }

    async fn list(&self, selector: Selector) -> Result<Vec<Arc<Object>>, Error> {
        let listing = self.cluster.list(&self.collection(selector)).await;
        Ok(listing.map_err(|error| self.failed("list ConfigMaps", &error))?.objects)
    }

    async fn get(&self, resource: &Resource, name: &str) -> Result<Option<Value>, Error> {
        let found = self.cluster.get(resource, &Key::new(&self.namespace, name)).await;
        let found = found
            .map_err(|error| self.failed(&format!("read {} {name}", resource.kind.kind), &error))?;
        Ok(found.map(|object| object.value()))
    }

    async fn create(&self, config_map: Value) -> Result<(), ApiError> {
        let key = Key::new(&self.namespace, name_of(&config_map));
        let request = Request::new(Resource::config_maps(), key, Verb::Create(config_map));
        self.cluster.write(request).await.map(drop)
    }

    /// A chunk is named after its content, so one that exists is the right one.
    async fn create_chunk(&self, chunk: Value) -> Result<(), Error> {
        let action = format!("create ConfigMap {}", name_of(&chunk));
        match self.create(chunk).await {
            Err(error) if !error.is_conflict() => Err(self.failed(&action, &error)),
            _ => Ok(()),
        }
    }

    async fn delete(&self, object: &Object) -> Result<(), Error> {
        let verb = Verb::Delete { uid: Some(object.uid.to_string()), resource_version: None };
        match self
            .cluster
            .write(Request::new(Resource::config_maps(), object.key.clone(), verb))
            .await
        {
            Err(error) if !error.is_not_found() => {
                Err(self.failed(&format!("delete ConfigMap {}", object.key.name), &error))
            }
            _ => Ok(()),
        }
    }

    fn failed(&self, action: &str, error: &ApiError) -> Error {
        Error::Unavailable(format!("cannot {action} in {}: {error}", self.namespace))
    }

    /// The plugin ConfigMaps.
    pub fn plugins(&self) -> Collection {
        self.collection(Selector::default().and(PLUGIN_LABEL, "true"))
    }

    /// The objects that hold every plugin's [`Saved`], and those that hold its chunks.
    pub fn records_and_chunks(&self) -> [Collection; 2] {
        [saved::LABEL, chunks::SAVED.label].map(|label| self.collection(Selector::having(label)))
    }

    /// The component that a plugin ConfigMap holds or points to, verified and unzipped.
    pub async fn fetch(
        &self,
        config_map: &Value,
        config: &PluginConfig,
    ) -> Result<Arc<[u8]>, Error> {
        if let Some(key) = config_map::component_key(config_map, config)? {
            let bytes = config_map::entry(config_map, key)?.unwrap_or_default();
            let component = blocking(move || gzip::unpack(bytes).map(Arc::from)).await?;
            return component.map_err(|error| Error::Invalid(format!("{key}: {error}")));
        }
        let source = config.source.clone().unwrap_or_default();
        match (&source.oci, source.sha256) {
            (Some(reference), expected) => {
                self.registries.check(reference)?;
                let credentials =
                    self.pull_credentials(source.pull_secret.as_deref(), reference).await?;
                oci::pull(reference, expected, &self.registries, &credentials).await.map(Arc::from)
            }
            (None, Some(expected)) => self.join(&source.chunks, expected).await,
            (None, None) => Err(Error::Invalid("`source` in plugin.yaml needs `sha256`".into())),
        }
    }

    /// What is saved for each plugin, in one request. None stands for a record that is unreadable.
    pub async fn all_saved(&self) -> Result<BTreeMap<String, Option<Saved>>, Error> {
        Ok(saved::saved_among(&self.list(Selector::having(saved::LABEL)).await?))
    }

    pub async fn saved_component(
        &self,
        plugin: &str,
        version: &SavedVersion,
    ) -> Result<Arc<[u8]>, Error> {
        self.join(&version.chunks, version.component).await.map_err(|error| match error {
            Error::Unavailable(_) => error,
            _ => Error::Missing(format!(
                "the saved component {} of plugin {plugin} is damaged or was deleted; push the \
                 plugin again",
                version.component
            )),
        })
    }

    /// Stores a component, and returns its [`SavedVersion::chunks`]. It lasts until the next
    /// [`Store::tidy`] unless a [`Store::save`] names it.
    pub async fn keep(&self, plugin: &str, component: Arc<[u8]>) -> Result<Vec<String>, Error> {
        let (namespace, owner) = (self.namespace.clone(), plugin.to_owned());
        // A swap waits for this, so speed counts for more than size.
        let split = move || {
            chunks::SAVED.split(&namespace, &owner, &gzip::gzip(&component, Compression::fast()))
        };
        let mut names = Vec::new();
        for chunk in blocking(split).await? {
            names.push(name_of(&chunk).to_owned());
            self.create_chunk(chunk).await?;
        }
        Ok(names)
    }

    /// Creates a chunk again that has been deleted.
    pub async fn put_back(&self, chunk: &Object) -> Result<(), Error> {
        let mut chunk = chunk.value();
        if let Some(metadata) = chunk["metadata"].as_object_mut() {
            metadata
                .retain(|key, _| ["namespace", "name", "labels", "annotations"].contains(&&**key));
        }
        self.create_chunk(chunk).await
    }

    /// Replaces what is saved, in one atomic write.
    pub async fn save(&self, plugin: &str, saved: &Saved) -> Result<(), Error> {
        let number =
            self.records(plugin).await?.last().map_or(1, |(last, _)| last.saturating_add(1));
        let created =
            self.create(saved::to_config_map(&self.namespace, plugin, number, saved)).await;
        created.map_err(|error| self.failed("save the version", &error))
    }

    /// Deletes whatever the last [`Store::save`] does not need.
    pub async fn tidy(&self, plugin: &str) -> Result<(), Error> {
        let mut records = self.records(plugin).await?;
        let current =
            records.pop().map(|(_, record)| saved::from_config_map(&record.value())).transpose()?;
        for (_, record) in records {
            self.delete(&record).await?;
        }
        let versions = current.iter().flat_map(Saved::versions);
        let needed = versions.flat_map(|version| &version.chunks).map(String::as_str).collect();
        self.prune(chunks::SAVED, plugin, &needed).await
    }

    /// Deletes everything that is saved for the plugin.
    pub async fn forget(&self, plugin: &str) -> Result<(), Error> {
        // The last record goes last: after a crash it shows that there is more to delete.
        self.prune(chunks::SAVED, plugin, &BTreeSet::new()).await?;
        for (_, record) in self.records(plugin).await? {
            self.delete(&record).await?;
        }
        Ok(())
    }
}

/// Zipping and hashing megabytes would stall an async worker. Two run at once, since a small
/// ConfigMap can unzip to the largest component.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    static TURNS: Semaphore = Semaphore::const_new(2);
    let turn = TURNS.acquire().await;
    tokio::task::spawn_blocking(move || (work(), turn).0)
        .await
        .map_err(|error| Error::Unavailable(format!("the host is stopping: {error}")))
}
