//! Values with their positions, and the rules that hold in either syntax.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{Error, scalar};

/// The deepest nesting. Large CRDs reach about 50, and `serde_json` stops at 128.
pub const MAX_DEPTH: usize = 120;

/// A line, and anything that grows along it, so that positions sort in file order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub line: usize,
    pub column: usize,
}

/// Where a value and its parts were written. An entry of a map is where its key is.
#[derive(Debug, Clone)]
pub(super) struct Layout {
    pub position: Position,
    /// In the order in which the value holds its items or entries.
    pub parts: Vec<Layout>,
}

#[derive(Debug, Clone)]
pub(super) struct Tree {
    pub value: Value,
    pub layout: Layout,
}

pub(super) type Entries = BTreeMap<String, Tree>;

impl Tree {
    pub fn leaf(value: Value, position: Position) -> Self {
        Self { value, layout: Layout { position, parts: Vec::new() } }
    }

    pub fn list(items: Vec<Self>, position: Position) -> Self {
        let (values, parts) = items.into_iter().map(|item| (item.value, item.layout)).unzip();
        Self { value: Value::Array(values), layout: Layout { position, parts } }
    }

    pub fn map(entries: Entries, position: Position) -> Self {
        let split = |(key, entry): (_, Self)| ((key, entry.value), entry.layout);
        let (values, parts) = entries.into_iter().map(split).unzip();
        Self { value: Value::Object(values), layout: Layout { position, parts } }
    }

    pub fn placed_at(mut self, position: Position) -> Self {
        self.layout.position = position;
        self
    }

    /// None unless it is a map.
    pub fn into_entries(self) -> Option<Entries> {
        let Value::Object(map) = self.value else { return None };
        let parts = map.into_iter().zip(self.layout.parts);
        Some(parts.map(|((key, value), layout)| (key, Self { value, layout })).collect())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RepeatedKeys {
    Refused,
    LastCounts,
}

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub keys: RepeatedKeys,
    /// U+FFFD stands for bytes that were no text, which only a comment may hold.
    pub is_damaged: bool,
}

impl Rules {
    pub fn scalar(self, value: Value, position: Position) -> Result<Tree, Error> {
        if self.is_damaged && value.as_str().is_some_and(|text| text.contains('\u{fffd}')) {
            let message = "the text that starts here is not valid UTF-8; save the file as UTF-8";
            return Err(Error::at(position.line, message));
        }
        Ok(Tree::leaf(value, position))
    }

    /// The text and position of the key that follows `earlier` in its map.
    pub fn key(self, key: Tree, earlier: &Entries) -> Result<(String, Position), Error> {
        let position = key.layout.position;
        let name = scalar::key(key.value).map_err(|cause| Error::at(position.line, cause))?;
        match earlier.get(&name).filter(|_| self.keys == RepeatedKeys::Refused) {
            Some(first) => Err(Error::at(position.line, repeated(&name, first.layout.position))),
            None => Ok((name, position)),
        }
    }
}

fn repeated(key: &str, first: Position) -> String {
    let fix = match key {
        "apiVersion" | "kind" => "put a `---` line between objects",
        "true" | "false" => {
            "unquoted keys such as `y`, `on` and `no` are read as true or false, so put them in \
             quotes"
        }
        _ => "keep one of them",
    };
    format!("duplicate key `{}`, first set on line {}; {fix}", key.escape_debug(), first.line)
}

pub(super) fn too_deep(line: usize) -> Error {
    Error::at(
        line,
        format!("maps and lists are nested more than {MAX_DEPTH} deep, which is the limit"),
    )
}
