//! What one member has of a Deployment.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use windlass_sdk::{Context, Member, Metadata, Result, resource};

use crate::deployment::Deployment;
use crate::handover::Share;
use crate::preferences::Planned;

/// The host's note on a child, of the member's name through which it was written.
const IN_MEMBER: &str = "windlass.dev/in-member";

/// How long the other two plugins get to measure a member that is back, and to plan for it.
const REPLANNING: Duration = Duration::from_secs(30);

#[derive(Deserialize, Serialize)]
pub struct Namespace {
    metadata: Metadata,
}
resource!(Namespace, "v1", "Namespace", "namespaces", cluster_scoped);

/// A ready member.
pub struct Site<'a> {
    pub name: &'a str,
    ready_for: Duration,
    member: Context<'a>,
    copy: Option<Deployment>,
}

impl<'a> Site<'a> {
    pub fn of(cx: &Context<'a>, member: &'a Member, original: &Deployment) -> Result<Self> {
        let (name, ready_for) = (&member.name, cx.now().since(member.since));
        let member = cx.member(name)?;
        let is_the_copy = |Deployment { metadata, .. }: &Deployment| {
            // A cluster with two names shows the copy under both, and it must count once.
            let is_anothers = metadata.annotation(IN_MEMBER).is_some_and(|written_as| {
                written_as != name && cx.members().iter().any(|it| it.name == written_as)
            });
            metadata.name == original.metadata.name && !metadata.is_terminating() && !is_anothers
        };
        let copy = member.owned()?.into_iter().find(is_the_copy);
        Ok(Self { name, ready_for, member, copy })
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

    /// How much longer a plan that leaves out its serving replicas may date from its outage.
    pub fn awaits_plan_for(&self, planned: &Planned) -> Option<Duration> {
        let is_left_out = self.ready_replicas() > 0 && !planned.contains_key(self.name);
        Some(REPLANNING.saturating_sub(self.ready_for))
            .filter(|left| is_left_out && !left.is_zero())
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
