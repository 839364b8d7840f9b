//! The fields of a built-in kind that a manifest names, in `fieldSelector`, `fields` and `indexes`.

use serde_json::Value;
use windlass_input as input;
use windlass_model::{FieldPath, KindUse, SERVER_METADATA};

use crate::memory::builtin::{self, selectable_fields};
use crate::memory::{entry_schema, spelling_advice};

/// The rest of `metadata`, which the table of schemas leaves out.
const CLIENT_METADATA: [&str; 7] =
    ["name", "generateName", "namespace", "labels", "annotations", "ownerReferences", "finalizers"];

pub(super) fn selector_faults(used: &KindUse) -> Vec<String> {
    let known = selectable_fields(&used.resource());
    let unknown = used.field_selector.fields().filter(|field| !known.contains(field));
    let fault = |field: &str| {
        let fix = input::nearest(field, known.iter().copied()).map_or_else(
            || format!("use one of {}, or name it under `indexes`", known.join(", ")),
            |meant| format!("did you mean {meant}?"),
        );
        format!("fieldSelector: the server cannot select it by {field}; {fix}")
    };
    unknown.map(fault).collect()
}

/// A later release of Kubernetes may have them, so they are no errors.
pub(super) fn unknown_paths(used: &KindUse) -> Vec<String> {
    let schema = builtin::schemas::of(&used.kind()).openapi();
    let fields = used.fields.iter().flatten().map(|path| ("fields".to_owned(), path));
    let indexed = (used.indexes.iter()).flat_map(|(name, index)| {
        index.paths().iter().map(move |path| (format!("indexes.{name}"), path))
    });
    let warning = |(key, path): (String, &FieldPath)| {
        let advice = Some(advice_if_unknown(schema, path)?).filter(|advice| !advice.is_empty());
        Some(format!(
            "{key}: in Kubernetes {} it has no field {path}{}",
            builtin::RELEASE,
            advice.as_deref().unwrap_or("; correct the path, or remove it")
        ))
    };
    fields.chain(indexed).filter_map(warning).collect()
}

fn advice_if_unknown(mut schema: &Value, path: &FieldPath) -> Option<String> {
    if let [first, rest @ ..] = path.names()
        && first == "metadata"
    {
        let mut known = CLIENT_METADATA.into_iter().chain(SERVER_METADATA);
        let name = rest.first()?;
        let meant = input::nearest(name, known.clone());
        let advice = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
        return known.all(|known| known != name).then_some(advice);
    }
    for name in path.names() {
        while schema["type"] == "array" {
            schema = &schema["items"];
        }
        match entry_schema(schema, name) {
            Some(inner) => schema = inner,
            None if schema["x-kubernetes-preserve-unknown-fields"] == true => return None,
            None => return Some(spelling_advice(schema, name)),
        }
    }
    None
}
