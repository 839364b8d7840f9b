//! What one member has of a Deployment.

use serde::{Deserialize, Serialize};
use windlass_sdk::{Context, Metadata, Result, resource};

use crate::deployment::Deployment;
use crate::handover::Share;
use crate::preferences::Planned;

#[derive(Deserialize, Serialize)]
pub struct Namespace {
    metadata: Metadata,
}
resource!(Namespace, "v1", "Namespace", "namespaces", cluster_scoped);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Cluster {
    metadata: Metadata,
    status: ClusterStatus,
}
resource!(Cluster, "federation.n6s.io/v1beta1", "Cluster", "clusters", cluster_scoped);

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClusterStatus {
    deployments: Vec<Running>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Running {
    namespace: String,
    name: String,
    replicas: u32,
}

/// A ready member.
pub struct Site<'a> {
    pub name: &'a str,
    member: Context<'a>,
    copy: Option<Deployment>,
}

impl<'a> Site<'a> {
    pub fn of(cx: &Context<'a>, name: &'a str, original: &Deployment) -> Result<Self> {
        let member = cx.member(name)?;
        let is_the_copy = |Deployment { metadata, .. }: &Deployment| {
            metadata.name == original.metadata.name && !metadata.is_terminating()
        };
        let copy = member.owned()?.into_iter().find(is_the_copy);
        Ok(Self { name, member, copy })
    }

    pub fn ready_replicas(&self) -> u32 {
        self.copy.as_ref().map_or(0, |copy| copy.status.ready_replicas)
    }

    pub fn share(&self, planned: &Planned) -> Share {
        let wanted = self.copy.as_ref().and_then(|copy| copy.spec["replicas"].as_u64());
        let wanted = wanted.and_then(|replicas| replicas.try_into().ok()).unwrap_or(0);
        let is_current = |copy: &Deployment| {
            copy.status.observed_generation.is_none_or(|seen| seen >= copy.metadata.generation)
        };
        Share {
            planned: planned.get(self.name).copied().unwrap_or(0),
            serving: self.ready_replicas().min(wanted),
            is_current: self.copy.as_ref().is_none_or(is_current),
        }
    }

    /// The namespace is made with `create`, so it is no child and is never deleted.
    pub fn apply(&self, copy: &Deployment) -> Result {
        let namespace = &copy.metadata.namespace;
        if self.member.get::<Namespace>(namespace)?.is_none() {
            self.member.create(&Namespace { metadata: Metadata::new("", namespace) });
        }
        self.member.apply(copy);
        Ok(())
    }
}

/// The replicas in a member that is out of reach, as its Cluster last showed them; 0 if unknown.
pub fn last_seen_replicas(cx: &Context, member: &str, original: &Deployment) -> Result<u32> {
    let Metadata { namespace, name, .. } = &original.metadata;
    let running = cx.get::<Cluster>(member)?.unwrap_or_default().status.deployments;
    let running = running.iter().find(|it| it.namespace == *namespace && it.name == *name);
    Ok(running.map_or(0, |running| running.replicas))
}
