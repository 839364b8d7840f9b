//! What the plugin reads from a Deployment, and the annotation that it writes on one.

use serde::Deserialize;
use windlass_sdk::{Metadata, Value, json, resource};

use crate::cluster::{Member, count};
use crate::planner::Shares;
use crate::selector::Selector;

pub const SELECTOR: &str = "federation.alpha.kubernetes.io/cluster-selector";
pub const PREFERENCES: &str = "federation.kubernetes.io/deployment-preferences";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Deployment {
    pub metadata: Metadata,
    spec: DeploymentSpec,
}
resource!(Deployment, "apps/v1", "Deployment", "deployments");

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeploymentSpec {
    replicas: Option<i64>,
    strategy: Value,
}

/// A Deployment with its selector and strategy read.
pub struct Workload<'a> {
    pub deployment: &'a Deployment,
    pub replicas: i64,
    pub surge: Surge,
    selector: Selector,
}

impl Workload<'_> {
    pub fn selects(&self, member: &Member) -> bool {
        self.selector.matches(&member.cluster.metadata.labels)
    }

    pub fn key(&self) -> (&str, &str) {
        self.deployment.key()
    }
}

/// The spare pods that a rollout needs on each cluster.
#[derive(Clone, Copy)]
pub enum Surge {
    Pods(u32),
    Percent(u32),
}

impl Surge {
    fn of(strategy: &Value) -> Self {
        if strategy["type"] == "Recreate" {
            return Self::Pods(0);
        }
        let surge = &strategy["rollingUpdate"]["maxSurge"];
        let pods = || surge.as_u64()?.try_into().ok().map(Self::Pods);
        let percent = || surge.as_str()?.strip_suffix('%')?.parse().ok().map(Self::Percent);
        pods().or_else(percent).unwrap_or(Self::Pods(1))
    }

    /// On a cluster that holds this many of the Deployment's replicas.
    pub fn reserve(self, replicas: i64) -> i64 {
        match self {
            Self::Pods(pods) => pods.into(),
            Self::Percent(percent) => (replicas * i64::from(percent) + 99) / 100,
        }
    }
}

impl Deployment {
    fn key(&self) -> (&str, &str) {
        (&self.metadata.namespace, &self.metadata.name)
    }
}

/// The Deployments that are not being deleted, by namespace and name: those that can be planned,
/// and those with an invalid selector, each with its flaw.
pub fn workloads(deployments: &[Deployment]) -> (Vec<Workload<'_>>, Vec<(&Deployment, String)>) {
    let mut live: Vec<_> = deployments.iter().filter(|d| !d.metadata.is_terminating()).collect();
    live.sort_by_key(|deployment| deployment.key());
    let (mut valid, mut invalid) = (Vec::new(), Vec::new());
    for deployment in live {
        match deployment.metadata.annotation(SELECTOR).map_or(Ok(Selector::ALL), Selector::parse) {
            Ok(selector) => valid.push(Workload {
                deployment,
                replicas: count(deployment.spec.replicas.unwrap_or(1)),
                surge: Surge::of(&deployment.spec.strategy),
                selector,
            }),
            Err(flaw) => invalid.push((deployment, flaw)),
        }
    }
    (valid, invalid)
}

/// The value of [`PREFERENCES`]. It is compared as text, so its keys keep federation's order.
pub fn preferences(shares: &Shares) -> String {
    let entry = |(cluster, replicas): (&&str, &i64)| {
        let cluster = json!(cluster);
        format!(r#"{cluster}:{{"MinReplicas":{replicas},"MaxReplicas":{replicas},"Weight":1}}"#)
    };
    let clusters = shares.placed.iter().map(entry).collect::<Vec<_>>().join(",");
    format!(r#"{{"Rebalance":true,"Clusters":{{{clusters}}}}}"#)
}
