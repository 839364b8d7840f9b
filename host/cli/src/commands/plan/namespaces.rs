//! The Namespaces in the files, for a `namespaceSelector`.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;
use windlass_input::Document;
use windlass_model::{Kind, Object, Program};

use crate::output::warn;

/// None unless the plugin has a `namespaceSelector`.
pub fn to_pick_from(program: &Program, documents: &[Document]) -> Result<Vec<Arc<Object>>> {
    let Some(selector) = &program.reach.selector else { return Ok(Vec::new()) };
    let namespaces = among(documents)?;
    if !namespaces.iter().any(|namespace| selector.matches(namespace)) {
        warn(format!(
            "no Namespace in the files matches the namespaceSelector {selector}, so the plugin \
             sees nothing in any namespace; add one that has those labels with -f"
        ));
    }
    Ok(namespaces)
}

/// Each has the label with its name, as on a server.
fn among(documents: &[Document]) -> Result<Vec<Arc<Object>>> {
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
