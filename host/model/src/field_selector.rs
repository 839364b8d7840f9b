//! Field selectors, as `kubectl --field-selector` takes them.

use crate::{FieldPath, Object};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{fmt, str::FromStr};

/// Fields that the server selects by under another name than the one in the object.
const ALIASES: [(&str, &str); 2] =
    [("status.successful", "status.succeeded"), ("source", "source.component")];

/// Requirements that must all be met. The empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FieldSelector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Requirement {
    field: String,
    path: FieldPath,
    equals: bool,
    value: String,
}

impl FieldSelector {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The fields that it names.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|requirement| requirement.field.as_str())
    }

    /// Where those are in an object.
    pub fn paths(&self) -> impl Iterator<Item = &FieldPath> {
        self.0.iter().map(|requirement| &requirement.path)
    }

    /// The value that it requires of a field, if it does.
    pub fn required(&self, field: &str) -> Option<&str> {
        self.0.iter().find(|it| it.equals && it.field == field).map(|it| it.value.as_str())
    }

    /// Whether no object can match both.
    pub fn excludes(&self, other: &Self) -> bool {
        let clash = |a: &Requirement, b: &Requirement| match (a.equals, b.equals) {
            (true, true) => a.value != b.value,
            (false, false) => false,
            _ => a.value == b.value,
        };
        self.0.iter().any(|a| other.0.iter().any(|b| a.field == b.field && clash(a, b)))
    }

    pub fn matches(&self, object: &Object) -> bool {
        self.is_empty() || self.matches_value(&object.value())
    }

    pub fn matches_value(&self, object: &Value) -> bool {
        self.0.iter().all(|Requirement { path, equals, value, .. }| {
            let is_equal = match path.values_in(object).first() {
                Some(found) => found == value,
                // The server compares the zero value of the field's type.
                None => ["", "false", "0"].contains(&value.as_str()),
            };
            is_equal == *equals
        })
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let (field, value) = term.split_once('=')?;
    let (field, equals, value) = match field.strip_suffix('!') {
        Some(field) => (field.trim(), false, value),
        None => (field.trim(), true, value.strip_prefix('=').unwrap_or(value)),
    };
    let alias = ALIASES.iter().find(|(name, _)| *name == field);
    let path = alias.map_or(field, |(_, path)| path).parse().ok()?;
    let is_plain = !field.starts_with('.') && !field.contains('[') && !value.contains(['=', '\\']);
    is_plain.then(|| Requirement { field: field.into(), path, equals, value: value.trim().into() })
}

impl FromStr for FieldSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = |term: &str| {
            requirement(term).ok_or_else(|| {
                format!(
                    "{term:?} is not a field requirement: write field=value or field!=value, as \
                     in status.phase!=Failed"
                )
            })
        };
        let terms = text.split(',').filter(|term| !term.trim().is_empty());
        terms.map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for FieldSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Requirement { field, equals, value, .. }) in self.0.iter().enumerate() {
            let (comma, not) = (if index == 0 { "" } else { "," }, if *equals { "" } else { "!" });
            write!(f, "{comma}{field}{not}={value}")?;
        }
        Ok(())
    }
}

impl TryFrom<String> for FieldSelector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<FieldSelector> for String {
    fn from(selector: FieldSelector) -> Self {
        selector.to_string()
    }
}
