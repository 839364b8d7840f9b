//! `admission` in `grants.yaml`.

use super::{FailurePolicy, Phase};
use crate::names::{is_dns_label, namespace_fault};
use crate::{Kind, Manifest};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_NAMESPACES: usize = 1000;

/// The kinds for which the plugin may serve webhooks. An entry covers every version of its kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct AdmissionGrant {
    /// The plugin sees the requests for these kinds, and may refuse them.
    pub validate: Vec<GrantedKind>,
    /// The plugin sees the requests for these kinds, and may change the objects in them.
    pub mutate: Vec<GrantedKind>,
    /// The plugin converts these custom kinds between their versions, in every namespace.
    pub convert: Vec<GrantedKind>,
    /// The namespaces in which `validate` and `mutate` apply. It does not narrow cluster-scoped
    /// kinds, other than Namespace. Default: wherever the plugin works.
    pub namespaces: Option<Vec<String>>,
    /// The strictest policy that the manifest may ask for. With `Ignore`, a request that the plugin
    /// fails to answer is always let through.
    pub failure_policy: FailurePolicy,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GrantedKind {
    /// The kind's group and version, such as `apps/v1`.
    pub api_version: String,
    /// The kind's name, such as `Deployment`.
    pub kind: String,
}

impl AdmissionGrant {
    pub fn kinds(&self, phase: Phase) -> impl Iterator<Item = Kind> {
        let granted = match phase {
            Phase::Mutate => &self.mutate,
            Phase::Validate => &self.validate,
            Phase::Convert => &self.convert,
        };
        granted.iter().map(|it| Kind::new(&it.api_version, &it.kind))
    }

    pub fn allows(&self, phase: Phase, kind: &Kind) -> bool {
        self.kinds(phase).any(|it| it.is_version_of(kind))
    }

    /// For a harness: all that the manifest has.
    pub fn of_everything_in(manifest: &Manifest) -> Self {
        let granted = |wanted| {
            let kinds = manifest.webhooks.all().filter(|(phase, ..)| *phase == wanted);
            let kinds = kinds.map(|(_, resource, _)| resource.kind);
            kinds
                .map(|it| GrantedKind { api_version: it.api_version.into(), kind: it.kind.into() })
                .collect()
        };
        let [mutate, validate, convert] = Phase::ALL.map(granted);
        Self { validate, mutate, convert, ..Self::default() }
    }

    /// Whether it gives any of the manifest's webhooks.
    pub fn gives_any(&self, manifest: &Manifest) -> bool {
        manifest.webhooks.all().any(|(phase, resource, _)| self.allows(phase, &resource.kind))
    }

    /// The path of the first wrong value, and what to do about it.
    pub fn fault(&self) -> Option<(String, String)> {
        for phase in Phase::ALL {
            let is_wrong = |kind: &Kind| {
                let version = kind.version();
                !is_dns_label(version)
                    || !kind.kind.starts_with(|it: char| it.is_ascii_uppercase())
                    || !is_dns_label(&kind.kind.to_lowercase())
            };
            if let Some(index) = self.kinds(phase).position(|kind| is_wrong(&kind)) {
                let message = "give `apiVersion` and `kind` as an object has them, such as apps/v1 and \
                               Deployment; patterns are not supported";
                return Some((format!("admission.{phase}[{index}]"), message.into()));
            }
        }
        let namespaces = self.namespaces.as_ref()?;
        if !(1..=MAX_NAMESPACES).contains(&namespaces.len()) {
            let message = format!("list 1 to {MAX_NAMESPACES}, or leave the key out to mean all");
            return Some(("admission.namespaces".into(), message));
        }
        let (index, message) = namespace_fault(namespaces)?;
        Some((format!("admission.namespaces[{index}]"), message))
    }
}
