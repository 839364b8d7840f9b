//! Properties of the plan, on random hubs, through the whole plugin.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde::de::DeserializeOwned;
use windlass_sdk::testing::{FakeCluster, Plan};
use windlass_sdk::{Timestamp, Value, json};

use crate::{ClusterPriority, cluster, deployment};

const SEEDS: u64 = 300;
const PREFERENCES: &str = "federation.kubernetes.io/deployment-preferences";

#[derive(Debug)]
struct Cluster {
    name: String,
    priority: i64,
    total: i64,
    system: i64,
    zone: u8,
}

#[derive(Clone, Copy, Debug)]
enum Surge {
    Recreate,
    Pods(i64),
    Percent(i64),
}

#[derive(Debug)]
struct Deployment {
    name: String,
    replicas: i64,
    surge: Surge,
    zone: Option<u8>,
}

/// Replicas, by cluster name.
type Shares = BTreeMap<String, i64>;

#[derive(Debug)]
struct Hub {
    clusters: Vec<Cluster>,
    deployments: Vec<Deployment>,
}

impl Cluster {
    fn room(&self) -> i64 {
        self.total - self.system
    }

    fn object(&self) -> Value {
        json!({
            "apiVersion": "federation.n6s.io/v1beta1", "kind": "Cluster",
            "metadata": {
                "name": self.name,
                "labels": {"zone": self.zone.to_string()},
                "annotations": {
                    "n6s.io/cluster.priority": self.priority.to_string(),
                    "n6s.io/cluster.capacity.total-capacity-pods": self.total.to_string(),
                    "n6s.io/cluster.capacity.used-system-pods": self.system.to_string(),
                    "n6s.io/cluster.capacity.used-pods": self.system.to_string(),
                    "n6s.io/cluster.capacity.allocatable-pods": "0",
                },
            },
            "status": {"conditions": [{"type": "Ready", "status": "True"}], "deployments": []},
        })
    }
}

impl Deployment {
    fn selects(&self, cluster: &Cluster) -> bool {
        self.zone.is_none_or(|zone| zone == cluster.zone)
    }

    fn object(&self) -> Value {
        let requirement =
            |zone: u8| json!({"key": "zone", "operator": "=", "values": [zone.to_string()]});
        let selector = self.zone.map(requirement).into_iter().collect::<Value>().to_string();
        let strategy = match self.surge {
            Surge::Recreate => json!({"type": "Recreate"}),
            Surge::Pods(pods) => json!({"rollingUpdate": {"maxSurge": pods}}),
            Surge::Percent(percent) => {
                json!({"rollingUpdate": {"maxSurge": format!("{percent}%")}})
            }
        };
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {
                "namespace": "default", "name": self.name,
                "annotations": {"federation.alpha.kubernetes.io/cluster-selector": selector},
            },
            "spec": {"replicas": self.replicas, "strategy": strategy},
        })
    }
}

impl Hub {
    /// Small enough that rooms fill, loads tie, and some clusters have no room at all.
    fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let (clusters, deployments) = (rng.u8(1..7), rng.u8(1..6));
        let cluster = |index| Cluster {
            name: format!("c{index}"),
            priority: rng.i64(-1..2),
            total: rng.i64(0..9) * 5,
            system: rng.i64(0..2) * 5,
            zone: rng.u8(..2),
        };
        let clusters = (0..clusters).map(cluster).collect();
        let deployment = |index| Deployment {
            name: format!("d{index}"),
            replicas: rng.i64(0..30),
            surge: [Surge::Recreate, Surge::Pods(rng.i64(0..3)), Surge::Percent(rng.i64(0..150))]
                [rng.usize(..3)],
            zone: rng.bool().then(|| rng.u8(..3)),
        };
        Self { clusters, deployments: (0..deployments).map(deployment).collect() }
    }

    fn plan(&self) -> Plan {
        let clusters = self.clusters.iter().map(Cluster::object);
        let objects = clusters.chain(self.deployments.iter().map(Deployment::object));
        let hub = objects.fold(FakeCluster::new(), FakeCluster::with);
        hub.reconcile(&ClusterPriority {}, &Value::Null).unwrap()
    }

    /// What the plugin writes for each Deployment, in order.
    fn shares(&self) -> Vec<Shares> {
        let read = |(_, patch): (_, Value)| {
            let text = patch["metadata"]["annotations"][PREFERENCES].as_str().unwrap();
            let preferences: Value = serde_json::from_str(text).unwrap();
            let clusters = preferences["Clusters"].as_object().unwrap().iter();
            clusters
                .map(|(name, share)| (name.clone(), share["MaxReplicas"].as_i64().unwrap()))
                .collect()
        };
        let shares: Vec<_> = self.plan().patches().into_iter().map(read).collect();
        assert_eq!(shares.len(), self.deployments.len());
        shares
    }

    fn placed(&self, cluster: &Cluster, plan: &[Shares]) -> i64 {
        plan.iter().filter_map(|shares| shares.get(&cluster.name)).sum()
    }

    /// Placed replicas, plus the reserve of every Deployment that selects the cluster.
    fn occupied(&self, cluster: &Cluster, plan: &[Shares]) -> i64 {
        let selecting = self.deployments.iter().zip(plan).filter(|(d, _)| d.selects(cluster));
        let reserves = selecting.map(|(deployment, shares)| match deployment.surge {
            Surge::Recreate => 0,
            Surge::Pods(pods) => pods,
            Surge::Percent(percent) => {
                (shares.get(&cluster.name).unwrap_or(&0) * percent + 99) / 100
            }
        });
        self.placed(cluster, plan) + reserves.sum::<i64>()
    }

    fn fits_one_more(&self, deployment: usize, cluster: &Cluster, plan: &[Shares]) -> bool {
        let mut plan = plan.to_vec();
        *plan[deployment].entry(cluster.name.clone()).or_default() += 1;
        self.deployments[deployment].selects(cluster)
            && self.occupied(cluster, &plan) <= cluster.room()
    }

    /// The rules word for word, with nothing kept from one replica to the next.
    fn shares_the_slow_way(&self) -> Vec<Shares> {
        let mut plan = vec![Shares::new(); self.deployments.len()];
        for priority in -1..2 {
            let mut before = Vec::new();
            while before != plan {
                before.clone_from(&plan);
                for (index, deployment) in self.deployments.iter().enumerate() {
                    let load = |c: &Cluster| (self.placed(c, &plan) + 1) as f64 / c.room() as f64;
                    let fitting = self.clusters.iter().filter(|cluster| {
                        plan[index].values().sum::<i64>() < deployment.replicas
                            && cluster.priority == priority
                            && self.fits_one_more(index, cluster, &plan)
                    });
                    if let Some(cluster) = fitting.min_by(|a, b| load(a).total_cmp(&load(b))) {
                        *plan[index].entry(cluster.name.clone()).or_default() += 1;
                    }
                }
            }
        }
        plan
    }
}

#[test]
fn no_cluster_goes_over_its_room() {
    for hub in (0..SEEDS).map(Hub::random) {
        let plan = hub.shares();
        for cluster in hub.clusters.iter().filter(|cluster| hub.placed(cluster, &plan) > 0) {
            assert!(hub.occupied(cluster, &plan) <= cluster.room(), "{plan:?} for {hub:?}");
        }
    }
}

#[test]
fn no_replica_is_invented_and_none_is_left_out_that_fits_anywhere() {
    let mut short = 0;
    for hub in (0..SEEDS).map(Hub::random) {
        let plan = hub.shares();
        for (index, (deployment, shares)) in hub.deployments.iter().zip(&plan).enumerate() {
            let selected = hub.clusters.iter().filter(|cluster| deployment.selects(cluster));
            let on_selected: i64 = selected.filter_map(|cluster| shares.get(&cluster.name)).sum();
            let placed: i64 = shares.values().sum();
            assert!(placed == on_selected && placed <= deployment.replicas, "{plan:?} for {hub:?}");
            if placed < deployment.replicas {
                short += 1;
                let has_room = |cluster| hub.fits_one_more(index, cluster, &plan);
                assert!(!hub.clusters.iter().any(has_room), "{plan:?} for {hub:?}");
            }
        }
    }
    assert!(short > SEEDS / 2, "too few of the random hubs run out of room");
}

#[test]
fn the_running_sums_give_the_same_plan_as_the_rules_word_for_word() {
    for hub in (0..SEEDS).map(Hub::random) {
        assert_eq!(hub.shares(), hub.shares_the_slow_way(), "{hub:?}");
    }
}

/// A host sorts its answers, so this calls the planner directly.
#[test]
fn the_order_of_the_input_changes_nothing() {
    fn shuffled<T: DeserializeOwned>(objects: impl Iterator<Item = Value>, seed: u64) -> Vec<T> {
        let mut objects: Vec<_> = objects.collect();
        Rng::with_seed(seed).shuffle(&mut objects);
        serde_json::from_value(objects.into()).unwrap()
    }
    for seed in 0..SEEDS {
        let hub = Hub::random(seed);
        let clusters = shuffled(hub.clusters.iter().map(Cluster::object), seed);
        let deployments = shuffled(hub.deployments.iter().map(Deployment::object), seed);
        let members = cluster::members(&clusters, Timestamp::default());
        let (workloads, _) = deployment::workloads(&deployments);
        let plan = super::plan(&members, &workloads).ok().unwrap();
        let shares =
            plan.iter().map(|shares| shares.placed.iter().map(|(c, n)| (c.to_string(), *n)));
        assert_eq!(shares.map(Shares::from_iter).collect::<Vec<_>>(), hub.shares(), "{hub:?}");
    }
}

#[test]
fn a_hub_too_large_to_plan_keeps_its_annotations_and_names_the_cause() {
    let most = i32::MAX.into();
    let cluster = |total| Cluster { name: "c".into(), priority: 1, total, system: 0, zone: 0 };
    let huge =
        Deployment { name: "huge".into(), replicas: most, surge: Surge::Percent(most), zone: None };
    let mut hub = Hub { clusters: vec![cluster(most)], deployments: vec![huge] };
    assert_eq!(hub.plan().summary(), ["event TooManyReplicas"]);

    // One mistyped Deployment does not stop the planning of a hub of ordinary size.
    hub.clusters = vec![cluster(100)];
    hub.deployments[0].surge = Surge::Pods(1);
    assert_eq!(hub.shares(), [Shares::from([("c".into(), 99)])]);
}
