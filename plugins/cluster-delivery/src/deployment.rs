//! A Deployment, and which parts of one in the hub go into its copies.

use serde::{Deserialize, Serialize};
use windlass_sdk::{Metadata, StringMap, Value, resource};

use crate::preferences::{PREFERENCES, Planned};

pub const FEDERATED: &str = "n6s.io/federated";
/// A label, as the hub's Deployment controller rewrites the status, and a change to an annotation
/// raises the generation.
pub const READY_REPLICAS: &str = "n6s.io/ready-replicas";

/// Labels and annotations that mean something in the hub alone. A final `/` makes a prefix.
const HUB_ONLY: [&str; 9] = [
    FEDERATED,
    READY_REPLICAS,
    PREFERENCES,
    "federation.alpha.kubernetes.io/",
    "deployment.kubernetes.io/",
    "kubectl.kubernetes.io/last-applied-configuration",
    "argocd.argoproj.io/",
    "meta.helm.sh/",
    "windlass.dev/",
];

#[derive(Deserialize, Serialize)]
pub struct Deployment {
    pub metadata: Metadata,
    /// Untyped, so that fields of any Kubernetes release are copied.
    #[serde(default)]
    pub spec: Value,
    #[serde(default, skip_serializing)]
    pub status: DeploymentStatus,
}
resource!(Deployment, "apps/v1", "Deployment", "deployments");

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeploymentStatus {
    pub ready_replicas: u32,
    pub observed_generation: Option<i64>,
}

impl Deployment {
    /// The replicas for which the plan has found no room.
    pub fn unplaced(&self, planned: &Planned) -> u64 {
        let placed = planned.values().copied().map(u64::from).sum();
        self.spec["replicas"].as_u64().unwrap_or(1).saturating_sub(placed)
    }

    /// Its pod template is the hub's to the letter, so a change of replicas restarts nothing.
    pub fn copy(&self, replicas: u32) -> Self {
        let metadata = Metadata {
            labels: portable(&self.metadata.labels),
            annotations: portable(&self.metadata.annotations),
            ..Metadata::new(&self.metadata.namespace, &self.metadata.name)
        };
        let mut spec = self.spec.clone();
        spec["replicas"] = replicas.into();
        // Set rather than left out, so that pausing a copy counts as drift.
        spec["paused"] = false.into();
        Self { metadata, spec, status: DeploymentStatus::default() }
    }
}

fn portable(entries: &StringMap) -> StringMap {
    let is_hub_only = |key: &str| {
        HUB_ONLY.iter().any(|it| if it.ends_with('/') { key.starts_with(it) } else { key == *it })
    };
    let mut entries = entries.clone();
    entries.retain(|key, _| !is_hub_only(key));
    entries
}
