//! The objects of one watch, with indexes. A copy shares its structure with the original, so a
//! call can hold one for as long as it likes without holding up the watch.

use crate::counts::Counts;
use imbl::{OrdMap, OrdSet};
use smol_str::SmolStr;
use std::sync::Arc;
use windlass_model::{Key, Object, Search, fingerprint};

/// Label keys are indexed once a plugin searches by them. Searches by further keys scan.
const MAX_INDEXED_LABELS: usize = 16;

#[derive(Clone, Default)]
pub struct Store {
    objects: OrdMap<Key, Arc<Object>>,
    /// The fingerprint of an owner's uid, an indexed label or an indexed field, and a key that has it.
    index: OrdSet<(u64, Key)>,
    indexed_labels: Vec<SmolStr>,
    counts: Counts,
}

fn terms<'a>(object: &'a Object, labels: &'a [SmolStr]) -> impl Iterator<Item = u64> + 'a {
    let owners = object.owners.iter().map(|owner| fingerprint(&*owner.uid));
    owners.chain(object.indexed().iter().map(fingerprint)).chain(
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
        self.counts.replace(old.as_deref(), Some(&object));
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
        self.counts.replace(Some(&old), None);
        Some(old)
    }

    fn unindex(&mut self, object: &Object) {
        for term in terms(object, &self.indexed_labels) {
            self.index.remove(&(term, object.key.clone()));
        }
    }

    pub fn could_index_for(&self, search: &Search) -> bool {
        search.selector.anchors().any(|(label, _)| self.could_index(label))
            || self.counts.could_keep(search)
    }

    /// Makes this search cheap from now on, and those like it.
    pub fn index_for(&mut self, search: &Search) {
        search.selector.anchors().for_each(|(label, _)| self.index_label(label));
        self.counts.keep(search, self.objects.values().map(|object| &**object));
    }

    fn could_index(&self, label: &str) -> bool {
        self.indexed_labels.len() < MAX_INDEXED_LABELS
            && !self.indexed_labels.iter().any(|known| known == label)
    }

    fn index_label(&mut self, label: &SmolStr) {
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

    pub fn count(&self, search: &Search) -> usize {
        self.counts.get(search).unwrap_or_else(|| self.find(search).len())
    }

    pub fn find(&self, search: &Search) -> Vec<Arc<Object>> {
        let namespace = search.namespace.as_deref();
        let mut best: Option<Vec<&Key>> =
            search.indexed.as_ref().map(|it| self.under(fingerprint(it), namespace).collect());
        for (label, values) in
            search.selector.anchors().filter(|(label, _)| self.indexed_labels.contains(label))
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
        let matching = |object: &&Arc<Object>| search.matches(object);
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
        let keys = self.under(fingerprint(&*owner.uid), None);
        let candidates = keys.filter_map(|key| self.get(key));
        candidates.filter(|object| object.is_child_of(owner)).cloned().collect()
    }
}
