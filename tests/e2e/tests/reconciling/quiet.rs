//! Settled objects get no writes.

use crate::stage::*;
use windlass_e2e::*;

const REWRITTEN_BY_THE_SERVER: &str = r#"
manifest:
  resyncSeconds: 1
  uses:
  - {apiVersion: apps/v1, kind: Deployment, plural: deployments, access: [own]}
  - {apiVersion: v1, kind: Secret, plural: secrets, access: [own]}
  - {apiVersion: v1, kind: Service, plural: services, access: [own]}
  - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, plural: networkpolicies, access: [own]}
  - {apiVersion: test.windlass.dev/v1, kind: Prop, plural: props, access: [own]}
script:
- apply:
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          volumes: []
          initContainers: []
          tolerations: []
          containers:
          - {name: web, image: web, env: [{name: EMPTY, value: ""}], ports: [{containerPort: 80}], resources: {limits: {cpu: 2000m}}}
          - {name: bare, image: web, env: [], ports: [], volumeMounts: [], args: []}
- apply: {kind: Secret, metadata: {name: web}, stringData: {password: hunter22}}
- apply: {kind: Service, metadata: {name: web, finalizers: []}, spec: {selector: {app: web}, ports: [{port: 80}]}}
- apply: {kind: NetworkPolicy, metadata: {name: web}, spec: {podSelector: {}, ingress: []}}
- apply: {kind: Prop, metadata: {name: web, labels: {empty: ""}}, spec: {list: [], map: {}, items: [{a: 1}], none: null}}
- status: {done: true}
"#;

#[test]
fn what_the_server_rewrites_is_written_once_through_resync_and_restart() {
    let stage = Stage::new("rewritten");
    let mut host = stage.install.host().start();
    stage.push(REWRITTEN_BY_THE_SERVER);
    let mark = cluster().audit();
    stage.puppet("a", "");
    stage.puppets().wait("a", "its status", |puppet| puppet["status"]["done"] == true);
    stage.objects("apps/v1", "deployments").patch_status("web", json!({"replicas": 1}));
    wait_for_passes(&host, 2);
    host.restart();
    wait_for_passes(&host, 2);
    let once = [
        "patch deployments/web",
        "patch secrets/web",
        "patch services/web",
        "patch networkpolicies/web",
        "create props/web",
        "patch puppets/a",
    ];
    assert_eq!(stage.writes(&mark), once);
    assert_eq!(mark.since().by(&stage.install.plugin_user(PLUGIN)).dry_runs().len(), 0);
}

const DEFAULTED_CRD: &str = r#"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gauges.test.windlass.dev}
spec:
  group: test.windlass.dev
  scope: Namespaced
  names: {kind: Gauge, plural: gauges}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, properties: {reading: {type: integer}, unit: {type: string, default: bar}}}
"#;

#[test]
fn a_status_that_the_server_defaults_and_prunes_is_written_once() {
    let stage = Stage::new("defaulted");
    stage.apply(DEFAULTED_CRD);
    let mut host = stage.install.host().start();
    stage.push(
        "manifest: {resyncSeconds: 1, primary: {apiVersion: test.windlass.dev/v1, kind: Gauge, plural: gauges, access: [status]}}\n\
         script: [{status: {reading: 1, pruned: true}}]",
    );
    let gauges = stage.objects(API, "gauges");
    gauges.create(json!({"apiVersion": API, "kind": "Gauge", "metadata": {"name": "a"}}));
    gauges.wait("a", "its status", |gauge| gauge["status"] == json!({"reading": 1, "unit": "bar"}));
    let mark = cluster().audit();
    gauges.patch("a", json!({"metadata": {"labels": {"touched": "yes"}}}));
    wait_for_passes(&host, 2);
    host.restart();
    wait_for_passes(&host, 2);
    assert_eq!(stage.writes(&mark), NONE);

    gauges.patch_status("a", json!({"reading": null}));
    gauges.wait("a", "its status to be repaired", |gauge| gauge["status"]["reading"] == 1);
}

#[test]
fn settled_workloads_and_their_targets_get_no_write_across_a_restart() {
    let stage = Stage::new("restart");
    cluster().apply_path("", repo("plugins/workload-fanout/crds"));
    let mut host = stage.install.host().start();
    stage.install.push(plugin("workload-fanout"), PLUGIN, &stage.config("", json!({})));
    let workloads = stage.objects("scheduler.kalypso.io/v1alpha1", "workloads");
    let entry =
        |name| json!({"name": name, "environment": stage.namespace, "manifests": {"path": name}});
    let mark = cluster().audit();
    for index in 0..10 {
        let spec = json!({"deploymentTargets": [entry("a"), entry("b"), entry("c")]});
        workloads.create(json!({"apiVersion": "scheduler.kalypso.io/v1alpha1", "kind": "Workload", "metadata": {"name": format!("w{index}")}, "spec": spec}));
    }
    wait_until("every Workload to be ready", || {
        workloads.list().iter().all(|workload| condition(workload, "Ready")["status"] == "True")
    });
    assert_eq!(stage.writes(&mark).len(), 40, "one request per child and one per status");

    let mark = cluster().audit();
    host.restart();
    wait_until("every Workload to be reconciled", || reconciles(&host) >= 10.0);
    wait_for_passes(&host, 0);
    let log = mark.since().by(&stage.install.plugin_user(PLUGIN)).in_namespace(&stage.namespace);
    assert!(!log.lists().is_empty());
    assert_eq!(log.all().len(), log.lists().len() + log.watches().len(), "{log:?}");
}

#[test]
fn children_with_only_the_first_releases_marks_get_no_write() {
    let stage = Stage::new("upgrade");
    let mut host = stage.install.host().start();
    stage.push(REWRITTEN_BY_THE_SERVER);
    stage.puppet("a", "");
    stage.puppets().wait("a", "its status", |puppet| puppet["status"]["done"] == true);
    assert!(host.terminate().success());
    let later_marks = ["windlass.dev/primary-", "windlass.dev/fields-"];
    let kinds = "deployments,secrets,services,networkpolicies,props";
    stage.kubectl(&["annotate", kinds, "--all", later_marks[0], later_marks[1]]);
    let mark = cluster().audit();
    host.restart();
    stage.assert_quiet(&mut host);
    assert_eq!(stage.writes(&mark), NONE);
}
