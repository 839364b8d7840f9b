//! Standard status conditions.

use serde::{Deserialize, Serialize};

use crate::Context;

/// The most that the standard condition schema allows. A longer message would fail the write.
const MAX_MESSAGE_CHARACTERS: usize = 32_768;

/// One entry of `status.conditions`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    /// Such as `Ready`.
    #[serde(rename = "type")]
    pub type_: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// One word in UpperCamelCase.
    pub reason: String,
    /// For people; may be empty.
    pub message: String,
    /// When `status` last changed. Text, so that another writer's time is passed on unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<String>,
    /// The generation of the primary that this describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl Condition {
    /// A condition that is `True` or `False`, for [`Context::set_condition`].
    pub fn new(type_: &str, holds: bool, reason: &str, message: impl Into<String>) -> Self {
        Self {
            type_: type_.into(),
            status: if holds { "True" } else { "False" }.into(),
            reason: reason.into(),
            message: message.into(),
            ..Self::default()
        }
    }

    /// A condition that is `Unknown`.
    pub fn unknown(type_: &str, reason: &str, message: impl Into<String>) -> Self {
        Self { status: "Unknown".into(), ..Self::new(type_, false, reason, message) }
    }

    /// The condition of this type.
    pub fn find<'a>(conditions: &'a [Self], type_: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.type_ == type_)
    }

    /// Whether the status is `True`.
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

impl Context<'_> {
    /// Puts a condition in the list in place of the one of its type, leaving the others alone.
    ///
    /// It gets the primary's generation, and keeps its transition time unless its status changes,
    /// so that an unchanged condition causes no write. Pass the list to `set_status` afterwards.
    pub fn set_condition(&self, conditions: &mut Vec<Condition>, mut condition: Condition) {
        if let Some((end, _)) = condition.message.char_indices().nth(MAX_MESSAGE_CHARACTERS) {
            condition.message.truncate(end);
        }
        let previous = conditions.iter_mut().find(|other| other.type_ == condition.type_);
        let unchanged_since = previous
            .as_ref()
            .filter(|previous| previous.status == condition.status)
            .and_then(|previous| previous.last_transition_time.clone());
        condition.last_transition_time = unchanged_since.or_else(|| Some(self.now().to_string()));
        condition.observed_generation = (self.generation > 0).then_some(self.generation);
        match previous {
            Some(previous) => *previous = condition,
            None => conditions.push(condition),
        }
    }
}
