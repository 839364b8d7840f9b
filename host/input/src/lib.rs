//! The one reader of the files that users write: objects, scenarios and `plugin.yaml`.
//!
//! Bytes become [`Document`]s: JSON values that remember the line of every part. YAML is read as
//! kubectl reads it, so `yes` is true and `010` is 8. Where kubectl would guess (a repeated key, a
//! number that it would round), the file is refused instead.

pub mod config;
mod decode;
mod dialect;
mod document;
pub mod files;
mod json;
mod objects;
mod scalar;
mod text;
mod tree;
mod write;
mod yaml;

use std::fmt;

use serde::de::DeserializeOwned;

pub use document::{Document, Node};
use tree::RepeatedKeys;
pub use write::{to_yaml, to_yaml_stream};

/// The largest file. Every object of a big cluster, as YAML, comes to about half of this.
pub const MAX_BYTES: usize = 256 << 20;
/// The deepest nesting. Large CRDs reach about 50, and `serde_json` stops at 128.
pub const MAX_DEPTH: usize = 120;
/// How many values the anchors and aliases of one file may copy, in all.
pub const MAX_ALIASED_VALUES: usize = 250_000;
/// How much text the anchors and aliases of one file may copy, in all.
pub const MAX_ALIASED_BYTES: usize = 16 << 20;

/// What is wrong with a file, and where.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub file: String,
    /// Counted from 1. Absent when the fault is in the file as a whole.
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

impl std::error::Error for Error {}

/// An [`Error`] that does not know its file yet.
#[derive(Debug)]
struct Problem {
    line: Option<usize>,
    message: String,
}

impl Problem {
    fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }

    fn in_file(self, file: &str) -> Error {
        Error { file: file.to_owned(), line: self.line, message: self.message }
    }
}

/// Reads every document of a YAML or JSON file, leaving out the empty ones.
pub fn documents(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Error> {
    read_documents(file, bytes, RepeatedKeys::Refused)
}

/// As [`documents`], for a file of kubectl's or Docker's own, where the last of a repeated key counts.
pub fn tool_settings(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Error> {
    read_documents(file, bytes, RepeatedKeys::LastCounts)
}

fn read_documents(file: &str, bytes: &[u8], keys: RepeatedKeys) -> Result<Vec<Document>, Error> {
    let trees = read_trees(file, bytes, keys).map_err(|problem| problem.in_file(file))?;
    let name = std::sync::Arc::<str>::from(file);
    Ok(trees
        .into_iter()
        .filter(|tree| !tree.value.is_null())
        .map(|tree| Document::new(name.clone(), tree))
        .collect())
}

fn read_trees(file: &str, bytes: &[u8], keys: RepeatedKeys) -> Result<Vec<tree::Tree>, Problem> {
    let text::Text { content: text, is_damaged } = text::decode(bytes)?;
    let rules = tree::Rules { keys, is_damaged };
    if text.trim_start().starts_with(['{', '[']) {
        match json::check(&text) {
            Ok(()) => return json::read(&text, rules),
            // kubectl tries YAML next, which allows a trailing comma, but takes a comment for text.
            Err(problem) if file.to_ascii_lowercase().ends_with(".json") => {
                let trees = (!json::has_comment(&text)).then(|| yaml::read(&text, rules).ok());
                return trees.flatten().ok_or(problem);
            }
            Err(_) => {}
        }
    }
    yaml::read(&text, rules)
}

/// Reads a file that holds one document. An empty file is an empty map.
pub fn document(file: &str, bytes: &[u8]) -> Result<Document, Error> {
    let mut all = documents(file, bytes)?.into_iter();
    let first = all.next();
    if let Some(second) = all.next() {
        let message = "a second document starts here, but this file holds only one; remove the \
                       `---` above it";
        return Err(second.root().error(message));
    }
    Ok(first.unwrap_or_else(|| Document::new(file.into(), tree::Tree::empty_map())))
}

/// Reads a file that holds one document of type `T`. An empty file is an empty map.
pub fn parse<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T, Error> {
    document(file, bytes)?.root().decode()
}

/// Reads a file of Kubernetes objects, with lists unpacked. See [`Node::objects`].
pub fn objects(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Error> {
    let mut found = Vec::new();
    for document in documents(file, bytes)? {
        found.extend(document.root().objects()?);
    }
    Ok(found)
}

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Longer than any real key, and it keeps the quadratic comparison cheap.
    const LONGEST: usize = 256;
    if word.len() > LONGEST {
        return None;
    }
    let fold = |text: &str| text.to_lowercase().replace(['_', '-', ' '], "");
    let word = fold(word);
    candidates
        .into_iter()
        .filter_map(|candidate| {
            let folded = fold(candidate);
            let distance = strsim::damerau_levenshtein(&word, &folded);
            let shortened = word.len().min(folded.len()) >= 4
                && (folded.starts_with(&word) || word.starts_with(&folded));
            (distance <= (word.len().max(folded.len()) / 3).max(1) || shortened)
                .then_some((distance, candidate))
        })
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Says that `word` is not a valid `noun`, and which one was probably meant.
fn unknown(noun: &str, word: &str, valid: &[&str]) -> String {
    let word_shown = word.escape_debug();
    match nearest(word, valid.iter().copied()) {
        Some(meant) => format!("unknown {noun} `{word_shown}`; did you mean `{meant}`?"),
        None if valid.is_empty() => format!("unknown {noun} `{word_shown}`"),
        None => {
            format!("unknown {noun} `{word_shown}`; the valid {noun}s are `{}`", valid.join("`, `"))
        }
    }
}
