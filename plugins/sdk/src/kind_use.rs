//! One kind in a manifest, and how the plugin uses it.

use std::ops::Not;

use serde::Serialize;
use serde_json::Map;

use crate::{Kind, Resource, Value, json};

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

/// A part of an object that is written by a request, and under a right, of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Subresource {
    /// `set_status_of`.
    Status,
    /// `scale`.
    Scale,
    /// `evict`; for Pods only.
    Eviction,
    /// `set_approval`; for CertificateSigningRequests only.
    Approval,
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
    /// The rarer keys. As fields, each would add code to plugins that never set it.
    #[serde(flatten)]
    pub(crate) options: Map<String, Value>,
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
            options: Map::new(),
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

    /// Allows `create`, `patch`, `delete` and subresources outside the primary's namespace.
    #[must_use]
    pub fn cross_namespace(self) -> Self {
        Self { cross_namespace: true, ..self }
    }

    /// Gives this primary a finalizer of its own, in place of the manifest's.
    #[must_use]
    pub fn finalizer(self, finalizer: &str) -> Self {
        self.with("finalizer", finalizer.into())
    }

    /// Lets the plugin run where the kind is not served. Ask `is_served` before any other use.
    #[must_use]
    pub fn optional(self) -> Self {
        self.with("optional", true.into())
    }

    /// Lets children be in other namespaces, or at cluster scope. They have no owner reference, and
    /// the host deletes them with their primary.
    #[must_use]
    pub fn tracked(self) -> Self {
        self.with("tracked", true.into())
    }

    /// Lets children outlive their primary. A successor of the same name takes them back.
    #[must_use]
    pub fn retain(self) -> Self {
        self.with("retain", true.into())
    }

    /// Has a child deleted and created again when the server refuses to change one of its fields.
    #[must_use]
    pub fn recreate_on_immutable(self) -> Self {
        self.with("onImmutable", "recreate".into())
    }

    /// Allows writes to these subresources, and reading.
    #[must_use]
    pub fn subresources(mut self, subresources: &[Subresource]) -> Self {
        if subresources.is_empty() {
            self.options.remove("subresources");
            return self;
        }
        self.with("subresources", json!(subresources))
    }

    /// Adds an index for `find_by` and `count_by`. It files an object under every value at these
    /// paths, such as `spec.volumes[].configMap.name`.
    #[must_use]
    pub fn index(mut self, name: &str, paths: &[&str]) -> Self {
        self.options.entry("indexes").or_insert(Value::Null)[name] = paths.into();
        self
    }

    /// Hides all but these paths and an object's identity, labels, owners and finalizers. Nothing
    /// else is cached, or calls the plugin.
    #[must_use]
    pub fn fields(self, paths: &[&str]) -> Self {
        self.with("fields", paths.into())
    }

    /// Narrows the watch to a field selector, such as `status.phase!=Failed`.
    #[must_use]
    pub fn field_selector(self, selector: impl Into<String>) -> Self {
        self.with("fieldSelector", selector.into().into())
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.options.insert(key.into(), value);
        self
    }
}
