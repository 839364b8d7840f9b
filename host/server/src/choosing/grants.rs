//! Notices each change to one plugin's grants, and which of its saved versions they now forbid.

use std::sync::Arc;

use tokio::sync::watch;
use windlass_model::{Digest, Grants, Key, Object, Problem, ProblemKind};
use windlass_rollout::Saved;

use super::leader::Leader;

/// Loading reads the grants for itself, since this watch may lag behind the one on plugins.
pub(super) struct GrantsWatch {
    leader: Arc<Leader>,
    plugin: String,
    key: Key,
    seen: Option<Arc<Object>>,
    changes: watch::Receiver<()>,
}

impl GrantsWatch {
    pub fn new(leader: Arc<Leader>, plugin: &str) -> Self {
        let key = Key::new(&leader.host.options.namespace, Grants::config_map_name(plugin));
        let changes = leader.grants_changed.subscribe();
        let seen = leader.grants.store().get(&key).cloned();
        let watch = Self { seen, leader, plugin: plugin.into(), key, changes };
        watch.pass_on_members();
        watch
    }

    /// Every version of the plugin follows this at once. Unreadable grants give no member.
    fn pass_on_members(&self) {
        let (host, config_map) =
            (&self.leader.host, self.seen.as_ref().map(|object| object.value()));
        let members = match host.loader.sources().grants_in(config_map.as_ref()) {
            Ok(granted) => Grants::members_or_advice(granted.members, &self.plugin),
            Err(error) => Err(Problem { kind: ProblemKind::NotGranted, message: error.message }),
        };
        host.engine.grant_members(&self.plugin, members);
    }

    /// It is safe to cancel.
    pub async fn changed(&mut self) {
        loop {
            let now = self.leader.grants.store().get(&self.key).cloned();
            if now.as_ref().map(Arc::as_ptr) != self.seen.as_ref().map(Arc::as_ptr) {
                self.seen = now;
                return self.pass_on_members();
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
