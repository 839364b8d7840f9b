//! How far a staged version has got. `kubectl explain` shows the doc comments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ObjectNote;

/// The reason of a manual stage that has had its time.
pub const NEEDS_PROMOTION: &str = "NeedsPromotion";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StageStatus {
    /// Which of `rollout.stages` is under way, counted from 1.
    pub number: usize,
    /// How many there are.
    pub of: usize,
    /// When it began.
    pub since: String,
    /// When its time is up. Absent until the version has reconciled each of its primaries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ends: Option<String>,
    /// Whether it then lasts until it is promoted.
    pub manual: bool,
    /// The primaries that the new version reconciles.
    pub staged: GroupHealth,
    /// Those that the active version still reconciles.
    pub control: GroupHealth,
    /// The first objects that were healthy before the new version wrote, and are not now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unhealthy: Vec<ObjectNote>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GroupHealth {
    pub primaries: usize,
    /// Those of them that, with their children, had something healthy when the stage began.
    pub watched: usize,
    /// Those of which something that was healthy then is not now.
    pub worse: usize,
}
