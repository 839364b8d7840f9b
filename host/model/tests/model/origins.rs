//! The marks that tie a child to its primary through a backup or a deletion.

use crate::world::*;
use serde_json::{Value, json};
use windlass_model::*;

/// The child as it is sent.
fn marked(world: &World, object: &Value) -> Value {
    let (program, _) = world.parts(|_| Ok(()));
    with_origin(
        world.child(object),
        &program,
        &ObjectRef::new(Kind::of(object).unwrap(), Key::new("shop", "a")),
    )
}

/// `child` with no owner, and its marks held by this manager.
fn ownerless(child: Value, manager: &str) -> Value {
    let fields = json!({"f:metadata": {"f:annotations": {"f:windlass.dev/primary": {}}}});
    let entry = json!({"manager": manager, "operation": "Update", "fieldsV1": fields});
    patched(child, json!({"metadata": {"ownerReferences": null, "managedFields": [entry]}}))
}

fn deleted_with(mut world: World, finalizers: &[&str]) -> World {
    world.objects[0]["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    world.objects[0]["metadata"]["finalizers"] = json!(finalizers);
    world
}

/// The stored form of the marks: a change here needs a migration.
#[test]
fn a_child_is_sent_with_its_primary_and_its_fields_outside_the_hash() {
    let expected = json!({
        "windlass.dev/applied": "v1:61e3e245d9f70cacbefb15236159ad06",
        "windlass.dev/primary": "App.acme.io/app/462d2ac1",
        "windlass.dev/fields": "v1:Gd+U2lO4",
    });
    assert_eq!(marked(&World::with(&["own"]), &map("a"))["metadata"]["annotations"], expected);
    assert_eq!(marks::dependent_manager("p"), "windlass/p/dependent");
}

#[test]
fn only_a_child_that_another_has_made_anew_is_rejoined() {
    let child = marked(&World::with(&["own"]), &map("a"));
    let action = |live| {
        World::with(&["own"]).and(live).plan(vec![apply(&map("a"))]).writes[0].action.clone()
    };
    let restored = ownerless(child.clone(), "kubectl-create");
    assert!(matches!(action(restored.clone()), Action::Rejoin(_)));
    for other in [
        ownerless(child.clone(), "windlass/p"),
        ownerless(child, "before-first-apply"),
        patched(restored.clone(), json!({"metadata": {"managedFields": null}})),
        patched(
            restored.clone(),
            json!({"metadata": {"labels": {"windlass.dev/managed-by": "q"}}}),
        ),
        patched(restored, controlled_by("u2")),
    ] {
        assert!(matches!(action(other.clone()), Action::NameConflict(_)), "{other}");
    }
}

/// Some operators give what they make the name, labels and annotations of the object that asked.
#[test]
fn a_childs_marks_mean_nothing_on_another_kind_of_the_same_name() {
    let child = marked(&World::with(&["own"]), &map("a"));
    let secret = patched(ownerless(child, "another-operator"), json!({"kind": "Secret"}));
    assert!(World::with(&["own"]).and(secret).writes(vec![Step::Prune]).is_empty());
}

#[test]
fn a_clean_up_waits_for_the_orphaning_and_then_touches_no_orphan() {
    let world = World::with(&["own", "delete"]);
    let (program, view) = deleted_with(world, &["acme.io/hold", "orphan"]).parts(|_| Ok(()));
    let skip = decide(&program, view, &Key::new("shop", "app").into(), Moment::default()).err();
    assert_eq!(skip, Some(Skip::Orphaning));

    let world = World::with(&["own", "delete"]);
    let orphan = ownerless(world.child(&map("a")), "windlass/p");
    let decision = deleted_with(world, &["acme.io/hold"]).and(orphan).run(|call| {
        assert!(call.get(&map_ref("a"))?.is_none());
        [apply(&map("a")), Step::Delete(map_ref("a"))]
            .into_iter()
            .try_for_each(|it| call.record(it))
    });
    assert!(decision.outcome.unwrap().writes.is_empty());
}

#[test]
fn a_foreground_deletion_gets_no_new_dependent() {
    let create = |object: Value| Step::Create(object.to_string());
    let steps =
        vec![apply(&map("a")), create(patched(map("b"), controlled_by("u1"))), create(map("free"))];
    let world =
        deleted_with(World::with(&["own", "create"]), &["acme.io/hold", "foregroundDeletion"]);
    assert_eq!(world.writes(steps), ["create ConfigMap shop/free"]);
}

#[test]
fn an_object_that_its_owner_reference_would_doom_is_refused() {
    let mut world = World::with(&["create"]);
    world.manifest["uses"][0]["crossNamespace"] = true.into();
    let elsewhere = patched(map("a"), json!({"metadata": {"namespace": "other"}}));
    let step = Step::Create(patched(elsewhere, controlled_by("u1")).to_string());
    assert!(world.refusal(vec![step]).contains("would delete it at once"));
}

#[test]
fn a_restored_child_keeps_anothers_item_that_has_the_name_of_one_of_the_plugins() {
    let mount = |path| json!({"name": "conf", "mountPath": path});
    let wanted = patched(map("a"), json!({"mounts": [mount("/ours")]}));
    let child = marked(&World::with(&["own"]), &wanted);
    let held = json!({
        "f:metadata": {"f:annotations": {"f:windlass.dev/primary": {}, "f:windlass.dev/fields": {}}},
        "f:mounts": {r#"k:{"mountPath":"/ours"}"#: {}, r#"k:{"mountPath":"/theirs"}"#: {}},
    });
    let managers = json!([{"manager": "restore", "operation": "Update", "fieldsV1": held}]);
    let mounts = [mount("/ours"), mount("/theirs")];
    let mut restored =
        patched(child.clone(), json!({"metadata": {"managedFields": managers}, "mounts": mounts}));
    fields::reclaim_dropped(&mut restored, "p", &child);
    assert_eq!(restored["metadata"]["managedFields"], managers);
}
