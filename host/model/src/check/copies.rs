//! Tells a status that a plugin means to set from one that came along with an object that it
//! copied. The server may ignore either, but only the first is then a write with no effect.

use super::{Checker, Target};
use crate::equivalence::is_all_zero;
use crate::{KindIndex, PRIMARY, fingerprint};
use serde_json::Value;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub(super) struct Copies {
    /// The objects to apply or create whose status is a copy.
    pub with_status: HashSet<Target>,
    /// Fingerprints of the statuses that the call read, taken once for each kind.
    statuses_read: HashMap<KindIndex, HashSet<u64>>,
}

impl Checker<'_> {
    /// It is a copy if it came with another object's `uid`, or if the call read the same status.
    pub(super) fn note_copied_status(
        &mut self,
        target: &Target,
        status: &Value,
        uid: Option<&str>,
    ) {
        if is_all_zero(status) {
            return;
        }
        let (kind, view, primary) = (target.0, self.view, self.primary);
        let is_anothers =
            |uid: &str| view.get(kind, &target.1).is_none_or(|live| &*live.uid != uid);
        let statuses = self.copies.statuses_read.entry(kind).or_insert_with(|| {
            let reads = self.reads.iter().filter(|read| read.kind() == kind);
            let answers = reads.flat_map(|read| read.answer(view, primary.map(|it| &**it)));
            let mut seen = HashSet::new();
            answers
                .chain(primary.filter(|_| kind == PRIMARY).cloned())
                .filter(|object| seen.insert(object.key.clone()))
                .map(|object| fingerprint(without_zeros(&object.status())))
                .collect()
        });
        if uid.is_some_and(is_anothers) || statuses.contains(&fingerprint(without_zeros(status))) {
            self.copies.with_status.insert(target.clone());
        }
    }
}

/// A typed SDK adds and drops zero values as it passes an object on.
fn without_zeros(value: &Value) -> Value {
    match value {
        Value::Object(members) => {
            let set = members.iter().filter(|(_, member)| !is_all_zero(member));
            Value::Object(set.map(|(name, member)| (name.clone(), without_zeros(member))).collect())
        }
        Value::Array(items) => items.iter().map(without_zeros).collect(),
        _ => value.clone(),
    }
}
