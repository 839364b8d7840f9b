//! `windlass pack`: a plugin as YAML, for Git or kubectl.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use windlass_input::{self as input, files};
use windlass_model::Object;
use windlass_model::rbac::{Install, Rights};
use windlass_source::{Package, grants_config_map};

use crate::component;
use crate::output::{self, OutputArgs, progress, warn};
use crate::version::{ApproveArgs, Config, RegistryArgs, VersionArgs};

/// Client-side apply copies an object into an annotation, and annotations hold this much.
const CLIENT_SIDE_APPLY_BYTES: usize = 256 << 10;
const CONFIG_HELP: &str = "A plugin.yaml with settings, namespaces and limits; without it, the \
                           plugin has no settings and works in every namespace";

/// Print a plugin's ConfigMap, ServiceAccount and least RBAC as YAML
///
/// Needs no cluster. A component too large for one ConfigMap is split into chunks. Dangerous rights
/// and the version's digest go to standard error.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  windlass pack plugin.wasm --config plugin.yaml | kubectl apply --server-side -f -")]
#[command(mut_arg("config", |arg| arg.help(CONFIG_HELP)))]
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

pub async fn run(args: Args) -> Result<()> {
    let mut version = args.version.load(None).await?;
    version.config.approve(&args.approve, version.digest())?;
    version.warn_of_dangers();
    if args.version.config.is_none() {
        warn(format!(
            "with no --config, plugin {} has no settings and works in every namespace, also if \
             this is applied over a version that has a plugin.yaml",
            version.program.name
        ));
    }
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
    let grants =
        release.grants.iter().map(|it| grants_config_map(install.host_namespace, plugin, it));
    let Package { chunks, config_map } = release.package;
    let objects: Vec<Value> = rbac.chain(grants).chain(chunks).chain([config_map]).collect();
    progress(format!("{plugin}: version {}", release.version));
    if objects.iter().any(|object| object.to_string().len() >= CLIENT_SIDE_APPLY_BYTES) {
        progress(format!(
            "{plugin}: too large for a client-side apply, so use `kubectl apply --server-side`"
        ));
    }
    if args.output.is_json() {
        output::print_json(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))
    } else {
        output::print(&input::to_yaml_stream(&objects))
    }
}

async fn rights_of(old: &Path, args: &Args, install: Install<'_>) -> Result<Rights> {
    // Read once, as it may be a pipe.
    let (name, bytes) = (files::name(old), files::read(old)?);
    if component::is_binary(&bytes) {
        let version = &args.version;
        let config = Config::read(args.old_config.as_deref().or(version.config.as_deref()))?;
        let guest = tokio::task::block_in_place(|| component::compile(&name, bytes))?.guest;
        let described = config.describe(guest, version.name.as_deref(), install.host_namespace);
        let program = described.await.context(name)?;
        return Ok(Rights::of(&program.manifest, &program.reach));
    }
    let documents = input::objects(&name, &bytes)?;
    let is_ours = |object: &&Value| {
        Object::from_value(object).is_ok_and(|object| install.selector().matches(&object))
    };
    let rights =
        Rights::granted_by(documents.iter().map(|document| document.value()).filter(is_ours));
    if rights.is_empty() {
        let Install { plugin, host_namespace } = install;
        bail!(
            "{name} has no roles of plugin {plugin} in {host_namespace}; give what `windlass pack` \
             printed for it, or its component"
        );
    }
    Ok(rights)
}
