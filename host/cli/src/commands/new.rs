//! `windlass new`

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use windlass_harness::schemas;
use windlass_model::names::is_dns_label;

use crate::language::Language;
use crate::language::toolkit::{Files, embed};

/// The same in every language.
const COMMON: Files = embed! {
    "host/cli/templates/common/" => "": [
        "crds/greetings.yaml", "examples/hello.yaml", "plugin.yaml", "scenarios/greeting.yaml",
    ];
};

/// Start a plugin: working code, a CRD, an example and a passing scenario
///
/// The SDK is copied into the folder, so the plugin builds anywhere.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  windlass new greeter && cd greeter && windlass build && windlass test --faults")]
pub struct Args {
    /// The folder to fill. It is made if missing, and no file in it is overwritten
    dir: PathBuf,

    /// The plugin's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,

    /// The language to write it in
    #[arg(long, value_enum, default_value_t)]
    language: Language,
}

pub fn run(args: Args) -> Result<()> {
    let name = match args.name {
        Some(name) => name,
        None => folder_name(&args.dir)?,
    };
    check_name(&name)?;

    let toolkit = args.language.toolkit();
    let own = COMMON.iter().chain(toolkit.templates);
    let own = own.map(|(path, text)| (*path, text.replace("{{name}}", &name)));
    let vendored = toolkit.vendored.iter().map(|&(path, text)| (path, text.to_owned()));
    // The first line of each scenario, and of plugin.yaml, points an editor at its schema.
    let schemas = [
        ("windlass/schemas/scenario.schema.json", schemas::scenario()),
        ("windlass/schemas/plugin.schema.json", schemas::plugin_config()),
    ];
    let all = own.chain(vendored).chain(schemas);
    let files: Vec<_> = all.map(|(path, text)| (args.dir.join(path), text)).collect();

    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        bail!("{} already exists, so nothing was written; choose another folder", taken.display());
    }
    for (path, text) in &files {
        create(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    println!(
        "Created the plugin {name} in {}. Next, in that folder:\n\n  \
         windlass build\n  windlass test --faults",
        args.dir.display()
    );
    Ok(())
}

fn folder_name(dir: &Path) -> Result<String> {
    let resolved = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let name = resolved.file_name().with_context(|| {
        format!("cannot name the plugin after {}; give a name with --name", dir.display())
    })?;
    Ok(name.to_string_lossy().into_owned())
}

/// The name goes into source files unquoted, and must suit Kubernetes and every package manager.
fn check_name(name: &str) -> Result<()> {
    ensure!(
        is_dns_label(name) && name.starts_with(|first: char| first.is_ascii_lowercase()),
        "{name:?} cannot name a plugin: use up to 63 lower-case letters, digits and inner dashes, \
         starting with a letter; give such a name with --name"
    );
    Ok(())
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::File::create_new(path)?.write_all(text.as_bytes())
}
