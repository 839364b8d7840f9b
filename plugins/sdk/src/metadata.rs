//! The part of an object that every kind has.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Resource, Timestamp};

/// The label with which the host marks a child. Its value is the plugin's name.
pub const MANAGED_BY_LABEL: &str = "windlass.dev/managed-by";

/// The annotation with which a person offers an object for adoption, by setting it to `true`.
pub const ADOPT_ANNOTATION: &str = "windlass.dev/adopt";

/// The annotation with which the host names the primary of a tracked or retained child. Anyone can
/// copy it, so ask [`Context::owns`](crate::Context::owns) whose child an object is.
pub const OWNER_ANNOTATION: &str = "windlass.dev/owner";

/// Labels, annotations, or a ConfigMap's data.
pub type StringMap = BTreeMap<String, String>;

/// An object's `metadata`. The fields that the server sets are read but never written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    /// Empty only when creating an object with `generate_name`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// A prefix from which the server makes up a name on `create`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub generate_name: String,
    /// Empty for a cluster-scoped kind.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The labels.
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    pub labels: StringMap,
    /// The annotations.
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    pub annotations: StringMap,
    /// The host adds the primary to those of an applied child.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owner_references: Vec<OwnerReference>,
    /// The finalizers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    /// Tells the object from an earlier one of the same name.
    #[serde(skip_serializing)]
    pub uid: String,
    /// Counts changes to the spec; 0 for kinds that do not count them.
    #[serde(skip_serializing)]
    pub generation: i64,
    /// When the object was created.
    #[serde(skip_serializing)]
    pub creation_timestamp: Option<Timestamp>,
    /// Set once the object is being deleted.
    #[serde(skip_serializing)]
    pub deletion_timestamp: Option<Timestamp>,
}

impl Metadata {
    /// Metadata for an object to write. Leave `namespace` empty for a cluster-scoped kind.
    pub fn new(namespace: &str, name: impl Into<String>) -> Self {
        Self { name: name.into(), namespace: namespace.into(), ..Self::default() }
    }

    /// Adds a label.
    #[must_use]
    pub fn with_label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Adds an annotation.
    #[must_use]
    pub fn with_annotation(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.annotations.insert(key.into(), value.into());
        self
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// Whether the object is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// Whether the object holds this finalizer.
    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|held| held == finalizer)
    }

    /// Whether the object with this uid is among the owners.
    pub fn is_owned_by(&self, uid: &str) -> bool {
        self.owner_references.iter().any(|owner| owner.uid == uid)
    }

    /// Whether the host would adopt the object: a person offered it, and it has no controller.
    pub fn is_adoptable(&self) -> bool {
        self.annotation(ADOPT_ANNOTATION) == Some("true")
            && !self.owner_references.iter().any(|owner| owner.controller == Some(true))
    }
}

/// Points from an object to one whose deletion removes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    /// The owner's API version.
    pub api_version: String,
    /// The owner's kind.
    pub kind: String,
    /// The owner's name.
    pub name: String,
    /// The owner's uid.
    pub uid: String,
    /// Whether the owner manages the object. At most one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    /// Whether a foreground deletion of the owner waits for the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
}

impl OwnerReference {
    /// A plain reference to `owner`, for an object made with `create`.
    pub fn to<T: Resource>(owner: &T) -> Self {
        let meta = owner.meta();
        Self {
            api_version: T::KIND.api_version.into(),
            kind: T::KIND.kind.into(),
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            ..Self::default()
        }
    }
}
