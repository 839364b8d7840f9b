//! Children that name their primary in a mark.

use crate::world::*;
use serde_json::{Value, json};
use std::sync::Arc;
use windlass_model::*;

/// Stored data, as the first host with tracked children wrote it.
const FINALIZER: &str = "windlass.dev/tracked-p-d38dd368";
const MEMBERS: &str = "windlass.dev/members-of-p-d38dd368";
const OWNER: &str = "v1/windlass-system/p/App.acme.io/app/shop/u1/a67f170bbd6de34d";

fn copy() -> Value {
    patched(map("copy"), json!({"metadata": {"namespace": "away"}}))
}

fn world(primary: Value) -> World {
    let mut world = World::with(&["own"]).using(json!({"tracked": true}));
    world.objects[0] = patched(world.objects[0].clone(), json!({"metadata": primary}));
    world
}

fn stored() -> Value {
    patched(copy(), json!({"metadata": {"annotations": {marks::OWNER: OWNER}}}))
}

#[test]
fn the_finalizer_comes_before_the_first_child_and_both_keep_their_stored_form() {
    let plan = world(json!({})).plan(vec![apply(&copy())]);
    let [primary, child] = [0, 1].map(|at| plan.writes[at].after().unwrap());
    assert_eq!(primary["metadata"]["finalizers"], json!([FINALIZER]));
    assert_eq!(child["metadata"]["annotations"][marks::OWNER], OWNER);
    assert!(child["metadata"]["ownerReferences"].is_null());
}

#[test]
fn the_finalizer_goes_only_once_the_children_have() {
    let deleted =
        || world(json!({"finalizers": [FINALIZER], "deletionTimestamp": "2026-01-01T00:00:00Z"}));
    let going =
        patched(stored(), json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    assert_eq!(deleted().and(stored()).writes(vec![]), ["delete ConfigMap away/copy"]);
    assert_eq!(deleted().and(going).writes(vec![]), [""; 0]);
    assert_eq!(deleted().writes(vec![]), ["finalizer App shop/app"]);
}

#[test]
fn a_stored_list_of_members_is_read_and_each_that_has_gone_is_abandoned_aloud() {
    let mut world = world(json!({
        "finalizers": [FINALIZER],
        "deletionTimestamp": "2026-01-01T00:00:00Z",
        "annotations": {MEMBERS: "eu,team/us"},
    }));
    world.manifest["memberUses"] = world.manifest["uses"].clone();
    let notes = Vec::from_iter(world.plan(vec![]).events.into_iter().map(|event| event.note));
    assert_eq!(notes.len(), 2);
    assert!(notes[0].contains("member eu ") && notes[1].contains("member team/us "), "{notes:?}");
}

#[test]
fn a_mark_counts_only_for_its_own_install_plugin_primary_and_object() {
    let pruned = |world: World, child| {
        world.and(child).writes(vec![Step::Prune]).iter().any(|it| it.starts_with("delete"))
    };
    assert!(pruned(world(json!({})), stored()));
    assert!(!pruned(world(json!({"uid": "u2"})), stored()));
    assert!(!pruned(world(json!({})), patched(stored(), json!({"metadata": {"name": "other"}}))));
    let mut other = world(json!({}));
    other.manifest["name"] = "q".into();
    assert!(!pruned(other, stored()));
}

#[test]
fn a_plugin_that_cleans_up_neither_sees_nor_prunes_children_that_are_to_stay() {
    let finalizers = json!([FINALIZER, "acme.io/hold"]);
    let deleted = json!({"finalizers": finalizers, "deletionTimestamp": "2026-01-01T00:00:00Z"});
    let orphaning = patched(deleted.clone(), json!({"annotations": {marks::ORPHAN: "true"}}));
    for world in [world(orphaning), world(deleted).using(json!({"retain": true}))] {
        let decision = world.and(stored()).run(|call| {
            assert!(call.owned(&map_ref("").kind)?.is_empty());
            call.record(Step::Prune)
        });
        assert!(!decision.outcome.unwrap().writes.iter().any(|it| it.action.is_deletion()));
    }
}

#[test]
fn no_member_counts_as_gone_while_the_list_of_them_is_unknown() {
    struct Ungranted(Arc<dyn View>);

    impl View for Ungranted {
        fn get(&self, kind: KindIndex, key: &Key) -> Option<Arc<Object>> {
            self.0.get(kind, key)
        }

        fn find(&self, search: &Search) -> Vec<Arc<Object>> {
            self.0.find(search)
        }

        fn owned(&self, kind: KindIndex, owner: &Object) -> Vec<Arc<Object>> {
            self.0.owned(kind, owner)
        }

        fn members_gap(&self) -> Option<&str> {
            Some("the grants are unreadable")
        }
    }

    for deleted in [Value::Null, "2026-01-01T00:00:00Z".into()] {
        let mut world = world(json!({
            "finalizers": [FINALIZER], "deletionTimestamp": deleted, "annotations": {MEMBERS: "eu"},
        }));
        world.manifest["memberUses"] = world.manifest["uses"].clone();
        let ((program, view), key) = (world.parts(|_| Ok(())), Key::new("shop", "app").into());
        let decision = decide(&program, Arc::new(Ungranted(view)), &key, Moment::default());
        assert!(matches!(decision.unwrap().outcome, Err(GuestError::MemberUnavailable(_))));
    }
}
