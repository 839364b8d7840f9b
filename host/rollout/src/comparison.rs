//! What a new version would do beyond the old one, and the verdict on it.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use windlass_model::status::{ObjectNote, ShadowSummary};
use windlass_model::{
    Action, Decision, Digest, Key, ObjectRef, Rollout, Write, diff, guest_failure,
};

use crate::messages::{LISTED, note, objects, primary_name};

/// Beyond these, further changes are only counted, and further writes of the old version are not
/// remembered. Either can only make a count too high.
const KEPT_CHANGES: usize = 100_000;
const KEPT_OLD_WRITES: usize = 1_000_000;

/// A write that the new version would make and the old one would not.
#[derive(Clone, Debug)]
pub struct Change {
    /// The primary whose plan has it.
    pub primary: Key,
    pub target: ObjectRef,
    pub verb: &'static str,
    /// The target before and after, masked. Kept only for as many changes as were asked for.
    pub sides: Option<(Option<Value>, Option<Value>)>,
    fingerprint: u64,
}

impl Change {
    fn is_deletion(&self) -> bool {
        self.verb == Action::Delete.verb()
    }

    /// Names the fields but not their values, since a status has more readers than the objects.
    fn note(&self) -> ObjectNote {
        let fields = match &self.sides {
            Some((Some(before), Some(after))) => diff::fields(Some(before), Some(after)),
            _ => Vec::new(),
        };
        let paths: Vec<_> = fields.into_iter().map(|field| field.path).collect();
        note(self.target.to_string(), self.verb, &paths.join(", "))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Comparison {
    /// How many primaries the new version was called on.
    pub compared: usize,
    pub changes: Vec<Change>,
    /// Primaries that the new version fails on, and the old one does not.
    pub broken: Vec<ObjectNote>,
    /// Primaries that the new version fails on, with nothing to show that the old one did better.
    pub unproven: Vec<ObjectNote>,
    /// Primaries that the old version fails on, and those in `unproven`.
    pub failed_before: Vec<Key>,
    old_writes: HashSet<u64>,
    further_changes: usize,
    further_deletions: usize,
}

/// What a version was compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Baseline {
    FirstInstall,
    /// Nothing: no version is active, but objects bear the plugin's marks.
    Forgotten,
    /// The active version.
    Compared,
    /// Nothing: it replaces a version that cannot be called, so all that it does counts as new.
    Unavailable,
}

/// Whether a version may take over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Pass,
    Hold(String),
    Reject(String),
}

/// Both versions' decisions on one key. None means that the version is not called for it.
pub struct Pair {
    pub old: Option<Decision>,
    pub new: Option<Decision>,
    /// The old version is failing on it, whatever its plan looks like.
    pub was_failing: bool,
}

impl Pair {
    fn breaks(&self) -> bool {
        let (old, new) = (self.old.as_ref(), self.new.as_ref());
        !self.was_failing
            && old.is_some_and(|old| old.outcome.is_ok())
            && new.is_some_and(|new| new.outcome.is_err())
    }

    fn extra_writes(&self) -> impl Iterator<Item = &Write> {
        let old: HashSet<u64> = writes(self.old.as_ref()).map(Write::fingerprint).collect();
        writes(self.new.as_ref()).filter(move |write| !old.contains(&write.fingerprint()))
    }

    /// Whether this pair alone could stop the swap.
    pub fn is_alarming(&self) -> bool {
        self.breaks() || self.extra_writes().any(|write| write.action == Action::Delete)
    }
}

fn writes(decision: Option<&Decision>) -> impl Iterator<Item = &Write> {
    decision.into_iter().flat_map(|decision| &decision.outcome).flat_map(|plan| &plan.writes)
}

impl Comparison {
    /// Takes in one key, and keeps [`Change::sides`] for the first `detailed` changes.
    pub fn add(&mut self, pair: &Pair, detailed: usize) {
        let room = KEPT_OLD_WRITES.saturating_sub(self.old_writes.len());
        self.old_writes.extend(writes(pair.old.as_ref()).take(room).map(Write::fingerprint));
        self.failed_before
            .extend(pair.old.iter().filter(|old| old.outcome.is_err()).map(|old| old.key.clone()));
        let Some(new) = &pair.new else {
            return;
        };
        self.compared += 1;
        if let Err(error) = &new.outcome {
            let failure = guest_failure(error, &new.redactor());
            let failure =
                note(primary_name(&new.program, &new.key), &failure.reason, &failure.message);
            self.failed_before.extend((!pair.breaks()).then(|| new.key.clone()));
            (if pair.breaks() { &mut self.broken } else { &mut self.unproven }).push(failure);
        }
        let redactor = std::cell::LazyCell::new(|| new.redactor());
        for write in pair.extra_writes() {
            if self.changes.len() >= KEPT_CHANGES.max(detailed) {
                self.further_changes += 1;
                self.further_deletions += usize::from(write.action == Action::Delete);
                continue;
            }
            self.changes.push(Change {
                primary: new.key.clone(),
                target: write.target.clone(),
                verb: write.action.verb(),
                sides: (self.changes.len() < detailed).then(|| diff::sides(write, &redactor)),
                fingerprint: write.fingerprint(),
            });
        }
    }

    /// Drops the changes that the old version would make too, under another key.
    pub fn finish(mut self) -> Self {
        let old_writes = std::mem::take(&mut self.old_writes);
        self.changes.retain(|change| !old_writes.contains(&change.fingerprint));
        self
    }

    /// How many objects would be created, changed or deleted.
    pub fn changed(&self) -> usize {
        count_targets(self.changes.iter()) + self.further_changes
    }

    pub fn deleted(&self) -> usize {
        count_targets(self.changes.iter().filter(|change| change.is_deletion()))
            + self.further_deletions
    }

    pub fn verdict(&self, version: Digest, rollout: &Rollout, baseline: Baseline) -> Verdict {
        if let Some(first) = self.broken.first() {
            let others = match self.broken.len() - 1 {
                0 => String::new(),
                more => format!(" and at least {more} more"),
            };
            return Verdict::Reject(format!(
                "it fails on {}{others}, where the active version succeeds: {}",
                first.object, first.message
            ));
        }
        let max_deleted = rollout.max_deleted.or((baseline != Baseline::FirstInstall).then_some(0));
        let excess = |verb: &str, count: usize, key: &str, limit: Option<u32>| {
            let limit = limit.filter(|limit| count > *limit as usize)?;
            Some(format!("{verb} {} (rollout.{key} is {limit})", objects(count)))
        };
        let unexplained = self.unproven.first().filter(|_| baseline == Baseline::Unavailable);
        let objections = [
            excess("delete", self.deleted(), "maxDeleted", max_deleted),
            excess("change", self.changed(), "maxChanged", rollout.max_changed),
            unexplained.map(|first| {
                format!(
                    "fail on {}, such as {} ({})",
                    objects(self.unproven.len()),
                    first.object,
                    first.message
                )
            }),
        ];
        let objections: Vec<_> = objections.into_iter().flatten().collect();
        if objections.is_empty() || rollout.approve == Some(version) {
            return Verdict::Pass;
        }
        let context = match baseline {
            Baseline::FirstInstall => "",
            Baseline::Forgotten => ", and the plugin has run here before",
            Baseline::Compared => " beyond what the active version would",
            Baseline::Unavailable => ", and the last good version cannot be called for comparison",
        };
        Verdict::Hold(format!("it would {}{context}", objections.join(" and ")))
    }

    pub fn summary(&self, against: Option<Digest>) -> ShadowSummary {
        let (deletions, others): (Vec<_>, Vec<_>) =
            self.changes.iter().partition(|change| change.is_deletion());
        ShadowSummary {
            against: against.map(String::from),
            compared: self.compared,
            changed: self.changed(),
            deleted: self.deleted(),
            broken: self.broken.len(),
            changes: deletions.into_iter().chain(others).take(LISTED).map(Change::note).collect(),
            failures: self.broken.iter().take(LISTED).cloned().collect(),
        }
    }
}

fn count_targets<'a>(changes: impl Iterator<Item = &'a Change>) -> usize {
    changes.map(|change| &change.target).collect::<BTreeSet<_>>().len()
}
