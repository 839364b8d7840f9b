//! The shadow sends changed writes as dry runs, and `diff` comes to the same verdict.

use std::time::Duration;

use windlass_e2e::*;

use super::fixture::*;

fn config_map(name: &str, data: Value) -> Value {
    json!({"kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

fn painted(name: &str) -> (Fixture, Host) {
    let fixture = Fixture::new(name);
    let host = fixture.install.host().start();
    fixture.push(&fixture.config(painting("blue"), no_probation()));
    fixture.add_puppet("a", json!({"text": "t"}));
    fixture.wait_colour("a", "blue");
    (fixture, host)
}

#[test]
fn a_write_that_is_refused_for_the_new_version_alone_rejects_it_with_the_cause() {
    let (fixture, _host) = painted("refused");
    let mark = cluster().audit();
    let mut mistyped = painting("blue");
    mistyped["script"][0]["apply"]["data"]["colour"] = 7.into();
    let mut invalid = painting("blue");
    invalid["script"][0]["apply"]["data"]["not valid"] = "x".into();

    for (settings, cause) in [(mistyped, "expected string"), (invalid, "a valid config key")] {
        let config = fixture.config(settings, json!({}));
        let status = fixture.refuse(&config, "Rejected");
        let message = text(&status["message"]);
        assert!(message.contains("update ConfigMap") && message.contains(cause), "{message}");
        let shown = fixture.diff_command(&config).run().says("the server refuses it");
        assert_eq!(shown.code, Some(2));
    }
    assert_eq!(fixture.requests(&mark).writes().len(), 0);
}

#[test]
fn a_refusal_that_the_active_version_meets_too_rejects_nothing() {
    let (fixture, _host) = painted("shared");
    let _frozen =
        cluster().webhook(&fixture.team, &["configmaps"]).validating(|_| Err("frozen".into()));
    // Paused, it has not met the refusal yet, so only its own dry run can tell.
    let paused = json!({"paused": true, "rollout": {"probationSeconds": 0}});
    fixture.edit(&fixture.config(painting("blue"), paused.clone()), "Active");
    fixture.add_puppet("b", json!({"text": "t"}));
    fixture.status_when("it to be counted", |status| status["counts"]["primaries"] == 2);

    let mut new = painting("blue");
    new["scriptFor"]["b"] = painting("red")["script"].take();
    assert_eq!(fixture.accept(&fixture.config(new, paused))["shadow"]["dryRuns"], 1);
}

#[test]
fn a_policy_that_refuses_every_update_of_an_object_rejects_nothing() {
    let (fixture, _host) = painted("frozen");
    let _frozen =
        cluster().webhook(&fixture.team, &["configmaps"]).validating(|_| Err("frozen".into()));
    let status = fixture.accept(&fixture.config(painting("red"), no_probation()));
    assert_eq!(status["shadow"]["inconclusive"], 1);
}

#[test]
fn an_approval_overrides_a_refused_dry_run_and_not_a_failed_call() {
    let (fixture, _host) = painted("approved");
    let mut invalid = painting("blue");
    invalid["script"][0]["apply"]["data"]["not valid"] = "x".into();
    for (settings, phase) in
        [(json!({"script": [{"panic": "no"}]}), "Rejected"), (invalid, "Active")]
    {
        let status = fixture.refuse(&fixture.config(settings.clone(), no_probation()), "Rejected");
        assert_eq!(text(&status["nextStep"]).contains("--approve"), phase == "Active");
        let rest = json!({"rollout": {"approve": status["rejected"], "probationSeconds": 0}});
        fixture.edit(&fixture.config(settings, rest), phase);
    }
}

#[test]
fn a_full_quota_a_raised_limit_and_a_port_that_is_given_up_later_are_inconclusive() {
    let fixture = Fixture::new("circumstances");
    let _host = fixture.install.host().start();
    let uses =
        ["Service", "LimitRange", "PersistentVolumeClaim"].map(|it| ("v1", it, &["own"][..]));
    let config = |script: Value, independent: bool| {
        let mut settings = scripted(&uses, json!([script, {"prune": true}]));
        settings["manifest"]["independentWrites"] = independent.into();
        fixture.config(settings, json!({"rollout": {"probationSeconds": 0, "maxDeleted": 1}}))
    };
    let apply = |kind: &str, name: &str, spec: Value| json!({"apply": {"kind": kind, "metadata": {"name": name}, "spec": spec}});
    let limit = |most: &str| {
        let limits = json!([{"type": "PersistentVolumeClaim", "max": {"storage": most}}]);
        apply("LimitRange", "limit", json!({"limits": limits}))
    };
    let exposed = |name: &str| {
        apply(
            "Service",
            name,
            json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30055}]}),
        )
    };
    let is_inconclusive = |script: Value, independent: bool| {
        let diff = fixture.diff(&config(script, independent));
        assert!(diff["verdict"] == "Pass" && diff["inconclusive"] == 1, "{diff:#}");
    };
    fixture.push(&config(json!([limit("1Gi"), exposed("old")]), false));
    fixture.add_puppet("a", json!({}));
    cluster().objects("v1", "services", &fixture.team).wait_exists("old");

    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Gi"}}});
    let claim = apply("PersistentVolumeClaim", "data", claim);
    is_inconclusive(json!([limit("10Gi"), exposed("old"), claim]), false);
    is_inconclusive(json!([limit("1Gi"), exposed("new")]), true);

    let (quotas, one) =
        (cluster().objects("v1", "resourcequotas", &fixture.team), json!({"services": "1"}));
    quotas.create(json!({"metadata": {"name": "full"}, "spec": {"hard": one}}));
    quotas.patch_status("full", json!({"hard": one, "used": one}));
    let another = apply("Service", "another", json!({"ports": [{"port": 80}]}));
    is_inconclusive(json!([limit("1Gi"), exposed("old"), another]), false);
}

#[test]
fn a_write_that_depends_on_an_earlier_step_is_inconclusive() {
    let fixture = Fixture::new("dependent");
    let _host = fixture.install.host().start();
    let uses = [
        ("v1", "ConfigMap", &["create", "patch", "delete"][..]),
        ("v1", "ServiceAccount", &["create"]),
    ];
    let config = |script: Value| {
        let rollout = json!({"rollout": {"probationSeconds": 0, "maxDeleted": 1}});
        fixture.config(scripted(&uses, script), rollout)
    };
    fixture.push(&config(json!([])));
    fixture.add_puppet("a", json!({}));
    for name in ["replaced", "locked"] {
        fixture.children().create(config_map(name, json!({"state": "old"})));
    }
    let accounts = format!("/api/v1/namespaces/{}/serviceaccounts/first", fixture.team);
    let _policy = cluster().webhook(&fixture.team, &["configmaps"]).validating(move |request| {
        let (old, new) = (&request["oldObject"]["data"], &request["object"]["data"]);
        if new["state"] == "new" && old["state"] == "old" && old["unlocked"].is_null() {
            return Err("unlock it first".into());
        }
        let lacks_account = || !cluster().request("GET", &accounts, None).is_success();
        if request["name"] == "second" && lacks_account() {
            Err("no account".into())
        } else {
            Ok(())
        }
    });

    let if_old = |name: &str, steps: Value| {
        let check = json!({"if": "${it.data.state}", "equals": "old", "then": steps});
        json!([{"get": format!("ConfigMap/{name}")}, check])
    };
    let patch = |data: Value| json!({"patch": "ConfigMap/locked", "with": {"data": data}});
    let anew = config_map("replaced", json!({"state": "new"}));
    let status = fixture.accept(&config(json!([
        if_old("locked", json!([patch(json!({"unlocked": "yes"})), patch(json!({"state": "new"}))])),
        if_old("replaced", json!([{"delete": "ConfigMap/replaced"}, {"create": anew}])),
        {"create": {"kind": "ServiceAccount", "metadata": {"name": "first"}}},
        {"create": config_map("second", json!({"state": "new"}))},
    ])));

    assert_eq!(
        (&status["shadow"]["dryRuns"], &status["shadow"]["inconclusive"]),
        (&json!(3), &json!(3))
    );
    for name in ["locked", "replaced", "second"] {
        fixture.children().wait(name, "the new state", |it| it["data"]["state"] == "new");
    }
}

#[test]
fn a_create_in_a_namespace_that_the_plan_makes_is_inconclusive() {
    let fixture = Fixture::new("new-namespace");
    let _host = fixture.install.host().start();
    let namespace = format!("{}-new", fixture.team);
    let config = |script: Value| {
        let mut settings =
            scripted(&[("v1", "Namespace", &["create"]), ("v1", "ConfigMap", &["create"])], script);
        settings["manifest"]["primary"] = Value::Null;
        settings["manifest"]["uses"][0]["clusterScoped"] = true.into();
        json!({"settings": settings, "rollout": {"probationSeconds": 0}}).to_string()
    };
    fixture.push(&config(json!([])));

    let status = fixture.accept(&config(json!([
        {"create": {"kind": "Namespace", "metadata": {"name": namespace}}},
        {"create": {"kind": "ConfigMap", "metadata": {"namespace": namespace, "name": "a"}}},
    ])));
    assert_eq!(status["shadow"]["inconclusive"], 1);
    cluster().objects("v1", "configmaps", &namespace).wait_exists("a");
}

#[test]
fn an_apply_that_the_host_would_repair_rejects_nothing() {
    let fixture = Fixture::new("repairable");
    let _host = fixture.install.host().start();
    let config = |target: u32, paused: bool| {
        let spec = json!({"ports": [{"name": "http", "port": 80, "targetPort": target}]});
        let script =
            json!([{"apply": {"kind": "Service", "metadata": {"name": "web"}, "spec": spec}}]);
        let rest = json!({"paused": paused, "rollout": {"probationSeconds": 0}});
        fixture.config(scripted(&[("v1", "Service", &["own"])], script), rest)
    };
    let services = cluster().objects("v1", "services", &fixture.team);
    fixture.push(&config(8080, false));
    fixture.add_puppet("a", json!({}));
    services.wait_exists("web");
    fixture.edit(&config(8080, true), "Active");
    services.patch("web", json!({"spec": {"ports": [{"name": "http", "port": 81}]}}));

    let foreseen = fixture.diff(&config(9090, true));
    let ports = json!([{"name": "http", "port": 80, "protocol": "TCP", "targetPort": 9090}]);
    assert_eq!(foreseen["changes"][0]["object"]["spec"]["ports"], ports);
    assert_eq!(fixture.accept(&config(9090, true))["shadow"]["dryRuns"], 1);
    fixture.edit(&config(9090, false), "Active");
    services.wait("web", "the repair", |service| service["spec"]["ports"] == ports);
}

#[test]
fn a_webhook_that_times_out_neither_rejects_a_version_nor_holds_up_its_shadow() {
    const PRIMARIES: usize = 40;
    let (fixture, _host) = painted("timing-out");
    (1..PRIMARIES).for_each(|index| fixture.add_puppet(&format!("p{index}"), json!({"text": "t"})));
    wait_until("every child", || fixture.children().names().len() == PRIMARIES);
    let hook = cluster().webhook(&fixture.team, &["configmaps"]).timeout_seconds(30);
    let _hanging = hook.validating(|_| {
        std::thread::sleep(Duration::from_secs(31));
        Ok(())
    });

    let status = fixture.edit(&fixture.config(painting("red"), no_probation()), "Active");
    assert_eq!(status["shadow"]["inconclusive"], PRIMARIES);
}
