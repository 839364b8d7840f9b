//! How the shadow spends its dry runs.

use serde_json::{Value, json};
use windlass_model::{Action, Key, Kind, ObjectRef, Write};
use windlass_rollout::Sampler;

fn create(kind: usize, name: String, content: Value) -> Write {
    Write {
        kind,
        target: ObjectRef::new(Kind::new("v1", format!("Kind{kind}")), Key::new("shop", name)),
        before: None,
        action: Action::Create(content.into()),
        doubtful: false,
        status_is_copied: false,
    }
}

/// The position of the key and the kind, for each write that is tried.
fn tried(keys: usize, plan: impl Fn(usize) -> Vec<Write>) -> Vec<(usize, usize)> {
    let mut sampler = Sampler::new(keys);
    let of_key = |position| {
        let writes = plan(position);
        let sample = sampler.pick(position, &Vec::from_iter(&writes));
        let picked = writes.into_iter().filter(move |write| sample.tried.contains(&write.target));
        picked.map(move |write| (position, write.kind))
    };
    (0..keys).flat_map(of_key).collect()
}

#[test]
fn the_budget_is_spread_over_the_kinds_and_the_primaries() {
    let tried = tried(2000, |key| {
        (0..3).map(|kind| create(kind, key.to_string(), json!({"a": key}))).collect()
    });
    assert_eq!(tried.len(), 203);
    for kind in 0..3 {
        for quarter in 0..4 {
            let there = tried.iter().filter(|(key, of)| *of == kind && key / 500 == quarter);
            assert!(there.count() >= 10, "kind {kind}, quarter {quarter}: {tried:?}");
        }
    }
}

#[test]
fn a_write_that_sets_other_fields_is_tried_wherever_it_comes() {
    let content = |key| if key == 1234 { json!({"odd": 1}) } else { json!({"usual": key}) };
    assert!(tried(2000, |key| vec![create(0, key.to_string(), content(key))]).contains(&(1234, 0)));
}

#[test]
fn writes_that_all_differ_stay_within_the_budget_and_crowd_out_no_other_kind() {
    let tried = tried(2000, |key| {
        vec![create(usize::from(key == 1234), key.to_string(), json!({key.to_string(): 1}))]
    });
    assert!(tried.len() <= 301 && tried.contains(&(1234, 1)), "{tried:?}");
}
