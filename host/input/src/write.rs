//! Writes YAML that kubectl, and any other reader of YAML 1.1 or 1.2, reads back unchanged.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;
use serde_saphyr::{DoubleQuoted, Tagged};

use crate::scalar::hides_syntax;

/// These keys lead their map, as they do when people write one.
const LEADING_KEYS: [&str; 4] = ["apiVersion", "kind", "metadata", "name"];

/// One document, ending in a newline.
pub fn to_yaml(value: &Value) -> String {
    // A folded line would no longer be found by `grep`, or shown whole by `diff`.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(&Written(value), options).expect("YAML holds any JSON")
}

/// Several documents, with `---` between them.
pub fn to_yaml_stream<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(to_yaml).collect::<Vec<_>>().join("---\n")
}

struct Written<'a>(&'a Value);

impl Serialize for Written<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => out.collect_seq(items.iter().map(Written)),
            Value::Object(map) => {
                let mut entries = Vec::from_iter(map);
                entries.sort_by_key(|(key, _)| {
                    LEADING_KEYS.iter().position(|it| it == key).unwrap_or(LEADING_KEYS.len())
                });
                let mut out = out.serialize_map(Some(entries.len()))?;
                for (key, value) in entries {
                    if hides_syntax(key) {
                        // The library heeds `DoubleQuoted` on a key only if that key has a tag.
                        let tag = Some("tag:yaml.org,2002:str".into());
                        out.serialize_entry(&Tagged(DoubleQuoted(key), tag), &Written(value))?;
                    } else {
                        out.serialize_entry(key, &Written(value))?;
                    }
                }
                out.end()
            }
            Value::String(text) if wants_quotes(text) => DoubleQuoted(text).serialize(out),
            other => other.serialize(out),
        }
    }
}

/// More than the library quotes, so that punctuation never looks like syntax, in a diff either.
fn wants_quotes(text: &str) -> bool {
    if text.contains('\n') {
        // kubectl refuses a block that starts with a tab.
        return text.starts_with(char::is_whitespace) || hides_syntax(text);
    }
    let is_numeric = text.starts_with(|first: char| first.is_ascii_digit())
        && (text.contains(':')
            || text.starts_with("0x")
            || text.chars().all(|it| "0123456789-+._eE".contains(it)));
    is_numeric
        || !text.starts_with(|first: char| first.is_alphanumeric() || "/_".contains(first))
        || !text.chars().all(|it| it.is_alphanumeric() || " -_./:=+@,;()'`".contains(it))
}
