//! Settled objects get no writes.

use crate::fixture::*;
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
    let fixture = Fixture::new("rewritten");
    let mut host = fixture.install.host().start();
    fixture.push(REWRITTEN_BY_THE_SERVER);
    let mark = cluster().audit();
    fixture.puppet("a", "");
    fixture.puppets().wait("a", "its status", |puppet| puppet["status"]["done"] == true);
    fixture.objects("apps/v1", "deployments").patch_status("web", json!({"replicas": 1}));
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
    assert_eq!(fixture.writes(&mark), once);
    assert_eq!(mark.since().by(&fixture.install.plugin_user(PLUGIN)).dry_runs().len(), 0);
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
    let fixture = Fixture::new("defaulted");
    fixture.apply(DEFAULTED_CRD);
    let mut host = fixture.install.host().start();
    fixture.push(
        "manifest: {resyncSeconds: 1, primary: {apiVersion: test.windlass.dev/v1, kind: Gauge, plural: gauges, access: [status]}}\n\
         script: [{status: {reading: 1, pruned: true}}]",
    );
    let gauges = fixture.objects(API, "gauges");
    gauges.create(json!({"apiVersion": API, "kind": "Gauge", "metadata": {"name": "a"}}));
    gauges.wait("a", "its status", |gauge| gauge["status"] == json!({"reading": 1, "unit": "bar"}));
    let mark = cluster().audit();
    gauges.patch("a", json!({"metadata": {"labels": {"touched": "yes"}}}));
    wait_for_passes(&host, 2);
    host.restart();
    wait_for_passes(&host, 2);
    assert_eq!(fixture.writes(&mark), NONE);

    gauges.patch_status("a", json!({"reading": null}));
    gauges.wait("a", "its status to be repaired", |gauge| gauge["status"]["reading"] == 1);
}

#[test]
fn settled_workloads_and_their_targets_get_no_write_across_a_restart() {
    let fixture = Fixture::new("restart");
    cluster().apply_path("", repo("plugins/workload-fanout/crds"));
    let mut host = fixture.install.host().start();
    fixture.install.push(plugin("workload-fanout"), PLUGIN, &fixture.config("", json!({})));
    let workloads = fixture.objects("scheduler.kalypso.io/v1alpha1", "workloads");
    let entry =
        |name| json!({"name": name, "environment": fixture.namespace, "manifests": {"path": name}});
    let mark = cluster().audit();
    for index in 0..10 {
        let spec = json!({"deploymentTargets": [entry("a"), entry("b"), entry("c")]});
        workloads.create(json!({"apiVersion": "scheduler.kalypso.io/v1alpha1", "kind": "Workload", "metadata": {"name": format!("w{index}")}, "spec": spec}));
    }
    wait_until("every Workload to be ready", || {
        workloads.list().iter().all(|workload| condition(workload, "Ready")["status"] == "True")
    });
    assert_eq!(fixture.writes(&mark).len(), 40, "one request per child and one per status");

    let mark = cluster().audit();
    host.restart();
    wait_until("every Workload to be reconciled", || reconciles(&host) >= 10.0);
    wait_for_passes(&host, 0);
    let log =
        mark.since().by(&fixture.install.plugin_user(PLUGIN)).in_namespace(&fixture.namespace);
    assert!(!log.lists().is_empty());
    assert_eq!(log.all().len(), log.lists().len() + log.watches().len(), "{log:?}");
}

#[test]
fn children_with_only_the_first_releases_marks_get_no_write() {
    let fixture = Fixture::new("upgrade");
    let mut host = fixture.install.host().start();
    fixture.push(REWRITTEN_BY_THE_SERVER);
    fixture.puppet("a", "");
    fixture.puppets().wait("a", "its status", |puppet| puppet["status"]["done"] == true);
    assert!(host.terminate().success());
    let later_marks = ["windlass.dev/primary-", "windlass.dev/fields-"];
    let kinds = "deployments,secrets,services,networkpolicies,props";
    fixture.kubectl(&["annotate", kinds, "--all", later_marks[0], later_marks[1]]);
    let mark = cluster().audit();
    host.restart();
    fixture.assert_quiet(&mut host);
    assert_eq!(fixture.writes(&mark), NONE);
}
