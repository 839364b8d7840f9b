//! The objects of one watch, with indexes. A copy shares its structure with the original, so a
//! call can hold one for as long as it likes without holding up the watch.

use imbl::{OrdMap, OrdSet};
use smol_str::SmolStr;
use std::sync::Arc;
use windlass_model::{Key, Object, Selector, fingerprint};

/// Label keys are indexed once a plugin searches by them. Searches by further keys scan.
const MAX_INDEXED_LABELS: usize = 16;

#[derive(Clone, Default)]
pub struct Store {
    objects: OrdMap<Key, Arc<Object>>,
    /// The fingerprint of an owner's uid, or of an indexed label, and a key that has it.
    index: OrdSet<(u64, Key)>,
    indexed_labels: Vec<SmolStr>,
}

fn terms<'a>(object: &'a Object, labels: &'a [SmolStr]) -> impl Iterator<Item = u64> + 'a {
    let owners = object.owners.iter().map(|owner| fingerprint(&*owner.uid));
    owners.chain(
        labels.iter().filter_map(|key| Some(fingerprint((key.as_str(), object.label(key)?)))),
    )
}

impl Store {
    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<Object>> {
        self.objects.get(key)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values()
    }

    /// Returns the object that it replaces.
    pub fn insert(&mut self, object: Arc<Object>) -> Option<Arc<Object>> {
        let object = match self.objects.get(&object.key) {
            Some(earlier) => object.following(earlier),
            None => object,
        };
        let old = self.objects.insert(object.key.clone(), object.clone());
        let labels = &self.indexed_labels;
        if old.as_ref().is_none_or(|old| !terms(old, labels).eq(terms(&object, labels))) {
            old.iter().for_each(|old| self.unindex(old));
            self.index.extend(
                terms(&object, &self.indexed_labels).map(|term| (term, object.key.clone())),
            );
        }
        old
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<Object>> {
        let old = self.objects.remove(key)?;
        self.unindex(&old);
        Some(old)
    }

    fn unindex(&mut self, object: &Object) {
        for term in terms(object, &self.indexed_labels) {
            self.index.remove(&(term, object.key.clone()));
        }
    }

    pub fn could_index(&self, label: &str) -> bool {
        self.indexed_labels.len() < MAX_INDEXED_LABELS
            && !self.indexed_labels.iter().any(|known| known == label)
    }

    pub fn index_label(&mut self, label: &SmolStr) {
        if !self.could_index(label) {
            return;
        }
        self.indexed_labels.push(label.clone());
        for object in self.objects.values() {
            let term = object.label(label).map(|value| fingerprint((label.as_str(), value)));
            self.index.extend(term.map(|term| (term, object.key.clone())));
        }
    }

    /// The keys under an index term, in one namespace or all.
    fn under<'a>(&'a self, term: u64, namespace: Option<&'a str>) -> impl Iterator<Item = &'a Key> {
        let entries = self.index.range((term, Key::new(namespace.unwrap_or_default(), ""))..);
        entries
            .take_while(move |(found, key)| {
                *found == term && namespace.is_none_or(|namespace| key.namespace == namespace)
            })
            .map(|(_, key)| key)
    }

    pub fn find(&self, namespace: Option<&str>, selector: &Selector) -> Vec<Arc<Object>> {
        let mut best: Option<Vec<&Key>> = None;
        for (label, values) in
            selector.anchors().filter(|(label, _)| self.indexed_labels.contains(label))
        {
            let limit = best.as_ref().map_or(usize::MAX, Vec::len);
            let keys = values.iter().flat_map(|value| {
                self.under(fingerprint((label.as_str(), value.as_str())), namespace)
            });
            let keys: Vec<&Key> = keys.take(limit).collect();
            if keys.len() < limit {
                best = Some(keys);
            }
        }
        let matching = |object: &&Arc<Object>| selector.matches(object);
        let Some(mut keys) = best else {
            let rest = self.objects.range(Key::new(namespace.unwrap_or_default(), "")..);
            let within = rest.map(|(_, object)| object).take_while(|object| {
                namespace.is_none_or(|namespace| object.key.namespace == namespace)
            });
            return within.filter(matching).cloned().collect();
        };
        keys.sort();
        keys.dedup();
        keys.into_iter().filter_map(|key| self.get(key)).filter(matching).cloned().collect()
    }

    pub fn owned(&self, owner: &Object) -> Vec<Arc<Object>> {
        let keys = self.under(fingerprint(&*owner.uid), owner.key.namespace());
        let candidates = keys.filter_map(|key| self.get(key));
        candidates.filter(|object| object.is_owned_by(&owner.uid)).cloned().collect()
    }
}
