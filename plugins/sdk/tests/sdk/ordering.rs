//! Health, children in order, and values generated once.

use serde::Serialize;
use windlass_sdk::Access::{Own, Read};
use windlass_sdk::testing::FakeCluster;
use windlass_sdk::{Error, KindUse, Metadata, Result, Value, json, resource};

use crate::{Secret, app, run_using, secret};

#[derive(Serialize)]
struct ConfigMap {
    metadata: Metadata,
    data: Value,
}
resource!(ConfigMap, "v1", "ConfigMap", "configmaps");

fn uses() -> [KindUse; 2] {
    [KindUse::of::<Secret>(&[Read, Own]).tracked(), KindUse::of::<ConfigMap>(&[Own])]
}

fn holding(kind: &str, name: &str, value: &str) -> Value {
    let mut object = secret("shop", name);
    (object["kind"], object["data"]) = (kind.into(), json!({"key": value}));
    object
}

fn with_children(children: &[Value]) -> FakeCluster {
    let add =
        |cluster: FakeCluster, child: &Value| cluster.with_child(&app(json!({})), child.clone());
    children.iter().fold(FakeCluster::new(), add)
}

fn in_order(cluster: &FakeCluster) -> (Vec<String>, Value) {
    let plan = run_using(cluster, &uses(), |cx, _| {
        let config_map = |name| ConfigMap { metadata: cx.child(name), data: json!({"key": "new"}) };
        let secret = Secret { metadata: cx.child("a"), data: [].into() };
        cx.set_status(&cx.apply_in_order(&[&secret, &config_map("b"), &config_map("c")]));
        Ok(())
    });
    let plan = plan.unwrap();
    (plan.summary()[..3].to_vec(), plan.status())
}

#[test]
fn children_are_applied_up_to_the_first_that_is_pending_and_the_rest_kept() {
    let (steps, why) = in_order(&FakeCluster::new());
    assert_eq!(steps, ["apply Secret/a", "keep ConfigMap/b", "keep ConfigMap/c"]);
    assert_eq!(why, "Secret shop/a: it does not exist");

    let (steps, why) =
        in_order(&with_children(&[secret("shop", "a"), holding("ConfigMap", "b", "old")]));
    assert_eq!(steps, ["apply Secret/a", "apply ConfigMap/b", "keep ConfigMap/c"]);
    assert_eq!(why, "ConfigMap shop/b: it has yet to be updated");
}

#[test]
fn nothing_is_pending_only_while_every_child_is_current_and_healthy() {
    let [b, c] = ["b", "c"].map(|name| holding("ConfigMap", name, "new"));
    let cluster = with_children(&[secret("shop", "a"), b, c]);
    let (steps, why) = in_order(&cluster);
    assert_eq!(steps, ["apply Secret/a", "apply ConfigMap/b", "apply ConfigMap/c"]);
    assert_eq!(why, Value::Null);

    let (_, why) = in_order(&cluster.unhealthy::<ConfigMap>("shop", "c", "it is ill"));
    assert_eq!(why, "ConfigMap shop/c: it is ill");
}

#[test]
fn what_is_absent_is_not_healthy() {
    let plan = run_using(&FakeCluster::new().with(secret("shop", "a")), &uses(), |cx, _| {
        let far = cx.why_unhealthy_in::<Secret>("far", "a");
        cx.set_status(&json!([cx.is_healthy::<Secret>("a"), far]));
        Ok(())
    });
    assert_eq!(plan.unwrap().status(), json!([true, "Secret far/a: it does not exist"]));
}

fn generated(cluster: &FakeCluster) -> Result<Value> {
    let plan = run_using(cluster, &uses(), |cx, _| {
        cx.set_status(&cx.generate_once::<Secret>("db", "key", || "fresh".into())?);
        Ok(())
    });
    plan.as_ref().map(|plan| plan.status()).map_err(Clone::clone)
}

#[test]
fn a_value_that_the_child_holds_is_decoded_and_kept() {
    let cases = [("", ""), ("YQ==", "a"), ("YWI=", "ab"), ("Pj4+Pz8/", ">>>???"), ("4piD", "☃")];
    for (stored, text) in cases {
        assert_eq!(generated(&with_children(&[holding("Secret", "db", stored)])), Ok(text.into()));
    }
}

#[test]
fn a_value_is_generated_unless_the_primarys_own_child_there_has_the_key() {
    let mut far = holding("Secret", "db", "YQ==");
    far["metadata"]["namespace"] = "far".into();
    for cluster in [
        FakeCluster::new().with(holding("Secret", "db", "YQ==")),
        with_children(&[holding("Secret", "other", "YQ==")]),
        with_children(&[secret("shop", "db")]),
        with_children(&[far]),
    ] {
        assert_eq!(generated(&cluster), Ok("fresh".into()));
    }
}

#[test]
fn a_value_that_is_not_text_is_neither_replaced_nor_quoted() {
    let message = "cannot read Secret shop/db: data.key is not UTF-8 text; remove the key to have \
                   it generated again";
    let outcome = generated(&with_children(&[holding("Secret", "db", "/w==")]));
    assert_eq!(outcome, Err(Error::permanent(message)));
}

#[test]
fn a_config_map_holds_its_value_as_it_is() {
    let plan =
        run_using(&with_children(&[holding("ConfigMap", "db", "YQ==")]), &uses(), |cx, _| {
            cx.set_status(&cx.generate_once::<ConfigMap>("db", "key", || "fresh".into())?);
            Ok(())
        });
    assert_eq!(plan.unwrap().status(), "YQ==");
}
