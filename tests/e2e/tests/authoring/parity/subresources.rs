//! `scale`, `eviction` and `approval`.

use serde_json::{Value, json};
use windlass_cluster::{Permission, Request, Verb};
use windlass_e2e::{block_on, wait_for};
use windlass_model::Subresource::{Approval, Eviction, Scale, Status};
use windlass_model::{Kind, Subresource};

use super::pair::{Pair, yaml};

const FLEETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: fleets.parity.test}
spec:
  group: parity.test
  scope: Namespaced
  names: {kind: Fleet, plural: fleets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.afloat}}
    schema: {openAPIV3Schema: {type: object, properties: {
      spec: {type: object, properties: {size: {type: integer, maximum: 5}}},
      status: {type: object, properties: {afloat: {type: integer}}}}}}
";
const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  replicas: 1
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
";
const SIGNING_REQUEST: &str =
    include_str!("../../../../conformance/wide/scenarios/fixtures/asked.yaml");

/// Each entry of `managedFields` that a write to this subresource has left, less its time.
fn managers(object: &Value, subresource: Subresource) -> Value {
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    let entries = entries.filter(|entry| entry["subresource"] == subresource.as_str());
    entries.map(|entry| json!([entry["manager"], entry["operation"], entry["fieldsV1"]])).collect()
}

#[test]
fn scaling_has_the_same_reply_and_effect_on_built_in_and_custom_kinds() {
    let pair = Pair::new();
    pair.install(FLEETS);
    let fleet = |name: &str, spec: Value| json!({"apiVersion": "parity.test/v1", "kind": "Fleet", "metadata": {"name": name}, "spec": spec});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    let to = |replicas: i32| json!({"spec": {"replicas": replicas}});
    let stale = json!({"metadata": {"resourceVersion": "1"}, "spec": {"replicas": 4}});
    let patches = [
        (json!({}), true),
        (to(2), true),
        (to(3), false),
        (to(3), false),
        (stale, false),
        (to(-1), false),
        (to(6), false),
        (to(0), false),
    ];
    for (object, expected) in [
        (yaml(DEPLOYMENT), [200, 200, 200, 200, 409, 422, 200, 200]),
        (fleet("sized", json!({"size": 1})), [200, 200, 200, 200, 409, 422, 422, 200]),
        (fleet("unsized", json!({})), [400, 200, 200, 200, 409, 422, 422, 200]),
        (map, [404; 8]),
    ] {
        pair.create(&object);
        let codes = patches.clone().map(|(patch, dry_run)| {
            let request = pair.request(&object, Some(Scale), Verb::MergePatch(patch));
            pair.agree(&Request { dry_run, ..request }, |scale, stored| {
                let now = stored(&object);
                let is_alike = ["name", "uid", "resourceVersion"]
                    .map(|field| scale["metadata"][field] == now["metadata"][field]);
                json!({
                    "reply": [scale["kind"], scale["spec"], scale["status"]["replicas"], is_alike],
                    "replicas": now["spec"]["replicas"],
                    "size": now["spec"]["size"],
                    "generation": now["metadata"]["generation"],
                    "managers": managers(&now, Scale),
                })
            })
        });
        assert_eq!(codes, expected, "{object}");
    }
}

fn eviction(pair: &Pair, pod: &Value, options: Value) -> Request {
    let metadata = json!({"name": pod["metadata"]["name"]});
    let body = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
    pair.request(pod, Some(Eviction), Verb::Create(body))
}

#[test]
fn budgets_allow_and_refuse_the_same_evictions_and_are_charged_alike() {
    let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    let unready = json!({"status": {"conditions": null}});
    let allowing = json!({"status": {"disruptionsAllowed": 2}});
    let none = || json!({});
    // Merge patches of a ready Pod and of budgets that allow nothing, and the eviction's options.
    for (pod_change, budget_changes, options, expected) in [
        (none(), vec![], none(), 200),
        (none(), vec![none()], none(), 429),
        (none(), vec![allowing.clone()], none(), 200),
        (none(), vec![allowing.clone()], json!({"preconditions": {"uid": "other"}}), 409),
        (none(), vec![allowing.clone(), allowing.clone()], none(), 500),
        (
            none(),
            vec![json!({"status": {"disruptionsAllowed": 1, "observedGeneration": 0}})],
            none(),
            429,
        ),
        (none(), vec![json!({"spec": {"selector": null}})], none(), 200),
        (none(), vec![json!({"spec": {"selector": {"matchLabels": null}}})], none(), 429),
        (json!({"metadata": {"labels": {"app": "b"}}}), vec![none()], none(), 200),
        (json!({"metadata": {"finalizers": ["parity.test/hold"]}}), vec![allowing], none(), 200),
        (json!({"status": null}), vec![none()], none(), 200),
        (json!({"status": {"phase": "Succeeded"}}), vec![none()], none(), 200),
        (unready.clone(), vec![none()], none(), 429),
        (unready.clone(), vec![json!({"status": {"currentHealthy": 1}})], none(), 200),
        (
            unready,
            vec![json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}})],
            none(),
            200,
        ),
    ] {
        let pair = Pair::new();
        let mut pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "labels": {"app": "a"}},
            "spec": {"containers": [{"name": "a", "image": "a"}]}, "status": ready,
        });
        json_patch::merge(&mut pod, &pod_change);
        assert_eq!(pair.agree(&eviction(&pair, &pod, none()), |_, _| Value::Null), 404);
        pair.create(&pod);
        let budgets = Vec::from_iter(budget_changes.iter().enumerate().map(|(index, change)| {
            let mut budget = json!({
                "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": format!("b{index}")},
                "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "a"}}},
                "status": {"observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 0, "desiredHealthy": 1, "expectedPods": 1},
            });
            json_patch::merge(&mut budget, change);
            pair.create(&budget);
            budget
        }));
        for dry_run in [true, false] {
            let request = Request { dry_run, ..eviction(&pair, &pod, options.clone()) };
            let code = pair.agree(&request, |reply, stored| {
                let statuses = budgets.iter().map(|budget| stored(budget)["status"].take());
                let charges = statuses.map(|it| json!([it["disruptionsAllowed"], it["disruptedPods"]["p"].is_string()]));
                let now = stored(&pod);
                let conditions = now["status"]["conditions"].as_array().into_iter().flatten();
                json!({
                    "reply": reply,
                    "charges": charges.collect::<Value>(),
                    "pod": [now.is_object(), now["metadata"]["deletionTimestamp"].is_string()],
                    "conditions": conditions.map(|it| json!([it["type"], it["reason"]])).collect::<Value>(),
                })
            });
            assert_eq!(code, expected, "{pod_change} under {budget_changes:?}");
        }
    }
}

fn signing_request(pair: &Pair) -> Value {
    let mut request = yaml(SIGNING_REQUEST);
    request["metadata"]["name"] = pair.namespace.as_str().into();
    pair.create(&request);
    request
}

fn with_conditions(types: &[&str]) -> Verb {
    let conditions = types.iter().map(|name| json!({"type": name, "status": "True"}));
    Verb::MergePatch(json!({"status": {"conditions": conditions.collect::<Value>()}}))
}

#[test]
fn a_verdict_is_given_only_through_approval_and_is_final() {
    let pair = Pair::new();
    let asked = signing_request(&pair);
    for (subresource, types, expected) in [
        (None, &["Approved"][..], 200),
        (Some(Status), &["Approved"], 422),
        (Some(Approval), &["Approved", "Denied"], 422),
        (Some(Approval), &["Approved"], 200),
        (Some(Approval), &["Denied"], 422),
        (Some(Status), &["Failed"], 422),
        (Some(Status), &["Approved", "Failed"], 200),
        (Some(Status), &["Approved"], 422),
    ] {
        let code =
            pair.agree(&pair.request(&asked, subresource, with_conditions(types)), |_, stored| {
                let now = stored(&asked);
                let conditions = now["status"]["conditions"].as_array().into_iter().flatten();
                let conditions = conditions.map(|it| {
                    json!([
                        it["type"],
                        it["lastUpdateTime"].is_string(),
                        it["lastTransitionTime"].is_string()
                    ])
                });
                conditions.collect()
            });
        assert_eq!(code, expected, "{subresource:?} {types:?}");
    }
}

#[test]
fn approving_and_signing_take_a_right_to_the_signer() {
    for (verb, signer, expected) in [
        ("approve", "example.com/probe", [200, 403]),
        ("approve", "example.com/*", [200, 403]),
        ("approve", "example.com/other", [403, 403]),
        ("sign", "example.com/probe", [403, 200]),
    ] {
        let pair = Pair::new();
        let (asked, name) = (signing_request(&pair), &pair.namespace);
        let rules = json!([
            {"apiGroups": ["certificates.k8s.io"], "resources": ["certificatesigningrequests/approval", "certificatesigningrequests/status"], "verbs": ["patch"]},
            {"apiGroups": ["certificates.k8s.io"], "resources": ["signers"], "resourceNames": [signer], "verbs": [verb]},
        ]);
        let group = "rbac.authorization.k8s.io";
        pair.create(&json!({"apiVersion": format!("{group}/v1"), "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}));
        pair.create(&json!({
            "apiVersion": format!("{group}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": name},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
            "subjects": [{"apiGroup": group, "kind": "User", "name": name}],
        }));
        let user = pair.impersonate(name);
        let resource = block_on(pair.servers[1].discover(&Kind::of(&asked).unwrap()))
            .unwrap()
            .unwrap()
            .resource;
        let right =
            Permission { verb: "patch", resource, subresource: Some("approval"), namespace: None };
        wait_for("the binding to hold", || {
            block_on(user.servers[0].allowed(&right)).unwrap().then_some(())
        });

        let codes = [(Approval, "Approved"), (Status, "Failed")].map(|(subresource, condition)| {
            let request = pair.request(&asked, Some(subresource), with_conditions(&[condition]));
            user.agree(&Request { dry_run: true, ..request }, |_, _| Value::Null)
        });
        assert_eq!(codes, expected, "{verb} for {signer}");
    }
}
