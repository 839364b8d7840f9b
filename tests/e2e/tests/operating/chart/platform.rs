//! The values with which a platform team fits the chart to its cluster's conventions.

use windlass_e2e::*;

use super::{installed_pod, pod, rendered, start_installed, template, upgrade_command};

/// Turns on every object that the chart can make.
const EVERY_OBJECT: &str = r#"
shards: 2
signers: [{publicKey: key}]
webhooks: {enabled: true, certificate: {issuerRef: {name: ca}}}
flowSchema: {enabled: true}
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
networkPolicy: {enabled: true}
plugins:
  rule:
    source: {oci: "registry.example.com/rule@sha256:0123"}
    grants: {members: {selector: a=b}, admission: {validate: [{apiVersion: v1, kind: Pod}]}}
    rbac: {clusterRules: [{apiGroups: [""], resources: [pods], verbs: [list]}]}
"#;

fn every_object(more: &str) -> Vec<Value> {
    parse_yaml(&template(&format!("{EVERY_OBJECT}{more}")).success().stdout)
}

#[test]
fn common_labels_go_on_every_object_and_the_pods_and_change_nothing_else() {
    let mut labelled = every_object(r#"commonLabels: {cost: "1.10"}"#);
    for object in &mut labelled {
        let mut places = vec!["/metadata"];
        places.extend((object["kind"] == "Deployment").then_some("/spec/template/metadata"));
        for place in places {
            let metadata = object.pointer_mut(place).unwrap().as_object_mut().unwrap();
            let labels = metadata["labels"].as_object_mut().unwrap();
            assert_eq!(labels.remove("cost"), Some(json!("1.10")), "{metadata:?}");
            if metadata["labels"] == json!({}) {
                metadata.remove("labels");
            }
        }
    }
    assert_eq!(labelled, every_object(""));
}

#[test]
fn an_objects_own_label_wins_over_a_common_one() {
    let values = "{commonLabels: {team: all}, podLabels: {team: pods}, serviceMonitor: {enabled: true, labels: {team: metrics}}}";
    let deployment = rendered(values, "Deployment");
    assert_eq!(deployment["metadata"]["labels"]["team"], "all");
    assert_eq!(deployment["spec"]["template"]["metadata"]["labels"]["team"], "pods");
    assert_eq!(rendered(values, "ServiceMonitor")["metadata"]["labels"]["team"], "metrics");
}

#[test]
fn values_that_would_break_a_selector_or_give_a_plugin_the_hosts_rights_are_refused() {
    for (wrong, named) in [
        ("commonLabels: {app.kubernetes.io/name: other}", "app.kubernetes.io/name"),
        (r#"commonLabels: {windlass.dev/plugin: "true"}"#, "windlass.dev/plugin"),
        ("commonLabels: {version: 1.10}", "commonLabels"),
        ("podLabels: {app.kubernetes.io/name: other}", "podLabels"),
        ("extraVolumes: [{name: tmp, emptyDir: {}}]", "extraVolumes"),
        ("serviceAccount: {name: plugin-fanout}", "serviceAccount"),
        ("extraVolumeMounts: [{name: ca}]", "mountPath"),
    ] {
        template(wrong).failure().says(named);
    }
}

#[test]
fn security_contexts_are_merged_over_the_restricted_ones() {
    let pod = pod(
        "{podSecurityContext: {runAsUser: 1000000}, securityContext: {readOnlyRootFilesystem: false, capabilities: {add: [NET_BIND_SERVICE]}}}",
    );
    assert_eq!(
        pod["securityContext"],
        json!({"runAsNonRoot": true, "runAsUser": 1_000_000, "seccompProfile": {"type": "RuntimeDefault"}})
    );
    let capabilities = json!({"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]});
    assert_eq!(
        pod["containers"][0]["securityContext"],
        json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": false, "capabilities": capabilities})
    );
}

#[test]
fn extra_volumes_come_after_the_charts_own() {
    let volume = json!({"name": "ca", "configMap": {"name": "our-ca"}});
    let mount = json!({"name": "ca", "mountPath": "/etc/our-ca"});
    let mut expected = pod("");
    expected["volumes"].as_array_mut().unwrap().push(volume.clone());
    expected["containers"][0]["volumeMounts"].as_array_mut().unwrap().push(mount.clone());
    let values = json!({"extraVolumes": [volume], "extraVolumeMounts": [mount]});
    assert_eq!(pod(&values.to_string()), expected);
}

#[test]
fn a_spread_constraint_selects_the_hosts_pods_unless_it_has_a_selector() {
    let zones = json!({"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"});
    let (mut ours, mut theirs) = (zones.clone(), zones.clone());
    ours["labelSelector"] = rendered("", "Deployment")["spec"]["selector"].take();
    theirs["labelSelector"] = json!({"matchLabels": {"tier": "control"}});
    let pod = pod(&json!({"topologySpreadConstraints": [zones, theirs]}).to_string());
    assert_eq!(pod["topologySpreadConstraints"], json!([ours, theirs]));
}

#[test]
fn a_renamed_account_has_its_annotations_and_every_right_of_the_hosts() {
    let objects = every_object(r#"serviceAccount: {name: "007", annotations: {id: "1000000"}}"#);
    let account = objects.iter().find(|it| it["metadata"]["name"] == "007").unwrap();
    assert_eq!(account["metadata"]["annotations"], json!({"id": "1000000"}));
    let subjects = objects.iter().filter_map(|it| it["subjects"][0]["name"].as_str());
    let of_host = Vec::from_iter(subjects.filter(|name| *name != "plugin-rule"));
    assert_eq!(of_host, ["007"; 5], "its own, for shards, for members and two for webhooks");
    let flow = objects.iter().find(|it| it["kind"] == "FlowSchema").unwrap();
    assert_eq!(flow["spec"]["rules"][0]["subjects"][0]["serviceAccount"]["name"], "007");
}

#[test]
fn the_host_runs_as_an_existing_account_which_outlasts_the_release() {
    let install = Install::at(cluster(), cluster().namespace("chart-account"));
    let namespace = &install.namespace;
    let accounts = cluster().objects("v1", "serviceaccounts", namespace);
    let theirs = accounts
        .create(json!({"metadata": {"name": "theirs"}, "automountServiceAccountToken": false}));
    upgrade_command(namespace, "serviceAccount: {create: false, name: theirs}").run().success();
    assert!(accounts.try_get("windlass").is_none());
    assert_eq!(installed_pod(namespace)["automountServiceAccountToken"], true);

    let _host = start_installed(namespace);
    let leases = cluster().objects("coordination.k8s.io/v1", "leases", namespace);
    leases.wait("windlass", "a leader", |lease| lease["spec"]["holderIdentity"].is_string());

    cluster().tool("helm").args(["uninstall", "windlass", "-n", namespace]).run().success();
    assert_eq!(accounts.get("theirs"), theirs);
}
