//! Writes YAML that kubectl, and any other reader of YAML 1.1 or 1.2, reads back unchanged.

use std::fmt::Write as _;

use serde_json::{Map, Value};

use super::scalar;

/// These keys lead their map, as they do when people write one.
const LEADING_KEYS: [&str; 4] = ["apiVersion", "kind", "metadata", "name"];
/// YAML looks only this far for the colon after a key.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// One document, ending in a newline.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    match value {
        Value::String(text) => out = quoted(text) + "\n",
        _ => write_value(&mut out, value, 0),
    }
    out
}

/// Several documents, with `---` between them.
pub fn to_yaml_stream<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(to_yaml).collect::<Vec<_>>().join("---\n")
}

/// Writes from where the line stands now; further lines are indented by `indent`.
fn write_value(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(map) if !map.is_empty() => write_map(out, map, indent),
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                write_value(out, item, indent + 2);
            }
        }
        Value::String(text) if fits_block(text) => write_block(out, text, indent),
        Value::String(text) => *out += &(inline(text) + "\n"),
        other => *out += &(other.to_string() + "\n"),
    }
}

fn write_map(out: &mut String, map: &Map<String, Value>, indent: usize) {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_by_key(|(key, _)| {
        LEADING_KEYS.iter().position(|leading| leading == key).unwrap_or(LEADING_KEYS.len())
    });
    for (index, (key, value)) in entries.into_iter().enumerate() {
        pad(out, if index == 0 { 0 } else { indent });
        let key = inline(key);
        if key.len() > LONGEST_SIMPLE_KEY {
            let _ = writeln!(out, "? {key}");
            pad(out, indent);
        } else {
            out.push_str(&key);
        }
        let (own_line, inner) = match value {
            Value::Object(map) => (!map.is_empty(), indent + 2),
            Value::Array(items) => (!items.is_empty(), indent),
            _ => (false, indent + 2),
        };
        out.push_str(if own_line { ":\n" } else { ": " });
        pad(out, if own_line { inner } else { 0 });
        write_value(out, value, inner);
    }
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.chars().all(|character| matches!(character, '\n' | '\t') || is_printable(character))
        && text.lines().all(|line| !line.ends_with([' ', '\t']))
}

fn write_block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        pad(out, if line.is_empty() { 0 } else { indent });
        out.push_str(line);
        out.push('\n');
    }
}

fn inline(text: &str) -> String {
    if is_safe_unquoted(text) { text.to_owned() } else { quoted(text) }
}

fn is_safe_unquoted(text: &str) -> bool {
    // Other readers take such text for a date, a time of day or a number too large for ours.
    let numeric = text.starts_with(|first: char| first.is_ascii_digit())
        && (text.contains(':')
            || text.starts_with("0x")
            || text.chars().all(|character| "0123456789-+._eE".contains(character)));
    text.starts_with(|first: char| first.is_alphanumeric() || first == '/' || first == '_')
        && text
            .chars()
            .all(|character| character.is_alphanumeric() || " -_./:=+@,;()'`".contains(character))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !numeric
        && matches!(scalar::plain(text), Ok(Value::String(_)))
}

/// YAML 1.1 also breaks lines at U+2028 and U+2029.
fn is_printable(character: char) -> bool {
    !character.is_control()
        && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if is_printable(character) => out.push(character),
            _ => out += &format!("\\u{:04X}", u32::from(character)),
        }
    }
    out + "\""
}
