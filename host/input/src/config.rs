//! Reads a `plugin.yaml`.

use windlass_model::PluginConfig;

use crate::read::document_within;
use crate::{Error, Node, document, refused_setting, selector, to_yaml};

/// Reads and checks a `plugin.yaml`. `file` is what messages call it.
pub fn parse(file: &str, bytes: &[u8]) -> Result<PluginConfig, Error> {
    let advice = "keep bulk data in objects that the plugin reads";
    let document = document_within(file, bytes, PluginConfig::MAX_BYTES, advice)?;
    let mut config: PluginConfig =
        document.root().decode().map_err(|error| explain(document.root(), error))?;
    // Commenting out the last namespace must not let the plugin into all of them.
    if document.root().get("namespaces").is_some() {
        config.namespaces.get_or_insert_default();
    }
    check(&config, document.root())?;
    Ok(config)
}

/// As [`parse`], with the file as text: as it was written, unless that is not UTF-8.
pub fn parse_with_text(file: &str, bytes: Vec<u8>) -> Result<(PluginConfig, String), Error> {
    let config = parse(file, &bytes)?;
    match String::from_utf8(bytes) {
        Ok(text) => Ok((config, text)),
        Err(other) => Ok((config, to_yaml(document(file, other.as_bytes())?.value()))),
    }
}

/// A plugin's `reason` for refusing the settings of this `plugin.yaml`, at the line that it means.
pub fn refusal(file: &str, bytes: &[u8], reason: &str) -> Error {
    let document = document(file, bytes).ok();
    let settings = document.as_ref().and_then(|document| document.root().get("settings"));
    let fix = if settings.is_some() { "correct `settings`" } else { "add `settings`" };
    let line = settings.map(|settings| refused_setting(settings, reason).line());
    Error {
        line,
        ..Error::new(file, format!("the plugin rejects its settings: {reason}; {fix} there"))
    }
}

/// `error`, or a better one if it is about how the namespaces are picked. `root` has those keys.
pub fn explain(root: Node<'_>, error: Error) -> Error {
    let picks_by_label = |node: &Node| {
        let is_about_it = error.message.starts_with(&format!("{}:", node.path()));
        is_about_it && (node.value().is_object() || node.value().to_string().contains('='))
    };
    if let Some(namespaces) = root.get("namespaces").filter(picks_by_label) {
        return namespaces
            .error("this is a list of names; to pick by label, use `namespaceSelector`");
    }
    root.get("namespaceSelector").and_then(|it| selector::explain(it, &error)).unwrap_or(error)
}

/// Refuses values that are well typed but wrong. `node` is where they were written.
pub fn check(config: &PluginConfig, node: Node<'_>) -> Result<(), Error> {
    config.fault().map_or(Ok(()), |(path, message)| Err(node.closest(&path).error(message)))
}
