//! Who still holds a version's finalizer, and whether another version would release it.

use std::sync::Arc;

use windlass_model::status::Phase;
use windlass_model::{Key, KindUse, Manifest, Object, ObjectRef, Program, Reach, View, marks};

use crate::claim::same_objects;
use crate::{Retry, Saved, SavedVersion, VersionError, objects};

/// A finalizer, and the objects of one kind that may hold it.
pub struct PluginFinalizer {
    pub name: String,
    pub primary: KindUse,
    /// The position of that kind in the manifest.
    kind: usize,
    /// It is an earlier operator's, which is the plugin's to release only during a deletion.
    pub is_inherited: bool,
    pub reach: Reach,
}

impl PluginFinalizer {
    /// The plugin's own and inherited ones on each primary kind, and the host's for tracked children.
    pub fn all(plugin: &str, manifest: &Manifest, reach: &Reach) -> Vec<Self> {
        let tracking = manifest
            .has_tracked_kinds()
            .then(|| marks::tracking_finalizer(&reach.host_namespace, plugin));
        let mut all = Vec::new();
        for (kind, primary) in manifest.primaries().iter().enumerate() {
            let own = manifest.finalizer_of(primary).map(ToString::to_string);
            let inherited = own.iter().flat_map(|_| &manifest.inherits_finalizers);
            let inherited = Vec::from_iter(inherited.map(|name| (name.to_string(), true)));
            let taken = own.into_iter().chain(tracking.clone()).map(|name| (name, false));
            for (name, is_inherited) in taken.chain(inherited) {
                all.push(Self {
                    name,
                    primary: primary.clone(),
                    kind,
                    is_inherited,
                    reach: reach.clone(),
                });
            }
        }
        all
    }

    pub fn of(program: &Program) -> Vec<Self> {
        Self::all(&program.name, &program.manifest, &program.reach)
    }

    pub fn of_saved(plugin: &str, version: &SavedVersion, host_namespace: &str) -> Vec<Self> {
        Self::all(plugin, &version.manifest, &version.reach(host_namespace))
    }

    /// The holders in a view of the version that this is of.
    pub fn holders_in(&self, view: &dyn View) -> Vec<Arc<Object>> {
        self.holders(view.all(self.kind))
    }

    pub fn holders(&self, mut primaries: Vec<Arc<Object>>) -> Vec<Arc<Object>> {
        primaries.retain(|primary| {
            primary.has_finalizer(&self.name)
                && self.reaches(&primary.key)
                && (primary.terminating || !self.is_inherited)
        });
        primaries
    }

    pub fn reaches(&self, primary: &Key) -> bool {
        self.reach.sees(&self.primary, primary)
    }

    /// Whether both are one finalizer on one kind, wherever each reaches.
    pub fn is_like(&self, other: &Self) -> bool {
        self.name == other.name && same_objects(&self.primary, &other.primary)
    }

    /// Whether `successor` takes over every object that could hold it, so that none need be seen.
    pub fn passes_to(&self, successor: &Program) -> bool {
        let reaches_as_far = match (&self.reach.namespaces, &successor.reach.namespaces) {
            (Some(ours), Some(theirs)) => ours.is_subset(theirs),
            (_, theirs) => theirs.is_none(),
        };
        self.is_known_to(successor) && reaches_as_far
    }

    fn is_known_to(&self, successor: &Program) -> bool {
        Self::of(successor).iter().any(|next| next.is_like(self))
    }

    /// Says which of the holders `successor` would never release, if any.
    pub fn stranded(&self, holders: &[Arc<Object>], successor: &Program) -> Option<String> {
        let known = self.is_known_to(successor);
        let mut stranded = holders
            .iter()
            .filter(|holder| !(known && successor.reach.sees(&self.primary, &holder.key)));
        let first = ObjectRef::new(self.primary.kind(), stranded.next()?.key.clone());
        Some(format!(
            "would never release the finalizer {} from {}, such as {first}",
            self.name,
            objects(1 + stranded.count())
        ))
    }

    /// `holders` are the objects that hold it, or why they are unknown.
    pub fn check_successor(
        &self,
        holders: Result<Vec<Arc<Object>>, impl std::fmt::Display>,
        successor: &Program,
    ) -> Result<(), VersionError> {
        let retry = Retry::AfterClusterChange;
        let holders = holders.map_err(|error| {
            let message = format!(
                "cannot tell whether objects still hold the old version's finalizer {}: {error}",
                self.name
            );
            VersionError::blocked(retry, "FinalizersUnknown", message).then(
                "keep the old version's rights until the swap is through, as `windlass pack \
                 --keep-rights-of` does",
            )
        })?;
        let Some(stranded) = self.stranded(&holders, successor) else { return Ok(()) };
        let error =
            VersionError::new(Phase::Rejected, retry, "StrandsFinalizer", format!("it {stranded}"));
        let host_namespace = &self.reach.host_namespace;
        let first = match self.name == marks::tracking_finalizer(host_namespace, &successor.name) {
            true => "prunes the tracked children, or that adds `retain` beside `tracked`",
            false => "keeps the finalizer in its manifest and releases it",
        };
        Err(error.then(format!(
            "first push a version that {first}, or run `windlass remove {} --release-finalizers`",
            successor.name
        )))
    }
}

impl Saved {
    /// The version whose finalizer objects may hold. A staged one may only change the finalizer
    /// once no object holds the active one's.
    pub fn finalizing(&self) -> &SavedVersion {
        // The names of the plugin and its host are the same for both, and so do not matter.
        let known = PluginFinalizer::of_saved("", &self.active, "");
        let is_new = |version: &&SavedVersion| {
            let of_version = PluginFinalizer::of_saved("", version, "");
            of_version.iter().any(|it| !known.iter().any(|known| known.is_like(it)))
        };
        self.running().find(is_new).unwrap_or(&self.active)
    }
}
