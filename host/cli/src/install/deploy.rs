//! Puts a version in its ConfigMap, in an order that never leaves a running version short of
//! rights: widen them, write, wait for the verdict, narrow them.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use windlass_cluster::{Clock, SystemClock, Verb};
use windlass_model::rbac::Rights;
use windlass_model::status::Phase;
use windlass_model::time::{self, Millis};
use windlass_model::webhook::Conversion;
use windlass_model::{Digest, Resource};
use windlass_rollout::{RECHECK_ANNOTATION, RETRY_ANNOTATION, ROLLBACK_ANNOTATION};
use windlass_source::signing::{SIGNATURE_MISSING, SIGNATURE_UNTRUSTED};
use windlass_source::{Package, is_plugin};

use super::crds::write::{self as crd_writes, Write};
use super::registration::Registration;
use super::roles::Roles;
use super::summary::Report;
use super::verdict::{self, Awaited, WaitArgs};
use super::{Installation, finalizers, grants, is_forbidden, key_of, replacement, same_contents};
use crate::grants::GrantsFile;
use crate::output::{progress, warn};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct DeployArgs {
    /// Write the plugin's ConfigMap alone, and leave its rights and grants as they are
    #[arg(long)]
    pub code_only: bool,

    /// Try the version again although the host has rejected it or rolled it back
    #[arg(long)]
    pub retry: bool,

    /// Return once it is written; rights that the version does not need are then not dropped
    #[arg(long, conflicts_with = "through_probation")]
    pub no_wait: bool,

    #[command(flatten)]
    pub wait: WaitArgs,
}

/// A version, ready to write.
pub struct Release {
    pub plugin: String,
    pub version: Digest,
    pub package: Package,
    pub rights: Rights,
    /// A `grants.yaml` that replaces the plugin's.
    pub grants: Option<GrantsFile>,
    /// Those of its manifest, for the host's rights under `grants`.
    pub conversions: Vec<Conversion>,
    /// Reviewed CRDs, which must be served before the host sees the version.
    pub crds: Vec<Write>,
    /// For a rollback, when the version that it undoes took over.
    pub undoes: Option<Millis>,
}

pub async fn deploy(
    installation: &Installation,
    release: &Release,
    args: &DeployArgs,
) -> Result<Report> {
    let Release { plugin, rights, .. } = release;
    let existing = installation.any_config_map(plugin).await?;
    if existing.as_ref().is_some_and(|existing| !is_plugin(existing)) {
        let key = installation.key(plugin);
        bail!(
            "ConfigMap {key} exists and is no plugin; choose another name with --name, or delete \
             that ConfigMap"
        );
    }
    let mut report =
        Report { plugin: plugin.clone(), version: Some(release.version), ..Report::default() };

    let mut roles =
        if args.code_only { None } else { Some(Roles::read(installation, plugin, rights).await?) };
    if let Some(roles) = &mut roles {
        finalizers::leave_deleted_namespaces(installation, plugin, roles, rights).await?;
        let before = roles.rights();
        roles.set(&roles.rights().and(rights)).await?;
        // A namespace that has been deleted gets none.
        report.rights_added = roles.rights().without(&before).describe();
        report.rights_added.iter().for_each(|right| progress(format!("{plugin}: granted {right}")));
    }
    let surplus = roles.as_ref().map(|roles| roles.rights().without(rights)).unwrap_or_default();

    // After the rights, whose refusal no dry run has foreseen and which can be taken back.
    report.crds = crd_writes::apply(&*installation.cluster, plugin, &release.crds).await?;
    write(installation, release, existing, args).await?;
    if args.no_wait {
        return Ok(report);
    }

    // An automatic rollback needs the old version's rights until probation is over.
    let wait = WaitArgs {
        through_probation: args.wait.through_probation || !surplus.is_empty(),
        ..args.wait
    };
    if !surplus.is_empty() {
        progress(format!(
            "{plugin}: rights that this version does not need go once it has passed its probation"
        ));
    }
    let written = Awaited::Written(&release.package.config_map);
    let status = match verdict::wait(installation, plugin, written, &wait).await {
        Err(error) if args.code_only && is_forbidden(&error) && !args.wait.through_probation => {
            warn(format!(
                "the verdict is unknown, as you may not read PluginStatus {}; ask for `get` on it",
                installation.key(plugin)
            ));
            return Ok(report);
        }
        verdict => verdict?,
    };
    if release.grants.is_some() && verdict::is_success(&status) {
        Registration { installation, plugin }.wait_until_filled(&status).await?;
    }
    report.take_verdict(status);

    if let Some(roles) = roles.as_mut().filter(|_| report.succeeded() && !surplus.is_empty()) {
        let granted = roles.rights();
        roles.refresh().await?;
        if roles.rights().without(&granted).is_empty() {
            let narrowed = roles.set(rights).await;
            narrowed.context("the version is active, but its surplus rights remain")?;
            report.rights_dropped = surplus.describe();
            for right in &report.rights_dropped {
                progress(format!("{plugin}: dropped {right}"));
            }
        } else {
            warn(
                "someone else has added rights meanwhile, perhaps for a newer version, so none \
                 were dropped",
            );
        }
    }
    Ok(report)
}

/// Writes the chunks, the grants and then the ConfigMap, which so never meets the old grants.
async fn write(
    installation: &Installation,
    release: &Release,
    existing: Option<Value>,
    args: &DeployArgs,
) -> Result<()> {
    let Release { plugin, package: Package { config_map, chunks }, .. } = release;
    let resource = Resource::config_maps();
    for (index, chunk) in chunks.iter().enumerate() {
        progress(format!("{plugin}: writing chunk {} of {}", index + 1, chunks.len()));
        let key = key_of(chunk);
        match installation.write(&resource, &key, Verb::Create(chunk.clone())).await {
            Err(error) if error.code == 403 => bail!(
                "the component needs chunk ConfigMaps, which you may not create ({error}); \
                 publish it with --oci instead"
            ),
            // A chunk is named after its content, so one that exists is the right one.
            Err(error) if !error.is_conflict() => {
                return Err(error).with_context(|| format!("cannot create ConfigMap {key}"));
            }
            _ => {}
        }
    }

    let regranted = match &release.grants {
        Some(file) => grants::set(installation, plugin, file, &release.conversions).await?,
        None => false,
    };
    let verb = match &existing {
        None => Some(Verb::Create(config_map.clone())),
        Some(existing) if !same_contents(existing, config_map) => {
            let mut patch = replacement(existing, config_map);
            if let Some(since) = release.undoes {
                patch["metadata"]["annotations"][ROLLBACK_ANNOTATION] =
                    time::format_micro(since).into();
            }
            Some(Verb::MergePatch(patch))
        }
        Some(_) => {
            let status = installation.status(plugin).await.ok().flatten();
            let retry = args.retry || status.as_ref().is_some_and(|it| it.phase == Phase::Blocked);
            // It may have been signed in its registry since.
            let unsigned = status
                .is_some_and(|it| [SIGNATURE_MISSING, SIGNATURE_UNTRUSTED].contains(&&*it.reason));
            let annotation = if retry { RETRY_ANNOTATION } else { RECHECK_ANNOTATION };
            let now = time::format_micro(SystemClock.now());
            let nudge = json!({"metadata": {"annotations": {annotation: now}}});
            (retry || regranted || unsigned).then_some(Verb::MergePatch(nudge))
        }
    };
    let (key, version) = (key_of(config_map), release.version.short());
    match verb {
        None => progress(format!("{plugin}: ConfigMap {key} holds version {version} already")),
        Some(verb) => {
            installation.write(&resource, &key, verb).await.map_err(|error| match error.code {
                409 => anyhow!(
                    "someone else changed ConfigMap {key} meanwhile; see `windlass status \
                     {plugin}`, then try again"
                ),
                _ => anyhow!(error).context(format!("cannot write ConfigMap {key}")),
            })?;
            progress(format!("{plugin}: wrote version {version} to ConfigMap {key}"));
        }
    }

    // The host has its own copy of every version that it may still need.
    if let Err(error) = installation.store().prune_chunks(plugin, chunks).await
        && !args.code_only
    {
        warn(format!("the chunks of earlier versions remain: {error}"));
    }
    Ok(())
}
