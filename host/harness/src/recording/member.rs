//! A member cluster as one decision saw it. A decision never sees a kubeconfig.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_input::{Error, Node};
use windlass_model::{Decision, Kind, Member, MemberState, time};
use windlass_reconcile::Snapshot;

use super::objects::{check_objects, stored, with_managers};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RecordedMember {
    pub name: String,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    pub state: MemberState,
    /// Why it was not ready.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Since when it had been ready, or not, in RFC 3339.
    pub since: String,
    /// The optional kinds that it did not serve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent_kinds: Vec<Kind>,
    /// All that was read there.
    #[serde(default)]
    pub objects: Vec<Value>,
}

impl RecordedMember {
    pub(super) fn of(member: &Member, decision: &Decision) -> Self {
        let view = decision.view.member(&member.name);
        let kinds = decision.program.manifest.kinds_in(&member.name);
        let absent = kinds.filter(|(index, _)| view.as_ref().is_some_and(|it| !it.serves(*index)));
        let inputs = decision.inputs_in(&member.name);
        Self {
            name: member.name.to_string(),
            labels: member.labels.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect(),
            state: member.state,
            message: member.message.clone(),
            since: time::format_micro(member.since),
            absent_kinds: absent.map(|(_, used)| used.kind()).collect(),
            objects: inputs.iter().map(|(_, object)| with_managers(object, decision)).collect(),
        }
    }

    /// The hub's view, with this member too.
    pub(super) fn join(&self, hub: Arc<Snapshot>) -> Result<Arc<Snapshot>> {
        let member = Member {
            name: self.name.as_str().into(),
            labels: self.labels.iter().map(|(key, value)| (key.into(), value.into())).collect(),
            state: self.state,
            message: self.message.clone(),
            since: time::parse(&self.since).context("`since` is no time")?,
        };
        Ok(hub.with_member(member, stored(&self.objects)?, &self.absent_kinds))
    }
}

/// `node` is the list that `members` were read from.
pub(super) fn check(members: &[RecordedMember], node: Node) -> Result<(), Error> {
    for (index, (member, node)) in members.iter().zip(node.items()).enumerate() {
        if member.name.is_empty() || members[..index].iter().any(|it| it.name == member.name) {
            return Err(node.closest("name").error("give each member a name of its own"));
        }
        check_time(&member.since, node.closest("since"))?;
        node.get("objects").map_or(Ok(()), check_objects)?;
    }
    Ok(())
}

pub(super) fn check_time(text: &str, node: Node) -> Result<(), Error> {
    time::parse(text)
        .map(drop)
        .ok_or_else(|| node.error("give a time such as 2026-01-01T00:00:00Z"))
}
