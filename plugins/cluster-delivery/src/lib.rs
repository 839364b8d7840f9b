//! Keeps a copy of each federated Deployment in the members that `cluster-priority` has chosen.

mod deployment;
mod handover;
mod preferences;
mod site;

use serde::Deserialize;
use windlass_sdk::Access::{Create, Own, Patch};
use windlass_sdk::Severity::Warning;
use windlass_sdk::{Context, KindUse, Manifest, MemberState, Plugin, Result, export, json};

use deployment::{Deployment, FEDERATED, READY_REPLICAS};
use preferences::{PREFERENCES, Planned};
use site::{Namespace, Site};

/// The plugin. It has no settings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterDelivery {}

impl Plugin for ClusterDelivery {
    type Primary = Deployment;

    fn manifest(&self) -> Result<Manifest> {
        let federated = KindUse::of::<Deployment>(&[Patch]).selector(format!("{FEDERATED}=true"));
        Ok(Manifest::new("cluster-delivery", env!("CARGO_PKG_VERSION"))
            .primary_with(federated.fields(&["metadata.annotations", "spec"]))
            .member_uses::<Deployment>(&[Own])
            .member_uses_with(KindUse::of::<Namespace>(&[Create]).cross_namespace().fields(&[]))
            .independent_writes())
    }

    fn reconcile(&self, cx: &Context, deployment: Deployment) -> Result {
        if deployment.metadata.is_terminating() {
            return Ok(());
        }
        let members = cx.members();
        let ready = members.iter().filter(|member| member.state == MemberState::Ready);
        let sites = ready.map(|member| Site::of(cx, member, &deployment));
        let sites = sites.collect::<Result<Vec<_>>>()?;

        match deployment.metadata.annotation(PREFERENCES).map(preferences::parse) {
            Some(Ok(planned)) => {
                deliver(cx, &deployment, &planned, &sites)?;
                for name in planned.keys().filter(|name| members.iter().all(|it| it.name != **name))
                {
                    let note = format!("replicas are planned for {name}; add that member's Secret");
                    cx.event(Warning, "NoSuchMember", note);
                }
            }
            Some(Err(flaw)) => {
                let note = format!("{PREFERENCES}: {flaw}; the copies stay as they are");
                cx.event(Warning, "InvalidPreferences", note);
            }
            None if deployment.metadata.label(READY_REPLICAS).is_none() => return Ok(()),
            None => {}
        }

        // Members connect one by one after a restart, and the total must not follow them.
        if members.iter().all(|member| member.state != MemberState::Connecting) {
            let total: u64 = sites.iter().map(|site| u64::from(site.ready_replicas())).sum();
            let labels = json!({READY_REPLICAS: total.to_string()});
            cx.patch(&deployment, &json!({"metadata": {"labels": labels}}));
        }
        Ok(())
    }
}

fn deliver(cx: &Context, deployment: &Deployment, planned: &Planned, sites: &[Site]) -> Result {
    let shares: Vec<_> = sites.iter().map(|site| site.share(planned)).collect();
    // Nothing shows that replicas out of reach are ready: a Cluster's status counts Pending ones too.
    let out_of_reach = planned.iter().filter(|(name, _)| sites.iter().all(|it| it.name != *name));
    let mut missing_elsewhere = out_of_reach.map(|(_, &replicas)| u64::from(replicas)).sum();
    // Only for a while, or a Deployment that lacks room would never yield any to another.
    let unplaced = deployment.unplaced(planned);
    let wait = sites.iter().filter_map(|site| site.awaits_plan_for(planned)).min();
    if let Some(wait) = wait.filter(|_| unplaced > 0) {
        missing_elsewhere += unplaced;
        cx.requeue_after(wait);
    }
    for (site, replicas) in sites.iter().zip(handover::replicas(&shares, missing_elsewhere)) {
        if replicas > 0 {
            site.apply(&deployment.copy(replicas))?;
        }
    }
    cx.prune();
    Ok(())
}

export!(ClusterDelivery);
