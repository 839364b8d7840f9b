//! What a Cpod's status says.

use windlass_sdk::{Context, Timestamp, Value, json};

use crate::cloud::Instance;
use crate::cpod::{Cpod, Status};

const INSTANCE_CONDITION: &str = "Instance";
const DRIFT_CONDITION: &str = "SpecDrift";

/// How far a Cpod has come. Each error holds its message.
pub enum Progress {
    Running { ip: String },
    WaitingForCompartment,
    WaitingForSubnet,
    WaitingForInstance,
    WaitingForAddress,
    Deleting,
    InvalidSpec(String),
    NameConflict(String),
    NoImage(String),
    NoShape(String),
    InstanceError(String),
}

struct Row<'a> {
    /// Why the Cpod is not running.
    reason: Option<&'static str>,
    state: &'static str,
    phase: &'static str,
    message: &'a str,
}

impl Progress {
    fn row(&self) -> Row<'_> {
        let pending =
            |reason| Row { reason: Some(reason), state: "Pending", phase: "Pending", message: "" };
        let error = |reason, message| Row { state: "Error", message, ..pending(reason) };
        match self {
            Self::Running { .. } => {
                Row { reason: None, state: "Created", phase: "Running", message: "" }
            }
            Self::WaitingForCompartment => pending("WaitingForCompartment"),
            Self::WaitingForSubnet => pending("WaitingForSubnet"),
            Self::WaitingForInstance => pending("WaitingForInstance"),
            Self::WaitingForAddress => pending("WaitingForAddress"),
            Self::Deleting => pending("Deleting"),
            Self::InvalidSpec(message) => error("InvalidSpec", message),
            Self::NameConflict(message) => error("NameConflict", message),
            Self::NoImage(message) => error("NoImage", message),
            Self::NoShape(message) => error("NoShape", message),
            Self::InstanceError(message) => {
                Row { phase: "Unknown", ..error("InstanceError", message) }
            }
        }
    }
}

pub struct Report<'a> {
    pub progress: Progress,
    /// The Cpod's own Instance, if it has one.
    pub instance: Option<&'a Instance>,
    pub drifted: bool,
}

impl Report<'_> {
    pub fn of(progress: Progress) -> Self {
        Self { progress, instance: None, drifted: false }
    }

    pub fn set(&self, cx: &Context, cpod: &Cpod) {
        let row = self.progress.row();
        let ours = [
            (INSTANCE_CONDITION, row.reason),
            (DRIFT_CONDITION, self.drifted.then_some("RecreateRequired")),
        ];
        cx.set_status(&Status {
            state: row.state.into(),
            message: row.message.into(),
            conditions: conditions(&cpod.status.conditions, &ours, cx.now()),
            pod: self.pod_status(cpod, &row),
        });
    }

    fn pod_status(&self, cpod: &Cpod, row: &Row) -> Value {
        let started = self.instance.and_then(|instance| instance.metadata.creation_timestamp);
        let (state, types, holds) = match row.reason {
            None => (
                json!({"running": {"startedAt": started}}),
                &["Ready", "PodScheduled", "Initialized"][..],
                "True",
            ),
            Some(reason) => {
                (json!({"waiting": {"reason": reason}}), &["Ready", "PodScheduled"][..], "False")
            }
        };
        let conditions = types.iter().map(|type_| json!({"type": type_, "status": holds}));
        let containers = cpod.spec.containers.iter().map(|container| {
            json!({
                "name": container.name,
                "image": container.image,
                "imageID": "",
                "restartCount": 0,
                "ready": row.reason.is_none(),
                "state": state,
            })
        });
        let mut pod = json!({
            "phase": row.phase,
            "conditions": conditions.collect::<Value>(),
            "containerStatuses": containers.collect::<Value>(),
        });
        if let Some(instance) = self.instance.filter(|instance| !instance.status.message.is_empty())
        {
            pod["message"] = json!(instance.status.message);
        }
        if let Progress::Running { ip } = &self.progress {
            pod["podIP"] = json!(ip);
            pod["hostIP"] = json!(ip);
        }
        pod
    }
}

/// Other controllers' conditions, then those of ours that have a reason. Each keeps its time for
/// as long as it keeps its reason.
fn conditions(previous: &[Value], ours: &[(&str, Option<&str>)], now: Timestamp) -> Vec<Value> {
    let is_ours = |condition: &Value| ours.iter().any(|(type_, _)| condition["type"] == *type_);
    let mut conditions: Vec<_> = previous.iter().filter(|c| !is_ours(c)).cloned().collect();
    for &(type_, reason) in ours {
        let Some(reason) = reason else { continue };
        let unchanged = previous.iter().find(|c| c["type"] == type_ && c["reason"] == reason);
        let since = unchanged.and_then(|c| c.get("lastTransitionTime")).cloned();
        let since = since.unwrap_or_else(|| json!(now));
        conditions.push(json!({"type": type_, "reason": reason, "lastTransitionTime": since}));
    }
    conditions
}

/// Says that a write failed. The conditions and the pod's status still hold, so they stay.
pub fn set_error(cx: &Context, cpod: Cpod, message: &str) {
    cx.set_status(&Status { state: "Error".into(), message: message.into(), ..cpod.status });
}
