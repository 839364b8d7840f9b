use crate::object;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;
use std::sync::Arc;
use windlass_cluster::WatchEvent::{Applied, Deleted};
use windlass_cluster::{Cache, Listing, Store};
use windlass_model::{Object, Search, Selector};

fn at(name: &str, uid: &str, resource_version: u64) -> Arc<Object> {
    object(name, uid, resource_version, json!({}))
}

fn listed(resource_version: u64, objects: &[Arc<Object>]) -> Cache {
    let mut cache = Cache::default();
    cache.begin_list();
    cache.reset(Listing { objects: objects.to_vec(), resource_version });
    cache
}

fn contents(cache: &Cache) -> Vec<String> {
    cache
        .store()
        .objects()
        .map(|object| format!("{}@{}", object.key.name, object.resource_version))
        .collect()
}

#[test]
fn a_relist_reports_deletions_and_nothing_that_is_unchanged() {
    let mut cache = listed(3, &[at("same", "1", 1), at("gone", "2", 2), at("edited", "3", 3)]);
    cache.begin_list();
    let changes = cache.reset(Listing {
        objects: vec![at("same", "1", 1), at("edited", "3", 5)],
        resource_version: 6,
    });
    let changes: Vec<_> = changes
        .iter()
        .map(|change| (change.old.as_ref().unwrap().key.name.as_str(), change.new.is_some()))
        .collect();
    assert_eq!(changes, [("gone", false), ("edited", true)]);
}

#[test]
fn a_lagging_watch_never_undoes_a_reply() {
    let mut cache = listed(1, &[]);
    cache.saw(at("a", "new", 9));
    for stale in [
        Applied(at("a", "old", 2)),
        Deleted(at("a", "old", 3)),
        Applied(at("a", "new", 8)),
        Applied(at("a", "new", 9)),
    ] {
        assert!(cache.watched(stale).is_none());
    }
    assert_eq!(contents(&cache), ["a@9"]);
}

#[test]
fn a_lagging_watch_never_revives_what_a_reply_showed_gone() {
    let mut cache = listed(1, &[]);
    cache.saw(at("a", "new", 8));
    cache.saw_gone(&at("a", "new", 8));
    for stale in [
        Applied(at("a", "old", 2)),
        Deleted(at("a", "old", 3)),
        Applied(at("a", "new", 8)),
        Applied(at("a", "new", 9)),
        Deleted(at("a", "new", 10)),
    ] {
        assert!(cache.watched(stale).is_none());
    }
    assert!(cache.watched(Applied(at("a", "next", 11))).is_some());
}

#[test]
fn a_late_reply_never_revives_what_the_watch_saw_deleted() {
    let mut cache = listed(1, &[]);
    cache.watched(Applied(at("a", "1", 2)));
    cache.watched(Deleted(at("a", "1", 3)));
    assert!(cache.saw(at("a", "1", 2)).is_none());
}

#[test]
fn an_object_patched_out_of_the_selector_may_come_back() {
    let mut cache = listed(1, &[at("a", "1", 1)]);
    assert!(cache.saw_outside(&at("a", "1", 3)).is_some());
    assert!(cache.watched(Applied(at("a", "1", 2))).is_none());
    cache.watched(Deleted(at("a", "1", 3)));
    assert!(cache.watched(Applied(at("a", "1", 4))).is_some());
}

#[test]
fn a_list_that_predates_a_write_does_not_undo_it() {
    let mut cache = listed(2, &[at("deleted", "1", 1), at("edited", "2", 2)]);
    cache.begin_list();
    cache.saw_gone(&at("deleted", "1", 1));
    cache.saw(at("edited", "2", 6));
    cache.saw(at("created", "3", 7));
    assert!(
        cache
            .reset(Listing {
                objects: vec![at("deleted", "1", 1), at("edited", "2", 2)],
                resource_version: 4
            })
            .is_empty()
    );
    assert_eq!(contents(&cache), ["created@7", "edited@6"]);
}

#[test]
fn a_list_from_a_restored_server_wins_over_newer_versions() {
    let mut cache = listed(90, &[at("a", "1", 80), at("b", "2", 90)]);
    cache.begin_list();
    cache.reset(Listing { objects: vec![at("a", "1", 4)], resource_version: 5 });
    assert_eq!(contents(&cache), ["a@4"]);
}

#[test]
fn a_snapshot_does_not_change_with_the_cache() {
    let mut cache = listed(1, &[at("a", "1", 1)]);
    let snapshot = cache.store().clone();
    cache.watched(Deleted(at("a", "1", 2)));
    assert_eq!((snapshot.len(), cache.store().len()), (1, 0));
}

#[test]
fn indexed_searches_agree_with_a_scan() {
    let mut random = StdRng::seed_from_u64(7);
    let mut store = Store::default();
    let names = |objects: Vec<Arc<Object>>| {
        objects.iter().map(|object| object.key.to_string()).collect::<Vec<_>>()
    };
    for round in 0..600 {
        let mut pick = |below: u8| random.random_range(0..below).to_string();
        let metadata = json!({"namespace": pick(2), "labels": {"a": pick(3), "b": pick(3)}, "ownerReferences": [{"uid": pick(3)}]});
        let changed = object(&pick(12), "u", round, metadata);
        if pick(4) == "0" {
            store.remove(&changed.key);
        } else {
            store.insert(changed);
        }
        if round % 200 == 100 {
            let selector = Selector::default().and(["a", "b"][usize::from(round > 200)], "0");
            store.index_for(&Search { selector, count_only: true, ..Search::all(0, None) });
        }
        let selector: Selector =
            format!("a in ({},{}),b={}", pick(3), pick(3), pick(3)).parse().unwrap();
        let namespace = Some(pick(3)).filter(|namespace| namespace != "2");
        let within = |object: &&Arc<Object>| {
            namespace.as_ref().is_none_or(|namespace| object.key.namespace == namespace)
        };
        let scan = |wanted: &dyn Fn(&Object) -> bool| {
            names(store.objects().filter(within).filter(|object| wanted(object)).cloned().collect())
        };
        let search = Search {
            selector: selector.clone(),
            ..Search::all(0, namespace.as_deref().map(Into::into))
        };
        let matches = scan(&|object| selector.matches(object));
        assert_eq!(names(store.find(&search)), matches);
        assert_eq!(store.count(&search), matches.len());
        for label in ["a", "b"] {
            let selector = Selector::default().and(label, &pick(3));
            let total = scan(&|object| selector.matches(object)).len();
            assert_eq!(store.count(&Search { selector, ..search.clone() }), total);
        }
        let owner = object("owner", &pick(3), 1, json!({"namespace": namespace}));
        assert_eq!(names(store.owned(&owner)), scan(&|object| object.is_owned_by(&owner.uid)));
    }
}
