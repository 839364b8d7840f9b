//! `grants.yaml`: what an administrator decides about a plugin, out of its tenant's reach.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

use crate::names::namespace_fault;
use crate::service::{ServiceAccess, ServiceGrant};
use crate::webhook::AdmissionGrant;
use crate::{Manifest, Problem, ProblemKind, Selector, label_selector};

/// What an administrator grants to one Windlass plugin, and demands of it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Grants {
    /// Who may have signed the component. One signature by any of them is enough, so an empty list
    /// lets nothing run. At most 32. Default: no signature is needed.
    pub signers: Option<Vec<Signer>>,
    /// The other clusters in which the plugin may work. A plugin whose manifest has `memberUses`
    /// needs this.
    pub members: Option<MemberGrant>,
    /// The HTTP services that the plugin may call, each under the name that its manifest uses. At
    /// most 32.
    pub services: BTreeMap<String, ServiceGrant>,
    /// The webhooks that the plugin may serve.
    pub admission: AdmissionGrant,
}

/// Each member cluster is a Secret that holds its kubeconfig under the key `value`, `value.yaml` or
/// `kubeconfig`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct MemberGrant {
    /// The labels of those Secrets. Write it as for `kubectl -l`, such as `fleet=prod`, or as a
    /// label selector. Required.
    #[serde(deserialize_with = "label_selector::text_or_map")]
    #[schemars(schema_with = "label_selector::schema")]
    pub selector: Option<Selector>,
    /// Where to look for the Secrets besides the host's namespace. A member that is found there is
    /// named `namespace/name`. At most 256.
    pub namespaces: Vec<String>,
}

impl MemberGrant {
    /// Each is a watch.
    pub const MAX_NAMESPACES: usize = 256;

    /// The path of the first wrong value, and what to do about it.
    pub fn fault(&self) -> Option<(String, String)> {
        if self.selector.as_ref().is_none_or(Selector::is_empty) {
            let message =
                "give the labels of the members' Secrets as `selector`, such as fleet=prod";
            return Some(("members.selector".into(), message.into()));
        }
        if self.namespaces.len() > Self::MAX_NAMESPACES {
            return Some((
                "members.namespaces".into(),
                format!("list at most {}", Self::MAX_NAMESPACES),
            ));
        }
        let (index, message) = namespace_fault(&self.namespaces)?;
        Some((format!("members.namespaces[{index}]"), message))
    }

    /// Every namespace in which to look, in order.
    pub fn all_namespaces<'a>(&'a self, host_namespace: &'a str) -> BTreeSet<&'a str> {
        self.namespaces.iter().map(String::as_str).chain([host_namespace]).collect()
    }
}

/// Give either `publicKey`, or else `issuer`, `subject` and `trustedRoot` for keyless signing.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Signer {
    /// The signer's public key in PEM: the content of `cosign.pub`. It may be ECDSA P-256 or RSA.
    pub public_key: Option<String>,
    /// The OIDC issuer that vouched for the subject, such as
    /// `https://token.actions.githubusercontent.com`.
    pub issuer: Option<String>,
    /// The email address or URI in the signing certificate. A final `*` stands for any ending.
    pub subject: Option<String>,
    /// The content of the `trusted_root.json` of your Sigstore, as text or as a map. The host has
    /// none built in.
    #[schemars(extend("type" = ["string", "object", "null"]))]
    pub trusted_root: Option<Value>,
}

impl Grants {
    /// The name of the file, and its key in a grants ConfigMap.
    pub const FILE: &str = "grants.yaml";
    pub const MAX_BYTES: usize = 256 << 10;
    /// Each signature is tried against each of them.
    pub const MAX_SIGNERS: usize = 32;

    /// The members that they give, or what an administrator must add.
    pub fn members_or_advice(
        members: Option<MemberGrant>,
        plugin: &str,
    ) -> Result<MemberGrant, Problem> {
        members.ok_or_else(|| Problem {
            kind: ProblemKind::NotGranted,
            message: format!(
                "its manifest has memberUses, and its grants give it no members; have an \
                 administrator put `members: {{selector: windlass.dev/member=true}}` in {} of \
                 ConfigMap {}, as `windlass push --grants FILE` does",
                Self::FILE,
                Self::config_map_name(plugin)
            ),
        })
    }

    /// What an administrator must add, if the manifest names a service that is not granted.
    pub fn lack_of_services(
        manifest: &Manifest,
        plugin: &str,
        is_granted: impl Fn(&str) -> bool,
    ) -> Option<Problem> {
        let lacking = manifest.services.iter().filter(|(name, _)| !is_granted(name));
        let (names, entries): (Vec<_>, Vec<_>) = lacking
            .map(|(name, used)| {
                let rules = used.access.iter().map(|access| match access {
                    ServiceAccess::Read => "\"GET /PATH/**\"",
                    ServiceAccess::Send => "\"POST /PATH/*\"",
                });
                let allow = Vec::from_iter(rules).join(", ");
                (name.as_str(), format!("{name}: {{url: https://HOST, allow: [{allow}]}}"))
            })
            .unzip();
        (!names.is_empty()).then(|| Problem {
            kind: ProblemKind::NotGranted,
            message: format!(
                "its manifest names services that its grants do not give: {}; have an \
                 administrator put `services: {{{}}}` in {} of ConfigMap {}, as `windlass push \
                 --grants FILE` does",
                names.join(", "),
                entries.join(", "),
                Self::FILE,
                Self::config_map_name(plugin)
            ),
        })
    }

    /// The name of the ConfigMap that holds a plugin's grants.
    pub fn config_map_name(plugin: &str) -> String {
        format!("{plugin}.grants")
    }
}
