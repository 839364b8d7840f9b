//! What a call recorded, in forms that suit an assertion.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Head;
use crate::host::{Event, Step};
use crate::{Level, ObjectRef, StringMap, Value};

/// What one call recorded, before the host drops the steps that would change nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// The hub's steps, in order, but for [`subresource_writes`](Self::subresource_writes) and gauges.
    pub steps: Vec<Step>,
    /// The log lines.
    pub log: Vec<(Level, String)>,
    /// Each with the number of `steps` before it.
    subresource_writes: Vec<(usize, ObjectRef, SubresourceWrite)>,
    pub(super) gauges: Vec<Gauge>,
    pub(super) members: BTreeMap<String, Plan>,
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

pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).expect("a step holds JSON")
}

impl Plan {
    pub(super) fn add_subresource_write(&mut self, target: ObjectRef, write: SubresourceWrite) {
        self.subresource_writes.push((self.steps.len(), target, write));
    }

    /// One line for each step but a gauge, such as `apply ConfigMap/web`, `evict Pod/a` or `status`.
    /// Those in members come last, as `apply ConfigMap/web in eu`.
    pub fn summary(&self) -> Vec<String> {
        let of_ref =
            |verb: &str, target: &ObjectRef| format!("{verb} {}/{}", target.kind, target.name);
        let of_object = |verb: &str, text: &str| {
            let Head { kind, metadata, .. } = Head::of(&parse(text));
            format!("{verb} {kind}/{}{}", metadata.generate_name, metadata.name)
        };
        let line = |step: &Step| match step {
            Step::Apply(child) => of_object("apply", child),
            Step::Keep(child) => of_ref("keep", child),
            Step::Prune => "prune".into(),
            Step::Create(object) => of_object("create", object),
            Step::Patch(target, _) => of_ref("patch", target),
            Step::Delete(target) => of_ref("delete", target),
            Step::SetStatus(_) => "status".into(),
            Step::SetFinalizer(true) => "take finalizer".into(),
            Step::SetFinalizer(false) => "release finalizer".into(),
            Step::Event(event) => format!("event {}", event.reason),
            Step::RequeueAfter(delay) => format!("requeue {delay:?}"),
        };
        let mut lines: Vec<_> = self.steps.iter().map(line).collect();
        for (position, target, write) in self.subresource_writes.iter().rev() {
            let verb = match write {
                SubresourceWrite::Status(_) => "status",
                SubresourceWrite::Scale(_) => "scale",
                SubresourceWrite::Eviction => "evict",
                SubresourceWrite::Approval { .. } => "approval",
            };
            lines.insert(lines.len().min(*position), of_ref(verb, target));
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

    /// The objects that are applied or created, in order.
    pub fn objects(&self) -> Vec<Value> {
        let objects = self.steps.iter().filter_map(|step| match step {
            Step::Apply(text) | Step::Create(text) => Some(parse(text)),
            _ => None,
        });
        objects.collect()
    }

    /// The merge patches, in order.
    pub fn patches(&self) -> Vec<(&ObjectRef, Value)> {
        let patches = self.steps.iter().filter_map(|step| match step {
            Step::Patch(target, patch) => Some((target, parse(patch))),
            _ => None,
        });
        patches.collect()
    }

    /// The Events, in order.
    pub fn events(&self) -> Vec<&Event> {
        let events = self.steps.iter().filter_map(|step| match step {
            Step::Event(event) => Some(event),
            _ => None,
        });
        events.collect()
    }

    /// The status that is set, or `Value::Null`.
    pub fn status(&self) -> Value {
        let status = self.steps.iter().rev().find_map(|step| match step {
            Step::SetStatus(status) => Some(parse(status)),
            _ => None,
        });
        status.unwrap_or_default()
    }

    /// The shortest delay after which the plugin asked to be called again.
    pub fn requeue(&self) -> Option<Duration> {
        let delays = self.steps.iter().filter_map(|step| match step {
            Step::RequeueAfter(delay) => Some(*delay),
            _ => None,
        });
        delays.min()
    }
}
