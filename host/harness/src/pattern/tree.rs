//! A parsed pattern.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::Value;

/// Values remembered by `$capture`, by name.
pub type Captures = BTreeMap<String, Value>;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub line: usize,
    /// As the author wrote it, for messages.
    pub(super) written: Value,
    pub(super) test: Test,
}

#[derive(Clone, Debug)]
pub(super) enum Test {
    Absent,
    Present,
    Equal(Value),
    Fields {
        fields: Vec<(String, Pattern)>,
        no_others: bool,
    },
    /// Each pattern has an item of its own.
    Items {
        items: Vec<Pattern>,
        no_others: bool,
    },
    Ordered(Vec<Pattern>),
    Length(u64),
    All(Vec<Pattern>),
    Not(Box<Pattern>),
    Contains(Vec<Pattern>),
    Matches(Regex),
    Base64(Box<Pattern>),
    Json(Box<Pattern>),
    Sha256(String),
    Capture(String),
    Same(String),
}

impl Pattern {
    pub fn written(&self) -> &Value {
        &self.written
    }

    /// The names that this pattern captures.
    pub fn captures(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.visit(&mut |pattern| {
            if let Test::Capture(name) = &pattern.test {
                names.push(name.as_str());
            }
        });
        names
    }

    /// The captured names that this pattern compares with, each with its line.
    pub fn recalls(&self) -> Vec<(&str, usize)> {
        let mut names = Vec::new();
        self.visit(&mut |pattern| {
            if let Test::Same(name) = &pattern.test {
                names.push((name.as_str(), pattern.line));
            }
        });
        names
    }

    fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Pattern)) {
        visitor(self);
        match &self.test {
            Test::Fields { fields, .. } => {
                fields.iter().for_each(|(_, field)| field.visit(visitor))
            }
            Test::Items { items, .. }
            | Test::Ordered(items)
            | Test::All(items)
            | Test::Contains(items) => {
                items.iter().for_each(|item| item.visit(visitor));
            }
            Test::Not(inner) | Test::Base64(inner) | Test::Json(inner) => inner.visit(visitor),
            _ => {}
        }
    }
}

/// Longest value quoted in a message: about two lines of a terminal.
const MAX_QUOTED: usize = 200;

pub(super) fn quote(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("{}… ({} bytes)", &text[..end], text.len()),
        None => text,
    }
}
