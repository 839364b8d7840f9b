//! The manifest under which the adapter can do what Metacontroller did.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use windlass_model::names::is_qualified_name;
use windlass_model::{Kind, Manifest, Resource};

use super::controllers::Controller;
use super::kinds::{Kinds, Known};
use super::schemas::{has_status, omitted_from_status};

const RBAC: &str = "rbac.authorization.k8s.io";

pub struct Derived<'a> {
    pub manifest: Value,
    /// By the parent's kind, what Metacontroller adds to a status that would not be stored.
    pub omit_from_status: BTreeMap<String, Vec<&'static str>>,
    /// The kinds of the parents and the children.
    pub written: Vec<&'a Known>,
    parents: Vec<Kind>,
}

impl Derived<'_> {
    pub fn is_parent(&self, object: &Value) -> bool {
        Kind::of(object).is_some_and(|kind| self.parents.contains(&kind))
    }
}

struct Use<'a> {
    known: &'a Known,
    access: BTreeSet<&'static str>,
    /// The controller whose parent it is.
    parent_of: Option<&'a str>,
    tracked: bool,
}

#[derive(Default)]
struct Uses<'a>(Vec<Use<'a>>);

impl<'a> Uses<'a> {
    fn entry(&mut self, known: &'a Known) -> &mut Use<'a> {
        let at =
            self.0.iter().position(|it| it.known.served == known.served).unwrap_or_else(|| {
                self.0.push(Use {
                    known,
                    access: ["read"].into(),
                    parent_of: None,
                    tracked: false,
                });
                self.0.len() - 1
            });
        &mut self.0[at]
    }

    fn to_json(&self, primaries: bool) -> Vec<Value> {
        self.0.iter().filter(|it| it.parent_of.is_some() == primaries).map(Use::to_json).collect()
    }
}

impl Use<'_> {
    fn to_json(&self) -> Value {
        let Resource { kind, plural, cluster_scoped } = &self.known.served.resource;
        let mut entry = json!({
            "apiVersion": kind.api_version, "kind": kind.kind, "plural": plural, "access": self.access,
        });
        for (key, is_set) in [("clusterScoped", *cluster_scoped), ("tracked", self.tracked)] {
            if is_set {
                entry[key] = true.into();
            }
        }
        if self.access.contains("status") && !self.known.served.status_subresource {
            entry["statusSubresource"] = false.into();
        }
        entry
    }
}

pub fn derive<'a>(
    name: &str,
    controllers: &[Controller<'a>],
    related: &[&'a Known],
    kinds: &'a Kinds,
    notes: &mut Vec<String>,
) -> Result<Derived<'a>> {
    let (mut uses, mut omit_from_status) = (Uses::default(), BTreeMap::new());
    for controller in controllers {
        let mut has_namespaced_parent = false;
        for rule in &controller.parents {
            let known = kinds.of_rule(*rule)?;
            let (entry, kind) = (uses.entry(known), &known.served.resource.kind.kind);
            if let Some(other) = entry.parent_of.replace(controller.name) {
                bail!(rule.error(format!(
                    "{kind} is already a parent of {other}, and a plugin handles a kind once; \
                     import each controller into a project of its own, with --controller"
                )));
            }
            entry.access.extend(controller.is_decorator.then_some("patch"));
            entry.access.extend(has_status(known).then_some("status"));
            has_namespaced_parent |= !known.served.resource.cluster_scoped;
            let omitted = omitted_from_status(controller, known);
            if !omitted.is_empty() {
                let what = if has_status(known) { omitted.join(" or ") } else { "status".into() };
                notes.push(format!("a {kind} gets no {what}, as its kind has no place for that"));
                omit_from_status.insert(kind.to_string(), omitted);
            }
        }
        for rule in &controller.children {
            let known = kinds.of_rule(*rule)?;
            let entry = uses.entry(known);
            entry.access.insert("own");
            // Adopting an orphan, and letting a child go, patch its owner references.
            entry.access.extend((!controller.is_decorator).then_some("patch"));
            if has_namespaced_parent && known.served.resource.cluster_scoped {
                entry.tracked = true;
                let note = "no owner reference can tie this cluster-scoped kind to a namespaced \
                            parent, so the host tracks such children, and deletes them with it";
                notes.push(rule.error(note).to_string());
            }
        }
    }
    let written = uses.0.iter().map(|it| it.known).collect();
    for known in related {
        uses.entry(known);
    }

    let inherited =
        controllers.iter().map(|it| format!("metacontroller.io/{}-{}", it.kind(), it.name));
    let mut manifest = json!({
        "name": name,
        "version": "0.1.0",
        "primaries": uses.to_json(true),
        "uses": uses.to_json(false),
        "independentWrites": true,
        "finalizer": format!("metacontroller.windlass.dev/{name}"),
        // No server took a longer one from Metacontroller.
        "inheritsFinalizers": Vec::from_iter(inherited.filter(|it| is_qualified_name(it))),
        "extraRules": rights_to_grant_rights(&uses, notes),
    });
    let periods = BTreeSet::from_iter(controllers.iter().map(|it| it.resync_seconds));
    if let Some(shortest) = periods.iter().flatten().next() {
        manifest["resyncSeconds"] = json!(shortest);
        if periods.len() > 1 {
            notes.push(format!("all the controllers resync at the shortest period, {shortest} s"));
        }
    }
    Manifest::parse(&manifest.to_string())?;
    let parents = uses.0.iter().filter(|it| it.parent_of.is_some());
    let parents = parents.map(|it| it.known.served.resource.kind.clone()).collect();
    Ok(Derived { manifest, omit_from_status, written, parents })
}

/// Metacontroller runs as an administrator, so its children may grant any right.
fn rights_to_grant_rights(uses: &Uses, notes: &mut Vec<String>) -> Vec<Value> {
    let owned = uses.0.iter().filter(|it| it.access.contains("own")).map(|it| it.known);
    let mut rules = Vec::new();
    for known in owned.filter(|it| it.served.resource.kind.group() == RBAC) {
        let (verb, resources) = match known.plural() {
            "rolebindings" => ("bind", vec!["roles", "clusterroles"]),
            "clusterrolebindings" => ("bind", vec!["clusterroles"]),
            roles => ("escalate", vec![roles]),
        };
        notes.push(format!(
            "to make {}, the plugin asks for `{verb}`, with which it can grant any right; narrow \
             manifest.extraRules in controller.json if you can",
            known.plural()
        ));
        rules.push(json!({"apiGroups": [RBAC], "resources": resources, "verbs": [verb]}));
    }
    rules
}
