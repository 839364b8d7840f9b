//! The JSON of a planned write. It waits as text, since a tree takes some thirty times as much.

use serde_json::Value;

/// Keys are in order, so equal content is equal text.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Body(Box<str>);

impl From<Value> for Body {
    fn from(value: Value) -> Self {
        Self(json_text(&value).into())
    }
}

/// Faster than `Value::to_string`, and it cannot fail on a `Value`.
pub fn json_text(value: &Value) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

impl Body {
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// Its `status`. Most bodies have none, and are not parsed.
    pub fn status(&self) -> Option<Value> {
        let mut value = self.0.contains(r#""status":"#).then(|| self.value())?;
        value.get_mut("status").map(Value::take)
    }
}
