//! What an object loses under another schema: a new one, or with no webhook another version's.

use serde_json::Value;
use windlass_model::text::one_line;

use super::definition::items;

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
/// The server keeps these in an object or an embedded one, whatever its schema says.
const IMPLICIT: [&str; 3] = ["apiVersion", "kind", "metadata"];
const NAMED_FIELDS: usize = 10;

/// The first of these fields, and how many more there are.
pub fn name_some(mut fields: Vec<String>) -> String {
    let more = fields.split_off(fields.len().min(NAMED_FIELDS)).len();
    fields.extend((more > 0).then(|| format!("{more} more")));
    one_line(&fields.join(", "))
}

/// The paths that one schema allows and another treats worse.
#[derive(Default)]
pub struct Losses {
    pub pruned: Vec<String>,
    pub retyped: Vec<String>,
    /// Required, and no longer given a default.
    pub undefaulted: Vec<String>,
}

impl Losses {
    pub fn between(from: &Value, to: &Value) -> Self {
        let mut losses = Self::default();
        compare(from, to, "", &mut losses);
        losses
    }
}

/// The paths that the schema `from` allows, and `to` prunes or gives another type.
pub fn dropped_fields(from: &Value, to: &Value) -> Vec<String> {
    let Losses { mut pruned, retyped, .. } = Losses::between(from, to);
    pruned.extend(retyped.iter().map(|path| format!("{path} (of another type)")));
    pruned
}

fn compare(from: &Value, to: &Value, path: &str, losses: &mut Losses) {
    let (was, is) = (&from["type"], &to["type"]);
    if was.is_string() && is.is_string() && was != is && !(was == "integer" && is == "number") {
        return losses.retyped.push(path.into());
    }
    let below = |name: &str| format!("{path}{}{name}", if path.is_empty() { "" } else { "." });
    let keeps_any = |schema: &Value| schema[KEEPS_UNKNOWN] == true;
    let is_resource = path.is_empty() || to["x-kubernetes-embedded-resource"] == true;
    let any = serde_json::json!({KEEPS_UNKNOWN: true});
    let others = |schema: &Value| {
        let values = Some(&schema["additionalProperties"]).filter(|it| it.is_object());
        let values = values.or(keeps_any(schema).then_some(&any)).cloned();
        // `true` keeps any key, but prunes the fields of its value.
        values.or_else(|| (schema["additionalProperties"] == true).then(|| serde_json::json!({})))
    };
    let named = from["properties"].as_object().into_iter().flatten();
    for (name, field) in named.filter(|(name, _)| !(is_resource && IMPLICIT.contains(&&***name))) {
        match to["properties"].get(name).cloned().or_else(|| others(to)) {
            Some(counterpart) => {
                let is_required = items(&to["required"]).any(|it| it == name);
                if is_required && !field["default"].is_null() && counterpart["default"].is_null() {
                    losses.undefaulted.push(below(name));
                }
                compare(field, &counterpart, &below(name), losses);
            }
            None => losses.pruned.push(below(name)),
        }
    }
    // What was free may now have a schema.
    let newly_named = to["properties"].as_object().into_iter().flatten();
    for (name, field) in newly_named.filter(|(name, _)| from["properties"].get(name).is_none()) {
        if let Some(values) = others(from).filter(|_| !(is_resource && IMPLICIT.contains(&&**name)))
        {
            compare(&values, field, &below(name), losses);
        }
    }
    let holds_fields = is.is_null() || is == "object";
    match (others(from), others(to)) {
        (Some(_), Some(counterpart)) if counterpart == any => {}
        (Some(values), Some(counterpart)) => compare(&values, &counterpart, &below("*"), losses),
        (Some(_), None) if holds_fields => losses.pruned.push(below("*")),
        _ => {}
    }
    if from["items"].is_object() && !keeps_any(to) {
        compare(&from["items"], &to["items"], &format!("{path}[]"), losses);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn object(properties: Value) -> Value {
        json!({"type": "object", "properties": properties})
    }

    fn dropped(from: Value, to: Value) -> Vec<String> {
        dropped_fields(&object(json!({"spec": from})), &object(json!({"spec": to})))
    }

    #[test]
    fn added_fields_descriptions_and_wider_types_lose_nothing() {
        let old = object(json!({"a": {"type": "integer"}}));
        let new = object(json!({"a": {"type": "number", "description": "x"}, "b": {}}));
        assert!(dropped(old.clone(), new).is_empty());
        let free = json!({"type": "object", KEEPS_UNKNOWN: true});
        assert!(dropped(object(json!({"deep": old})), free.clone()).is_empty());
        assert!(dropped(free.clone(), free).is_empty());
        assert!(dropped_fields(&object(json!({"metadata": {}})), &object(json!({}))).is_empty());
    }

    #[test]
    fn a_field_that_is_renamed_retyped_or_no_longer_free_is_named() {
        let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
        let with = |name: &str, field: &Value| object(json!({name: field}));
        assert_eq!(dropped(with("a", &text), with("b", &text)), ["spec.a"]);
        assert_eq!(dropped(with("a", &text), with("a", &number)), ["spec.a (of another type)"]);
        let list = |name| json!({"type": "array", "items": with(name, &text)});
        assert_eq!(dropped(list("a"), list("b")), ["spec[].a"]);
        let map = |name| json!({"type": "object", "additionalProperties": with(name, &text)});
        assert_eq!(dropped(map("a"), map("b")), ["spec.*.a"]);
        let free = json!({"type": "object", KEEPS_UNKNOWN: true});
        let mut partly_free = with("a", &with("b", &text));
        partly_free[KEEPS_UNKNOWN] = true.into();
        assert_eq!(dropped(free.clone(), partly_free), ["spec.a.*"]);
        assert_eq!(dropped(free, with("a", &text)), ["spec.*"]);
        let any_key = json!({"type": "object", "additionalProperties": true});
        assert!(dropped(with("a", &text), any_key.clone()).is_empty());
        assert_eq!(dropped(with("a", &with("b", &text)), any_key), ["spec.a.b"]);
    }
}
