//! A cluster as the host under test reaches it: a wrapper that logs each write, and refuses or
//! spoils those that it is told to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use windlass_cluster::{
    ApiError, Cluster, Collection, Listing, Permission, Request, Served, Verb, WatchStream, Written,
};
use windlass_model::{Key, Kind, ObjectRef, Resource, Subresource};

use super::accounts::Accounts;
use super::gate::Gate;
use crate::faults::{Fault, FaultAt};
use crate::memory::no_such_resource;
use crate::scenario::{Names, Refusal};

/// The scenario's `fail` entries that are in force, by object.
#[derive(Clone, Default)]
pub struct Refusals {
    pub pending: BTreeMap<String, Refusal>,
    /// Objects whose last write was refused.
    pub refused: BTreeMap<String, ApiError>,
}

#[derive(Default)]
pub struct Traffic {
    pub refusals: Refusals,
    /// Objects to refuse however often they are written. A fault causes extra retries, which must
    /// not use up a refusal that the scenario expects to last.
    pub pinned: BTreeMap<String, ApiError>,
    /// The line of each object's first `fail` that has not refused a write yet.
    pub unused_refusals: BTreeMap<String, usize>,
    /// Whether a write has been refused or spoilt since the last pass ended.
    pub interfered: bool,
    pub fault: Option<FaultAt>,
    /// A fault that has happened, and that the host has not yet recovered from.
    pub struck: Option<Fault>,
    pub requests: Vec<String>,
    /// The numbers of the requests that a budget refused, as it had the one before to that Pod.
    pub repeats: BTreeSet<usize>,
    /// The Pods whose last eviction a budget refused.
    waiting: BTreeSet<String>,
    pub events: Vec<Value>,
    /// Objects, each with the server's warning about a field that it dropped.
    pub pruned: BTreeSet<(String, String)>,
    /// The messages of Events that the server refused.
    pub lost_events: Vec<String>,
    sent_events: BTreeMap<Key, Value>,
}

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
    /// By member.
    pub gates: Arc<BTreeMap<String, Gate>>,
}

#[derive(Clone)]
pub struct Proxy {
    state: Arc<ProxyState>,
    caller: Caller,
    /// One host's. Its writes to other clusters are under way when it crashes, and must not land.
    has_crashed: Arc<AtomicBool>,
}

#[derive(Clone)]
enum Caller {
    Host,
    Plugin,
    InMember(String),
}

impl Proxy {
    /// The hub, for a host that has just started.
    pub fn new(state: Arc<ProxyState>) -> Self {
        Self { state, caller: Caller::Host, has_crashed: Arc::default() }
    }

    fn cluster(&self) -> &str {
        match &self.caller {
            Caller::InMember(name) => name,
            Caller::Host | Caller::Plugin => "",
        }
    }

    fn account(&self) -> Result<Arc<dyn Cluster>, ApiError> {
        let accounts = self.state.accounts.lock();
        match &self.caller {
            Caller::Host => Ok(accounts.host.clone()),
            Caller::Plugin => Ok(accounts.plugin.clone()),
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

impl Traffic {
    fn note_eviction(&mut self, pod: &str, is_refused: bool) {
        if !is_refused {
            self.waiting.remove(pod);
        } else if !self.waiting.insert(pod.to_owned()) {
            self.repeats.insert(self.requests.len());
        }
    }

    /// Refuses a write, or logs it and says which fault it meets.
    fn admit(&mut self, object: &str, request: &Request) -> Result<Option<Fault>, ApiError> {
        let refusal = self.refusals.pending.get_mut(object).filter(|refusal| refusal.times > 0);
        let pending = refusal.map(|refusal| {
            refusal.times -= 1;
            refusal.error.clone()
        });
        if let Some(error) = pending.or_else(|| self.pinned.get(object).cloned()) {
            self.refusals.refused.insert(object.to_owned(), error.clone());
            self.unused_refusals.remove(object);
            self.interfered = true;
            return Err(error);
        }
        self.refusals.refused.remove(object);
        self.requests.push(format!("{} {object}", verb_of(request)));
        let number = self.requests.len();
        let fault = self.fault.take_if(|at| at.write == number).map(|at| at.fault);
        self.interfered |= fault.is_some();
        self.struck = self.struck.or(fault);
        Ok(fault)
    }
}

fn verb_of(request: &Request) -> &'static str {
    match request.subresource {
        Some(Subresource::Eviction) => return "evict",
        Some(subresource) => return subresource.as_str(),
        None => {}
    }
    match &request.verb {
        Verb::Create(_) => "create",
        Verb::Apply(child) if child["metadata"]["uid"].is_null() => "create",
        Verb::Delete { .. } => "delete",
        Verb::JsonPatch(_) => "status",
        Verb::MergePatch(patch) if patch["metadata"].get("finalizers").is_some() => "finalizer",
        _ => "update",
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

    async fn list(&self, collection: &Collection) -> Result<Listing, ApiError> {
        self.account_for(&collection.resource.kind)?.list(collection).await
    }

    async fn watch(
        &self,
        collection: &Collection,
        resource_version: u64,
    ) -> Result<WatchStream, ApiError> {
        let (lagging, kind) = (self.state.lagging.subscribe(), collection.resource.kind.clone());
        let events = self.account_for(&kind)?.watch(collection, resource_version).await?;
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
        if self.has_crashed.load(Ordering::Relaxed) {
            return std::future::pending().await;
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
            None => self.forward(&object, request).await,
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
                self.state.alarm.notify_one();
                std::future::pending().await
            }
        }
    }
}

pub fn is_event(kind: &Kind) -> bool {
    kind.kind == "Event" && kind.group() == "events.k8s.io"
}
