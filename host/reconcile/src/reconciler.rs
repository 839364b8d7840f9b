//! A program joined to the cluster: its account, its caches, and whether it may be called.

use crate::{Availability, Calls, Engine, Priority, Snapshot};
use parking_lot::{Mutex, RwLock};
use smol_str::SmolStr;
use std::collections::BTreeSet;
use std::sync::Arc;
use tokio::sync::Notify;
use windlass_cluster::{
    ApiError, Change, Cluster, Collection, Health, Listener, Store, Subscription, Task,
};
use windlass_model::{
    Decision, Key, KindIndex, Moment, Object, Problem, ProblemKind, Program, Read, Skip, decide,
};

/// Hears from a reconciler's watches and reviews, once a runner uses it.
pub(crate) trait Sink: Send + Sync {
    fn changed(&self, kind: KindIndex, change: &Change);
    fn availability_changed(&self);
}

#[derive(Default)]
pub(crate) struct Relay {
    pub sink: RwLock<Option<Arc<dyn Sink>>>,
    /// As the last review found it.
    pub reviewed: Mutex<Availability>,
    pub health_changed: Notify,
    pub review_due: Notify,
}

impl Relay {
    fn sink(&self) -> Option<Arc<dyn Sink>> {
        self.sink.read().clone()
    }

    pub fn availability_changed(&self) {
        self.health_changed.notify_waiters();
        self.sink().inspect(|sink| sink.availability_changed());
    }
}

pub(crate) struct KindListener {
    pub relay: Arc<Relay>,
    pub kind: KindIndex,
}

impl Listener for KindListener {
    fn changed(&self, change: &Change) {
        self.relay.sink().inspect(|sink| sink.changed(self.kind, change));
    }

    fn health_changed(&self) {
        self.relay.availability_changed();
    }

    fn review(&self) {
        self.relay.review_due.notify_one();
    }
}

pub struct Reconciler {
    pub program: Arc<Program>,
    /// The same, with the time limit of a brief call.
    pub brief: Arc<Program>,
    pub engine: Arc<Engine>,
    /// The cluster as the plugin's account.
    pub account: Arc<dyn Cluster>,
    /// By kind, and then by namespace.
    pub(crate) watches: Vec<Vec<Subscription>>,
    pub(crate) relay: Arc<Relay>,
    /// Stands in for the caches of namespaces that it has never been able to list.
    pub(crate) empty_before: Mutex<BTreeSet<SmolStr>>,
    pub(crate) calls: Calls,
    /// For calls that write nothing, which must not wait behind those of a version that spins.
    pub(crate) trials: Calls,
    pub(crate) _reviews: Task,
}

impl Reconciler {
    pub fn subscriptions(&self) -> impl Iterator<Item = &Subscription> {
        self.watches.iter().flatten()
    }

    pub fn watches_of(&self, kind: KindIndex) -> &[Subscription] {
        &self.watches[kind]
    }

    pub(crate) fn send_to(&self, sink: Arc<dyn Sink>) {
        *self.relay.sink.write() = Some(sink);
    }

    /// Has its kinds and rights checked now.
    pub fn review(&self) {
        self.relay.review_due.notify_one();
    }

    pub fn availability(&self) -> Availability {
        let mut availability = self.relay.reviewed.lock().clone();
        for watch in self.subscriptions() {
            let cause = match watch.health() {
                Health::Current => continue,
                Health::Listing => "its first list has not finished".into(),
                Health::Broken(cause) => cause,
            };
            let Collection { resource, namespace, .. } = watch.collection();
            let message = format!(
                "cannot list and watch {}: {cause}; the plugin resumes by itself once that works",
                resource.kind
            );
            let problem = Problem { kind: ProblemKind::WatchBroken, message };
            availability.note(&self.program.reach, namespace.as_ref(), problem);
        }
        availability
    }

    /// Why it must not be called at all now.
    pub fn problem(&self) -> Option<Problem> {
        self.availability().problem
    }

    /// The namespaces that it has lost its rights in, and that held nothing by then. That is how a
    /// deleted one ends, and no earlier decision can rest on an object there.
    pub fn empty_namespaces(&self, availability: &Availability) -> BTreeSet<SmolStr> {
        let is_empty = |namespace: &&SmolStr| {
            let is_there =
                |watch: &&Subscription| watch.collection().namespace.as_ref() == Some(namespace);
            self.subscriptions().filter(is_there).all(|watch| match watch.has_listed() {
                true => watch.store().objects().all(|object| object.terminating),
                false => self.empty_before.lock().contains(*namespace),
            })
        };
        let forbidden =
            availability.unavailable.keys().filter(|it| availability.is_forbidden_in(it));
        forbidden.filter(is_empty).cloned().collect()
    }

    /// Passes on what an earlier version or host knew.
    pub fn assume_empty(&self, namespaces: BTreeSet<SmolStr>) {
        *self.empty_before.lock() = namespaces;
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        let availability = self.availability();
        let empty = self.empty_namespaces(&availability);
        let hidden: BTreeSet<_> = availability.unavailable.into_keys().collect();
        let unknown = &hidden - &empty;
        Snapshot::new(self.program.clone(), self.stores(), hidden, unknown)
    }

    /// What was last known of every other namespace, whether or not it is available.
    pub fn snapshot_without(&self, hidden: BTreeSet<SmolStr>) -> Arc<Snapshot> {
        Snapshot::new(self.program.clone(), self.stores(), hidden, BTreeSet::new())
    }

    fn stores(&self) -> Vec<Vec<Arc<Store>>> {
        self.watches
            .iter()
            .map(|watches| watches.iter().map(Subscription::store).collect())
            .collect()
    }

    /// One object as it is now, unless its namespace is unavailable.
    pub(crate) fn cached(&self, kind: KindIndex, key: &Key) -> Option<Arc<Object>> {
        let watch = self.watches[kind].iter().find(|watch| watch.collection().spans(key))?;
        let object = watch.cache().store().get(key).cloned();
        object.filter(|_| !self.availability().unavailable.contains_key(&key.namespace))
    }

    /// Every key that it reconciles, in order.
    pub fn keys(&self) -> Vec<Key> {
        self.snapshot().keys()
    }

    /// Decides for a key on the cache as it is now, and writes nothing.
    pub async fn decide(&self, key: &Key, moment: Moment) -> Result<Decision, Skip> {
        let (program, snapshot, key) = (self.program.clone(), self.snapshot(), key.clone());
        self.call(move || decide(&program, snapshot, &key, moment)).await
    }

    /// Runs work that calls this version's guest, on a thread apart from its reconciles.
    pub async fn call<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        self.trials.run(&Key::default(), Priority::Slow, |_| work()).await
    }

    /// Has the caches index the labels that these reads search by.
    pub(crate) fn index_for(&self, reads: &[Read]) {
        let mut labels = BTreeSet::new();
        for read in reads {
            let anchors = read.selector().into_iter().flat_map(|selector| selector.anchors());
            labels.extend(anchors.map(|(label, _)| (read.kind(), label)));
        }
        for (kind, label) in labels {
            self.watches[kind].iter().for_each(|watch| watch.cache().index_label(label));
        }
    }

    /// Whether the caches hold exactly what a fresh list shows. It lists every kind, so it is for
    /// tests and the harness.
    pub async fn caught_up(&self) -> Result<bool, ApiError> {
        let lists = self.subscriptions().map(|watch| self.account.list(watch.collection()));
        let listings = futures::future::try_join_all(lists.collect::<Vec<_>>()).await?;
        Ok(self.subscriptions().zip(listings).all(|(watch, listing)| {
            let store = watch.store();
            let is_cached = |listed: &Arc<Object>| {
                store
                    .get(&listed.key)
                    .is_some_and(|held| held.resource_version == listed.resource_version)
            };
            store.len() == listing.objects.len() && listing.objects.iter().all(is_cached)
        }))
    }
}
