//! The plugins that run on a CRD now, which a change must not cut off.

use anyhow::Result;
use windlass_model::Manifest;
use windlass_model::webhook::Converter;

use super::definition::Crd;
use crate::install::{Installation, api_error, is_forbidden, manifest_of};
use crate::output::warn;

/// Each plugin of one install, with the manifest of its active version.
pub struct Users {
    host_namespace: String,
    active: Vec<(String, Manifest)>,
}

impl Users {
    pub async fn read(installation: &Installation) -> Result<Self> {
        let statuses = match installation.statuses().await {
            // No host is installed yet.
            Err(error) if api_error(&error).is_some_and(|it| it.is_not_found()) => Vec::new(),
            Err(error) if is_forbidden(&error) => {
                warn("you may not list PluginStatuses, so nothing checks what other plugins need");
                Vec::new()
            }
            statuses => statuses?,
        };
        let active = statuses.into_iter().filter_map(|(name, it)| Some((name, manifest_of(&it)?)));
        Ok(Self { host_namespace: installation.namespace.clone(), active: active.collect() })
    }

    /// Even `plugin`'s own active version counts: it runs until the swap, and may return.
    pub fn cut_off(&self, old: Crd, new: Crd, plugin: &str) -> Vec<String> {
        let lost = &old.served() - &new.served();
        let of_plugin = |(name, manifest): &(String, Manifest)| {
            let hooked = manifest.webhooks.validate.iter().chain(&manifest.webhooks.mutate);
            let kinds =
                manifest.kinds().map(|it| it.kind()).chain(hooked.map(|it| it.resource().kind));
            let kind = kinds.filter(|it| old.defines(it)).find(|it| lost.contains(it.version()))?;
            let fix = match name == plugin {
                true => {
                    "swap in the new version with the CRD as it is, and change the CRD afterwards"
                }
                false => "move that plugin to another version first",
            };
            Some(format!(
                "it would stop serving {}, which the active version of plugin {name} uses; {fix}",
                kind.version()
            ))
        };
        self.active.iter().filter_map(of_plugin).collect()
    }

    /// The plugin that `new` names as its conversion webhook, and a version that it cannot convert.
    /// Of another install's, and of a webhook that is no plugin, nothing is known.
    pub fn conversion_gap<'a>(&'a self, new: Crd<'a>) -> Option<(&'a str, &'a str)> {
        let converter = Converter::of(new.0)?;
        let mut active = self.active.iter();
        let (name, manifest) = active.find(|(name, _)| converter.is(&self.host_namespace, name))?;
        let converts = |version: &str| {
            let kind = new.at(version).kind;
            manifest.webhooks.conversion(&kind).is_some_and(|it| it.has(&kind))
        };
        Some((name, new.in_use().into_iter().find(|version| !converts(version))?))
    }
}
