//! Merges a watch's events with the replies to the host's own requests, which may be ahead of the
//! watch or behind it, so that the store never goes back in time.

use crate::{Listing, Store, WatchEvent};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use windlass_model::{Key, Object, Search, fingerprint};

/// An object that appeared, changed or went.
#[derive(Clone, Debug)]
pub struct Change {
    pub old: Option<Arc<Object>>,
    pub new: Option<Arc<Object>>,
}

/// Identifies one change to one object, whether a reply or a watch brings it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChangeId(pub u64);

impl ChangeId {
    pub fn stored(object: &Object) -> Self {
        Self(fingerprint((&object.uid, object.resource_version)))
    }

    pub fn gone(object: &Object) -> Self {
        Self(fingerprint(&object.uid))
    }
}

impl Change {
    pub fn id(&self) -> ChangeId {
        let stored = self.new.as_deref().map(ChangeId::stored);
        stored.or_else(|| self.old.as_deref().map(ChangeId::gone)).unwrap_or_default()
    }

    /// Whether it lies wholly outside the fields that the cache keeps.
    pub fn is_unseen(&self) -> bool {
        self.old.as_ref().zip(self.new.as_ref()).is_some_and(|(old, new)| old.looks_like(new))
    }

    pub fn sides(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.old.iter().chain(&self.new)
    }
}

/// Hides what the watch has yet to say about an object that is known to have left.
struct Tombstone {
    through: u64,
    /// Set if it was deleted, since the reply to a delete may carry no resourceVersion.
    uid: Option<Box<str>>,
}

impl Tombstone {
    fn hides(&self, object: &Object) -> bool {
        object.resource_version <= self.through || self.uid.as_ref() == Some(&object.uid)
    }
}

#[derive(Default)]
pub struct Cache {
    store: Arc<Store>,
    has_listed: bool,
    /// How far the watch has got.
    resource_version: u64,
    /// Each lasts until the watch reports the same, or until the next list.
    tombstones: HashMap<Key, Tombstone>,
    /// While a list is under way: the keys that replies have touched, which it may predate.
    ahead_of_list: Option<HashSet<Key>>,
}

impl Cache {
    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    pub fn resource_version(&self) -> u64 {
        self.resource_version
    }

    pub fn has_listed(&self) -> bool {
        self.has_listed
    }

    pub fn index_for(&mut self, search: &Search) {
        if self.store.could_index_for(search) {
            Arc::make_mut(&mut self.store).index_for(search);
        }
    }

    /// Call before asking for the list that [`Cache::reset`] will be given.
    pub fn begin_list(&mut self) {
        self.ahead_of_list = Some(HashSet::new());
    }

    /// Replaces the contents, and reports all that differs, deletions included.
    pub fn reset(&mut self, listing: Listing) -> Vec<Change> {
        let ahead = self.ahead_of_list.take().unwrap_or_default();
        (self.has_listed, self.resource_version) = (true, listing.resource_version);
        let is_newer = |object: &Object| {
            ahead.contains(&object.key) && object.resource_version > listing.resource_version
        };
        let listed: HashMap<&Key, &Arc<Object>> =
            listing.objects.iter().map(|object| (&object.key, object)).collect();
        self.tombstones.retain(|key, tombstone| match listed.get(key) {
            Some(object) => ahead.contains(key) && tombstone.hides(object),
            None => ahead.contains(key) && tombstone.through > listing.resource_version,
        });

        let unlisted = self.store.objects().filter(|held| !listed.contains_key(&held.key));
        let gone: Vec<Key> =
            unlisted.filter(|held| !is_newer(held)).map(|held| held.key.clone()).collect();
        let mut changes: Vec<Change> = gone.iter().filter_map(|key| self.remove(key)).collect();
        for object in &listing.objects {
            let current = |held: &Arc<Object>| {
                // A restored etcd uses versions again, and a CRD's new default changes none.
                Arc::ptr_eq(held, object) || is_newer(held) || held.is_same_as(object)
            };
            if !self.tombstones.contains_key(&object.key)
                && !self.store.get(&object.key).is_some_and(current)
            {
                changes.push(self.insert(object.clone()));
            }
        }
        changes
    }

    pub fn watched(&mut self, event: WatchEvent) -> Option<Change> {
        match event {
            WatchEvent::Bookmark(resource_version) => {
                self.resource_version = resource_version;
                None
            }
            WatchEvent::Applied(object) => {
                self.resource_version = object.resource_version;
                self.advance(object)
            }
            WatchEvent::Deleted(object) => {
                self.resource_version = object.resource_version;
                let tombstone = self.tombstones.get(&object.key);
                if tombstone.is_some_and(|tombstone| object.resource_version >= tombstone.through) {
                    self.tombstones.remove(&object.key);
                }
                self.held_version(&object.key).filter(|held| *held <= object.resource_version)?;
                self.remove(&object.key)
            }
        }
    }

    /// A reply showed this object, which matches the watch's selector.
    pub fn saw(&mut self, object: Arc<Object>) -> Option<Change> {
        // The watch has passed it, and may have seen it deleted since.
        if object.resource_version <= self.resource_version {
            return None;
        }
        self.note_ahead(&object.key);
        self.advance(object)
    }

    /// A reply showed this object, which does not match the watch's selector.
    pub fn saw_outside(&mut self, object: &Object) -> Option<Change> {
        self.held_version(&object.key).filter(|held| *held < object.resource_version)?;
        self.bury(&object.key, Tombstone { through: object.resource_version, uid: None })
    }

    /// A reply showed that this object no longer exists.
    pub fn saw_gone(&mut self, object: &Object) -> Option<Change> {
        let through =
            self.store.get(&object.key).filter(|held| held.uid == object.uid)?.resource_version;
        self.bury(&object.key, Tombstone { through, uid: Some(object.uid.clone()) })
    }

    fn held_version(&self, key: &Key) -> Option<u64> {
        self.store.get(key).map(|held| held.resource_version)
    }

    fn bury(&mut self, key: &Key, tombstone: Tombstone) -> Option<Change> {
        self.note_ahead(key);
        self.tombstones.insert(key.clone(), tombstone);
        self.remove(key)
    }

    fn note_ahead(&mut self, key: &Key) {
        if let Some(ahead) = &mut self.ahead_of_list {
            ahead.insert(key.clone());
        }
    }

    fn advance(&mut self, object: Arc<Object>) -> Option<Change> {
        let hidden =
            self.tombstones.get(&object.key).is_some_and(|tombstone| tombstone.hides(&object));
        if hidden
            || self.held_version(&object.key).is_some_and(|held| held >= object.resource_version)
        {
            return None;
        }
        self.tombstones.remove(&object.key);
        Some(self.insert(object))
    }

    fn insert(&mut self, object: Arc<Object>) -> Change {
        Change { old: Arc::make_mut(&mut self.store).insert(object.clone()), new: Some(object) }
    }

    fn remove(&mut self, key: &Key) -> Option<Change> {
        Arc::make_mut(&mut self.store).remove(key).map(|old| Change { old: Some(old), new: None })
    }
}
