//! `plugin.yaml`: what the operator decides about a plugin.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::names::{is_dns_subdomain, namespace_fault};
use crate::webhook::AdmissionSettings;
use crate::{Digest, Limits, Promotion, Reach, Selector, Setup, Stage, label_selector};

/// The configuration of one Windlass plugin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PluginConfig {
    /// The plugin's own settings. The host passes them on, and the plugin says which it accepts.
    pub settings: Map<String, Value>,
    /// The namespaces that the plugin works in. It sees nothing in the others, and gets a Role in
    /// each instead of a ClusterRole. Default: all but the host's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
    /// Use this instead of `namespaces` to pick namespaces by their labels, as they come and go.
    /// Write it as for `kubectl -l`, such as `team=shop`, or as a label selector. The plugin then
    /// needs a ClusterRole.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "label_selector::text_or_map")]
    #[schemars(schema_with = "label_selector::schema")]
    pub namespace_selector: Option<Selector>,
    /// Lets a plugin take over the children that an earlier operator made for the same primary. A
    /// plugin with `status` access to its primary does that anyway.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inherit_children: bool,
    /// How the plugin's admission webhooks answer.
    #[serde(skip_serializing_if = "crate::kind_use::is_default")]
    pub admission: AdmissionSettings,
    /// Stops all reconciling. The plugin stays loaded, its caches stay current, and its webhooks
    /// still answer.
    pub paused: bool,
    /// How much memory, time and work the plugin may use.
    pub limits: Limits,
    /// How a new version takes over from the active one.
    pub rollout: Rollout,
    /// Where the component is, if it is not in the plugin's own ConfigMap. `windlass pack` and
    /// `push` write this for you.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

/// When a new version is held, how it takes over, and for how long it is watched afterwards.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Rollout {
    /// Hold a new version for approval if it would create, change or delete more objects than this.
    /// Only writes that the active version would not make count. Default: any number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_changed: Option<u32>,
    /// Hold a new version for approval if it would delete more objects than this. Evicting a Pod
    /// and re-creating a child count, and so does taking over an object in a way that removes
    /// someone else's fields. Default: 0, but any number on a first install.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_deleted: Option<u32>,
    /// The digest of a held version that may go ahead, such as `sha256:…`. It also overrides a
    /// rejection by the shadow's dry runs or later passes. It covers that one version, so it can
    /// stay in the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub approve: Option<Digest>,
    /// For how long after a swap the host goes back to the previous version if the new one fails. 0
    /// turns automatic rollback off. Default: `60`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probation_seconds: Option<u32>,
    /// Groups of primaries that a new version takes over one after the other, before it takes the
    /// rest. At most 20.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<Stage>,
    /// Ends manual stages from Git, as `windlass promote` does by hand. `DIGEST/N` lets that
    /// version past the manual stages up to the Nth, and `DIGEST` alone past all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub promote: Option<Promotion>,
}

impl Rollout {
    /// Long enough to reconcile ten thousand primaries once at the API server's pace.
    const DEFAULT_PROBATION_SECONDS: u32 = 60;

    pub fn probation_seconds(&self) -> u32 {
        self.probation_seconds.unwrap_or(Self::DEFAULT_PROBATION_SECONDS)
    }

    pub fn has_limits(&self) -> bool {
        self.max_changed.or(self.max_deleted).is_some()
    }
}

/// A component that is split over several ConfigMaps, or is in an OCI registry. Give either
/// `chunks` or `oci`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Source {
    /// The digest of the unzipped component, such as `sha256:…`. You may leave it out only if `oci`
    /// ends in a digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub sha256: Option<Digest>,
    /// The names of the ConfigMaps in the host's namespace that hold the pieces of the component,
    /// in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chunks: Vec<String>,
    /// The component's address in a registry, such as `registry.example.com/team/plugin@sha256:…`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oci: Option<String>,
    /// The name of a Secret of type `kubernetes.io/dockerconfigjson` in the host's namespace, with
    /// which to pull `oci`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_secret: Option<String>,
}

impl PluginConfig {
    /// The name of the file, and its key in a plugin ConfigMap.
    pub const FILE: &str = "plugin.yaml";
    /// One ConfigMap keeps those of all saved versions: two as a rule, and four at most.
    pub const MAX_BYTES: usize = 256 << 10;

    /// The path of the first value that is well typed but wrong, and what to do about it.
    pub fn fault(&self) -> Option<(String, String)> {
        if self.namespaces.as_ref().is_some_and(Vec::is_empty) {
            let message = "the list is empty; name a namespace, or leave the key out to mean all";
            return Some(("namespaces".into(), message.into()));
        }
        if let Some((index, message)) = self.namespaces.as_deref().and_then(namespace_fault) {
            return Some((format!("namespaces[{index}]"), message));
        }
        if let Some(selector) = &self.namespace_selector {
            let fault = |message: &str| Some(("namespaceSelector".into(), message.into()));
            if self.namespaces.is_some() {
                return fault("give `namespaces` or `namespaceSelector`, not both");
            }
            if selector.is_empty() {
                return fault("it is empty; name a label, or leave the key out to mean all");
            }
        }
        let limits = json!(self.limits);
        let mut limits = limits.as_object().into_iter().flatten();
        if let Some((name, _)) = limits.find(|(_, limit)| **limit == 0) {
            let message = "a limit must be at least 1; leave the key out for the default";
            return Some((format!("limits.{name}"), message.into()));
        }
        if let Some((path, message)) = Stage::fault(&self.rollout.stages) {
            return Some((format!("rollout.stages{path}"), message));
        }
        let (path, message) = self.source.as_ref()?.fault()?;
        Some((path.into(), message))
    }

    /// What to describe the plugin with, under a host with these ceilings.
    pub fn setup(&self, plugin: Option<&str>, host_namespace: &str, ceilings: &Limits) -> Setup {
        Setup {
            name: plugin.map(str::to_owned),
            settings: self.settings.clone(),
            reach: Reach::new(host_namespace, self.namespaces.as_deref())
                .selecting(self.namespace_selector.clone()),
            limits: self.limits.within(ceilings),
            inherit_children: self.inherit_children,
            admission: self.admission,
        }
    }

    /// The digest of the version that this component makes with these settings and namespaces.
    /// People put it in `rollout.approve`, so how it is computed must never change.
    pub fn version(&self, component: Digest) -> Digest {
        let selector = self.namespace_selector.as_ref().map(Selector::sorted);
        let further = [
            ("namespaceSelector".to_owned(), json!(selector)),
            ("inheritChildren".to_owned(), json!(self.inherit_children.then_some(true))),
            ("warnOnly".to_owned(), json!(self.admission.warn_only.then_some(true))),
        ];
        self.version_with(component, Map::from_iter(further))
    }

    /// As [`Self::version`], with further inputs by name. One that is null does not count, so a
    /// version that does not use a new input keeps its digest.
    pub fn version_with(&self, component: Digest, mut further: Map<String, Value>) -> Digest {
        let namespaces = self.namespaces.as_ref().map(BTreeSet::from_iter);
        let mut identity = vec![
            json!("windlass-version-1"),
            json!(component),
            json!(self.settings),
            json!(namespaces),
        ];
        further.retain(|_, input| !input.is_null());
        identity.extend((!further.is_empty()).then(|| further.into()));
        let mut identity = Value::Array(identity);
        identity.sort_all_objects();
        Digest::of(identity.to_string())
    }
}

impl Source {
    fn fault(&self) -> Option<(&'static str, String)> {
        let fault = |path, message: &str| Some((path, message.to_owned()));
        if let Some(name) = self.chunks.iter().find(|name| !is_dns_subdomain(name)) {
            return fault("source.chunks", &format!("{name:?} is not a ConfigMap's name"));
        }
        if let Some(name) = self.pull_secret.as_ref().filter(|name| !is_dns_subdomain(name)) {
            let message = format!(
                "{name:?} is not a Secret's name; give the name alone, as it must be in the \
                 host's namespace"
            );
            return fault("source.pullSecret", &message);
        }
        match (&self.oci, self.chunks.is_empty()) {
            (None, true) => fault("source", "give `chunks` or `oci`, or leave `source` out"),
            (Some(_), false) => fault("source", "give `chunks` or `oci`, not both"),
            (None, false) if self.sha256.is_none() => fault(
                "source",
                "`chunks` needs `sha256`, the digest of the component; `windlass pack` writes both",
            ),
            (None, false) if self.pull_secret.is_some() => {
                fault("source.pullSecret", "it is only for `oci`; remove it")
            }
            (Some(oci), true) if self.sha256.is_none() && !oci.contains("@sha256:") => fault(
                "source.oci",
                "a tag can move, so pin the component: end the reference in `@sha256:…`, or give \
                 the component's digest as `sha256`",
            ),
            _ => None,
        }
    }
}
