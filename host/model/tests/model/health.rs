use serde_json::{Value, json};
use windlass_model::{Kind, health};

fn trouble(object: &Value) -> Option<String> {
    health::trouble(&Kind::of(object).unwrap(), object)
}

fn conditions(name: &str, status: &str) -> Value {
    json!({"conditions": [{"type": name, "status": status}]})
}

/// Each edit is a merge patch, with what it must be reported as; an empty text means healthy.
#[track_caller]
fn assert_rules(healthy: Value, edits: &[(Value, &str)]) {
    assert_eq!(trouble(&healthy), None);
    for (edit, expected) in edits {
        let mut object = healthy.clone();
        json_patch::merge(&mut object, edit);
        assert_eq!(trouble(&object).unwrap_or_default(), *expected, "after {edit}");
    }
}

#[test]
fn a_custom_object_is_judged_by_its_generation_and_its_standard_conditions() {
    let object =
        json!({"apiVersion": "shop.example/v1", "kind": "Pod", "metadata": {"generation": 2}});
    assert_rules(
        object,
        &[
            (
                json!({"status": {"observedGeneration": 1}}),
                "its controller has not observed generation 2",
            ),
            (json!({"status": {"observedGeneration": 2}}), ""),
            (json!({"status": conditions("Ready", "False")}), "Ready is False"),
            (json!({"status": conditions("Ready", "Unknown")}), "Ready is Unknown"),
            (json!({"status": conditions("Ready", "True")}), ""),
            (json!({"status": conditions("Stalled", "True")}), "Stalled is True"),
            (json!({"status": conditions("Reconciling", "True")}), "Reconciling is True"),
            (json!({"status": conditions("Degraded", "True")}), ""),
            (json!({"status": {"conditions": "all is well"}}), ""),
            (json!({"status": 3}), ""),
        ],
    );
}

#[test]
fn a_deployment_is_healthy_once_all_its_pods_are_new_and_available() {
    let progressing = |reason: &str| {
        let available = json!({"type": "Available", "status": "True"});
        json!([available, {"type": "Progressing", "status": "True", "reason": reason}])
    };
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "spec": {"replicas": 2, "progressDeadlineSeconds": 600},
        "status": {
            "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2,
            "conditions": progressing("NewReplicaSetAvailable"),
        },
    });
    let reason = |reason| json!({"status": {"conditions": progressing(reason)}});
    assert_rules(
        deployment,
        &[
            // A broken image: the old pods serve on, so it stays Available.
            (json!({"status": {"replicas": 3, "updatedReplicas": 1}}), "updatedReplicas is 1 of 2"),
            (json!({"status": {"replicas": 3}}), "it has 3 pods, and should have 2"),
            (json!({"status": {"availableReplicas": null}}), "availableReplicas is 0 of 2"),
            (reason("ProgressDeadlineExceeded"), "its progress deadline has passed"),
            (reason("ReplicaSetUpdated"), "its new ReplicaSet is not available"),
        ],
    );
}

#[test]
fn a_stateful_set_need_only_update_the_pods_that_its_strategy_says() {
    let set = json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet",
        "spec": {"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}},
        "status": {"replicas": 3, "readyReplicas": 3, "updatedReplicas": 1, "currentReplicas": 2},
    });
    let strategy = |strategy: Value| json!({"spec": {"updateStrategy": strategy}});
    assert_rules(
        set,
        &[
            (json!({"status": {"readyReplicas": 2}}), "readyReplicas is 2 of 3"),
            (strategy(json!({"rollingUpdate": {"partition": 0}})), "updatedReplicas is 1 of 3"),
            (strategy(json!({"rollingUpdate": null})), "currentReplicas is 2 of 3"),
            (json!({"spec": {"replicas": 9, "updateStrategy": {"type": "OnDelete"}}}), ""),
        ],
    );
}

#[test]
fn a_daemon_set_needs_a_ready_new_pod_on_every_node() {
    let status = json!({
        "observedGeneration": 1, "desiredNumberScheduled": 2, "currentNumberScheduled": 2,
        "updatedNumberScheduled": 2, "numberAvailable": 2, "numberReady": 2,
    });
    assert_rules(
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "status": status}),
        &[
            (json!({"status": {"numberReady": 1}}), "numberReady is 1 of 2"),
            (json!({"status": {"observedGeneration": null}}), "its controller has not observed it"),
        ],
    );
}

#[test]
fn jobs_pods_and_claims_are_judged_by_their_own_rules() {
    assert_rules(
        json!({"apiVersion": "batch/v1", "kind": "Job", "status": {"startTime": "2026-01-01T00:00:00Z"}}),
        &[
            (json!({"status": conditions("Failed", "True")}), "Failed is True"),
            (json!({"status": {"startTime": null}}), "it has not started"),
        ],
    );
    assert_rules(
        json!({"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Succeeded"}}),
        &[
            (json!({"status": conditions("Ready", "False")}), ""),
            (json!({"status": {"phase": "Running"}}), "Ready is not True"),
            (json!({"status": {"phase": "Pending"}}), "it is not running"),
        ],
    );
    assert_rules(
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": {"phase": "Bound"}}),
        &[(json!({"status": {"phase": "Lost"}}), "not bound")],
    );
}
