//! One list-and-watch, shared by everyone who needs the same collection.

mod follow;

use crate::{Cache, Change, Clock, Cluster, Collection, Store, Task};
use parking_lot::{Mutex, MutexGuard};
use prometheus_client::metrics::counter::Counter;
use std::sync::Arc;
use tokio::sync::Notify;
use windlass_model::Charge;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// The first list has not finished.
    Listing,
    Current,
    /// The last list or watch failed, with this message. It is being retried.
    Broken(String),
}

/// Hears from a watch. Its methods are called with no lock held, and must not block.
pub trait Listener: Send + Sync {
    fn changed(&self, change: &Change);
    fn health_changed(&self);
    /// The kind's definition, or this listener's right to it, may have changed.
    fn review(&self) {}
}

#[derive(Clone)]
struct Member {
    account: Arc<dyn Cluster>,
    listener: Arc<dyn Listener>,
}

/// What the watch's task and its members share.
pub(crate) struct Feed {
    pub collection: Collection,
    cache: Mutex<Cache>,
    /// For the cached objects.
    charge: Mutex<Charge>,
    health: Mutex<Health>,
    /// The watch runs under the first member's account. Replaced whole, to be read unlocked.
    members: Mutex<Arc<[Member]>>,
    /// A new member may have rights that the others lack.
    joined: Notify,
    lists: Counter,
}

/// Lives, and keeps its task, for as long as it has a subscription.
pub(crate) struct Watch {
    pub feed: Arc<Feed>,
    _task: Task,
}

impl Watch {
    pub fn start(
        collection: Collection,
        clock: Arc<dyn Clock>,
        charge: Charge,
        lists: Counter,
    ) -> Self {
        let feed = Arc::new(Feed {
            collection,
            cache: Mutex::default(),
            charge: Mutex::new(charge),
            health: Mutex::new(Health::Listing),
            members: Mutex::new(Arc::new([])),
            joined: Notify::new(),
            lists,
        });
        Self { _task: Task::spawn(follow::run(feed.clone(), clock)), feed }
    }

    pub fn subscribe(
        self: Arc<Self>,
        account: Arc<dyn Cluster>,
        listener: Arc<dyn Listener>,
    ) -> Subscription {
        let member = Member { account, listener: listener.clone() };
        self.feed.edit_members(|members| members.push(member));
        self.feed.joined.notify_one();
        Subscription { watch: self, listener }
    }
}

impl Feed {
    fn members(&self) -> Arc<[Member]> {
        self.members.lock().clone()
    }

    fn edit_members(&self, edit: impl FnOnce(&mut Vec<Member>)) {
        let mut members = self.members.lock();
        let mut edited = members.to_vec();
        edit(&mut edited);
        *members = edited.into();
    }

    /// Changes the cache, and then tells the members what changed.
    pub fn update<I: IntoIterator<Item = Change>>(&self, update: impl FnOnce(&mut Cache) -> I) {
        let changes = update(&mut self.cache.lock());
        changes.into_iter().for_each(|change| self.announce(&change));
    }

    fn announce(&self, change: &Change) {
        let mut charge = self.charge.lock();
        change.new.iter().for_each(|new| charge.add(new.memory_bytes()));
        change.old.iter().for_each(|old| charge.remove(old.memory_bytes()));
        drop(charge);
        self.members().iter().for_each(|member| member.listener.changed(change));
    }

    fn set_health(&self, health: Health) {
        if std::mem::replace(&mut *self.health.lock(), health.clone()) != health {
            self.members().iter().for_each(|member| member.listener.health_changed());
        }
    }
}

/// One member's share in a watch. Dropping the last one closes the watch.
pub struct Subscription {
    watch: Arc<Watch>,
    listener: Arc<dyn Listener>,
}

impl Subscription {
    pub fn collection(&self) -> &Collection {
        &self.watch.feed.collection
    }

    pub fn health(&self) -> Health {
        self.watch.feed.health.lock().clone()
    }

    pub fn has_listed(&self) -> bool {
        self.cache().has_listed()
    }

    /// The objects now. It is empty, not partial, while the health is [`Health::Listing`].
    pub fn store(&self) -> Arc<Store> {
        self.cache().store().clone()
    }

    pub fn cache(&self) -> MutexGuard<'_, Cache> {
        self.watch.feed.cache.lock()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.watch.feed.edit_members(|members| {
            members.retain(|member| !Arc::ptr_eq(&member.listener, &self.listener))
        });
    }
}
