//! Two plugins must not write the status of the same primaries: the first keeps them.

use std::collections::BTreeMap;

use tokio::sync::watch;
use windlass_model::status::Phase;
use windlass_model::{KindUse, LabelTest, Manifest, Requirement, Selector};

use windlass_rollout::{Saved};
use crate::standing::{Cure, Obstacle};

/// The primaries whose status one version writes.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Claim {
    primary: KindUse,
    namespaces: Option<Vec<String>>,
}

impl Claim {
    pub fn of(manifest: &Manifest, namespaces: Option<&[String]>) -> Option<Self> {
        let primary = manifest.primary.clone().filter(|_| manifest.writes_status())?;
        let namespaces = namespaces.filter(|_| !primary.cluster_scoped).map(Vec::from);
        Some(Self { primary, namespaces })
    }

    /// The active version's claim and, while there may be a way back to them, the earlier ones'.
    pub fn all_of(saved: &Saved) -> Vec<Self> {
        saved
            .versions()
            .take(if saved.probation.is_some() { usize::MAX } else { 1 })
            .filter(|_| !saved.removed)
            .filter_map(|version| Self::of(&version.manifest, version.namespaces.as_deref()))
            .collect()
    }

    pub fn refused(&self, rival: &str) -> Obstacle {
        let message = format!(
            "plugin {rival} already writes the status of the same {} objects",
            self.primary.kind
        );
        Obstacle::new(Phase::Rejected, Cure::Cluster, "StatusConflict", message).then(format!(
            "to replace it, push under its name with `--name {rival}`; to run both, give them \
             different `namespaces`; this one starts by itself if {rival} is removed"
        ))
    }

    fn overlaps(&self, other: &Self) -> bool {
        let share_a_namespace = match (&self.namespaces, &other.namespaces) {
            (Some(ours), Some(theirs)) => ours.iter().any(|namespace| theirs.contains(namespace)),
            _ => true,
        };
        same_objects(&self.primary, &other.primary)
            && share_a_namespace
            && !disjoint(&self.primary.selector, &other.primary.selector)
    }
}

/// Two API versions of a kind are the same objects.
pub(super) fn same_objects(a: &KindUse, b: &KindUse) -> bool {
    a.kind == b.kind && a.kind().group() == b.kind().group()
}

/// Whether no object can match both.
fn disjoint(a: &Selector, b: &Selector) -> bool {
    let excludes = |a: &Requirement, b: &Requirement| match (&a.test, &b.test) {
        (LabelTest::OneOf(ours), LabelTest::OneOf(theirs)) => {
            !ours.iter().any(|value| theirs.contains(value))
        }
        (LabelTest::OneOf(ours), LabelTest::NoneOf(theirs)) => {
            ours.iter().all(|value| theirs.contains(value))
        }
        (LabelTest::OneOf(_) | LabelTest::Present, LabelTest::Absent) => true,
        _ => false,
    };
    a.0.iter().any(|a| b.0.iter().any(|b| a.key == b.key && (excludes(a, b) || excludes(b, a))))
}

/// Who holds which claims. A plugin holds several while it may still go back to an old version.
#[derive(Default)]
pub(super) struct Claims(watch::Sender<BTreeMap<String, Vec<Claim>>>);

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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn claim(api_version: &str, selector: &str, namespaces: Option<&[&str]>) -> Claim {
        let primary = json!({
            "apiVersion": api_version,
            "kind": "Thing",
            "plural": "things",
            "access": ["status"],
            "selector": selector,
        });
        let manifest =
            Manifest::parse(&json!({"name": "a", "version": "1", "primary": primary}).to_string())
                .unwrap();
        let namespaces: Option<Vec<String>> =
            namespaces.map(|names| names.iter().map(|name| name.to_string()).collect());
        Claim::of(&manifest, namespaces.as_deref()).unwrap()
    }

    #[test]
    fn claims_overlap_across_api_versions_but_not_across_groups() {
        assert!(claim("a.dev/v1", "", None).overlaps(&claim("a.dev/v2", "", None)));
        assert!(!claim("a.dev/v1", "", None).overlaps(&claim("b.dev/v1", "", None)));
    }

    #[test]
    fn claims_overlap_only_where_they_share_a_namespace() {
        let within = |namespaces| claim("a.dev/v1", "", namespaces);
        assert!(within(Some(&["x"])).overlaps(&within(None)));
        assert!(within(Some(&["x", "y"])).overlaps(&within(Some(&["y"]))));
        assert!(!within(Some(&["x"])).overlaps(&within(Some(&["y"]))));
    }

    #[test]
    fn selectors_divide_a_kind_only_if_no_object_can_match_both() {
        let overlap = |a, b| claim("a.dev/v1", a, None).overlaps(&claim("a.dev/v1", b, None));
        for (a, b) in [("t=a", "t=b"), ("t!=a", "t=a"), ("t", "!t"), ("!t", "t in (a,b)")] {
            assert!(!overlap(a, b), "{a} and {b}");
        }
        for (a, b) in [("t=a", "u=b"), ("t in (a,b)", "t!=a"), ("t!=a", "!t"), ("t=a", "")] {
            assert!(overlap(a, b), "{a} and {b}");
        }
    }
}
