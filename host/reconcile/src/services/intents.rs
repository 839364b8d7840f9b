//! The stored intents of one plugin's `once` sends.

use parking_lot::Mutex;
use smol_str::SmolStr;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use tokio::sync::OnceCell;
use windlass_cluster::{ApiError, Cluster, Collection, Request, Verb};
use windlass_model::service::Intent;
use windlass_model::{Key, ObjectRef, Resource, Selector, marks};

/// For one plugin, so that one which keeps picking new keys cannot fill etcd.
const MAX_INTENTS: usize = 50_000;

/// A primary with its uid, and the name of one of its intents.
pub(super) type Held = (ObjectRef, String, String);

pub(crate) struct Intents {
    cluster: Arc<dyn Cluster>,
    namespace: SmolStr,
    plugin: SmolStr,
    /// One list is enough until keys come from another replica.
    known: Mutex<Arc<OnceCell<Arc<Mutex<Known>>>>>,
}

#[derive(Default)]
struct Known {
    names: HashSet<String>,
    by_primary: BTreeSet<Held>,
}

impl Known {
    fn add(&mut self, name: String, intent: Intent) {
        self.by_primary.extend(intent.primary.map(|(primary, uid)| (primary, uid, name.clone())));
        self.names.insert(name);
    }
}

pub(crate) enum Stored {
    Now(Held),
    Earlier,
}

impl Intents {
    pub fn new(cluster: Arc<dyn Cluster>, namespace: &str, plugin: &str) -> Self {
        Self {
            cluster,
            namespace: namespace.into(),
            plugin: plugin.into(),
            known: Mutex::default(),
        }
    }

    pub fn list_again(&self) {
        *self.known.lock() = Arc::default();
    }

    fn if_listed(&self) -> Option<Arc<Mutex<Known>>> {
        self.known.lock().get().cloned()
    }

    /// None until they have been listed.
    pub fn has(&self, uid: &str, service: &str, key: &str) -> Option<bool> {
        let id = Intent::id(&self.namespace, &self.plugin, uid, service, key);
        Some(self.if_listed()?.lock().names.contains(&Intent::name(&self.plugin, &id)))
    }

    pub async fn load(&self) -> Result<(), ApiError> {
        self.listed().await.map(|_| ())
    }

    async fn listed(&self) -> Result<Arc<Mutex<Known>>, ApiError> {
        let list = async || {
            let ours = Selector::default().and(marks::SENT_BY, &self.plugin);
            let collection =
                Collection::within(Resource::config_maps(), &self.namespace).matching(ours);
            let mut known = Known::default();
            for object in self.cluster.list(&collection).await?.objects {
                known.add(object.key.name.to_string(), Intent::of(&object.value()));
            }
            Ok(Arc::new(Mutex::new(known)))
        };
        let known = self.known.lock().clone();
        known.get_or_try_init(list).await.cloned()
    }

    /// Only [`Stored::Now`] allows the send.
    pub async fn store(&self, intent: Intent) -> Result<Stored, ApiError> {
        let known = self.listed().await?;
        if known.lock().names.len() >= MAX_INTENTS {
            let message = format!(
                "the plugin has {MAX_INTENTS} already; delete those that no longer matter among the \
                 ConfigMaps with the label {}={}, and restart the host",
                marks::SENT_BY,
                self.plugin
            );
            return Err(ApiError::new(403, "TooManyIntents", message));
        }
        let config_map = intent.to_config_map(&self.namespace, &self.plugin);
        let name = config_map["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let (primary, uid) =
            intent.primary.clone().unwrap_or_else(|| (no_primary(), String::new()));
        let stored = match self.write(&name, Verb::Create(config_map)).await {
            Ok(()) => Stored::Now((primary, uid, name.clone())),
            Err(error) if error.reason == "AlreadyExists" => Stored::Earlier,
            Err(error) => return Err(error),
        };
        known.lock().add(name, intent);
        Ok(stored)
    }

    /// For one whose primary has gone, or whose request has surely not left.
    pub async fn remove(&self, held: &Held) -> Result<(), ApiError> {
        match self.write(&held.2, Verb::Delete { uid: None, resource_version: None }).await {
            Err(error) if !error.is_not_found() => return Err(error),
            _ => {}
        }
        let known = self.listed().await?;
        let mut known = known.lock();
        known.names.remove(&held.2);
        known.by_primary.remove(held);
        Ok(())
    }

    /// Those of one primary's name, or of all.
    pub(super) fn held_by(&self, primary: Option<&ObjectRef>) -> Vec<Held> {
        let Some(known) = self.if_listed() else { return Vec::new() };
        let known = known.lock();
        let Some(primary) = primary else { return known.by_primary.iter().cloned().collect() };
        let from = known.by_primary.range((primary.clone(), String::new(), String::new())..);
        from.take_while(|(it, ..)| it == primary).cloned().collect()
    }

    async fn write(&self, name: &str, verb: Verb) -> Result<(), ApiError> {
        let request =
            Request::new(Resource::config_maps(), Key::new(self.namespace.clone(), name), verb);
        self.cluster.write(request).await.map(|_| ())
    }
}

fn no_primary() -> ObjectRef {
    ObjectRef::new(windlass_model::Kind::new("", ""), Key::default())
}
