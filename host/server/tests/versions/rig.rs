//! A host whose "components" are short texts, on a cluster that can be made to lose writes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde_json::{Value, json};
use windlass_cluster::{Task, *};
use windlass_harness::memory::MemoryCluster;
use windlass_model::status::{self, Phase, PluginStatus};
use windlass_model::{
    Call, CompileError, Compiler, Digest, Guest, GuestError, Key, Kind, Resource, WriteFailure,
};
use windlass_reconcile::Engine;
use windlass_server::{Loader, Options, Supervisor, plugin_statuses};
use windlass_source::{Payload, Registries, Store, package};

pub const HOST: &str = "default";
pub const PLUGIN: &str = "sample";

/// Compiles any bytes. The guest's version is their first word, and it traps if that says so.
#[derive(Default)]
pub struct Words {
    pub compiles: AtomicUsize,
    /// While set, a guest whose word starts with `slow` stays in its call.
    pub stall: Arc<AtomicBool>,
    /// While set, a guest whose word starts with `flawed` fails.
    pub flaw_shows: Arc<AtomicBool>,
}

struct Word(String, Arc<AtomicBool>, Arc<AtomicBool>);

/// One replica's compiler, with the guests that it has made.
#[derive(Default)]
pub struct Process(Arc<Words>, Mutex<HashMap<Digest, Weak<dyn Guest>>>);

impl Compiler for Process {
    fn compile(&self, component: &[u8]) -> Result<Arc<dyn Guest>, CompileError> {
        self.0.compiles.fetch_add(1, SeqCst);
        let word = component.split(|byte| *byte == b' ').next().unwrap_or_default();
        let guest: Arc<dyn Guest> = Arc::new(Word(
            String::from_utf8_lossy(word).into_owned(),
            self.0.stall.clone(),
            self.0.flaw_shows.clone(),
        ));
        self.1.lock().unwrap().insert(Digest::of(component), Arc::downgrade(&guest));
        Ok(guest)
    }

    fn compiled(&self, component: Digest) -> Option<Arc<dyn Guest>> {
        self.1.lock().unwrap().get(&component)?.upgrade()
    }
}

impl Guest for Word {
    fn describe(&self, _: &mut Call) -> Result<String, GuestError> {
        let uses = json!({"apiVersion": "v1", "kind": "Service", "plural": "services", "access": ["read"]});
        let mut manifest = json!({"name": PLUGIN, "version": self.0, "uses": [uses]});
        if self.0.starts_with("flawed") {
            manifest["resyncSeconds"] = 1.into();
        }
        Ok(manifest.to_string())
    }

    fn reconcile(&self, _: &mut Call) -> Result<(), GuestError> {
        let started = Instant::now();
        while self.0.starts_with("slow") && self.1.load(SeqCst) && started.elapsed() < DEADLINE {
            std::thread::sleep(Duration::from_millis(5));
        }
        if self.0.starts_with("trap") || (self.0.starts_with("flawed") && self.2.load(SeqCst)) {
            Err(GuestError::Permanent("it traps".into()))
        } else {
            Ok(())
        }
    }

    fn report_failure(&self, _: &mut Call, _: &[WriteFailure]) -> Result<(), GuestError> {
        Ok(())
    }
}

/// Lets a number of ConfigMap writes through, and none after them.
pub struct Fuse {
    cluster: MemoryCluster,
    /// Negative once a write has been refused.
    pub writes_left: AtomicIsize,
}

#[async_trait]
impl Cluster for Fuse {
    /// Every plugin may do anything.
    fn impersonate(&self, _: &str) -> Arc<dyn Cluster> {
        Arc::new(self.cluster.clone())
    }

    async fn discover(&self, kind: &Kind) -> Result<Option<Served>, ApiError> {
        self.cluster.discover(kind).await
    }

    async fn allowed(&self, permission: &Permission) -> Result<bool, ApiError> {
        self.cluster.allowed(permission).await
    }

    async fn list(&self, collection: &Collection) -> Result<Listing, ApiError> {
        self.cluster.list(collection).await
    }

    async fn watch(&self, collection: &Collection, from: u64) -> Result<WatchStream, ApiError> {
        self.cluster.watch(collection, from).await
    }

    async fn get_text(&self, resource: &Resource, key: &Key) -> Result<Option<String>, ApiError> {
        self.cluster.get_text(resource, key).await
    }

    async fn write(&self, request: Request) -> Result<Written, ApiError> {
        if request.resource == Resource::config_maps() && self.writes_left.fetch_sub(1, SeqCst) <= 0
        {
            return Err(ApiError::unreachable("the fuse has blown"));
        }
        self.cluster.write(request).await
    }
}

pub struct Rig {
    pub cluster: MemoryCluster,
    pub fuse: Arc<Fuse>,
    pub store: Arc<Store>,
    pub compiler: Arc<Words>,
}

impl Rig {
    pub async fn new() -> Self {
        let cluster = MemoryCluster::new(Arc::new(SystemClock));
        let fuse = Arc::new(Fuse { cluster: cluster.clone(), writes_left: isize::MAX.into() });
        let store = Arc::new(Store::new(fuse.clone(), HOST, Registries::default()));
        let rig = Self { cluster, fuse, store, compiler: Arc::default() };
        let crds = Resource::cluster_scoped(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "customresourcedefinitions",
        );
        rig.apply(crds, status::crd()).await;
        rig
    }

    pub async fn apply(&self, resource: Resource, object: Value) {
        let metadata =
            |field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
        let key = Key::new(metadata("namespace"), metadata("name"));
        self.cluster.write(Request::new(resource, key, Verb::Apply(object))).await.unwrap();
    }

    pub async fn delete(&self, resource: Resource, name: &str) {
        let verb = Verb::Delete { uid: None, resource_version: None };
        self.cluster.write(Request::new(resource, Key::new(HOST, name), verb)).await.unwrap();
    }

    pub async fn push(&self, component: impl AsRef<[u8]>) {
        self.push_with(component, "rollout: {probationSeconds: 0}").await;
    }

    pub async fn push_with(&self, component: impl AsRef<[u8]>, config: &str) {
        let package =
            package(HOST, PLUGIN, Payload::Bytes(component.as_ref()), Some(config)).unwrap();
        for object in package.chunks.into_iter().chain([package.config_map]) {
            self.apply(Resource::config_maps(), object).await;
        }
    }

    pub fn loader(&self) -> Loader {
        Loader::new(Arc::new(Process(self.compiler.clone(), Mutex::default())), self.store.clone())
    }

    /// Dropping it is a crash.
    pub fn host(&self) -> Task {
        self.lead(self.loader())
    }

    pub fn lead(&self, loader: Loader) -> Task {
        let engine = Engine::new(self.fuse.clone(), Arc::new(SystemClock));
        let options = Options { namespace: HOST.into(), ..Options::default() };
        Task::spawn(Supervisor::new(engine, loader, options).run(std::future::pending()))
    }

    pub async fn get(&self, resource: &Resource, name: &str) -> Option<Value> {
        self.cluster
            .get(resource, &Key::new(HOST, name))
            .await
            .unwrap()
            .map(|object| object.value())
    }

    /// The status, if it is about the ConfigMap as it is now.
    pub async fn status(&self) -> Option<PluginStatus> {
        let config_map = self.get(&Resource::config_maps(), PLUGIN).await?;
        let status =
            PluginStatus::from_object(&self.get(&plugin_statuses(), PLUGIN).await?).unwrap();
        status.is_about(&config_map).then_some(status)
    }

    pub async fn phase(&self, phase: Phase) -> PluginStatus {
        eventually(&format!("the phase {phase}"), async || {
            self.status().await.filter(|status| status.phase == phase)
        })
        .await
    }

    /// The names of the host's own ConfigMaps.
    pub async fn saved_names(&self) -> Vec<String> {
        let listing =
            self.cluster.list(&Collection::within(Resource::config_maps(), HOST)).await.unwrap();
        let names = listing.objects.iter().map(|object| object.key.name.to_string());
        names.filter(|name| name.starts_with("sample.saved")).collect()
    }

    /// The saved components, newest first, after checking them against their digests.
    pub async fn saved_components(&self) -> Vec<Digest> {
        let saved = self.store.saved(PLUGIN).await.unwrap().expect("a saved version");
        let mut components = Vec::new();
        for version in saved.versions() {
            components.push(Digest::of(self.store.open(PLUGIN, version).await.unwrap().component));
        }
        components
    }
}

pub async fn running(word: &str) -> (Rig, Task) {
    let rig = Rig::new().await;
    let host = rig.host();
    rig.push(word).await;
    rig.phase(Phase::Active).await;
    (rig, host)
}

const DEADLINE: Duration = Duration::from_secs(120);

pub async fn eventually<T>(what: &str, check: impl AsyncFn() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(started.elapsed() < DEADLINE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub async fn until(what: &str, check: impl AsyncFn() -> bool) {
    eventually(what, async || check().await.then_some(())).await;
}

pub fn active_version(status: &PluginStatus) -> &str {
    status.active.as_ref().map_or("none", |active| &active.version)
}

/// A component that does not compress.
pub fn bulky(word: &str, bytes: usize) -> Vec<u8> {
    use rand::{Rng, SeedableRng};
    let mut noise = vec![0; bytes];
    rand::rngs::StdRng::seed_from_u64(7).fill_bytes(&mut noise);
    [word.as_bytes(), b" ", &noise].concat()
}
