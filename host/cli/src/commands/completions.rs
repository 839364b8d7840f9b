//! `windlass completions`.

use anyhow::Result;
use clap_complete::Shell;

use crate::output;

/// Print a shell's completion script
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  source <(windlass completions bash)")]
pub struct Args {
    /// The shell to print it for
    shell: Shell,
}

pub fn run(args: Args, mut cli: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "windlass", &mut script);
    output::print(String::from_utf8(script)?.trim_end())
}
