//! A hub and its members in memory, the faulty ways to them, and what must hold at every write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use windlass_cluster::{
    ApiError, Cluster, Collection, Listing, Permission, Request, Served, Verb, WatchStream, Written,
};
use windlass_harness::clock::VirtualClock;
use windlass_harness::memory::MemoryCluster;
use windlass_model::{Key, Kind, Resource, marks};

use super::super::world::{core, key, write_as_person};

pub const HUB: &str = "";
pub const MEMBERS: [&str; 2] = ["eu", "us"];

#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    /// The write lands, and the host goes no further.
    Crash,
    ReplyLost,
    RequestLost,
}

#[derive(Default)]
pub struct Conditions {
    pub down: BTreeSet<&'static str>,
    /// With the number of the write that will meet it, counted over all clusters.
    pub mishap: Option<(usize, Mishap)>,
}

pub struct Fleet {
    servers: BTreeMap<&'static str, MemoryCluster>,
    pub conditions: watch::Sender<Conditions>,
    writes: AtomicUsize,
    /// The members and uids of the children that have been unwanted at some time. The host may act
    /// on that after they are wanted again.
    once_unwanted: Mutex<BTreeSet<(&'static str, String)>>,
    breach: Mutex<Option<String>>,
}

pub fn is_child_of(child: &Value, primary: &Value) -> bool {
    let mark = child["metadata"]["annotations"][marks::OWNER].as_str().unwrap();
    mark.contains(primary["metadata"]["uid"].as_str().unwrap())
}

/// The members in which a primary should have a child.
pub fn wishes_of(primary: &Value) -> BTreeSet<&'static str> {
    let is_alive = primary["metadata"]["deletionTimestamp"].is_null();
    let to = primary["metadata"]["annotations"]["to"].as_str().unwrap();
    MEMBERS.into_iter().filter(|member| is_alive && to.contains(member)).collect()
}

impl Fleet {
    pub async fn new(clock: &Arc<VirtualClock>, host_namespace: &str) -> Arc<Self> {
        let names = MEMBERS.into_iter().chain([HUB]);
        let servers = names.map(|name| (name, MemoryCluster::new(clock.clone()))).collect();
        let (conditions, writes, once_unwanted, breach) = Default::default();
        let fleet = Self { servers, conditions, writes, once_unwanted, breach };
        let secrets = MEMBERS.map(|name| {
            let mut secret = core("Secret", json!(Key::new(host_namespace, name)));
            secret["data"] = json!({"value": BASE64_STANDARD.encode(name)});
            secret
        });
        for object in [core("Namespace", json!({"name": host_namespace}))].iter().chain(&secrets) {
            fleet.edit(object, Verb::Create(object.clone())).await;
        }
        Arc::new(fleet)
    }

    /// Writes to the hub as a person.
    pub async fn edit(&self, target: &Value, verb: Verb) {
        if let Err(error) = write_as_person(&self.servers[HUB], target, verb).await {
            assert!(error.is_not_found(), "{error}");
        }
    }

    pub fn objects(&self, cluster: &str, kind: &str) -> Vec<Value> {
        self.servers[cluster].objects().into_iter().filter(|it| it["kind"] == kind).collect()
    }

    /// How many the hosts have sent.
    pub fn writes(&self) -> usize {
        self.writes.load(Ordering::Relaxed)
    }

    pub fn verdict(&self) -> Result<(), String> {
        self.breach.lock().take().map_or(Ok(()), Err)
    }

    pub fn way_for_new_host(self: &Arc<Self>) -> Arc<dyn Cluster> {
        Arc::new(Way { fleet: self.clone(), to: HUB, has_crashed: Arc::default() })
    }

    /// Call after every change to a primary or a child.
    pub fn note_wishes(&self) {
        let primaries = self.objects(HUB, "ServiceAccount");
        for member in MEMBERS {
            for child in self.objects(member, "ConfigMap") {
                match primaries.iter().find(|primary| is_child_of(&child, primary)) {
                    Some(primary) if wishes_of(primary).contains(member) => {}
                    Some(_) => _ = self.once_unwanted.lock().insert((member, uid(&child))),
                    None => {
                        self.report(format!("{} in {member} outlives its primary", key(&child)))
                    }
                }
            }
        }
    }

    fn report(&self, breach: String) {
        self.breach.lock().get_or_insert(breach);
    }

    async fn deliver(&self, to: &'static str, request: Request) -> Result<Written, ApiError> {
        let before = self.objects(to, "ConfigMap");
        let written = self.servers[to].write(request).await;
        let left = BTreeSet::from_iter(self.objects(to, "ConfigMap").iter().map(uid));
        for child in before.iter().filter(|child| !left.contains(&uid(child))) {
            if !self.once_unwanted.lock().contains(&(to, uid(child))) {
                self.report(format!("{} in {to} was deleted, and always wanted", key(child)));
            }
        }
        self.note_wishes();
        written
    }
}

fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().unwrap().to_owned()
}

/// From one host to one cluster, where it may do anything.
#[derive(Clone)]
struct Way {
    fleet: Arc<Fleet>,
    to: &'static str,
    has_crashed: Arc<AtomicBool>,
}

impl Way {
    fn server(&self) -> Result<&MemoryCluster, ApiError> {
        match self.fleet.conditions.borrow().down.contains(self.to) {
            true => Err(ApiError::unreachable("injected")),
            false => Ok(&self.fleet.servers[self.to]),
        }
    }
}

#[async_trait]
impl Cluster for Way {
    fn impersonate(&self, _: &str) -> Arc<dyn Cluster> {
        Arc::new(self.clone())
    }

    fn connect(&self, kubeconfig: &[u8]) -> Result<Arc<dyn Cluster>, String> {
        let to = MEMBERS.into_iter().find(|name| name.as_bytes() == kubeconfig).unwrap();
        Ok(Arc::new(Self { to, ..self.clone() }))
    }

    async fn discover(&self, kind: &Kind) -> Result<Option<Served>, ApiError> {
        self.server()?.discover(kind).await
    }

    async fn allowed(&self, permission: &Permission) -> Result<bool, ApiError> {
        self.server()?.allowed(permission).await
    }

    async fn list(&self, collection: &Collection) -> Result<Listing, ApiError> {
        self.server()?.list(collection).await
    }

    /// It just ends at an outage, so for a while the host takes the member to be ready.
    async fn watch(&self, collection: &Collection, version: u64) -> Result<WatchStream, ApiError> {
        let (mut conditions, to) = (self.fleet.conditions.subscribe(), self.to);
        let outage = async move { _ = conditions.wait_for(|now| now.down.contains(to)).await };
        Ok(self.server()?.watch(collection, version).await?.take_until(outage).boxed())
    }

    async fn get_text(&self, resource: &Resource, key: &Key) -> Result<Option<String>, ApiError> {
        self.server()?.get_text(resource, key).await
    }

    async fn write(&self, request: Request) -> Result<Written, ApiError> {
        tokio::task::yield_now().await;
        if self.has_crashed.load(Ordering::Relaxed) {
            return std::future::pending().await;
        }
        let server = self.server()?;
        if request.resource.kind.kind == "Event" || request.dry_run {
            return server.write(request).await;
        }
        let (number, mut met) = (self.fleet.writes.fetch_add(1, Ordering::Relaxed) + 1, None);
        self.fleet.conditions.send_modify(|it| met = it.mishap.take_if(|(at, _)| *at == number));
        let lost = Err(ApiError::reply_lost("injected"));
        match met.map(|(_, mishap)| mishap) {
            None => self.fleet.deliver(self.to, request).await,
            Some(Mishap::RequestLost) => lost,
            Some(Mishap::ReplyLost) => self.fleet.deliver(self.to, request).await.and(lost),
            Some(Mishap::Crash) => {
                self.has_crashed.store(true, Ordering::Relaxed);
                let _ = self.fleet.deliver(self.to, request).await;
                std::future::pending().await
            }
        }
    }
}
