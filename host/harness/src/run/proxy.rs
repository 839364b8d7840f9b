//! A cluster as the host under test reaches it: a wrapper that logs each write, and refuses or
//! spoils those that it is told to.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use windlass_cluster::{
    ApiError, Cluster, Collection, Listing, Permission, Permit, Request, Served, Verb, WatchStream,
    Written,
};
use windlass_model::{Key, Kind, ObjectRef, Resource, Subresource};

use super::accounts::Accounts;
use super::fixture::access_reviews;
use super::gate::Gate;
use super::services::Services;
use super::traffic::Traffic;
use crate::faults::Fault;
use crate::memory::no_such_resource;
use crate::scenario::Names;

/// What outlives a restart of the host.
pub struct ProxyState {
    pub names: Arc<Names>,
    pub traffic: Mutex<Traffic>,
    /// The host has crashed, or must be stopped.
    pub alarm: Notify,
    /// The cluster and the kind whose watches are silent.
    pub lagging: watch::Sender<Option<(String, Kind)>>,
    /// Those that hold the active version's rights.
    pub accounts: Mutex<Accounts>,
    /// The hub, where the host keeps what is its own. That is no part of the scenario's objects.
    pub admin: Arc<dyn Cluster>,
    pub services: Mutex<Services>,
    /// By member.
    pub gates: Arc<BTreeMap<String, Gate>>,
}

#[derive(Clone)]
pub struct Proxy {
    pub state: Arc<ProxyState>,
    caller: Caller,
    /// One host's. Its writes to other clusters are under way when it crashes, and must not land.
    has_crashed: Arc<AtomicBool>,
}

#[derive(Clone)]
enum Caller {
    Host,
    Plugin,
    /// The plugin too, but spared every fault.
    Webhooks,
    InMember(String),
}

impl Proxy {
    /// The hub, for a host that has just started.
    pub fn new(state: Arc<ProxyState>) -> Self {
        Self { state, caller: Caller::Host, has_crashed: Arc::default() }
    }

    pub fn for_webhooks(state: Arc<ProxyState>) -> Self {
        Self { caller: Caller::Webhooks, ..Self::new(state) }
    }

    pub fn is_for_webhooks(&self) -> bool {
        matches!(self.caller, Caller::Webhooks)
    }

    pub fn crash(&self) {
        self.has_crashed.store(true, Ordering::Relaxed);
        self.state.alarm.notify_one();
    }

    pub async fn halt_if_crashed(&self) {
        if self.has_crashed.load(Ordering::Relaxed) {
            std::future::pending().await
        }
    }

    /// The only ConfigMaps that the host's own account uses here are the intents of `once`.
    fn is_about_intents(&self, resource: &Resource) -> bool {
        matches!(self.caller, Caller::Host) && *resource == Resource::config_maps()
    }

    fn cluster(&self) -> &str {
        match &self.caller {
            Caller::InMember(name) => name,
            Caller::Host | Caller::Plugin | Caller::Webhooks => "",
        }
    }

    fn account(&self) -> Result<Arc<dyn Cluster>, ApiError> {
        let accounts = self.state.accounts.lock();
        match &self.caller {
            Caller::Host => Ok(accounts.host.clone()),
            Caller::Plugin | Caller::Webhooks => Ok(accounts.plugin.clone()),
            Caller::InMember(name) => {
                self.state.gates[name].pass()?;
                let gone = || ApiError::unreachable("the plugin no longer works in members");
                accounts.members.get(name).cloned().ok_or_else(gone)
            }
        }
    }

    /// A real server may have other scenarios' CRDs too.
    fn account_for(&self, kind: &Kind) -> Result<Arc<dyn Cluster>, ApiError> {
        let account = self.account()?;
        self.state.names.served(kind).map(|_| account).ok_or_else(no_such_resource)
    }

    async fn send_event(&self, request: Request) -> Result<Written, ApiError> {
        let (key, verb) = (request.key.clone(), request.verb.clone());
        let written = self.account()?.write(request).await;
        let traffic = &mut *self.state.traffic.lock();
        if let Verb::Create(event) = verb {
            let regarding = serde_json::from_value::<ObjectRef>(event["regarding"].clone()).ok();
            let regarding =
                regarding.map(|object| self.state.names.name(&object.kind, &object.key));
            let seen = json!({
                "regarding": regarding,
                "type": event["type"],
                "reason": event["reason"],
                "note": event["note"],
            });
            traffic.sent_events.insert(key.clone(), seen);
            traffic.lost_events.extend(written.as_ref().err().map(ApiError::to_string));
        }
        // A patch is a repeat of the Event of that name.
        traffic.events.extend(traffic.sent_events.get(&key).filter(|_| written.is_ok()).cloned());
        written
    }

    async fn forward(&self, object: &str, request: Request) -> Result<Written, ApiError> {
        let is_eviction = request.subresource == Some(Subresource::Eviction) && !request.dry_run;
        let written = self.account()?.write(request).await;
        if is_eviction {
            let is_refused = written.as_ref().is_err_and(ApiError::is_from_disruption_budget);
            self.state.traffic.lock().note_eviction(object, is_refused);
        }
        let written = written?;
        for warning in written.warnings.iter().filter(|text| text.starts_with("unknown field")) {
            self.state.traffic.lock().pruned.insert((object.to_owned(), warning.clone()));
        }
        Ok(written)
    }
}

#[async_trait]
impl Cluster for Proxy {
    fn impersonate(&self, _: &str) -> Arc<dyn Cluster> {
        Arc::new(Self { caller: Caller::Plugin, ..self.clone() })
    }

    fn connect(&self, kubeconfig: &[u8]) -> Result<Arc<dyn Cluster>, String> {
        let name = self.state.gates.keys().find(|name| name.as_bytes() == kubeconfig);
        let name = name.ok_or("the scenario has made its kubeconfig unusable")?;
        Ok(Arc::new(Self { caller: Caller::InMember(name.clone()), ..self.clone() }))
    }

    async fn discover(&self, kind: &Kind) -> Result<Option<Served>, ApiError> {
        match self.account_for(kind) {
            Err(error) if error.is_not_found() => Ok(None),
            account => account?.discover(kind).await,
        }
    }

    async fn allowed(&self, permission: &Permission) -> Result<bool, ApiError> {
        self.account()?.allowed(permission).await
    }

    async fn review_access(&self, spec: &Value) -> Result<Value, ApiError> {
        let (resource, subresource, namespace) = (access_reviews(), None, None);
        let right = Permission { verb: "create", resource, subresource, namespace };
        if !self.allowed(&right).await? {
            return Err(ApiError::new(403, "Forbidden", format!("the plugin may not {right}")));
        }
        let verdict = self.state.services.lock().review(spec);
        verdict.map(|it| json!(it)).ok_or_else(|| ApiError::unreachable("the scenario has failed"))
    }

    fn admit(&self) -> Result<Box<dyn Permit>, ApiError> {
        self.account()?.admit()
    }

    async fn list(&self, collection: &Collection) -> Result<Listing, ApiError> {
        if self.is_about_intents(&collection.resource) {
            return self.state.admin.list(collection).await;
        }
        self.account_for(&collection.resource.kind)?.list(collection).await
    }

    async fn watch(
        &self,
        collection: &Collection,
        resource_version: u64,
    ) -> Result<WatchStream, ApiError> {
        let (lagging, kind) = (self.state.lagging.subscribe(), collection.resource.kind.clone());
        let events = self.account_for(&kind)?.watch(collection, resource_version).await?;
        if self.is_for_webhooks() {
            return Ok(events);
        }
        let watched = (self.cluster().to_owned(), kind);
        let events = events.then(move |event| {
            let (mut lagging, watched) = (lagging.clone(), watched.clone());
            async move {
                // It closes only when the scenario is over.
                let _ = lagging.wait_for(|silent| silent.as_ref() != Some(&watched)).await;
                event
            }
        });
        Ok(match self.state.gates.get(self.cluster()) {
            Some(gate) => gate.guard(events.boxed()),
            None => events.boxed(),
        })
    }

    async fn get_text(&self, resource: &Resource, key: &Key) -> Result<Option<String>, ApiError> {
        self.account()?.get_text(resource, key).await
    }

    async fn write(&self, request: Request) -> Result<Written, ApiError> {
        let kind = request.resource.kind.clone();
        self.halt_if_crashed().await;
        if self.is_about_intents(&request.resource) {
            return self.state.admin.write(request).await;
        }
        self.account()?;
        if is_event(&kind) {
            return self.send_event(request).await;
        }
        let target = ObjectRef::new(kind.clone(), request.key.clone()).within(self.cluster());
        let object = self.state.names.name_of(&target);
        let fault = if request.dry_run {
            None
        } else {
            self.state.traffic.lock().admit(&object, &request)?
        };
        match fault {
            Some(Fault::Fail) => {
                Err(ApiError::new(503, "ServiceUnavailable", "the write failed (a staged fault)"))
            }
            Some(Fault::Conflict) => {
                Err(ApiError::new(409, "Conflict", "the object has been modified (a staged fault)"))
            }
            Some(Fault::Lost) => {
                let _ = self.forward(&object, request).await;
                Err(ApiError::reply_lost("the reply was lost (a staged fault)"))
            }
            Some(Fault::Lag) => {
                self.state.lagging.send_replace(Some((self.cluster().to_owned(), kind)));
                self.forward(&object, request).await
            }
            Some(Fault::Crash) => {
                self.has_crashed.store(true, Ordering::Relaxed);
                let _ = self.forward(&object, request).await;
                self.crash();
                std::future::pending().await
            }
            // No other fault strikes a write.
            _ => self.forward(&object, request).await,
        }
    }
}

pub fn is_event(kind: &Kind) -> bool {
    kind.kind == "Event" && kind.group() == "events.k8s.io"
}
