//! The frozen view that one call reads.

use smol_str::SmolStr;
use std::collections::BTreeSet;
use std::sync::Arc;
use windlass_cluster::Store;
use windlass_model::{Key, Kind, KindIndex, Object, PRIMARY, Program, Read, Selector, View};

pub struct Snapshot {
    program: Arc<Program>,
    /// By kind, and then by namespace in order, if the kind has a watch per namespace.
    stores: Vec<Vec<Arc<Store>>>,
    /// The listed namespaces that are unavailable.
    hidden: BTreeSet<SmolStr>,
    /// Those of them that may hold objects.
    unknown: BTreeSet<SmolStr>,
}

impl Snapshot {
    pub(crate) fn new(
        program: Arc<Program>,
        stores: Vec<Vec<Arc<Store>>>,
        hidden: BTreeSet<SmolStr>,
        unknown: BTreeSet<SmolStr>,
    ) -> Arc<Self> {
        Arc::new(Self { program, stores, hidden, unknown })
    }

    /// What the program would see of a cluster with just these objects.
    pub fn of_objects(
        program: &Arc<Program>,
        objects: impl IntoIterator<Item = (Kind, Arc<Object>)>,
    ) -> Arc<Self> {
        let manifest = &program.manifest;
        let mut stores: Vec<_> = (0..manifest.kinds().count())
            .map(|kind| (Store::default(), manifest.watch_selector(kind, &program.name)))
            .collect();
        for (kind, object) in objects {
            if let Some((store, _)) = manifest
                .find(&kind)
                .map(|(index, _)| &mut stores[index])
                .filter(|(_, selector)| selector.matches(&object))
            {
                store.insert(object);
            }
        }
        Self::new(
            program.clone(),
            stores.into_iter().map(|(store, _)| vec![Arc::new(store)]).collect(),
            BTreeSet::new(),
            BTreeSet::new(),
        )
    }

    /// Every key that the program reconciles, in order.
    pub fn keys(&self) -> Vec<Key> {
        if self.program.manifest.primary.is_none() {
            return vec![Key::default()];
        }
        self.find(PRIMARY, None, &Selector::default())
            .iter()
            .map(|primary| primary.key.clone())
            .collect()
    }

    /// Whether nothing of this kind has changed between the two.
    pub(crate) fn shares(&self, other: &Self, kind: KindIndex) -> bool {
        self.stores[kind]
            .iter()
            .zip(&other.stores[kind])
            .all(|(ours, theirs)| Arc::ptr_eq(ours, theirs))
    }

    fn gather(
        &self,
        kind: KindIndex,
        from: impl Fn(&Store) -> Vec<Arc<Object>>,
    ) -> Vec<Arc<Object>> {
        let found = self.stores[kind].iter().flat_map(|store| from(store));
        found.filter(|object| self.sees(kind, &object.key)).collect()
    }

    fn sees(&self, kind: KindIndex, key: &Key) -> bool {
        self.program.reach.sees(self.program.manifest.kind_at(kind), key)
            && !self.hidden.contains(&key.namespace)
    }
}

impl View for Snapshot {
    fn get(&self, kind: KindIndex, key: &Key) -> Option<Arc<Object>> {
        self.stores[kind]
            .iter()
            .find_map(|store| store.get(key))
            .filter(|_| self.sees(kind, key))
            .cloned()
    }

    fn find(
        &self,
        kind: KindIndex,
        namespace: Option<&str>,
        selector: &Selector,
    ) -> Vec<Arc<Object>> {
        self.gather(kind, |store| store.find(namespace, selector))
    }

    fn owned(&self, kind: KindIndex, owner: &Object) -> Vec<Arc<Object>> {
        self.gather(kind, |store| store.owned(owner))
    }

    fn gap(&self, read: &Read, primary: Option<&Object>) -> Option<String> {
        let manifest = &self.program.manifest;
        let any = self.unknown.first().filter(|_| !manifest.kind_at(read.kind()).cluster_scoped)?;
        let namespace = read.namespace(primary).map_or(Some(any), |it| self.unknown.get(it))?;
        Some(format!(
            "`{}` depends on namespace {namespace}, which is unavailable; see the plugin's Ready \
             condition",
            read.describe(manifest)
        ))
    }
}
