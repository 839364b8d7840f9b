//! Notices each change to one plugin's grants, and which of its saved versions they now forbid.

use std::sync::Arc;

use tokio::sync::watch;
use windlass_model::{Digest, Grants, Key, Object};
use windlass_rollout::Saved;

use super::leader::Leader;

/// Loading reads the grants for itself, since this watch may lag behind the one on plugins.
pub(super) struct GrantsWatch {
    leader: Arc<Leader>,
    key: Key,
    seen: Option<Arc<Object>>,
    changes: watch::Receiver<()>,
}

impl GrantsWatch {
    pub fn new(leader: Arc<Leader>, plugin: &str) -> Self {
        let key = Key::new(&leader.host.options.namespace, Grants::config_map_name(plugin));
        let changes = leader.grants_changed.subscribe();
        Self { seen: leader.grants.store().get(&key).cloned(), leader, key, changes }
    }

    /// It is safe to cancel.
    pub async fn changed(&mut self) {
        loop {
            let now = self.leader.grants.store().get(&self.key).cloned();
            if now.as_ref().map(Arc::as_ptr) != self.seen.as_ref().map(Arc::as_ptr) {
                return self.seen = now;
            }
            // The sender is the leader's, which outlives this.
            let _ = self.changes.changed().await;
        }
    }

    /// Unreadable grants revoke nothing, so that a typing error stops no running version.
    pub fn revoked(&self, record: Option<&Saved>) -> Vec<Digest> {
        let config_map = self.seen.as_ref().map(|object| object.value());
        let Ok(granted) = self.leader.host.loader.sources().grants_in(config_map.as_ref()) else {
            return Vec::new();
        };
        let versions = record.into_iter().flat_map(Saved::versions);
        let refused = versions.filter(|version| granted.signers.check_saved(version).is_err());
        refused.map(|version| version.digest).collect()
    }
}
