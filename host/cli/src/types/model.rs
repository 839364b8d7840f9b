//! Kubernetes schemas as named records, the same for every language. No I/O.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use windlass_model::Resource;

use super::names::{Names, capitalised_plural, pascal};
use super::source::Source;
use super::text::comment;

/// No real schema comes near it. It stops references that lead only to each other.
const MAX_DEPTH: usize = 200;
const OBJECT_META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";
const QUANTITY: &str = "io.k8s.apimachinery.pkg.api.resource.Quantity";
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const CONDITION_KEYS: [&str; 6] =
    ["lastTransitionTime", "message", "observedGeneration", "reason", "status", "type"];

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// With the values that the schema lists, if it lists any.
    Text(Vec<String>),
    Int32,
    Int64,
    Number,
    Bool,
    IntOrString,
    /// Any JSON.
    Value,
    /// The SDK's.
    Metadata,
    /// The SDK's.
    Condition,
    Record(String),
    List(Box<Type>),
    Map(Box<Type>),
    Nullable(Box<Type>),
}

pub struct Field {
    pub key: String,
    pub shape: Type,
    /// Whoever writes the object must give it.
    pub required: bool,
    pub description: String,
}

pub struct Record {
    pub description: String,
    pub fields: Vec<Field>,
    /// The server keeps fields that the schema does not name, so the type must too.
    pub open: bool,
    pub is_kind: bool,
}

impl Record {
    pub fn field(&self, key: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.key == key)
    }
}

pub struct NamedKind {
    pub resource: Resource,
    /// Of its record, such as `Widget`.
    pub name: String,
    /// Of the value that stands for the kind, such as `Widgets`.
    pub constant: String,
}

#[derive(Default)]
pub struct Model {
    pub kinds: Vec<NamedKind>,
    pub records: BTreeMap<String, Record>,
    names: Names,
    /// The record of each `$ref`, which all kinds share.
    referred: BTreeMap<String, String>,
}

/// Where in a schema the walk is.
#[derive(Clone, Copy)]
struct Place<'a> {
    definitions: &'a Value,
    /// For a record found here.
    name: &'a str,
    /// Such as `.spec.ports[]`.
    path: &'a str,
    depth: usize,
}

impl Model {
    /// Where two sources have one kind's name, the first gets it.
    pub fn of<'a>(sources: impl IntoIterator<Item = &'a Source>) -> Result<Self> {
        let mut model = Self::default();
        let mut named = Vec::new();
        for source in sources {
            source.check_names()?;
            if model.kinds.iter().all(|earlier| earlier.resource != source.resource) {
                named.push((source, model.name_kind(&source.resource)));
            }
        }
        for (source, name) in named {
            let kind = &source.resource.kind;
            model.add_kind(source, &name).with_context(|| {
                format!("{}: the schema of {} {}", source.origin, kind.api_version, kind.kind)
            })?;
        }
        Ok(model)
    }

    fn name_kind(&mut self, resource: &Resource) -> String {
        let kind = &resource.kind;
        let mut earlier = self.kinds.iter().map(|earlier| &earlier.resource.kind);
        let namesake = earlier.clone().any(|other| other.kind == kind.kind);
        let suffix = match earlier.any(|other| other.is_version_of(kind)) {
            true => kind.version(),
            false if namesake => kind.group().split('.').next().unwrap_or_default(),
            false => "",
        };
        let name = format!("{} {suffix}", kind.kind);
        let name = self.names.take(&[&name, &format!("{name} object")]);
        let plural = format!("{} {suffix}", capitalised_plural(&kind.kind, &resource.plural));
        let constant = self.names.take(&[&plural, &format!("{name} kind")]);
        self.kinds.push(NamedKind { resource: resource.clone(), name: name.clone(), constant });
        name
    }

    fn add_kind(&mut self, source: &Source, name: &str) -> Result<()> {
        let place = Place { definitions: &source.definitions, name, path: "", depth: 0 };
        let mut record = self.record(&source.schema, place, true)?;
        record.is_kind = true;
        let kind = &source.resource.kind;
        for field in &mut record.fields {
            match field.key.as_str() {
                "apiVersion" => field.shape = Type::Text(vec![kind.api_version.to_string()]),
                "kind" => field.shape = Type::Text(vec![kind.kind.to_string()]),
                _ => {}
            }
            let is_identity = matches!(field.key.as_str(), "apiVersion" | "kind" | "metadata");
            // No object has a status when it is made.
            field.required = is_identity || (field.required && field.key != "status");
        }
        self.records.insert(name.into(), record);
        Ok(())
    }

    /// A resource has `apiVersion`, `kind` and `metadata`, whatever its schema says.
    fn record(&mut self, schema: &Value, place: Place, is_resource: bool) -> Result<Record> {
        let mut fields = Vec::new();
        if is_resource {
            let text = Type::Text(Vec::new());
            let own = [("apiVersion", text.clone()), ("kind", text), ("metadata", Type::Metadata)];
            fields.extend(own.map(|(key, shape)| {
                let required = shape != Type::Metadata;
                Field { key: key.into(), shape, required, description: String::new() }
            }));
        }
        let given = fields.len();
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            if fields[..given].iter().any(|own| own.key == *key) {
                continue;
            }
            let word = Some(pascal(key)).filter(|word| !word.is_empty());
            let name = format!("{}{}", place.name, word.as_deref().unwrap_or("Field"));
            let path = format!("{}.{key}", place.path);
            fields.push(Field {
                key: key.clone(),
                shape: self.shape(property, Place { name: &name, path: &path, ..place })?,
                required: must_be_given(schema, key),
                description: describe(property),
            });
        }
        let open = schema[PRESERVE] == true || schema["additionalProperties"] == true;
        Ok(Record { description: describe(schema), fields, open, is_kind: false })
    }

    fn shape(&mut self, schema: &Value, place: Place) -> Result<Type> {
        let path = place.path;
        ensure!(place.depth < MAX_DEPTH, "{path} is nested more than {MAX_DEPTH} deep");
        ensure!(schema.is_object(), "{path} must be a map, such as `{{type: string}}`");
        let shape = self.shape_if_not_null(schema, Place { depth: place.depth + 1, ..place })?;
        let is_nullable = schema["nullable"] == true && shape != Type::Value;
        Ok(if is_nullable { Type::Nullable(shape.into()) } else { shape })
    }

    fn shape_if_not_null(&mut self, schema: &Value, place: Place) -> Result<Type> {
        if let Some(target) = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
            return self.reference(target, place);
        }
        if schema["x-kubernetes-int-or-string"] == true || schema["format"] == "int-or-string" {
            return Ok(Type::IntOrString);
        }
        let path = place.path;
        let mut inner = |schema: &Value| match schema {
            Value::Null | Value::Bool(_) => Ok(Type::Value),
            _ => self.shape(schema, Place { path: &format!("{path}[]"), ..place }),
        };
        let is_resource = schema["x-kubernetes-embedded-resource"] == true;
        Ok(match schema["type"].as_str() {
            Some("string") => Type::Text(choices(schema)),
            Some("integer") if schema["format"] == "int32" => Type::Int32,
            Some("integer") => Type::Int64,
            Some("number") => Type::Number,
            Some("boolean") => Type::Bool,
            Some("array") => Type::List(inner(&schema["items"])?.into()),
            Some("object") if is_condition(schema) => Type::Condition,
            Some("object") if is_resource || has_properties(schema) => {
                let name = self.names.take(&[place.name]);
                let record = self.record(schema, Place { name: &name, ..place }, is_resource)?;
                self.records.insert(name.clone(), record);
                Type::Record(name)
            }
            Some("object") => Type::Map(inner(&schema["additionalProperties"])?.into()),
            // Only a built-in schema may leave the type out without saying why.
            None if schema["type"].is_null()
                && (schema[PRESERVE] == true || !place.definitions.is_null()) =>
            {
                Type::Value
            }
            _ => {
                let found = match &schema["type"] {
                    Value::Null => "no type".into(),
                    other => format!("the type {other}"),
                };
                bail!(
                    "{path} has {found}, so a server would refuse the CRD; give it one of string, \
                     integer, number, boolean, array and object, or set {PRESERVE}"
                )
            }
        })
    }

    fn reference(&mut self, target: &str, place: Place) -> Result<Type> {
        let key = target.trim_start_matches("#/components/schemas/");
        let schema = place.definitions.get(key).with_context(|| {
            format!("{} has a $ref, which a CRD cannot; put the schema in its place", place.path)
        })?;
        match (key, self.referred.get(key)) {
            (OBJECT_META, _) => return Ok(Type::Metadata),
            // The server takes a number too, but always answers with text.
            (QUANTITY, _) => return Ok(Type::Text(Vec::new())),
            (_, Some(name)) => return Ok(Type::Record(name.clone())),
            _ if is_condition(schema) || !has_properties(schema) => {
                return self.shape(schema, place);
            }
            _ => {}
        }
        // A key is like `io.k8s.api.core.v1.PodSpec`.
        let parts: Vec<_> = key.rsplitn(4, '.').take(3).collect();
        let long: Vec<_> = parts.iter().rev().copied().collect();
        let name = self.names.take(&[parts.first().unwrap_or(&key), &long.join(" ")]);
        // First, since the schema may refer to itself.
        self.referred.insert(key.into(), name.clone());
        let record = self.record(schema, Place { name: &name, ..place }, false)?;
        self.records.insert(name.clone(), record);
        Ok(Type::Record(name))
    }
}

/// A field with a default may be left out. Built-in schemas give Go's zero values as defaults.
fn must_be_given(schema: &Value, key: &str) -> bool {
    let default = &schema["properties"][key]["default"];
    schema["required"].as_array().is_some_and(|keys| keys.contains(&key.into()))
        && [Value::Null, json!(""), json!(0), json!(false), json!({})].contains(default)
}

fn has_properties(schema: &Value) -> bool {
    schema["properties"].as_object().is_some_and(|properties| !properties.is_empty())
}

/// The SDKs write all six fields of the standard condition, and keep no others.
fn is_condition(schema: &Value) -> bool {
    let Some(properties) = schema["properties"].as_object() else { return false };
    let fits = |(key, field): (&String, &Value)| match key.as_str() {
        "observedGeneration" => field["type"] == "integer",
        "lastTransitionTime" => field["type"] == "string" || field["type"].is_null(),
        _ => field["type"] == "string",
    };
    schema[PRESERVE] != true && properties.keys().eq(CONDITION_KEYS) && properties.iter().all(fits)
}

fn choices(schema: &Value) -> Vec<String> {
    let values = schema["enum"].as_array().into_iter().flatten();
    values.filter_map(Value::as_str).map(String::from).collect()
}

/// With the listed values, which in Rust and Go are not part of the type.
fn describe(schema: &Value) -> String {
    let text = schema["description"].as_str().unwrap_or_default();
    let listed = schema["enum"].as_array().or(schema["items"]["enum"].as_array());
    let values: Vec<_> = listed.into_iter().flatten().map(Value::to_string).collect();
    match values.is_empty() || text.contains("Possible enum values") {
        true => comment(text),
        false => comment(&format!("{}\n\nValues: {}.", text.trim(), values.join(", "))),
    }
}
