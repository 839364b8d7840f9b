//! What a kind's schema has room for, and the outline of it by which the adapter foresees a refusal.

use serde_json::{Map, Value, json};
use windlass_harness::memory::built_in_schema;

use super::controllers::Controller;
use super::kinds::Known;

/// In an outline, it stands for any field that is not named.
const ANY_OTHER: &str = "*";

/// The schema of a member, which is null if anything goes; none if the server prunes it.
fn member<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    let is_open = schema.is_null() || schema["x-kubernetes-preserve-unknown-fields"] == true;
    let any = schema.get("additionalProperties").or(is_open.then_some(&Value::Null));
    schema["properties"].get(name).or(any)
}

pub fn has_status(known: &Known) -> bool {
    let schema = known.schema.as_ref();
    schema.map_or(known.served.status_subresource, |it| member(it, "status").is_some())
}

/// What Metacontroller adds to a parent's status, and the server would not store.
pub fn omitted_from_status(controller: &Controller, known: &Known) -> Vec<&'static str> {
    let status = known.schema.as_ref().and_then(|it| member(it, "status"));
    let field = |name| status.and_then(|it| member(it, name));
    // Without the subresource, writing the generation would raise it.
    let keeps_generation = field("observedGeneration").is_some() && known.served.status_subresource;
    let keeps_condition = field("conditions").is_some_and(|list| {
        let keys = ["type", "status", "reason", "message"];
        let mut required = list["items"]["required"].as_array().into_iter().flatten();
        keys.iter().all(|key| member(&list["items"], key).is_some())
            && required.all(|it| keys.iter().any(|key| it == key))
    });
    let lost = [
        (!keeps_generation).then_some("observedGeneration"),
        (controller.is_rolling && !keeps_condition).then_some("conditions"),
    ];
    lost.into_iter().flatten().filter(|_| !controller.is_decorator).collect()
}

/// The text of schemas.json, with a line for each kind, as a Pod alone has a thousand fields.
pub fn file(kinds: &[&Known]) -> String {
    let lines = kinds.iter().filter_map(|known| {
        let kind = &known.served.resource.kind;
        let schema = known.schema.as_ref().or_else(|| built_in_schema(kind))?;
        let name = json!(format!("{}.{}", kind.kind, kind.api_version));
        Some(format!("  {name}: {}", outline(schema, true)))
    });
    format!("{{\n{}\n}}\n", Vec::from_iter(lines).join(",\n"))
}

/// The names of the fields at every depth, and which of them must be given.
fn outline(schema: &Value, is_root: bool) -> Value {
    if let Some(items) = schema.get("items") {
        return outline(items, false);
    }
    if schema.get("properties").is_none() && schema.get("additionalProperties").is_none() {
        return json!({});
    }
    let names = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    let mut fields = Map::from_iter(
        (names.map(String::as_str).chain([ANY_OTHER]))
            .filter_map(|name| Some((name.to_owned(), outline(member(schema, name)?, false)))),
    );
    if is_root || schema["x-kubernetes-embedded-resource"] == true {
        fields.extend(["apiVersion", "kind", "metadata"].map(|name| (name.to_owned(), json!({}))));
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let required =
        Vec::from_iter(required.filter(|name| schema["properties"][name].get("default").is_none()));
    if required.is_empty() {
        json!({"fields": fields})
    } else {
        json!({"fields": fields, "required": required})
    }
}
