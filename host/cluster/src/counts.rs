//! Running totals for the counts that plugins ask for, so that one costs nothing for each match.

use smol_str::SmolStr;
use windlass_model::{LabelTest, Object, Search};

/// Counts by further combinations of labels visit their matches.
const MAX_GROUPINGS: usize = 16;

/// What a count requires one value of.
#[derive(Clone, PartialEq, Eq)]
struct Grouping {
    labels: Vec<SmolStr>,
    index: Option<u8>,
}

/// The position of a grouping, a namespace or all, and the values.
type Group = (usize, Option<SmolStr>, Vec<SmolStr>);

#[derive(Clone, Default)]
pub(crate) struct Counts {
    groupings: Vec<Grouping>,
    totals: imbl::HashMap<Group, usize>,
}

/// None unless each requirement is for one value.
fn grouping_of(search: &Search) -> Option<(Grouping, Vec<SmolStr>)> {
    let equalities = search.selector.0.iter().map(|requirement| match &requirement.test {
        LabelTest::OneOf(values) if values.len() == 1 => {
            Some((requirement.key.clone(), values[0].clone()))
        }
        _ => None,
    });
    let mut equalities: Vec<_> = equalities.collect::<Option<_>>()?;
    equalities.sort();
    let (labels, mut values): (Vec<_>, Vec<_>) = equalities.into_iter().unzip();
    let (index, value) = search.indexed.clone().unzip();
    values.extend(value);
    Some((Grouping { labels, index }, values))
}

impl Counts {
    pub fn get(&self, search: &Search) -> Option<usize> {
        let (grouping, values) = grouping_of(search)?;
        let position = self.groupings.iter().position(|known| *known == grouping)?;
        Some(self.totals.get(&(position, search.namespace.clone(), values)).copied().unwrap_or(0))
    }

    pub fn could_keep(&self, search: &Search) -> bool {
        search.count_only
            && self.groupings.len() < MAX_GROUPINGS
            && grouping_of(search).is_some_and(|(grouping, _)| !self.groupings.contains(&grouping))
    }

    /// Starts to keep the totals for this count, and for all that differ from it only in values.
    pub fn keep<'a>(&mut self, search: &Search, objects: impl Iterator<Item = &'a Object>) {
        if let Some((grouping, _)) = grouping_of(search).filter(|_| self.could_keep(search)) {
            self.groupings.push(grouping);
            for object in objects {
                for group in self.groups(self.groupings.len() - 1, object) {
                    *self.totals.entry(group).or_default() += 1;
                }
            }
        }
    }

    pub fn replace(&mut self, old: Option<&Object>, new: Option<&Object>) {
        for position in 0..self.groupings.len() {
            let [left, joined] = [old, new].map(|it| it.map(|it| self.groups(position, it)));
            if left == joined {
                continue;
            }
            for group in left.unwrap_or_default() {
                if let Some(total @ 2..) = self.totals.remove(&group) {
                    self.totals.insert(group, total - 1);
                }
            }
            for group in joined.unwrap_or_default() {
                *self.totals.entry(group).or_default() += 1;
            }
        }
    }

    fn groups(&self, position: usize, object: &Object) -> Vec<Group> {
        let Grouping { labels, index } = &self.groupings[position];
        let labelled = labels.iter().map(|label| object.label(label).map(SmolStr::new));
        let Some(labelled) = labelled.collect::<Option<Vec<_>>>() else { return Vec::new() };
        let all_values = match index {
            None => vec![labelled],
            Some(index) => (object.indexed().iter().filter(|(of, _)| of == index))
                .map(|(_, value)| labelled.iter().chain([value]).cloned().collect())
                .collect(),
        };
        let in_scopes = |values: Vec<SmolStr>| {
            [
                (position, None, values.clone()),
                (position, Some(object.key.namespace.clone()), values),
            ]
        };
        all_values.into_iter().flat_map(in_scopes).collect()
    }
}
