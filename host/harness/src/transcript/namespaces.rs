//! Namespaces that a `namespaceSelector` judges as it judged the real ones, whose labels a decision
//! does not hold.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use windlass_model::{Decision, Kind, LabelTest, Requirement, Selector};

use crate::recording::selected_namespaces;
use crate::values::metadata_text;

/// The server sets it, whatever is applied.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// For a label of which only the presence counts.
const ANY_VALUE: &str = "recorded";

/// One for each namespace that matters and that is not among the inputs itself.
pub(super) fn stand_ins(decision: &Decision, inputs: &[Value]) -> Vec<Value> {
    let selector = decision.program.reach.selector.as_ref();
    let Some((selector, mut names)) = selector.zip(selected_namespaces(decision)) else {
        return Vec::new();
    };
    names.extend(inputs.iter().map(|input| metadata_text(input, "namespace").to_owned()));
    names.remove("");
    for real in inputs.iter().filter(|it| Kind::of(it).is_some_and(|kind| kind.is_namespace())) {
        names.remove(metadata_text(real, "name"));
    }
    let namespace = |name: &String| {
        let labels = match decision.view.selects(name) {
            true => meeting(selector),
            false => failing(selector),
        };
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    };
    names.iter().map(namespace).collect()
}

fn free_requirements(selector: &Selector) -> impl Iterator<Item = &Requirement> {
    selector.0.iter().filter(|requirement| requirement.key != NAME_LABEL)
}

fn meeting(selector: &Selector) -> BTreeMap<&str, &str> {
    let listed = || {
        selector.0.iter().flat_map(|requirement| match &requirement.test {
            LabelTest::OneOf(values) => &values[..],
            _ => &[],
        })
    };
    let labels = free_requirements(selector).filter_map(|Requirement { key, .. }| {
        let of_key = Selector(selector.0.iter().filter(|it| it.key == *key).cloned().collect());
        let values = listed().map(|value| value.as_str()).chain([ANY_VALUE]);
        let mut candidates = [None].into_iter().chain(values.map(Some));
        Some((key.as_str(), candidates.find(|value| of_key.matches_with(|_| *value))??))
    });
    labels.collect()
}

/// A requirement that a label be present fails by itself.
fn failing(selector: &Selector) -> BTreeMap<&str, &str> {
    let labels = free_requirements(selector).filter_map(|Requirement { key, test }| match test {
        LabelTest::NoneOf(values) => Some((key.as_str(), values.first()?.as_str())),
        LabelTest::Absent => Some((key.as_str(), ANY_VALUE)),
        LabelTest::OneOf(_) | LabelTest::Present => None,
    });
    labels.collect()
}
