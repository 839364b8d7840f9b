//! The objects that still hold a plugin's finalizer.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use windlass_engine::ports::{Collection, Request, Verb};
use windlass_model::status::ActiveVersion;
use windlass_model::{Key, KindUse, Manifest, Object, Reach, finalizers_with};

use super::Installation;
use crate::output::progress;

const RELEASES_AT_ONCE: usize = 8;
/// For an object that others keep changing.
const MAX_ATTEMPTS: usize = 10;
const PROGRESS_EVERY: usize = 500;

/// One finalizer, on the primaries that one plugin reaches.
pub struct Finalizer {
    pub name: String,
    pub primary: KindUse,
    reach: Reach,
}

impl Finalizer {
    pub fn of(manifest: &Manifest, reach: Reach) -> Option<Self> {
        Some(Self {
            name: manifest.finalizer.as_ref()?.to_string(),
            primary: manifest.primary.clone()?,
            reach,
        })
    }

    pub fn of_active(active: &ActiveVersion, host_namespace: &str) -> Option<Self> {
        let namespaces =
            Some(active.namespaces.as_slice()).filter(|namespaces| !namespaces.is_empty());
        Self::of(
            &Manifest::deserialize(&active.manifest).ok()?,
            Reach::new(host_namespace, namespaces),
        )
    }

    /// The holders, less those that another running plugin looks after under the same finalizer,
    /// as it does after a rename.
    pub async fn holders(
        &self,
        installation: &Installation,
        plugin: &str,
    ) -> Result<Vec<Arc<Object>>> {
        let resource = self.primary.resource();
        let statuses = installation.statuses().await?;
        let running =
            statuses.iter().filter(|(other, status)| other != plugin && status.observed.is_some());
        let heirs: Vec<Self> = running
            .filter_map(|(_, status)| {
                Self::of_active(status.active.as_ref()?, &installation.namespace)
            })
            .filter(|other| {
                other.name == self.name
                    && other.primary.resource().qualified() == resource.qualified()
            })
            .collect();

        let collections = match self.reach.namespaces.as_ref().filter(|_| !resource.cluster_scoped)
        {
            Some(namespaces) => namespaces
                .iter()
                .map(|namespace| Collection::within(resource.clone(), namespace))
                .collect(),
            None => vec![Collection::all(resource.clone())],
        };
        let mut holders = Vec::new();
        for collection in collections {
            match installation.cluster.list(&collection).await {
                Ok(listing) => holders.extend(
                    listing.objects.into_iter().filter(|object| object.has_finalizer(&self.name)),
                ),
                // Its CRD is gone, and so are its objects.
                Err(error) if error.is_not_found() => {}
                Err(error) => {
                    return Err(error).with_context(|| {
                        format!("cannot see which {} hold {}", resource.qualified(), self.name)
                    });
                }
            }
        }
        holders.retain(|holder| {
            self.reaches(&holder.key) && !heirs.iter().any(|heir| heir.reaches(&holder.key))
        });
        Ok(holders)
    }

    fn reaches(&self, key: &Key) -> bool {
        self.reach.sees(&self.primary, key)
    }

    pub async fn release(
        &self,
        installation: &Installation,
        holders: Vec<Arc<Object>>,
    ) -> Result<()> {
        let total = holders.len();
        let releases = stream::iter(holders).map(|holder| self.release_one(installation, holder));
        let mut releases = std::pin::pin!(releases.buffer_unordered(RELEASES_AT_ONCE));
        let mut done = 0;
        while releases.try_next().await?.is_some() {
            done += 1;
            if done % PROGRESS_EVERY == 0 {
                progress(format!("released {done} of {total}"));
            }
        }
        Ok(())
    }

    async fn release_one(
        &self,
        installation: &Installation,
        mut holder: Arc<Object>,
    ) -> Result<()> {
        let (resource, key) = (self.primary.resource(), holder.key.clone());
        let action = format!("cannot release {} from {} {key}", self.name, self.primary.kind);
        for _ in 0..MAX_ATTEMPTS {
            // The patch replaces the whole list, so it must not pass someone else's change.
            let rest = finalizers_with(&holder.finalizers, &self.name, false);
            let patch = json!({"metadata": {"resourceVersion": holder.resource_version.to_string(), "finalizers": rest}});
            match installation
                .cluster
                .write(Request::new(resource.clone(), key.clone(), Verb::MergePatch(patch)))
                .await
            {
                Err(error) if error.is_conflict() => {
                    match installation.cluster.get(&resource, &key).await.context(action.clone())? {
                        Some(fresh) => holder = Arc::new(fresh),
                        None => return Ok(()),
                    }
                }
                Err(error) if !error.is_not_found() => return Err(error).context(action),
                _ => return Ok(()),
            }
        }
        bail!("{action}, as it keeps changing; run the command again")
    }
}
