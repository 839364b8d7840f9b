//! `windlass remove`: unloads a plugin and takes its rights away.

mod webhooks;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::Serialize;
use windlass_model::rbac::{Install, Rights};
use windlass_model::status::Phase;
use windlass_model::{Grants, Resource, marks};
use windlass_source::may_hold_grants;

use self::webhooks::Unregistering;
use crate::connect::ConnectArgs;
use crate::install::finalizers;
use crate::install::grants::host_roles;
use crate::install::roles::Roles;
use crate::install::verdict::parse_duration;
use crate::install::{HostArgs, Installation, Liveness, parse_plugin_name};
use crate::output::{self, OutputArgs, count, progress};

const POLL: Duration = Duration::from_millis(200);
/// How long a host that holds no Lease gets to show that it is there.
const UNELECTED_HOST_GRACE: Duration = Duration::from_secs(15);
/// How long the host gets to delete its own records.
const TIDY_GRACE: Duration = Duration::from_secs(2);

/// Unload a plugin, and delete its ConfigMaps, account and roles
///
/// No child and no CRD is deleted. While objects hold a finalizer of the plugin's, or the host's
/// for their tracked children, they cannot be deleted, and the plugin's rights are kept so that the
/// host can count them; run the command again once they are released. Its grants stay, and bind the
/// next plugin of that name; so do the Roles with which the host finds the members that they
/// select. The records of what it has sent once stay too, so that a reinstall sends none of that
/// again.
///
/// Its webhooks are taken out of force, also if no host runs. It refuses to remove a plugin whose
/// conversion a CRD still needs.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  windlass remove workload-fanout")]
pub struct Args {
    /// The plugin
    #[arg(value_parser = parse_plugin_name)]
    name: String,

    /// Also take those finalizers off the primaries; the clean-up that they stand for will not
    /// happen, so tracked children outlive their primaries
    #[arg(long)]
    release_finalizers: bool,

    /// Go ahead although a CRD needs the plugin's conversion; requests for that kind then fail
    /// wherever they need one
    #[arg(long)]
    abandon_conversion: bool,

    /// How long to wait for the host to stop the plugin
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    host: HostArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    connect: ConnectArgs,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Removal {
    plugin: String,
    /// The first of `finalizers`, or else one that no object held.
    finalizer: Option<String>,
    /// Those that objects held when the command began.
    finalizers: Vec<String>,
    /// The host's for tracked children is among them.
    has_tracked_children: bool,
    released: usize,
    /// The objects that still hold one. The plugin keeps its rights unless it is empty.
    holders: Vec<String>,
    /// How many ConfigMaps stay as records of its `once` sends, if any do.
    #[serde(skip_serializing_if = "Option::is_none")]
    sent_once: Option<usize>,
    /// The CRDs that still name it as their conversion webhook.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    abandoned: Vec<String>,
}

pub async fn run(args: Args) -> Result<()> {
    let installation = Installation::connect(&args.connect, &args.host).await?;
    let plugin = args.name.as_str();
    let mut roles = Roles::read(&installation, plugin, &Rights::default()).await?;
    let held = finalizers::finalizers_of(&installation, plugin).await?;
    let mut webhooks =
        Unregistering::prepare(&installation, plugin, args.abandon_conversion).await?;
    if let Some(config_map) = installation.config_map(plugin).await? {
        installation.delete(Resource::config_maps(), &config_map).await?;
        progress(format!("{plugin}: deleted ConfigMap {}", installation.key(plugin)));
    } else if roles.is_empty()
        && !webhooks.is_in_force()
        && installation.status(plugin).await?.is_none()
    {
        return Err(installation.unknown_plugin(plugin).await);
    }
    installation.store().prune_chunks(plugin, &[]).await?;
    // A host that does not answer is all the more reason to take them out of force.
    let stopped = wait_until_stopped(&installation, plugin, args.timeout).await;
    let abandoned = webhooks.take_out_of_force().await?;
    stopped?;

    let mut removal = Removal { plugin: plugin.to_owned(), abandoned, ..Removal::default() };
    let mut objects = BTreeSet::new();
    for finalizer in &held {
        let holders = finalizers::holders(&installation, plugin, finalizer).await?;
        if !holders.is_empty() && !removal.finalizers.contains(&finalizer.name) {
            removal.finalizers.push(finalizer.name.clone());
        }
        objects.extend(holders.iter().map(|it| format!("{} {}", finalizer.primary.kind, it.key)));
        if args.release_finalizers {
            finalizers::release(&installation, finalizer, holders).await?;
        }
    }
    removal.finalizer = removal.finalizers.first().or(held.first().map(|it| &it.name)).cloned();
    let tracking = marks::tracking_finalizer(&installation.namespace, plugin);
    removal.has_tracked_children = removal.finalizers.contains(&tracking);
    if args.release_finalizers {
        removal.released = objects.len();
    } else {
        removal.holders = Vec::from_iter(objects);
    }
    if removal.holders.is_empty() {
        tidy(&installation, plugin).await?;
        roles.delete().await?;
    }
    leave_grants(&installation, plugin, &mut webhooks).await?;
    removal.sent_once = leave_intents(&installation, plugin).await;
    args.output.show(&removal, || removal.text())
}

/// Returns how many there are. A tenant need not be able to list them.
async fn leave_intents(installation: &Installation, plugin: &str) -> Option<usize> {
    let number = installation.intents(plugin).await.ok().map(|it| it.len()).filter(|it| *it > 0)?;
    progress(format!(
        "{plugin}: keeping the record of what it has sent once in {}, so that a reinstall sends \
         none of it again; `kubectl -n {} delete configmap -l {}={plugin}` drops that",
        count(number, "ConfigMap"),
        installation.namespace,
        marks::SENT_BY
    ));
    Some(number)
}

/// The host's roles and the webhook configurations belong to the grants, and go only if those have gone.
async fn leave_grants(
    installation: &Installation,
    plugin: &str,
    webhooks: &mut Unregistering<'_>,
) -> Result<()> {
    let (host_namespace, grants) = (&installation.namespace, Grants::config_map_name(plugin));
    // A tenant need not be able to see them.
    let Ok(config_map) = installation.any_config_map(&grants).await else { return Ok(()) };
    let mut roles = host_roles(installation, plugin, &Rights::default()).await?;
    let host_rights = roles.rights().describe();
    if !config_map.as_ref().is_some_and(may_hold_grants) {
        roles.delete().await?;
        host_rights.iter().for_each(|it| progress(format!("{plugin}: dropped the host's {it}")));
        return webhooks.delete().await;
    }
    progress(format!(
        "{plugin}: its grants stay for the next plugin of that name; `kubectl -n {host_namespace} \
         delete configmap {grants}` drops them"
    ));
    for right in host_rights {
        progress(format!(
            "{plugin}: with them, the host may still {right}; `kubectl delete roles,rolebindings \
             -A -l {}` drops that",
            Install { host_namespace, plugin }.for_host().selector()
        ));
    }
    webhooks.say_what_stays();
    Ok(())
}

/// A plugin that still ran would take its finalizers back, and fail for want of its rights.
async fn wait_until_stopped(
    installation: &Installation,
    plugin: &str,
    timeout: Duration,
) -> Result<()> {
    let started = Instant::now();
    while installation.status(plugin).await?.is_some_and(|status| status.phase != Phase::Removed) {
        let liveness = installation.liveness().await;
        let had_its_grace = started.elapsed() >= UNELECTED_HOST_GRACE.min(timeout);
        if liveness == Liveness::Stopped || (liveness == Liveness::NoLease && had_its_grace) {
            output::warn(format!(
                "no host seems to be running in {}, so there is nothing to stop",
                installation.namespace
            ));
            break;
        }
        if started.elapsed() >= timeout {
            bail!(
                "the host has not stopped plugin {plugin} within {timeout:?}; see its log, then \
                 run this command again"
            );
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// Deletes the host's records of the plugin if the host does not, being down or unable to count.
async fn tidy(installation: &Installation, plugin: &str) -> Result<()> {
    let started = Instant::now();
    while installation.status(plugin).await?.is_some() {
        if started.elapsed() >= TIDY_GRACE {
            installation.store().forget(plugin).await?;
            return installation.delete_status(plugin).await;
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

impl Removal {
    fn text(&self) -> String {
        let (plugin, names) = (&self.plugin, self.finalizers.join(" and "));
        let if_tracked = |text: &str| if self.has_tracked_children { text } else { "" }.to_owned();
        let Some(first) = self.holders.first() else {
            let released = format!(" Released {names} from {}.", count(self.released, "object"));
            return format!(
                "plugin {plugin} is removed. Its children stay.{}{}",
                if self.released > 0 { &released } else { "" },
                if_tracked(&format!(
                    "\nIts tracked children now stay when their primaries are deleted; they have \
                     the label {}={plugin}.",
                    marks::MANAGED_BY
                ))
            );
        };
        let (noun, verb) =
            if self.finalizers.len() == 1 { ("finalizer", "is") } else { ("finalizers", "are") };
        format!(
            "plugin {plugin} is unloaded, but its {noun} {names} {verb} held by {}, \
             such as {first}.\n\
             Holders cannot be deleted, and the plugin keeps its rights. \
             To finish, do one of these:\n  \
             push the plugin again, delete the holders, and remove it then\n  \
             windlass remove {plugin} --release-finalizers{}",
            count(self.holders.len(), "object"),
            if_tracked(" (tracked children then stay when their primaries are deleted)")
        )
    }
}
