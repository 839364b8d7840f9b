//! The fields of the built-in kinds, from a table that is generated from a real server's OpenAPI
//! by the test `the_table_of_built_in_schemas_is_what_the_server_publishes`.
//!
//! The table maps each kind, and each name of a struct, to a type:
//!
//! | Type | Meaning |
//! |---|---|
//! | `"string"`, `"int32"`, `"quantity"`, … | A scalar |
//! | `"any"` | Any value, owned whole |
//! | `"core.v1.PodSpec"`, `{"ref": …}` | Another entry of the table |
//! | `{"fields": {name: type}}`, `{"map": type}` | Owned entry by entry, unless `atomic` |
//! | `{"list": type}` | Owned whole, unless it is a `set` or has `keys`, each with its default |
//!
//! `always` marks a struct that the server fills in, empty, when it is left out.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use serde_json::{Value, json};
use windlass_model::Kind;

use crate::memory::field_set::ALWAYS_PRESENT;
use crate::memory::schema::Schema;

/// Unlike the `byte` of a CRD, it may be empty or broken into lines.
const BASE64: &str =
    r"^[\r\n]*(([[:alnum:]+/][\r\n]*){4})*(([[:alnum:]+/][\r\n]*){2}[[:alnum:]+/=]=[\r\n]*)?$";
/// The server reads a missing number as zero.
const QUANTITY: &str = r"^ *[+-]?[0-9]*(\.[0-9]*)?([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)? *$";

static TABLE: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("schemas.json")).expect("the generated table is JSON")
});

/// Each is expanded on first use, as a scenario touches few kinds.
static SCHEMAS: LazyLock<HashMap<Kind, OnceLock<Schema>>> = LazyLock::new(|| {
    super::KINDS.iter().map(|entry| (entry.served().resource.kind, OnceLock::new())).collect()
});

/// A built-in kind's fields, as a CRD would spell them.
pub fn built_in_schema(kind: &Kind) -> Option<&'static Value> {
    SCHEMAS.contains_key(kind).then(|| of(kind).openapi())
}

/// # Panics
/// If the kind is not built in.
pub(in crate::memory) fn of(kind: &Kind) -> &'static Schema {
    SCHEMAS[kind].get_or_init(|| {
        let entry = &TABLE[format!("{} {}", kind.api_version, kind.kind)];
        let mut openapi = expand(entry, &mut Vec::new());
        // An object's own metadata is decoded apart, for custom and built-in kinds alike.
        openapi["properties"]["metadata"] = json!({});
        Schema::new(openapi)
    })
}

/// A type as a CRD would spell it. `enclosing` names the structs around it.
fn expand<'a>(entry: &'a Value, enclosing: &mut Vec<&'a str>) -> Value {
    let mut schema = if let Some(name) = entry.as_str().or(entry["ref"].as_str()) {
        expand_name(name, enclosing)
    } else if let Some(fields) = entry["fields"].as_object() {
        let fields = fields.iter().map(|(name, field)| (name, expand(field, enclosing)));
        json!({"type": "object", "properties": fields.collect::<Value>()})
    } else if let Some(values) = entry.get("map") {
        json!({"type": "object", "additionalProperties": expand(values, enclosing)})
    } else {
        json!({"type": "array", "items": expand(&entry["list"], enclosing)})
    };
    if let Some(is_atomic) = entry["atomic"].as_bool() {
        schema["x-kubernetes-map-type"] = if is_atomic { "atomic" } else { "granular" }.into();
    }
    if entry["always"] == true {
        schema[ALWAYS_PRESENT] = true.into();
    }
    if entry["set"] == true {
        schema["x-kubernetes-list-type"] = "set".into();
    }
    if let Some(keys) = entry["keys"].as_object() {
        schema["x-kubernetes-list-type"] = "map".into();
        schema["x-kubernetes-list-map-keys"] = keys.keys().cloned().collect();
        for (key, default) in keys.iter().filter(|(_, default)| !default.is_null()) {
            schema["items"]["properties"][key]["default"] = default.clone();
        }
    }
    schema
}

fn expand_name<'a>(name: &'a str, enclosing: &mut Vec<&'a str>) -> Value {
    // Only a CRD's schema contains itself.
    if name == "any" || enclosing.contains(&name) {
        return json!({
            "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-map-type": "atomic",
        });
    }
    match (name, TABLE.get(name)) {
        ("int-or-string", _) => json!({"x-kubernetes-int-or-string": true}),
        ("int32", _) => json!({"type": "integer", "minimum": i32::MIN, "maximum": i32::MAX}),
        ("byte", _) => json!({"type": "string", "pattern": BASE64}),
        ("date-time", _) => json!({"type": "string", "format": name}),
        ("micro-time", _) => {
            json!({"type": "string", "format": "date-time", "pattern": "[.,][0-9]{6}[Z+-]"})
        }
        ("quantity", _) => {
            let blank = json!({"type": "string", "pattern": "^ *$"});
            json!({"anyOf": [{"type": "string"}, {"type": "number"}], "pattern": QUANTITY, "not": blank})
        }
        (scalar, None) => json!({"type": scalar}),
        (_, Some(entry)) => {
            enclosing.push(name);
            let schema = expand(entry, enclosing);
            enclosing.pop();
            schema
        }
    }
}
