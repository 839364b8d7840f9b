//! Writes to subresources, with just the rights that `push` derives.

use crate::fixture::*;
use windlass_e2e::*;

#[test]
fn an_eviction_waits_for_its_budget_while_the_others_go_on() {
    let fixture = Fixture::new("evict");
    let _host = fixture.install.host().start();
    let pods = fixture.objects("v1", "pods");
    fixture.apply(
        "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: keep-one}
spec: {minAvailable: 1, selector: {matchLabels: {app: guarded}}}",
    );
    for name in ["guarded", "unguarded"] {
        pods.create(pod(name, "n0"));
        let ready = json!([{"type": "Ready", "status": "True"}]);
        pods.patch_status(name, json!({"phase": "Running", "conditions": ready}));
    }
    fixture.push(
        r#"
manifest:
  independentWrites: true
  uses: [{apiVersion: v1, kind: Pod, plural: pods, subresources: [eviction], fields: []}]
script:
- find: Pod
- {each: "${it}", do: [{evict: "${item}"}]}
- status: {left: "${it.length}"}
onFailure:
- status: {waits: "${failures.0.reason}"}
"#,
    );
    fixture.puppet("a", "");
    fixture.puppets().wait("a", "the wait", |it| it["status"]["waits"] == "DisruptionBudget");
    assert!(text(&fixture.listed("a")["message"]).contains("keep-one"));
    assert_eq!(pods.names(), ["guarded"]);

    fixture.objects("policy/v1", "poddisruptionbudgets").delete("keep-one");
    fixture.puppets().wait("a", "the end", |it| it["status"] == json!({"left": 0}));
}

#[test]
fn a_scale_and_anothers_status_are_written_once_wherever_the_kind_keeps_its_replicas() {
    let fixture = Fixture::new("scale");
    let mut host = fixture.install.host().start();
    let group = format!("{}.example.com", fixture.namespace);
    fixture.apply(&format!(
        "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: pools.{group}}}
spec:
  group: {group}
  scope: Namespaced
  names: {{kind: Pool, plural: pools}}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}
    subresources: {{status: {{}}, scale: {{specReplicasPath: .spec.size, statusReplicasPath: .status.size}}}}
---
{{apiVersion: {group}/v1, kind: Pool, metadata: {{name: a}}, spec: {{size: 1}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: a}}
spec:
  selector: {{matchLabels: {{app: a}}}}
  template: {{metadata: {{labels: {{app: a}}}}, spec: {{containers: [{{name: a, image: a}}]}}}}"
    ));
    fixture.push(&format!(
        r#"
manifest:
  uses:
  - {{apiVersion: {group}/v1, kind: Pool, plural: pools, subresources: [scale, status]}}
  - {{apiVersion: apps/v1, kind: Deployment, plural: deployments, subresources: [scale], fields: []}}
script:
- get: Deployment/a
- {{scale: Deployment/a, with: 0}}
- get: Pool/a
- {{scale: Pool/a, with: 3}}
- {{statusOf: Pool/a, with: {{note: scaled}}}}
"#
    ));
    fixture.puppet("a", "");
    let pools = fixture.objects(&format!("{group}/v1"), "pools");
    pools.wait("a", "both", |it| it["spec"]["size"] == 3 && it["status"]["note"] == "scaled");
    assert_eq!(fixture.objects("apps/v1", "deployments").get("a")["spec"]["replicas"], 0);
    fixture.assert_quiet(&mut host);
    pools.patch("a", json!({"spec": {"size": 5}}));
    pools.wait("a", "its repair", |it| it["spec"]["size"] == 3);
}
