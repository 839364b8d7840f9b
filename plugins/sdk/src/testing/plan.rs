//! What a call recorded, in forms that suit an assertion.

use std::time::Duration;

use super::Head;
use crate::host::{Event, Step};
use crate::{Level, ObjectRef, Value};

/// What one call recorded, before the host drops the steps that would change nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// The steps, in order.
    pub steps: Vec<Step>,
    /// The log lines.
    pub log: Vec<(Level, String)>,
}

pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).expect("a step holds JSON")
}

impl Plan {
    /// One line for each step, such as `apply ConfigMap/web`, `prune` or `status`.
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
        self.steps.iter().map(line).collect()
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
