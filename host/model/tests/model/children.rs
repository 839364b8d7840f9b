use crate::world::*;
use serde_json::{Value, json};
use windlass_model::*;

const NONE: [&str; 0] = [];

/// `child` as stored, with the host's marks and `fields` held by the plugin's manager.
fn held(child: Value, operation: &str, fields: Value) -> Value {
    let marks = json!({"f:metadata": {"f:labels": {"f:windlass.dev/managed-by": {}}, "f:annotations": {"f:windlass.dev/applied": {}}}});
    let entry = json!({"manager": "windlass/p", "operation": operation, "fieldsV1": patched(marks, fields)});
    patched(child, json!({"metadata": {"managedFields": [entry]}}))
}

/// The stored form of the marks: a change here needs a migration.
#[test]
fn a_child_carries_the_released_marks() {
    let expected = json!({
        "namespace": "shop", "name": "a",
        "labels": {"windlass.dev/managed-by": "p"},
        "annotations": {"windlass.dev/applied": "v1:61e3e245d9f70cacbefb15236159ad06"},
        "ownerReferences": [{"apiVersion": "acme.io/v1", "kind": "App", "name": "app", "uid": "u1", "controller": true, "blockOwnerDeletion": true}],
    });
    assert_eq!(World::with(&["own"]).child(&map("a"))["metadata"], expected);
    assert_eq!(
        [marks::child_manager("p"), marks::direct_manager("p")],
        ["windlass/p", "windlass/p/direct"]
    );
}

#[test]
fn the_hash_ignores_key_order_nulls_and_what_the_server_sets() {
    let world = World::with(&["own"]);
    let noisy = r#"{"status":{},"data":{"b":null,"a":"1"},"metadata":{"name":"a","uid":"x","resourceVersion":"9"},"kind":"ConfigMap","apiVersion":"v1"}"#;
    assert_eq!(
        world.plan(vec![Step::Apply(noisy.into())]).writes[0].after().unwrap(),
        world.child(&map("a"))
    );
}

#[test]
fn a_child_is_left_alone_while_its_fields_are_held_however_they_were_rewritten() {
    let wanted = patched(
        map("a"),
        json!({"spec": {"cpu": "2000m", "ingress": [], "ports": [{"port": 80}]}}),
    );
    let stored = patched(
        World::with(&["own"]).child(&wanted),
        json!({"spec": {"cpu": "2", "ingress": null, "ports": [{"port": 80, "protocol": "TCP"}, {"port": 81}]}}),
    );
    let fields = json!({"f:data": {"f:a": {}}, "f:spec": {"f:cpu": {}, "f:ingress": {}, "f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}}}}});
    let writes = |fields| {
        World::with(&["own"])
            .and(held(stored.clone(), "Apply", fields))
            .writes(vec![apply(&wanted)])
    };
    assert_eq!(writes(fields.clone()), NONE);
    for lost in ["f:cpu", "f:ports"] {
        assert_eq!(
            writes(patched(fields.clone(), json!({"f:spec": {lost: null}}))),
            ["update ConfigMap shop/a"],
            "{lost}"
        );
    }
}

#[test]
fn a_created_child_whose_map_was_emptied_is_repaired() {
    let stored = patched(World::with(&["own"]).child(&map("a")), json!({"data": {"a": null}}));
    let world = World::with(&["own"]).and(held(stored, "Update", json!({"f:data": {}})));
    assert_eq!(world.writes(vec![apply(&map("a"))]), ["update ConfigMap shop/a"]);
}

#[test]
fn only_a_dropped_field_calls_for_a_hand_over() {
    let live =
        Object::from_value(&held(map("a"), "Update", json!({"f:data": {".": {}, "f:a": {}}})))
            .unwrap();
    let child = |data| World::with(&["own"]).child(&patched(map("a"), json!({"data": data})));
    assert!(!fields::drops_created_field(&live, &child(json!({"a": "2", "b": "1"}))));
    assert!(fields::drops_created_field(&live, &child(json!({"a": null, "b": "1"}))));
}

#[test]
fn a_hand_over_takes_the_earlier_operators_fields_and_nobody_elses() {
    let made = json!({"f:metadata": {"f:ownerReferences": {r#"k:{"uid":"u1"}"#: {}}}, "f:data": {"f:a": {}}});
    let entries = json!([
        {"manager": "old", "operation": "Update", "fieldsV1": made},
        {"manager": "old", "operation": "Update", "subresource": "status", "fieldsV1": {"f:status": {}}},
        {"manager": "kubectl", "operation": "Update", "fieldsV1": {"f:data": {"f:b": {}}}},
    ]);
    let handed = fields::hand_over(
        &patched(map("a"), json!({"metadata": {"managedFields": entries}})),
        "p",
        Some("u1"),
    );
    assert_eq!(handed.as_array().unwrap()[..2], entries.as_array().unwrap()[1..]);
    assert_eq!(
        (&handed[2]["manager"], &handed[2]["operation"], &handed[2]["fieldsV1"]),
        (&json!("windlass/p"), &json!("Apply"), &made)
    );
}

#[test]
fn a_label_never_confers_ownership() {
    let labelled = |plugin| json!({"metadata": {"labels": {"windlass.dev/managed-by": plugin}}});
    let offered = json!({"metadata": {"annotations": {"windlass.dev/adopt": "true"}}});
    let cases = [
        (vec![labelled("p")], "apply"),
        (vec![labelled("p"), controlled_by("u2")], "apply"),
        (vec![labelled("q"), controlled_by("u1")], "apply"),
        (vec![offered.clone(), controlled_by("u2")], "apply"),
        (vec![offered], "update"),
        (vec![controlled_by("u1")], "update"),
    ];
    for (patches, verb) in cases {
        let live = patches.into_iter().fold(map("a"), patched);
        let plan = World::with(&["read", "own"]).and(live.clone()).plan(vec![apply(&map("a"))]);
        assert_eq!(plan.writes[0].action.verb(), verb, "{live}");
    }
}

#[test]
fn prune_deletes_in_its_place_what_no_step_spares() {
    let mut world = World::with(&["own"]);
    for name in ["applied", "kept", "stale"] {
        world.objects.push(world.child(&map(name)));
    }
    assert_eq!(world.writes(vec![apply(&map("new"))]), ["create ConfigMap shop/new"]);
    let steps =
        vec![Step::Prune, apply(&map("new")), apply(&map("applied")), Step::Keep(map_ref("kept"))];
    assert_eq!(world.writes(steps), ["delete ConfigMap shop/stale", "create ConfigMap shop/new"]);
}

#[test]
fn an_earlier_operators_child_is_pruned_only_by_the_controller_and_only_if_it_cannot_create() {
    let pruned = |access: &[&str], primary_access: Value| {
        let mut world = World::with(access).and(patched(map("old"), controlled_by("u1")));
        world.manifest["primary"]["access"] = primary_access;
        world.writes(vec![Step::Prune]).len()
    };
    assert_eq!(pruned(&["read", "own"], json!(["status"])), 1);
    assert_eq!(pruned(&["create", "own"], json!(["status"])), 0);
    assert_eq!(pruned(&["read", "own"], json!([])), 0);
}

#[test]
fn a_diff_shows_a_dropped_field_going_and_other_peoples_staying() {
    let stored = patched(World::with(&["own"]).child(&map("a")), json!({"data": {"theirs": "x"}}));
    let world = World::with(&["own"]).and(held(stored, "Apply", json!({"f:data": {"f:a": {}}})));
    let plan = world.plan(vec![apply(&patched(map("a"), json!({"data": {"a": null, "b": "2"}})))]);
    let (before, after) = diff::sides(&plan.writes[0], &Redactor::default());
    let changes = json!(diff::fields(before.as_ref(), after.as_ref()));
    assert_eq!(
        changes,
        json!([{"path": "data.a", "before": "1"}, {"path": "data.b", "after": "2"}])
    );
}

#[test]
fn a_field_created_through_an_earlier_api_version_is_known_when_dropped() {
    let world = World::with(&["own"]);
    let wanted = world.child(&map("a"));
    let created = json!({"f:data": {"f:a": {}, "f:old": {}}});
    let mut stored =
        held(patched(wanted.clone(), json!({"data": {"old": "1"}})), "Update", created);
    let patched_later = json!({
        "manager": "windlass/p", "operation": "Update", "apiVersion": "v2",
        "fieldsV1": {"f:metadata": {"f:annotations": {"f:windlass.dev/applied": {}}}},
    });
    stored["metadata"]["managedFields"].as_array_mut().unwrap().push(patched_later);
    assert!(fields::drops_created_field(&Object::from_value(&stored).unwrap(), &wanted));
}

#[test]
fn only_new_values_of_held_scalars_are_sent_as_a_merge_patch() {
    let spec = json!({"size": 1, "list": [1], "atomic": {"a": 1}, "open": {"a": 1}, "theirs": 1});
    let wanted = patched(map("a"), json!({"spec": spec}));
    let fields = json!({
        "f:data": {"f:a": {}},
        "f:spec": {"f:size": {}, "f:list": {}, "f:atomic": {}, "f:open": {".": {}, "f:a": {}}},
    });
    let world = World::with(&["own"]);
    let patch = |plugin, operation, edit: Value| {
        let stored = patched(world.child(&wanted), json!({"spec": {"added": 1}}));
        let live = Object::from_value(&held(stored, operation, fields.clone())).unwrap();
        fields::changed_scalars(plugin, &live, &world.child(&patched(wanted.clone(), edit)))
    };

    let edit = json!({"spec": {"size": 2, "open": {"a": "x"}}});
    let marks = &world.child(&patched(wanted.clone(), edit.clone()))["metadata"]["annotations"];
    assert_eq!(
        patch("p", "Update", edit.clone()),
        Some(patched(edit.clone(), json!({"metadata": {"annotations": marks}})))
    );
    assert_eq!(patch("p", "Apply", edit.clone()), None);
    assert_eq!(patch("q", "Update", edit), None);
    for needs_an_apply in [
        json!({}),
        json!({"size": null}),
        json!({"size": {"a": 1}}),
        json!({"list": [2]}),
        json!({"atomic": {"a": 2}}),
        json!({"open": {"b": 1}}),
        json!({"open": 1}),
        json!({"theirs": 2}),
    ] {
        assert_eq!(patch("p", "Update", json!({"spec": needs_an_apply})), None, "{needs_an_apply}");
    }
}
