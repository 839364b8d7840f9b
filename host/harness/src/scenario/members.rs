//! A scenario's member clusters, and what its steps do to them.

use std::collections::BTreeSet;

use serde_json::Value;
use windlass_input::{Error, Node};
use windlass_model::Key;
use windlass_model::names::{is_dns_label, is_dns_subdomain};

use super::format::{self, MemberState};
use super::names::check_namespace;
use super::{Change, Edit, Member, Names, Step};

/// With it a Secret gives its member a name other than its own.
const NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";

/// In order of name.
pub(super) fn read(members: Option<Node>, host_namespace: &str) -> Result<Vec<Member>, Error> {
    let entries = members.into_iter().flat_map(Node::entries);
    let mut members: Vec<_> =
        entries.map(|(name, node)| member(name, node, host_namespace)).collect::<Result<_, _>>()?;
    members.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(members)
}

fn member(name: &str, node: Node, host_namespace: &str) -> Result<Member, Error> {
    let (namespace, own_name) = name.split_once('/').unwrap_or((host_namespace, name));
    let secret = Key::new(namespace, format!("{own_name}-kubeconfig"));
    if !is_dns_label(namespace) || !is_dns_subdomain(own_name) || !is_dns_subdomain(&secret.name) {
        return Err(node.error(format!(
            "{name:?} cannot name a member; use lower-case letters, digits, dashes and dots"
        )));
    }
    if own_name != name && namespace == host_namespace {
        let message = format!("a member in the host's namespace has no prefix; write `{own_name}`");
        return Err(node.error(message));
    }
    let written = node.decode::<Option<format::Member>>()?.unwrap_or_default();
    if written.labels.get(NAME_LABEL).is_some_and(|label| label != own_name) {
        return Err(node.closest("labels").error(format!(
            "the label {NAME_LABEL} names the member; set it to `{own_name}`, or remove it"
        )));
    }
    for item in node.get("namespaces").into_iter().flat_map(Node::items) {
        check_namespace(item, item.value().as_str().unwrap_or_default())?;
    }
    Ok(Member {
        name: name.into(),
        line: node.line(),
        secret,
        labels: written.labels,
        namespaces: written.namespaces.map(BTreeSet::from_iter),
    })
}

/// A step's `members`.
pub(super) fn states(step: Node, names: &Names) -> Result<Vec<(String, MemberState)>, Error> {
    let entries = step.get("members").into_iter().flat_map(Node::entries);
    entries.map(|(name, state)| Ok((names.member(state, name)?.into(), state.decode()?))).collect()
}

/// The entries of the `in` of a step or of its `expect`, each with its member's name.
pub(super) fn parts<'a>(parent: Node<'a>, names: &Names) -> Result<Vec<(String, Node<'a>)>, Error> {
    let part = |(name, part): (&str, Node<'a>)| {
        let name = names.member(part, name)?.to_owned();
        let mut nodes = [part].into_iter().chain(part.entries().map(|(_, entry)| entry));
        match nodes.find(|node| node.value().is_null()) {
            Some(empty) => {
                Err(empty.error("this has no value; indent one below it, or remove the key"))
            }
            None => Ok((name, part)),
        }
    };
    parent.get("in").into_iter().flat_map(Node::entries).map(part).collect()
}

/// A step may relabel a member's Secret. Any other change would contradict the member's state.
pub(super) fn check_secrets(members: &[Member], steps: &[Step]) -> Result<(), Error> {
    let relabels = |patch: &Value| {
        let labels = &patch["metadata"]["labels"];
        *patch == serde_json::json!({"metadata": {"labels": labels}})
    };
    for Change { place, target, edit } in steps.iter().flat_map(|step| &step.changes) {
        let is_secret = target.cluster.is_empty() && target.served.resource.kind.is_secret();
        let member = members.iter().find(|member| is_secret && member.secret == target.key);
        if let Some(Member { name, .. }) = member
            && !matches!(edit, Edit::Patch(patch) if relabels(patch))
        {
            return Err(Error {
                file: place.file.display().to_string(),
                line: Some(place.line),
                message: format!(
                    "{} stands for member {name}, so a step can only `patch` its labels; to take \
                     the member away, write `members: {{{name}: removed}}`",
                    target.name
                ),
            });
        }
    }
    Ok(())
}
