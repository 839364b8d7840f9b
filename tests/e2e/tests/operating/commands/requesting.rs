//! `reconcile`, and an object that is paused.

use windlass_e2e::{Run, Value, cluster, json, wait_until};

use super::fixture::{Fixture, RBAC, kind_use, painter, test_kind};

/// Has something to write at each request.
fn echo() -> Value {
    json!({"script": [{"status": {"annotations": "${primary.metadata.annotations}"}}]})
}

#[test]
fn reconcile_shows_what_each_plugin_wrote_or_why_it_failed() {
    let fixture = Fixture::new("request");
    let _host = fixture.install.host().start();
    fixture.add_puppet("a", json!({}));
    fixture.add_puppet("stuck", json!({"script": [{"permanent": "on purpose"}]}));
    fixture.push("echo", echo());
    let child = json!({"apply": {"kind": "ConfigMap", "metadata": {"name": "${name}-child"}}});
    let primary = test_kind("Puppet", json!({}));
    fixture.push("decorator", json!({"manifest": {"primary": primary}, "script": [child]}));
    fixture.objects("configmaps").wait_exists("a-child");

    let (team, status) = (&fixture.team, format!("status Puppet {}/a", fixture.team));
    assert_eq!(
        fixture.ask(&["reconcile", "puppets/a"]).success().stdout,
        format!(
            "plugin decorator reconciled Puppet {team}/a, and had nothing to write\n\
             plugin echo reconciled Puppet {team}/a:\n  {status}\n"
        )
    );
    let through = fixture.ask(&["reconcile", "ConfigMap/a-child", "-o", "json"]).success().json();
    assert_eq!(through.as_array().unwrap().len(), 1, "{through}");
    assert_eq!([&through[0]["outcome"], &through[0]["primary"]["name"]], ["Reconciled", "a"]);
    let failed = fixture.ask(&["reconcile", "Puppet/stuck", "--plugin", "echo"]);
    assert_eq!(failed.says("stuck at reconcile: on purpose").code, Some(1));

    let see = json!([
        {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["echo"], "verbs": ["get"]},
        {"apiGroups": ["windlass.dev"], "resources": ["pluginstatuses"], "verbs": ["list"]},
    ]);
    let tenant = fixture.tenant("tenant", see);
    let subject =
        json!({"kind": "ServiceAccount", "name": "tenant", "namespace": fixture.install.namespace});
    let token = cluster().token(&fixture.install.namespace, "tenant");
    let ask_with = |group: &str, resource: &str, verb: &str| {
        let metadata = json!({"name": verb});
        let rules = json!([{"apiGroups": [group], "resources": [resource], "verbs": [verb]}]);
        let role_ref =
            json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": verb});
        cluster()
            .objects(RBAC, "roles", team)
            .create(json!({"metadata": metadata, "rules": rules}));
        cluster()
            .objects(RBAC, "rolebindings", team)
            .create(json!({"metadata": metadata, "roleRef": role_ref, "subjects": [subject]}));
        let review = json!({"spec": {"resourceAttributes": {"namespace": team, "group": group, "resource": resource, "verb": verb}}});
        wait_until("the right to take effect", || {
            let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
            cluster().request_as(&token, "POST", path, Some(&review)).json()["status"]["allowed"]
                == true
        });
        fixture.ask(&[
            "reconcile",
            "Puppet/a",
            "--plugin",
            "echo",
            "--kubeconfig",
            tenant.to_str().unwrap(),
        ])
    };
    ask_with("test.windlass.dev", "puppets", "get").failure().says("ask for `patch` on puppets");
    ask_with("test.windlass.dev", "puppets", "patch").success().says("you may not list Events");
    ask_with("", "events", "list").success().says(&status);
}

#[test]
fn reconcile_says_why_nothing_would_run_and_asks_for_nothing_then() {
    let fixture = Fixture::new("refuse");
    let mut host = fixture.install.host().elect().start();
    let mut settings = painter("red");
    settings["manifest"]["primary"] = test_kind(
        "Puppet",
        json!({"access": ["status"], "fieldSelector": "metadata.name!=ignored"}),
    );
    for name in ["a", "ignored"] {
        fixture.add_puppet(name, json!({}));
    }
    fixture.push("paint", settings.clone());
    fixture.wait_colour("a", "red");
    let refused = |args: &[&str], reason: &str| {
        let output = fixture.ask(&[&["reconcile"], args].concat());
        assert_eq!(output.says("is not called").says(reason).code, Some(1));
    };
    refused(&["Puppet/ignored"], "fieldSelector, metadata.name!=ignored");
    fixture.ask(&["reconcile", "Puppet/absent"]).failure().says("does not exist");

    let pause = |value: Value| {
        fixture
            .puppets()
            .patch("a", json!({"metadata": {"annotations": {"windlass.dev/paused": value}}}))
    };
    pause("true".into());
    fixture
        .install
        .statuses()
        .wait("paint", "the pause", |it| it["status"]["counts"]["paused"] == 1);
    assert_eq!(host.metrics().sum("windlass_paused_objects", &[]), 1.0);
    fixture
        .install
        .windlass(["status"])
        .success()
        .says("PAUSED")
        .says(&format!("Paused:     Puppet {}/a", fixture.team));
    refused(&["Puppet/a"], "windlass.dev/paused");
    fixture.objects("configmaps").patch("a-paint", json!({"data": {"colour": "by hand"}}));
    fixture.ask(&["why", "Puppet/a"]).success().says("Once resumed").says("by hand -> red");
    pause(Value::Null);

    fixture.push("whole", json!({"manifest": {"primary": null, "uses": [kind_use("v1", "LimitRange", json!({"access": ["read"]}))]}}));
    refused(&["--plugin", "whole"], "has no primary kind");
    let mut paused = fixture.config(settings);
    paused["paused"] = true.into();
    fixture.command("push", "paint", &paused).run().success();
    fixture.install.wait_condition("paint", "Ready", false);
    refused(&["ConfigMap/a-paint"], "`paused: true`");
    assert!(host.terminate().success());
    refused(&["Puppet/a"], "no host seems to be running");
    for puppet in fixture.puppets().list() {
        assert!(puppet["metadata"]["annotations"]["windlass.dev/reconcile"].is_null(), "{puppet}");
    }
}

#[test]
fn reconcile_gives_up_on_a_host_that_has_gone_without_a_trace() {
    let fixture = Fixture::new("silent");
    let mut host = fixture.install.host().start();
    fixture.add_puppet("a", json!({}));
    fixture.push("echo", echo());
    assert!(host.terminate().success());
    let output = fixture.ask(&["reconcile", "Puppet/a", "--timeout", "1s", "-o", "json"]);
    assert_eq!((output.code, &output.json()[0]["outcome"]), (Some(1), &json!("NoAnswer")));
    output.says("no host seems to be running").says("windlass status echo");
}
