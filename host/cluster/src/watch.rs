//! One list-and-watch, shared by everyone who needs the same collection.

use crate::{
    ApiError, Backoff, Cache, Change, Clock, Cluster, Collection, Store, Task, WatchEvent,
};
use futures::StreamExt;
use parking_lot::{Mutex, MutexGuard};
use prometheus_client::metrics::counter::Counter;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Notify;
use tokio::task::coop::consume_budget;
use windlass_model::{Charge, Object};

const RECONNECT: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(10) };
/// A watch that ends sooner, with no event, is retried with a pause, so that it cannot spin.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
/// Lists in a row, each followed by a watch that expires at once, before that counts as broken.
const MAX_EXPIRED_LISTS: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// The first list has not finished.
    Listing,
    Current,
    /// The last list or watch failed, with this message. It is being retried.
    Broken(String),
    /// The same, because the server does not serve the kind.
    NotServed(String),
}

/// Hears from a watch. Its methods are called with no lock held, and must not block.
pub trait Listener: Send + Sync {
    fn changed(&self, change: &Change);
    fn health_changed(&self);
    /// The kind's definition, or this listener's right to it, may have changed.
    fn review(&self) {}
}

#[derive(Clone)]
struct Subscriber {
    account: Arc<dyn Cluster>,
    listener: Arc<dyn Listener>,
}

/// What the watch's task and its subscribers share.
pub(crate) struct Informer {
    pub collection: Collection,
    cache: Mutex<Cache>,
    /// For the cached objects.
    charge: Mutex<Charge>,
    health: Mutex<Health>,
    /// The watch runs under the first subscriber's account. Replaced whole, to be read unlocked.
    subscribers: Mutex<Arc<[Subscriber]>>,
    /// A new subscriber may have rights that the others lack.
    joined: Notify,
    lists: Counter,
}

/// Lives, and keeps its task, for as long as it has a subscription.
pub(crate) struct Watch {
    pub informer: Arc<Informer>,
    _task: Task,
}

impl Watch {
    pub fn start(
        collection: Collection,
        clock: Arc<dyn Clock>,
        charge: Charge,
        lists: Counter,
    ) -> Self {
        let informer = Arc::new(Informer {
            collection,
            cache: Mutex::default(),
            charge: Mutex::new(charge),
            health: Mutex::new(Health::Listing),
            subscribers: Mutex::new(Arc::new([])),
            joined: Notify::new(),
            lists,
        });
        Self { _task: Task::spawn(run(informer.clone(), clock)), informer }
    }

    pub fn subscribe(
        self: Arc<Self>,
        account: Arc<dyn Cluster>,
        listener: Arc<dyn Listener>,
    ) -> Subscription {
        let subscriber = Subscriber { account, listener: listener.clone() };
        self.informer.edit_subscribers(|subscribers| subscribers.push(subscriber));
        self.informer.joined.notify_one();
        Subscription { watch: self, listener }
    }
}

impl Informer {
    fn subscribers(&self) -> Arc<[Subscriber]> {
        self.subscribers.lock().clone()
    }

    fn edit_subscribers(&self, edit: impl FnOnce(&mut Vec<Subscriber>)) {
        let mut subscribers = self.subscribers.lock();
        let mut edited = subscribers.to_vec();
        edit(&mut edited);
        *subscribers = edited.into();
    }

    /// Changes the cache, and then tells the subscribers what changed.
    pub fn update<I: IntoIterator<Item = Change>>(&self, update: impl FnOnce(&mut Cache) -> I) {
        let changes = update(&mut self.cache.lock());
        changes.into_iter().for_each(|change| self.announce(&change));
    }

    fn announce(&self, change: &Change) {
        let mut charge = self.charge.lock();
        change.new.iter().for_each(|new| charge.add(new.memory_bytes()));
        change.old.iter().for_each(|old| charge.remove(old.memory_bytes()));
        drop(charge);
        self.subscribers().iter().for_each(|subscriber| subscriber.listener.changed(change));
    }

    /// Returns whether that is news.
    fn set_health(&self, health: Health) -> bool {
        let is_news = std::mem::replace(&mut *self.health.lock(), health.clone()) != health;
        if is_news {
            self.subscribers().iter().for_each(|subscriber| subscriber.listener.health_changed());
        }
        is_news
    }
}

/// One subscriber's share in a watch. Dropping the last one closes the watch.
pub struct Subscription {
    watch: Arc<Watch>,
    listener: Arc<dyn Listener>,
}

impl Subscription {
    pub fn collection(&self) -> &Collection {
        &self.watch.informer.collection
    }

    pub fn health(&self) -> Health {
        self.watch.informer.health.lock().clone()
    }

    pub fn has_listed(&self) -> bool {
        self.cache().has_listed()
    }

    /// The objects now. It is empty, not partial, while the health is [`Health::Listing`].
    pub fn store(&self) -> Arc<Store> {
        self.cache().store().clone()
    }

    pub fn cache(&self) -> MutexGuard<'_, Cache> {
        self.watch.informer.cache.lock()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.watch.informer.edit_subscribers(|subscribers| {
            subscribers.retain(|subscriber| !Arc::ptr_eq(&subscriber.listener, &self.listener))
        });
    }
}

/// What must come before the next watch.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Need {
    #[default]
    FirstList,
    List,
    /// The connection broke, so the next may reach a server whose history has gone back.
    VersionCheck,
    Nothing,
}

#[derive(Default)]
struct Retry {
    need: Need,
    /// Attempts in a row that got nowhere.
    failures: u32,
    /// Accounts in a row that the server refused.
    refusals: usize,
}

/// Lists, watches, resumes, and lists again when resuming is impossible.
async fn run(informer: Arc<Informer>, clock: Arc<dyn Clock>) {
    let mut retry = Retry::default();
    informer.joined.notified().await;
    loop {
        // The last subscriber may leave just as another is joining.
        let Some(subscriber) = informer.subscribers().first().cloned() else {
            informer.joined.notified().await;
            continue;
        };
        let Err(error) = attempt(&informer, &*subscriber.account, &mut retry).await else {
            pause(&informer, &*clock, &mut retry).await;
            continue;
        };
        // Whatever else has kept the watch away, etcd may have been restored meanwhile, or the kind
        // installed afresh. Its versions would not show that once they have caught up.
        if !matches!(error.code, 401 | 403 | 429) && retry.need != Need::FirstList {
            retry.need = Need::List;
        }
        if error.code == 403 && try_next_account(&informer, &subscriber, &mut retry) {
            continue;
        }
        let resource = informer.collection.resource.qualified();
        if !error.is_not_found() {
            tracing::warn!(resource, %error, "cannot list and watch; retrying");
            informer.set_health(Health::Broken(error.message));
        } else if informer.set_health(Health::NotServed(error.message)) {
            tracing::info!(resource, "the cluster does not serve it; waiting until it does");
            informer.subscribers().iter().for_each(|subscriber| subscriber.listener.review());
        }
        pause(&informer, &*clock, &mut retry).await;
    }
}

/// Moves a refused subscriber to the back. Returns whether another account is yet to be tried.
fn try_next_account(informer: &Informer, refused: &Subscriber, retry: &mut Retry) -> bool {
    refused.listener.review();
    informer.edit_subscribers(|subscribers| {
        subscribers.sort_by_key(|subscriber| Arc::ptr_eq(&subscriber.listener, &refused.listener))
    });
    retry.refusals += 1;
    retry.refusals < informer.subscribers().len()
}

async fn pause(informer: &Informer, clock: &dyn Clock, retry: &mut Retry) {
    if let Some(earlier) = retry.failures.checked_sub(1) {
        tokio::select! {
            () = clock.pause(RECONNECT.wait(earlier, clock.noise())) => {}
            () = informer.joined.notified() => {}
        }
    }
    retry.failures = retry.failures.saturating_add(1);
    retry.refusals = 0;
}

/// Runs until the watch ends. An error means that the cache may be falling behind.
async fn attempt(
    informer: &Informer,
    account: &dyn Cluster,
    retry: &mut Retry,
) -> Result<(), ApiError> {
    if retry.need == Need::VersionCheck {
        let cached = informer.cache.lock().resource_version();
        if account.resource_version(&informer.collection).await? < cached {
            let resource = informer.collection.resource.qualified();
            tracing::warn!(resource, "resourceVersions have gone back; listing again");
            retry.need = Need::List;
        }
    }
    let listed = matches!(retry.need, Need::FirstList | Need::List);
    if listed {
        list(informer, account).await?;
    }
    if retry.need == Need::List {
        informer.subscribers().iter().for_each(|subscriber| subscriber.listener.review());
    }
    retry.need = Need::Nothing;
    match watch(informer, account, retry).await {
        // It is the list that tells whether all is well, unless it has just failed to help.
        Err(error) if error.is_gone() && !(listed && retry.failures > MAX_EXPIRED_LISTS) => {
            retry.need = Need::List;
            Ok(())
        }
        ended => ended,
    }
}

async fn list(informer: &Informer, account: &dyn Cluster) -> Result<(), ApiError> {
    informer.cache.lock().begin_list();
    let cached = informer.cache.lock().store().clone();
    let charge = Arc::new(Mutex::new(informer.charge.lock().budget().charge()));
    let (charging, filter) = (charge.clone(), informer.collection.filter.clone());
    // What has not changed is not held twice.
    let intake = move |listed: Arc<Object>| {
        let listed = filter.transformed(listed)?;
        let same = cached.get(&listed.key).filter(|held| held.is_same_as(&listed)).cloned();
        same.or_else(|| {
            charging.lock().add(listed.memory_bytes());
            Some(listed)
        })
    };
    let listing = account.list_through(&informer.collection, Arc::new(intake)).await?;
    informer.lists.inc();
    let changes = informer.cache.lock().reset(listing);
    for change in changes {
        informer.announce(&change);
        consume_budget().await;
    }
    Ok(())
}

async fn watch(
    informer: &Informer,
    account: &dyn Cluster,
    retry: &mut Retry,
) -> Result<(), ApiError> {
    let resource_version = informer.cache.lock().resource_version();
    let mut events = account.watch(&informer.collection, resource_version).await?;
    let started = Instant::now();
    informer.set_health(Health::Current);
    let ended = loop {
        match events.next().await {
            Some(Ok(WatchEvent::Applied(object))) => {
                let kept = informer.collection.filter.transformed(object.clone());
                let event = kept.map_or(WatchEvent::Deleted(object), WatchEvent::Applied);
                informer.update(|cache| cache.watched(event))
            }
            Some(Ok(event)) => informer.update(|cache| cache.watched(event)),
            // A dropped connection is routine; it is the reconnect that tells whether all is well.
            Some(Err(error)) if error.is_unreachable() => {
                retry.need = Need::VersionCheck;
                break Ok(());
            }
            Some(Err(error)) => break Err(error),
            None => break Ok(()),
        }
        retry.failures = 0;
        consume_budget().await;
    };
    if started.elapsed() >= SHORTEST_WATCH {
        retry.failures = 0;
    }
    ended
}
