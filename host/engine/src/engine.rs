//! What all plugins share: the cluster, the clock and the watches.

use crate::ports::{Clock, Cluster, Collection};
use crate::watch::{Feed, Watch};
use crate::{Listener, Metrics, Subscription};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use windlass_model::{Key, MemoryBudget, Moment, Object, Resource};

pub struct Engine {
    /// As the host's own account.
    pub cluster: Arc<dyn Cluster>,
    pub clock: Arc<dyn Clock>,
    pub metrics: Arc<Metrics>,
    pub memory: MemoryBudget,
    /// This host's name in the Events that it reports.
    pub instance: String,
    watches: Mutex<HashMap<Resource, Vec<Weak<Watch>>>>,
}

impl Engine {
    pub fn new(cluster: Arc<dyn Cluster>, clock: Arc<dyn Clock>) -> Arc<Self> {
        Self::with(cluster, clock, Arc::default(), MemoryBudget::default(), "windlass")
    }

    /// An engine that uses metrics and a memory budget which outlive it, under the name `instance`.
    pub fn with(
        cluster: Arc<dyn Cluster>,
        clock: Arc<dyn Clock>,
        metrics: Arc<Metrics>,
        memory: MemoryBudget,
        instance: &str,
    ) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            clock,
            metrics,
            memory,
            instance: instance.into(),
            watches: Mutex::default(),
        })
    }

    /// The time and a fresh seed, for one call.
    pub fn moment(&self) -> Moment {
        Moment { now: self.clock.now(), seed: self.clock.seed() }
    }

    /// Joins the watch on a collection, starting it if need be. The caller must know that `account`
    /// may list and watch it, because the watch may be running under another's. The listener hears
    /// of later changes only.
    pub fn follow(
        &self,
        collection: Collection,
        account: Arc<dyn Cluster>,
        listener: Arc<dyn Listener>,
    ) -> Subscription {
        let mut watches = self.watches.lock();
        watches.retain(|_, open| {
            open.retain(|watch| watch.strong_count() > 0);
            !open.is_empty()
        });
        let open = watches.entry(collection.resource.clone()).or_default();
        let shared =
            open.iter().filter_map(Weak::upgrade).find(|watch| watch.feed.collection == collection);
        let watch = shared.unwrap_or_else(|| {
            let watch = Arc::new(Watch::start(collection, self));
            open.push(Arc::downgrade(&watch));
            watch
        });
        watch.subscribe(account, listener)
    }

    pub fn open_watches(&self) -> usize {
        self.watches.lock().values().flatten().filter(|watch| watch.strong_count() > 0).count()
    }

    /// Puts an object from a reply into every cache that it belongs in, ahead of the watches.
    pub fn saw(&self, resource: &Resource, object: &Arc<Object>) {
        for feed in self.feeds(resource, &object.key) {
            let matches = feed.collection.selector.matches(object);
            feed.update(|cache| {
                if matches { cache.saw(object.clone()) } else { cache.saw_outside(object) }
            });
        }
    }

    /// Takes an object that a reply showed to be gone out of every cache, ahead of the watches.
    pub fn saw_gone(&self, resource: &Resource, object: &Object) {
        for feed in self.feeds(resource, &object.key) {
            feed.update(|cache| cache.saw_gone(object));
        }
    }

    fn feeds(&self, resource: &Resource, key: &Key) -> Vec<Arc<Feed>> {
        let watches = self.watches.lock();
        let open = watches.get(resource).into_iter().flatten().filter_map(Weak::upgrade);
        open.filter(|watch| watch.feed.collection.spans(key))
            .map(|watch| watch.feed.clone())
            .collect()
    }
}
