//! Keeps each Cluster's `Ready` condition, capacity annotations and `status.deployments` from the
//! member of the same name.

mod cluster;
mod measure;
mod quantity;

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;
use windlass_sdk::Access::{Patch, Status};
use windlass_sdk::validate::is_dns_label;
use windlass_sdk::{Context, Error, Manifest, Member, MemberState, Plugin, Result, export};

use cluster::{Cluster, Reason};

/// The plugin's settings.
#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ClusterCapacity {
    grace_seconds: u32,
    system_namespaces: BTreeSet<String>,
}

impl Default for ClusterCapacity {
    fn default() -> Self {
        Self { grace_seconds: 40, system_namespaces: ["kube-system".into()].into() }
    }
}

impl Plugin for ClusterCapacity {
    type Primary = Cluster;

    fn manifest(&self) -> Result<Manifest> {
        if let Some(name) = self.system_namespaces.iter().find(|name| !is_dns_label(name)) {
            return Err(Error::permanent(format!(
                "systemNamespaces: {name:?} is not a namespace's name; patterns are not supported"
            )));
        }
        let manifest = Manifest::new("cluster-capacity", env!("CARGO_PKG_VERSION"))
            .primary::<Cluster>(&[Status, Patch]);
        Ok(measure::kinds().into_iter().fold(manifest, Manifest::member_uses_with))
    }

    fn reconcile(&self, cx: &Context, cluster: Cluster) -> Result {
        let name = &cluster.metadata.name;
        match cx.members().into_iter().find(|member| member.name == *name) {
            // Someone else may keep it, by hand or with another collector.
            None if !cluster.has_had_a_member() => {}
            None => cluster.report_not_ready(cx, Reason::NoMember, "no Secret names this member"),
            // Its control plane may well answer, but a ready cluster is never woken.
            Some(_) if cluster.is_asleep() => {
                cluster.report_not_ready(cx, Reason::Asleep, "its lifecycle state is offline");
            }
            Some(member) if member.state != MemberState::Ready => {
                self.report_outage(cx, &cluster, &member);
            }
            Some(_) => match measure::figures(&cx.member(name)?, &self.system_namespaces)? {
                Some(figures) => cluster.report_ready(cx, &figures),
                None => cluster.report_not_ready(cx, Reason::NoReadyNodes, "no Node is ready"),
            },
        }
        Ok(())
    }
}

impl ClusterCapacity {
    fn report_outage(&self, cx: &Context, cluster: &Cluster, member: &Member) {
        let reason = match member.state {
            MemberState::Unreachable => Reason::Unreachable,
            MemberState::Refused => Reason::Refused,
            // Every member is connecting after a restart, which must write nothing.
            MemberState::Connecting | MemberState::Ready => return,
        };
        if cluster.is_ready() {
            let grace = Duration::from_secs(self.grace_seconds.into());
            let left = grace.saturating_sub(cx.now().since(member.since));
            if !left.is_zero() {
                return cx.requeue_after(left);
            }
        }
        cluster.report_not_ready(cx, reason, &member.message);
    }
}

export!(ClusterCapacity);
