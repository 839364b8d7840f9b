//! Which object a call is about, and whether the plugin is called for it.

use crate::{Key, KindIndex, KindUse, Manifest, Object, ObjectRef, Program, View};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use std::{
    fmt,
    ops::Deref,
    sync::{Arc, LazyLock},
};

/// What a plugin's queue holds. The default is the one key of a plugin that has no primary.
/// Clones share their parts, as a key stands in many tables.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PrimaryKey(Arc<KindAndKey>);

#[derive(Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KindAndKey {
    #[serde(flatten)]
    pub key: Key,
    /// By name, which two versions agree on. Empty stands for a manifest's first primary, as in the
    /// records of a host that knew only one.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub kind: SmolStr,
}

impl PrimaryKey {
    pub fn new(primary: &KindUse, key: Key) -> Self {
        Self::of_kind(primary.kind.clone(), key)
    }

    pub fn of_kind(kind: impl Into<SmolStr>, key: Key) -> Self {
        Self(Arc::new(KindAndKey { key, kind: kind.into() }))
    }

    /// The primaries that an object names as its owners.
    pub fn of_owners<'a>(
        child: &'a Object,
        manifest: &'a Manifest,
    ) -> impl Iterator<Item = Self> + 'a {
        child.owners.iter().filter_map(|owner| {
            let (_, primary) = manifest.primary_named(&owner.kind)?;
            Some(Self::new(primary, owner.key(child, primary.cluster_scoped)))
        })
    }

    /// Its kind in this manifest, if that reconciles it.
    pub fn kind_in<'a>(&self, manifest: &'a Manifest) -> Option<(KindIndex, &'a KindUse)> {
        match self.kind.as_str() {
            "" => manifest.primaries().first().map(|first| (0, first)),
            kind => manifest.primary_named(kind),
        }
    }

    /// The same, with its kind named as it is in a queue.
    pub fn named_for(self, manifest: &Manifest) -> Self {
        match self.kind_in(manifest) {
            Some((_, primary)) if self.kind.is_empty() => Self::new(primary, self.key.clone()),
            _ => self,
        }
    }

    pub fn reference(&self, manifest: &Manifest) -> Option<ObjectRef> {
        self.kind_in(manifest).map(|(_, used)| ObjectRef::new(used.kind(), self.key.clone()))
    }
}

/// The least of all keys. It starts a search for each event, so it is made once.
impl Default for PrimaryKey {
    fn default() -> Self {
        static LEAST: LazyLock<PrimaryKey> = LazyLock::new(|| PrimaryKey(Arc::default()));
        LEAST.clone()
    }
}

impl From<Key> for PrimaryKey {
    fn from(key: Key) -> Self {
        Self::of_kind("", key)
    }
}

impl Deref for PrimaryKey {
    type Target = KindAndKey;

    fn deref(&self) -> &KindAndKey {
        &self.0
    }
}

impl Deref for KindAndKey {
    type Target = Key;

    fn deref(&self) -> &Key {
        &self.key
    }
}

impl fmt::Display for PrimaryKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key.fmt(f)
    }
}

/// An object of one of the manifest's primary kinds.
#[derive(Clone, Debug)]
pub struct Primary {
    pub kind: KindIndex,
    pub object: Arc<Object>,
}

impl Deref for Primary {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}

impl Primary {
    /// Every object that the program looks after, by kind and then in order.
    pub fn all(program: &Program, view: &dyn View) -> Vec<Self> {
        let of_kind = |kind| view.all(kind).into_iter().map(move |object| Self { kind, object });
        let cached = (0..program.manifest.primaries().len()).flat_map(of_kind);
        cached.filter(|primary| primary.concerns(program, view)).collect()
    }

    pub fn primary_key(&self, manifest: &Manifest) -> PrimaryKey {
        PrimaryKey::new(manifest.kind_at(self.kind), self.key.clone())
    }

    pub fn reference(&self, manifest: &Manifest) -> ObjectRef {
        ObjectRef::new(manifest.kind_at(self.kind).kind(), self.key.clone())
    }

    /// The earlier operator's finalizers that it still holds, and that the plugin takes on.
    pub(crate) fn inherited_finalizers(&self, manifest: &Manifest) -> Box<[SmolStr]> {
        let takes_them_on = manifest.finalizer_of(manifest.kind_at(self.kind)).is_some();
        let named = manifest.inherits_finalizers.iter();
        named.filter(|name| takes_them_on && self.has_finalizer(name)).cloned().collect()
    }

    /// Whether it is being deleted, and waits for the plugin to clean up.
    pub fn waits_for_plugin(&self, manifest: &Manifest) -> bool {
        let own = manifest.finalizer_of(manifest.kind_at(self.kind));
        self.terminating
            && (own.is_some_and(|name| self.has_finalizer(name))
                || !self.inherited_finalizers(manifest).is_empty())
    }

    /// Whether it holds the host's finalizer for tracked children.
    pub(crate) fn has_tracking_finalizer(&self, program: &Program) -> bool {
        program.tracking_finalizer.as_ref().is_some_and(|name| self.has_finalizer(name))
    }

    /// Whether the plugin's selectors have it, or it has yet to finish cleaning up after it. Outside
    /// the selectors, a finalizer of the same name may be another install's of the same component.
    pub(crate) fn is_for_plugin(&self, program: &Program, view: &dyn View) -> bool {
        let namespace = program.manifest.kind_at(self.kind).namespace_of(&self.key);
        (self.waits_for_plugin(&program.manifest) && !self.is_finalized_by_others(&program.name))
            || (!self.unselected && namespace.is_none_or(|namespace| view.selects(namespace)))
    }

    pub(crate) fn concerns(&self, program: &Program, view: &dyn View) -> bool {
        self.is_for_plugin(program, view) || self.has_tracking_finalizer(program)
    }
}
