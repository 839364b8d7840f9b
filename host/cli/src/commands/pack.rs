//! `windlass pack`: a plugin as YAML, for Git or kubectl.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use windlass_harness::files;
use windlass_model::rbac::{Install, Rights};
use windlass_model::{Object, input};

use crate::output::{self, OutputArgs, progress};
use crate::version::{ApproveArgs, RegistryArgs, VersionArgs};

/// Client-side apply copies an object into an annotation, and annotations hold this much.
const CLIENT_SIDE_APPLY_BYTES: usize = 256 << 10;

/// Print a plugin's ConfigMap, ServiceAccount and least RBAC as YAML
///
/// Needs no cluster. A component too large for one ConfigMap is split into chunks. Dangerous rights
/// and the version's digest go to standard error.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  windlass pack plugin.wasm --config plugin.yaml | kubectl apply --server-side -f -")]
pub struct Args {
    #[command(flatten)]
    version: VersionArgs,

    /// Also grant the rights of the version that runs now, so that it works until the swap is
    /// over: its component, or what `pack` printed for it
    #[arg(long, value_name = "OLD")]
    keep_rights_of: Option<PathBuf>,

    /// The plugin.yaml of the component in --keep-rights-of [default: that of --config]
    #[arg(long, value_name = "FILE", requires = "keep_rights_of")]
    old_config: Option<PathBuf>,

    #[command(flatten)]
    approve: ApproveArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    registry: RegistryArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut version = args.version.load(None).await?;
    version.config.approve(&args.approve, version.digest())?;
    version.warn_of_dangers();
    let install =
        Install { host_namespace: &args.version.host.namespace, plugin: &version.program.name };
    let kept = match &args.keep_rights_of {
        Some(old) => rights_of(old, &args, install).await?,
        None => Rights::default(),
    };
    let release = version.release(&args.registry).await?;
    let plugin = &release.plugin;
    for right in kept.without(&release.rights).describe() {
        progress(format!("{plugin}: keeping, for the old version only, {right}"));
    }

    // The ConfigMap comes last, so that all it needs is there when the host sees it.
    let rbac = install.objects(&release.rights.and(&kept)).into_iter().map(|(_, object)| object);
    let objects: Vec<Value> =
        rbac.chain(release.package.chunks).chain([release.package.config_map]).collect();
    progress(format!("{plugin}: version {}", release.version));
    if objects.iter().any(|object| object.to_string().len() >= CLIENT_SIDE_APPLY_BYTES) {
        progress(format!(
            "{plugin}: too large for a client-side apply, so use `kubectl apply --server-side`"
        ));
    }
    if args.output.is_json() {
        output::print_json(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))?;
    } else {
        output::print(&input::to_yaml_stream(&objects))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn rights_of(old: &Path, args: &Args, install: Install<'_>) -> Result<Rights> {
    if !old.extension().is_some_and(|extension| {
        ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    }) {
        let config = args.old_config.clone().or_else(|| args.version.config.clone());
        let program = VersionArgs { file: old.to_owned(), config, ..args.version.clone() }
            .load(None)
            .await?
            .program;
        return Ok(Rights::of(&program.manifest, &program.reach));
    }
    let documents = files::objects(&[old.to_owned()])?;
    let is_ours = |object: &&Value| {
        Object::from_value(object).is_ok_and(|object| install.selector().matches(&object))
    };
    let rights =
        Rights::granted_by(documents.iter().map(|document| document.value()).filter(is_ours));
    if rights.is_empty() {
        let Install { plugin, host_namespace } = install;
        bail!(
            "{} has no roles of plugin {plugin} in {host_namespace}; give what `windlass pack` \
             printed for it, or its component",
            old.display()
        );
    }
    Ok(rights)
}
