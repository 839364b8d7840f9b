//! Reads and writes a plugin's grants, and keeps the rights that the host needs for them in step.

use anyhow::{Context, Result, bail};
use windlass_cluster::Verb;
use windlass_model::rbac::Rights;
use windlass_model::webhook::Conversion;
use windlass_model::{Grants, Resource};
use windlass_rollout::VersionError;
use windlass_source::{Granted, grants_config_map, may_hold_grants};

use super::registration::Registration;
use super::roles::Roles;
use super::{Installation, replacement, same_contents};
use crate::grants::GrantsFile;
use crate::output::progress;

/// What the cluster grants the plugin, or why the host cannot read that.
pub async fn stored(
    installation: &Installation,
    plugin: &str,
) -> Result<Result<Granted, VersionError>> {
    let config_map = installation.any_config_map(&Grants::config_map_name(plugin)).await?;
    Ok(installation.store().grants_in(config_map.as_ref()))
}

/// What the host's own account needs in order to find the members of these grants.
pub fn host_rights(granted: &Granted, host_namespace: &str) -> Rights {
    let members = granted.members.as_ref();
    members.map(|it| Rights::to_find_members(it, host_namespace)).unwrap_or_default()
}

/// The roles that the host has for the plugin's grants, which are about to call for `wanted`.
pub async fn host_roles<'a>(
    installation: &'a Installation,
    plugin: &'a str,
    wanted: &Rights,
) -> Result<Roles<'a>> {
    let granted = stored(installation, plugin).await?.unwrap_or_default();
    Roles::of_host(installation, plugin, &host_rights(&granted, &installation.namespace), wanted)
        .await
}

/// The write that would make this text the plugin's grants, unless it is already.
pub async fn change(installation: &Installation, plugin: &str, text: &str) -> Result<Option<Verb>> {
    let name = Grants::config_map_name(plugin);
    let wanted = grants_config_map(&installation.namespace, plugin, text);
    Ok(match installation.any_config_map(&name).await? {
        None => Some(Verb::Create(wanted)),
        Some(existing) if !may_hold_grants(&existing) => bail!(
            "ConfigMap {} is labelled as a plugin or a part of one, so it cannot hold the grants \
             of plugin {plugin}; give one of the two another name",
            installation.key(&name)
        ),
        Some(existing) if same_contents(&existing, &wanted) => None,
        Some(existing) => Some(Verb::MergePatch(replacement(&existing, &wanted))),
    })
}

/// Returns whether they have changed. The host is never short of the rights for those in force.
/// `conversions` are those of the version that comes with them.
pub async fn set(
    installation: &Installation,
    plugin: &str,
    file: &GrantsFile,
    conversions: &[Conversion],
) -> Result<bool> {
    let change = change(installation, plugin, &file.text).await?;
    let wanted = host_rights(&file.granted, &installation.namespace);
    let mut roles = host_roles(installation, plugin, &wanted).await?;
    let before = roles.rights();
    roles.set(&before.clone().and(&wanted)).await?;
    let (registration, grant) = (Registration { installation, plugin }, &file.granted.admission);
    let mut for_webhooks = registration.roles().await?;
    let had = for_webhooks.rights();
    let to_register = registration.rights(grant, conversions, &had).await?;
    for_webhooks.set(&had.clone().and(&to_register)).await?;
    let added = roles.rights().without(&before).and(&to_register.without(&had));
    for right in added.describe() {
        progress(format!("{plugin}: granted the host {right}"));
    }
    registration.create_configurations(grant).await?;

    let has_changed = change.is_some();
    if let Some(verb) = change {
        let key = installation.key(&Grants::config_map_name(plugin));
        let written = installation.write(&Resource::config_maps(), &key, verb).await;
        written.with_context(|| format!("cannot write the grants to ConfigMap {key}"))?;
        progress(format!("{plugin}: wrote its grants to ConfigMap {key}"));
    }

    let narrowed = registration.narrow(&mut for_webhooks, grant, &to_register).await;
    narrowed.context("the grants are written, but what the old ones registered may remain")?;
    let surplus = before.without(&wanted);
    if !surplus.is_empty() {
        roles
            .set(&wanted)
            .await
            .context("the grants are written, but the host's old rights remain")?;
        for right in surplus.describe() {
            progress(format!("{plugin}: dropped the host's {right}"));
        }
    }
    Ok(has_changed)
}
