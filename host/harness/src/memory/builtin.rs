//! The kinds that a Kubernetes 1.34 server has with no CRD installed.

pub(super) mod schemas;
mod selectable;

use windlass_cluster::Served;
use windlass_model::{Kind, Resource};

pub use selectable::selectable_fields;

pub(super) const RELEASE: &str = "1.34";

pub(super) struct BuiltIn {
    api_version: &'static str,
    kind: &'static str,
    plural: &'static str,
    traits: u8,
}

impl BuiltIn {
    pub fn served(&self) -> Served {
        let resource = Resource {
            cluster_scoped: self.traits & NAMESPACED == 0,
            ..Resource::namespaced(self.api_version, self.kind, self.plural)
        };
        Served { resource, status_subresource: self.traits & STATUS != 0 }
    }

    pub fn has_generation(&self) -> bool {
        self.traits & GENERATION != 0
    }

    pub fn has_scale(&self) -> bool {
        self.traits & SCALE != 0
    }

    pub fn takes_any_finalizer(&self) -> bool {
        self.traits & ANY_FINALIZER != 0
    }
}

/// The kinds that are served with no CRD installed.
pub fn built_in_kinds() -> impl Iterator<Item = Served> {
    KINDS.iter().map(BuiltIn::served)
}

pub(crate) fn is_built_in(kind: &Kind) -> bool {
    find(kind).is_some()
}

pub(super) fn find(kind: &Kind) -> Option<&'static BuiltIn> {
    KINDS.iter().find(|entry| entry.kind == kind.kind && entry.api_version == kind.api_version)
}

pub(super) fn is_unwatchable(kind: &Kind) -> bool {
    UNWATCHABLE.contains(&(kind.group(), kind.kind.as_str()))
}

/// Whether an owner reference may name the kind.
pub(super) fn may_own(kind: &Kind) -> bool {
    *kind != Kind::new("v1", "Event")
}

/// Groups and kinds that are requests, subresources or live readings, rather than stored objects.
const UNWATCHABLE: &[(&str, &str)] = &[
    ("", "Binding"),
    ("", "ComponentStatus"),
    ("authentication.k8s.io", "SelfSubjectReview"),
    ("authentication.k8s.io", "TokenRequest"),
    ("authentication.k8s.io", "TokenReview"),
    ("authorization.k8s.io", "LocalSubjectAccessReview"),
    ("authorization.k8s.io", "SelfSubjectAccessReview"),
    ("authorization.k8s.io", "SelfSubjectRulesReview"),
    ("authorization.k8s.io", "SubjectAccessReview"),
    ("autoscaling", "Scale"),
    ("metrics.k8s.io", "NodeMetrics"),
    ("metrics.k8s.io", "PodMetrics"),
    ("policy", "Eviction"),
];

const NAMESPACED: u8 = 1;
const STATUS: u8 = 2;
/// The server counts `metadata.generation`.
const GENERATION: u8 = 4;
/// Like a custom kind, it takes a finalizer whose name has no slash.
const ANY_FINALIZER: u8 = 8;
const SCALE: u8 = 16;
const WORKLOAD: u8 = NAMESPACED | STATUS | GENERATION;

const fn kind(
    api_version: &'static str,
    kind: &'static str,
    plural: &'static str,
    traits: u8,
) -> BuiltIn {
    BuiltIn { api_version, kind, plural, traits }
}

#[rustfmt::skip]
pub(super) const KINDS: &[BuiltIn] = &[
    kind("v1", "ConfigMap", "configmaps", NAMESPACED),
    kind("v1", "Endpoints", "endpoints", NAMESPACED),
    kind("v1", "Event", "events", NAMESPACED | ANY_FINALIZER),
    kind("v1", "LimitRange", "limitranges", NAMESPACED),
    kind("v1", "Namespace", "namespaces", STATUS),
    kind("v1", "Node", "nodes", STATUS),
    kind("v1", "PersistentVolume", "persistentvolumes", STATUS),
    kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", NAMESPACED | STATUS),
    kind("v1", "Pod", "pods", WORKLOAD),
    kind("v1", "PodTemplate", "podtemplates", NAMESPACED | GENERATION),
    kind("v1", "ReplicationController", "replicationcontrollers", WORKLOAD | SCALE),
    kind("v1", "ResourceQuota", "resourcequotas", NAMESPACED | STATUS),
    kind("v1", "Secret", "secrets", NAMESPACED),
    kind("v1", "Service", "services", NAMESPACED | STATUS),
    kind("v1", "ServiceAccount", "serviceaccounts", NAMESPACED),
    kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", GENERATION | ANY_FINALIZER),
    kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", STATUS | GENERATION | ANY_FINALIZER),
    kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", GENERATION | ANY_FINALIZER),
    kind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", GENERATION | ANY_FINALIZER),
    kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", STATUS | GENERATION | ANY_FINALIZER),
    kind("apiregistration.k8s.io/v1", "APIService", "apiservices", STATUS | ANY_FINALIZER),
    kind("apps/v1", "ControllerRevision", "controllerrevisions", NAMESPACED),
    kind("apps/v1", "DaemonSet", "daemonsets", WORKLOAD),
    kind("apps/v1", "Deployment", "deployments", WORKLOAD | SCALE),
    kind("apps/v1", "ReplicaSet", "replicasets", WORKLOAD | SCALE),
    kind("apps/v1", "StatefulSet", "statefulsets", WORKLOAD | SCALE),
    kind("autoscaling/v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers", NAMESPACED | STATUS),
    kind("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", NAMESPACED | STATUS),
    kind("batch/v1", "CronJob", "cronjobs", WORKLOAD),
    kind("batch/v1", "Job", "jobs", WORKLOAD),
    kind("certificates.k8s.io/v1", "CertificateSigningRequest", "certificatesigningrequests", STATUS),
    kind("coordination.k8s.io/v1", "Lease", "leases", NAMESPACED | ANY_FINALIZER),
    kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", NAMESPACED | GENERATION),
    kind("events.k8s.io/v1", "Event", "events", NAMESPACED),
    kind("flowcontrol.apiserver.k8s.io/v1", "FlowSchema", "flowschemas", STATUS | GENERATION),
    kind("flowcontrol.apiserver.k8s.io/v1", "PriorityLevelConfiguration", "prioritylevelconfigurations", STATUS | GENERATION),
    kind("networking.k8s.io/v1", "IPAddress", "ipaddresses", 0),
    kind("networking.k8s.io/v1", "Ingress", "ingresses", WORKLOAD),
    kind("networking.k8s.io/v1", "IngressClass", "ingressclasses", GENERATION),
    kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", NAMESPACED | GENERATION),
    kind("networking.k8s.io/v1", "ServiceCIDR", "servicecidrs", STATUS),
    kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", ANY_FINALIZER),
    kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", WORKLOAD | ANY_FINALIZER),
    kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", 0),
    kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", 0),
    kind("rbac.authorization.k8s.io/v1", "Role", "roles", NAMESPACED),
    kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings", NAMESPACED),
    kind("resource.k8s.io/v1", "DeviceClass", "deviceclasses", GENERATION),
    kind("resource.k8s.io/v1", "ResourceClaim", "resourceclaims", NAMESPACED | STATUS),
    kind("resource.k8s.io/v1", "ResourceClaimTemplate", "resourceclaimtemplates", NAMESPACED),
    kind("resource.k8s.io/v1", "ResourceSlice", "resourceslices", GENERATION),
    kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", GENERATION),
    kind("storage.k8s.io/v1", "CSIDriver", "csidrivers", 0),
    kind("storage.k8s.io/v1", "CSINode", "csinodes", 0),
    kind("storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities", NAMESPACED),
    kind("storage.k8s.io/v1", "StorageClass", "storageclasses", 0),
    kind("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments", STATUS),
    kind("storage.k8s.io/v1", "VolumeAttributesClass", "volumeattributesclasses", 0),
];
