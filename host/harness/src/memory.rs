//! A Kubernetes API server in memory.
//!
//! Custom objects are pruned, defaulted and validated by their CRD, CEL rules included. Built-in
//! kinds have their fields, types and list keys, but little of the validation and defaults that the
//! server has in code. Garbage is collected, and deleted namespaces and CRDs are emptied, before the write
//! that caused it returns. A Pod has no grace period, as though its kubelet stopped it at once. No
//! other controller runs.

mod admission;
mod builtin;
mod certificates;
mod deletion;
mod errors;
mod eviction;
mod field_set;
mod formats;
mod immutable;
mod import;
mod interception;
mod kinds;
mod manifest_review;
mod openapi;
mod operation;
mod ownership;
mod rbac;
mod scale;
mod scale_paths;
mod schema;
mod server;
mod signers;
mod stand_in;
mod store;
mod stored;
mod versions;
mod webhooks;
mod write;

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use futures::StreamExt as _;
use parking_lot::Mutex;
use serde_json::{Value, json};
use windlass_cluster::{
    ApiError, Clock, Cluster, Collection, Listing, Permission, Request, Served, Verb, WatchStream,
    Written,
};
use windlass_model::{Key, Kind, Resource};

pub(crate) use builtin::is_built_in;
pub use builtin::schemas::built_in_schema;
pub use builtin::{built_in_kinds, selectable_fields};
pub(crate) use errors::{disruption_budget, no_such_resource};
pub use import::{Contents, Imported, import};
pub use kinds::served_versions;
use kinds::{KindInfo, Kinds};
pub(crate) use kinds::{crd_faults, kind_of_version};
pub use manifest_review::{ManifestReview, review_manifest};
pub(crate) use openapi::{entry_schema, spelling_advice};
use rbac::Attempt;
pub(crate) use schema::{TYPE_AND_METADATA, prune_by};
use server::Server;
pub(crate) use stand_in::stand_in_crd;
use store::{Id, Store};
pub use stored::{Misfit, VersionSchema, check_crd};
use webhooks::Answers;
pub(crate) use webhooks::{Question, Webhooks};

/// Two for a write, and two more each time that its object changes meanwhile.
const MAX_WEBHOOK_CALLS: usize = 16;

const INITIAL_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];

/// A handle on the server, as its administrator unless it came from [`Cluster::impersonate`].
#[derive(Clone)]
pub struct MemoryCluster {
    server: Arc<Mutex<Server>>,
    user: Option<Arc<str>>,
}

impl MemoryCluster {
    /// A server that holds only the namespaces that every cluster has.
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        let mut server =
            Server { clock, kinds: Kinds::built_in(), store: Store::default(), webhooks: None };
        for name in INITIAL_NAMESPACES {
            let namespace =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            let request =
                Request::new(Resource::namespaces(), Key::new("", name), Verb::Create(namespace));
            let written = server.write(None, &request, &mut Answers::default());
            written.expect("the initial namespaces are valid");
        }
        Self::holding(Contents(server))
    }

    pub fn holding(Contents(server): Contents) -> Self {
        Self { server: Arc::new(Mutex::new(server)), user: None }
    }

    pub(crate) fn register(&self, webhooks: Weak<dyn Webhooks>) {
        self.server.lock().webhooks = Some(webhooks);
    }

    /// The resourceVersion of the latest change to anything.
    pub fn revision(&self) -> u64 {
        self.server.lock().store.revision()
    }

    /// Every object, `managedFields` included, ordered by resource, namespace and name.
    pub fn objects(&self) -> Vec<Value> {
        self.server.lock().store.all().map(|(_, stored)| stored.value.clone()).collect()
    }

    /// A warning for each CEL rule that has been skipped, because it uses what the offline
    /// evaluator lacks, such as `cel.bind`, and for each field that a built-in kind was given but
    /// does not have.
    pub fn unchecked(&self) -> BTreeSet<String> {
        self.server.lock().kinds.unchecked()
    }

    /// Forgets the history of changes and closes every watch, as a server's restart does. A watch
    /// that resumes from before the latest change is told that it is too old.
    pub fn compact(&self) {
        self.server.lock().store.compact();
    }
}

impl Server {
    /// The kind, if `user` may use `verb` on it.
    fn access(
        &self,
        user: Option<&str>,
        verb: &str,
        resource: &Resource,
        key: &Key,
    ) -> Result<Arc<KindInfo>, ApiError> {
        self.authorize(user, &Attempt::on(verb, resource, key))?;
        self.kinds.at(resource, key)
    }

    fn read_collection(
        &self,
        user: Option<&str>,
        verb: &str,
        collection: &Collection,
    ) -> Result<Arc<KindInfo>, ApiError> {
        let scope = Key::new(collection.namespace.clone().unwrap_or_default(), "");
        let info = self.access(user, verb, &collection.resource, &scope)?;
        let mut fields = collection.filter.fields.fields();
        match fields.find(|field| !info.selectable.iter().any(|known| known == field)) {
            Some(field) => Err(errors::bad_request(format!("field label not supported: {field}"))),
            None => Ok(info),
        }
    }
}

#[async_trait]
impl Cluster for MemoryCluster {
    fn impersonate(&self, user: &str) -> Arc<dyn Cluster> {
        Arc::new(Self { server: self.server.clone(), user: Some(user.into()) })
    }

    async fn discover(&self, kind: &Kind) -> Result<Option<Served>, ApiError> {
        let found = self.server.lock().kinds.find(kind);
        Ok(found.map(|info| Served {
            resource: info.resource.clone(),
            status_subresource: info.has_status,
        }))
    }

    async fn allowed(&self, permission: &Permission) -> Result<bool, ApiError> {
        let scope = Key::new(permission.namespace.clone().unwrap_or_default(), "");
        let attempt = Attempt::on(permission.verb, &permission.resource, &scope)
            .subresource(permission.subresource);
        Ok(self.server.lock().authorize(self.user.as_deref(), &attempt).is_ok())
    }

    async fn list(&self, collection: &Collection) -> Result<Listing, ApiError> {
        let server = self.server.lock();
        let info = server.read_collection(self.user.as_deref(), "list", collection)?;
        let stored = server.store.within(&info.stored_as, collection.namespace.as_deref());
        let stored = stored.map(|(_, stored)| server.read_as(stored, &info.resource.kind));
        let stored = stored.collect::<Result<Vec<_>, _>>()?;
        let matching = stored.iter().filter(|stored| collection.filter.matches(&stored.object));
        let objects = matching.map(|stored| stored.object_as(&info.resource.kind)).collect();
        Ok(Listing { objects, resource_version: server.store.revision() })
    }

    async fn watch(
        &self,
        collection: &Collection,
        resource_version: u64,
    ) -> Result<WatchStream, ApiError> {
        let server = self.server.lock();
        let info = server.read_collection(self.user.as_deref(), "watch", collection)?;
        let watch =
            server.store.watch(info.stored_as.clone(), collection.clone(), resource_version);
        // Weak, so that a forgotten watch does not keep the whole cluster alive.
        let state = Some((Arc::downgrade(&self.server), watch));
        let events = futures::stream::unfold(state, |state| async move {
            let (server, mut watch) = state?;
            loop {
                let next = {
                    let server = server.upgrade()?;
                    let server = server.lock();
                    server.store.next_event(&mut watch, &|it, kind| server.read_as(it, kind))
                };
                match next {
                    store::Next::Event(event) => return Some((Ok(event), Some((server, watch)))),
                    store::Next::Failed(error) => return Some((Err(error), None)),
                    store::Next::Closed => return None,
                    store::Next::Pending => watch.changed().await?,
                }
            }
        });
        Ok(events.boxed())
    }

    async fn get_text(&self, resource: &Resource, key: &Key) -> Result<Option<String>, ApiError> {
        let server = self.server.lock();
        let info = match server.access(self.user.as_deref(), "get", resource, key) {
            Err(error) if error.is_not_found() => return Ok(None),
            other => other?,
        };
        let stored = server.store.get(&Id::of(&info, key));
        let stored = stored.map(|stored| server.read_as(&stored, &resource.kind)).transpose()?;
        Ok(stored.map(|stored| stored.value_as(&resource.kind).to_string()))
    }

    async fn write(&self, request: Request) -> Result<Written, ApiError> {
        let mut answers = Answers::default();
        loop {
            let written = self.server.lock().write(self.user.as_deref(), &request, &mut answers);
            let open = answers.open.take().filter(|_| answers.given.len() < MAX_WEBHOOK_CALLS);
            let webhooks = self.server.lock().webhooks();
            let Some((question, webhooks)) = open.zip(webhooks) else {
                let mut written = written?;
                written.warnings.extend(answers.given.into_iter().flat_map(|(_, it)| it.warnings));
                return Ok(written);
            };
            let admission = webhooks.admit(&question).await;
            answers.given.push((question, admission));
        }
    }
}
