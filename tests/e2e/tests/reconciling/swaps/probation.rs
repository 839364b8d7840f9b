//! What happens after a version has taken over, and across restarts.

use windlass_e2e::*;

use super::stage::*;

/// No test lasts this long, so a probation ends only as the test decides.
fn long_probation() -> Value {
    json!({"rollout": {"probationSeconds": 3600}})
}

/// The child gets a label, which the server refuses if `value` has a space.
fn labelling(colour: &str, value: &str) -> Value {
    let mut settings = painting(colour);
    settings["script"][0]["apply"]["metadata"]["labels"] = json!({"tier": value});
    settings
}

#[test]
fn a_version_whose_writes_the_server_rejects_is_rolled_back_and_not_tried_again() {
    let stage = Stage::new("rollback");
    let mut host = stage.install.host().start();
    stage.push(&stage.config(painting("blue"), json!({})));
    stage.add_puppet("a", json!({"text": "t"}));
    stage.wait_colour("a", "blue");
    let good = stage.phase("Active")["active"]["digest"].take();

    let (bad, mark) = (labelling("red", "not valid"), cluster().audit());
    let status = stage.edit(&stage.config(bad.clone(), long_probation()), "RolledBack");
    assert_eq!(status["active"]["digest"], good);
    let message = text(&status["message"]);
    assert!(
        message.contains(&format!("Puppet {}/a", stage.team)) && message.contains("not valid"),
        "{message}"
    );
    assert!(stage.event("RolledBack").contains("windlass rollback puppet"));
    let writes = stage.requests(&mark).on("configmaps").writes();
    assert!(!writes.is_empty() && writes.iter().all(|write| write.code == 422), "{writes:#?}");
    assert_eq!(swaps(&host, "rolled_back"), 1.0);

    host.kill();
    host.restart();
    let mark = cluster().audit();
    stage.patch(json!({"metadata": {"labels": {"chart": "2"}}}), "RolledBack");
    stage.edit(
        &stage.config(bad.clone(), json!({"paused": true, "rollout": long_probation()["rollout"]})),
        "RolledBack",
    );
    stage.edit(&stage.config(bad, long_probation()), "RolledBack");
    stage.add_puppet("b", json!({"text": "t"}));
    stage.wait_colour("b", "blue");
    assert_eq!(stage.requests(&mark).on("configmaps").writes().len(), 1);
    assert_eq!(swaps(&host, "activated"), 0.0);

    stage.patch(json!({"metadata": {"annotations": {"windlass.dev/retry": "1"}}}), "RolledBack");
    assert_eq!((swaps(&host, "activated"), swaps(&host, "rolled_back")), (1.0, 1.0));

    stage.install.windlass(["rollback", PLUGIN]).success();
    assert_eq!(stage.phase("Active")["active"]["digest"], good);
}

#[test]
fn old_failures_new_bad_input_and_an_outage_are_not_blamed_on_the_version() {
    let stage = Stage::new("blame");
    let proxy = cluster().proxy();
    let host = stage.install.host().through(&proxy).start();
    stage.push(&stage.config(labelling("blue", "${spec.text}"), json!({})));
    for (name, text) in [("healthy", "t"), ("spoilt", "t"), ("refused", "not valid")] {
        stage.add_puppet(name, json!({"text": text}));
    }
    stage.add_puppet("trapping", json!({"script": [{"panic": "always"}]}));
    let failing = |count: u32| {
        stage.status_when(&format!("{count} failing objects"), |status| {
            status["counts"]["failing"] == count
        })
    };
    failing(2);

    // The new version turns away what the server used to refuse.
    let mut stricter = labelling("green", "${spec.text}");
    stricter["scriptFor"] =
        json!({"refused": [{"permanent": "spec.text must be a label's value"}]});
    stage.edit(&stage.config(stricter.clone(), long_probation()), "Probation");
    ["healthy", "spoilt"].iter().for_each(|name| stage.wait_colour(name, "green"));

    stage.puppets().patch("spoilt", json!({"spec": {"text": "not valid"}}));
    failing(3);

    // The host's next write meets an outage, while its watches stay open.
    proxy.refuse_token(&std::fs::read_to_string(host.token_file()).unwrap());
    stage.puppets().patch("healthy", json!({"spec": {"text": "later"}}));
    wait_until("the write to fail", || host.metrics().sum("windlass_failing_objects", &[]) == 4.0);
    std::fs::write(host.token_file(), cluster().token(&stage.install.namespace, "windlass"))
        .unwrap();
    stage.children().wait("healthy", "the edit", |child| child["data"]["text"] == "later");

    stage.edit(&stage.config(stricter, json!({"rollout": {"probationSeconds": 1}})), "Active");
    assert_eq!(swaps(&host, "rolled_back"), 0.0);
}

#[test]
fn a_refused_write_does_not_excuse_a_version_that_traps_for_the_whole_cluster() {
    let stage = Stage::new("whole");
    let _host = stage.install.host().start();
    let uses = json!([{"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": ["create"]}]);
    let config = |step: Value| {
        let settings = json!({"manifest": {"primary": null, "uses": uses}, "script": [step]});
        json!({"namespaces": [stage.team], "settings": settings}).to_string()
    };
    let metadata = json!({"namespace": stage.team, "name": "a", "labels": {"tier": "not valid"}});
    stage.push(&config(json!({"create": {"kind": "ConfigMap", "metadata": metadata}})));
    stage.status_when("the write to fail", |status| status["counts"]["failing"] == 1);

    let status = stage.edit(&config(json!({"panic": "always"})), "Rejected");
    assert_eq!(status["reason"], "ShadowFailed");
}

#[test]
fn a_full_namespace_does_not_excuse_a_version_that_traps_there() {
    let stage = Stage::new("full");
    let _host = stage.install.host().start();
    stage.push(&stage.config(painting("blue"), json!({})));
    let none = json!({"configmaps": "0"});
    cluster().objects("v1", "resourcequotas", &stage.team).create(
        json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"}, "spec": {"hard": none}}),
    );
    let usage = json!({"status": {"hard": none, "used": none}}).to_string();
    let mut kubectl = cluster().tool("kubectl");
    kubectl.args([
        "-n",
        &stage.team,
        "patch",
        "quota",
        "full",
        "--subresource=status",
        "-p",
        &usage,
    ]);
    kubectl.run().success();
    let probe = ["-n", &stage.team, "create", "configmap", "probe", "--dry-run=server"];
    wait_until("the quota to apply", || {
        cluster().tool("kubectl").args(probe).run().to_string().contains("exceeded quota")
    });
    stage.add_puppet("a", json!({"text": "t"}));
    stage.status_when("the write to fail", |status| status["counts"]["failing"] == 1);

    let trapping = stage.config(json!({"script": [{"panic": "always"}]}), json!({}));
    assert_eq!(stage.edit(&trapping, "Rejected")["reason"], "ShadowFailed");
}

#[test]
fn a_probation_outlasts_a_crash() {
    let stage = Stage::new("crash");
    let mut host = stage.install.host().start();
    stage.push(&stage.config(painting("blue"), json!({})));
    let mut flawed = painting("red");
    flawed["scriptFor"] = json!({"late": [{"panic": "never saw one like it"}]});
    stage.edit(&stage.config(flawed, long_probation()), "Probation");

    host.kill();
    host.restart();
    stage.add_puppet("late", json!({"text": "t"}));

    assert!(text(&stage.phase("RolledBack")["message"]).contains("never saw one like it"));
    stage.wait_colour("late", "blue");
}

#[test]
fn a_rollback_that_would_strand_a_finalizer_is_not_made_and_the_status_says_so() {
    let stage = Stage::new("stuck");
    let _host = stage.install.host().start();
    stage.push(&stage.config(painting("blue"), json!({})));
    stage.add_puppet("a", json!({"text": "t"}));
    stage.wait_colour("a", "blue");

    let mut holding = labelling("red", "not valid");
    holding["manifest"] = json!({"finalizer": "test.windlass.dev/hold"});
    holding["script"].as_array_mut().unwrap().push(json!({"finalizer": true}));
    stage
        .install
        .push_command(guest("puppet"), PLUGIN, &stage.config(holding, long_probation()))
        .arg("--no-wait")
        .run()
        .success();

    let status = stage.phase("Failing");
    assert!(text(&status["message"]).contains("would never release the finalizer"), "{status:#}");
}

#[test]
fn after_a_restart_with_rejected_settings_the_old_version_runs_and_another_plugin_loads() {
    let stage = Stage::new("restart");
    let mut host = stage.install.host().start();
    stage.push(&stage.config(painting("blue"), json!({})));
    let unacceptable = json!({"describe": [{"permanent": "colour must be a colour"}]});
    let before = stage.edit(&stage.config(unacceptable, json!({})), "Rejected");

    host.kill();
    let mark = cluster().audit();
    host.restart();
    let other = cluster().namespace("restart-other");
    stage.install.push(guest("puppet"), "other", &format!("namespaces: [{other}]"));
    stage.install.wait_condition("other", "Ready", true);
    let writes = mark.since().by(&stage.install.host_user()).writes();
    assert!(
        !writes.iter().any(|write| write.name.starts_with(PLUGIN) && write.resource != "events"),
        "{writes:#?}"
    );

    stage.add_puppet("a", json!({"text": "t"}));
    stage.wait_colour("a", "blue");
    stage.install.wait_condition(PLUGIN, "Ready", true);
    let stale = stage.install.wait_condition(PLUGIN, "UpToDate", false);
    assert!(text(&stale["message"]).contains("colour must be a colour"), "{stale:#}");
    assert_eq!(stage.phase("Rejected")["active"], before["active"]);
}

#[test]
fn a_pause_holds_through_a_broken_config_and_a_restart_and_misses_no_change() {
    let stage = Stage::new("pause");
    let mut host = stage.install.host().start();
    stage.push(&stage.config(painting("blue"), json!({})));
    stage.edit(&stage.config(painting("blue"), json!({"paused": true})), "Active");
    assert_eq!(stage.install.wait_condition(PLUGIN, "Ready", false)["reason"], "Paused");
    stage.edit("paused: [", "Rejected");

    host.kill();
    host.restart();
    stage.add_puppet("a", json!({"text": "t"}));
    stage.status_when("the object to be counted", |status| status["counts"]["primaries"] == 1);
    assert_eq!(host.metrics().sum("windlass_plugin_paused", &[]), 1.0);
    assert!(stage.children().try_get("a").is_none());

    stage.edit(&stage.config(painting("blue"), json!({})), "Active");
    stage.wait_colour("a", "blue");
}
