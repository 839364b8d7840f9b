//! Generates the in-memory cluster's table of built-in schemas from a real server's OpenAPI. The
//! table's format is described beside it.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Map, Value, json};
use windlass_e2e::{cluster, repo, repo_text, wait_for};

use super::{FOLLOWED, common_kinds, is_before};

const TABLE: &str = "host/harness/src/memory/builtin/schemas.json";

#[derive(Default)]
struct Table(BTreeMap<String, Value>);

/// The name of the definition that a schema refers to.
fn reference(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str())?.rsplit('/').next()
}

impl Table {
    /// Adds a struct and all that it uses, and returns its short name, such as `core.v1.Pod`.
    fn define(&mut self, name: &str, definitions: &Value) -> String {
        let words: Vec<&str> = name.split('.').collect();
        let short = words[words.len() - 3..].join(".");
        if !self.0.contains_key(&short) {
            // Reserved first, as a struct may contain itself.
            self.0.insert(short.clone(), Value::Null);
            let entry = self.entry(&definitions[name], definitions);
            self.0.insert(short.clone(), entry);
        }
        short
    }

    fn entry(&mut self, schema: &Value, definitions: &Value) -> Value {
        let mut entry = if let Some(name) = reference(schema) {
            if definitions[name]["properties"].is_null() {
                // OpenAPI does not show the syntax of these two.
                return match name.rsplit('.').next() {
                    Some("Quantity") => "quantity".into(),
                    Some("MicroTime") => "micro-time".into(),
                    _ => self.entry(&definitions[name], definitions),
                };
            }
            json!({"ref": self.define(name, definitions)})
        } else if let Some(fields) = schema["properties"].as_object() {
            let fields = fields.iter().map(|(name, field)| (name, self.entry(field, definitions)));
            json!({"fields": fields.collect::<Value>()})
        } else if let Some(values) = schema.get("additionalProperties") {
            json!({"map": self.entry(values, definitions)})
        } else if let Some(items) = schema.get("items") {
            let mut items = items.clone();
            items["default"].take();
            json!({"list": self.entry(&items, definitions)})
        } else {
            return match (schema["format"].as_str(), schema["type"].as_str()) {
                (Some(format @ ("int-or-string" | "date-time" | "int32" | "byte")), _) => {
                    format.into()
                }
                (_, None | Some("object")) => "any".into(),
                (_, Some(scalar)) => scalar.into(),
            };
        };
        if let Some(map_type) = schema.get("x-kubernetes-map-type") {
            entry["atomic"] = (map_type == "atomic").into();
        }
        if schema["x-kubernetes-list-type"] == "set" {
            entry["set"] = true.into();
        }
        if let Some(keys) = schema["x-kubernetes-list-map-keys"].as_array() {
            let fields = &definitions[reference(&schema["items"]).unwrap()]["properties"];
            let keys = keys.iter().filter_map(Value::as_str);
            entry["keys"] = keys.map(|key| (key, fields[key]["default"].clone())).collect();
        }
        if schema["default"] == json!({}) {
            entry["always"] = true.into();
        }
        match entry.as_object().map(Map::len) {
            Some(1) if entry["ref"].is_string() => entry["ref"].take(),
            _ => entry,
        }
    }
}

fn published(api_version: &str) -> Value {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let path = format!("/openapi/v3/{root}/{api_version}");
    wait_for(&path, || {
        let reply = cluster().request("GET", &path, None);
        reply.is_success().then(|| reply.json()["components"]["schemas"].take())
    })
}

/// What is valid on an older server must not be called an unknown field offline.
fn assert_has_the_fields_of(older: &Table) {
    let ours: Value = serde_json::from_str(&repo_text(TABLE)).unwrap();
    let mut lacking = Vec::new();
    for (name, entry) in &older.0 {
        let fields = entry["fields"].as_object().into_iter().flatten();
        let unknown = fields.filter(|(field, _)| ours[name]["fields"][field].is_null());
        lacking.extend(unknown.map(|(field, _)| format!("{name}.{field}")));
    }
    // Kubernetes 1.31 took this alpha field out of Pods.
    lacking.retain(|it| {
        it != "core.v1.PodResourceClaim.source" && !it.starts_with("core.v1.ClaimSource.")
    });
    assert!(lacking.is_empty(), "{TABLE} lacks {lacking:?}");
}

#[test]
fn the_table_of_built_in_schemas_is_what_the_server_publishes() {
    let (mut table, mut documents) = (Table::default(), BTreeMap::new());
    for kind in common_kinds().into_iter().map(|served| served.resource.kind) {
        let definitions: &Value =
            documents.entry(kind.api_version.clone()).or_insert_with_key(|key| published(key));
        let version = kind.api_version.rsplit('/').next();
        let wanted = json!([{"group": kind.group(), "version": version, "kind": kind.kind}]);
        let mut all = definitions.as_object().unwrap().iter();
        let (name, _) =
            all.find(|(_, schema)| schema["x-kubernetes-group-version-kind"] == wanted).unwrap();
        let short = table.define(name, definitions);
        table.0.insert(format!("{} {}", kind.api_version, kind.kind), short.into());
    }
    if is_before(FOLLOWED) {
        return assert_has_the_fields_of(&table);
    }
    let lines: Vec<_> = table.0.iter().map(|(name, entry)| format!("{name:?}:{entry}")).collect();
    let text = format!("{{\n{}\n}}\n", lines.join(",\n"));
    if std::env::var_os("WINDLASS_REGENERATE").is_some() {
        fs::write(repo(TABLE), &text).unwrap();
    }
    assert!(
        repo_text(TABLE) == text,
        "{TABLE} is not what this server publishes; run this test with WINDLASS_REGENERATE=1"
    );
}
