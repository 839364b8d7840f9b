//! Finds the Kubernetes objects in a document, and checks what every kind has in common.

use serde_json::Value;
use windlass_model::SERVER_METADATA;

use crate::error::unknown;
use crate::tree::Tree;
use crate::{Document, Error, Node, documents, nearest};

const USER_METADATA: [&str; 7] =
    ["name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];

fn metadata_keys() -> Vec<&'static str> {
    USER_METADATA.into_iter().chain(SERVER_METADATA).collect()
}

/// Reads a file of Kubernetes objects, with lists unpacked. See [`Node::objects`].
pub fn objects(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Error> {
    let mut found = Vec::new();
    for document in documents(file, bytes)? {
        collect(document.root(), &mut found)?;
    }
    Ok(found)
}

impl Node<'_> {
    /// The Kubernetes objects here: one, a list of them, or a `kind: List`. Each has an
    /// `apiVersion`, a `kind` and a name or `generateName`, and its labels and annotations are
    /// text.
    pub fn objects(self) -> Result<Vec<Document>, Error> {
        let mut found = Vec::new();
        collect(self, &mut found)?;
        Ok(found)
    }
}

fn collect(node: Node<'_>, found: &mut Vec<Document>) -> Result<(), Error> {
    match node.value() {
        Value::Null => Ok(()),
        Value::Array(_) => node.items().try_for_each(|item| collect(item, found)),
        Value::Object(_) if is_list(node) => collect_list(node, found),
        Value::Object(_) => {
            required_text(node, "apiVersion")?;
            required_text(node, "kind")?;
            check_metadata(node)?;
            found.push(node.to_document());
            Ok(())
        }
        _ => Err(node
            .error("expected a Kubernetes object: a map with `apiVersion`, `kind` and `metadata`")),
    }
}

/// A custom kind may be called `AllowList` and have `items`, but then it also has a name.
fn is_list(node: Node<'_>) -> bool {
    let value = node.value();
    let kind = value["kind"].as_str().unwrap_or_default();
    kind == "List"
        || (kind.ends_with("List")
            && value.get("items").is_some()
            && value["metadata"]["name"].is_null())
}

fn collect_list(list: Node<'_>, found: &mut Vec<Document>) -> Result<(), Error> {
    list.check_keys(&["apiVersion", "kind", "metadata", "items"])?;
    let Some(items) = list.get("items") else {
        return Ok(());
    };
    if !items.value().is_array() && !items.value().is_null() {
        return Err(items.error("expected a list of objects, each starting with `- `"));
    }
    let kind = required_text(list, "kind")?.strip_suffix("List").unwrap_or_default();
    for item in items.items() {
        // The server leaves the type off the items of a typed list, such as a PodList.
        if kind.is_empty() || !item.value().is_object() || item.get("kind").is_some() {
            collect(item, found)?;
            continue;
        }
        check_metadata(item)?;
        let Document { file, tree } = item.to_document();
        let position = tree.layout.position;
        let mut entries = tree.into_entries().unwrap_or_default();
        for (key, text) in [("apiVersion", required_text(list, "apiVersion")?), ("kind", kind)] {
            entries.insert(key.into(), Tree::leaf(text.into(), position));
        }
        found.push(Document { file, tree: Tree::map(entries, position) });
    }
    Ok(())
}

fn check_metadata(object: Node<'_>) -> Result<(), Error> {
    let metadata = required(object, "metadata")?;
    expect(metadata, Value::is_object, "a map with `name`")?;
    metadata.check_keys(&metadata_keys())?;
    if metadata.get("generateName").is_none() {
        required_text(metadata, "name")?;
    }
    for (key, field) in metadata.entries().filter(|(_, field)| !field.value().is_null()) {
        match key {
            "labels" | "annotations" => {
                expect(field, Value::is_object, "a map")?;
                field
                    .entries()
                    .try_for_each(|(_, entry)| entry.decode::<Option<String>>().map(drop))?;
            }
            "finalizers" => field.decode::<Vec<String>>().map(drop)?,
            "ownerReferences" | "managedFields" => {
                field.decode::<Vec<serde_json::Map<_, _>>>().map(drop)?
            }
            "generation" | "deletionGracePeriodSeconds" => field.decode::<i64>().map(drop)?,
            _ => field.decode::<String>().map(drop)?,
        }
    }
    Ok(())
}

fn expect(node: Node<'_>, fits: fn(&Value) -> bool, what: &str) -> Result<(), Error> {
    if fits(node.value()) { Ok(()) } else { Err(node.error(format!("expected {what}"))) }
}

fn required<'a>(map: Node<'a>, key: &str) -> Result<Node<'a>, Error> {
    map.get(key).ok_or_else(|| {
        let written = map.entries().map(|(written, _)| written);
        let misspelt = nearest(key, written.filter(|written| !metadata_keys().contains(written)));
        match misspelt.and_then(|written| Some((written, map.get(written)?))) {
            Some((written, entry)) => map.error_on(entry.line(), unknown("key", written, &[key])),
            None => map.error(format!("missing key `{key}`, which every Kubernetes object has")),
        }
    })
}

fn required_text<'a>(map: Node<'a>, key: &str) -> Result<&'a str, Error> {
    let field = required(map, key)?;
    field.decode::<String>()?;
    field
        .value()
        .as_str()
        .filter(|text| !text.is_empty())
        .ok_or_else(|| field.error("must not be empty"))
}
