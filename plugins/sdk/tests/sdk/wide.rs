//! Indexes, `fields`, optional kinds, subresources, gauges and tracked children.

use serde::Deserialize;
use windlass_sdk::Access::{Own, Read};
use windlass_sdk::testing::{FakeCluster, SubresourceWrite};
use windlass_sdk::{Context, KindUse, Metadata, OWNER_ANNOTATION, Query, Result, Subresource};
use windlass_sdk::{Value, json, resource};

use crate::{App, Secret, app, run_using, secret};

#[derive(Deserialize)]
struct Pod {
    metadata: Metadata,
    spec: Value,
}
resource!(Pod, "v1", "Pod", "pods");

fn pods() -> KindUse {
    KindUse::of::<Pod>(&[Read])
}

fn pod(name: &str, images: &[&str], phase: &str) -> Value {
    let containers: Vec<_> = images.iter().map(|it| json!({"name": "c", "image": it})).collect();
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": "shop", "name": name, "annotations": {"a.io/x": "1", "y": "2"}},
        "spec": {"nodeName": "n1", "containers": containers},
        "status": {"phase": phase},
    })
}

fn by_image(cx: &Context, _: App) -> Result {
    let found = cx.find_by::<Pod>(&Query::within("shop"), "image", "db")?;
    let names: Vec<_> = found.iter().map(|pod| &pod.metadata.name).collect();
    cx.set_status(&json!([names, cx.count_by::<Pod>(&Query::within("other"), "image", "db")]));
    Ok(())
}

#[test]
fn an_index_finds_any_item_of_a_list_within_the_query_and_the_field_selector() {
    let cluster = FakeCluster::new()
        .with(pod("a", &["web", "db"], "Running"))
        .with(pod("b", &["web"], "Running"))
        .with(pod("c", &["db"], "Failed"));
    let used = pods().index("image", &["spec.containers[].image"]);
    let status = |used| run_using(&cluster, &[used], by_image).unwrap().status();
    assert_eq!(status(used.clone()), json!([["a", "c"], 0]));
    assert_eq!(status(used.field_selector("status.phase!=Failed")), json!([["a"], 0]));
}

#[test]
#[should_panic(expected = "Pod has no index \"image\"")]
fn a_search_by_an_undeclared_index_fails_the_test() {
    let _ = run_using(&FakeCluster::new(), &[pods()], by_image);
}

#[test]
fn fields_hide_all_that_is_neither_named_nor_indexed() {
    let used = pods()
        .fields(&[r#"metadata.annotations["a.io/x"]"#])
        .index("image", &["spec.containers[].image"]);
    let cluster = FakeCluster::new().with(pod("a", &["db"], "Running"));
    let plan = run_using(&cluster, &[used], |cx, _| {
        let pod = cx.get::<Pod>("a")?.unwrap();
        cx.set_status(&json!([pod.metadata.annotations, pod.spec]));
        Ok(())
    });
    assert_eq!(plan.unwrap().status(), json!([{"a.io/x": "1"}, {"containers": [{"image": "db"}]}]));
}

#[test]
fn an_optional_kind_is_served_until_the_test_takes_it_away() {
    let served = |cluster| {
        let plan = run_using(&cluster, &[pods().optional()], |cx, _| {
            cx.set_status(&cx.is_served::<Pod>());
            Ok(())
        });
        plan.unwrap().status()
    };
    assert_eq!(served(FakeCluster::new()), true);
    assert_eq!(served(FakeCluster::new().without_kind::<Pod>()), false);
}

#[test]
#[should_panic(expected = "Pod is not served; ask is_served first")]
fn a_kind_that_is_not_served_never_passes_for_empty() {
    let cluster = FakeCluster::new().without_kind::<Pod>();
    let _ = run_using(&cluster, &[pods().optional()], |cx, _| cx.get::<Pod>("a").map(drop));
}

fn write_subresources(cx: &Context, _: App) -> Result {
    let pod = cx.get::<Pod>("a")?.unwrap();
    cx.scale(&pod, 3);
    cx.prune();
    cx.set_status_of(&pod, &json!({"message": "bye"}));
    cx.evict(&pod);
    cx.set_status(&json!({}));
    cx.set_approval(&pod, false, "No", "never");
    Ok(())
}

#[test]
fn writes_to_subresources_keep_their_place_among_the_steps() {
    use Subresource::{Approval, Eviction, Scale, Status};
    let used = pods().subresources(&[Status, Scale, Eviction, Approval]);
    let cluster = FakeCluster::new().with(pod("a", &[], "Running"));
    let plan = run_using(&cluster, &[used], write_subresources).unwrap();
    assert_eq!(
        plan.summary(),
        ["scale Pod/a", "prune", "status Pod/a", "evict Pod/a", "status", "approval Pod/a"]
    );
    let writes: Vec<_> = plan.subresource_writes().into_iter().map(|(_, it)| it.clone()).collect();
    let (reason, message) = ("No".into(), "never".into());
    let expected = [
        SubresourceWrite::Scale(3),
        SubresourceWrite::Status(json!({"message": "bye"})),
        SubresourceWrite::Eviction,
        SubresourceWrite::Approval { approved: false, reason, message },
    ];
    assert_eq!(writes, expected);
}

#[test]
#[should_panic(expected = "the manifest does not list scale for Pod")]
fn a_write_to_an_undeclared_subresource_fails_the_test() {
    let cluster = FakeCluster::new().with(pod("a", &[], "Running"));
    let _ = run_using(&cluster, &[pods()], write_subresources);
}

#[test]
fn the_last_gauge_of_a_series_counts() {
    let plan = run_using(&FakeCluster::new(), &[], |cx, _| {
        cx.gauge("pods", &[("a", "1"), ("b", "2")], 1.0);
        cx.gauge("pods", &[("b", "2"), ("a", "1")], 2.5);
        Ok(())
    });
    let plan = plan.unwrap();
    assert_eq!(plan.gauge("pods", &[("a", "1"), ("b", "2")]), Some(2.5));
    assert_eq!(plan.gauge("pods", &[("a", "1")]), None);
}

#[test]
fn a_tracked_child_is_owned_and_a_copy_of_its_mark_is_not() {
    let mut forged = secret("b", "token");
    forged["metadata"]["annotations"][OWNER_ANNOTATION] = "u1".into();
    let cluster = FakeCluster::new().with_child(&app(json!({})), secret("a", "token")).with(forged);
    let plan = run_using(&cluster, &[KindUse::of::<Secret>(&[Read, Own]).tracked()], |cx, _| {
        let secrets = cx.find::<Secret>(&Query::everywhere())?;
        assert!(secrets.iter().all(|secret| secret.metadata.owner_references.is_empty()));
        cx.set_status(&secrets.iter().map(|secret| cx.owns(secret)).collect::<Vec<_>>());
        Ok(())
    });
    assert_eq!(plan.unwrap().status(), json!([true, false]));
}

#[test]
fn tracked_children_made_once_are_told_apart_by_namespace() {
    let cluster = FakeCluster::new().with_child(&app(json!({})), secret("a", "token"));
    let plan = run_using(&cluster, &[KindUse::of::<Secret>(&[Own]).tracked()], |cx, _| {
        for namespace in ["a", "b"] {
            let metadata = Metadata::new(namespace, "token");
            cx.apply_once("token", |_| Secret { metadata, data: [].into() })?;
        }
        Ok(())
    });
    let plan = plan.unwrap();
    assert_eq!(plan.summary(), ["keep Secret/token", "apply Secret/token"]);
    assert_eq!(plan.objects()[0]["metadata"]["namespace"], "b");
}
