//! Who still holds a version's finalizer, and whether another version would release it.

use std::sync::Arc;

use windlass_model::{
    Key, KindUse, Manifest, Object, ObjectRef, PRIMARY, Program, Reach, Resource, Selector, View,
};

use windlass_rollout::{SavedVersion};
use crate::claims::{same_objects};
use crate::comparison::{objects};
use windlass_reconcile::{Reconciler};
use windlass_cluster::{ApiError, Cluster, Collection};

/// A finalizer, and the objects that may hold it.
pub struct Custody {
    pub finalizer: String,
    pub primary: KindUse,
    reach: Reach,
}

impl Custody {
    pub fn new(manifest: &Manifest, reach: Reach) -> Option<Self> {
        Some(Self {
            finalizer: manifest.finalizer.as_ref()?.to_string(),
            primary: manifest.primary.clone()?,
            reach,
        })
    }

    pub fn of(program: &Program) -> Option<Self> {
        Self::new(&program.manifest, program.reach.clone())
    }

    pub fn of_saved(version: &SavedVersion, host_namespace: &str) -> Option<Self> {
        Self::new(&version.manifest, Reach::new(host_namespace, version.namespaces.as_deref()))
    }

    /// The holders in a view of the version that this is of.
    pub fn holders_in(&self, view: &dyn View) -> Vec<Arc<Object>> {
        self.holders(view.find(PRIMARY, None, &Selector::default()))
    }

    pub async fn listed_holders(
        &self,
        account: &dyn Cluster,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        self.list(account, |_| true).await
    }

    /// The holders, as `successor` lists them. A namespace that it drops and has no rights in is
    /// passed over, since that is how a deleted one looks.
    pub(super) async fn holders_left_to(
        &self,
        successor: &Reconciler,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        self.list(&*successor.account, |namespace| successor.program.reach.allows(namespace)).await
    }

    /// The primaries outlast the version that the manifest names, so any other will do.
    pub async fn served_resource(
        &self,
        account: &dyn Cluster,
    ) -> Result<Option<Resource>, ApiError> {
        let kind = self.primary.kind();
        if account.discover(&kind).await?.is_some() {
            return Ok(Some(self.primary.resource()));
        }
        for other in account.other_versions(&kind).await? {
            if let Some(served) = account.discover(&other).await? {
                return Ok(Some(served.resource));
            }
        }
        Ok(None)
    }

    async fn list(
        &self,
        account: &dyn Cluster,
        needs_rights_in: impl Fn(&str) -> bool,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        // The CRD has gone, and its objects with it.
        let Some(resource) = self.served_resource(account).await? else { return Ok(Vec::new()) };
        let collections = match &self.reach.namespaces {
            Some(namespaces) if !resource.cluster_scoped => namespaces
                .iter()
                .map(|namespace| Collection::within(resource.clone(), namespace))
                .collect(),
            _ => vec![Collection::all(resource)],
        };
        let mut holders = Vec::new();
        for collection in collections {
            let optional = !collection.namespace.as_deref().is_none_or(&needs_rights_in);
            match account.list(&collection).await {
                Ok(listing) => holders.extend(self.holders(listing.objects)),
                Err(error) if error.is_not_found() => {}
                Err(error) if error.code == 403 && optional => {}
                Err(error) => return Err(error),
            }
        }
        Ok(holders)
    }

    fn holders(&self, mut primaries: Vec<Arc<Object>>) -> Vec<Arc<Object>> {
        primaries
            .retain(|primary| primary.has_finalizer(&self.finalizer) && self.reaches(&primary.key));
        primaries
    }

    pub fn reaches(&self, primary: &Key) -> bool {
        self.reach.sees(&self.primary, primary)
    }

    /// Whether both are one finalizer on one kind, wherever each reaches.
    pub fn is_like(&self, other: &Self) -> bool {
        self.finalizer == other.finalizer && same_objects(&self.primary, &other.primary)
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
        Self::of(successor).is_some_and(|next| next.is_like(self))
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
            self.finalizer,
            objects(1 + stranded.count())
        ))
    }
}
