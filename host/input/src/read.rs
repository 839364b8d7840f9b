//! From the bytes of a file to its documents.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::tree::{Entries, Position, RepeatedKeys, Rules, Tree};
use crate::{Document, Error, json, text, yaml};

/// Reads every document of a YAML or JSON file, leaving out the empty ones.
pub fn documents(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Error> {
    read_documents(file, bytes, RepeatedKeys::Refused)
}

/// As [`documents`], for a file of kubectl's or Docker's own, where the last of a repeated key counts.
pub fn tool_settings(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Error> {
    read_documents(file, bytes, RepeatedKeys::LastCounts)
}

fn read_documents(file: &str, bytes: &[u8], keys: RepeatedKeys) -> Result<Vec<Document>, Error> {
    let trees =
        read_trees(file, bytes, keys).map_err(|error| Error { file: file.into(), ..error })?;
    let name = Arc::<str>::from(file);
    let written = trees.into_iter().filter(|tree| !tree.value.is_null());
    Ok(written.map(|tree| Document { file: name.clone(), tree }).collect())
}

fn read_trees(file: &str, bytes: &[u8], keys: RepeatedKeys) -> Result<Vec<Tree>, Error> {
    let (text, is_damaged) = text::decode(bytes)?;
    let rules = Rules { keys, is_damaged };
    if text.trim_start().starts_with(['{', '[']) {
        match json::values(&text) {
            Ok(values) => return json::read(&text, values, rules),
            // kubectl tries YAML next, which allows a trailing comma, but takes a comment for text.
            Err(error) if file.to_ascii_lowercase().ends_with(".json") => {
                let trees = (!json::has_comment(&text)).then(|| yaml::read(&text, rules).ok());
                return trees.flatten().ok_or(error);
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
    let tree = Tree::map(Entries::new(), Position { line: 1, column: 0 });
    Ok(first.unwrap_or_else(|| Document { file: file.into(), tree }))
}

/// The same for a file with a limit of its own. `advice` says how to get under it.
pub(crate) fn document_within(
    file: &str,
    bytes: &[u8],
    limit: usize,
    advice: &str,
) -> Result<Document, Error> {
    if bytes.len() > limit {
        let (size, limit) = (bytes.len().div_ceil(1024), limit >> 10);
        let message = format!("it has {size} KiB, over the limit of {limit} KiB; {advice}");
        return Err(Error::new(file, message));
    }
    document(file, bytes)
}

/// Reads a file that holds one document of type `T`. An empty file is an empty map.
pub fn parse<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T, Error> {
    document(file, bytes)?.root().decode()
}
