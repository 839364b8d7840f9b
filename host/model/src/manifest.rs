//! What a plugin declares about itself, and the rights that follow from it.

use crate::{Kind, Resource, Selector, marks};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Own,
    Create,
    Patch,
    Delete,
    Status,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Which reconciles, writes included, must not overlap. The greater is the coarser.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Serialization {
    #[default]
    Object,
    Namespace,
    Plugin,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What a later release stored in a manifest. It describes a component, which never changes, so it
/// is written back as it was read. [`Manifest::parse`] allows a guest none.
pub type UnknownKeys = serde_json::Map<String, serde_json::Value>;

/// One kind that a plugin uses, and how.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KindUse {
    pub api_version: SmolStr,
    pub kind: SmolStr,
    pub plural: SmolStr,
    #[serde(default)]
    pub access: Vec<Access>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_scoped: bool,
    /// On the primary only; see [`KindUse::has_status_subresource`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status_subresource: Option<bool>,
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub selector: Selector,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cross_namespace: bool,
    #[serde(flatten)]
    pub unknown: UnknownKeys,
}

impl KindUse {
    pub fn kind(&self) -> Kind {
        Kind::new(self.api_version.clone(), self.kind.clone())
    }

    pub fn resource(&self) -> Resource {
        Resource {
            kind: self.kind(),
            plural: self.plural.clone(),
            cluster_scoped: self.cluster_scoped,
        }
    }

    pub fn grants(&self, access: Access) -> bool {
        self.access.contains(&access)
    }

    pub fn has_status_subresource(&self) -> bool {
        self.status_subresource.unwrap_or(true)
    }

    /// The verbs that this access needs on the kind itself. [`Manifest::rights`] adds those for
    /// the primary's status and finalizer.
    pub fn verbs(&self) -> Vec<&'static str> {
        let writes =
            [("create", Access::Create), ("patch", Access::Patch), ("delete", Access::Delete)];
        let needed = writes
            .into_iter()
            .filter(|(_, access)| self.grants(*access) || self.grants(Access::Own));
        ["get", "list", "watch"].into_iter().chain(needed.map(|(verb, _)| verb)).collect()
    }
}

/// An RBAC rule that cannot be derived from the kinds, in the form of a Role's rules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExtraRule {
    pub api_groups: Vec<String>,
    pub resources: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    pub verbs: Vec<String>,
    #[serde(flatten)]
    pub unknown: UnknownKeys,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub name: String,
    pub version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub primary: Option<KindUse>,
    #[serde(default)]
    pub uses: Vec<KindUse>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub serialize: Serialization,
    #[serde(default, skip_serializing_if = "is_default")]
    pub independent_writes: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<SmolStr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resync_seconds: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extra_rules: Vec<ExtraRule>,
    #[serde(flatten)]
    pub unknown: UnknownKeys,
}

/// Verbs that the host needs, as the plugin's account, on one resource or subresource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Right {
    pub resource: Resource,
    pub subresource: Option<&'static str>,
    pub verbs: Vec<&'static str>,
}

/// A kind's position in [`Manifest::kinds`].
pub type KindIndex = usize;

/// The position of the primary kind, where there is one.
pub const PRIMARY: KindIndex = 0;

impl Manifest {
    /// The primary kind, if any, and then the others.
    pub fn kinds(&self) -> impl Iterator<Item = &KindUse> + Clone {
        self.primary.iter().chain(&self.uses)
    }

    /// The kinds of which the plugin applies children.
    pub fn owned_kinds(&self) -> impl Iterator<Item = (KindIndex, &KindUse)> {
        self.kinds().enumerate().filter(|(_, used)| used.grants(Access::Own))
    }

    /// # Panics
    /// If the index is not one of this manifest's.
    pub fn kind_at(&self, index: KindIndex) -> &KindUse {
        self.kinds().nth(index).expect("kind indexes come from the same manifest")
    }

    pub fn find(&self, kind: &Kind) -> Option<(KindIndex, &KindUse)> {
        self.kinds()
            .enumerate()
            .find(|(_, used)| used.kind == kind.kind && used.api_version == kind.api_version)
    }

    pub fn is_primary(&self, index: KindIndex) -> bool {
        index == PRIMARY && self.primary.is_some()
    }

    /// Whether the plugin sees every object of the kind, and not only its own children.
    pub fn can_read(&self, index: KindIndex) -> bool {
        self.is_primary(index)
            || self.kind_at(index).access.iter().any(|access| *access != Access::Own)
    }

    /// Whether the plugin is its primaries' controller.
    pub fn writes_status(&self) -> bool {
        self.primary.as_ref().is_some_and(|primary| primary.grants(Access::Status))
    }

    /// The selector of the watch on this kind, for the plugin of this name.
    pub fn watch_selector(&self, index: KindIndex, plugin: &str) -> Selector {
        let selector = self.kind_at(index).selector.clone();
        if self.can_read(index) { selector } else { selector.and(marks::MANAGED_BY, plugin) }
    }

    /// Every right that the kinds imply. Events and `extraRules` come on top.
    pub fn rights(&self) -> Vec<Right> {
        let right = |used: &KindUse, subresource, verbs| Right {
            resource: used.resource(),
            subresource,
            verbs,
        };
        let mut rights: Vec<Right> =
            self.kinds().map(|used| right(used, None, used.verbs())).collect();
        let Some(primary) = &self.primary else {
            return rights;
        };
        let status_inline = self.writes_status() && !primary.has_status_subresource();
        if (status_inline || self.finalizer.is_some()) && !rights[PRIMARY].verbs.contains(&"patch")
        {
            rights[PRIMARY].verbs.push("patch");
        }
        if self.writes_status() && !status_inline {
            rights.push(right(primary, Some("status"), vec!["patch"]));
        }
        // Servers that enforce owner references ask for this before they accept blockOwnerDeletion.
        if self.kinds().any(|used| used.grants(Access::Own)) {
            rights.push(right(primary, Some("finalizers"), vec!["update"]));
        }
        rights
    }
}
