//! Builds an [`Object`] from JSON text without building a tree: this runs on every watch event.

use super::managed_fields::{self, Entry};
use super::{Object, ObjectError, Owner};
use crate::{Kind, fingerprint, marks, origin};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::{borrow::Cow, fmt};

/// Lists of owner references kept for sharing, and the most bytes of one.
const RECENT_OWNERS: usize = 1024;
const LONGEST_RECENT_OWNERS: usize = 1024;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// A JSON object's members, with their values left as text.
pub(super) struct Members<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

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
pub(super) struct MapText<'a>(&'a mut String, bool);

impl<'a> MapText<'a> {
    pub fn open(text: &'a mut String) -> Self {
        text.push('{');
        Self(text, true)
    }

    pub fn key(&mut self, key: &str) -> &mut String {
        if !std::mem::take(&mut self.1) {
            self.0.push(',');
        }
        push_string(self.0, key);
        self.0.push(':');
        self.0
    }

    pub fn close(self) {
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
    let mut tracking = Tracking::default();
    let mut map = MapText::open(&mut text);
    push_string(map.key("apiVersion"), &kind.api_version);
    push_string(map.key("kind"), &kind.kind);
    for (key, value) in &members {
        match key.as_ref() {
            "apiVersion" | "kind" => {}
            "metadata" => tracking = metadata(value, &mut object, map.key(key))?,
            _ => map.key(key).push_str(value.get()),
        }
    }
    map.close();
    if object.key.name.is_empty() {
        return Err(ObjectError("metadata.name is missing".into()));
    }
    // A copy of the exact size: shrinking in place would leave a hole behind every object.
    object.json = text.as_str().into();
    tracking.interpret(&mut object, kind);
    Ok(object)
}

/// Metadata whose meaning depends on the rest.
#[derive(Default)]
struct Tracking<'a> {
    managers: Vec<Entry<'a>>,
    primary_mark: Option<&'a str>,
}

impl Tracking<'_> {
    fn interpret(self, object: &mut Object, kind: &Kind) {
        object.held_fields = managed_fields::held_fields(&self.managers);
        object.managed_at_other_version = managed_fields::names_other_version(&self.managers, kind);
        object.created_by = managed_fields::creator(&self.managers);
        if let Some(mark) = self.primary_mark
            && object.applied_mark != 0
            && object.controller().is_none()
            && !object.terminating
            && managed_fields::show_a_restore(&self.managers, !object.owners.is_empty())
            && let Some(primary) = origin::marked_owner(object, kind, mark)
        {
            object.owners = object.owners.iter().cloned().chain([primary]).collect();
            object.restored = true;
        }
    }
}

fn metadata<'a>(
    json: &'a RawValue,
    object: &mut Object,
    text: &mut String,
) -> Result<Tracking<'a>, ObjectError> {
    let mut tracking = Tracking::default();
    let Members(members) = read(json.get(), "metadata", "a map")?;
    let mut map = MapText::open(text);
    for (key, value) in members.into_iter().filter(|(_, value)| value.get() != "null") {
        match key.as_ref() {
            "managedFields" => {
                tracking.managers = serde_json::from_str(value.get()).unwrap_or_default();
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
            "annotations" => tracking.primary_mark = annotations(value, object)?,
            "finalizers" => {
                object.finalizers = read(value.get(), "metadata.finalizers", "a list of strings")?
            }
            "ownerReferences" => object.owners = owners(value.get())?,
            _ => {}
        }
        map.key(&key).push_str(value.get());
    }
    map.close();
    Ok(tracking)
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

/// Returns the value of [`marks::PRIMARY`].
fn annotations<'a>(
    json: &'a RawValue,
    object: &mut Object,
) -> Result<Option<&'a str>, ObjectError> {
    let mut primary_mark = None;
    let Members(members) = read(json.get(), "metadata.annotations", "a map")?;
    for (key, value) in members {
        match key.as_ref() {
            marks::ADOPT => object.offered = value.get() == "\"true\"",
            marks::APPLIED => object.applied_mark = fingerprint(value.get().trim_matches('"')),
            marks::PRIMARY => primary_mark = Some(value.get().trim_matches('"')),
            _ => {}
        }
    }
    Ok(primary_mark)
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
