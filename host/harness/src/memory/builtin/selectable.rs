//! The fields by which the server selects the objects of built-in kinds.

use windlass_model::Resource;

/// By resource, those besides the name and the namespace.
const FIELDS: &[(&str, &[&str])] = &[
    ("certificatesigningrequests.certificates.k8s.io", &["spec.signerName"]),
    (
        "events",
        &[
            "involvedObject.apiVersion",
            "involvedObject.fieldPath",
            "involvedObject.kind",
            "involvedObject.name",
            "involvedObject.namespace",
            "involvedObject.resourceVersion",
            "involvedObject.uid",
            "reason",
            "reportingComponent",
            "source",
            "type",
        ],
    ),
    (
        "events.events.k8s.io",
        &[
            "reason",
            "regarding.apiVersion",
            "regarding.fieldPath",
            "regarding.kind",
            "regarding.name",
            "regarding.namespace",
            "regarding.resourceVersion",
            "regarding.uid",
            "reportingController",
            "type",
        ],
    ),
    ("jobs.batch", &["status.successful"]),
    ("namespaces", &["status.phase"]),
    ("nodes", &["spec.unschedulable"]),
    (
        "pods",
        &[
            "spec.hostNetwork",
            "spec.nodeName",
            "spec.restartPolicy",
            "spec.schedulerName",
            "spec.serviceAccountName",
            "status.nominatedNodeName",
            "status.phase",
            "status.podIP",
        ],
    ),
    ("replicationcontrollers", &["status.replicas"]),
    ("resourceslices.resource.k8s.io", &["spec.driver", "spec.nodeName"]),
    ("secrets", &["type"]),
    ("services", &["spec.clusterIP", "spec.type"]),
];

/// Every field that a selector on this built-in kind may name.
pub fn selectable_fields(resource: &Resource) -> Vec<&'static str> {
    let qualified = resource.qualified();
    let own = FIELDS.iter().find(|(of, _)| *of == qualified).map(|(_, fields)| *fields);
    // A cluster-scoped kind with no list of its own gets the server's default, which has both.
    let namespace = (!resource.cluster_scoped || own.is_none()).then_some("metadata.namespace");
    let metadata = ["metadata.name"].into_iter().chain(namespace);
    metadata.chain(own.unwrap_or_default().iter().copied()).collect()
}
