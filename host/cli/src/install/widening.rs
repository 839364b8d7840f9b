//! Keeps a `plugin.yaml` that the caller did not name from gaining a plugin rights in more places.
//! One that the cluster holds may have been edited by a tenant, or be a version's from long ago.

use anyhow::{Result, bail};
use windlass_model::rbac::Rights;
use windlass_model::{Manifest, Program, Reach};

use super::Installation;
use super::roles::Roles;

/// For a version that keeps the `plugin.yaml` in its ConfigMap.
pub async fn refuse_for_kept_config(installation: &Installation, program: &Program) -> Result<()> {
    let Program { name, manifest, reach, .. } = program;
    if let Some(right) = first_gained(installation, name, manifest, reach).await? {
        let key = installation.key(name);
        let cause = match reach.selector {
            Some(_) => "has a namespaceSelector, which needs a ClusterRole,",
            None => "reaches further than the version that runs,",
        };
        bail!(
            "the plugin.yaml in ConfigMap {key} {cause} and would need to {right}; if that is \
             meant, give the file with --config"
        );
    }
    Ok(())
}

/// For a saved version that is to come back.
pub async fn refuse_for_saved_selector(
    installation: &Installation,
    plugin: &str,
    manifest: &Manifest,
    reach: &Reach,
) -> Result<()> {
    if reach.selector.is_some()
        && let Some(right) = first_gained(installation, plugin, manifest, reach).await?
    {
        bail!(
            "that version has a namespaceSelector, which needs a ClusterRole, and plugin {plugin} \
             may no longer {right}; to grant that, push the version from its own files with \
             --config"
        );
    }
    Ok(())
}

/// A right that the plugin lacks, and needs only because it reaches otherwise than it does now.
async fn first_gained(
    installation: &Installation,
    plugin: &str,
    manifest: &Manifest,
    reach: &Reach,
) -> Result<Option<String>> {
    let saved = installation.store().saved(plugin).await.ok().flatten();
    let running = saved.filter(|saved| !saved.removed);
    let allowed = match running.map(|saved| saved.active.reach(&installation.namespace)) {
        // It is everywhere already, so any list of namespaces is a step back.
        Some(Reach { namespaces: None, selector, .. }) => reach.clone().selecting(selector),
        Some(running) => running,
        None if reach.selector.is_some() => Reach::new(&installation.namespace, Some(&[])),
        None => return Ok(None),
    };
    let further = Rights::of(manifest, reach).without(&Rights::of(manifest, &allowed));
    if further.is_empty() {
        return Ok(None);
    }
    Ok(Roles::lacking(installation, plugin, &further).await?.into_iter().next())
}
