//! Children return to what the plugin applies after edits that a plain apply cannot undo, and rest
//! when an admission webhook rewrites them.

use crate::fixture::*;
use std::sync::atomic::{AtomicU32, Ordering};
use windlass_e2e::*;

const OWNS_A_DEPLOYMENT: &str = r#"
manifest:
  uses:
  - {apiVersion: apps/v1, kind: Deployment, plural: deployments, access: [own]}
  - {apiVersion: test.windlass.dev/v1, kind: Prop, plural: props, access: [own]}
script:
- apply:
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      strategy: "${spec.strategy}"
      template:
        metadata: {labels: {app: web}}
        spec:
          initContainers: [{name: migrate, image: "app:1"}, {name: seed, image: "app:1"}]
          volumes: [{name: conf, configMap: {name: conf}}]
          containers:
          - name: app
            image: "app:1"
            readinessProbe: {httpGet: {port: 80}}
            env:
            - {name: HOST, value: db}
            - {name: URL, value: "postgres://$(HOST)"}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
"#;
const POD: &str = "/spec/template/spec";

/// The server decides where another's item stands among the plugin's.
fn spec_with_theirs_last(deployment: &Value) -> Value {
    let mut spec = deployment["spec"].clone();
    let env = spec["template"]["spec"]["containers"][0]["env"].as_array_mut().unwrap();
    env.sort_by_key(|variable| variable["name"] == "THEIRS");
    spec
}

#[test]
fn another_member_of_a_one_of_and_another_order_are_undone_in_place() {
    let fixture = Fixture::new("one-of");
    let mut host = fixture.install.host().start();
    fixture.push(OWNS_A_DEPLOYMENT);
    fixture.puppet("a", "");
    let deployments = fixture.objects("apps/v1", "deployments");
    deployments.wait_exists("web");
    let path = |rest: &str| format!("{POD}/{rest}");
    edit(
        &fixture,
        "deployment/web",
        json!([
            {"op": "add", "path": "/metadata/labels/theirs", "value": "1"},
            {"op": "add", "path": path("containers/0/env/-"), "value": {"name": "THEIRS", "value": "1"}},
            {"op": "add", "path": path("containers/0/readinessProbe/initialDelaySeconds"), "value": 7},
        ]),
    );
    let settled = deployments.get("web");

    let replace = |rest, value| json!({"op": "replace", "path": path(rest), "value": yaml(value)});
    let swap = |list: &str| json!({"op": "move", "from": path(&format!("{list}/1")), "path": path(&format!("{list}/0"))});
    let edits = [
        replace(
            "containers/0/env/0",
            "{name: HOST, valueFrom: {configMapKeyRef: {name: a, key: b}}}",
        ),
        replace("containers/0/env/2", "{name: POD, value: fixed}"),
        replace("containers/0/env/2", "{name: POD, valueFrom: {secretKeyRef: {name: a, key: b}}}"),
        replace("containers/0/readinessProbe", "{tcpSocket: {port: 80}, initialDelaySeconds: 7}"),
        replace("volumes/0", "{name: conf, emptyDir: {}}"),
        json!({"op": "add", "path": path("containers/0/env/-"), "value": {"name": "HOST", "value": "other"}}),
        swap("initContainers"),
        swap("containers/0/env"),
    ];
    for operations in edits.iter().map(|edit| json!([edit])).chain([json!(edits)]) {
        edit(&fixture, "deployment/web", operations.clone());
        let what = format!("{operations} to be undone");
        let now =
            deployments.wait("web", &what, |now| spec_with_theirs_last(now) == settled["spec"]);
        for field in ["uid", "labels"] {
            assert_eq!(now["metadata"][field], settled["metadata"][field]);
        }
    }

    // The server's default for one member excludes the plugin's choice of the other.
    fixture.puppets().patch("a", json!({"spec": {"strategy": {"type": "Recreate"}}}));
    deployments
        .wait("web", "its strategy", |now| now["spec"]["strategy"] == json!({"type": "Recreate"}));
    fixture.assert_quiet(&mut host);
}

#[test]
fn a_new_field_that_clashes_with_anothers_fails_and_removes_nothing() {
    let fixture = Fixture::new("clash");
    let _host = fixture.install.host().start();
    fixture.push(
        r#"
manifest: {uses: [{apiVersion: apps/v1, kind: Deployment, plural: deployments, access: [own]}]}
script:
- apply:
    kind: Deployment
    metadata: {name: "${name}"}
    spec:
      selector: {matchLabels: {app: web}}
      template: {metadata: {labels: {app: web}}, spec: "${spec.pod}"}
"#,
    );
    let cases = [
        (
            "limits",
            "containers/0/resources/limits",
            "{cpu: '1', memory: 1Gi}",
            "{containers: [{name: app, image: app, resources: {requests: {cpu: '2'}}}]}",
        ),
        (
            "sidecar",
            "containers/-",
            "{name: theirs, image: proxy, volumeMounts: [{name: logs, mountPath: /logs}]}",
            "{containers: [{name: app, image: app}, {name: new, image: app}], volumes: null}",
        ),
    ];
    let deployments = fixture.objects("apps/v1", "deployments");
    for (name, path, theirs, change) in cases {
        fixture
            .puppet(name, "pod: {containers: [{name: app, image: app}], volumes: [{name: logs}]}");
        deployments.wait_exists(name);
        let add = json!({"op": "add", "path": format!("{POD}/{path}"), "value": yaml(theirs)});
        edit(&fixture, &format!("deployment/{name}"), json!([add]));
        let before = deployments.get(name);
        fixture.puppets().patch(name, json!({"spec": {"pod": yaml(change)}}));
        assert_eq!(fixture.listed(name)["reason"], "Invalid");
        assert_eq!(deployments.get(name)["spec"], before["spec"]);
    }
}

const EITHER_CRD: &str = r#"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: eithers.test.windlass.dev}
spec:
  group: test.windlass.dev
  scope: Namespaced
  names: {kind: Either, plural: eithers}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              bySchema:
                type: object
                properties: {git: {type: string}, oci: {type: string}, note: {type: string}}
                oneOf: [{required: [git]}, {required: [oci]}]
              byRule:
                type: object
                properties: {git: {type: string}, oci: {type: string}, note: {type: string}}
                x-kubernetes-validations: [{rule: has(self.git) != has(self.oci)}]
              steps:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}}}
"#;

#[test]
fn a_custom_kinds_one_of_and_order_are_restored_too() {
    let fixture = Fixture::new("either");
    fixture.apply(EITHER_CRD);
    let mut host = fixture.install.host().start();
    fixture.push(
        r#"
manifest: {uses: [{apiVersion: test.windlass.dev/v1, kind: Either, plural: eithers, access: [own]}]}
script: [{apply: {kind: Either, metadata: {name: e}, spec: {bySchema: {git: a}, byRule: {git: a}, steps: [{name: a}, {name: b}]}}}]
"#,
    );
    fixture.puppet("a", "");
    let eithers = fixture.objects(API, "eithers");
    eithers.wait_exists("e");
    eithers.patch("e", json!({"spec": {"steps": [{"name": "b"}, {"name": "a"}]}}));
    eithers.wait("e", "its order", |now| now["spec"]["steps"][0]["name"] == "a");
    for field in ["bySchema", "byRule"] {
        eithers.patch("e", json!({"spec": {field: {"git": null, "oci": "b", "note": "theirs"}}}));
        eithers.wait("e", field, |now| now["spec"][field] == json!({"git": "a", "note": "theirs"}));
    }
    fixture.assert_quiet(&mut host);
}

#[test]
fn children_that_a_webhook_rewrites_are_written_once_and_still_repaired() {
    static STAMP: AtomicU32 = AtomicU32::new(0);
    let fixture = Fixture::new("mutated");
    let _webhook =
        cluster().webhook(&fixture.namespace, &["deployments", "props"]).mutating(|object| {
            let stamp = STAMP.fetch_add(1, Ordering::Relaxed);
            object["metadata"]["annotations"]["stamp"] = stamp.to_string().into();
            if object["kind"] == "Prop" {
                object["spec"] = json!({"size": 2, "hosts": ["a.example", "added"]});
                return;
            }
            let pod = object.pointer_mut(POD).unwrap();
            pod["volumes"] = Value::Null;
            let containers = pod["containers"].as_array_mut().unwrap();
            containers.retain(|container| container["name"] != "sidecar");
            containers[0]["image"] = "mirror.example/app:1".into();
            containers[0]["env"].as_array_mut().unwrap().sort_by_key(|it| it["name"].to_string());
            containers.insert(0, json!({"name": "sidecar", "image": "proxy"}));
        });
    let mut host = fixture.install.host().start();
    fixture.push(OWNS_A_DEPLOYMENT);
    let mark = cluster().audit();
    fixture.puppet("a", "script: [{apply: {kind: Prop, metadata: {name: web}, spec: {size: 1, hosts: [a], unwelcome: [a]}}}]");
    let deployments = fixture.objects("apps/v1", "deployments");
    deployments.wait_exists("web");
    wait_for_passes(&host, 0);
    deployments.patch_status("web", json!({"replicas": 1}));
    fixture.objects(API, "props").patch_status("web", json!({"seen": true}));
    fixture.assert_quiet(&mut host);
    assert_eq!(fixture.writes(&mark), ["create props/web", "patch deployments/web"]);

    edit(
        &fixture,
        "deployment/web",
        json!([{"op": "remove", "path": format!("{POD}/initContainers")}]),
    );
    deployments
        .wait("web", "its repair", |now| now.pointer(POD).unwrap()["initContainers"].is_array());
    fixture.assert_quiet(&mut host);
}

#[test]
fn children_rest_though_a_webhook_replaces_their_annotations() {
    let fixture = Fixture::new("unmarked");
    let _webhook = cluster()
        .webhook(&fixture.namespace, &["deployments", "props"])
        .mutating(|object| object["metadata"]["annotations"] = json!({"only": "this"}));
    let mut host = fixture.install.host().start();
    fixture.push(OWNS_A_DEPLOYMENT);
    fixture.puppet("a", "{fields: {kept: 1, dropped: 1}, script: [{apply: {kind: Prop, metadata: {name: web}, spec: '${spec.fields}'}}]}");
    fixture.objects("apps/v1", "deployments").wait_exists("web");
    fixture.assert_quiet(&mut host);

    assert!(host.terminate().success());
    fixture.puppets().patch("a", json!({"spec": {"fields": {"dropped": null}}}));
    host.restart();
    let props = fixture.objects(API, "props");
    props.wait("web", "the dropped field to go", |prop| prop["spec"] == json!({"kept": 1}));
    fixture.assert_quiet(&mut host);
}
