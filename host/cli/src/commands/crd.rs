//! `windlass crd`: the one CRD that the host needs.

use anyhow::Result;
use windlass_input as input;
use windlass_model::status;

use crate::output;

/// Print the PluginStatus CRD
///
/// The host needs it to report on plugins. The Helm chart installs it for you.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  windlass crd | kubectl apply -f -")]
pub struct Args {}

pub fn run() -> Result<()> {
    output::print(&input::to_yaml(&status::crd()))
}
