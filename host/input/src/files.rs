//! Finds and reads the files that a user names: single files, folders and standard input.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

use crate::{Document, Error, MAX_BYTES, documents};

const STANDARD_INPUT: &str = "-";
const EXTENSIONS: [&str; 3] = [".yaml", ".yml", ".json"];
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

/// Reads a file, or standard input for `-`. It stops just past [`MAX_BYTES`].
pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let source: Box<dyn Read> = if path == Path::new(STANDARD_INPUT) {
        Box::new(io::stdin().lock())
    } else {
        Box::new(std::fs::File::open(path).map_err(|error| unreadable(path, &error))?)
    };
    let mut bytes = Vec::new();
    source
        .take(MAX_BYTES as u64 + 1)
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
            let documents = documents(&name(&file), &read(&file)?)?;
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
    let documents = read(file).and_then(|bytes| documents("", &bytes));
    let mut values = documents.iter().flatten().map(Document::value);
    values.any(|value| value.get("steps").is_some() && value.get("kind").is_none())
}

/// `path` itself, or for a folder the YAML and JSON files at any depth in it, sorted by name.
pub fn expand(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let (mut files, mut visited) = (Vec::new(), BTreeSet::from([identity(path)]));
    let walk = WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| {
        !is_foreign(entry.path())
            && (!entry.file_type().is_dir() || visited.insert(identity(entry.path())))
    });
    for entry in entries {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => files.push(entry.into_path()),
            Err(error) => match (error.path().unwrap_or(path), error.io_error()) {
                (entry, _) if error.depth() > 0 && is_foreign(entry) => {}
                (folder, Some(error)) if folder.is_dir() => return Err(unreadable(folder, error)),
                // A broken link is reported when it is read.
                (link, Some(_)) => files.push(link.to_owned()),
                // Links that form a loop.
                (_, None) => {}
            },
        }
    }
    files.retain(|file| EXTENSIONS.iter().any(|ending| lower_case_name(file).ends_with(ending)));
    // The objects beside scenarios are their fixtures, which contradict each other.
    let suite_of = |file: &PathBuf| {
        let mut folders = file.ancestors().take_while(|folder| *folder != path);
        let suite = folders.find(|folder| lower_case_name(folder) == SCENARIOS)?;
        holds_scenario(file).then(|| suite.to_owned())
    };
    let suites = BTreeSet::from_iter(files.iter().filter_map(suite_of));
    files.retain(|file| !file.ancestors().any(|folder| suites.contains(folder)));
    if files.is_empty() {
        return Err(Error::new(name(path), "this folder has no .yaml, .yml or .json files"));
    }
    Ok(files)
}

/// Hidden files are editors' locks and swap files, and macOS's `._` companions.
fn is_foreign(entry: &Path) -> bool {
    let name = lower_case_name(entry);
    name.starts_with('.')
        || NOT_OBJECTS.contains(&name.as_str())
        || GENERATED_MARKS.iter().any(|mark| entry.join(mark).exists())
}

fn lower_case_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::new(name(path), format!("cannot read it: {error}"))
}
