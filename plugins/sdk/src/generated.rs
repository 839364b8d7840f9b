//! A value that is generated once, and then read back from the child that holds it.

use crate::{Context, Error, ObjectRef, Resource, Result, Value};

impl Context<'_> {
    /// The text that the primary's own Secret or ConfigMap of this name holds under `key`, or else
    /// what `generate` returns. Put it in the child that you apply, whose other fields stay free to
    /// change, unlike with [`apply_once`](Self::apply_once).
    ///
    /// If the kind has `fields`, they must include `data`.
    pub fn generate_once<T: Resource>(
        &self,
        name: &str,
        key: &str,
        generate: impl FnOnce() -> String,
    ) -> Result<String> {
        self.generate_once_in::<T>(self.namespace(), name, key, generate)
    }

    /// Like [`generate_once`](Self::generate_once), for a tracked child or one of a cluster-scoped
    /// primary. An empty namespace means any.
    pub fn generate_once_in<T: Resource>(
        &self,
        namespace: &str,
        name: &str,
        key: &str,
        generate: impl FnOnce() -> String,
    ) -> Result<String> {
        Ok(self.held(&ObjectRef::new(T::KIND, namespace, name), key)?.unwrap_or_else(generate))
    }

    fn held(&self, holder: &ObjectRef, key: &str) -> Result<Option<String>> {
        for text in self.aimed().owned(&holder.api_version, &holder.kind) {
            let child: Value = serde_json::from_str(&text)?;
            let is_there = |namespace: &String| child["metadata"]["namespace"] == *namespace;
            if child["metadata"]["name"] == holder.name
                && holder.namespace.as_ref().is_none_or(is_there)
            {
                return child["data"][key].as_str().map(|it| decode(holder, key, it)).transpose();
            }
        }
        Ok(None)
    }
}

/// A value that cannot be read is an error, since a new one would silently replace it.
fn decode(holder: &ObjectRef, key: &str, stored: &str) -> Result<String> {
    if holder.api_version != "v1" || holder.kind != "Secret" {
        return Ok(stored.into());
    }
    text_of_base64(stored).ok_or_else(|| {
        Error::permanent(format!(
            "cannot read {holder}: data.{key} is not UTF-8 text; remove the key to have it \
             generated again"
        ))
    })
}

pub fn text_of_base64(encoded: &str) -> Option<String> {
    let (mut bytes, mut bits, mut count) = (Vec::new(), 0_u16, 0);
    for digit in encoded.trim_end_matches('=').bytes() {
        let value = match digit {
            b'A'..=b'Z' => digit - b'A',
            b'a'..=b'z' => digit - b'a' + 26,
            b'0'..=b'9' => digit - b'0' + 52,
            b'+' => 62,
            b'/' => 63,
            _ => return None,
        };
        (bits, count) = (bits << 6 | u16::from(value), count + 6);
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count).to_le_bytes()[0]);
        }
    }
    String::from_utf8(bytes).ok()
}
