//! What happens after a version has taken over, and across restarts.

use windlass_e2e::*;

use super::fixture::*;

#[test]
fn a_version_whose_writes_the_server_rejects_is_rolled_back_and_not_tried_again() {
    let (fixture, mut host) = Fixture::running("rollback", painting("blue"));
    let good = fixture.phase("Active")["active"]["digest"].take();

    // The shadow would catch it on a primary that existed.
    let (bad, mark) = (labelling("red", "not valid"), cluster().audit());
    fixture.edit(&fixture.config(bad.clone(), long_probation()), "Probation");
    fixture.add_puppet("a", json!({"text": "t"}));
    let status = fixture.phase("RolledBack");
    assert_eq!(status["active"]["digest"], good);
    let message = text(&status["message"]);
    assert!(
        message.contains(&format!("Puppet {}/a", fixture.team)) && message.contains("not valid"),
        "{message}"
    );
    assert!(fixture.event("RolledBack").contains("windlass rollback puppet"));
    fixture.wait_colour("a", "blue");
    let writes = fixture.requests(&mark).on("configmaps").writes();
    let (repair, refused) = writes.split_last().unwrap();
    assert!(!refused.is_empty() && refused.iter().all(|write| write.code == 422), "{writes:#?}");
    assert_eq!(repair.code, 201);
    assert_eq!(swaps(&host, "rolled_back"), 1.0);

    host.kill();
    host.restart();
    let mark = cluster().audit();
    fixture.patch(json!({"metadata": {"labels": {"chart": "2"}}}), "RolledBack");
    fixture.edit(
        &fixture
            .config(bad.clone(), json!({"paused": true, "rollout": long_probation()["rollout"]})),
        "RolledBack",
    );
    fixture.edit(&fixture.config(bad, long_probation()), "RolledBack");
    fixture.add_puppet("b", json!({"text": "t"}));
    fixture.wait_colour("b", "blue");
    assert_eq!(fixture.requests(&mark).on("configmaps").writes().len(), 1);
    assert_eq!(swaps(&host, "activated"), 0.0);

    fixture.patch(json!({"metadata": {"annotations": {"windlass.dev/retry": "1"}}}), "Rejected");
    assert_eq!((swaps(&host, "activated"), swaps(&host, "rejected")), (0.0, 1.0));

    fixture.install.windlass(["rollback", PLUGIN]).success();
    assert_eq!(fixture.phase("Active")["active"]["digest"], good);
}

#[test]
fn old_failures_new_bad_input_and_an_outage_are_not_blamed_on_the_version() {
    let fixture = Fixture::new("blame");
    let proxy = cluster().proxy();
    let host = fixture.install.host().through(&proxy).start();
    fixture.push(&fixture.config(labelling("blue", "${spec.text}"), json!({})));
    for (name, text) in [("healthy", "t"), ("spoilt", "t"), ("refused", "not valid")] {
        fixture.add_puppet(name, json!({"text": text}));
    }
    fixture.add_puppet("trapping", json!({"script": [{"panic": "always"}]}));
    let failing = |count: u32| {
        fixture.status_when(&format!("{count} failing objects"), |status| {
            status["counts"]["failing"] == count
        })
    };
    failing(2);

    // The new version turns away what the server used to refuse.
    let mut stricter = labelling("green", "${spec.text}");
    stricter["scriptFor"] =
        json!({"refused": [{"permanent": "spec.text must be a label's value"}]});
    fixture.edit(&fixture.config(stricter.clone(), long_probation()), "Probation");
    ["healthy", "spoilt"].iter().for_each(|name| fixture.wait_colour(name, "green"));

    fixture.puppets().patch("spoilt", json!({"spec": {"text": "not valid"}}));
    failing(3);

    // The host's next write meets an outage, while its watches stay open.
    proxy.refuse_token(&std::fs::read_to_string(host.token_file()).unwrap());
    fixture.puppets().patch("healthy", json!({"spec": {"text": "later"}}));
    wait_until("the write to fail", || host.metrics().sum("windlass_failing_objects", &[]) == 4.0);
    std::fs::write(host.token_file(), cluster().token(&fixture.install.namespace, "windlass"))
        .unwrap();
    fixture.children().wait("healthy", "the edit", |child| child["data"]["text"] == "later");

    fixture.edit(&fixture.config(stricter, json!({"rollout": {"probationSeconds": 1}})), "Active");
    assert_eq!(swaps(&host, "rolled_back"), 0.0);
}

#[test]
fn a_refused_write_does_not_excuse_a_version_that_traps_for_the_whole_cluster() {
    let fixture = Fixture::new("whole");
    let _host = fixture.install.host().start();
    let uses = json!([{"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": ["create"]}]);
    let config = |step: Value| {
        let settings = json!({"manifest": {"primary": null, "uses": uses}, "script": [step]});
        json!({"namespaces": [fixture.team], "settings": settings}).to_string()
    };
    let metadata = json!({"namespace": fixture.team, "name": "a", "labels": {"tier": "not valid"}});
    let refused = config(json!({"create": {"kind": "ConfigMap", "metadata": metadata}}));
    fixture.push_command(&refused).run().failure();
    fixture.status_when("the write to fail", |status| status["counts"]["failing"] == 1);

    let status = fixture.edit(&config(json!({"panic": "always"})), "Rejected");
    assert_eq!(status["reason"], "ShadowFailed");
}

#[test]
fn a_full_namespace_does_not_excuse_a_version_that_traps_there() {
    let (fixture, _host) = Fixture::running("full", painting("blue"));
    let none = json!({"configmaps": "0"});
    cluster().objects("v1", "resourcequotas", &fixture.team).create(
        json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"}, "spec": {"hard": none}}),
    );
    let usage = json!({"status": {"hard": none, "used": none}}).to_string();
    let mut kubectl = cluster().tool("kubectl");
    kubectl.args([
        "-n",
        &fixture.team,
        "patch",
        "quota",
        "full",
        "--subresource=status",
        "-p",
        &usage,
    ]);
    kubectl.run().success();
    let probe = ["-n", &fixture.team, "create", "configmap", "probe", "--dry-run=server"];
    wait_until("the quota to apply", || {
        cluster().tool("kubectl").args(probe).run().to_string().contains("exceeded quota")
    });
    fixture.add_puppet("a", json!({"text": "t"}));
    fixture.status_when("the write to fail", |status| status["counts"]["failing"] == 1);

    let trapping = fixture.config(json!({"script": [{"panic": "always"}]}), json!({}));
    assert_eq!(fixture.edit(&trapping, "Rejected")["reason"], "ShadowFailed");
}

#[test]
fn a_probation_outlasts_a_crash() {
    let (fixture, mut host) = Fixture::running("crash", painting("blue"));
    let mut flawed = painting("red");
    flawed["scriptFor"] = json!({"late": [{"panic": "never saw one like it"}]});
    fixture.edit(&fixture.config(flawed, long_probation()), "Probation");

    host.kill();
    host.restart();
    fixture.add_puppet("late", json!({"text": "t"}));

    assert!(text(&fixture.phase("RolledBack")["message"]).contains("never saw one like it"));
    fixture.wait_colour("late", "blue");
}

#[test]
fn a_rollback_that_would_strand_a_finalizer_is_not_made_and_the_status_says_so() {
    let (fixture, _host) = Fixture::running("stuck", painting("blue"));

    let mut holding = labelling("red", "not valid");
    holding["manifest"] = json!({"finalizer": "test.windlass.dev/hold"});
    holding["script"].as_array_mut().unwrap().push(json!({"finalizer": true}));
    fixture.push(&fixture.config(holding, long_probation()));
    fixture.add_puppet("a", json!({"text": "t"}));

    let status = fixture.phase("Failing");
    assert!(text(&status["message"]).contains("would never release the finalizer"), "{status:#}");
}

#[test]
fn after_a_restart_with_rejected_settings_the_old_version_runs_and_another_plugin_loads() {
    let (fixture, mut host) = Fixture::running("restart", painting("blue"));
    let unacceptable = json!({"describe": [{"permanent": "colour must be a colour"}]});
    let before = fixture.edit(&fixture.config(unacceptable, json!({})), "Rejected");

    host.kill();
    let mark = cluster().audit();
    host.restart();
    let other = cluster().namespace("restart-other");
    fixture.install.push(guest("puppet"), "other", &format!("namespaces: [{other}]"));
    fixture.install.wait_condition("other", "Ready", true);
    let writes = mark.since().by(&fixture.install.host_user()).writes();
    assert!(
        !writes.iter().any(|write| write.name.starts_with(PLUGIN) && write.resource != "events"),
        "{writes:#?}"
    );

    fixture.add_puppet("a", json!({"text": "t"}));
    fixture.wait_colour("a", "blue");
    fixture.install.wait_condition(PLUGIN, "Ready", true);
    let stale = fixture.install.wait_condition(PLUGIN, "UpToDate", false);
    assert!(text(&stale["message"]).contains("colour must be a colour"), "{stale:#}");
    assert_eq!(fixture.phase("Rejected")["active"], before["active"]);
}

#[test]
fn a_pause_holds_through_a_broken_config_and_a_restart_and_misses_no_change() {
    let (fixture, mut host) = Fixture::running("pause", painting("blue"));
    fixture.edit(&fixture.config(painting("blue"), json!({"paused": true})), "Active");
    assert_eq!(fixture.install.wait_condition(PLUGIN, "Ready", false)["reason"], "Paused");
    fixture.edit("paused: [", "Rejected");

    host.kill();
    host.restart();
    fixture.add_puppet("a", json!({"text": "t"}));
    fixture.status_when("the object to be counted", |status| status["counts"]["primaries"] == 1);
    assert_eq!(host.metrics().sum("windlass_plugin_paused", &[]), 1.0);
    assert!(fixture.children().try_get("a").is_none());

    fixture.edit(&fixture.config(painting("blue"), json!({})), "Active");
    fixture.wait_colour("a", "blue");
}
