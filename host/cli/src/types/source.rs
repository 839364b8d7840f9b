//! One version of a kind, with its schema, wherever it was found.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;
use windlass_model::Resource;

pub struct Source {
    pub resource: Resource,
    pub schema: Value,
    /// What a `$ref` in the schema points to, by name. Only built-in kinds have any.
    pub definitions: Arc<Value>,
    /// The file or the cluster, for messages.
    pub origin: String,
}

impl Source {
    /// These names go into source code and file names, so they must be ones that a server allows.
    pub fn check_names(&self) -> Result<()> {
        let Resource { kind, plural, .. } = &self.resource;
        let version = kind.version();
        for (what, name, inner) in [
            ("group", kind.group(), ".-"),
            ("version", version, "-"),
            ("kind", &kind.kind, "-"),
            ("plural", plural, "-"),
        ] {
            let is_allowed =
                |letter: char| letter.is_ascii_alphanumeric() || inner.contains(letter);
            let is_core_group = what == "group" && !kind.api_version.contains('/');
            ensure!(
                is_core_group
                    || name.starts_with(|first: char| first.is_ascii_alphanumeric())
                        && name.chars().all(is_allowed),
                "{}: no API server takes {name:?} as a {what}; use letters, digits and dashes",
                self.origin
            );
        }
        Ok(())
    }
}
