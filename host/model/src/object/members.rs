//! Reads and writes one level of a JSON map, and leaves the values as text.

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::marker::PhantomData;
use std::{borrow::Cow, fmt};

#[derive(Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// In the order written, with any repeats.
pub struct Members<'a, K>(pub Vec<(K, &'a RawValue)>);

impl<'de, K: Deserialize<'de>> Deserialize<'de> for Members<'de, K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collect<K>(PhantomData<K>);
        impl<'de, K: Deserialize<'de>> Visitor<'de> for Collect<K> {
            type Value = Members<'de, K>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::with_capacity(12);
                while let Some(member) = map.next_entry()? {
                    members.push(member);
                }
                Ok(Members(members))
            }
        }
        deserializer.deserialize_map(Collect(PhantomData))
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
pub(super) fn push_string(text: &mut String, string: &str) {
    let needs_escape = |character: char| character < ' ' || character == '"' || character == '\\';
    text.push('"');
    let mut rest = string;
    while let Some(at) = rest.find(needs_escape) {
        text.extend([&rest[..at], &format!("\\u{:04x}", rest.as_bytes()[at])]);
        rest = &rest[at + 1..];
    }
    text.extend([rest, "\""]);
}
