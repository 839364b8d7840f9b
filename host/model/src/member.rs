//! Another cluster in which a plugin works, as a call sees it.

use crate::time::Millis;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MemberState {
    Ready,
    /// Its first lists have yet to finish.
    #[default]
    Connecting,
    Unreachable,
    /// Its kubeconfig, its rights or its kinds need a person.
    Refused,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Member {
    pub name: SmolStr,
    /// Those of its Secret.
    pub labels: BTreeMap<SmolStr, SmolStr>,
    pub state: MemberState,
    /// Why it is not ready. It holds no credential.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Since when it has been ready, or not.
    pub since: Millis,
}

impl Member {
    pub fn is_ready(&self) -> bool {
        self.state == MemberState::Ready
    }

    pub fn why_unavailable(&self) -> Option<String> {
        let Self { name, message, .. } = self;
        match self.state {
            MemberState::Ready => None,
            MemberState::Connecting => Some(format!("member {name} has not been listed yet")),
            MemberState::Unreachable => Some(format!("member {name} is unreachable: {message}")),
            MemberState::Refused => Some(format!("member {name} cannot be used: {message}")),
        }
    }
}

/// What follows the name of something in this cluster: nothing in the hub, whose name is empty.
pub fn in_cluster(cluster: &str) -> String {
    if cluster.is_empty() { String::new() } else { format!(" in member {cluster}") }
}

/// The first of `members` that is not ready, although another version finds it so.
pub fn lost_member<'a>(members: &'a [Arc<Member>], others: &[Arc<Member>]) -> Option<&'a Member> {
    let is_ready_there =
        |member: &Member| others.iter().any(|it| it.name == member.name && it.is_ready());
    members.iter().map(|member| &**member).find(|it| !it.is_ready() && is_ready_there(it))
}
