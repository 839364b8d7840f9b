use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use windlass_e2e::*;
use windlass_model::webhook::CA_SECRET;
use windlass_webhook::Authorities;

use super::certificates::is_signed_by;
use super::fixture::*;

#[test]
fn no_request_fails_through_a_swap_a_rolling_restart_a_new_leader_and_renewals() {
    let hooks = Hooks::new("steady");
    let secrets = cluster().objects("v1", "secrets", &hooks.install.namespace);
    let start = || hooks.install.host().elect().webhooks().start();
    let mut hosts = vec![start(), start()];
    let version = |colour: &str| {
        let mutate = format!("- merge: {{spec: {{colour: {colour}}}}}");
        hooks
            .version(&[("mutate", &mutate), ("validate", NOT_HUGE), ("convert", RENAME)], json!({}))
    };
    hooks.run(&version("blue"));
    hooks.set_versions(&["v1", "v2"], "v2");

    let (stop, sent, wrong) = (AtomicBool::new(false), AtomicUsize::new(0), Mutex::new(Vec::new()));
    let stream = |worker: usize| {
        while !stop.load(SeqCst) {
            let number = sent.fetch_add(1, SeqCst);
            let (size, code) = if number % 3 == 0 { ("huge", 422) } else { ("small", 201) };
            let reply = hooks.post(
                &hooks.namespace,
                &hooks.widget(&format!("w{worker}"), size),
                "?dryRun=All",
            );
            if reply.code != code || (code == 201 && reply.json()["spec"]["colour"].is_null()) {
                wrong.lock().push(reply);
            }
            std::thread::sleep(std::time::Duration::from_millis(30));
        }
    };
    let go_on = || {
        let wanted = sent.load(SeqCst) + 30;
        wait_until("further requests", || sent.load(SeqCst) > wanted);
    };
    std::thread::scope(|scope| {
        let _stop = StopOnDrop(&stop);
        (0..3).for_each(|worker| _ = scope.spawn(move || stream(worker)));
        go_on();
        hooks.edit(&version("green"));
        wait_until("the new version", || {
            hooks.attempt("small").json()["spec"]["colour"] == "green"
        });
        go_on();

        for _ in 0..2 {
            hosts.push(start());
            assert!(hosts.remove(0).terminate().success());
            go_on();
        }
        wait_until("a new leader", || hosts.iter().any(Host::is_leader));

        // The authority is replaced by one that is due for renewal, and that then expires.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
        let ageing = Authorities::default().and(now - 86_400_000, now + 90_000).unwrap();
        let (mut secret, ageing) = (ageing.to_secret(&hooks.install.namespace), ageing.bundle());
        secrets.patch(CA_SECRET, json!({"data": secret["data"].take()}));
        let renewed = wait_for("a further authority", || {
            let bundle =
                BASE64_STANDARD.decode(text(&secrets.get(CA_SECRET)["data"]["ca.crt"])).unwrap();
            Some(String::from_utf8(bundle).unwrap().replace(&ageing, ""))
                .filter(|rest| !rest.is_empty())
        });
        wait_until("both replicas to use it", || hosts.iter().all(|it| is_signed_by(it, &renewed)));
        // New connections meet the new certificates.
        hosts.push(start());
        hosts.remove(0).terminate();
        go_on();
    });
    assert!(wrong.lock().is_empty(), "of {}: {:#?}", sent.load(SeqCst), wrong.lock());
}

#[test]
fn with_every_host_stopped_the_plugin_can_be_edited_and_a_finalizer_removed() {
    let hooks = Hooks::new("stopped");
    let mut host = hooks.install.host().webhooks().start();
    let mut held = hooks.widget("held", "small");
    held["metadata"]["finalizers"] = json!(["example.com/a", "example.com/b"]);
    hooks.widgets("v1").create(held);
    let mut config = hooks.version(&[("validate", NOT_HUGE), ("mutate", "- merge: {}")], json!({}));
    let maps = json!({"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps"});
    let roles =
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "plural": "roles"});
    let mut grants = hooks.grants(&["validate", "mutate"]);
    for mut entry in [maps, roles] {
        config["settings"]["manifest"]["webhooks"]["validate"]
            .as_array_mut()
            .unwrap()
            .push(entry.clone());
        entry.as_object_mut().unwrap().remove("plural");
        grants["admission"]["validate"].as_array_mut().unwrap().push(entry);
    }
    // The grants alone keep it out of the other tests' namespaces.
    config.as_object_mut().unwrap().remove("namespaces");
    grants["admission"]["namespaces"] =
        json!([hooks.namespace, hooks.install.namespace, "kube-system"]);
    hooks.try_push(&config, &grants).success();
    hooks.wait_states("Registered");
    host.terminate();

    let create = |path: &str, name: &str| {
        cluster()
            .request(
                "POST",
                &format!("{path}?dryRun=All"),
                Some(&json!({"metadata": {"name": name}})),
            )
            .is_success()
    };
    assert!(!hooks.attempt("small").is_success());
    assert!(!create(&format!("/api/v1/namespaces/{}/configmaps", hooks.namespace), "a"));
    assert!(create("/api/v1/namespaces/kube-system/configmaps", "a"));
    let roles = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}/roles", hooks.namespace);
    let own = format!("windlass:{}:{PLUGIN}", hooks.install.namespace);
    assert!(create(&roles, &own) && !create(&roles, &format!("{own}2")));
    hooks.edit(&hooks.version(&[], json!({})));

    let patch = |patch: Value| {
        cluster().request("PATCH", &hooks.widgets("v1").path("held"), Some(&patch)).is_success()
    };
    assert!(!patch(json!({"metadata": {"finalizers": null}, "spec": {"size": "huge"}})));
    assert!(!patch(json!({"metadata": {"finalizers": null, "labels": {"a": "b"}}})));
    assert!(!patch(json!({"metadata": {"finalizers": ["example.com/c"]}})));
    assert!(patch(json!({"metadata": {"finalizers": ["example.com/b"]}})));
    hooks.kubectl(&["delete", &hooks.crd(), "held", "--wait=false"]);
    assert!(patch(json!({"metadata": {"finalizers": null}})));
    hooks.widgets("v1").wait_gone("held");
}

#[test]
fn a_ready_replica_that_cannot_answer_holds_up_a_registration_and_shows_after_one() {
    let hooks = Hooks::new("laggard");
    let _host = hooks.install.host().webhooks().start();
    let leases = cluster().objects("coordination.k8s.io/v1", "leases", &hooks.install.namespace);
    let renewed = format!("{:.6}", jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1));
    let other = json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
        "metadata": {"name": "other", "labels": {"windlass.dev/serves-webhooks": "true"}, "annotations": {"windlass.dev/ready": "true"}},
        "spec": {"holderIdentity": "the-other", "renewTime": renewed},
    });
    leases.create(other.clone());
    let config = hooks.version(&[("validate", NOT_HUGE)], json!({}));
    let file = scratch_file("grants.yaml", hooks.grants(&["validate"]).to_string());
    hooks
        .install
        .push_command(guest(GUEST), PLUGIN, &config.to_string())
        .args(["--no-wait", "--grants"])
        .arg(file)
        .run()
        .success();
    hooks.status_when("the laggard", |it| {
        text(&it["webhooks"][0]["message"]).contains("replica the-other")
    });
    assert!(hooks.attempt("huge").is_success());
    leases.delete("other");
    hooks.wait_states("Registered");
    assert_eq!(hooks.attempt("huge").code, 422);

    leases.create(other);
    let stuck = hooks.wait_states("Pending");
    assert!(text(&stuck["webhooks"][0]["message"]).contains("registered, but replica the-other"));
    assert_eq!(hooks.attempt("huge").code, 422);
    leases.delete("other");
    hooks.wait_states("Registered");
}
