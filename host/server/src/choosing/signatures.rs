//! Gathers the signatures of the ConfigMap's component, and checks them before it is compiled.

use windlass_model::{Digest, PluginConfig, Signature};
use windlass_rollout::{Retry, Saved, VersionError};
use windlass_source::signing::{SIGNATURE_UNTRUSTED, Trust, signatures_of};

use super::attempt::Preflight;

impl Preflight {
    /// Returns the signatures to save with the version.
    pub async fn admit(
        &self,
        trust: &Trust,
        config: &PluginConfig,
        component: Digest,
    ) -> Result<Vec<Signature>, VersionError> {
        let mut found = match signatures_of(&self.revision.config_map) {
            Err(cause) if trust.needs_signature() => {
                return Err(VersionError::rejected(SIGNATURE_UNTRUSTED, cause));
            }
            found => found.unwrap_or_default(),
        };
        let versions = self.saved.iter().flat_map(Saved::versions);
        let same = versions.filter(|version| version.component == component);
        let saved = Vec::from_iter(same.flat_map(|version| &version.signatures).cloned());
        let Some(source) = config.source.as_ref().filter(|source| source.oci.is_some()) else {
            // What is saved does not count, so that the ConfigMap would do on a new cluster too.
            return trust.admit(component, &found, &saved);
        };
        // Here it does, so that a restart and a rollback work while the registry is down.
        found.extend(saved);
        if let Ok(kept) = trust.admit(component, &found, &[]) {
            return Ok(kept);
        }
        found.extend(self.context.host.loader.sources().signatures_in_registry(source).await?);
        let trust = trust.clone();
        let admitted = self.context.loader.run(move || trust.admit(component, &found, &[])).await?;
        // Nothing tells the host when someone signs there.
        admitted.map_err(|error| VersionError { retry: Retry::AfterClusterChange, ..error })
    }
}
