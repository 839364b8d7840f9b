//! Whether a staged version has made objects unhealthy, with the other keys as the control group.

use std::collections::{BTreeSet, HashSet};

use windlass_model::status::{GroupHealth, ObjectNote};
use windlass_model::{
    Access, Digest, Kind, Object, ObjectRef, Primary, PrimaryKey, Program, StageKeys, View,
    in_cluster,
};

use crate::Staged;
use crate::messages::{LISTED, note};

/// How many healthy objects a record names on each side, at 11 bytes each.
const WATCHED_OBJECTS: usize = 3000;
/// A stage is blamed if, at the control group's rate, it would fare so badly less often than this.
const BY_CHANCE: f64 = 0.01;

/// The health of every primary and its children at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Survey(pub Vec<(PrimaryKey, Vec<ObjectHealth>)>);

#[derive(Clone, Debug, PartialEq)]
pub struct ObjectHealth {
    /// Records store it. It changes with the primary's spec, since an edit may well make children
    /// unhealthy for a while.
    pub id: u32,
    pub trouble: Option<Box<ObjectNote>>,
}

impl Survey {
    /// `throttled` keys never settle, which counts against their primaries.
    pub fn of(program: &Program, view: &dyn View, throttled: &BTreeSet<PrimaryKey>) -> Self {
        let members = Vec::from_iter(view.ready_members());
        let of_primary = |primary: &Primary| {
            let primary_kind = program.manifest.kind_at(primary.kind);
            let key = primary.primary_key(&program.manifest);
            // Otherwise a version could hide what it breaks by editing the primary itself.
            let edit = if primary_kind.grants(Access::Patch) {
                0
            } else {
                spec_version(primary, primary_kind.has_status_subresource())
            };
            let judge = |cluster: &str, kind: Kind, object: &Object, known: Option<String>| {
                let place = format!("{}{}", object.key, in_cluster(cluster));
                let name = format!("{}/{edit}/{}/{place}", primary.uid, kind.kind);
                let trouble = known.or_else(|| object.trouble(&kind));
                let object =
                    || ObjectRef::new(kind, object.key.clone()).within(cluster).to_string();
                ObjectHealth {
                    id: Digest::of(name).leading_u32(),
                    trouble: trouble.map(|why| Box::new(note(object(), "Unhealthy", &why))),
                }
            };
            let churn = throttled.contains(&key).then(|| "it never settles".to_owned());
            let mut objects = vec![judge("", primary_kind.kind(), primary, churn)];
            let clusters = [view].into_iter().chain(members.iter().map(|member| &**member));
            for (view, (index, used)) in clusters.flat_map(|view| {
                program.manifest.kinds_in(view.cluster()).map(move |it| (view, it))
            }) {
                if used.api_version != "v1" || !["ConfigMap", "Secret"].contains(&&*used.kind) {
                    let children = view.owned(index, primary);
                    let staying = children.iter().filter(|child| !child.terminating);
                    objects.extend(
                        staying.map(|child| judge(view.cluster(), used.kind(), child, None)),
                    );
                }
            }
            // Whatever becomes of a paused one is not the version's doing.
            (key, if primary.terminating || primary.paused { Vec::new() } else { objects })
        };
        Self(Primary::all(program, view).iter().map(of_primary).collect())
    }

    /// What to remember as a stage with these keys begins. Of too many, it is a random sample.
    /// Those of its objects that are `recovering` from an earlier stage count as healthy.
    pub fn healthy(&self, keys: &StageKeys, recovering: &BTreeSet<u32>) -> BTreeSet<u32> {
        let (staged, control): (Vec<_>, Vec<_>) =
            self.0.iter().partition(|(key, _)| keys.contains(key));
        let sample =
            |mut side: Vec<&(PrimaryKey, Vec<ObjectHealth>)>, also: &BTreeSet<u32>| -> Vec<u32> {
                side.sort_by_key(|(_, objects)| objects.first().map(|primary| primary.id));
                let objects = side.into_iter().flat_map(|(_, objects)| objects);
                let healthy = objects.filter(|it| it.trouble.is_none() || also.contains(&it.id));
                healthy.map(|object| object.id).take(WATCHED_OBJECTS).collect()
            };
        sample(staged, recovering).into_iter().chain(sample(control, &BTreeSet::new())).collect()
    }

    /// `written` are the keys for which the staged version has written anything, if that is known.
    pub fn compare(
        &self,
        staged: &Staged,
        written: Option<&HashSet<PrimaryKey>>,
    ) -> HealthComparison {
        let mut comparison = HealthComparison::default();
        for (key, objects) in &self.0 {
            let watched = || objects.iter().filter(|object| staged.healthy.contains(&object.id));
            let mut trouble = watched().find_map(|object| object.trouble.as_deref());
            let group = if staged.keys.contains(key) {
                trouble = trouble.filter(|_| written.is_none_or(|written| written.contains(key)));
                if comparison.unhealthy.len() < LISTED {
                    comparison.unhealthy.extend(trouble.cloned());
                }
                &mut comparison.staged
            } else {
                &mut comparison.control
            };
            group.primaries += 1;
            group.watched += usize::from(watched().next().is_some());
            group.worse += usize::from(trouble.is_some());
        }
        comparison
    }
}

/// Some kinds have no generation, and without a subresource a status write raises it too.
fn spec_version(primary: &Object, has_status_subresource: bool) -> i64 {
    if has_status_subresource && primary.generation > 0 {
        return primary.generation;
    }
    let mut content = primary.value();
    if let Some(members) = content.as_object_mut() {
        members.retain(|name, _| name != "metadata" && name != "status");
    }
    Digest::of(content.to_string()).leading_u32().into()
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HealthComparison {
    pub staged: GroupHealth,
    pub control: GroupHealth,
    /// The first of the staged keys' objects that have got worse.
    pub unhealthy: Vec<ObjectNote>,
}

impl HealthComparison {
    /// Whether the control group cannot explain how much worse the stage has got.
    pub fn is_to_blame(&self) -> bool {
        let Self { staged, control, .. } = self;
        let rate = control.worse as f64 / control.watched.max(1) as f64;
        staged.worse > 0 && chance_of_at_least(staged.worse, staged.watched, rate) < BY_CHANCE
    }

    /// Whether most of the stage has got worse and few others have. A stage of one or two
    /// primaries can be no more to blame than that.
    pub fn is_suspect(&self) -> bool {
        let Self { staged, control, .. } = self;
        staged.worse * 2 > staged.watched && control.worse * 4 <= control.watched
    }

    /// None if nothing in the stage has got worse.
    pub fn harm(&self) -> Option<String> {
        let (ObjectNote { object, message, .. }, Self { staged, control, .. }) =
            (self.unhealthy.first()?, self);
        Some(format!(
            "{object} was healthy and now is not: {message}; {} of the stage's {} primaries got \
             worse, and {} of the other {}",
            staged.worse, staged.watched, control.worse, control.watched
        ))
    }
}

/// The upper tail of the binomial distribution.
fn chance_of_at_least(hits: usize, tries: usize, rate: f64) -> f64 {
    if rate <= 0.0 || rate >= 1.0 {
        return rate;
    }
    // In logarithms, since the first terms are too small for a float.
    let (mut term, mut chance) = (tries as f64 * (1.0 - rate).ln(), 0.0);
    for count in 1..=tries {
        term += ((tries - count + 1) as f64 / count as f64 * rate / (1.0 - rate)).ln();
        chance += if count >= hits { term.exp() } else { 0.0 };
    }
    chance
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn primary(generation: u32, size: u32) -> Object {
        let primary = json!({
            "apiVersion": "a.example/v1", "kind": "A",
            "metadata": {"name": "a", "generation": generation},
            "spec": {"size": size}, "status": {"seen": generation},
        });
        Object::from_value(&primary).unwrap()
    }

    #[test]
    fn a_status_write_that_raises_the_generation_is_no_edit() {
        let version = |generation, size| spec_version(&primary(generation, size), false);
        assert_eq!(version(1, 1), version(2, 1));
        assert_ne!(version(2, 1), version(2, 2));
        assert_eq!(version(1, 1), 2_159_229_546, "records depend on this value");
    }

    #[test]
    fn an_edit_shows_on_a_kind_with_no_generation() {
        assert_ne!(spec_version(&primary(0, 1), true), spec_version(&primary(0, 2), true));
    }
}
