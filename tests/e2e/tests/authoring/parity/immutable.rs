//! Which changes to built-in kinds are refused, as `onImmutable: recreate` needs to know.

use serde_json::Value;
use windlass_cluster::{Request, Verb};

use super::pair::{Pair, yaml};

const POD: &str = "{restartPolicy: Never, containers: [{name: a, image: a}]}";
const SELECTED: &str = "selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a, tier: b}}, spec: {containers: [{name: a, image: a}]}}";
const RESELECT: &str = "{spec: {selector: {matchLabels: {tier: b}}}}";
const NEW_IMAGE: &str = "{spec: {template: {spec: {containers: [{name: a, image: b}]}}}}";
const NEW_PLACE: &str = "{spec: {template: {spec: {nodeSelector: {disk: ssd}}}}}";

/// An apiVersion, a kind, an object's content, the patches that are refused, and some that are not.
type Case<'a> = (&'a str, &'a str, &'a str, &'a [&'a str], &'a [&'a str]);

#[test]
fn the_same_changes_are_refused_as_immutable() {
    let workload = format!("spec: {{{SELECTED}}}");
    let job = |suspend: bool| {
        format!("spec: {{suspend: {suspend}, completions: 1, template: {{spec: {POD}}}}}")
    };
    let claim = "spec: {accessModes: [ReadWriteOnce], storageClassName: a, resources: {requests: {storage: 1Gi}}}";
    let cases: [Case; 12] = [
        (
            "v1",
            "ConfigMap",
            "immutable: true, data: {a: b}",
            &["{data: {a: c}}", "{immutable: null}"],
            &[],
        ),
        (
            "v1",
            "Secret",
            "immutable: true",
            &["{data: {a: YQ==}}", "{type: example.com/other}"],
            &[],
        ),
        ("apps/v1", "Deployment", &workload, &[RESELECT], &[NEW_IMAGE]),
        ("apps/v1", "DaemonSet", &workload, &[RESELECT], &[NEW_IMAGE]),
        ("apps/v1", "ReplicaSet", &workload, &[RESELECT], &[NEW_IMAGE]),
        (
            "apps/v1",
            "StatefulSet",
            &workload,
            &[
                RESELECT,
                "{spec: {serviceName: b}}",
                "{spec: {podManagementPolicy: Parallel}}",
                &format!(
                    "{{spec: {{volumeClaimTemplates: [{{metadata: {{name: a}}, {claim}}}]}}}}"
                ),
            ],
            &[NEW_IMAGE, "{spec: {podManagementPolicy: OrderedReady}}"],
        ),
        (
            "batch/v1",
            "Job",
            &job(false),
            &[NEW_IMAGE, NEW_PLACE, "{spec: {completionMode: Indexed}}"],
            &["{spec: {parallelism: 2}}"],
        ),
        ("batch/v1", "Job", &job(true), &[NEW_IMAGE], &[NEW_PLACE]),
        (
            "v1",
            "Pod",
            &format!("spec: {POD}"),
            &[
                "{spec: {restartPolicy: Always}}",
                "{spec: {containers: [{name: a, image: a, args: [b]}]}}",
            ],
            &["{spec: {activeDeadlineSeconds: 5}}"],
        ),
        (
            "v1",
            "PersistentVolumeClaim",
            claim,
            &[
                "{spec: {storageClassName: b}}",
                "{spec: {accessModes: [ReadWriteMany]}}",
                "{spec: {volumeMode: Block}}",
                "{spec: {selector: {matchLabels: {a: b}}}}",
            ],
            &["{spec: {volumeMode: Filesystem}}"],
        ),
        (
            "v1",
            "Service",
            "spec: {ports: [{port: 80}]}",
            &["{spec: {clusterIP: None}}"],
            &["{spec: {ports: [{port: 81}]}}"],
        ),
        (
            "v1",
            "Service",
            "spec: {clusterIP: None, ports: [{port: 80}]}",
            &["{spec: {clusterIP: 10.0.0.9}}"],
            &[],
        ),
    ];
    let pair = Pair::new();
    for (index, (api_version, kind, content, refused, accepted)) in cases.into_iter().enumerate() {
        let object = yaml(&format!(
            "{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a{index}}}, {content}}}"
        ));
        pair.create(&object);
        for (patches, expected) in [(refused, 422), (accepted, 200)] {
            for patch in patches {
                let request = pair.request(&object, None, Verb::MergePatch(yaml(patch)));
                let code = pair.agree(&Request { dry_run: true, ..request }, |_, _| Value::Null);
                assert_eq!(code, expected, "{kind} {patch}");
            }
        }
    }
}
