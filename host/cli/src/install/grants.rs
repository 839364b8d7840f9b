//! Writes a plugin's grants.

use anyhow::{Context, Result, bail};
use windlass_cluster::Verb;
use windlass_model::Grants;
use windlass_source::{config_maps, grants_config_map, may_hold_grants};

use super::verdict::same_contents;
use super::{Installation, replacement};
use crate::output::progress;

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

/// Returns whether they have changed.
pub async fn set(installation: &Installation, plugin: &str, text: &str) -> Result<bool> {
    let Some(verb) = change(installation, plugin, text).await? else { return Ok(false) };
    let key = installation.key(&Grants::config_map_name(plugin));
    let written = installation.write(&config_maps(), &key, verb).await;
    written.with_context(|| format!("cannot write the grants to ConfigMap {key}"))?;
    progress(format!("{plugin}: wrote its grants to ConfigMap {key}"));
    Ok(true)
}
