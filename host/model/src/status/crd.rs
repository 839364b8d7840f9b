//! The CustomResourceDefinition of `PluginStatus`, derived from its types.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use super::{GROUP, KIND, PLURAL, PluginStatus, READY, UP_TO_DATE, VERSION};

/// There is no status subresource: the host is the only writer, and one request then suffices.
pub fn crd() -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{PLURAL}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": KIND,
                "listKind": format!("{KIND}List"),
                "plural": PLURAL,
                "singular": KIND.to_lowercase(),
                "categories": ["windlass"],
            },
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "additionalPrinterColumns": printer_columns(),
                "schema": {"openAPIV3Schema": {
                    "description": "The state of one Windlass plugin. Only the host writes it.",
                    "type": "object",
                    "properties": {"status": status_schema()},
                }},
            }],
        },
    })
}

fn printer_columns() -> Value {
    let condition = |name| format!(".status.conditions[?(@.type==\"{name}\")].status");
    json!([
        {"name": "Ready", "type": "string", "jsonPath": condition(READY)},
        {"name": "Up-to-date", "type": "string", "jsonPath": condition(UP_TO_DATE)},
        {"name": "Phase", "type": "string", "jsonPath": ".status.phase"},
        {"name": "Version", "type": "string", "jsonPath": ".status.active.version"},
        {"name": "Objects", "type": "integer", "jsonPath": ".status.counts.primaries"},
        {"name": "Failing", "type": "integer", "jsonPath": ".status.counts.failing"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Stage", "type": "integer", "jsonPath": ".status.stage.number", "priority": 1},
        {"name": "Digest", "type": "string", "jsonPath": ".status.active.digest", "priority": 1},
        {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
    ])
}

fn status_schema() -> Value {
    SchemaSettings::openapi3()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(drop_rust_details))
        .into_generator()
        .into_root_schema_for::<PluginStatus>()
        .to_value()
}

/// The server warns about formats such as `uint`, and its defaulting would make a status that was
/// read back differ from the one written.
fn drop_rust_details(schema: &mut Schema) {
    for keyword in ["default", "format", "nullable", "title"] {
        schema.remove(keyword);
    }
}
