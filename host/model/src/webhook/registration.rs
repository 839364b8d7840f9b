//! What the API server is told about a plugin's webhooks.

use super::{AdmissionGrant, AdmissionRequest, AdmissionSettings, FailurePolicy, Hook, Phase};
use crate::rbac::{Install, RBAC_GROUP};
use crate::{Key, Kind, LabelTest, Program, Reach, Requirement, Resource, Selector};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use smol_str::SmolStr;

/// In the host's namespace. It holds the hosts' own certificate authorities.
pub const CA_SECRET: &str = "windlass-webhook-ca";

const NAME_LABEL: &str = "kubernetes.io/metadata.name";
const SYSTEM_NAMESPACE: &str = "kube-system";

/// The API server tests this itself, so that it holds while no host runs. The same rule is in
/// [`AdmissionRequest::only_removes_finalizers`].
const ONLY_REMOVES_FINALIZERS: &str = "request.operation == 'UPDATE' \
    && has(oldObject.metadata.finalizers) && size(oldObject.metadata.finalizers) > 0 \
    && (!has(object.metadata.finalizers) \
    || (size(object.metadata.finalizers) < size(oldObject.metadata.finalizers) \
    && object.metadata.finalizers.all(f, f in oldObject.metadata.finalizers))) \
    && oldObject.all(k, k in object) \
    && object.all(k, k == 'metadata' || (k in oldObject && object[k] == oldObject[k])) \
    && oldObject.metadata.all(k, k in ['finalizers', 'managedFields'] || k in object.metadata) \
    && object.metadata.all(k, k in ['finalizers', 'managedFields', 'resourceVersion', 'generation'] \
    || (k in oldObject.metadata && object.metadata[k] == oldObject.metadata[k]))";

/// Where the API server finds the hosts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// With no final slash.
    Url(String),
    Service {
        key: Key,
        port: u16,
    },
}

/// That of both of a plugin's webhook configurations. A namespace's name has no dot, so no two
/// installs share one.
pub fn configuration_name(host_namespace: &str, plugin: &str) -> String {
    format!("{plugin}.{host_namespace}.windlass.dev")
}

pub fn crds() -> Resource {
    let plural = "customresourcedefinitions";
    Resource::cluster_scoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural)
}

impl Phase {
    /// The kind of object in which such webhooks are registered.
    pub fn registry(self) -> Resource {
        let kind = match self {
            Self::Mutate => "MutatingWebhookConfiguration",
            Self::Validate => "ValidatingWebhookConfiguration",
            Self::Convert => return crds(),
        };
        Resource::cluster_scoped(
            "admissionregistration.k8s.io/v1",
            kind,
            &format!("{}s", kind.to_lowercase()),
        )
    }
}

impl Hook {
    /// What a requester sees as the webhook's name, such as `kanaries.kanary.k8s.io.haproxy-canary`.
    pub fn entry_name(&self, plugin: &str) -> String {
        let kind = self.kind();
        let group = Some(kind.group()).filter(|group| !group.is_empty());
        format!("{}.{}.{plugin}", self.plural, group.unwrap_or("core"))
    }
}

/// A plugin that a CRD names as its conversion webhook.
#[derive(Clone, Copy)]
pub struct Converter<'a> {
    /// A URL does not tell.
    host_namespace: Option<&'a str>,
    pub plugin: &'a str,
}

impl<'a> Converter<'a> {
    pub fn of(crd: &'a Value) -> Option<Self> {
        let config = &crd["spec"]["conversion"]["webhook"]["clientConfig"];
        let path = config["url"].as_str().or(config["service"]["path"].as_str())?;
        let (_, plugin) = path.rsplit_once("/convert/")?;
        Some(Self { host_namespace: config["service"]["namespace"].as_str(), plugin })
    }

    pub fn is(&self, host_namespace: &str, plugin: &str) -> bool {
        self.plugin == plugin && self.host_namespace.is_none_or(|it| it == host_namespace)
    }
}

/// Where one version's admission webhooks apply, and how strictly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    /// On the labels of a Namespace.
    pub namespaces: Selector,
    /// The part of that which a name can answer.
    by_name: Selector,
    strictest: FailurePolicy,
    settings: AdmissionSettings,
    /// That of the plugin's roles and bindings, which are needed to repair it.
    role_name: String,
}

impl Scope {
    pub fn new(
        plugin: &str,
        reach: &Reach,
        grant: &AdmissionGrant,
        settings: AdmissionSettings,
    ) -> Self {
        let by_name = |test| Requirement { key: NAME_LABEL.into(), test };
        let exempt = vec![SYSTEM_NAMESPACE.into(), reach.host_namespace.clone()];
        let listed = reach.namespaces.iter().map(|names| Vec::from_iter(names.iter().cloned()));
        let granted = grant.namespaces.iter().map(|names| names.iter().map(SmolStr::new).collect());
        let mut requirements = vec![by_name(LabelTest::NoneOf(exempt))];
        requirements.extend(listed.chain(granted).map(|names| by_name(LabelTest::OneOf(names))));
        requirements.extend(reach.selector.iter().flat_map(|selector| selector.0.clone()));
        Self {
            by_name: Selector(
                requirements.iter().filter(|it| it.key == NAME_LABEL).cloned().collect(),
            ),
            namespaces: Selector(requirements),
            strictest: grant.failure_policy,
            settings,
            role_name: Install { host_namespace: &reach.host_namespace, plugin }.role_name(),
        }
    }

    pub fn of(program: &Program, grant: &AdmissionGrant) -> Self {
        Self::new(&program.name, &program.reach, grant, program.admission)
    }

    /// A webhook that only warns never stops a request.
    pub fn failure_policy(&self, phase: Phase, hook: &Hook) -> FailurePolicy {
        let only_warns = self.settings.only_warns(phase, hook);
        if only_warns { FailurePolicy::Ignore } else { hook.failure_policy.min(self.strictest) }
    }

    /// What a Namespace must match besides, if names do not tell all.
    pub fn by_labels(&self) -> Option<Selector> {
        let others = self.namespaces.0.iter().filter(|it| it.key != NAME_LABEL);
        Some(Selector(others.cloned().collect())).filter(|it| !it.0.is_empty())
    }

    /// Whether the API server would ask about such an object, as far as names tell.
    /// [`Self::by_labels`] is for the caller to apply.
    pub fn covers(&self, kind: &Kind, key: &Key) -> bool {
        let namespace = if kind.is_namespace() { Some(key.name.as_str()) } else { key.namespace() };
        let is_own = |name: &str| {
            name.strip_prefix(&self.role_name)
                .is_some_and(|it| it.is_empty() || it.starts_with(':'))
        };
        namespace.is_none_or(|name| self.by_name.matches_with(|_| Some(name)))
            && !(kind.group() == RBAC_GROUP && is_own(&key.name))
    }

    /// The same, for a request.
    pub fn covers_request(&self, hook: &Hook, request: &AdmissionRequest) -> bool {
        hook.operations.contains(&request.operation)
            && self.covers(&request.kind, &request.key)
            && !request.only_removes_finalizers()
    }

    fn selector(&self) -> Value {
        let expression = |Requirement { key, test }: &Requirement| match test {
            LabelTest::OneOf(values) => json!({"key": key, "operator": "In", "values": values}),
            LabelTest::NoneOf(values) => json!({"key": key, "operator": "NotIn", "values": values}),
            LabelTest::Present => json!({"key": key, "operator": "Exists"}),
            LabelTest::Absent => json!({"key": key, "operator": "DoesNotExist"}),
        };
        json!({"matchExpressions": Value::from_iter(self.namespaces.0.iter().map(expression))})
    }
}

/// What all of one plugin's entries have in common.
#[derive(Clone, Copy)]
pub struct Registration<'a> {
    pub plugin: &'a str,
    pub address: &'a Address,
    /// Certificates in PEM.
    pub ca_bundle: &'a str,
}

impl Registration<'_> {
    /// An item of a configuration's `webhooks`, with every field that the server would default.
    pub fn entry(&self, phase: Phase, hook: &Hook, scope: &Scope) -> Value {
        let kind = hook.kind();
        let mut conditions = vec![json!({
            "name": "not-only-removing-finalizers",
            "expression": format!("!({ONLY_REMOVES_FINALIZERS})"),
        })];
        if kind.group() == RBAC_GROUP {
            let (own, name) = (&scope.role_name, "(has(request.name) ? request.name : '')");
            let expression = format!("!({name} + ':').startsWith({})", json!(format!("{own}:")));
            conditions.push(json!({"name": "not-its-own-rights", "expression": expression}));
        }
        let mut entry = json!({
            "name": hook.entry_name(self.plugin),
            "clientConfig": self.client_config(phase),
            "rules": [{
                "apiGroups": [kind.group()],
                "apiVersions": [kind.version()],
                "resources": [hook.plural],
                "operations": hook.operations,
                "scope": "*",
            }],
            "failurePolicy": scope.failure_policy(phase, hook),
            "matchPolicy": "Equivalent",
            "namespaceSelector": scope.selector(),
            "objectSelector": {},
            "matchConditions": conditions,
            "sideEffects": "None",
            "timeoutSeconds": hook.timeout().as_secs(),
            "admissionReviewVersions": ["v1"],
        });
        if phase == Phase::Mutate {
            entry["reinvocationPolicy"] = "Never".into();
        }
        entry
    }

    /// A CRD's `spec.conversion`.
    pub fn conversion(&self) -> Value {
        let webhook = json!({"clientConfig": self.client_config(Phase::Convert), "conversionReviewVersions": ["v1"]});
        json!({"strategy": "Webhook", "webhook": webhook})
    }

    fn client_config(&self, phase: Phase) -> Value {
        let (path, ca_bundle) =
            (format!("/{phase}/{}", self.plugin), BASE64_STANDARD.encode(self.ca_bundle));
        match self.address {
            Address::Url(url) => json!({"url": format!("{url}{path}"), "caBundle": ca_bundle}),
            Address::Service { key, port } => json!({
                "service": {"namespace": key.namespace, "name": key.name, "port": port, "path": path},
                "caBundle": ca_bundle,
            }),
        }
    }
}
