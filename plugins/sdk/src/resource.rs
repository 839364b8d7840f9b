//! Ties a Rust type to a Kubernetes kind.

use std::borrow::Cow;
use std::fmt;

use crate::Metadata;

/// A Kubernetes kind, with what the host needs to derive RBAC rules for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Such as `apps/v1`.
    pub api_version: &'static str,
    /// Such as `Deployment`.
    pub kind: &'static str,
    /// Such as `deployments`.
    pub plural: &'static str,
    /// Whether its objects live outside namespaces.
    pub cluster_scoped: bool,
}

/// A type that stands for objects of one kind. Implement it with [`resource!`](crate::resource).
///
/// The type needs only the fields that the plugin uses, and several types may share a kind: one
/// to read and one to write, say. A field that is `null` where the type allows none counts as absent.
pub trait Resource {
    /// The kind.
    const KIND: Kind;

    /// The object's metadata.
    fn meta(&self) -> Cow<'_, Metadata>;

    /// A reference to the object.
    fn reference(&self) -> ObjectRef {
        let meta = self.meta();
        ObjectRef::new(Self::KIND, &meta.namespace, &meta.name)
    }
}

/// Makes a struct with a `metadata: Metadata` field a [`Resource`].
///
/// Give the type, API version, kind and plural, and then `cluster_scoped` if that applies.
#[macro_export]
macro_rules! resource {
    ($type:ty, $api_version:expr, $kind:expr, $plural:expr $(,)?) => {
        $crate::resource!(@impl $type, $api_version, $kind, $plural, false);
    };
    ($type:ty, $api_version:expr, $kind:expr, $plural:expr, cluster_scoped $(,)?) => {
        $crate::resource!(@impl $type, $api_version, $kind, $plural, true);
    };
    (@impl $type:ty, $api_version:expr, $kind:expr, $plural:expr, $cluster_scoped:expr) => {
        impl $crate::Resource for $type {
            const KIND: $crate::Kind = $crate::Kind {
                api_version: $api_version,
                kind: $kind,
                plural: $plural,
                cluster_scoped: $cluster_scoped,
            };

            fn meta(&self) -> ::std::borrow::Cow<'_, $crate::Metadata> {
                ::std::borrow::Cow::Borrowed(&self.metadata)
            }
        }
    };
}

/// Names one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectRef {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Absent for a cluster-scoped kind.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl ObjectRef {
    /// The namespace is dropped if the kind is cluster-scoped.
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        let namespaced = !kind.cluster_scoped && !namespace.is_empty();
        Self {
            api_version: kind.api_version.into(),
            kind: kind.kind.into(),
            namespace: namespaced.then(|| namespace.into()),
            name: name.into(),
        }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}
