//! The members of a scenario, as a decision saw them.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use windlass_model::{Decision, Kind, Member, MemberState};

use super::crds::Crds;
use super::inputs::Inputs;
use crate::values::{given, metadata_text};

/// The scenario's `members`.
pub(super) fn declared(decision: &Decision, inputs: &Inputs) -> Value {
    each(decision, |member| {
        let namespaces = namespaces(decision, &member.name, &inputs[member.name.as_str()]);
        let mut declared = given([("labels", json!(member.labels))]);
        declared["namespaces"] = json!(namespaces);
        Some(declared)
    })
}

/// The step's `members`. A step ends only once no member is connecting.
pub(super) fn states(decision: &Decision) -> Value {
    each(decision, |member| match member.state {
        MemberState::Ready => None,
        MemberState::Connecting | MemberState::Unreachable => Some("unreachable".into()),
        MemberState::Refused => Some("refused".into()),
    })
}

/// The step's `in`.
pub(super) fn changes(decision: &Decision, inputs: &Inputs, crds: &Crds) -> Value {
    each(decision, |member| {
        let (added, lacking) = crds.differences_in(&member.name);
        let applied = [added, inputs[member.name.as_str()].clone()].concat();
        let changes = given([("apply", applied.into()), ("delete", lacking.into())]);
        (changes != json!({})).then_some(changes)
    })
}

fn each(decision: &Decision, entry: impl Fn(&Member) -> Option<Value>) -> Value {
    let members = decision.view.members().iter();
    Map::from_iter(members.filter_map(|it| Some((it.name.to_string(), entry(it)?)))).into()
}

/// Those that the plugin took for granted there: it neither read nor created them.
fn namespaces<'a>(decision: &'a Decision, member: &str, inputs: &[Value]) -> BTreeSet<&'a str> {
    let targets = decision.writes().iter().map(|write| &write.target);
    let targets = targets.filter(|target| target.cluster == member);
    let mut needed = BTreeSet::from_iter(targets.clone().filter_map(|it| it.key.namespace()));
    // A later pass may write there, and the plugin cannot tell whether it exists.
    if !decision.program.manifest.member_uses.iter().any(|used| used.kind().is_namespace()) {
        needed.extend(decision.key.namespace());
    }
    let written = targets.filter(|it| it.kind.is_namespace()).map(|it| it.key.name.as_str());
    let read = inputs.iter().filter(|it| Kind::of(it).is_some_and(|kind| kind.is_namespace()));
    for name in written.chain(read.map(|namespace| metadata_text(namespace, "name"))) {
        needed.remove(name);
    }
    needed
}
