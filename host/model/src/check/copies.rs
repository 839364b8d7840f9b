//! Tells a status that a plugin means to set from one that came along with an object that it
//! copied. The server may ignore either, but only the first is then a write with no effect.

use crate::equivalence::is_all_zero;
use crate::{KindIndex, Primary, Read, View, fingerprint};
use serde_json::Value;
use std::collections::{HashMap, HashSet};

/// Fingerprints of the statuses that the call read, taken once for each kind.
#[derive(Default)]
pub(super) struct Copies(HashMap<KindIndex, HashSet<u64>>);

impl Copies {
    pub fn was_read(
        &mut self,
        kind: KindIndex,
        status: &Value,
        view: &dyn View,
        primary: Option<&Primary>,
        reads: &HashSet<Read>,
    ) -> bool {
        let statuses = self.0.entry(kind).or_insert_with(|| {
            let is_count = |read: &Read| read.search().is_some_and(|search| search.count_only);
            let reads = reads.iter().filter(|read| read.kind() == kind && !is_count(read));
            let answers = reads.flat_map(|read| read.answer(view, primary.map(|it| &**it)));
            let mut seen = HashSet::new();
            answers
                .chain(primary.filter(|it| it.kind == kind).map(|it| it.object.clone()))
                .filter(|object| seen.insert(object.key.clone()))
                .map(|object| fingerprint(without_zeros(&object.status())))
                .collect()
        });
        statuses.contains(&fingerprint(without_zeros(status)))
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
