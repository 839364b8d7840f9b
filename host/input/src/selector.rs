//! Says what is wrong with a label selector that does not decode, at the line where it is.

use serde_json::{Value, json};
use windlass_model::label_selector::text_or_map;

use crate::{Error, Node, nearest};

const KEYS: [&str; 2] = ["matchLabels", "matchExpressions"];

/// A better error than `error`, if that is about `selector` and the mistake is a usual one.
pub(crate) fn explain(selector: Node<'_>, error: &Error) -> Option<Error> {
    let rest = error.message.strip_prefix(&selector.path())?;
    let is_about_whole = rest.starts_with(':');
    bare_labels(selector)
        .or_else(|| label_without_value(selector))
        .or_else(|| is_about_whole.then(|| faulty_part(selector)).flatten())
}

/// As in a `nodeSelector`, or a Service's `selector`.
fn bare_labels(selector: Node<'_>) -> Option<Error> {
    let is_label = |(key, entry): &(&str, Node)| {
        let value = entry.value();
        !value.is_object() && !value.is_array() && nearest(key, KEYS).is_none()
    };
    let (key, entry) = selector.entries().find(is_label)?;
    let key = key.escape_debug();
    let message = match selector.get("matchLabels") {
        Some(_) => format!("if `{key}` is a label, indent it under `matchLabels`"),
        None => format!(
            "labels go under `matchLabels`, as in `matchLabels: {{{key}: VALUE}}`; or write the \
             selector as text, `{key}=VALUE`"
        ),
    };
    Some(selector.error_on(entry.line(), message))
}

fn label_without_value(selector: Node<'_>) -> Option<Error> {
    let (_, label) = selector.get("matchLabels")?.entries().find(|(_, it)| it.value().is_null())?;
    Some(label.error(
        "it has no value; give one, or \"\" for the empty one, or use `operator: Exists` in \
         `matchExpressions` for any",
    ))
}

/// The first label or expression that is refused when it stands alone.
fn faulty_part(selector: Node<'_>) -> Option<Error> {
    let labels = selector.get("matchLabels").into_iter().flat_map(Node::entries);
    let labels = labels.map(|(key, it)| (it, json!({"matchLabels": {key: it.value()}})));
    let expressions = selector.get("matchExpressions").into_iter().flat_map(Node::items);
    let expressions = expressions.map(|it| {
        let mut expression = it.value().clone();
        if let Some(values @ Value::Null) = expression.get_mut("values") {
            *values = json!([]);
        }
        (it, json!({"matchExpressions": [expression]}))
    });
    labels.chain(expressions).find_map(|(node, alone)| Some(node.error(text_or_map(alone).err()?)))
}
