//! The Cluster kind, and what its annotations mean.

use std::collections::BTreeMap;

use serde::Deserialize;
use windlass_sdk::{Condition, Metadata, Timestamp, resource};

pub const STATE: &str = "n6s.io/cluster.lifecycle.state";
/// The state that asks for a cluster to be provisioned.
pub const WAKE: &str = "pending-provision";

const PRIORITY: &str = "n6s.io/cluster.priority";
const TOTAL: &str = "n6s.io/cluster.capacity.total-capacity-pods";
const USED: &str = "n6s.io/cluster.capacity.used-pods";
const SYSTEM: &str = "n6s.io/cluster.capacity.used-system-pods";
const ALLOCATABLE: &str = "n6s.io/cluster.capacity.allocatable-pods";

const DEFAULT_PRIORITY: i64 = 1;
/// A cluster's figures lag for a while after it becomes ready.
const SETTLING_SECONDS: u64 = 30;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub metadata: Metadata,
    status: ClusterStatus,
}
resource!(Cluster, "federation.n6s.io/v1beta1", "Cluster", "clusters", cluster_scoped);

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClusterStatus {
    conditions: Vec<Condition>,
    /// Absent means unknown, which is not the same as none.
    deployments: Option<Vec<Running>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Running {
    namespace: String,
    name: String,
    replicas: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Asleep,
    Starting,
    Scaling,
    Leaving,
    Other,
}

/// A Cluster with its annotations read.
pub struct Member<'a> {
    pub cluster: &'a Cluster,
    /// Lower is better.
    pub priority: i64,
    pub ready: bool,
    pub state: State,
    /// Pods that it can hold besides the system's. None unless all its capacity is reported.
    pub room: Option<i64>,
    /// None until it is reported and can be trusted.
    pub load: Option<Load<'a>>,
}

/// What runs on a member now.
pub struct Load<'a> {
    /// Negative when pods are waiting for a node.
    pub free: i64,
    /// By the Deployment's namespace and name.
    pub replicas: BTreeMap<(&'a str, &'a str), i64>,
}

impl Member<'_> {
    pub fn is_usable(&self) -> bool {
        self.ready && self.state != State::Leaving
    }
}

/// Brings a number of pods within what Kubernetes allows, so that no sum of them overflows.
pub fn count(pods: i64) -> i64 {
    pods.clamp(0, i32::MAX.into())
}

/// The clusters that are not being deleted, by name.
pub fn members(clusters: &[Cluster], now: Timestamp) -> Vec<Member<'_>> {
    let live = clusters.iter().filter(|cluster| !cluster.metadata.is_terminating());
    let mut members: Vec<_> = live.map(|cluster| cluster.member(now)).collect();
    members.sort_by_key(|member| &member.cluster.metadata.name);
    members
}

impl Cluster {
    fn member(&self, now: Timestamp) -> Member<'_> {
        let ready = self.status.conditions.iter().find(|c| c.type_ == "Ready" && c.is_true());
        let ready_since = ready.and_then(|c| c.last_transition_time.as_ref()?.parse().ok());
        let settled = ready_since.is_none_or(|since| now.since(since).as_secs() > SETTLING_SECONDS);
        Member {
            cluster: self,
            priority: self.integer(PRIORITY).unwrap_or(DEFAULT_PRIORITY),
            ready: ready.is_some(),
            state: self.state(ready.is_some()),
            room: self.room(),
            load: self.load().filter(|_| settled),
        }
    }

    fn state(&self, ready: bool) -> State {
        match self.metadata.annotation(STATE).unwrap_or_default() {
            "offline" => State::Asleep,
            WAKE | "provisioning" | "joining" => State::Starting,
            "ready" if !ready => State::Starting,
            "pending-up" | "pending-down" | "scaling-up" | "scaling-down" => State::Scaling,
            "pending-shutdown" | "shutting-down" => State::Leaving,
            _ => State::Other,
        }
    }

    fn room(&self) -> Option<i64> {
        self.metadata.annotation(ALLOCATABLE).and(self.pods(USED))?;
        Some(self.pods(TOTAL)? - self.pods(SYSTEM)?)
    }

    fn load(&self) -> Option<Load<'_>> {
        let mut load =
            Load { free: self.pods(TOTAL)? - self.pods(USED)?, replicas: BTreeMap::new() };
        for Running { namespace, name, replicas } in self.status.deployments.as_ref()? {
            *load.replicas.entry((namespace, name)).or_default() += count(*replicas);
        }
        Some(load)
    }

    fn integer(&self, key: &str) -> Option<i64> {
        self.metadata.annotation(key)?.parse().ok()
    }

    fn pods(&self, key: &str) -> Option<i64> {
        self.integer(key).filter(|pods| count(*pods) == *pods)
    }

    /// A note on each annotation that is present and yet counts as absent.
    pub fn unreadable_annotations(&self) -> Vec<String> {
        let present = |key| self.metadata.annotation(key).is_some();
        let mut notes = Vec::new();
        if present(PRIORITY) && self.integer(PRIORITY).is_none() {
            notes.push(format!("{PRIORITY} is not an integer, so it counts as {DEFAULT_PRIORITY}"));
        }
        for key in [TOTAL, USED, SYSTEM] {
            if present(key) && self.pods(key).is_none() {
                notes.push(format!("{key} is not from 0 to {}, so it counts as missing", i32::MAX));
            }
        }
        notes
    }
}
