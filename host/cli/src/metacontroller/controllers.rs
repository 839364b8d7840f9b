//! Reads CompositeControllers and DecoratorControllers, and names the keys that have no effect here.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;
use windlass_input::{Document, Error, Node, nearest};
use windlass_model::names::is_dns_subdomain;
use windlass_model::time::parse_duration;

const METHODS: [&str; 5] = ["OnDelete", "Recreate", "InPlace", "RollingRecreate", "RollingInPlace"];
const OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

pub struct Controller<'a> {
    pub name: &'a str,
    pub is_decorator: bool,
    /// As hooks get it in their requests.
    pub object: Value,
    /// Each has an `apiVersion` and a `resource`.
    pub parents: Vec<Node<'a>>,
    pub children: Vec<Node<'a>>,
    pub is_rolling: bool,
    pub hooks: Vec<Webhook>,
    pub resync_seconds: Option<u32>,
}

pub struct Webhook {
    /// `sync`, `finalize` or `customize`.
    pub role: &'static str,
    /// The first label of the host's name, which in a cluster is that of a Service.
    pub service: String,
    pub path: String,
    pub timeout: Option<Duration>,
}

pub fn is_controller(document: &Document) -> bool {
    let value = document.value();
    value["apiVersion"].as_str().is_some_and(|it| it.starts_with("metacontroller.k8s.io/"))
        && (value["kind"] == "CompositeController" || value["kind"] == "DecoratorController")
}

fn name_of(document: &Document) -> &str {
    document.value()["metadata"]["name"].as_str().unwrap_or_default()
}

/// Those named in `only`, or all. They must share a hook's server, since a project has one.
pub fn read<'a>(
    file: &str,
    documents: &'a [Document],
    only: &[String],
    notes: &mut Vec<String>,
) -> Result<Vec<Controller<'a>>> {
    let all = Vec::from_iter(documents.iter().filter(|it| is_controller(it)));
    ensure!(
        !all.is_empty(),
        "{file} has no CompositeController or DecoratorController; name the file that has one"
    );
    let names = Vec::from_iter(all.iter().map(|it| name_of(it)));
    for name in only {
        let known = names.join(", ");
        ensure!(names.contains(&name.as_str()), "{file} has no controller {name}, only {known}");
    }
    let chosen = all.iter().filter(|it| only.is_empty() || only.iter().any(|n| n == name_of(it)));
    let controllers: Vec<_> =
        chosen.map(|it| Controller::read(it, notes)).collect::<Result<_, _>>()?;
    let hooks = controllers.iter().flat_map(|it| &it.hooks);
    let services = Vec::from_iter(BTreeSet::from_iter(hooks.map(|it| it.service.as_str())));
    if services.len() > 1 {
        let services = services.join(", ");
        ensure!(
            controllers.len() == 1,
            "{file}: its controllers call different servers ({services}); import each with its own \
             hook, and --controller with one of {}",
            names.join(", ")
        );
        notes.push(format!("the hooks were on several servers ({services}), and now go to one"));
    }
    Ok(controllers)
}

impl<'a> Controller<'a> {
    fn read(document: &'a Document, notes: &mut Vec<String>) -> Result<Self, Error> {
        let (root, name) = (document.root(), name_of(document));
        if !is_dns_subdomain(name) {
            let fault = "expected the controller's name, of lower-case letters, digits, - and .";
            return Err(root.closest("metadata.name").error(fault));
        }
        let is_decorator = root.value()["kind"] == "DecoratorController";
        let spec = required(root, "spec")?;
        let (parents, children) = if is_decorator {
            note_others(spec, "resources attachments hooks resyncPeriodSeconds", notes);
            let resources = required(spec, "resources")?;
            if resources.at(0).is_none() {
                return Err(resources.error("expected a list of the kinds to decorate"));
            }
            (list(spec, "resources")?, list(spec, "attachments")?)
        } else {
            let keys = "parentResource childResources hooks resyncPeriodSeconds generateSelector";
            note_others(spec, keys, notes);
            optional::<bool>(spec, "generateSelector")?;
            (vec![required(spec, "parentResource")?], list(spec, "childResources")?)
        };
        for parent in &parents {
            note_others(*parent, "apiVersion resource labelSelector annotationSelector", notes);
            check_selector(*parent, "labelSelector", "matchLabels")?;
            check_selector(*parent, "annotationSelector", "matchAnnotations")?;
        }
        let mut is_rolling = false;
        for child in &children {
            note_others(*child, "apiVersion resource updateStrategy", notes);
            is_rolling |= read_strategy(*child, notes)?;
        }

        let hooks = required(spec, "hooks")?;
        required(hooks, "sync")?;
        note_others(hooks, "sync finalize customize", notes);
        let roles = ["sync", "finalize", "customize"].into_iter();
        let hooks = roles.filter_map(|role| Some(read_hook(role, present(hooks, role)?, notes)));
        let value = root.value();
        let mut metadata = value["metadata"].as_object().cloned().unwrap_or_default();
        metadata.retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
        Ok(Self {
            name,
            is_decorator,
            object: json!({
                "apiVersion": value["apiVersion"], "kind": value["kind"],
                "metadata": metadata, "spec": value["spec"],
            }),
            parents,
            children,
            is_rolling,
            hooks: hooks.collect::<Result<_, _>>()?,
            resync_seconds: optional(spec, "resyncPeriodSeconds")?.filter(|it| *it > 0),
        })
    }

    /// As kubectl names it.
    pub fn kind(&self) -> &'static str {
        if self.is_decorator { "decoratorcontroller" } else { "compositecontroller" }
    }
}

fn present<'a>(node: Node<'a>, key: &str) -> Option<Node<'a>> {
    node.get(key).filter(|it| !it.value().is_null())
}

pub fn required<'a>(node: Node<'a>, key: &str) -> Result<Node<'a>, Error> {
    present(node, key).ok_or_else(|| node.error(format!("`{key}` is missing")))
}

fn optional<T: for<'de> Deserialize<'de>>(node: Node<'_>, key: &str) -> Result<Option<T>, Error> {
    present(node, key).map(Node::decode).transpose()
}

fn list<'a>(node: Node<'a>, key: &str) -> Result<Vec<Node<'a>>, Error> {
    optional::<Vec<Value>>(node, key)?;
    Ok(Vec::from_iter(node.get(key).into_iter().flat_map(Node::items)))
}

fn one_of<'a>(node: Node<'a>, valid: &[&str]) -> Result<&'a str, Error> {
    let text = node.value().as_str().filter(|it| valid.contains(it));
    text.ok_or_else(|| node.error(format!("expected one of {}", valid.join(", "))))
}

/// A selector with a misspelt key would select everything.
fn check_selector(parent: Node<'_>, key: &str, equal: &str) -> Result<(), Error> {
    let Some(selector) = present(parent, key) else { return Ok(()) };
    selector.decode::<serde_json::Map<String, Value>>()?;
    selector.check_keys(&[equal, "matchExpressions"])?;
    optional::<BTreeMap<String, String>>(selector, equal)?;
    for test in list(selector, "matchExpressions")? {
        required(test, "key")?.decode::<String>()?;
        one_of(required(test, "operator")?, &OPERATORS)?;
        optional::<Vec<String>>(test, "values")?;
    }
    Ok(())
}

/// Whether it is a rolling one.
fn read_strategy(child: Node<'_>, notes: &mut Vec<String>) -> Result<bool, Error> {
    let Some(strategy) = present(child, "updateStrategy") else { return Ok(false) };
    strategy.decode::<serde_json::Map<String, Value>>()?;
    note_others(strategy, "method statusChecks", notes);
    if let Some(checks) = present(strategy, "statusChecks") {
        checks.check_keys(&["conditions"])?;
        for check in list(checks, "conditions")? {
            check.check_keys(&["type", "status", "reason"])?;
            required(check, "type")?.decode::<String>()?;
            optional::<String>(check, "status")?;
            optional::<String>(check, "reason")?;
        }
    }
    let Some(method) = present(strategy, "method") else { return Ok(false) };
    let is_rolling = one_of(method, &METHODS)?.starts_with("Rolling");
    if is_rolling {
        let note = "children change one at a time, with no revision history: one that goes missing \
                    during a rollout comes back in the newest form";
        notes.push(method.error(note).to_string());
    }
    Ok(is_rolling)
}

fn read_hook(
    role: &'static str,
    hook: Node<'_>,
    notes: &mut Vec<String>,
) -> Result<Webhook, Error> {
    let webhook = required(hook, "webhook")?;
    note_others(hook, "webhook version", notes);
    note_others(webhook, "url path service timeout", notes);
    present(hook, "version").map(|it| one_of(it, &["v1", "v2"])).transpose()?;
    let (service, path) = match present(webhook, "url") {
        Some(node) => {
            let url = Url::parse(&node.decode::<String>()?).ok().filter(Url::has_host);
            let url = url.ok_or_else(|| node.error("expected a URL such as http://hook/sync"))?;
            let service = url.host_str().and_then(|host| host.split('.').next());
            (service.unwrap_or_default().to_owned(), url.path().to_owned())
        }
        None if webhook.get("service").is_none() => {
            return Err(webhook.error("it needs `url`, or `service` and `path`"));
        }
        None => (
            required(required(webhook, "service")?, "name")?.decode()?,
            required(webhook, "path")?.decode()?,
        ),
    };
    let timeout = present(webhook, "timeout").map(|node| {
        let timeout = node.value().as_str().and_then(parse_duration);
        timeout.ok_or_else(|| node.error("expected a duration such as 10s"))
    });
    Ok(Webhook { role, service, path, timeout: timeout.transpose()? })
}

/// Names each key of a map that is not among those `carried` over.
fn note_others(node: Node<'_>, carried: &str, notes: &mut Vec<String>) {
    for (key, entry) in node.entries().filter(|(key, _)| !carried.split(' ').any(|it| it == *key)) {
        let why = match key {
            "revisionHistory" => "there are no ControllerRevisions".into(),
            "ignoreStatusChanges" => "a change of the parent's status calls the hook too".into(),
            "preUpdateChild" | "postUpdateChild" => "this hook is never called".into(),
            "responseUnMarshallMode" => "unknown fields of an answer are ignored".into(),
            "etag" | "caBundle" | "clientTLS" | "authorization" | "basicAuth" | "connections"
            | "endpointConfigs" => {
                "the hook is called in memory, with no cache, TLS or credentials".into()
            }
            _ => match nearest(key, carried.split(' ')) {
                Some(meant) => format!("the key is unknown; did you mean {meant}?"),
                None => "the key is unknown".to_owned(),
            },
        };
        notes.push(entry.error(format!("not carried over: {why}")).to_string());
    }
}
