//! A program joined to the cluster: its account, its watches, and whether it may be called.

use crate::calls::Calls;
use crate::ports::{ApiError, Clock, Cluster, Collection};
use crate::{
    Change, Engine, Health, Listener, Problem, ProblemKind, Snapshot, Subscription, Task, Urgency,
    jitter, review,
};
use parking_lot::{Mutex, RwLock};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use windlass_model::{
    Decision, Key, KindIndex, Moment, Object, Program, Read, Skip, decide, marks,
};

/// How often a plugin's right to list and watch is checked again, and how often while it lacks it.
const REVIEW_EVERY: Duration = Duration::from_secs(60);
const REVIEW_WHILE_REFUSED: Duration = Duration::from_secs(5);

/// Where an attached program's news goes once a runner uses it.
pub(crate) trait Sink: Send + Sync {
    fn changed(&self, kind: KindIndex, change: &Change);
    fn problem_changed(&self);
}

#[derive(Default)]
struct Relay {
    sink: RwLock<Option<Arc<dyn Sink>>>,
    refusal: Mutex<Option<Problem>>,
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

    fn refused(&self) {
        self.relay.review_due.notify_one();
    }
}

pub struct Attached {
    pub program: Arc<Program>,
    pub engine: Arc<Engine>,
    /// The cluster as the plugin's account.
    pub account: Arc<dyn Cluster>,
    /// By kind, and then by namespace.
    watches: Vec<Vec<Subscription>>,
    relay: Arc<Relay>,
    pub(crate) calls: Calls,
    _reviews: Task,
}

impl Engine {
    /// Checks the program's kinds and all its rights as its ServiceAccount, joins its watches and
    /// waits for their first lists. The cluster can cure any problem, so it is worth trying again.
    pub async fn attach(self: &Arc<Self>, program: Arc<Program>) -> Result<Arc<Attached>, Problem> {
        let account = self
            .cluster
            .impersonate(&marks::plugin_user(&program.reach.host_namespace, &program.name));
        let (kinds, rights) = tokio::join!(
            review::kinds(&*account, &program),
            review::rights(&*account, &program, |_| true)
        );
        kinds.and(rights)?;
        self.join(program, account).await
    }

    /// As [`Engine::attach`], but with the engine's own credentials and only for reading.
    pub async fn attach_as_caller(
        self: &Arc<Self>,
        program: Arc<Program>,
    ) -> Result<Arc<Attached>, Problem> {
        review::kinds(&*self.cluster, &program).await?;
        self.join(program, self.cluster.clone()).await
    }

    async fn join(
        self: &Arc<Self>,
        program: Arc<Program>,
        account: Arc<dyn Cluster>,
    ) -> Result<Arc<Attached>, Problem> {
        let relay = Arc::new(Relay::default());
        let follow = |kind, collection| {
            self.follow(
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
        let attached = Arc::new(Attached {
            watches: watches.collect(),
            calls: Calls::new(std::thread::available_parallelism().map_or(1, usize::from)),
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
            let changed = attached.relay.health_changed.notified();
            if attached.subscriptions().all(|watch| watch.health() != Health::Listing) {
                return attached.problem().map_or(Ok(attached.clone()), Err);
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
        let wait = if relay.refusal.lock().is_some() { REVIEW_WHILE_REFUSED } else { REVIEW_EVERY };
        // Real time: rights change in the cluster, whatever a scenario's clock says.
        tokio::select! {
            () = tokio::time::sleep(jitter(wait, clock.seed()[0])) => {}
            () = relay.review_due.notified() => {}
        }
        let refusal = review::rights(&*account, &program, review::is_watching).await.err();
        // An outage says nothing about rights, and the watches report it.
        if refusal.as_ref().is_none_or(|problem| problem.kind == ProblemKind::Forbidden)
            && *relay.refusal.lock() != refusal
        {
            *relay.refusal.lock() = refusal;
            relay.problem_changed();
        }
    }
}

impl Attached {
    pub(crate) fn subscriptions(&self) -> impl Iterator<Item = &Subscription> {
        self.watches.iter().flatten()
    }

    pub(crate) fn watches_of(&self, kind: KindIndex) -> &[Subscription] {
        &self.watches[kind]
    }

    pub(crate) fn send_to(&self, sink: Arc<dyn Sink>) {
        *self.relay.sink.write() = Some(sink);
    }

    /// Why it must not be called now.
    pub fn problem(&self) -> Option<Problem> {
        let refusal = self.relay.refusal.lock().clone();
        refusal.or_else(|| {
            self.subscriptions().find_map(|watch| {
                let cause = match watch.health() {
                    Health::Current => return None,
                    Health::Listing => "its first list has not finished".into(),
                    Health::Broken(cause) => cause,
                };
                let kind = &watch.collection().resource.kind;
                let message = format!(
                    "cannot list and watch {kind}: {cause}; the plugin resumes by itself once \
                     that works"
                );
                Some(Problem { kind: ProblemKind::WatchBroken, message })
            })
        })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        let stores =
            self.watches.iter().map(|watches| watches.iter().map(Subscription::store).collect());
        Snapshot::new(self.program.clone(), stores.collect())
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
        self.calls.run(&Key::default(), Urgency::Change, work).await
    }

    /// Has the caches index the labels that these reads search by.
    pub(crate) fn index_for(&self, reads: &[Read]) {
        for read in reads {
            let Read::Search(search) = read else { continue };
            for (label, _) in search.selector.anchors() {
                self.watches[search.kind].iter().for_each(|watch| watch.cache().index_label(label));
            }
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
