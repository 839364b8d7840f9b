use std::time::Duration;

use windlass_sdk::testing::FakeCluster;
use windlass_sdk::{Claim, Condition, Context, OwnerReference, Query, Result, Severity, json};

use crate::{App, Secret, app, run, secret};

#[test]
fn a_written_object_has_its_kind_and_none_of_the_servers_fields() {
    let mut stored = secret("shop", "a");
    stored["metadata"]["uid"] = "u2".into();
    stored["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z".into();
    let plan = run(&FakeCluster::new().with(stored), &app(json!({})), |cx, app| {
        let mut copy = cx.get::<Secret>("a")?.unwrap();
        copy.metadata.owner_references.push(OwnerReference::to(&app));
        cx.create(&copy);
        Ok(())
    });
    let owner = json!({"apiVersion": "example.com/v1", "kind": "App", "name": "web", "uid": "u1"});
    let metadata = json!({"namespace": "shop", "name": "a", "ownerReferences": [owner]});
    assert_eq!(
        plan.unwrap().objects(),
        [json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {}})]
    );
}

#[test]
fn steps_are_recorded_in_order() {
    let plan = run(&FakeCluster::new(), &app(json!({})), |cx, app| {
        cx.set_finalizer(true);
        cx.annotate(&app, "a\"b", "c");
        cx.event_about(&app, Severity::Warning, "Odd", "look");
        cx.requeue_after(Duration::from_secs(9));
        Ok(())
    });
    let plan = plan.unwrap();
    assert_eq!(plan.summary(), ["take finalizer", "patch App/web", "event Odd", "requeue 9s"]);
    assert_eq!(plan.patches()[0].1, json!({"metadata": {"annotations": {"a\"b": "c"}}}));
    assert_eq!(plan.events()[0].regarding.as_ref().unwrap().to_string(), "App shop/web");
    assert_eq!(plan.requeue(), Some(Duration::from_secs(9)));
}

#[test]
fn only_an_offered_object_without_a_controller_is_adoptable() {
    let offered = |name| {
        let mut secret = secret("shop", name);
        secret["metadata"]["annotations"] = json!({"windlass.dev/adopt": "true"});
        secret
    };
    let mut other = app(json!({}));
    other["metadata"]["uid"] = "an earlier App of the same name".into();
    let cluster = FakeCluster::new()
        .with(secret("elsewhere", "free"))
        .with(secret("shop", "plain"))
        .with(offered("offered"))
        .with_child(&other, offered("taken"))
        .with_child(&app(json!({})), secret("shop", "ours"));
    run(&cluster, &app(json!({})), |cx, _| {
        assert!(matches!(cx.claim::<Secret>("free")?, Claim::Free));
        assert!(matches!(cx.claim::<Secret>("plain")?, Claim::Foreign(_)));
        assert!(matches!(cx.claim::<Secret>("offered")?, Claim::Adoptable(_)));
        assert!(matches!(cx.claim::<Secret>("taken")?, Claim::Foreign(_)));
        assert!(matches!(cx.claim::<Secret>("ours")?, Claim::Owned(_)));
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_child_made_once_is_kept_with_its_first_content() {
    fn decide(cx: &Context, _: App) -> Result {
        let data = [("password".into(), cx.random_bytes(8))].into();
        cx.set_status(&cx.apply_once("db", |metadata| Secret { metadata, data })?.data);
        Ok(())
    }
    let (cluster, app) = (FakeCluster::new(), app(json!({})));
    let first = run(&cluster, &app, decide).unwrap();
    assert_eq!(first.summary(), ["apply Secret/db", "status"]);
    assert_ne!(run(&cluster, &app, decide).unwrap().status(), first.status());

    let later = run(&cluster.with_child(&app, first.objects().remove(0)), &app, decide).unwrap();
    assert_eq!(later.summary(), ["keep Secret/db", "status"]);
    assert_eq!(later.status(), first.status());
}

#[test]
fn queries_follow_the_rules_of_label_selectors() {
    let labelled = |namespace, name, tier| {
        let mut secret = secret(namespace, name);
        secret["metadata"]["labels"] = json!({"tier": tier});
        secret
    };
    let cluster = FakeCluster::new()
        .with(labelled("shop", "b", "gold"))
        .with(labelled("shop", "a", "tin"))
        .with(labelled("bank", "c", "gold"))
        .with(secret("shop", "d"));
    run(&cluster, &app(json!({})), |cx, _| {
        let cases = [
            (Query::everywhere(), "cabd"),
            (Query::within("shop").label("tier", "gold"), "b"),
            (Query::everywhere().label("tier", "gold,tin"), ""),
            (Query::everywhere().label_in("tier", ["gold", "tin"]), "cab"),
            (Query::everywhere().label_not_in("tier", ["gold"]), "ad"),
            (Query::everywhere().label_not_in("tier", ["gold"]).has_label("tier"), "a"),
            (Query::everywhere().lacks_label("tier"), "d"),
            (Query::everywhere().match_labels(&[("tier".into(), "tin".into())].into()), "a"),
        ];
        for (query, names) in cases {
            let found = cx.find::<Secret>(&query)?.into_iter().map(|one| one.metadata.name);
            assert_eq!(found.collect::<String>(), names, "{query:?}");
            assert_eq!(cx.count::<Secret>(&query) as usize, names.len());
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_condition_keeps_its_time_until_its_status_changes() {
    run(&FakeCluster::new(), &app(json!({})), |cx, _| {
        let long_ago = Some("2020-01-01T00:00:00Z".to_owned());
        let old = |type_| Condition {
            last_transition_time: long_ago.clone(),
            ..Condition::new(type_, false, "Old", "")
        };
        let mut conditions = vec![old("Ready"), old("Other")];

        cx.set_condition(
            &mut conditions,
            Condition::new("Ready", false, "New", "é".repeat(40_000)),
        );
        assert_eq!(conditions[0].last_transition_time, long_ago);
        assert_eq!((&*conditions[0].reason, conditions[0].observed_generation), ("New", Some(7)));
        assert_eq!(conditions[0].message.chars().count(), 32_768);

        cx.set_condition(&mut conditions, Condition::new("Ready", true, "New", ""));
        let ready = Condition::find(&conditions, "Ready").unwrap();
        assert!(ready.is_true());
        assert_eq!(ready.last_transition_time.as_deref(), Some("2026-01-01T00:00:00Z"));
        assert_eq!(conditions[1..], [old("Other")]);
        Ok(())
    })
    .unwrap();
}
