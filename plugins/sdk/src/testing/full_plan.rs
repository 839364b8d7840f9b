//! What a call recorded that a [`Plan`] has no room for.

use std::collections::BTreeMap;
use std::ops::Deref;

use super::plan::Plan;
use crate::{ObjectRef, StringMap, Value};

/// A [`Plan`] with its writes to subresources, its gauges and its steps in members.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FullPlan {
    pub(super) plan: Plan,
    /// Each with the number of `steps` before it.
    subresource_writes: Vec<(usize, ObjectRef, SubresourceWrite)>,
    pub(super) gauges: Vec<Gauge>,
    pub(super) members: BTreeMap<String, FullPlan>,
}

impl Deref for FullPlan {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}

/// A step that writes to a subresource.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SubresourceWrite {
    Status(Value),
    Scale(u32),
    Eviction,
    Approval { approved: bool, reason: String, message: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gauge {
    name: String,
    labels: StringMap,
    /// As bits, so that plans can be compared.
    value: u64,
}

impl Gauge {
    pub fn new(name: &str, labels: &[(&str, &str)], value: f64) -> Self {
        Self { name: name.into(), labels: label_map(labels), value: value.to_bits() }
    }
}

fn label_map(labels: &[(&str, &str)]) -> StringMap {
    labels.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

impl FullPlan {
    pub(super) fn add_subresource_write(&mut self, target: ObjectRef, write: SubresourceWrite) {
        self.subresource_writes.push((self.plan.steps.len(), target, write));
    }

    /// Panics rather than lose a write.
    pub(super) fn into_plan(self) -> Plan {
        assert!(
            self.summary().len() == self.plan.steps.len(),
            "the plugin writes a subresource or in a member; call `reconcile_in_full`"
        );
        self.plan
    }

    /// One line for each step but a gauge, such as `apply ConfigMap/web`, `evict Pod/a` or `status`.
    /// Those in members come last, as `apply ConfigMap/web in eu`.
    pub fn summary(&self) -> Vec<String> {
        let mut lines = self.plan.summary();
        for (position, target, write) in self.subresource_writes.iter().rev() {
            let verb = match write {
                SubresourceWrite::Status(_) => "status",
                SubresourceWrite::Scale(_) => "scale",
                SubresourceWrite::Eviction => "evict",
                SubresourceWrite::Approval { .. } => "approval",
            };
            lines.insert(
                lines.len().min(*position),
                format!("{verb} {}/{}", target.kind, target.name),
            );
        }
        for (name, plan) in &self.members {
            lines.extend(plan.summary().iter().map(|line| format!("{line} in {name}")));
        }
        lines
    }

    /// The steps in one member. The methods below give only those of their own cluster.
    pub fn in_member(&self, name: &str) -> &Self {
        self.members.get(name).unwrap_or_else(|| panic!("the cluster has no member {name}"))
    }

    /// The writes to subresources, in order.
    pub fn subresource_writes(&self) -> Vec<(&ObjectRef, &SubresourceWrite)> {
        self.subresource_writes.iter().map(|(_, target, write)| (target, write)).collect()
    }

    /// The value of the gauge with this name and exactly these labels.
    pub fn gauge(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let labels = label_map(labels);
        let gauge = self.gauges.iter().rfind(|gauge| gauge.name == name && gauge.labels == labels);
        gauge.map(|gauge| f64::from_bits(gauge.value))
    }
}
