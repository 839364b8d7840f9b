//! A metric that a plugin reports about its primary.

use crate::Refusal;
use crate::refusal::refuse;
use crate::text::clip;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MAX_NAME: usize = 100;
const MAX_LABELS: usize = 10;
/// Room for an object's name.
const MAX_LABEL_VALUE: usize = 253;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gauge {
    pub name: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

impl Gauge {
    /// Before each name, so that no plugin can pass its series off as another program's.
    pub const PREFIX: &str = "windlass_custom_";
    /// The labels that the host adds.
    pub const HOST_LABELS: [&str; 4] = ["plugin", "kind", "namespace", "name"];
    pub const MAX_IN_PLAN: usize = 1000;

    pub fn size(&self) -> usize {
        let labels = self.labels.iter().map(|(name, value)| name.len() + value.len());
        self.name.len() + labels.sum::<usize>()
    }

    /// Puts them in order, with one for each series.
    pub(crate) fn keep_last_of_each(gauges: &mut Vec<Self>) {
        gauges.reverse();
        gauges.sort_by(|a, b| (&a.name, &a.labels).cmp(&(&b.name, &b.labels)));
        gauges.dedup_by(|a, b| a.name == b.name && a.labels == b.labels);
    }

    pub(crate) fn checked(mut self) -> Result<Self, Refusal> {
        let is_name = |name: &str| {
            name.len() <= MAX_NAME
                && name.starts_with(|it: char| it.is_ascii_alphabetic())
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        if let Some(name) = self.labels.keys().chain([&self.name]).find(|name| !is_name(name)) {
            refuse!(
                "{:?} cannot name a metric or a label; use at most {MAX_NAME} letters, digits and \
                 underscores, starting with a letter",
                clip(name, MAX_NAME)
            );
        }
        if let Some(taken) = Self::HOST_LABELS.iter().find(|it| self.labels.contains_key(**it)) {
            refuse!("the host sets the label {taken} itself; call yours something else");
        }
        if self.labels.len() > MAX_LABELS {
            refuse!("gauge {} has more than {MAX_LABELS} labels; give it fewer", self.name);
        }
        if let Some((name, _)) = self.labels.iter().find(|(_, it)| it.len() > MAX_LABEL_VALUE) {
            refuse!("the label {name} is longer than {MAX_LABEL_VALUE} bytes; shorten it");
        }
        if !self.value.is_finite() {
            refuse!("gauge {} is not a finite number; leave it out instead", self.name);
        }
        // Prometheus takes an empty label for an absent one.
        self.labels.retain(|_, value| !value.is_empty());
        Ok(self)
    }
}

/// Such as `pods{phase="Running"} 3`.
impl std::fmt::Display for Gauge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let labels = self.labels.iter().map(|(name, value)| format!("{name}={value:?}"));
        match Vec::from_iter(labels).join(",") {
            labels if labels.is_empty() => write!(f, "{} {}", self.name, self.value),
            labels => write!(f, "{}{{{labels}}} {}", self.name, self.value),
        }
    }
}
