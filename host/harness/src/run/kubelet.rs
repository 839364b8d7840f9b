//! A real server keeps a deleted Pod until its node's kubelet has stopped it, and a scenario has no
//! kubelet. This one stops a Pod at once, which is how the in-memory cluster treats it.

use serde_json::json;
use windlass_cluster::{ApiError, Cluster, Request, Verb};
use windlass_model::{Key, Kind, Resource, Subresource};

pub fn is_pod(kind: &Kind) -> bool {
    *kind == Kind::new("v1", "Pod")
}

/// Removes the Pod if only its grace period holds it. Returns whether it did.
pub async fn finish(admin: &dyn Cluster, pods: &Resource, key: &Key) -> Result<bool, ApiError> {
    let pod = admin.get(pods, key).await?;
    if !pod.is_some_and(|pod| pod.terminating && pod.finalizers.is_empty()) {
        return Ok(false);
    }
    // No budget applies to a Pod that is terminating already.
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": key,
        "deleteOptions": {"gracePeriodSeconds": 0},
    });
    let request = Request::new(pods.clone(), key.clone(), Verb::Create(eviction));
    admin.write(Request { subresource: Some(Subresource::Eviction), ..request }).await?;
    Ok(true)
}
