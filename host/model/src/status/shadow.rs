//! What a version did in its shadow. `kubectl explain` shows the doc comments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ObjectNote;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ShadowSummary {
    /// The digest of the version that it was compared with. Absent on a first install.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<String>,
    /// How many primaries it was called on.
    pub compared: usize,
    /// How many objects it would create, change or delete beyond what the old version would.
    pub changed: usize,
    /// How many of those it would delete.
    pub deleted: usize,
    /// How many primaries it fails on although the old version does not.
    pub broken: usize,
    /// The first of the changes, deletions first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<ObjectNote>,
    /// The first of the broken primaries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<ObjectNote>,
}
