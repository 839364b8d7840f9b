//! `windlass push`: installs or swaps a plugin, and waits for the verdict.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use windlass_engine::ports::Cluster;

use crate::connect::ConnectArgs;
use crate::install::Installation;
use crate::install::deploy::{DeployArgs, deploy};
use crate::install::summary::Report;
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

impl From<VersionArgs> for Options {
    fn from(version: VersionArgs) -> Self {
        Self {
            version,
            approve: ApproveArgs::default(),
            deploy: DeployArgs::default(),
            registry: RegistryArgs::default(),
        }
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    push(args.connect.connect().await?.cluster, &args.options).await?.conclude(args.output)
}

/// Shows progress on standard error. A bad verdict is no error: ask [`Report::succeeded`].
pub async fn push(cluster: Arc<dyn Cluster>, options: &Options) -> Result<Report> {
    let installation = Installation::open(cluster, &options.version.host.namespace).await?;
    let mut version = options.version.load(Some(&installation)).await?;
    version.config.approve(&options.approve, version.digest())?;
    version.warn_of_dangers();
    deploy(&installation, &version.release(&options.registry).await?, &options.deploy).await
}
