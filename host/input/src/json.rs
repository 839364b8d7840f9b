//! JSON syntax. A YAML parser would refuse some of it: long keys, and one value after another as
//! `jq` prints them.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::tree::{Builder, NO_ANCHOR, Position, Rules, Tree};
use super::{Problem, scalar};

/// Checks that `text` is a sequence of JSON values.
pub(super) fn check(text: &str) -> Result<(), Problem> {
    serde_json::Deserializer::from_str(text)
        .into_iter::<IgnoredAny>()
        .try_for_each(|value| value.map(drop))
        .map_err(|error| invalid(error.line(), &error))
}

/// Whether a word starts as a comment of JavaScript's does.
pub(super) fn has_comment(text: &str) -> bool {
    let mut words = text.split([' ', '\t', '\n', ',', '{', '[']);
    words.any(|word| word.starts_with("//") || word.starts_with("/*"))
}

fn invalid(line: usize, error: &serde_json::Error) -> Problem {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let advice = if error.is_eof() {
        "the file is cut short, or a bracket is missing"
    } else {
        "JSON has no comments, trailing commas, single quotes or NaN"
    };
    Problem::at(line, format!("not valid JSON: {cause}; {advice}"))
}

/// Reads text that has passed [`check`], which is why commas and colons need no attention.
pub(super) fn read(text: &str, rules: Rules) -> Result<Vec<Tree>, Problem> {
    let mut builder = Builder::new(rules);
    let (mut offset, mut line) = (0, 1);
    while let Some(byte) = text.as_bytes().get(offset) {
        let position = Position { line, column: offset };
        let mut length = 1;
        match byte {
            b'\n' => line += 1,
            b' ' | b'\t' | b',' | b':' => {}
            b'{' => builder.open_map(position, NO_ANCHOR)?,
            b'[' => builder.open_list(position, NO_ANCHOR)?,
            b'}' | b']' => builder.close()?,
            b'"' => {
                let mut strings =
                    serde_json::Deserializer::from_str(&text[offset..]).into_iter::<Value>();
                let string = strings.next().transpose().map_err(|error| invalid(line, &error))?;
                length = strings.byte_offset();
                builder.scalar(string.unwrap_or_default(), position, NO_ANCHOR)?;
            }
            _ => {
                let rest = &text[offset..];
                length = rest
                    .find([' ', '\t', '\n', ',', ':', '"', '{', '}', '[', ']'])
                    .unwrap_or(rest.len());
                let value = match scalar::plain(&rest[..length]) {
                    Ok(Value::String(_)) => Err("this number is out of range".into()),
                    other => other,
                };
                builder.scalar(
                    value.map_err(|cause| Problem::at(line, cause))?,
                    position,
                    NO_ANCHOR,
                )?;
            }
        }
        offset += length;
    }
    Ok(builder.finish())
}
