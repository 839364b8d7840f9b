//! Which keys read what, so that a change finds the keys that it concerns without a scan.

use crate::Trigger;
use smol_str::SmolStr;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use windlass_cluster::Change;
use windlass_model::{Key, KindIndex, Object, Program, Read, Search, Selector, fingerprint};

/// A call with more reads of one kind than this, or with more searches that require no label, is
/// subscribed to the whole kind. That may cost needless calls, but only of that plugin.
const MAX_READS: usize = 10_000;
const MAX_SCANS: usize = 64;
/// A change is tested against every search in a bucket. Beyond this many, searches lose their
/// selectors, and so become one.
const MAX_IN_BUCKET: usize = 20_000;
/// Once a plugin has this many subscriptions, of some 100 bytes each, a call with more than a few
/// reads is subscribed to their kinds.
const MAX_SUBSCRIPTIONS: usize = 500_000;
const FEW_READS: usize = 64;

/// Reads that are concerned by every change that `reads` are, and are cheap to test changes against.
pub fn coarsen(mut reads: Vec<Read>) -> Vec<Read> {
    if reads.len() <= MAX_SCANS {
        return reads;
    }
    let mut counts: BTreeMap<KindIndex, (usize, usize)> = BTreeMap::new();
    for read in &reads {
        let is_scan = read.selector().is_some_and(|it| it.anchors().next().is_none());
        let (all, scans) = counts.entry(read.kind()).or_default();
        (*all, *scans) = (*all + 1, *scans + usize::from(is_scan));
    }
    counts.retain(|_, (all, scans)| *all > MAX_READS || *scans > MAX_SCANS);
    reads.retain(|read| !counts.contains_key(&read.kind()));
    reads.extend(counts.into_keys().map(|kind| Read::Search(everything(kind, None))));
    reads
}

fn everything(kind: KindIndex, namespace: Option<SmolStr>) -> Arc<Search> {
    Arc::new(Search { kind, namespace, selector: Selector::default(), count_only: false })
}

/// Searches are filed under their kind, their namespace and one label that a match must carry.
type Bucket = u64;

fn bucket(kind: KindIndex, namespace: Option<&str>, label: Option<(&str, &str)>) -> Bucket {
    fingerprint((kind, namespace, label))
}

fn get_term(kind: KindIndex, key: &Key) -> u64 {
    fingerprint((kind, key))
}

#[derive(Default)]
pub struct Readers {
    subscribed: HashMap<Key, Subscribed>,
    /// By fingerprint of kind and key. A collision would only cost a needless call.
    gets: BTreeSet<(u64, Key)>,
    searches: HashMap<Arc<Search>, Searchers>,
    /// Each in order of [`Searchers::serial`].
    buckets: HashMap<Bucket, BTreeMap<u64, Arc<Search>>>,
    serials: u64,
    subscriptions: usize,
}

#[derive(Default)]
struct Subscribed {
    gets: Box<[u64]>,
    searches: Box<[Arc<Search>]>,
}

struct Searchers {
    serial: u64,
    buckets: Vec<Bucket>,
    keys: BTreeSet<Key>,
}

impl Readers {
    /// Replaces the key's subscriptions. `Read::Owned` needs none: a child names its owner.
    pub fn set<'a>(&mut self, key: &Key, reads: impl IntoIterator<Item = &'a Read>) {
        self.forget(key);
        let reads: Vec<&Read> = reads.into_iter().collect();
        if reads.len() > FEW_READS && self.subscriptions + reads.len() > MAX_SUBSCRIPTIONS {
            let kinds: BTreeSet<KindIndex> = reads.iter().map(|read| read.kind()).collect();
            let whole = kinds.into_iter().map(|kind| Read::Search(everything(kind, None)));
            return self.subscribe(key, &whole.collect::<Vec<_>>());
        }
        self.subscribe(key, reads);
    }

    fn subscribe<'a>(&mut self, key: &Key, reads: impl IntoIterator<Item = &'a Read>) {
        let (mut gets, mut searches) = (Vec::new(), Vec::new());
        for read in reads {
            match read {
                Read::Get(kind, target) => gets.push(get_term(*kind, target)),
                Read::Search(search) => searches.push(self.join(key, search)),
                Read::Owned(_) => {}
            }
        }
        self.gets.extend(gets.iter().map(|term| (*term, key.clone())));
        self.subscriptions += gets.len() + searches.len();
        if !gets.is_empty() || !searches.is_empty() {
            let subscribed = Subscribed { gets: gets.into(), searches: searches.into() };
            self.subscribed.insert(key.clone(), subscribed);
        }
    }

    fn join(&mut self, key: &Key, search: &Arc<Search>) -> Arc<Search> {
        // Keys that ask the same question share one copy of it, and one test per change.
        let search =
            self.searches.get_key_value(search).map_or(search, |(shared, _)| shared).clone();
        if !self.searches.contains_key(&search) {
            let buckets = self.emptiest_buckets(&search);
            let is_full = |bucket| self.load(bucket) >= MAX_IN_BUCKET;
            if !search.selector.is_empty() && buckets.iter().any(is_full) {
                return self.join(key, &everything(search.kind, search.namespace.clone()));
            }
            self.serials += 1;
            for bucket in &buckets {
                self.buckets.entry(*bucket).or_default().insert(self.serials, search.clone());
            }
            let searchers = Searchers { serial: self.serials, buckets, keys: BTreeSet::new() };
            self.searches.insert(search.clone(), searchers);
        }
        self.searches.get_mut(&search).map(|searchers| searchers.keys.insert(key.clone()));
        search
    }

    fn load(&self, bucket: &Bucket) -> usize {
        self.buckets.get(bucket).map_or(0, BTreeMap::len)
    }

    /// Of the labels that the search requires, the one that sets it apart best from the others.
    fn emptiest_buckets(&self, search: &Search) -> Vec<Bucket> {
        let (kind, namespace) = (search.kind, search.namespace.as_deref());
        let of_label = |(label, values): (&SmolStr, &[SmolStr])| -> Vec<Bucket> {
            let buckets: BTreeSet<_> =
                values.iter().map(|value| bucket(kind, namespace, Some((label, value)))).collect();
            buckets.into_iter().collect()
        };
        let load =
            |buckets: &Vec<Bucket>| buckets.iter().map(|bucket| self.load(bucket)).sum::<usize>();
        search
            .selector
            .anchors()
            .map(of_label)
            .min_by_key(load)
            .unwrap_or_else(|| vec![bucket(kind, namespace, None)])
    }

    pub fn forget(&mut self, key: &Key) {
        let Subscribed { gets, searches } = self.subscribed.remove(key).unwrap_or_default();
        self.subscriptions -= gets.len() + searches.len();
        for term in gets {
            self.gets.remove(&(term, key.clone()));
        }
        for search in searches {
            let unread = self
                .searches
                .get_mut(&search)
                .is_some_and(|searchers| searchers.keys.remove(key) && searchers.keys.is_empty());
            if unread {
                self.unfile(&search);
            }
        }
    }

    fn unfile(&mut self, search: &Arc<Search>) {
        let Some(Searchers { serial, buckets, .. }) = self.searches.remove(search) else { return };
        for bucket in buckets {
            let Some(filed) = self.buckets.get_mut(&bucket) else { continue };
            filed.remove(&serial);
            if filed.is_empty() {
                self.buckets.remove(&bucket);
            }
        }
    }

    /// The keys that a change is a reason to call: its readers, its owners and, for a primary, its own.
    pub(crate) fn to_wake(
        &self,
        program: &Program,
        kind: KindIndex,
        change: &Change,
    ) -> Vec<(Key, Trigger)> {
        let manifest = &program.manifest;
        let in_reach = |it: &&Arc<Object>| program.reach.sees(manifest.kind_at(kind), &it.key);
        let Some(object) = change.sides().next().filter(in_reach) else { return Vec::new() };
        let readers = self.concerned(kind, change).into_iter();
        let mut keys: Vec<_> = readers.map(|key| (key, Trigger::Change)).collect();
        if manifest.is_primary(kind) {
            let [old, new] =
                [&change.old, &change.new].map(|it| it.as_ref().map(|it| it.generation));
            keys.push((
                object.key.clone(),
                if old == new { Trigger::Change } else { Trigger::Spec },
            ));
        }
        if let Some(primary) = &manifest.primary {
            let namespace = if primary.cluster_scoped { "" } else { &object.key.namespace };
            let owners = change.sides().flat_map(|side| side.owners.iter());
            let names = owners.filter(|owner| owner.kind == primary.kind).map(|it| it.name.clone());
            keys.extend(names.map(|name| (Key::new(namespace, name), Trigger::Change)));
        }
        keys
    }

    /// The keys for which the change alters the answer to a read. A key may come more than once.
    pub fn concerned(&self, kind: KindIndex, change: &Change) -> Vec<Key> {
        let Some(object) = change.sides().next() else {
            return Vec::new();
        };
        let term = get_term(kind, &object.key);
        let getters =
            self.gets.range((term, Key::default())..).take_while(|(found, _)| *found == term);
        let mut keys: Vec<Key> = getters.map(|(_, key)| key.clone()).collect();
        if self.searches.is_empty() {
            return keys;
        }
        let labels = change.sides().flat_map(|side| side.labels()).map(Some).chain([None]);
        let buckets: BTreeSet<Bucket> = labels
            .flat_map(|label| {
                [bucket(kind, None, label), bucket(kind, object.key.namespace(), label)]
            })
            .collect();
        for search in
            buckets.iter().filter_map(|bucket| self.buckets.get(bucket)).flat_map(BTreeMap::values)
        {
            let [was, is] = [&change.old, &change.new]
                .map(|side| side.as_ref().is_some_and(|side| search.matches(side)));
            if if search.count_only { was != is } else { was || is } {
                keys.extend(
                    self.searches
                        .get(search)
                        .into_iter()
                        .flat_map(|searchers| searchers.keys.iter().cloned()),
                );
            }
        }
        keys
    }
}
