//! JSON syntax. A YAML parser would refuse some of it: long keys, and one value after another as
//! `jq` prints them.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};
use windlass_model::Members;

use crate::tree::{Entries, MAX_DEPTH, Position, Rules, Tree, too_deep};
use crate::{Error, scalar};

/// The text of each value, if `text` is a sequence of JSON values.
pub(super) fn values(text: &str) -> Result<Vec<&RawValue>, Error> {
    let values: Result<_, _> = Deserializer::from_str(text).into_iter().collect();
    values.map_err(|error| invalid(error.line(), &error))
}

/// Whether a word starts as a comment of JavaScript's does.
pub(super) fn has_comment(text: &str) -> bool {
    let mut words = text.split([' ', '\t', '\n', ',', '{', '[']);
    words.any(|word| word.starts_with("//") || word.starts_with("/*"))
}

fn invalid(line: usize, error: &serde_json::Error) -> Error {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let advice = if error.is_eof() {
        "the file is cut short, or a bracket is missing"
    } else {
        "JSON has no comments, trailing commas, single quotes or NaN"
    };
    Error::at(line, format!("not valid JSON: {cause}; {advice}"))
}

/// Reads the [`values`] of `text`.
pub(super) fn read(text: &str, values: Vec<&RawValue>, rules: Rules) -> Result<Vec<Tree>, Error> {
    let mut reader = Reader { text, rules, position: Position { line: 1, column: 0 } };
    values.into_iter().map(|value| reader.tree(value, 0)).collect()
}

struct Reader<'a> {
    text: &'a str,
    rules: Rules,
    /// Of the last value. Its column is its offset in `text`.
    position: Position,
}

impl Reader<'_> {
    /// Each raw value is a slice of `text`, which is how its line is known.
    fn tree(&mut self, raw: &RawValue, depth: usize) -> Result<Tree, Error> {
        let offset = raw.get().as_ptr().addr() - self.text.as_ptr().addr();
        let line =
            self.position.line + self.text[self.position.column..offset].matches('\n').count();
        let position = Position { line, column: offset };
        self.position = position;
        let invalid = |error| invalid(line, &error);
        match raw.get().as_bytes() {
            [b'[' | b'{', ..] if depth >= MAX_DEPTH => Err(too_deep(line)),
            [b'[', ..] => {
                let items = Vec::<&RawValue>::deserialize(raw).map_err(invalid)?;
                let items = items.into_iter().map(|item| self.tree(item, depth + 1));
                Ok(Tree::list(items.collect::<Result<_, _>>()?, position))
            }
            [b'{', ..] => {
                let mut entries = Entries::new();
                for (key, value) in Members::<&RawValue>::deserialize(raw).map_err(invalid)?.0 {
                    let (key, at) = self.rules.key(self.tree(key, depth)?, &entries)?;
                    entries.insert(key, self.tree(value, depth + 1)?.placed_at(at));
                }
                Ok(Tree::map(entries, position))
            }
            [b'"', ..] => self.rules.scalar(Value::deserialize(raw).map_err(invalid)?, position),
            _ => match scalar::plain(raw.get()).map_err(|cause| Error::at(line, cause))? {
                Value::String(_) => Err(Error::at(line, "this number is out of range")),
                value => Ok(Tree::leaf(value, position)),
            },
        }
    }
}
