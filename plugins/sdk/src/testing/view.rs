//! What a kind's `fields`, `indexes` and `fieldSelector` make of an object.

use crate::{Access, KindUse, Value, json};

/// Seen whatever `fields` says.
const IDENTITY: &str = "apiVersion kind metadata.name metadata.namespace metadata.uid \
    metadata.creationTimestamp metadata.deletionTimestamp metadata.labels \
    metadata.ownerReferences metadata.finalizers";

pub fn option<'a>(used: &'a KindUse, key: &str) -> &'a Value {
    used.options.get(key).unwrap_or(&Value::Null)
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The names along a path. `[]` needs none, since a list always stands for its items.
fn names(mut path: &str) -> Vec<String> {
    let mut names = Vec::new();
    while !path.is_empty() {
        let quoted = |open, close| path.strip_prefix(open)?.split_once(close);
        if let Some(rest) = [".", "[]", "[*]"].iter().find_map(|it| path.strip_prefix(it)) {
            path = rest;
        } else if let Some((name, rest)) = quoted("[\"", "\"]").or(quoted("['", "']")) {
            names.push(name.into());
            path = rest;
        } else {
            let mut ends = path.match_indices(['.', '[']).map(|(at, _)| at);
            let end = ends.find(|&at| !path[..at].ends_with('\\')).unwrap_or(path.len());
            assert!(end > 0, "a field path cannot go on with {path}; write [] for every item");
            names.push(path[..end].replace("\\.", "."));
            path = &path[end..];
        }
    }
    names
}

fn values_at(value: &Value, names: &[String]) -> Vec<String> {
    match (value, names) {
        (Value::Array(items), _) => items.iter().flat_map(|item| values_at(item, names)).collect(),
        (Value::Object(_), [name, rest @ ..]) => values_at(&value[name], rest),
        (Value::String(text), []) => vec![text.clone()],
        (Value::Number(_) | Value::Bool(_), []) => vec![value.to_string()],
        _ => Vec::new(),
    }
}

pub fn is_indexed(used: &KindUse, object: &Value, index: &str, value: &str) -> bool {
    let paths = texts(&option(used, "indexes")[index]);
    paths.flat_map(|path| values_at(object, &names(path))).any(|found| found == value)
}

/// Each term's path, whether it asks for equality, and its value.
fn field_terms(used: &KindUse) -> impl Iterator<Item = (&str, bool, &str)> {
    let terms = option(used, "fieldSelector").as_str().unwrap_or_default().split(',');
    terms.filter(|term| !term.trim().is_empty()).map(|term| {
        let (field, value) =
            term.split_once('=').unwrap_or_else(|| panic!("{term:?} must be field=value"));
        let path = match field.trim_end_matches('!').trim() {
            "status.successful" => "status.succeeded",
            "source" => "source.component",
            path => path,
        };
        (path, !field.ends_with('!'), value.trim_start_matches('=').trim())
    })
}

pub fn meets_field_selector(used: &KindUse, object: &Value) -> bool {
    field_terms(used).all(|(path, equals, value)| {
        // The server compares the zero value of a field that is not set.
        let is_zero = ["", "false", "0"].contains(&value);
        values_at(object, &names(path)).first().map_or(is_zero, |found| found == value) == equals
    })
}

/// The object as the plugin sees it.
pub fn shown(used: &KindUse, object: &Value) -> Value {
    let Some(fields) = used.options.get("fields") else { return object.clone() };
    let indexes = option(used, "indexes").as_object().into_iter().flat_map(|it| it.values());
    let mut paths: Vec<_> = IDENTITY.split(' ').chain(texts(fields)).collect();
    paths.extend(indexes.flat_map(texts).chain(field_terms(used).map(|(path, ..)| path)));
    let writes = |subresource| texts(option(used, "subresources")).any(|it| it == subresource);
    if used.access.contains(&Access::Status) || writes("status") || writes("approval") {
        paths.extend(["status", "metadata.generation"]);
    }
    if writes("scale") {
        paths.push("spec.replicas");
    }
    let paths: Vec<_> = paths.into_iter().map(names).collect();
    trimmed(object, &paths.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

fn trimmed(value: &Value, paths: &[&[String]]) -> Value {
    match value {
        _ if paths.iter().any(|path| path.is_empty()) => value.clone(),
        Value::Array(items) => items.iter().map(|item| trimmed(item, paths)).collect(),
        Value::Object(members) => {
            let mut kept = json!({});
            for (name, member) in members {
                let below = paths.iter().filter(|path| path[0] == *name).map(|path| &path[1..]);
                let below: Vec<_> = below.collect();
                if !below.is_empty() {
                    kept[name] = trimmed(member, &below);
                }
            }
            kept
        }
        scalar => scalar.clone(),
    }
}
