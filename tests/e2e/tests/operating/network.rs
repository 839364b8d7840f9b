//! Faults between one host and the API server, and stops in the middle of a plan.

use windlass_e2e::*;

use crate::{COPY, Fixture};

#[test]
fn an_edit_behind_a_silent_watch_is_reconciled() {
    let (fixture, proxy) = (Fixture::on(cluster(), "silent"), cluster().proxy());
    let host = fixture.install.host().through(&proxy).args(["--watch-timeout", "5"]).start();
    fixture.push(COPY, "");
    fixture.edit_and_wait("before");

    proxy.stall_watches("puppets");
    fixture.edit_and_wait("after");
    assert!(host.metrics().sum("windlass_silent_watches_total", &[]) >= 1.0);
}

#[test]
fn a_deletion_that_an_expired_watch_missed_reaches_its_readers() {
    let (fixture, proxy) = (Fixture::on(cluster(), "expired"), cluster().proxy());
    let host = fixture.install.host().through(&proxy).start();
    for name in ["source", "stays"] {
        fixture.config_maps().create(json!({"metadata": {"name": name}, "data": {"text": "here"}}));
    }
    let notices_a_partial_list =
        "  - get: ConfigMap/stays\n  - {if: \"${it}\", else: [{panic: partial list}]}";
    fixture.push(&format!("{COPY}{notices_a_partial_list}"), "");
    fixture.edit_and_wait("one");
    assert_eq!(fixture.puppets().get("a")["status"]["source"], "here");

    let mark = cluster().audit();
    proxy.hold_watches("configmaps");
    proxy.cut_watches("configmaps");
    fixture.config_maps().delete("source");
    proxy.expire_watches("configmaps");
    proxy.release_watches("configmaps");

    fixture
        .puppets()
        .wait("a", "its source to read as absent", |puppet| puppet["status"]["source"].is_null());
    assert!(!mark.since().on("configmaps").in_namespace(&fixture.team).lists().is_empty());
    assert_eq!(host.metrics().sum("controller_runtime_reconcile_panics_total", &[]), 0.0);
}

#[test]
fn a_replaced_token_revives_watches_writes_and_the_lease() {
    let (fixture, proxy) = (Fixture::on(cluster(), "token"), cluster().proxy());
    let mut host = fixture.install.host().through(&proxy).elect().start();
    fixture.push(COPY, "");
    fixture.edit_and_wait("before");

    proxy.refuse_token(&std::fs::read_to_string(host.token_file()).unwrap());
    proxy.cut_watches("puppets");
    fixture.set("a", "while refused");
    host.wait_for_log("cannot renew the Lease");
    let last_renewal = fixture.lease()["renewTime"].take();
    std::fs::write(host.token_file(), cluster().token(&fixture.install.namespace, "windlass"))
        .unwrap();

    fixture.wait_copied("a", "while refused");
    wait_until("the Lease to be renewed", || fixture.lease()["renewTime"] != last_renewal);
    assert!(host.is_running());
}

#[test]
fn a_stop_after_any_write_of_a_plan_ends_as_an_undisturbed_run_does() {
    let five_writes = r#"
  - finalizer: true
  - {repeat: 3, do: [{apply: {kind: ConfigMap, metadata: {name: "${name}-${index}"}, data: {text: "${spec.text}"}}}]}
  - status: {text: "${spec.text}"}"#;
    let (fixture, proxy) = (Fixture::on(cluster(), "stops"), cluster().proxy());
    let mut host = fixture.install.host().through(&proxy).start();
    fixture.push(five_writes, "manifest: {finalizer: test.windlass.dev/hold}");
    let end_state = |name: &str| {
        fixture.wait_copied(name, "text");
        let puppet = fixture.puppets().get(name);
        let mut children = fixture.config_maps().list();
        children.retain(|child| {
            child["metadata"]["ownerReferences"][0]["uid"] == puppet["metadata"]["uid"]
        });
        let children: Vec<_> = children
            .iter()
            .map(|child| json!([child["data"], child["metadata"]["labels"]]))
            .collect();
        json!([puppet["metadata"]["finalizers"], puppet["status"], children])
    };
    fixture.set("undisturbed", "text");
    let expected = end_state("undisturbed");
    assert_eq!(proxy.plugin_writes().len(), 5);

    for (write, signal) in (1..=5).flat_map(|write| [(write, "term"), (write, "kill")]) {
        let name = format!("{signal}-after-{write}");
        proxy.pause_after_write(write);
        fixture.set(&name, "text");
        proxy.wait_until_paused();
        match signal {
            "term" => assert!(host.terminate().success()),
            _ => host.kill(),
        }
        proxy.resume();
        host.restart();
        assert_eq!(end_state(&name), expected, "{name}");
    }
    assert_eq!(proxy.plugin_writes().len(), 5 * 11, "no write is made twice");
}
