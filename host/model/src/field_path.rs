//! A path into an object, as a manifest writes it: `spec.volumes[].configMap.name`.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;
use std::{fmt, str::FromStr};

const MAX_BYTES: usize = 512;

/// A list on the way stands for each of its items.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FieldPath {
    text: String,
    names: Vec<SmolStr>,
}

impl FieldPath {
    pub fn names(&self) -> &[SmolStr] {
        &self.names
    }

    /// Each string, number and boolean at this path, as text.
    pub fn values_in(&self, object: &Value) -> Vec<SmolStr> {
        let mut found = Vec::new();
        collect(object, &self.names, &mut found);
        found
    }
}

fn collect(value: &Value, names: &[SmolStr], found: &mut Vec<SmolStr>) {
    match (value, names) {
        (Value::Array(items), _) => items.iter().for_each(|item| collect(item, names, found)),
        (Value::Object(_), [name, rest @ ..]) => collect(&value[name.as_str()], rest, found),
        (Value::String(text), []) => found.push(text.into()),
        (Value::Number(_) | Value::Bool(_), []) => found.push(value.to_string().into()),
        _ => {}
    }
}

/// The name at the start of `text`, and what follows it.
fn first_name(text: &str) -> Option<(SmolStr, &str)> {
    for (open, close) in [("[\"", "\"]"), ("['", "']")] {
        if let Some(quoted) = text.strip_prefix(open) {
            return quoted.split_once(close).map(|(name, rest)| (name.into(), rest));
        }
    }
    let text = text.strip_prefix('.')?;
    let is_end = |(at, _): &(usize, &str)| !text[..*at].ends_with('\\');
    let end = text.match_indices(['.', '[']).find(is_end).map_or(text.len(), |(at, _)| at);
    let name = text[..end].replace("\\.", ".");
    let is_plain = |it: char| it.is_alphanumeric() || "-_./$@:".contains(it);
    (!name.is_empty() && name.chars().all(is_plain)).then(|| (name.into(), &text[end..]))
}

impl FromStr for FieldPath {
    type Err = String;

    /// It also takes kubectl's spellings: a leading dot, `[*]`, and `\.` within a name.
    fn from_str(text: &str) -> Result<Self, String> {
        let fault = |advice: &str| format!("{text:?} is not a field path: {advice}");
        if text.len() > MAX_BYTES {
            return Err(format!("a field path has at most {MAX_BYTES} characters"));
        }
        let dotted = format!(".{}", text.strip_prefix('.').unwrap_or(text));
        let (mut rest, mut names) = (dotted.as_str(), Vec::new());
        while !rest.is_empty() {
            if let Some(after) = rest.strip_prefix("[]").or_else(|| rest.strip_prefix("[*]")) {
                rest = after;
                continue;
            }
            let (name, after) = first_name(rest).ok_or_else(|| {
                fault(
                    "join names with dots, and write [] for every item of a list, as in \
                     spec.volumes[].configMap.name",
                )
            })?;
            names.push(name);
            rest = after;
        }
        let is_flat_map =
            |it: &[SmolStr]| it[0] == "metadata" && (it[1] == "labels" || it[1] == "annotations");
        if names.windows(4).any(is_flat_map) {
            return Err(fault(
                "quote a key that has dots, as in metadata.annotations[\"example.com/name\"]",
            ));
        }
        Ok(Self { text: text.into(), names })
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TryFrom<String> for FieldPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<FieldPath> for String {
    fn from(path: FieldPath) -> Self {
        path.text
    }
}
