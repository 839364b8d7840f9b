//! `windlass promote`: ends the stage that a version is in.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::json;
use windlass_cluster::Verb;
use windlass_model::Resource;
use windlass_model::status::Phase;
use windlass_rollout::PROMOTE_ANNOTATION;

use crate::connect::ConnectArgs;
use crate::install::summary::Report;
use crate::install::verdict::{self, Awaited, WaitArgs, parse_duration};
use crate::install::{HostArgs, Installation, parse_plugin_name};
use crate::output::{OutputArgs, progress};

/// End the stage that a plugin's new version is in, and wait for what follows
///
/// The stage is judged first, so this exits with 1 and the reason if the version is rolled back. A
/// timed stage ends early only once its objects are healthy. It sets an annotation on the plugin's
/// ConfigMap; `rollout.promote` in plugin.yaml does the same for manual stages from Git.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  windlass promote workload-fanout")]
pub struct Args {
    /// The plugin
    #[arg(value_parser = parse_plugin_name)]
    name: String,

    /// How long to wait for the host's verdict, such as 90s or 10m; the stage's time comes on top
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    host: HostArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    connect: ConnectArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (installation, plugin) =
        (Installation::connect(&args.connect, &args.host).await?, args.name);
    let Some(status) = installation.status(&plugin).await? else {
        return Err(installation.unknown_plugin(&plugin).await);
    };
    let stage = match (status.stage, status.phase) {
        (Some(stage), _) => stage,
        (None, Phase::Staging) => bail!(
            "the PluginStatus CRD is too old to tell the stage; update it with `windlass crd | \
             kubectl apply -f -`"
        ),
        (None, phase) => bail!(
            "plugin {plugin} is {phase}, and in no stage to promote; see `windlass status {plugin}`"
        ),
    };
    let key = installation.key(&plugin);
    let mark = json!({"metadata": {"annotations": {PROMOTE_ANNOTATION: stage.since}}});
    (installation.write(&Resource::config_maps(), &key, Verb::MergePatch(mark)).await)
        .with_context(|| format!("cannot annotate ConfigMap {key}"))?;
    progress(format!("{plugin}: promoting stage {} of {}", stage.number, stage.of));

    let wait = WaitArgs { timeout: args.timeout, through_probation: false };
    let status = verdict::wait(&installation, &plugin, Awaited::After(&stage.since), &wait).await?;
    let goes_on = status.stage.as_ref().is_some_and(|next| next.since != stage.since);
    let report = Report { plugin, status: Some(status), ..Report::default() };
    if !goes_on {
        return report.conclude(args.output);
    }
    args.output.show(&report, || report.text()).map(|()| ExitCode::SUCCESS)
}
