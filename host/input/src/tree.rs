//! Assembles values and their positions from the events of either syntax.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value};
use smol_str::SmolStr;

use super::{MAX_ALIASED_BYTES, MAX_ALIASED_VALUES, MAX_DEPTH, Problem, scalar};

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
    /// A map's entries sorted by key, or a list's items with empty keys.
    pub parts: Box<[(SmolStr, Layout)]>,
}

#[derive(Debug, Clone)]
pub(super) struct Tree {
    pub value: Value,
    pub layout: Layout,
}

impl Tree {
    fn leaf(value: Value, position: Position) -> Self {
        Self { value, layout: Layout { position, parts: Box::default() } }
    }

    pub fn empty_map() -> Self {
        Self::leaf(Map::new().into(), Position { line: 1, column: 0 })
    }
}

/// Anchors are numbered from 1.
pub(super) const NO_ANCHOR: usize = 0;

enum Key {
    Named(String, Position),
    Merge(Position),
}

enum Collection {
    List(Vec<Tree>),
    Map { written: BTreeMap<String, Tree>, merged: BTreeMap<String, Tree>, key: Option<Key> },
}

struct Open {
    collection: Collection,
    position: Position,
    anchor: usize,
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

pub(super) struct Builder {
    rules: Rules,
    documents: Vec<Tree>,
    open: Vec<Open>,
    anchors: HashMap<usize, Tree>,
    copied: Copied,
}

impl Builder {
    pub fn new(rules: Rules) -> Self {
        let (documents, open, anchors, copied) = Default::default();
        Self { rules, documents, open, anchors, copied }
    }

    pub fn finish(self) -> Vec<Tree> {
        self.documents
    }

    pub fn expects_key(&self) -> bool {
        matches!(self.open.last(), Some(Open { collection: Collection::Map { key: None, .. }, .. }))
    }

    pub fn scalar(
        &mut self,
        value: Value,
        position: Position,
        anchor: usize,
    ) -> Result<(), Problem> {
        if self.rules.is_damaged && value.as_str().is_some_and(|text| text.contains('\u{fffd}')) {
            let message = "the text that starts here is not valid UTF-8; save the file as UTF-8";
            return Err(Problem::at(position.line, message));
        }
        self.add(Tree::leaf(value, position), anchor)
    }

    /// The key `<<`, whose value is a map, or a list of maps, to take entries from.
    pub fn merge_key(&mut self, position: Position) {
        if let Some(Open { collection: Collection::Map { key, .. }, .. }) = self.open.last_mut() {
            *key = Some(Key::Merge(position));
        }
    }

    pub fn open_list(&mut self, position: Position, anchor: usize) -> Result<(), Problem> {
        self.begin(Collection::List(Vec::new()), position, anchor)
    }

    pub fn open_map(&mut self, position: Position, anchor: usize) -> Result<(), Problem> {
        let map = Collection::Map { written: BTreeMap::new(), merged: BTreeMap::new(), key: None };
        self.begin(map, position, anchor)
    }

    fn begin(
        &mut self,
        collection: Collection,
        position: Position,
        anchor: usize,
    ) -> Result<(), Problem> {
        if self.open.len() >= MAX_DEPTH {
            return Err(too_deep(position.line));
        }
        self.open.push(Open { collection, position, anchor });
        Ok(())
    }

    pub fn close(&mut self) -> Result<(), Problem> {
        let Some(Open { collection, position, anchor }) = self.open.pop() else {
            return Ok(());
        };
        let (value, parts) = match collection {
            Collection::List(items) => {
                let split = |item: Tree| (item.value, (SmolStr::default(), item.layout));
                let (values, parts): (Vec<_>, Vec<_>) = items.into_iter().map(split).unzip();
                (Value::Array(values), parts)
            }
            Collection::Map { mut written, merged, .. } => {
                for (key, entry) in merged {
                    written.entry(key).or_insert(entry);
                }
                let split = |(key, entry): (String, Tree)| {
                    let part = (SmolStr::new(&key), entry.layout);
                    ((key, entry.value), part)
                };
                let (values, parts): (Map<_, _>, Vec<_>) = written.into_iter().map(split).unzip();
                (Value::Object(values), parts)
            }
        };
        self.add(Tree { value, layout: Layout { position, parts: parts.into() } }, anchor)
    }

    pub fn alias(&mut self, anchor: usize, position: Position) -> Result<(), Problem> {
        let Some(target) = self.anchors.get(&anchor) else {
            return Err(Problem::at(
                position.line,
                "this alias is inside the value that it refers to",
            ));
        };
        self.copied.count(&target.value, self.open.len(), position.line)?;
        let mut copy = target.clone();
        copy.layout.position = position;
        self.add(copy, NO_ANCHOR)
    }

    fn add(&mut self, mut tree: Tree, anchor: usize) -> Result<(), Problem> {
        let position = tree.layout.position;
        if anchor != NO_ANCHOR {
            self.copied.count(&tree.value, self.open.len(), position.line)?;
            self.anchors.insert(anchor, tree.clone());
        }
        match self.open.last_mut().map(|open| &mut open.collection) {
            None => self.documents.push(tree),
            Some(Collection::List(items)) => items.push(tree),
            Some(Collection::Map { written, merged, key }) => match key.take() {
                None => {
                    let name = scalar::key(tree.value)
                        .map_err(|cause| Problem::at(position.line, cause))?;
                    if let Some(first) = written.get(&name)
                        && self.rules.keys == RepeatedKeys::Refused
                    {
                        return Err(repeated(&name, first.layout.position, position));
                    }
                    *key = Some(Key::Named(name, position));
                }
                Some(Key::Named(name, position)) => {
                    tree.layout.position = position;
                    written.insert(name, tree);
                }
                Some(Key::Merge(position)) => {
                    let entries = entries_to_merge(tree, position)?;
                    refuse_merge_over(written, &entries, position)?;
                    merged.extend(entries);
                }
            },
        }
        Ok(())
    }
}

/// Of a list of maps, the first that has a key gives its value.
fn entries_to_merge(source: Tree, position: Position) -> Result<BTreeMap<String, Tree>, Problem> {
    let maps = match source.value {
        Value::Array(items) => {
            items.into_iter().zip(source.layout.parts.into_iter().map(|part| part.1)).collect()
        }
        single => vec![(single, source.layout)],
    };
    let mut entries = BTreeMap::new();
    for (map, layout) in maps {
        let Value::Object(mut map) = map else {
            return Err(Problem::at(
                position.line,
                "`<<` merges a map or a list of maps, as in `<<: *defaults`",
            ));
        };
        for (key, layout) in layout.parts {
            let value = map.remove(key.as_str()).unwrap_or_default();
            entries.entry(key.into()).or_insert(Tree { value, layout });
        }
    }
    Ok(entries)
}

/// kubectl lets `<<` overwrite the keys above it, and the YAML standard says the opposite.
fn refuse_merge_over(
    written: &BTreeMap<String, Tree>,
    entries: &BTreeMap<String, Tree>,
    position: Position,
) -> Result<(), Problem> {
    let differs = |(key, entry): &(&String, &Tree)| {
        written.get(*key).is_some_and(|own| own.value != entry.value)
    };
    match entries.iter().find(differs) {
        None => Ok(()),
        Some((key, _)) => Err(Problem::at(
            position.line,
            format!(
                "`<<` brings in `{}`, which is also set above it, and tools disagree on which \
                 wins; move `<<` to the top of the map",
                key.escape_debug()
            ),
        )),
    }
}

fn repeated(key: &str, first: Position, second: Position) -> Problem {
    let fix = match key {
        "apiVersion" | "kind" => "put a `---` line between objects",
        "true" | "false" => {
            "unquoted keys such as `y`, `on` and `no` are read as true or false, so put them in \
             quotes"
        }
        _ => "keep one of them",
    };
    let key = key.escape_debug();
    Problem::at(
        second.line,
        format!("duplicate key `{key}`, first set on line {}; {fix}", first.line),
    )
}

pub(super) fn too_deep(line: usize) -> Problem {
    Problem::at(
        line,
        format!("maps and lists are nested more than {MAX_DEPTH} deep, which is the limit"),
    )
}

/// What anchors and aliases have copied so far. It is counted before each copy is made.
#[derive(Default)]
struct Copied {
    values: usize,
    bytes: usize,
}

impl Copied {
    fn count(&mut self, value: &Value, depth: usize, line: usize) -> Result<(), Problem> {
        self.values += 1;
        match value {
            Value::Array(_) | Value::Object(_) if depth >= MAX_DEPTH => return Err(too_deep(line)),
            Value::Array(items) => {
                items.iter().try_for_each(|item| self.count(item, depth + 1, line))?
            }
            Value::Object(entries) => {
                for (key, entry) in entries {
                    self.bytes += key.len();
                    self.count(entry, depth + 1, line)?;
                }
            }
            Value::String(text) => self.bytes += text.len(),
            _ => {}
        }
        if self.values > MAX_ALIASED_VALUES || self.bytes > MAX_ALIASED_BYTES {
            let mebibytes = MAX_ALIASED_BYTES >> 20;
            let message = format!(
                "aliases expand to more than the limit of {MAX_ALIASED_VALUES} values or \
                 {mebibytes} MiB; use fewer, or split the file"
            );
            return Err(Problem::at(line, message));
        }
        Ok(())
    }
}
