//! What the server does to a body before it stores it: decoding, normalising and validating.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Map, Value, json};
use windlass_cluster::ApiError;
use windlass_model::{Key, Kind, names};

use super::kinds::{self, KindInfo};
use super::{builtin, certificates, errors, immutable, openapi};
use crate::values::{items, metadata_text, strings};

/// The most that the values of a ConfigMap or Secret may come to.
const MAX_DATA_BYTES: usize = 1 << 20;
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// Checks that a body is the object that its URL names, and fills in the namespace.
pub(super) fn check_identity(info: &KindInfo, key: &Key, body: &mut Value) -> Result<(), ApiError> {
    let kind = &info.resource.kind;
    if !body.is_object() || !(body["metadata"].is_object() || body["metadata"].is_null()) {
        return Err(errors::bad_request("the body and its metadata must be JSON objects"));
    }
    for (field, expected) in [("apiVersion", &kind.api_version), ("kind", &kind.kind)] {
        if body[field] != expected.as_str() && !(body[field].is_null() && info.schema.is_none()) {
            return Err(errors::bad_request(format!(
                "the {field} in the data ({}) does not match the expected {field} ({expected})",
                body[field]
            )));
        }
        body[field] = expected.as_str().into();
    }
    let metadata = &mut body["metadata"];
    let text = |field: &str| metadata[field].as_str().unwrap_or_default();
    if text("name") != key.name {
        return Err(errors::bad_request(format!(
            "the name of the object ({}) does not match the name on the URL ({})",
            text("name"),
            key.name
        )));
    }
    if key.namespace().is_some_and(|namespace| !["", namespace].contains(&text("namespace"))) {
        return Err(errors::bad_request(
            "the namespace of the provided object does not match the namespace sent on the request",
        ));
    }
    metadata["namespace"] = key.namespace().into();
    Ok(())
}

/// Brings a body into the form in which it is stored, and returns the paths of the unknown fields
/// that were dropped. It fails, with the cause, where the server could not decode the body.
pub(super) fn decode(info: &KindInfo, body: &mut Value) -> Result<Vec<String>, String> {
    let mut unknown = decode_metadata(&mut body["metadata"])?;
    let schema = info.fields();
    if info.schema.is_some() {
        unknown.extend(schema.prune(body));
    } else {
        drop_nulls(body);
        // Kept, as a later release of Kubernetes may have them.
        info.unknown_fields.lock().extend(schema.prune(&mut body.clone()));
        if holds_data(info) {
            decode_data(info, body)?;
        }
        if let Some(fault) = schema.undecodable(body) {
            return Err(fault);
        }
        schema.drop_empty_collections(body);
    }
    schema.set_defaults(body);
    Ok(unknown)
}

/// The result of an apply is not decoded again, so a custom object keeps nulls that are invalid.
pub(super) fn decode_applied(info: &KindInfo, object: &mut Value) -> Result<(), String> {
    match info.schema {
        Some(_) => decode_metadata(&mut object["metadata"]),
        None => decode(info, object),
    }
    .map(drop)
}

pub(super) fn holds_data(info: &KindInfo) -> bool {
    matches!(&*info.stored_as, "configmaps" | "secrets")
}

fn is_text_map(value: &Value) -> bool {
    let is_text = |entry: &Value| entry.is_string() || entry.is_null();
    value.as_object().is_some_and(|map| map.values().all(is_text))
}

fn decode_metadata(metadata: &mut Value) -> Result<Vec<String>, String> {
    let is_list_of = |value: &Value, fits: fn(&Value) -> bool| {
        value.as_array().is_some_and(|items| items.iter().all(fits))
    };
    let mut unknown = Vec::new();
    let mut decoded = Map::new();
    for (name, mut value) in metadata.as_object_mut().map(std::mem::take).unwrap_or_default() {
        let fits = match name.as_str() {
            "name" | "generateName" | "namespace" | "uid" | "resourceVersion" | "selfLink"
            | "creationTimestamp" | "deletionTimestamp" => value.is_string(),
            "generation" | "deletionGracePeriodSeconds" => value.is_i64(),
            "labels" | "annotations" => is_text_map(&value),
            "finalizers" => is_list_of(&value, Value::is_string),
            "ownerReferences" | "managedFields" => is_list_of(&value, Value::is_object),
            _ => {
                unknown.push(format!("metadata.{name}"));
                continue;
            }
        };
        if !fits && !value.is_null() {
            return Err(format!(
                "json: cannot unmarshal {} into Go struct field ObjectMeta.metadata.{name}",
                openapi::type_name(&value)
            ));
        }
        null_entries_to_empty_text(&mut value);
        // An empty list of managers is a request to forget them.
        if !is_empty(&value) || (name == "managedFields" && value.is_array()) {
            decoded.insert(name, value);
        }
    }
    *metadata = decoded.into();
    Ok(unknown)
}

fn null_entries_to_empty_text(map: &mut Value) {
    let entries = map.as_object_mut().into_iter().flat_map(Map::values_mut);
    entries.filter(|entry| entry.is_null()).for_each(|entry| *entry = "".into());
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || *value == "" || *value == json!([]) || *value == json!({})
}

/// The server's typed metadata cannot tell empty from absent.
pub(super) fn drop_empty_metadata(object: &mut Value) {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|_, value| !is_empty(value));
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, entry| !entry.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn decode_data(info: &KindInfo, body: &mut Value) -> Result<(), String> {
    for field in ["data", "binaryData", "stringData"] {
        let Some(entries) = body.get(field) else { continue };
        if !is_text_map(entries) {
            return Err(format!(
                "json: cannot unmarshal into Go struct field {}.{field}: every value must be a \
                 string",
                info.resource.kind.kind
            ));
        }
        let decodes = |text: &str| BASE64.decode(text.replace(['\r', '\n'], "")).is_ok();
        if is_base64(info, field) && !texts(entries).all(|(_, text)| decodes(text)) {
            return Err(format!("illegal base64 data in {field}"));
        }
    }
    if info.resource.kind.is_secret() {
        let plain =
            body.as_object_mut().and_then(|body| body.remove("stringData")).unwrap_or_default();
        for (key, text) in texts(&plain) {
            body["data"][key] = BASE64.encode(text).into();
        }
        if body["type"].is_null() {
            body["type"] = "Opaque".into();
        }
    }
    if let Some(body) = body.as_object_mut() {
        body.retain(|_, field| !is_empty(field));
    }
    Ok(())
}

fn is_base64(info: &KindInfo, field: &str) -> bool {
    field == "binaryData" || (field == "data" && info.resource.kind.is_secret())
}

fn texts(map: &Value) -> impl Iterator<Item = (&str, &str)> {
    let entries = map.as_object().into_iter().flatten();
    entries.filter_map(|(key, entry)| Some((key.as_str(), entry.as_str()?)))
}

pub(super) fn validate(
    info: &KindInfo,
    object: &Value,
    old: Option<&Value>,
) -> Result<(), ApiError> {
    match faults(info, object, old).as_slice() {
        [] => Ok(()),
        faults => Err(errors::invalid(&info.resource.kind, metadata_text(object, "name"), faults)),
    }
}

pub(super) fn faults(info: &KindInfo, object: &Value, old: Option<&Value>) -> Vec<String> {
    let metadata = &object["metadata"];
    let mut faults = Vec::from_iter(name_fault(info, metadata_text(object, "name")));
    metadata_faults(metadata, &mut faults);
    finalizer_faults(info, items(&metadata["finalizers"]), &mut faults);
    if let Some(old) = old {
        update_faults(info, object, old, &mut faults);
    }
    match &info.schema {
        Some(schema) => faults.extend(schema.validate(object, old)),
        None if &*info.stored_as == kinds::CRDS => faults.extend(kinds::crd_faults(object)),
        None if holds_data(info) => data_faults(info, object, &mut faults),
        None => {}
    }
    faults
}

fn name_fault(info: &KindInfo, name: &str) -> Option<String> {
    let (is_valid, rule) = match &*info.stored_as {
        _ if name.is_empty() => {
            return Some("metadata.name: Required value: name or generateName is required".into());
        }
        "namespaces" => {
            (names::is_dns_label(name), "a lowercase RFC 1123 label of at most 63 characters")
        }
        "services" => (
            names::is_dns_label(name) && name.starts_with(char::is_alphabetic),
            "a DNS-1035 label of at most 63 characters, starting with a letter",
        ),
        "events"
        | "ipaddresses.networking.k8s.io"
        | "certificatesigningrequests.certificates.k8s.io"
        | "apiservices.apiregistration.k8s.io" => {
            (names::is_path_segment(name), "one segment of a URL path")
        }
        _ if info.resource.kind.group() == super::rbac::GROUP => {
            (names::is_path_segment(name), "one segment of a URL path")
        }
        _ => (
            names::is_dns_subdomain(name),
            "a lowercase RFC 1123 subdomain of at most 253 characters",
        ),
    };
    (!is_valid).then(|| format!("metadata.name: Invalid value: {name:?}: must be {rule}"))
}

fn metadata_faults(metadata: &Value, faults: &mut Vec<String>) {
    const WORD: &str = "at most 63 letters, digits, '-', '_' or '.', and must start and end with a \
        letter or digit";
    let mut invalid = |field: &str, text: &str, what: &str| {
        faults.push(format!("metadata.{field}: Invalid value: {text:?}: {what} must be {WORD}"))
    };
    for (key, value) in texts(&metadata["labels"]) {
        if !names::is_qualified_name(key) {
            invalid("labels", key, "name part");
        }
        if !names::is_label_value(value) {
            invalid("labels", value, "a valid label");
        }
    }
    let annotations = || texts(&metadata["annotations"]);
    for (key, _) in annotations().filter(|(key, _)| !names::is_qualified_name(&key.to_lowercase()))
    {
        invalid("annotations", key, "name part");
    }
    for name in strings(&metadata["finalizers"]).filter(|name| !names::is_qualified_name(name)) {
        invalid("finalizers", name, "name part");
    }
    if annotations().map(|(key, value)| key.len() + value.len()).sum::<usize>()
        > MAX_ANNOTATION_BYTES
    {
        faults.push(format!(
            "metadata.annotations: Too long: may not be more than {MAX_ANNOTATION_BYTES} bytes"
        ));
    }
    let owners = items(&metadata["ownerReferences"]);
    for field in ["apiVersion", "kind", "name", "uid"] {
        if owners.iter().any(|owner| is_empty(&owner[field])) {
            faults.push(format!(
                r#"metadata.ownerReferences.{field}: Invalid value: "": must not be empty"#
            ));
        }
    }
    for kind in owners.iter().filter_map(Kind::of).filter(|kind| !builtin::may_own(kind)) {
        faults.push(format!(
            "metadata.ownerReferences: Invalid value: {kind} is disallowed from being an owner"
        ));
    }
    if owners.iter().filter(|owner| owner["controller"] == true).count() > 1 {
        faults.push(
            "metadata.ownerReferences: Invalid value: Only one reference can have Controller set \
             to true"
                .into(),
        );
    }
}

fn finalizer_faults(info: &KindInfo, finalizers: &[Value], faults: &mut Vec<String>) {
    if builtin::find(&info.resource.kind).is_none_or(|entry| entry.takes_any_finalizer()) {
        return;
    }
    let is_allowed = |name: &str| {
        name.contains('/') || ["kubernetes", "orphan", "foregroundDeletion"].contains(&name)
    };
    for (index, name) in finalizers.iter().enumerate() {
        if !name.as_str().is_some_and(is_allowed) {
            faults.push(format!(
                "metadata.finalizers[{index}]: Invalid value: {name}: name is neither a standard \
                 finalizer name nor is it fully qualified"
            ));
        }
    }
}

fn update_faults(info: &KindInfo, object: &Value, old: &Value, faults: &mut Vec<String>) {
    let (metadata, old_metadata) = (&object["metadata"], &old["metadata"]);
    for field in ["uid", "deletionTimestamp"] {
        let value = &metadata[field];
        if *value != old_metadata[field] {
            faults.push(format!("metadata.{field}: Invalid value: {value}: field is immutable"));
        }
    }
    let held = items(&old_metadata["finalizers"]);
    let added: Vec<_> =
        items(&metadata["finalizers"]).iter().filter(|name| !held.contains(name)).collect();
    if old_metadata["deletionTimestamp"].is_string() && !added.is_empty() {
        faults.push(format!(
            "metadata.finalizers: Forbidden: no new finalizers can be added if the object is being \
             deleted, found new finalizers {}",
            json!(added)
        ));
    }
    if holds_data(info) && old["immutable"] == true {
        let frozen = ["immutable", "data", "binaryData"];
        for field in frozen.into_iter().filter(|field| object[field] != old[field]) {
            faults.push(format!("{field}: Forbidden: field is immutable when `immutable` is set"));
        }
    }
    if info.resource.kind.is_secret() && object["type"] != old["type"] {
        faults.push(format!("type: Invalid value: {}: field is immutable", object["type"]));
    }
    if &*info.stored_as == certificates::REQUESTS {
        certificates::update_faults(object, old, faults);
    }
    faults.extend(immutable::faults(info, object, old));
    let role = &object["roleRef"];
    if info.resource.kind.group() == super::rbac::GROUP && role["name"] != old["roleRef"]["name"] {
        faults.push(format!("roleRef: Invalid value: {role}: cannot change roleRef"));
    }
}

fn data_faults(info: &KindInfo, object: &Value, faults: &mut Vec<String>) {
    let mut size = 0;
    for field in ["data", "binaryData"] {
        for (key, text) in texts(&object[field]) {
            size += if is_base64(info, field) {
                text.trim_end_matches('=').len() * 3 / 4
            } else {
                text.len()
            };
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
            if key.is_empty() || !key.bytes().all(is_allowed) {
                faults.push(format!(
                    "{field}[{key}]: Invalid value: {key:?}: a valid config key must consist of \
                     alphanumeric characters, '-', '_' or '.'"
                ));
            }
        }
    }
    if size > MAX_DATA_BYTES {
        faults.push(format!("data: Too long: may not be more than {MAX_DATA_BYTES} bytes"));
    }
}
