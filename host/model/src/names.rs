//! How kinds and objects are named, and which names Kubernetes accepts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use std::fmt;

/// An object's `apiVersion` and `kind`.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    /// The kind's group and version, such as `apps/v1`.
    #[schemars(with = "String")]
    pub api_version: SmolStr,
    /// The kind's name, such as `Deployment`.
    #[schemars(with = "String")]
    pub kind: SmolStr,
}

impl Kind {
    pub fn new(api_version: impl Into<SmolStr>, kind: impl Into<SmolStr>) -> Self {
        Self { api_version: api_version.into(), kind: kind.into() }
    }

    /// The kind that a JSON object declares.
    pub fn of(object: &serde_json::Value) -> Option<Self> {
        Some(Self::new(object["apiVersion"].as_str()?, object["kind"].as_str()?))
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// `v1` of `example.com/v1`.
    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    /// Whether the two have the same group and name, whatever their versions.
    pub fn is_version_of(&self, other: &Self) -> bool {
        self.kind == other.kind && self.group() == other.group()
    }

    /// Both this and [`Self::may_be_custom`] hold for groups such as `networking.k8s.io`, whose
    /// name does not tell.
    pub fn may_be_built_in(&self) -> bool {
        !self.may_be_custom() || self.group().ends_with(".k8s.io")
    }

    /// A CRD's group must have a dot.
    pub fn may_be_custom(&self) -> bool {
        self.group().contains('.')
    }

    pub fn is_secret(&self) -> bool {
        self.api_version == "v1" && self.kind == "Secret"
    }

    pub fn is_namespace(&self) -> bool {
        self.api_version == "v1" && self.kind == "Namespace"
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.kind, self.api_version)
    }
}

/// An object within its kind. The namespace is empty for a cluster-scoped object. The default
/// key, with no name either, is the one key of a plugin that has no primary.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub namespace: SmolStr,
    pub name: SmolStr,
}

impl Key {
    pub fn new(namespace: impl Into<SmolStr>, name: impl Into<SmolStr>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn namespace(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None if self.name.is_empty() => f.write_str("(cluster)"),
            None => f.write_str(&self.name),
        }
    }
}

/// With shards, one of the parts that keys fall into, counted from 0.
pub type Bucket = u16;

/// One object of one kind. Shown as `Deployment shop/web`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectRef {
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(flatten)]
    pub key: Key,
    /// The name of a member; empty for the hub.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub cluster: SmolStr,
}

impl ObjectRef {
    /// In the hub.
    pub fn new(kind: Kind, key: Key) -> Self {
        Self { kind, key, cluster: SmolStr::default() }
    }

    pub fn within(self, cluster: &str) -> Self {
        Self { cluster: cluster.into(), ..self }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.kind.kind, self.key, crate::in_cluster(&self.cluster))
    }
}

/// A kind together with how the API server serves it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub kind: Kind,
    pub plural: SmolStr,
    pub cluster_scoped: bool,
}

impl Resource {
    pub fn namespaced(api_version: &str, kind: &str, plural: &str) -> Self {
        Self { kind: Kind::new(api_version, kind), plural: plural.into(), cluster_scoped: false }
    }

    pub fn cluster_scoped(api_version: &str, kind: &str, plural: &str) -> Self {
        Self { cluster_scoped: true, ..Self::namespaced(api_version, kind, plural) }
    }

    pub fn namespaces() -> Self {
        Self::cluster_scoped("v1", "Namespace", "namespaces")
    }

    pub fn config_maps() -> Self {
        Self::namespaced("v1", "ConfigMap", "configmaps")
    }

    pub fn secrets() -> Self {
        Self::namespaced("v1", "Secret", "secrets")
    }

    /// The name that kubectl and RBAC messages use, such as `deployments.apps`.
    pub fn qualified(&self) -> String {
        match self.kind.group() {
            "" => self.plural.to_string(),
            group => format!("{}.{group}", self.plural),
        }
    }
}

fn is_word(text: &str, edge: fn(u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(|b| edge(*b))
        && bytes.last().is_some_and(|b| edge(*b))
        && bytes.iter().all(|b| edge(*b) || inner.contains(b))
}

fn is_dns_part(text: &str) -> bool {
    is_word(text, |b| b.is_ascii_lowercase() || b.is_ascii_digit(), b"-")
}

/// Whether `text` can name a namespace: RFC 1123, at most 63 characters.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_part(text)
}

/// The index of the first entry that cannot name a namespace, and what to do about it.
pub fn namespace_fault(list: &[String]) -> Option<(usize, String)> {
    let (index, name) = list.iter().enumerate().find(|(_, name)| !is_dns_label(name))?;
    let advice = "list each one in full, as patterns are not supported";
    Some((index, format!("{name:?} is not a namespace's name; {advice}")))
}

/// Whether `text` can name most objects: RFC 1123, at most 253 characters.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_part)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, |b| b.is_ascii_alphanumeric(), b"-_."))
}

/// Whether `text` can be a label key or a finalizer: a name with an optional DNS prefix.
pub fn is_qualified_name(text: &str) -> bool {
    let (prefix_ok, name) = match text.split_once('/') {
        Some((prefix, name)) => (is_dns_subdomain(prefix), name),
        None => (true, text),
    };
    prefix_ok && !name.is_empty() && is_label_value(name)
}

/// The loosest rule that any kind has for names: one segment of a URL path.
pub fn is_path_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text.len() <= 253
        && !text.contains(['/', '%'])
        && !text.contains(char::is_control)
}
