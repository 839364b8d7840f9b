//! Decodes a [`Node`] into a Rust type, with errors in the words of YAML rather than of Rust.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Expected, IntoDeserializer, Unexpected, Visitor};
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::error::unknown;
use crate::{Error, Node, scalar};

impl Node<'_> {
    /// Decodes it as a `T`. Where a map or list is due, an empty value counts as an empty one.
    pub fn decode<T: DeserializeOwned>(self) -> Result<T, Error> {
        serde_path_to_error::deserialize(Decoder(self)).map_err(|error| {
            let (mut parent, mut node) = (self, self);
            for segment in error.path() {
                let next = match segment {
                    Segment::Seq { index } => node.at(*index),
                    Segment::Map { key } | Segment::Enum { variant: key } => node.get(key),
                    Segment::Unknown => None,
                };
                (parent, node) = next.map_or((parent, node), |next| (node, next));
            }
            match error.into_inner() {
                Fault::Key(message) => parent.error_on(node.line(), message),
                Fault::Value(message) => node.error(message),
            }
        })
    }
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("{0}")]
    Key(String),
    #[error("{0}")]
    Value(String),
}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Value(message.to_string())
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let expected = describe_expected(expected);
        let advice = match (found, expected.as_str()) {
            (Unexpected::Bool(_), "text") => {
                "; unquoted words such as `yes`, `no` and `on` mean true or false, so put it in \
                 quotes"
            }
            (Unexpected::Signed(_) | Unexpected::Unsigned(_) | Unexpected::Float(_), "text") => {
                "; put it in quotes"
            }
            (Unexpected::Str(text), _)
                if is_quoted_scalar(text)
                    && !expected.starts_with("a list")
                    && expected != "a map" =>
            {
                "; remove the quotes"
            }
            (Unexpected::Str(_), "a list") => "; write it as `[one, two]`",
            _ => "",
        };
        Self::Value(format!("expected {expected}, found {}{advice}", describe_found(found)))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::Value(format!(
            "expected {}, found {}",
            describe_expected(expected),
            describe_found(found)
        ))
    }

    fn unknown_variant(variant: &str, valid: &'static [&'static str]) -> Self {
        Self::Value(unknown("value", variant, valid))
    }

    fn unknown_field(key: &str, valid: &'static [&'static str]) -> Self {
        Self::Key(unknown("key", key, valid))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::Value(format!("missing key `{key}`"))
    }
}

fn is_quoted_scalar(text: &str) -> bool {
    matches!(scalar::plain(text), Ok(Value::Bool(_) | Value::Number(_)))
}

fn describe_expected(expected: &dyn Expected) -> String {
    let expected = expected.to_string();
    match expected.as_str() {
        "a string" => "text",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number, 0 or more",
        "i32" => "a whole number that fits in 32 bits",
        "i64" | "isize" => "a whole number",
        "f32" | "f64" => "a number",
        other if other.starts_with("struct ") => "a map",
        other if other.starts_with("enum ") => "one word",
        other => other,
    }
    .to_owned()
}

/// Text is never quoted back, as it may be secret.
fn describe_found(found: Unexpected<'_>) -> String {
    match found {
        Unexpected::Bool(flag) => flag.to_string(),
        Unexpected::Signed(number) => format!("the number {number}"),
        Unexpected::Unsigned(number) => format!("the number {number}"),
        Unexpected::Float(number) => format!("the number {number}"),
        Unexpected::Str(_) => "text".into(),
        Unexpected::Unit => "nothing".into(),
        Unexpected::Seq => "a list".into(),
        Unexpected::Map => "a map".into(),
        other => other.to_string(),
    }
}

struct Decoder<'a>(Node<'a>);

impl<'de> Decoder<'de> {
    fn entries(self) -> impl de::MapAccess<'de, Error = Fault> {
        MapDeserializer::new(self.0.entries().map(|(key, entry)| (key, Self(entry))))
    }

    fn items(self) -> impl de::SeqAccess<'de, Error = Fault> {
        SeqDeserializer::new(self.0.items().map(Self))
    }
}

impl<'de> IntoDeserializer<'de, Fault> for Decoder<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> de::Deserializer<'de> for Decoder<'de> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.0.value() {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => visitor.visit_u64(whole),
                (_, Some(whole)) => visitor.visit_i64(whole),
                _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Array(_) => visitor.visit_seq(self.items()),
            Value::Object(_) => visitor.visit_map(self.entries()),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.0.value().is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.0.value().is_null() {
            visitor.visit_seq(self.items())
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.0.value() {
            Value::Null => visitor.visit_map(self.entries()),
            // Serde would fill a struct from a list, field by field.
            Value::Array(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.0.value() {
            Value::String(word) => visitor.visit_enum(word.as_str().into_deserializer()),
            Value::Object(map) if map.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.entries()))
            }
            _ => Err(Fault::Value(format!("expected one of `{}`", variants.join("`, `")))),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct tuple tuple_struct identifier ignored_any
    }
}
