//! What a plugin declares: the kinds that it uses, and how.

use std::ops::Not;
use std::time::Duration;

use serde::Serialize;

use crate::{Kind, Resource};

/// What a plugin may do with a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// `get`, `find` and `count`.
    Read,
    /// `apply`, `keep`, `prune` and `delete` on its own children. Alone, it watches only those.
    Own,
    /// `create`, and reading.
    Create,
    /// `patch`, and reading.
    Patch,
    /// `delete`, and reading.
    Delete,
    /// `set_status`; for the primary only.
    Status,
}

/// Which reconciles, writes included, must not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Serialization {
    /// Those of one primary. The default.
    Object,
    /// Those in one namespace.
    Namespace,
    /// Any two.
    Plugin,
}

/// One kind in a manifest, for when access alone does not say enough.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KindUse {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    plural: String,
    pub(crate) access: Vec<Access>,
    #[serde(skip_serializing_if = "Not::not")]
    cluster_scoped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_subresource: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selector: Option<String>,
    #[serde(skip_serializing_if = "Not::not")]
    cross_namespace: bool,
}

impl KindUse {
    /// The kind of `T`.
    pub fn of<T: Resource>(access: &[Access]) -> Self {
        let Kind { api_version, kind, plural, cluster_scoped } = T::KIND;
        Self { cluster_scoped, ..Self::named(api_version, kind, plural, access) }
    }

    /// A kind that has no Rust type, such as one named in the settings.
    pub fn named(api_version: &str, kind: &str, plural: &str, access: &[Access]) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
            access: access.into(),
            cluster_scoped: false,
            status_subresource: None,
            selector: None,
            cross_namespace: false,
        }
    }

    /// Says that a [`named`](Self::named) kind lives outside namespaces.
    #[must_use]
    pub fn cluster_scoped(self) -> Self {
        Self { cluster_scoped: true, ..self }
    }

    /// Says that the primary's CRD has no status subresource.
    #[must_use]
    pub fn without_status_subresource(self) -> Self {
        Self { status_subresource: Some(false), ..self }
    }

    /// Narrows the watch to a label selector, such as `tier=web,!canary`.
    #[must_use]
    pub fn selector(self, selector: impl Into<String>) -> Self {
        Self { selector: Some(selector.into()), ..self }
    }

    /// Allows `create`, `patch` and `delete` outside the primary's namespace.
    #[must_use]
    pub fn cross_namespace(self) -> Self {
        Self { cross_namespace: true, ..self }
    }
}

/// An RBAC rule that the host cannot derive, such as `bind` on a ClusterRole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    /// The API groups; `""` is the core group.
    pub api_groups: Vec<String>,
    /// The plurals.
    pub resources: Vec<String>,
    /// The objects that it is limited to, if any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    /// The verbs.
    pub verbs: Vec<String>,
}

/// A plugin's declaration. The host watches these kinds and refuses a plan that goes beyond them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Manifest {
    name: String,
    version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) primary: Option<KindUse>,
    pub(crate) uses: Vec<KindUse>,
    #[serde(skip_serializing_if = "Option::is_none")]
    serialize: Option<Serialization>,
    #[serde(skip_serializing_if = "Not::not")]
    independent_writes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    finalizer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resync_seconds: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    extra_rules: Vec<Rule>,
}

impl Manifest {
    /// A manifest with no kinds yet.
    pub fn new(name: &str, version: &str) -> Self {
        Self { name: name.into(), version: version.into(), ..Self::default() }
    }

    /// Names the kind that is reconciled one object at a time. It is always readable.
    pub fn primary<T: Resource>(self, access: &[Access]) -> Self {
        self.primary_with(KindUse::of::<T>(access))
    }

    /// Names the primary kind, with options.
    pub fn primary_with(self, kind: KindUse) -> Self {
        Self { primary: Some(kind), ..self }
    }

    /// Adds a kind that the plugin reads or writes.
    pub fn uses<T: Resource>(self, access: &[Access]) -> Self {
        self.uses_with(KindUse::of::<T>(access))
    }

    /// Adds a kind, with options.
    pub fn uses_with(mut self, kind: KindUse) -> Self {
        self.uses.push(kind);
        self
    }

    /// Widens the set of reconciles that never overlap, for a plugin that shares out something.
    pub fn serialize(self, scope: Serialization) -> Self {
        Self { serialize: Some(scope), ..self }
    }

    /// Lets writes to other objects go on after one fails.
    pub fn independent_writes(self) -> Self {
        Self { independent_writes: true, ..self }
    }

    /// Names the one finalizer that the plugin may hold.
    pub fn finalizer(self, finalizer: &str) -> Self {
        Self { finalizer: Some(finalizer.into()), ..self }
    }

    /// Asks for a call about this often, in whole seconds, even if nothing changes.
    pub fn resync(self, period: Duration) -> Self {
        Self { resync_seconds: Some(period.as_secs()), ..self }
    }

    /// Asks for a right beyond those that follow from the kinds.
    pub fn extra_rule(mut self, rule: Rule) -> Self {
        self.extra_rules.push(rule);
        self
    }
}
