//! Makes the object types of `k8s-openapi` resources.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};

use crate::{Kind, Metadata, OwnerReference, Resource, Timestamp};

pub trait Scope {
    const CLUSTER: bool;
}

impl Scope for ClusterResourceScope {
    const CLUSTER: bool = true;
}

impl Scope for NamespaceResourceScope {
    const CLUSTER: bool = false;
}

impl<T: k8s_openapi::Metadata<Ty = ObjectMeta, Scope: Scope>> Resource for T {
    const KIND: Kind = Kind {
        api_version: T::API_VERSION,
        kind: <T as k8s_openapi::Resource>::KIND,
        plural: T::URL_PATH_SEGMENT,
        cluster_scoped: <T::Scope as Scope>::CLUSTER,
    };

    fn meta(&self) -> Cow<'_, Metadata> {
        Cow::Owned(convert(self.metadata().clone()))
    }
}

fn convert(meta: ObjectMeta) -> Metadata {
    let timestamp = |time: Time| Timestamp::from_millis(time.0.as_millisecond());
    let owners = meta.owner_references.into_iter().flatten().map(|owner| OwnerReference {
        api_version: owner.api_version,
        kind: owner.kind,
        name: owner.name,
        uid: owner.uid,
        controller: owner.controller,
        block_owner_deletion: owner.block_owner_deletion,
    });
    Metadata {
        name: meta.name.unwrap_or_default(),
        generate_name: meta.generate_name.unwrap_or_default(),
        namespace: meta.namespace.unwrap_or_default(),
        labels: meta.labels.unwrap_or_default(),
        annotations: meta.annotations.unwrap_or_default(),
        owner_references: owners.collect(),
        finalizers: meta.finalizers.unwrap_or_default(),
        uid: meta.uid.unwrap_or_default(),
        generation: meta.generation.unwrap_or_default(),
        creation_timestamp: meta.creation_timestamp.map(timestamp),
        deletion_timestamp: meta.deletion_timestamp.map(timestamp),
    }
}
