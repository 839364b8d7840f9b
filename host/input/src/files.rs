//! Finds and reads the files that a user names: single files, folders and standard input.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{self as input, Document, Error};

const STANDARD_INPUT: &str = "-";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// Files and folders that sit beside objects but hold none.
const NOT_OBJECTS: [&str; 5] =
    ["kustomization.yaml", "kustomization.yml", "plugin.yaml", "tsconfig.json", "node_modules"];
/// A file by which a folder shows that cargo, Python or another tool fills it.
const GENERATED_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// With any of these keys a map is meant as an object, even if the others are misspelt.
const OBJECT_KEYS: [&str; 3] = ["apiVersion", "kind", "metadata"];
pub const SCENARIOS: &str = "scenarios";

/// The name of `path` in messages.
pub fn name(path: &Path) -> String {
    if path == Path::new(STANDARD_INPUT) {
        "standard input".to_owned()
    } else {
        path.display().to_string()
    }
}

/// Reads a file, or standard input for `-`. It stops just past the size that [`input`] refuses.
pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let source: Box<dyn Read> = if path == Path::new(STANDARD_INPUT) {
        Box::new(io::stdin().lock())
    } else {
        Box::new(std::fs::File::open(path).map_err(|error| unreadable(path, &error))?)
    };
    let mut bytes = Vec::new();
    source
        .take(input::MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(path, &error))?;
    Ok(bytes)
}

/// The Kubernetes objects in these files and folders, in order. A file named twice is read once.
pub fn objects(paths: &[PathBuf]) -> Result<Vec<Document>, Error> {
    let mut seen = BTreeSet::new();
    let mut found = Vec::new();
    for path in paths {
        for file in expand(path)? {
            let documents = input::documents(&name(&file), &read(&file)?)?;
            // A folder may also hold schemas, scenarios and other tools' settings.
            let is_meant = file == *path || documents.iter().any(|it| is_objects(it.value()));
            if is_meant && seen.insert(identity(&file)) {
                for document in documents {
                    found.extend(document.root().objects()?);
                }
            }
        }
    }
    Ok(found)
}

fn is_objects(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_objects),
        other => OBJECT_KEYS.iter().any(|key| other.get(key).is_some()),
    }
}

pub fn holds_scenario(file: &Path) -> bool {
    let documents = read(file).and_then(|bytes| input::documents("", &bytes));
    let mut values = documents.iter().flatten().map(Document::value);
    values.any(|value| value.get("steps").is_some() && value.get("kind").is_none())
}

/// `path` itself, or for a folder the YAML and JSON files at any depth in it, sorted by name.
pub fn expand(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    walk(path, &mut BTreeSet::new(), &mut files)?;
    if files.is_empty() {
        let message = "this folder has no .yaml, .yml or .json files".to_owned();
        return Err(Error { file: name(path), line: None, message });
    }
    Ok(files)
}

fn walk(
    folder: &Path,
    visited: &mut BTreeSet<PathBuf>,
    files: &mut Vec<PathBuf>,
) -> Result<(), Error> {
    // Symbolic links may form a loop.
    if !visited.insert(identity(folder)) {
        return Ok(());
    }
    let listed =
        folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = listed.map_err(|error| unreadable(folder, &error))?;
    entries.sort();
    for entry in entries {
        let file_name = entry.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        // Hidden files are editors' locks and swap files, and macOS's `._` companions.
        if file_name.starts_with('.') || NOT_OBJECTS.contains(&file_name.as_str()) {
            continue;
        }
        if entry.is_dir() {
            if GENERATED_MARKS.iter().any(|mark| entry.join(mark).exists()) {
                continue;
            }
            let mut inner = Vec::new();
            walk(&entry, visited, &mut inner)?;
            // The objects beside scenarios are their fixtures, which contradict each other.
            if file_name != SCENARIOS || !inner.iter().any(|file| holds_scenario(file)) {
                files.append(&mut inner);
            }
        } else if file_name
            .rsplit_once('.')
            .is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
        {
            files.push(entry);
        }
    }
    Ok(())
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error { file: name(path), line: None, message: format!("cannot read it: {error}") }
}
