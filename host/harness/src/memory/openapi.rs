//! Checks a value against the OpenAPI keywords of a CRD's schema. Faults are worded as the server
//! words them, so that one expectation holds offline and live.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use windlass_input as input;

use super::formats::{compile_pattern, has_format};
use crate::values::{items, strings};

pub(super) fn validate(schema: &Value, value: &Value, path: &str, faults: &mut Vec<String>) {
    if !schema.is_object() || (value.is_null() && schema["nullable"] == true) {
        return;
    }
    let mut check = Check { schema, value, path, faults };
    if !check.has_type() {
        return;
    }
    check.choices();
    check.alternatives();
    match value {
        Value::Number(number) => check.number(number.as_f64().unwrap_or_default()),
        Value::String(text) => check.text(text),
        Value::Array(items) => check.list(items),
        Value::Object(map) => check.map(map),
        _ => {}
    }
}

pub(super) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_i64() || number.as_f64().is_some_and(is_whole) => {
            "integer"
        }
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// From 2^53 on, a float cannot tell.
fn is_whole(number: f64) -> bool {
    number.fract() == 0.0 && number.abs() < 2f64.powi(53)
}

struct Check<'a> {
    schema: &'a Value,
    value: &'a Value,
    path: &'a str,
    faults: &'a mut Vec<String>,
}

impl Check<'_> {
    fn invalid(&mut self, shown: impl std::fmt::Display, cause: &str) {
        let path = self.path;
        self.faults.push(format!("{path}: Invalid value: {shown}: {path} in body {cause}"));
    }

    fn has_type(&mut self) -> bool {
        let found = type_name(self.value);
        let expected = match self.schema["type"].as_str() {
            _ if self.schema["x-kubernetes-int-or-string"] == true => "integer,string",
            Some("number") if found == "integer" => return true,
            Some(expected) => expected,
            None => return true,
        };
        let fits = expected.split(',').any(|name| name == found);
        if !fits {
            self.invalid(format!("{found:?}"), &format!("must be of type {expected}: {found:?}"));
        }
        fits
    }

    fn choices(&mut self) {
        let (schema, value, path) = (self.schema, self.value, self.path);
        if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(value))
        {
            let supported = choices.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
            let fault =
                format!("{path}: Unsupported value: {value}: supported values: {supported}");
            self.faults.push(fault);
        }
    }

    fn alternatives(&mut self) {
        let (schema, value, path) = (self.schema, self.value, self.path);
        let passes = |schema: &Value| {
            let mut faults = Vec::new();
            validate(schema, value, path, &mut faults);
            faults.is_empty()
        };
        let passing = |keyword: &str| {
            Some(schema[keyword].as_array()?.iter().filter(|schema| passes(schema)).count())
        };
        for part in items(&schema["allOf"]) {
            validate(part, value, path, self.faults);
        }
        for (is_broken, cause) in [
            (passing("anyOf") == Some(0), "must validate at least one schema (anyOf)"),
            (
                passing("oneOf").is_some_and(|count| count != 1),
                "must validate one and only one schema (oneOf)",
            ),
            (schema.get("not").is_some_and(passes), "must not validate the schema (not)"),
        ] {
            if is_broken {
                self.invalid(format!("{:?}", type_name(value)), cause);
            }
        }
    }

    fn number(&mut self, number: f64) {
        for (keyword, exclusive, side, sign) in [
            ("minimum", "exclusiveMinimum", "greater", 1.0),
            ("maximum", "exclusiveMaximum", "less", -1.0),
        ] {
            let Some(bound) = self.schema[keyword].as_f64() else { continue };
            let is_exclusive = self.schema[exclusive] == true;
            if (number - bound) * sign < 0.0 || (is_exclusive && number == bound) {
                let or_equal = if is_exclusive { "" } else { " or equal to" };
                self.invalid(self.value, &format!("should be {side} than{or_equal} {bound}"));
            }
        }
        if let Some(factor) = self.schema["multipleOf"].as_f64() {
            let ratio = number / factor;
            if (ratio - ratio.round()).abs() > 1e-9 {
                self.invalid(self.value, &format!("should be a multiple of {factor}"));
            }
        }
    }

    fn below(&self, keyword: &str, count: usize) -> Option<u64> {
        self.schema[keyword].as_u64().filter(|least| (count as u64) < *least)
    }

    fn above(&self, keyword: &str, count: usize) -> Option<u64> {
        self.schema[keyword].as_u64().filter(|most| count as u64 > *most)
    }

    fn text(&mut self, text: &str) {
        let length = text.chars().count();
        if let Some(least) = self.below("minLength", length) {
            self.invalid(self.value, &format!("should be at least {least} chars long"));
        }
        if let Some(most) = self.above("maxLength", length) {
            self.faults.push(format!("{}: Too long: may not be more than {most} bytes", self.path));
        }
        if let Some(pattern) = self.schema["pattern"].as_str() {
            match compile_pattern(pattern) {
                Ok(regex) if regex.is_match(text) => {}
                Ok(_) => self.invalid(self.value, &format!("should match '{pattern}'")),
                Err(_) => tracing::warn!(pattern, "a pattern cannot be checked offline"),
            }
        }
        let format = self.schema["format"].as_str();
        if let Some(format) = format.filter(|format| !has_format(text, format)) {
            self.invalid(self.value, &format!("must be of type {format}: {}", self.value));
        }
    }

    fn size(&mut self, count: usize, least: &str, most: &str, noun: &str) {
        if let Some(least) = self.below(least, count) {
            self.invalid(count, &format!("should have at least {least} {noun}"));
        }
        if let Some(most) = self.above(most, count) {
            self.faults
                .push(format!("{}: Too many: {count}: must have at most {most} items", self.path));
        }
    }

    fn list(&mut self, items: &[Value]) {
        self.size(items.len(), "minItems", "maxItems", "items");
        let keys = &self.schema["x-kubernetes-list-map-keys"];
        let mut seen = BTreeSet::new();
        for (index, item) in items.iter().enumerate() {
            let path = format!("{}[{index}]", self.path);
            validate(&self.schema["items"], item, &path, self.faults);
            let identity = match self.schema["x-kubernetes-list-type"].as_str() {
                Some("set") => item.to_string(),
                Some("map") => {
                    let fields = strings(keys).map(|name| (name.to_owned(), item[name].clone()));
                    Value::Object(fields.collect()).to_string()
                }
                _ => continue,
            };
            if let Some(repeated) = seen.replace(identity) {
                self.faults.push(format!("{path}: Duplicate value: {repeated}"));
            }
        }
    }

    fn map(&mut self, map: &Map<String, Value>) {
        self.size(map.len(), "minProperties", "maxProperties", "properties");
        for name in strings(&self.schema["required"]).filter(|name| !map.contains_key(*name)) {
            self.faults.push(format!("{}: Required value", child_path(self.path, name)));
        }
        for (name, entry) in map {
            if let Some(schema) = entry_schema(self.schema, name) {
                validate(schema, entry, &child_path(self.path, name), self.faults);
            }
        }
    }
}

pub(super) fn child_path(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") }
}

/// The schema of a map's entry, if it has one.
pub(crate) fn entry_schema<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    let extra = schema.get("additionalProperties").filter(|extra| **extra != false);
    schema["properties"].get(name).or(extra)
}

/// The end of a message about the unknown field `name`. Empty if no field is spelt alike.
pub(crate) fn spelling_advice(schema: &Value, name: &str) -> String {
    let declared = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    input::nearest(name, declared.map(String::as_str))
        .map_or_else(String::new, |meant| format!("; did you mean `{meant}`?"))
}
