//! `windlass push`: installs or swaps a plugin, and waits for the verdict.

use std::process::ExitCode;

use anyhow::{Result, bail};
use windlass_model::rbac::Rights;
use windlass_model::{Program, Reach};

use crate::connect::ConnectArgs;
use crate::install::Installation;
use crate::install::deploy::{DeployArgs, deploy};
use crate::install::roles::Roles;
use crate::output::OutputArgs;
use crate::version::{ApproveArgs, RegistryArgs, VersionArgs};

/// Install or swap a plugin, and wait for the host's verdict
///
/// Writes what `pack` prints, and exits with 1 and the reason unless the version becomes active.
/// Rights that the version needs are granted first. Rights that only the old version needs are
/// dropped once the new one has passed its probation, which `push` then waits for.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  windlass push plugin.wasm --config plugin.yaml\n  \
    windlass push plugin.wasm --oci registry.example.com/team/plugin:1.2")]
pub struct Args {
    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    connect: ConnectArgs,
}

#[derive(Clone, Debug, clap::Args)]
#[command(mut_arg("grants", |arg| arg.conflicts_with("code_only")))]
pub struct Options {
    #[command(flatten)]
    pub version: VersionArgs,

    #[command(flatten)]
    pub approve: ApproveArgs,

    #[command(flatten)]
    pub deploy: DeployArgs,

    #[command(flatten)]
    pub registry: RegistryArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let options = &args.options;
    let installation = Installation::connect(&args.connect, &options.version.host).await?;
    let mut version = options.version.load(Some(&installation)).await?;
    version.config.approve(&options.approve, version.digest())?;
    if options.version.config.is_none() && !options.deploy.code_only {
        refuse_edited_namespaces(&installation, &version.program).await?;
    }
    version.warn_of_dangers();
    let release = version.release(&options.registry).await?;
    deploy(&installation, &release, &options.deploy).await?.conclude(args.output)
}

/// A `plugin.yaml` that is kept from the ConfigMap may have been edited by a tenant, who must not
/// get rights in more namespaces out of an administrator's next push.
async fn refuse_edited_namespaces(installation: &Installation, program: &Program) -> Result<()> {
    let Program { name, manifest, reach, .. } = program;
    let saved = installation.store().saved(name).await.ok().flatten();
    let Some(active) = saved.filter(|saved| !saved.removed).map(|saved| saved.active) else {
        return Ok(());
    };
    let running = Reach::new(&installation.namespace, active.namespaces.as_deref());
    let further = Rights::of(manifest, reach).without(&Rights::of(manifest, &running));
    if running.namespaces.is_none() || further.is_empty() {
        return Ok(());
    }
    if let Some(right) = Roles::lacking(installation, name, &further).await?.first() {
        bail!(
            "the plugin.yaml in ConfigMap {} reaches further than the version that runs, and would \
             need to {right}; if that is meant, give the file with --config",
            installation.key(name)
        );
    }
    Ok(())
}
