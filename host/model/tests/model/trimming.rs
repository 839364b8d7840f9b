//! `fields`, `indexes` and `fieldSelector`.

use crate::world::*;
use serde_json::{Value, json};
use std::sync::Arc;
use windlass_model::*;

fn rich() -> Value {
    let metadata = json!({"resourceVersion": "7", "labels": {"l": "1"}, "annotations": {"a.io/b": "1", "c": "2"}});
    let spec = json!({"n": 3, "items": [{"ref": {"name": "x", "key": "k"}}, {"other": 1}, {"ref": {"name": "y"}}]});
    patched(map("m"), json!({"metadata": metadata, "spec": spec}))
}

fn cached(keys: Value, object: &Value) -> Option<Arc<Object>> {
    let (program, _) = World::with(&["read", "own"]).using(keys).parts(|_| Ok(()));
    program.filters[1].admit(Arc::new(Object::from_value(object).unwrap()))
}

#[test]
fn a_path_means_the_same_in_each_of_its_spellings() {
    let names = |text: &str| text.parse::<FieldPath>().unwrap().names().join(" ");
    for text in [r#"a.b[]["c.d/e"].f"#, r".a.b[*].c\.d/e.f", "a.b['c.d/e'].f"] {
        assert_eq!(names(text), "a b c.d/e f", "{text}");
    }
    for text in ["", ".", "a.", "a[", "a[\"b]", "{.a}", "a b", "a.*", "a[]b", "é["] {
        assert!(text.parse::<FieldPath>().is_err(), "{text}");
    }
}

#[test]
fn only_identity_and_the_named_and_indexed_fields_are_cached() {
    let keys = json!({"fields": ["metadata.annotations['a.io/b']"], "indexes": {"by": ["spec.items[].ref.name", "spec.n"]}});
    let object = cached(keys, &rich()).unwrap();
    let expected = json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"namespace": "shop", "name": "m", "labels": {"l": "1"}, "annotations": {"a.io/b": "1"}},
        "spec": {"n": 3, "items": [{"ref": {"name": "x"}}, {}, {"ref": {"name": "y"}}]},
    });
    assert_eq!(object.value(), expected);
    assert_eq!((object.resource_version, object.label("l")), (7, Some("1")));
    assert_eq!(Vec::from_iter(object.indexed().iter().map(|(_, it)| &**it)), ["3", "x", "y"]);
}

#[test]
fn a_child_is_cached_whole_and_shown_trimmed() {
    let world = World::with(&["read", "own"]).using(json!({"fields": []}));
    let child = world.child(&rich());
    let world = world.and(child);
    let decision = world.run(|call| {
        assert!(call.get(&map_ref("m"))?.unwrap().value()["spec"].is_null());
        call.record(apply(&rich()))
    });
    assert_eq!(decision.outcome.unwrap().skipped, 1);
}

#[test]
fn a_patch_may_change_only_what_the_plugin_sees_whole() {
    let world = World::with(&["patch"]).using(json!({"fields": ["spec.n", "spec.items[].ref"]}));
    let world = world.and(rich());
    let patch = |patch: Value| vec![Step::Patch(map_ref("m"), patch.to_string())];
    let seen = json!({"spec": {"n": 4}, "metadata": {"labels": {"l": null}}});
    assert_eq!(world.writes(patch(seen)), ["patch ConfigMap shop/m"]);
    for (unseen, path) in [
        (json!({"data": {"a": null}}), "data.a"),
        (json!({"spec": {"items": []}}), "spec.items"),
        (json!({"spec": null}), "spec"),
    ] {
        let refusal = world.refusal(patch(unseen));
        assert!(refusal.contains(&format!("it changes {path}, of which")), "{refusal}");
    }
}

#[test]
fn a_field_selector_takes_an_absent_field_for_its_zero_value() {
    for (selector, matches) in [
        ("spec.n=3,metadata.name==m", true),
        ("spec.n!=3", false),
        ("spec.nodeName=", true),
        ("spec.nodeName!=", false),
        ("spec.unschedulable=false", true),
        ("spec.unschedulable=true", false),
    ] {
        assert_eq!(
            cached(json!({"fieldSelector": selector}), &rich()).is_some(),
            matches,
            "{selector}"
        );
    }
}
