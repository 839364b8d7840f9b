//! The CRDs that a scenario's steps change. A real server takes a moment to follow them.

use windlass_cluster::{ApiError, Cluster, Collection};
use windlass_model::{Object, Resource};

use super::fixture::eventually;
use crate::memory::served_versions;
use crate::scenario::Target;

/// With it the server deletes a CRD's objects first.
const CLEAN_UP_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";

pub struct Definition {
    crd: Target,
    /// Every version that it has served so far.
    resources: Vec<Resource>,
}

fn served_by(crd: Option<&Object>) -> Vec<Resource> {
    let crd = crd.map(Object::value).unwrap_or_default();
    served_versions(&crd).map(|(served, _)| served.resource).collect()
}

impl Definition {
    /// Call before the change.
    pub async fn follow(cluster: &dyn Cluster, crd: &Target) -> Result<Self, ApiError> {
        let before = cluster.get(&crd.served.resource, &crd.key).await?;
        Ok(Self { crd: crd.clone(), resources: served_by(before.as_ref()) })
    }

    /// Waits until the server serves what the CRD says, and has done what it can to delete it.
    pub async fn await_effect(&self, cluster: &dyn Cluster) -> Result<(), String> {
        let waited = eventually(|| self.is_in_effect(cluster)).await;
        waited.map_err(|why| format!("the cluster does not follow {}: {why}", self.crd.name))
    }

    async fn is_in_effect(&self, cluster: &dyn Cluster) -> Result<bool, ApiError> {
        let crd = cluster.get(&self.crd.served.resource, &self.crd.key).await?;
        let served = served_by(crd.as_ref());
        let is_emptying =
            crd.is_some_and(|crd| crd.terminating && crd.has_finalizer(CLEAN_UP_FINALIZER));
        for resource in served.iter().chain(self.resources.iter().filter(|it| !served.contains(it)))
        {
            let objects = match cluster.list(&Collection::all(resource.clone())).await {
                Err(error) if error.is_not_found() => None,
                listed => Some(listed?.objects),
            };
            let is_discovered = cluster.discover(&resource.kind).await?.is_some();
            let is_held = objects.as_ref().is_some_and(|objects| {
                !objects.is_empty() && objects.iter().all(|object| object.terminating)
            });
            if [objects.is_some(), is_discovered] != [served.contains(resource); 2]
                || (is_emptying && !is_held)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
