//! Failures are retried and visible, and a key that never settles is slowed down.

use crate::fixture::*;
use std::sync::atomic::{AtomicBool, Ordering};
use windlass_e2e::*;

#[test]
fn a_rejected_write_shows_in_describe_in_the_status_and_to_the_plugin() {
    let fixture = Fixture::new("invalid");
    let host = fixture.install.host().start();
    fixture.push(
        r#"
manifest: {uses: [{apiVersion: v1, kind: Service, plural: services, access: [own]}]}
script: [{apply: {kind: Service, metadata: {name: web}, spec: {ports: [{port: "${spec.port}"}]}}}, {status: {reason: Fine}}]
onFailure: [{status: {reason: "${failures.0.reason}"}}]
"#,
    );
    fixture.puppet("a", "port: 70000");
    let cause = "must be between 1 and 65535";
    assert!(text(&fixture.listed("a")["message"]).contains(cause));
    assert_eq!(fixture.puppets().get("a")["status"]["reason"], "Invalid");
    wait_until("the Warning in kubectl describe", || {
        let described = cluster()
            .tool("kubectl")
            .args(["describe", "puppet", "a", "-n", &fixture.namespace])
            .run()
            .success()
            .stdout;
        described.contains("Warning") && described.contains(cause)
    });
    let step = format!("create Service {}/web", fixture.namespace);
    assert!(host.logs().lines().any(|line| {
        [PLUGIN, &format!("{}/a", fixture.namespace), &step, cause]
            .iter()
            .all(|part| line.contains(part))
    }));

    fixture.puppets().patch("a", json!({"spec": {"port": 80}}));
    fixture.puppets().wait("a", "its recovery", |puppet| puppet["status"]["reason"] == "Fine");
    fixture.wait_until_nothing_is_listed();
}

#[test]
fn a_key_deep_in_backoff_settles_after_a_restart_with_no_touch() {
    let fixture = Fixture::new("backoff");
    let mut host = fixture.install.host().start();
    fixture.push("script: [{apply: {kind: ConfigMap, metadata: {name: child}}}]\nmanifest: {uses: [{apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [own]}]}");
    fixture.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: child}}");
    let puppet = fixture.puppet("a", "");
    // Each change brings a retry at once, and doubles the next wait.
    for failures in 1..=10 {
        wait_until("a failure", || {
            host.metrics().sum("controller_runtime_reconcile_errors_total", &[])
                >= f64::from(failures)
        });
        fixture.puppets().patch("a", json!({"spec": {"touch": failures}}));
    }
    assert!(host.terminate().success());
    fixture.maps().delete("child");
    host.restart();
    assert_eq!(
        fixture.maps().wait_exists("child")["metadata"]["ownerReferences"][0]["uid"],
        puppet["metadata"]["uid"]
    );
}

#[test]
fn independent_writes_go_on_past_a_failure_but_the_status_waits() {
    let fixture = Fixture::new("independent");
    let _host = fixture.install.host().start();
    fixture.push("manifest: {independentWrites: true}");
    fixture.puppet(
        "a",
        "script: [{apply: {kind: ConfigMap, metadata: {name: Bad_Name}}}, {apply: {kind: ConfigMap, metadata: {name: good}}}, {status: {done: true}}]",
    );
    assert_eq!(fixture.listed("a")["reason"], "Invalid");
    assert!(fixture.maps().try_get("good").is_some());
    assert_eq!(fixture.puppets().get("a")["status"], Value::Null);
}

#[test]
fn a_key_with_the_time_in_its_status_is_throttled_and_named() {
    let fixture = Fixture::new("restless");
    let _host = fixture.install.host().start();
    fixture.push("");
    let mark = cluster().audit();
    fixture.puppet("a", "script: [{status: {at: '${nowMillis}'}}]");
    assert_eq!(fixture.listed("a")["reason"], "Throttled");
    assert!(fixture.writes(&mark).len() < 30);
}

#[test]
fn a_fight_over_a_child_is_throttled_names_the_child_and_ends_with_the_other_client() {
    let fixture = Fixture::new("fight");
    let _host = fixture.install.host().start();
    fixture.push("script: [{apply: {kind: ConfigMap, metadata: {name: '${name}-child'}, data: {side: plugin}}}]");
    fixture.puppet("a", "");
    fixture.maps().wait_exists("a-child");
    let stop = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("the test to end the fight", || {
                fixture.maps().patch("a-child", json!({"data": {"side": "other"}}));
                stop.load(Ordering::Relaxed)
            });
        });
        let entry = fixture.listed("a");
        assert!(
            entry["reason"] == "Throttled" && text(&entry["message"]).contains("a-child"),
            "{entry}"
        );
        fixture.puppet("b", "");
        fixture.maps().wait_exists("b-child");
        stop.store(true, Ordering::Relaxed);
    });
    fixture.maps().wait("a-child", "the plugin's value", |child| child["data"]["side"] == "plugin");
    fixture.wait_until_nothing_is_listed();
}
