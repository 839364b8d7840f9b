//! The Events with which the host answers a request to reconcile.

use std::collections::BTreeSet;

use anyhow::Result;
use windlass_model::{Object, marks};

use crate::events;
use crate::install::Installation;

pub enum Answer {
    Wrote(Vec<String>),
    /// The step and the cause.
    Failed(String),
}

/// The plugin's answer to any of these values of the annotation.
pub async fn find(
    installation: &Installation,
    plugin: &str,
    primary: &Object,
    requests: &BTreeSet<String>,
) -> Result<Option<Answer>> {
    let controller = format!("windlass.dev/{plugin}");
    let events = events::about(installation, primary).await?;
    let mut answers = events
        .iter()
        .filter(|it| it.reason == marks::RECONCILED_ON_REQUEST && it.controller == controller);
    Ok(answers.find_map(|event| {
        let after = |request: &String| event.note.strip_prefix(request)?.strip_prefix(": ");
        Some(match requests.iter().find_map(after)? {
            result if event.is_warning => {
                Answer::Failed(result.strip_prefix("failed at ").unwrap_or(result).to_owned())
            }
            "nothing to write" => Answer::Wrote(Vec::new()),
            writes => Answer::Wrote(writes.split(", ").map(str::to_owned).collect()),
        })
    }))
}
