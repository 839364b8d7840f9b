//! Works out a member's figures from its Nodes, Pods and Deployments.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use windlass_sdk::Access::Read;
use windlass_sdk::{Condition, Context, KindUse, Metadata, Query, Result, StringMap, resource};

use crate::quantity;

/// The most that `cluster-priority` reads in an annotation.
const MAX_PODS: u32 = i32::MAX.unsigned_abs();

#[derive(Deserialize)]
struct Node {
    metadata: Metadata,
    #[serde(default)]
    status: NodeStatus,
}
resource!(Node, "v1", "Node", "nodes", cluster_scoped);

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    capacity: StringMap,
    allocatable: StringMap,
    conditions: Vec<Condition>,
}

struct Pod {
    metadata: Metadata,
}
resource!(Pod, "v1", "Pod", "pods");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Deployment {
    metadata: Metadata,
    spec: DeploymentSpec,
    status: DeploymentStatus,
}
resource!(Deployment, "apps/v1", "Deployment", "deployments");

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeploymentSpec {
    replicas: u32,
    selector: Selector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    match_labels: StringMap,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeploymentStatus {
    replicas: u32,
}

/// In pods.
pub struct Figures {
    pub total: u32,
    pub allocatable: u32,
    pub used: u32,
    pub system: u32,
    pub deployments: Vec<Running>,
}

#[derive(Serialize)]
pub struct Running {
    namespace: String,
    name: String,
    replicas: u32,
}

/// With these fields, neither a Node's heartbeat nor a Pod's progress calls the plugin.
pub fn kinds() -> [KindUse; 3] {
    [
        KindUse::of::<Node>(&[Read]).fields(&[
            "status.capacity.pods",
            "status.allocatable.pods",
            "status.conditions[].type",
            "status.conditions[].status",
        ]),
        KindUse::of::<Pod>(&[Read])
            .fields(&[])
            .field_selector("status.phase!=Succeeded,status.phase!=Failed"),
        KindUse::of::<Deployment>(&[Read]).fields(&[
            "spec.replicas",
            "spec.selector.matchLabels",
            "status.replicas",
        ]),
    ]
}

/// None if no Node is ready.
pub fn figures(member: &Context, system_namespaces: &BTreeSet<String>) -> Result<Option<Figures>> {
    let nodes = member.find::<Node>(&Query::everywhere())?.into_iter().map(|node| node.status);
    let is_ready = |node: &NodeStatus| {
        Condition::find(&node.conditions, "Ready").is_some_and(Condition::is_true)
    };
    let nodes: Vec<_> = nodes.filter(is_ready).collect();
    if nodes.is_empty() {
        return Ok(None);
    }
    let pods_in = |namespace| member.count::<Pod>(&Query::within(namespace));
    let deployments = member.find::<Deployment>(&Query::everywhere())?.into_iter();
    let deployments = deployments.map(|deployment| running(member, deployment));
    Ok(Some(Figures {
        total: sum_of_pods(nodes.iter().map(|node| &node.capacity)),
        allocatable: sum_of_pods(nodes.iter().map(|node| &node.allocatable)),
        used: member.count::<Pod>(&Query::everywhere()),
        system: system_namespaces.iter().map(pods_in).sum(),
        deployments: deployments.filter(|running| running.replicas > 0).collect(),
    }))
}

fn sum_of_pods<'a>(resources: impl Iterator<Item = &'a StringMap>) -> u32 {
    let pods = resources.filter_map(|resources| quantity::whole(resources.get("pods")?));
    pods.fold(0, u32::saturating_add).min(MAX_PODS)
}

/// A growing Deployment's status lags its Pods, which would then count both as used and as still
/// to be placed. So until it catches up, the Pods themselves are counted.
fn running(member: &Context, Deployment { metadata, spec, status }: Deployment) -> Running {
    let Metadata { namespace, name, .. } = metadata;
    let labels = &spec.selector.match_labels;
    let mut replicas = status.replicas;
    if replicas < spec.replicas && !labels.is_empty() {
        let pods = member.count::<Pod>(&Query::within(&namespace).match_labels(labels));
        replicas = pods.clamp(replicas, spec.replicas);
    }
    Running { namespace, name, replicas }
}

#[cfg(test)]
mod tests {
    use super::{MAX_PODS, StringMap, sum_of_pods};

    fn sum(quantities: &[&str]) -> u32 {
        let nodes = quantities.iter().map(|&pods| [("pods".into(), pods.into())].into());
        sum_of_pods(nodes.chain([StringMap::new()]).collect::<Vec<_>>().iter())
    }

    #[test]
    fn nodes_add_up_and_one_without_a_figure_adds_nothing() {
        assert_eq!(sum(&["110", "1k"]), 1110);
    }

    #[test]
    fn a_sum_stops_at_what_the_planner_can_read() {
        assert_eq!(sum(&["2G", "2G", "1E"]), MAX_PODS);
    }
}
