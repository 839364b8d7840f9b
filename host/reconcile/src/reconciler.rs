//! A program joined to the cluster: its account, its watches, and whether it may be called.

use crate::{Availability, Calls, Engine, Snapshot, Urgency, review};
use parking_lot::{Mutex, RwLock};
use smol_str::SmolStr;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use windlass_cluster::{
    ApiError, Change, Clock, Cluster, Collection, Health, Listener, Permission, Store,
    Subscription, Task, jitter,
};
use windlass_model::{
    Decision, Key, KindIndex, Limits, Moment, Object, Problem, ProblemKind, Program, Read, Skip,
    decide, marks,
};

/// How often a plugin's kinds and its right to list and watch them are checked again, and how often
/// while something is amiss.
const REVIEW_EVERY: Duration = Duration::from_secs(60);
const REVIEW_WHILE_REFUSED: Duration = Duration::from_secs(5);
/// The time limit of a call on the thread that is kept for brief ones.
const BRIEF_CALL_MILLIS: u32 = 100;

/// Where an attached program's news goes once a runner uses it.
pub(crate) trait Sink: Send + Sync {
    fn changed(&self, kind: KindIndex, change: &Change);
    fn problem_changed(&self);
}

#[derive(Default)]
struct Relay {
    sink: RwLock<Option<Arc<dyn Sink>>>,
    /// As the last review found it.
    reviewed: Mutex<Availability>,
    health_changed: Notify,
    review_due: Notify,
}

impl Relay {
    fn sink(&self) -> Option<Arc<dyn Sink>> {
        self.sink.read().clone()
    }

    fn problem_changed(&self) {
        self.health_changed.notify_waiters();
        self.sink().inspect(|sink| sink.problem_changed());
    }
}

struct KindListener {
    relay: Arc<Relay>,
    kind: KindIndex,
}

impl Listener for KindListener {
    fn changed(&self, change: &Change) {
        self.relay.sink().inspect(|sink| sink.changed(self.kind, change));
    }

    fn health_changed(&self) {
        self.relay.problem_changed();
    }

    fn review(&self) {
        self.relay.review_due.notify_one();
    }
}

pub struct Reconciler {
    pub program: Arc<Program>,
    /// The same, with the time limit of a brief call.
    pub(crate) brief: Arc<Program>,
    pub engine: Arc<Engine>,
    /// The cluster as the plugin's account.
    pub account: Arc<dyn Cluster>,
    /// By kind, and then by namespace.
    watches: Vec<Vec<Subscription>>,
    relay: Arc<Relay>,
    /// Stands in for the caches of namespaces that it has never been able to list.
    empty_before: Mutex<BTreeSet<SmolStr>>,
    pub(crate) calls: Calls,
    _reviews: Task,
}

impl Engine {
    /// Checks the program's kinds and all its rights as its ServiceAccount, joins its watches and
    /// waits for their first lists. The cluster can cure any problem, so it is worth trying again.
    /// Some of its listed namespaces may be unavailable.
    pub async fn reconciler(
        self: &Arc<Self>,
        program: Arc<Program>,
    ) -> Result<Arc<Reconciler>, Problem> {
        let account = self
            .cluster
            .impersonate(&marks::plugin_user(&program.reach.host_namespace, &program.name));
        let reviewed = review::availability(&*account, &program, |_| true).await?;
        match reviewed.problem {
            Some(problem) => Err(problem),
            None => self.join(program, account, reviewed).await,
        }
    }

    /// As [`Engine::attach`], but with the engine's own credentials, only for reading, and in all
    /// of its namespaces or none.
    pub async fn reconciler_as_caller(
        self: &Arc<Self>,
        program: Arc<Program>,
    ) -> Result<Arc<Reconciler>, Problem> {
        review::kinds(&*self.cluster, &program).await?;
        let reconciler = self.join(program, self.cluster.clone(), Availability::default()).await?;
        reconciler.availability().unavailable.into_values().next().map_or(Ok(reconciler), Err)
    }

    async fn join(
        self: &Arc<Self>,
        program: Arc<Program>,
        account: Arc<dyn Cluster>,
        reviewed: Availability,
    ) -> Result<Arc<Reconciler>, Problem> {
        let relay = Arc::new(Relay { reviewed: Mutex::new(reviewed), ..Relay::default() });
        let follow = |kind, collection| {
            self.watches.follow(
                collection,
                account.clone(),
                Arc::new(KindListener { relay: relay.clone(), kind }),
            )
        };
        let watches = program.manifest.kinds().enumerate().map(|(kind, used)| {
            let selector = program.manifest.watch_selector(kind, &program.name);
            let collection = |namespace| Collection {
                resource: used.resource(),
                namespace,
                selector: selector.clone(),
            };
            review::scopes(&program, &used.resource())
                .into_iter()
                .map(|namespace| follow(kind, collection(namespace)))
                .collect()
        });
        let time_millis = program.limits.time_millis.min(BRIEF_CALL_MILLIS);
        let limits = Limits { time_millis, ..program.limits };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let reconciler = Arc::new(Reconciler {
            brief: Arc::new(Program { limits, ..Program::clone(&program) }),
            watches: watches.collect(),
            empty_before: Mutex::default(),
            // Even on one core, a brief call must not wait for one that spins.
            calls: Calls::new(cores.max(2)),
            _reviews: Task::spawn(keep_reviewing(
                relay.clone(),
                program.clone(),
                account.clone(),
                self.clock.clone(),
            )),
            engine: self.clone(),
            program,
            account,
            relay,
        });
        loop {
            let changed = reconciler.relay.health_changed.notified();
            if reconciler.subscriptions().all(|watch| watch.health() != Health::Listing) {
                return reconciler.problem().map_or(Ok(reconciler.clone()), Err);
            }
            changed.await;
        }
    }
}

async fn keep_reviewing(
    relay: Arc<Relay>,
    program: Arc<Program>,
    account: Arc<dyn Cluster>,
    clock: Arc<dyn Clock>,
) {
    loop {
        let last = relay.reviewed.lock().clone();
        let wait =
            if last == Availability::default() { REVIEW_EVERY } else { REVIEW_WHILE_REFUSED };
        // Real time: rights change in the cluster, whatever a scenario's clock says.
        tokio::select! {
            () = tokio::time::sleep(jitter(wait, clock.seed()[0])) => {}
            () = relay.review_due.notified() => {}
        }
        // A namespace comes back on the same terms as it would be attached on.
        let wanted = |right: &Permission| {
            let is_out = |namespace| last.problem.is_none() && last.is_forbidden_in(namespace);
            matches!(right.verb, "list" | "watch") || right.namespace.as_deref().is_some_and(is_out)
        };
        // An outage says nothing about kinds and rights, and the watches report it.
        if let Ok(reviewed) = review::availability(&*account, &program, wanted).await
            && reviewed != last
        {
            *relay.reviewed.lock() = reviewed;
            relay.problem_changed();
        }
    }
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

    /// Every key that it reconciles, in order.
    pub fn keys(&self) -> Vec<Key> {
        self.snapshot().keys()
    }

    /// Decides for a key on the cache as it is now, and writes nothing.
    pub async fn decide(&self, key: &Key, moment: Moment) -> Result<Decision, Skip> {
        let (program, snapshot, key) = (self.program.clone(), self.snapshot(), key.clone());
        self.call(move || decide(&program, snapshot, &key, moment)).await
    }

    /// Runs work that calls this version's guest, off the async workers and within its share of
    /// threads.
    pub async fn call<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        self.calls.run(&Key::default(), Urgency::Slow, |_| work()).await
    }

    /// Has the caches index the labels that these reads search by.
    pub(crate) fn index_for(&self, reads: &[Read]) {
        let mut labels = BTreeSet::new();
        for read in reads {
            let Read::Search(search) = read else { continue };
            labels.extend(search.selector.anchors().map(|(label, _)| (search.kind, label)));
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
