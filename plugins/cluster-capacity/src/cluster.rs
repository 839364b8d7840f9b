//! What the plugin writes on a Cluster, and in which order. `cluster-priority` may read between the
//! two writes, and must find nothing there that pauses its planning or wakes a cluster.

use serde::Deserialize;
use windlass_sdk::{Context, Metadata, Value, json, resource};

use crate::measure::Figures;

const STATE: &str = "n6s.io/cluster.lifecycle.state";
const TOTAL: &str = "n6s.io/cluster.capacity.total-capacity-pods";
const ALLOCATABLE: &str = "n6s.io/cluster.capacity.allocatable-pods";
const USED: &str = "n6s.io/cluster.capacity.used-pods";
const SYSTEM: &str = "n6s.io/cluster.capacity.used-system-pods";

#[derive(Deserialize)]
pub struct Cluster {
    pub metadata: Metadata,
    /// Untyped, so that what others keep in it is written back as it is.
    #[serde(default)]
    status: Value,
}
resource!(Cluster, "federation.n6s.io/v1beta1", "Cluster", "clusters", cluster_scoped);

/// The reason of the `Ready` condition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Ready,
    Unreachable,
    Refused,
    Asleep,
    NoReadyNodes,
    NoMember,
}

impl Reason {
    /// Tells this plugin's condition from another writer's.
    const PREFIX: &str = "Member";

    fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "MemberReady",
            Self::Unreachable => "MemberUnreachable",
            Self::Refused => "MemberRefused",
            Self::Asleep => "MemberAsleep",
            Self::NoReadyNodes => "MemberHasNoReadyNodes",
            Self::NoMember => "MemberRemoved",
        }
    }
}

impl Cluster {
    pub fn is_asleep(&self) -> bool {
        self.metadata.annotation(STATE) == Some("offline")
    }

    pub fn is_ready(&self) -> bool {
        self.ready_condition()["status"] == "True"
    }

    pub fn has_had_a_member(&self) -> bool {
        self.ready_condition()["reason"].as_str().is_some_and(|it| it.starts_with(Reason::PREFIX))
    }

    pub fn report_ready(&self, cx: &Context, figures: &Figures) {
        let mut status = self.status_with(cx, Reason::Ready, "");
        status["deployments"] = json!(figures.deployments);
        let annotations = json!({
            TOTAL: figures.total.to_string(),
            ALLOCATABLE: figures.allocatable.to_string(),
            USED: figures.used.to_string(),
            SYSTEM: figures.system.to_string(),
        });
        // Pods that are counted as used before they are counted as replicas look like a shortage.
        let used_before = self.metadata.annotation(USED).and_then(|text| text.parse().ok());
        if self.is_ready() && used_before.is_some_and(|before: u32| before < figures.used) {
            cx.set_status(&status);
            self.annotate(cx, annotations);
        } else {
            self.annotate(cx, annotations);
            cx.set_status(&status);
        }
    }

    /// The condition goes first, as a ready cluster without figures pauses all planning.
    pub fn report_not_ready(&self, cx: &Context, reason: Reason, message: &str) {
        let mut status = self.status_with(cx, reason, message);
        status["deployments"] = Value::Null;
        cx.set_status(&status);
        self.annotate(cx, json!({TOTAL: null, ALLOCATABLE: null, USED: null, SYSTEM: null}));
    }

    fn annotate(&self, cx: &Context, annotations: Value) {
        cx.patch(self, &json!({"metadata": {"annotations": annotations}}));
    }

    fn conditions(&self) -> impl Iterator<Item = &Value> {
        self.status["conditions"].as_array().into_iter().flatten()
    }

    fn ready_condition(&self) -> &Value {
        self.conditions().find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null)
    }

    fn status_with(&self, cx: &Context, reason: Reason, message: &str) -> Value {
        let before = self.ready_condition();
        // A network error's text varies from one attempt to the next, and is no news.
        if reason == Reason::Unreachable && before["reason"] == reason.as_str() && !self.is_ready()
        {
            return self.status.clone();
        }
        let holds = if reason == Reason::Ready { "True" } else { "False" };
        let since = before["lastTransitionTime"].as_str().filter(|_| before["status"] == holds);
        let ready = json!({
            "type": "Ready",
            "status": holds,
            "reason": reason.as_str(),
            "message": Some(message).filter(|message| !message.is_empty()),
            "lastTransitionTime": since.map_or_else(|| cx.now().to_string(), Into::into),
        });
        let mut conditions: Vec<_> = self.conditions().cloned().collect();
        match conditions.iter_mut().find(|condition| condition["type"] == "Ready") {
            Some(condition) => *condition = ready,
            None => conditions.push(ready),
        }
        let mut status = self.status.clone();
        status["conditions"] = conditions.into();
        status
    }
}
