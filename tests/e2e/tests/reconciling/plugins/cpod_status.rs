//! A Cpod's whole life, with the test standing in for the controller that builds machines.

use windlass_e2e::{Value, condition, json, repo_text};

use super::{cluster_for, push_within};

#[test]
fn a_cpod_follows_its_instance_from_creation_to_running_to_deletion() {
    let cluster = cluster_for("cpod-status");
    let team = cluster.namespace("cpod");
    let install = cluster.install("cpod");
    let _host = install.host().start();
    push_within(&install, "cpod-status", &team);
    let cpods = cluster.objects("cloud.k8s.io/v1alpha1", "cpods", &team);
    let instances = cluster.objects("ocicore.oracle.com/v1alpha1", "instances", &team);
    let wait_for_reason =
        |reason| cpods.wait("web", reason, |cpod| condition(cpod, "Instance")["reason"] == reason);

    let example = repo_text("plugins/cpod-status/examples/web.yaml");
    cluster.apply(&team, &example.replace("name: default", &format!("name: {team}")));
    let cpod = wait_for_reason("WaitingForInstance");
    let instance = instances.get("web");
    assert_eq!(cpod["metadata"]["finalizers"], json!(["cloud.k8s.io"]));
    assert_eq!(instance["metadata"]["ownerReferences"][0]["uid"], cpod["metadata"]["uid"]);
    assert_eq!(instance["spec"]["shape"], "VM.Standard2.2");

    let built = cluster.audit();
    instances.patch(
        "web",
        json!({
            "metadata": {"finalizers": ["example.com/teardown"]},
            "status": {"state": "Processed", "resource": {"id": "i1", "lifecycleState": "RUNNING"}},
        }),
    );
    wait_for_reason("WaitingForAddress");
    instances.patch("web", json!({"status": {"primaryVnic": {"publicIp": "203.0.113.7"}}}));
    let status =
        &cpods.wait("web", "Created", |cpod| cpod["status"]["state"] == "Created")["status"];
    assert_eq!(status["conditions"], Value::Null);
    assert_eq!(status["PodStatus"]["phase"], "Running");
    assert_eq!(status["PodStatus"]["podIP"], "203.0.113.7");
    let running = &status["PodStatus"]["containerStatuses"][0]["state"]["running"];
    assert_eq!(running["startedAt"], instance["metadata"]["creationTimestamp"]);

    cpods.delete("web");
    wait_for_reason("Deleting");
    assert!(instances.get("web")["metadata"]["deletionTimestamp"].is_string());
    instances.patch("web", json!({"metadata": {"finalizers": null}}));
    cpods.wait_gone("web");
    assert_eq!(instances.try_get("web"), None);

    let writes = built.since().by(&install.plugin_user("cpod-status")).on("instances").writes();
    assert_eq!(writes.iter().map(|write| &write.verb).collect::<Vec<_>>(), ["delete"]);
}
