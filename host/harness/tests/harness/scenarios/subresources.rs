//! Scenarios about scale, eviction, approval, the status of other kinds, and re-creation.

use serde_json::json;
use windlass_harness::{Faults, Plugin};
use windlass_model::{Key, Kind, ObjectRef, Query, Selector, Step};

use super::support::*;

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {app: a}}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}";
const BUDGET: &str = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {matchLabels: {app: a}}}, status: {observedGeneration: 1, disruptionsAllowed: 0}}";

/// Takes one step about each object of the kind that it sees.
fn for_each(mut used: serde_json::Value, step: fn(ObjectRef) -> Step) -> Plugin {
    used["crossNamespace"] = used["clusterScoped"].as_bool().unwrap_or(false).into();
    let kind = Kind::of(&used).unwrap();
    plugin_with(json!({"uses": [used]}), move |call, _| {
        let query = Query { kind: kind.clone(), namespace: None, selector: Selector::default() };
        for object in call.find(query, None)? {
            call.record(step(ObjectRef::new(kind.clone(), object.key.clone())))?;
        }
        Ok(())
    })
}

fn evictor() -> Plugin {
    for_each(
        json!({"apiVersion": "v1", "kind": "Pod", "plural": "pods", "subresources": ["eviction"]}),
        Step::Evict,
    )
}

#[test]
fn an_eviction_waits_for_its_budget_and_then_proceeds() {
    let body = format!(
        "
steps:
- apply: [{POD}, {BUDGET}, WIDGET]
  advance: 1m
  expect: {{writes: [], failing: {{Widget/w: {{$contains: DisruptionBudget}}}}, objects: {{Pod/p: {{}}}}}}
- status: {{PodDisruptionBudget/b: {{disruptionsAllowed: 1}}}}
  advance: 5s
  expect:
    writes: [evict Pod/p]
    absent: Pod/p
    objects: {{PodDisruptionBudget/b: {{status: {{disruptionsAllowed: 0}}}}}}
"
    );
    let outcomes = run_text(&evictor(), &text(&body), Faults::All);
    assert_eq!(failure(&outcomes), None);
    assert_eq!(outcomes[1].runs, 10, "five faults at the first refusal, and five at the eviction");
}

#[test]
fn a_scenario_can_stage_a_budgets_refusal_which_is_retried_within_seconds() {
    let body = format!(
        "
steps:
- apply: [{POD}, WIDGET]
  fail: {{write: Pod/p, reason: DisruptionBudget, times: always}}
  advance: 5m
  expect: {{failing: {{Widget/w: {{$contains: disruption budget}}}}}}
- fail: {{write: Pod/p, times: 0}}
  advance: 5s
  expect: {{absent: Pod/p}}
"
    );
    passes(&evictor(), &body);
}

#[test]
fn a_missing_pod_is_put_down_to_its_eviction() {
    let body = format!("steps:\n- apply: [{POD}, WIDGET]\n  expect: {{objects: {{Pod/p: {{}}}}}}");
    fails(&evictor(), &body, &["Pod/p does not exist: the plugin evicted it", "evict Pod/p"]);
}

#[test]
fn a_custom_kind_is_scaled_wherever_its_crd_keeps_the_replicas() {
    let used = json!({"apiVersion": "test.io/v1", "kind": "Gadget", "plural": "gadgets", "subresources": ["scale"]});
    let crd = gadget_crd().replace(
        "status: {}",
        "scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}",
    );
    let body = format!(
        "
steps:
- apply: [{crd}, {{apiVersion: test.io/v1, kind: Gadget, metadata: {{name: g}}, spec: {{size: 1}}}}, WIDGET]
  expect: {{writes: [scale Gadget/g], objects: {{Gadget/g: {{spec: {{$exact: {{size: 3}}}}}}}}}}
- restart: true
  expect: {{writes: []}}
"
    );
    passes(&for_each(used, |target| Step::Scale(target, 3)), &body);
}

#[test]
fn a_request_is_approved_unless_the_scenario_has_given_a_verdict() {
    let used = json!({
        "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "plural": "certificatesigningrequests",
        "clusterScoped": true, "subresources": ["approval"], "fieldSelector": "spec.signerName=test.io/ours",
    });
    let approver = for_each(used, |request| Step::SetApproval {
        request,
        approved: true,
        reason: "Fine".into(),
        message: String::new(),
    });
    let body = "
steps:
- apply:
  - {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: new}, spec: {signerName: test.io/ours}}
  - {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: other}, spec: {signerName: test.io/theirs}}
  - {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: denied}, spec: {signerName: test.io/ours}, status: {conditions: [{type: Denied, status: 'True'}]}}
  - WIDGET
  expect:
    writes: [approval CertificateSigningRequest/new]
    objects: {CertificateSigningRequest/new: {status: {conditions: [{type: Approved, reason: Fine}]}}}
";
    passes(&approver, body);
}

#[test]
fn the_status_of_another_kind_is_written_through_its_subresource() {
    let used =
        json!({"apiVersion": "v1", "kind": "Pod", "plural": "pods", "subresources": ["status"]});
    let marker = for_each(used, |pod| Step::SetStatusOf(pod, r#"{"message":"seen"}"#.into()));
    let body = format!(
        "steps:\n- apply: [{POD}, WIDGET]\n  expect: {{writes: [status Pod/p], objects: {{Pod/p: {{status: {{$exact: {{message: seen}}}}}}}}}}"
    );
    passes(&marker, &body);
}

#[test]
fn a_child_with_an_immutable_field_is_made_again_only_if_the_manifest_says_so() {
    let runner = |on_immutable: &str| {
        let jobs = json!({"apiVersion": "batch/v1", "kind": "Job", "plural": "jobs", "access": ["own"], "onImmutable": on_immutable});
        plugin_with(json!({"uses": [jobs]}), |call, widget| {
            let pod = json!({"containers": [{"name": "a", "image": widget["spec"]["text"]}]});
            let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": Key::new("default", "j"), "spec": {"template": {"spec": pod}}});
            Ok(call.record(Step::Apply(job.to_string()))?)
        })
    };
    let body = "
steps:
- apply: [WIDGET]
- patch: {Widget/w: {spec: {text: two}}}
  expect:
    writes: [delete Job/j, create Job/j]
    objects: {Job/j: {spec: {template: {spec: {containers: [{image: two}]}}}}}
";
    passes(&runner("recreate"), body);
    fails(&runner("fail"), body, &["spec.template", "field is immutable"]);
}
