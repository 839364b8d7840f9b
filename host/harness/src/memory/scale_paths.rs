//! Where a kind that can be scaled keeps its replicas.

use serde_json::{Value, json};

/// Each is as a CRD writes it: `.spec.replicas`.
pub(super) struct ScalePaths {
    pub wanted: String,
    pub observed: String,
}

impl ScalePaths {
    pub fn built_in() -> Self {
        Self { wanted: ".spec.replicas".into(), observed: ".status.replicas".into() }
    }

    /// Those of an entry in a CRD's `spec.versions`, if it has the subresource.
    pub fn of_version(version: &Value) -> Option<Self> {
        let path = |name: &str| version["subresources"]["scale"][name].as_str().map(str::to_owned);
        Some(Self {
            wanted: path("specReplicasPath")?,
            observed: path("statusReplicasPath").unwrap_or_default(),
        })
    }

    /// The merge patch that asks for this many.
    pub fn patch(&self, replicas: i64) -> Value {
        let names = self.wanted.rsplit('.').filter(|name| !name.is_empty());
        names.fold(replicas.into(), |inner: Value, name| json!({ name: inner }))
    }
}
