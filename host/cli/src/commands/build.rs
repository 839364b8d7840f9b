//! `windlass build`

use std::path::PathBuf;

use crate::build::{OUTPUT, build};

/// Compile a plugin's source to a component
///
/// The language is taken from the folder's files. Python needs python3, TypeScript needs Node.js
/// and Go needs Go; the rest installs itself. For Rust, a missing Wasm target is installed
/// with micromamba, mamba, conda or rustup, whichever is found first.
///
/// The manifest is then checked, with the settings in the folder's plugin.yaml. One that no cluster
/// can honour fails the build.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  windlass build
  windlass build greeter --output dist/greeter.wasm")]
pub struct Args {
    /// The plugin's folder
    #[arg(default_value = ".")]
    dir: PathBuf,

    /// Where to write the component [default: DIR/plugin.wasm]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let output = args.output.unwrap_or_else(|| args.dir.join(OUTPUT));
    tokio::task::spawn_blocking(move || {
        build(&args.dir, None, &output)?;
        let kibibytes = output.metadata()?.len().div_ceil(1024);
        println!("Built {} ({kibibytes} KiB)", output.display());
        Ok(())
    })
    .await?
}
