//! `windlass import`

use std::path::PathBuf;

use anyhow::Result;

use crate::metacontroller::{Import, Inputs};
use crate::output::{print, warn};

/// Make a plugin's project from a Metacontroller controller and its hook
///
/// The hook is copied as it is, with the files beside it that it uses, and `windlass build` makes a
/// plugin that runs it. It may be Python that starts an http.server, or JavaScript for
/// Metacontroller's nodejs-server. Whatever cannot be carried over is named in a warning, and in the
/// project's README. No cluster is needed.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  windlass import metacontroller controller.yaml sync.py --crd crd.yaml --into site
  cd site && windlass build && windlass test")]
pub struct Args {
    /// What the controller was written for
    #[arg(value_enum)]
    from: Framework,

    /// A file with the CompositeController or DecoratorController. It may hold several, and the
    /// hook's Deployment, whose arguments and environment are kept
    #[arg(value_name = "CONTROLLER")]
    file: PathBuf,

    /// The hook's .py or .js file, a folder to copy whole, or a YAML file with the ConfigMap that holds it
    hook: PathBuf,

    /// The folder to fill. It is made if missing, and no file in it is overwritten
    #[arg(long, value_name = "DIR")]
    into: PathBuf,

    /// A file or folder with the CRDs of the custom kinds that it uses. May be repeated
    #[arg(long, value_name = "PATH")]
    crd: Vec<PathBuf>,

    /// A file or folder with objects for the project's first scenario. May be repeated
    #[arg(long, value_name = "PATH")]
    example: Vec<PathBuf>,

    /// A kind that the customize hook may ask for, such as v1/secrets or apps/v1/deployments. May be
    /// repeated [default: those that the hook's source names]
    #[arg(long, value_name = "APIVERSION/RESOURCE")]
    related: Vec<String>,

    /// Import only the controller of this name. May be repeated [default: all in the file]
    #[arg(long, value_name = "NAME")]
    controller: Vec<String>,

    /// The plugin's name [default: the first controller's]
    #[arg(long)]
    name: Option<String>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Framework {
    Metacontroller,
}

pub fn run(args: Args) -> Result<()> {
    let Args { from: Framework::Metacontroller, file, hook, into, name, .. } = args;
    let Args { crd: crds, example: examples, related, controller: only, .. } = args;
    let Import { project, notes } =
        Import::read(Inputs { file, hook, crds, examples, related, only, name }, &into)?;
    project.write(&into)?;
    notes.iter().for_each(warn);
    print(&format!(
        "Created the plugin {} in {}. Next, in that folder:\n\n  windlass build\n  windlass test\n\n\
         Its README.md says how to take over from Metacontroller.",
        project.name,
        into.display()
    ))
}
