//! Failures are retried and visible, and a key that never settles is slowed down.

use crate::stage::*;
use std::sync::atomic::{AtomicBool, Ordering};
use windlass_e2e::*;

#[test]
fn a_rejected_write_shows_in_describe_in_the_status_and_to_the_plugin() {
    let stage = Stage::new("invalid");
    let host = stage.install.host().start();
    stage.push(
        r#"
manifest: {uses: [{apiVersion: v1, kind: Service, plural: services, access: [own]}]}
script: [{apply: {kind: Service, metadata: {name: web}, spec: {ports: [{port: "${spec.port}"}]}}}, {status: {reason: Fine}}]
onFailure: [{status: {reason: "${failures.0.reason}"}}]
"#,
    );
    stage.puppet("a", "port: 70000");
    let cause = "must be between 1 and 65535";
    assert!(text(&stage.listed("a")["message"]).contains(cause));
    assert_eq!(stage.puppets().get("a")["status"]["reason"], "Invalid");
    wait_until("the Warning in kubectl describe", || {
        let described = cluster()
            .tool("kubectl")
            .args(["describe", "puppet", "a", "-n", &stage.namespace])
            .run()
            .success()
            .stdout;
        described.contains("Warning") && described.contains(cause)
    });
    let step = format!("create Service {}/web", stage.namespace);
    assert!(host.logs().lines().any(|line| {
        [PLUGIN, &format!("{}/a", stage.namespace), &step, cause]
            .iter()
            .all(|part| line.contains(part))
    }));

    stage.puppets().patch("a", json!({"spec": {"port": 80}}));
    stage.puppets().wait("a", "its recovery", |puppet| puppet["status"]["reason"] == "Fine");
    stage.wait_until_nothing_is_listed();
}

#[test]
fn a_key_deep_in_backoff_settles_after_a_restart_with_no_touch() {
    let stage = Stage::new("backoff");
    let mut host = stage.install.host().start();
    stage.push("script: [{apply: {kind: ConfigMap, metadata: {name: child}}}]\nmanifest: {uses: [{apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [own]}]}");
    stage.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: child}}");
    let puppet = stage.puppet("a", "");
    // Each change brings a retry at once, and doubles the next wait.
    for failures in 1..=10 {
        wait_until("a failure", || {
            host.metrics().sum("controller_runtime_reconcile_errors_total", &[])
                >= f64::from(failures)
        });
        stage.puppets().patch("a", json!({"spec": {"touch": failures}}));
    }
    assert!(host.terminate().success());
    stage.maps().delete("child");
    host.restart();
    assert_eq!(
        stage.maps().wait_exists("child")["metadata"]["ownerReferences"][0]["uid"],
        puppet["metadata"]["uid"]
    );
}

#[test]
fn independent_writes_go_on_past_a_failure_but_the_status_waits() {
    let stage = Stage::new("independent");
    let _host = stage.install.host().start();
    stage.push("manifest: {independentWrites: true}");
    stage.puppet(
        "a",
        "script: [{apply: {kind: ConfigMap, metadata: {name: Bad_Name}}}, {apply: {kind: ConfigMap, metadata: {name: good}}}, {status: {done: true}}]",
    );
    assert_eq!(stage.listed("a")["reason"], "Invalid");
    assert!(stage.maps().try_get("good").is_some());
    assert_eq!(stage.puppets().get("a")["status"], Value::Null);
}

#[test]
fn a_key_with_the_time_in_its_status_is_throttled_and_named() {
    let stage = Stage::new("restless");
    let _host = stage.install.host().start();
    stage.push("");
    let mark = cluster().audit();
    stage.puppet("a", "script: [{status: {at: '${nowMillis}'}}]");
    assert_eq!(stage.listed("a")["reason"], "Throttled");
    assert!(stage.writes(&mark).len() < 30);
}

#[test]
fn a_fight_over_a_child_is_throttled_names_the_child_and_ends_with_the_other_client() {
    let stage = Stage::new("fight");
    let _host = stage.install.host().start();
    stage.push("script: [{apply: {kind: ConfigMap, metadata: {name: '${name}-child'}, data: {side: plugin}}}]");
    stage.puppet("a", "");
    stage.maps().wait_exists("a-child");
    let stop = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("the test to end the fight", || {
                stage.maps().patch("a-child", json!({"data": {"side": "other"}}));
                stop.load(Ordering::Relaxed)
            });
        });
        let entry = stage.listed("a");
        assert!(
            entry["reason"] == "Throttled" && text(&entry["message"]).contains("a-child"),
            "{entry}"
        );
        stage.puppet("b", "");
        stage.maps().wait_exists("b-child");
        stop.store(true, Ordering::Relaxed);
    });
    stage.maps().wait("a-child", "the plugin's value", |child| child["data"]["side"] == "plugin");
    stage.wait_until_nothing_is_listed();
}
