//! Authorisation by the stored Roles, ClusterRoles and their bindings.

use std::sync::Arc;

use serde_json::Value;
use windlass_cluster::ApiError;
use windlass_model::{Key, Resource};

use super::store::{Id, Stored};
use super::{Server, errors};
use crate::values::{items, strings};

pub(super) const GROUP: &str = "rbac.authorization.k8s.io";
const ROLES: &str = "roles.rbac.authorization.k8s.io";
const CLUSTER_ROLES: &str = "clusterroles.rbac.authorization.k8s.io";
const BINDINGS: &str = "rolebindings.rbac.authorization.k8s.io";
const CLUSTER_BINDINGS: &str = "clusterrolebindings.rbac.authorization.k8s.io";

/// What a user tries to do. An empty namespace or name stands for all.
pub(super) struct Attempt<'a> {
    verb: &'a str,
    group: &'a str,
    /// With its subresource, as in `jobs/status`.
    resource: String,
    namespace: &'a str,
    name: &'a str,
}

impl<'a> Attempt<'a> {
    pub fn on(verb: &'a str, resource: &'a Resource, key: &'a Key) -> Self {
        // A create's URL has no name in it, so no rule for named objects can allow one.
        let name = if verb == "create" { "" } else { &key.name };
        let namespace = if resource.kind.is_namespace() { name } else { &key.namespace };
        let group = resource.kind.group();
        Self { verb, group, resource: resource.plural.to_string(), namespace, name }
    }

    pub fn subresource(mut self, subresource: Option<&str>) -> Self {
        self.resource.extend(subresource.map(|subresource| format!("/{subresource}")));
        self
    }

    fn is_allowed_by(&self, rule: &Value) -> bool {
        let lists = |field: &str, wanted: &str| {
            strings(&rule[field]).any(|word| word == "*" || word == wanted)
        };
        let any_with_subresource = self
            .resource
            .split_once('/')
            .is_some_and(|(_, subresource)| lists("resources", &format!("*/{subresource}")));
        let mut names = strings(&rule["resourceNames"]).peekable();
        lists("verbs", self.verb)
            && lists("apiGroups", self.group)
            && (lists("resources", &self.resource) || any_with_subresource)
            && (names.peek().is_none() || names.any(|name| name == self.name))
    }
}

fn is_subject(subject: &Value, user: &str, binding_namespace: &str) -> bool {
    let account = user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
    let name = subject["name"].as_str().unwrap_or_default();
    match subject["kind"].as_str() {
        Some("User") => name == user,
        Some("ServiceAccount") => {
            account == Some((subject["namespace"].as_str().unwrap_or(binding_namespace), name))
        }
        Some("Group") => {
            let of_accounts = |(namespace, _)| {
                name == "system:serviceaccounts"
                    || name.strip_prefix("system:serviceaccounts:") == Some(namespace)
            };
            name == "system:authenticated" || account.is_some_and(of_accounts)
        }
        _ => false,
    }
}

impl Server {
    /// No user means the administrator.
    pub(super) fn authorize(&self, user: Option<&str>, attempt: &Attempt) -> Result<(), ApiError> {
        let Some(user) = user.filter(|user| !self.allows(user, attempt)) else {
            return Ok(());
        };
        let Attempt { verb, group, resource, namespace, name } = attempt;
        let place = if namespace.is_empty() {
            "at the cluster scope".to_owned()
        } else {
            format!("in the namespace {namespace:?}")
        };
        let qualified = [resource.split('/').next().unwrap_or_default(), group].join(".");
        let cause = format!(
            "User {user:?} cannot {verb} resource {resource:?} in API group {group:?} {place}"
        );
        Err(errors::forbidden(qualified.trim_end_matches('.'), name, cause))
    }

    fn allows(&self, user: &str, attempt: &Attempt) -> bool {
        let local = self.store.within(BINDINGS, Some(attempt.namespace));
        let bindings = self.store.within(CLUSTER_BINDINGS, None).chain(local);
        bindings
            .filter(|(id, binding)| {
                let subjects = items(&binding.value["subjects"]);
                subjects.iter().any(|subject| is_subject(subject, user, &id.key.namespace))
            })
            .filter_map(|(id, binding)| self.role(&binding.value["roleRef"], &id.key.namespace))
            .any(|role| items(&role.value["rules"]).iter().any(|rule| attempt.is_allowed_by(rule)))
    }

    fn role(&self, reference: &Value, namespace: &str) -> Option<Arc<Stored>> {
        let name = reference["name"].as_str()?;
        self.store.get(&if reference["kind"] == "Role" {
            Id::new(ROLES, namespace, name)
        } else {
            Id::new(CLUSTER_ROLES, "", name)
        })
    }

    /// Nobody may grant a right that they lack, unless they may `escalate` or `bind` that role.
    pub(super) fn refuse_escalation(
        &self,
        user: Option<&str>,
        resource: &Resource,
        key: &Key,
        object: &Value,
    ) -> Result<(), ApiError> {
        let Some(user) = user.filter(|_| resource.kind.group() == GROUP) else {
            return Ok(());
        };
        let reference = &object["roleRef"];
        let (verb, role_kind, name, rules) = match reference["name"].as_str() {
            Some(name) => {
                let role = self.role(reference, &key.namespace);
                ("bind", &reference["kind"], name, role.map(|role| role.value["rules"].clone()))
            }
            None => ("escalate", &object["kind"], key.name.as_str(), Some(object["rules"].clone())),
        };
        let plural = if role_kind == "Role" { "roles" } else { "clusterroles" };
        let namespace = key.namespace.as_str();
        let exemption = Attempt { verb, group: GROUP, resource: plural.into(), namespace, name };
        if self.allows(user, &exemption) {
            return Ok(());
        }
        let rules = rules.ok_or_else(|| errors::not_found(resource, name))?;
        let mut granted = items(&rules).iter().flat_map(|rule| attempts(rule, namespace));
        if granted.all(|attempt| self.allows(user, &attempt)) {
            return Ok(());
        }
        let cause =
            format!("user {user:?} is attempting to grant RBAC permissions not currently held");
        Err(errors::forbidden(&resource.qualified(), &key.name, cause))
    }
}

/// Everything that a rule allows.
fn attempts<'a>(rule: &'a Value, namespace: &'a str) -> Vec<Attempt<'a>> {
    let mut names: Vec<&str> = strings(&rule["resourceNames"]).collect();
    if names.is_empty() {
        names.push("");
    }
    let mut all = Vec::new();
    for verb in strings(&rule["verbs"]) {
        for group in strings(&rule["apiGroups"]) {
            for resource in strings(&rule["resources"]) {
                for &name in &names {
                    all.push(Attempt { verb, group, resource: resource.into(), namespace, name });
                }
            }
        }
    }
    all
}
