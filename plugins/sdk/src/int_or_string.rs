//! A field that Kubernetes lets be a number or text.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};

/// A port number or name, or a count or percentage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum IntOrString {
    /// Such as `8080`.
    Int(i64),
    /// Such as `http` or `25%`.
    String(String),
}

// A derived implementation is much larger, and its error does not say what was expected.
impl<'de> Deserialize<'de> for IntOrString {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = IntOrString;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an integer or a string")
            }

            fn visit_i64<E: de::Error>(self, value: i64) -> Result<IntOrString, E> {
                Ok(IntOrString::Int(value))
            }

            fn visit_u64<E: de::Error>(self, value: u64) -> Result<IntOrString, E> {
                let too_large = |_| E::invalid_value(de::Unexpected::Unsigned(value), &self);
                value.try_into().map(IntOrString::Int).map_err(too_large)
            }

            fn visit_str<E: de::Error>(self, value: &str) -> Result<IntOrString, E> {
                Ok(IntOrString::String(value.into()))
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}
