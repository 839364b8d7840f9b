//! Which plugin writes the status of which primaries.

use std::collections::BTreeMap;

use tokio::sync::watch;
use windlass_rollout::Claim;

/// A plugin holds several while it may still go back to an old version.
#[derive(Default)]
pub(crate) struct Claims(watch::Sender<BTreeMap<String, Vec<Claim>>>);

impl Claims {
    /// Replaces a plugin's claims with ones that it has won before.
    pub fn set(&self, plugin: &str, claims: Vec<Claim>) {
        self.0.send_if_modified(|all| {
            let before = if claims.is_empty() {
                all.remove(plugin)
            } else {
                all.insert(plugin.to_owned(), claims.clone())
            };
            before.unwrap_or_default() != claims
        });
    }

    /// Adds a claim, or names the plugin that stands in its way.
    pub fn take(&self, plugin: &str, claim: &Claim) -> Result<(), String> {
        let mut outcome = Ok(());
        // Only a release is news to those who wait.
        self.0.send_if_modified(|all| {
            match rival(all, plugin, claim) {
                Some(rival) => outcome = Err(rival),
                None => all.entry(plugin.to_owned()).or_default().push(claim.clone()),
            }
            false
        });
        outcome
    }

    pub fn rival(&self, plugin: &str, claim: &Claim) -> Option<String> {
        rival(&self.0.borrow(), plugin, claim)
    }

    /// Returns once no other plugin stands in the claim's way.
    pub async fn freed(&self, plugin: &str, claim: &Claim) {
        let _ = self.0.subscribe().wait_for(|all| rival(all, plugin, claim).is_none()).await;
    }
}

fn rival(all: &BTreeMap<String, Vec<Claim>>, plugin: &str, claim: &Claim) -> Option<String> {
    let mut others = all.iter().filter(|(other, _)| *other != plugin);
    others
        .find(|(_, held)| held.iter().any(|held| held.overlaps(claim)))
        .map(|(other, _)| other.clone())
}
