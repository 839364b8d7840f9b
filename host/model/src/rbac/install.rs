//! Rights as the objects that grant them.

use super::rights::{OWN_NAME, Rights, Rules, Scope, Target};
use crate::{Resource, Selector, marks};
use serde_json::{Value, json};

const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

/// Labels by which a plugin's account, roles and bindings are found again.
const HOST_LABEL: &str = "windlass.dev/host-namespace";
const PLUGIN_LABEL: &str = "windlass.dev/rights-of";

/// One plugin under one host.
#[derive(Clone, Copy, Debug)]
pub struct Install<'a> {
    pub host_namespace: &'a str,
    pub plugin: &'a str,
}

/// Objects with how each is served, in the order in which to create them.
pub type Objects = Vec<(Resource, Value)>;

impl Scope {
    pub fn role(&self) -> Resource {
        match self {
            Self::Cluster => Resource::cluster_scoped(API_VERSION, "ClusterRole", "clusterroles"),
            Self::Namespace(_) => Resource::namespaced(API_VERSION, "Role", "roles"),
        }
    }

    pub fn binding(&self) -> Resource {
        match self {
            Self::Cluster => {
                Resource::cluster_scoped(API_VERSION, "ClusterRoleBinding", "clusterrolebindings")
            }
            Self::Namespace(_) => Resource::namespaced(API_VERSION, "RoleBinding", "rolebindings"),
        }
    }

    /// Empty for the cluster.
    pub fn namespace(&self) -> &str {
        match self {
            Self::Cluster => "",
            Self::Namespace(name) => name,
        }
    }
}

impl Install<'_> {
    /// The name of every role and binding. Neither part can hold a colon, so no two installs or
    /// plugins share one.
    pub fn role_name(&self) -> String {
        format!("windlass:{}:{}", self.host_namespace, self.plugin)
    }

    /// Matches all of [`Install::objects`], and no other plugin's or install's.
    pub fn selector(&self) -> Selector {
        Selector::default().and(HOST_LABEL, self.host_namespace).and(PLUGIN_LABEL, self.plugin)
    }

    /// The ServiceAccount, and a role and its binding for each scope.
    pub fn objects(&self, rights: &Rights) -> Objects {
        let grant = |(scope, rules)| [self.role(scope, rules), self.binding(scope, rules)];
        std::iter::once(self.account()).chain(rights.0.iter().flat_map(grant)).collect()
    }

    /// The ServiceAccount. The host impersonates it, so it needs no token.
    pub fn account(&self) -> (Resource, Value) {
        let resource = Resource::namespaced("v1", "ServiceAccount", "serviceaccounts");
        let mut account =
            self.object(&resource, self.host_namespace, &marks::service_account(self.plugin));
        account["automountServiceAccountToken"] = false.into();
        (resource, account)
    }

    fn role(&self, scope: &Scope, rules: &Rules) -> (Resource, Value) {
        let mut role = self.object(&scope.role(), scope.namespace(), &self.role_name());
        let rules = rules.iter().map(|(target, verbs)| {
            let target = target.clone().renaming(OWN_NAME, &self.role_name());
            let mut rule = json!({
                "apiGroups": target.api_groups,
                "resources": target.resources,
                "verbs": verbs,
            });
            if !target.resource_names.is_empty() {
                rule["resourceNames"] = json!(target.resource_names);
            }
            rule
        });
        role["rules"] = rules.collect();
        (scope.role(), role)
    }

    fn binding(&self, scope: &Scope, rules: &Rules) -> (Resource, Value) {
        let (role, name) = (scope.role().kind, self.role_name());
        let mut binding = self.object(&scope.binding(), scope.namespace(), &name);
        binding["roleRef"] = json!({"apiGroup": role.group(), "kind": role.kind, "name": name});
        let for_role =
            rules.contains_key(&Target::own_role()).then(|| marks::role_account(self.plugin));
        let accounts = [marks::service_account(self.plugin)].into_iter().chain(for_role);
        binding["subjects"] = accounts
            .map(|name| json!({"kind": "ServiceAccount", "namespace": self.host_namespace, "name": name}))
            .collect();
        (scope.binding(), binding)
    }

    fn object(&self, resource: &Resource, namespace: &str, name: &str) -> Value {
        let mut metadata = json!({
            "name": name,
            "labels": {HOST_LABEL: self.host_namespace, PLUGIN_LABEL: self.plugin},
        });
        if !namespace.is_empty() {
            metadata["namespace"] = namespace.into();
        }
        json!({
            "apiVersion": resource.kind.api_version,
            "kind": resource.kind.kind,
            "metadata": metadata,
        })
    }
}
