//! Which keys read what, so that a change finds the keys that it concerns without a scan.

use crate::Trigger;
use smol_str::SmolStr;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;
use windlass_cluster::Change;
use windlass_model::{
    Key, KindIndex, Object, PrimaryKey, Program, Read, Search, fingerprint, marks,
};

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
    let place = |read: &Read| (SmolStr::new(read.split().0), read.kind());
    let mut counts: BTreeMap<_, (usize, usize)> = BTreeMap::new();
    for read in &reads {
        let is_scan = read.split().1.search().is_some_and(Search::is_scan);
        let (all, scans) = counts.entry(place(read)).or_default();
        (*all, *scans) = (*all + 1, *scans + usize::from(is_scan));
    }
    counts.retain(|_, (all, scans)| *all > MAX_READS || *scans > MAX_SCANS);
    reads.retain(|read| !counts.contains_key(&place(read)));
    reads.extend(
        counts
            .into_keys()
            .map(|(cluster, kind)| Read::Search(everything(kind, None)).within(&cluster)),
    );
    reads
}

fn everything(kind: KindIndex, namespace: Option<SmolStr>) -> Arc<Search> {
    Arc::new(Search::all(kind, namespace))
}

/// Searches are filed under their kind, their namespace and one value that a match must have: in an
/// index, or else of a label.
type Bucket = u64;

fn bucket(kind: KindIndex, namespace: Option<&str>, term: Option<u64>) -> Bucket {
    fingerprint((kind, namespace, term))
}

fn term_of(name_and_value: impl Hash) -> Option<u64> {
    Some(fingerprint(name_and_value))
}

fn get_term(kind: KindIndex, key: &Key) -> u64 {
    fingerprint((kind, key))
}

#[derive(Default)]
pub struct Readers {
    subscribed: HashMap<PrimaryKey, Subscribed>,
    /// By fingerprint of kind and key. A collision would only cost a needless call.
    gets: BTreeSet<(u64, PrimaryKey)>,
    searches: HashMap<Arc<Search>, Searchers>,
    /// Each in order of [`Searchers::serial`].
    buckets: HashMap<Bucket, BTreeMap<u64, Arc<Search>>>,
    serials: u64,
    subscriptions: usize,
    /// The same for the reads in each member.
    members: HashMap<SmolStr, Readers>,
}

#[derive(Default)]
struct Subscribed {
    gets: Box<[u64]>,
    searches: Box<[Arc<Search>]>,
    members: Box<[SmolStr]>,
}

struct Searchers {
    serial: u64,
    buckets: Vec<Bucket>,
    keys: BTreeSet<PrimaryKey>,
}

impl Readers {
    /// Replaces the key's subscriptions. `Read::Owned` needs none: a child names its owner.
    pub fn set<'a>(&mut self, key: &PrimaryKey, reads: impl IntoIterator<Item = &'a Read>) {
        self.forget(key);
        let mut by_cluster: BTreeMap<&str, Vec<&Read>> = BTreeMap::new();
        for (cluster, read) in reads.into_iter().map(Read::split) {
            by_cluster.entry(cluster).or_default().push(read);
        }
        self.set_here(key, by_cluster.remove("").unwrap_or_default());
        if !by_cluster.is_empty() {
            let members = by_cluster.keys().map(SmolStr::new).collect();
            self.subscribed.entry(key.clone()).or_default().members = members;
        }
        for (member, reads) in by_cluster {
            self.members.entry(member.into()).or_default().set_here(key, reads);
        }
    }

    fn set_here(&mut self, key: &PrimaryKey, reads: Vec<&Read>) {
        if reads.len() > FEW_READS && self.subscriptions + reads.len() > MAX_SUBSCRIPTIONS {
            let kinds: BTreeSet<KindIndex> = reads.iter().map(|read| read.kind()).collect();
            let whole = kinds.into_iter().map(|kind| Read::Search(everything(kind, None)));
            return self.subscribe(key, &whole.collect::<Vec<_>>());
        }
        self.subscribe(key, reads);
    }

    fn subscribe<'a>(&mut self, key: &PrimaryKey, reads: impl IntoIterator<Item = &'a Read>) {
        let (mut gets, mut searches) = (Vec::new(), Vec::new());
        for read in reads {
            match read {
                Read::Get(kind, target) => gets.push(get_term(*kind, target)),
                Read::Search(search) => searches.push(self.join(key, search)),
                Read::Owned(_) | Read::Served(_) | Read::InMember(..) => {}
            }
        }
        self.gets.extend(gets.iter().map(|term| (*term, key.clone())));
        self.subscriptions += gets.len() + searches.len();
        if !gets.is_empty() || !searches.is_empty() {
            let subscribed = Subscribed {
                gets: gets.into(),
                searches: searches.into(),
                members: Box::default(),
            };
            self.subscribed.insert(key.clone(), subscribed);
        }
    }

    fn join(&mut self, key: &PrimaryKey, search: &Arc<Search>) -> Arc<Search> {
        // Keys that ask the same question share one copy of it, and one test per change.
        let search =
            self.searches.get_key_value(search).map_or(search, |(shared, _)| shared).clone();
        if !self.searches.contains_key(&search) {
            let buckets = self.emptiest_buckets(&search);
            let is_full = |bucket| self.load(bucket) >= MAX_IN_BUCKET;
            let is_narrowed = !search.selector.is_empty() || search.indexed.is_some();
            if is_narrowed && buckets.iter().any(is_full) {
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

    /// Of the values that the search requires, the one that sets it apart best from the others.
    fn emptiest_buckets(&self, search: &Search) -> Vec<Bucket> {
        let (kind, namespace) = (search.kind, search.namespace.as_deref());
        let of_label = |(label, values): (&SmolStr, &[SmolStr])| -> Vec<Bucket> {
            let buckets: BTreeSet<_> = values
                .iter()
                .map(|value| bucket(kind, namespace, term_of((&**label, &**value))))
                .collect();
            buckets.into_iter().collect()
        };
        let load =
            |buckets: &Vec<Bucket>| buckets.iter().map(|bucket| self.load(bucket)).sum::<usize>();
        let of_index = search.indexed.iter().map(|it| vec![bucket(kind, namespace, term_of(it))]);
        of_index
            .chain(search.selector.anchors().map(of_label))
            .min_by_key(load)
            .unwrap_or_else(|| vec![bucket(kind, namespace, None)])
    }

    pub fn forget(&mut self, key: &PrimaryKey) {
        let Subscribed { gets, searches, members } =
            self.subscribed.remove(key).unwrap_or_default();
        for member in members {
            let Some(readers) = self.members.get_mut(&member) else { continue };
            readers.forget(key);
            if readers.subscribed.is_empty() {
                self.members.remove(&member);
            }
        }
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

    /// The keys that a change is a reason to call: its readers, its owners and, for a primary, its
    /// own. `selects` tells the namespaces that the plugin's `namespaceSelector` picks.
    pub(crate) fn to_wake(
        &self,
        program: &Program,
        cluster: &str,
        kind: KindIndex,
        change: &Change,
        selects: impl Fn(&str) -> bool,
    ) -> Vec<(PrimaryKey, Trigger)> {
        let (manifest, used) = (&program.manifest, program.manifest.kind_at(kind));
        let is_news = |it: &&Arc<Object>| program.reach.sees(used, &it.key) && !change.is_unseen();
        let Some(object) = change.sides().next().filter(is_news) else { return Vec::new() };
        if !cluster.is_empty() {
            // An owner reference there names an object of that cluster.
            let tracked =
                change.sides().filter(|it| it.controller().is_some_and(|it| it.tracked.is_some()));
            let owners = tracked.flat_map(|side| PrimaryKey::of_owners(side, manifest));
            let readers = self.members.get(cluster).map(|it| it.concerned(kind, change));
            return readers
                .into_iter()
                .flatten()
                .chain(owners)
                .map(|key| (key, Trigger::Change))
                .collect();
        }
        let mut readers = self.concerned(kind, change);
        if let Some(namespace) = used.namespace_of(&object.key).filter(|it| !selects(it)) {
            // It is visible only to a primary there that is being cleaned up.
            readers.retain(|key| key.namespace().unwrap_or(&key.name) == namespace);
        }
        let mut keys: Vec<_> = readers.into_iter().map(|key| (key, Trigger::Change)).collect();
        if manifest.is_primary(kind) {
            keys.push((PrimaryKey::new(used, object.key.clone()), trigger_of_primary(change)));
        }
        let owners = change.sides().flat_map(|side| PrimaryKey::of_owners(side, manifest));
        keys.extend(owners.map(|key| (key, Trigger::Change)));
        keys
    }

    /// The keys for which the change alters the answer to a read. A key may come more than once.
    pub fn concerned(&self, kind: KindIndex, change: &Change) -> Vec<PrimaryKey> {
        let Some(object) = change.sides().next() else {
            return Vec::new();
        };
        let term = get_term(kind, &object.key);
        let getters = self
            .gets
            .range((term, PrimaryKey::default())..)
            .take_while(|(found, _)| *found == term);
        let mut keys: Vec<PrimaryKey> = getters.map(|(_, key)| key.clone()).collect();
        if self.searches.is_empty() {
            return keys;
        }
        let labels = change.sides().flat_map(|side| side.labels()).map(term_of);
        let indexed = change.sides().flat_map(|side| side.indexed()).map(term_of);
        let buckets: BTreeSet<Bucket> = (labels.chain(indexed).chain([None]))
            .flat_map(|term| [bucket(kind, None, term), bucket(kind, object.key.namespace(), term)])
            .collect();
        for search in
            buckets.iter().filter_map(|bucket| self.buckets.get(bucket)).flat_map(BTreeMap::values)
        {
            let [was, is] = [&change.old, &change.new]
                .map(|side| side.as_ref().is_some_and(|it| !it.unselected && search.matches(it)));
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

fn trigger_of_primary(change: &Change) -> Trigger {
    let request = |it: &Object| it.requested.then(|| it.annotation(marks::RECONCILE)).flatten();
    match (&change.old, &change.new) {
        (Some(old), Some(new)) if new.requested && request(old) != request(new) => Trigger::Request,
        (Some(old), Some(new)) if old.generation == new.generation => Trigger::Change,
        _ => Trigger::Spec,
    }
}
