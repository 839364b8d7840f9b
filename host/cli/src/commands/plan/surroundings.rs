//! What the files say about the cluster around a plugin's objects: its Namespaces.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;
use windlass_input::Document;
use windlass_model::{Kind, Object};

/// Each has the label with its name, as on a server.
pub fn namespaces(documents: &[Document]) -> Result<Vec<Arc<Object>>> {
    let is_namespace = |it: &&Document| Kind::of(it.value()).is_some_and(|it| it.is_namespace());
    let read = |document: &Document| {
        let parse = |value| Object::from_value(value).map_err(|it| document.root().error(it));
        let name = parse(document.value())?.key.name;
        let mut namespace = document.value().clone();
        namespace["metadata"]["labels"]["kubernetes.io/metadata.name"] = json!(name);
        namespace["metadata"]["namespace"] = json!("");
        Ok(Arc::new(parse(&namespace)?))
    };
    documents.iter().filter(is_namespace).map(read).collect()
}
