//! Builds an [`Object`] from JSON text without building a tree: this runs on every watch event.

use super::{HeldFields, Object, ObjectError, Owner};
use crate::{Kind, fields, fingerprint, marks};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::{borrow::Cow, fmt};

/// Distinct field sets shared between children. A plugin has a handful per kind.
const MAX_SHARED_FIELD_SETS: usize = 512;
/// Lists of owner references kept for sharing, and the most bytes of one.
const RECENT_OWNERS: usize = 1024;
const LONGEST_RECENT_OWNERS: usize = 1024;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// A JSON object's members, with their values left as text.
struct Members<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collect;
        impl<'de> Visitor<'de> for Collect {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::with_capacity(12);
                while let Some((Text(key), value)) = map.next_entry::<Text, &RawValue>()? {
                    members.push((key, value));
                }
                Ok(Members(members))
            }
        }
        deserializer.deserialize_map(Collect)
    }
}

/// Writes a JSON object from members that are already text.
struct MapText<'a>(&'a mut String, bool);

impl<'a> MapText<'a> {
    fn open(text: &'a mut String) -> Self {
        text.push('{');
        Self(text, true)
    }

    fn key(&mut self, key: &str) -> &mut String {
        if !std::mem::take(&mut self.1) {
            self.0.push(',');
        }
        push_string(self.0, key);
        self.0.push(':');
        self.0
    }

    fn close(self) {
        self.0.push('}');
    }
}

/// Writes a JSON string with no quote between its own two.
fn push_string(text: &mut String, string: &str) {
    let needs_escape = |character: char| character < ' ' || character == '"' || character == '\\';
    text.push('"');
    let mut rest = string;
    while let Some(at) = rest.find(needs_escape) {
        text.extend([&rest[..at], &format!("\\u{:04x}", rest.as_bytes()[at])]);
        rest = &rest[at + 1..];
    }
    text.extend([rest, "\""]);
}

fn read<'a, T: Deserialize<'a>>(
    json: &'a str,
    field: &str,
    expected: &str,
) -> Result<T, ObjectError> {
    serde_json::from_str(json).map_err(|_| ObjectError(format!("{field} must be {expected}")))
}

fn read_text<'a>(value: &'a RawValue, field: &str) -> Result<Cow<'a, str>, ObjectError> {
    read::<Text>(value.get(), field, "a string").map(|text| text.0)
}

pub(super) fn object(json: &str, kind: &Kind) -> Result<Object, ObjectError> {
    let Members(members) = read(json, "the document", "a JSON map")?;
    let mut object = Object::default();
    let mut text = String::with_capacity(json.len() + 64);
    let mut map = MapText::open(&mut text);
    push_string(map.key("apiVersion"), &kind.api_version);
    push_string(map.key("kind"), &kind.kind);
    for (key, value) in &members {
        match key.as_ref() {
            "apiVersion" | "kind" => {}
            "metadata" => metadata(value, &mut object, map.key(key))?,
            _ => map.key(key).push_str(value.get()),
        }
    }
    map.close();
    if object.key.name.is_empty() {
        return Err(ObjectError("metadata.name is missing".into()));
    }
    // A copy of the exact size: shrinking in place would leave a hole behind every object.
    object.json = text.as_str().into();
    Ok(object)
}

fn metadata(json: &RawValue, object: &mut Object, text: &mut String) -> Result<(), ObjectError> {
    let Members(members) = read(json.get(), "metadata", "a map")?;
    let mut map = MapText::open(text);
    for (key, value) in members.into_iter().filter(|(_, value)| value.get() != "null") {
        match key.as_ref() {
            "managedFields" => {
                object.held_fields = held_fields(value);
                continue;
            }
            "name" => object.key.name = read_text(value, "metadata.name")?.into(),
            "namespace" => object.key.namespace = read_text(value, "metadata.namespace")?.into(),
            "uid" => object.uid = read_text(value, "metadata.uid")?.into(),
            "resourceVersion" => object.resource_version = resource_version(value)?,
            "generation" => {
                object.generation = read(value.get(), "metadata.generation", "a number")?
            }
            "deletionTimestamp" => object.terminating = true,
            "labels" => {
                object.labels = labels(value, map.key(&key))?;
                continue;
            }
            "annotations" => annotations(value, object)?,
            "finalizers" => {
                object.finalizers = read(value.get(), "metadata.finalizers", "a list of strings")?
            }
            "ownerReferences" => object.owners = owners(value.get())?,
            _ => {}
        }
        map.key(&key).push_str(value.get());
    }
    map.close();
    Ok(())
}

fn resource_version(value: &RawValue) -> Result<u64, ObjectError> {
    match value.get().trim_matches('"') {
        "" => Ok(0),
        digits => read(digits, "metadata.resourceVersion", "a string of digits"),
    }
}

/// Writes the labels, and returns where in `text` they are.
fn labels(json: &RawValue, text: &mut String) -> Result<Range<usize>, ObjectError> {
    let Members(members) = read(json.get(), "metadata.labels", "a map")?;
    let start = text.len();
    let mut map = MapText::open(text);
    for (key, value) in members {
        push_string(map.key(&key), &read_text(value, "each value of metadata.labels")?);
    }
    map.close();
    Ok(start..text.len())
}

fn annotations(json: &RawValue, object: &mut Object) -> Result<(), ObjectError> {
    let Members(members) = read(json.get(), "metadata.annotations", "a map")?;
    for (key, value) in members {
        match key.as_ref() {
            marks::ADOPT => object.offered = value.get() == "\"true\"",
            marks::APPLIED => object.applied_mark = fingerprint(value.get().trim_matches('"')),
            _ => {}
        }
    }
    Ok(())
}

/// Siblings tend to arrive close together, so most share one copy of their owners.
fn owners(json: &str) -> Result<Arc<[Owner]>, ObjectError> {
    type Recent = Option<(Box<str>, Arc<[Owner]>)>;
    static RECENT: [Mutex<Recent>; RECENT_OWNERS] = [const { Mutex::new(None) }; RECENT_OWNERS];
    let slot = &RECENT[fingerprint(json) as usize % RECENT_OWNERS];
    let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, owners)) = slot.as_ref().filter(|(text, _)| **text == *json) {
        return Ok(owners.clone());
    }
    let owners: Arc<[Owner]> = read(json, "metadata.ownerReferences", "a list of references")?;
    *slot = (json.len() <= LONGEST_RECENT_OWNERS).then(|| (json.into(), owners.clone()));
    Ok(owners)
}

fn held_fields(json: &RawValue) -> Option<Arc<HeldFields>> {
    #[derive(Deserialize)]
    struct Entry<'a> {
        #[serde(default, borrow)]
        manager: Cow<'a, str>,
        #[serde(default, borrow)]
        operation: Cow<'a, str>,
        #[serde(rename = "fieldsV1", borrow)]
        fields: Option<&'a RawValue>,
    }

    let entries = serde_json::from_str::<Vec<Entry>>(json.get()).ok()?;
    let of_plugins = entries.iter().filter_map(|entry| {
        Some((marks::plugin_of_manager(&entry.manager)?, entry, entry.fields?))
    });
    // After an adoption an earlier plugin's entry may remain, but the label has changed hands.
    let (plugin, ..) =
        of_plugins.clone().max_by_key(|(.., fields)| fields.get().contains(marks::MANAGED_BY))?;
    let through = |applied: bool| {
        let own = of_plugins
            .clone()
            .filter(|(of, entry, _)| *of == plugin && (entry.operation == "Apply") == applied);
        // The server keeps an entry for each apiVersion through which a manager has updated.
        own.filter_map(|(.., fields)| without_owner_references(fields)).reduce(fields::joined)
    };
    Some(share(HeldFields {
        plugin: plugin.into(),
        applied: through(true),
        updated: through(false),
        all: OnceLock::new(),
    }))
}

fn without_owner_references(fields: &RawValue) -> Option<String> {
    let mut text = String::with_capacity(fields.get().len());
    let mut map = MapText::open(&mut text);
    for (key, value) in serde_json::from_str::<Members>(fields.get()).ok()?.0 {
        if key != "f:metadata" {
            map.key(&key).push_str(value.get());
            continue;
        }
        let mut metadata = MapText::open(map.key(&key));
        for (key, value) in serde_json::from_str::<Members>(value.get()).ok()?.0 {
            if key != "f:ownerReferences" {
                metadata.key(&key).push_str(value.get());
            }
        }
        metadata.close();
    }
    map.close();
    Some(text)
}

fn share(fields: HeldFields) -> Arc<HeldFields> {
    static SHARED: LazyLock<Mutex<HashMap<u64, Arc<HeldFields>>>> = LazyLock::new(Mutex::default);
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    let slot = fingerprint(fields.identity());
    if let Some(known) = shared.get(&slot).filter(|known| known.identity() == fields.identity()) {
        return known.clone();
    }
    if shared.len() >= MAX_SHARED_FIELD_SETS {
        shared.clear();
    }
    let fields = Arc::new(fields);
    shared.insert(slot, fields.clone());
    fields
}
