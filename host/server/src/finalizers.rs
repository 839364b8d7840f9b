//! Asks the API server which objects hold a plugin's finalizer.

use std::sync::Arc;

use windlass_cluster::{ApiError, Cluster, Collection};
use windlass_model::{KindUse, Object, Reach, Resource};
use windlass_rollout::PluginFinalizer;

/// Only the namespaces in `needed` must be readable: a deleted one looks like a forbidden one.
pub async fn list_holders(
    account: &dyn Cluster,
    finalizer: &PluginFinalizer,
    needed: &Reach,
) -> Result<Vec<Arc<Object>>, ApiError> {
    // The CRD has gone, and its objects with it.
    let Some(resource) = served_resource(account, &finalizer.primary).await? else {
        return Ok(Vec::new());
    };
    let collections = match &finalizer.reach.namespaces {
        Some(namespaces) if !resource.cluster_scoped => namespaces
            .iter()
            .map(|namespace| Collection::within(resource.clone(), namespace))
            .collect(),
        _ => vec![Collection::all(resource)],
    };
    let mut holders = Vec::new();
    for collection in collections {
        let optional = collection.namespace.as_deref().is_some_and(|it| !needed.allows(it));
        match account.list(&collection).await {
            Ok(listing) => holders.extend(finalizer.holders(listing.objects)),
            Err(error) if error.is_not_found() => {}
            Err(error) if error.code == 403 && optional => {}
            Err(error) => return Err(error),
        }
    }
    Ok(holders)
}

/// The primaries outlast the API version that the manifest names, so any other will do.
pub async fn served_resource(
    account: &dyn Cluster,
    primary: &KindUse,
) -> Result<Option<Resource>, ApiError> {
    let kind = primary.kind();
    if account.discover(&kind).await?.is_some() {
        return Ok(Some(primary.resource()));
    }
    for other in account.other_versions(&kind).await? {
        if let Some(served) = account.discover(&other).await? {
            return Ok(Some(served.resource));
        }
    }
    Ok(None)
}
