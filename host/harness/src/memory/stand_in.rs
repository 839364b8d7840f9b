//! A CRD for a custom kind of which only a manifest's entry is known.

use serde_json::{Value, json};
use windlass_model::{Kind, KindUse, Subresource};

/// It accepts any field, and has the subresources and selectable fields that the entry needs.
/// The types of those come from the objects of the kind among `examples`.
pub(crate) fn stand_in_crd<'a>(
    used: &KindUse,
    is_primary: bool,
    examples: impl Iterator<Item = &'a Value> + Clone,
) -> Value {
    let (group, version) = used.api_version.split_once('/').unwrap_or(("", &used.api_version));
    let mut schema = open_object();
    let mut version = json!({"name": version, "served": true, "storage": true});
    if (is_primary || used.writes_status()) && used.has_status_subresource() {
        version["subresources"]["status"] = json!({});
    }
    if used.writes(Subresource::Scale) {
        version["subresources"]["scale"] =
            json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
    }
    let mut selected = Vec::from_iter(used.field_selector.fields());
    selected.retain(|field| !field.starts_with("metadata."));
    selected.sort_unstable();
    selected.dedup();
    // A real server selects only by a field that the schema declares.
    for field in &selected {
        let leaf = field.split('.').fold(&mut schema, |parent, name| {
            json_patch::merge(parent, &open_object());
            &mut parent["properties"][name]
        });
        let pointer = format!("/{}", field.replace('.', "/"));
        let mut of_kind = examples.clone().filter(|it| Kind::of(it) == Some(used.kind()));
        *leaf = match of_kind.find_map(|example| example.pointer(&pointer)) {
            Some(Value::Bool(_)) => json!({"type": "boolean"}),
            Some(Value::Number(_)) => json!({"type": "integer"}),
            _ => json!({"type": "string"}),
        };
    }
    if !selected.is_empty() {
        version["selectableFields"] =
            selected.iter().map(|field| json!({"jsonPath": format!(".{field}")})).collect();
    }
    version["schema"] = json!({"openAPIV3Schema": schema});
    let mut metadata = json!({"name": used.resource().qualified()});
    if ["k8s.io", "kubernetes.io"].iter().any(|protected| group.ends_with(protected)) {
        metadata["annotations"] =
            json!({"api-approved.kubernetes.io": "unapproved, a stand-in for tests"});
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": {
            "group": group,
            "scope": if used.cluster_scoped { "Cluster" } else { "Namespaced" },
            "names": {"kind": used.kind, "plural": used.plural},
            "versions": [version],
        },
    })
}

fn open_object() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
