//! Shares the replicas of a hub's Deployments among member clusters, best priority first, and
//! wakes sleeping clusters when the running ones lack room.

mod cluster;
mod deployment;
mod planner;
mod selector;
mod waking;

use std::time::Duration;

use serde::Deserialize;
use windlass_sdk::Access::Patch;
use windlass_sdk::Severity::Warning;
use windlass_sdk::{Context, KindUse, Manifest, Plugin, Query, Result, WholeCluster, export};

use cluster::{Cluster, Member, STATE, WAKE};
use deployment::{Deployment, PREFERENCES, SELECTOR, Workload};
use planner::{MAX_REPLICAS, NoPlan};

/// Clusters are polled while one is starting, scaling or settling.
const POLL: Duration = Duration::from_secs(10);

/// The plugin. It has no settings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterPriority {}

impl Plugin for ClusterPriority {
    /// Deployments compete for the same room, so one call plans them all.
    type Primary = WholeCluster;

    fn manifest(&self) -> Result<Manifest> {
        Ok(Manifest::new("cluster-priority", env!("CARGO_PKG_VERSION"))
            .uses::<Cluster>(&[Patch])
            .uses_with(KindUse::of::<Deployment>(&[Patch]).selector("n6s.io/federated=true"))
            .independent_writes())
    }

    fn reconcile(&self, cx: &Context, _: WholeCluster) -> Result {
        let clusters = cx.find::<Cluster>(&Query::everywhere())?;
        let deployments = cx.find::<Deployment>(&Query::everywhere())?;
        let members = cluster::members(&clusters, cx.now());
        let (workloads, invalid) = deployment::workloads(&deployments);

        let plan = planner::plan(&members, &workloads);
        let waking = waking::decide(&members, &workloads, plan.as_deref().ok());

        for member in &waking.clusters {
            cx.annotate(member.cluster, STATE, WAKE);
        }
        // With no usable cluster the plan is empty, and writing it would stop every replica.
        if let (Ok(plan), true) = (&plan, members.iter().any(Member::is_usable)) {
            for (Workload { deployment, .. }, shares) in workloads.iter().zip(plan) {
                let preferences = deployment::preferences(shares);
                if deployment.metadata.annotation(PREFERENCES) != Some(&preferences) {
                    cx.annotate(*deployment, PREFERENCES, &preferences);
                }
            }
        }

        for (deployment, flaw) in invalid {
            cx.event_about(deployment, Warning, "InvalidSelector", format!("{SELECTOR}: {flaw}"));
        }
        for member in &members {
            for note in member.cluster.unreadable_annotations() {
                cx.event_about(member.cluster, Warning, "InvalidAnnotation", note);
            }
        }
        if let Err(NoPlan::TooLarge { largest }) = plan {
            let note =
                format!("spec.replicas takes the hub over the {MAX_REPLICAS} that are planned");
            cx.event_about(largest, Warning, "TooManyReplicas", note);
        }
        if waking.waiting || matches!(plan, Err(NoPlan::Unsettled)) {
            cx.requeue_after(POLL);
        }
        Ok(())
    }
}

export!(ClusterPriority);
