//! The kinds that another controller turns into cloud resources.

use serde::{Deserialize, Serialize};
use windlass_sdk::{Metadata, StringMap, Value, resource};

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Instance {
    pub metadata: Metadata,
    pub spec: InstanceSpec,
    #[serde(skip_serializing)]
    pub status: InstanceStatus,
}
resource!(Instance, "ocicore.oracle.com/v1alpha1", "Instance", "instances");

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InstanceSpec {
    pub compartment_ref: String,
    pub subnet_ref: String,
    pub availability_domain: String,
    pub image: String,
    pub shape: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub shape_config: Value,
    pub metadata: BootData,
}

#[derive(Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct BootData {
    /// The boot script, in base64.
    pub user_data: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub ssh_authorized_keys: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InstanceStatus {
    pub state: String,
    pub message: String,
    pub resource: CloudResource,
    pub primary_vnic: NetworkCard,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CloudResource {
    id: String,
    lifecycle_state: String,
    availability_domain: String,
}

impl CloudResource {
    pub fn exists_as(&self, lifecycle_state: &str) -> bool {
        !self.id.is_empty() && self.lifecycle_state == lifecycle_state
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkCard {
    public_ip: String,
    private_ip: String,
}

impl NetworkCard {
    pub fn address(&self) -> Option<&String> {
        [&self.public_ip, &self.private_ip].into_iter().find(|ip| !ip.is_empty())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Subnet {
    metadata: Metadata,
    status: SubnetStatus,
}
resource!(Subnet, "ocicore.oracle.com/v1alpha1", "Subnet", "subnets");

#[derive(Default, Deserialize)]
#[serde(default)]
struct SubnetStatus {
    resource: CloudResource,
}

impl Subnet {
    /// Where the subnet is, once machines can attach to it.
    pub fn availability_domain(&self) -> Option<&str> {
        let subnet = &self.status.resource;
        let usable = subnet.exists_as("AVAILABLE") && !subnet.availability_domain.is_empty();
        usable.then_some(&subnet.availability_domain)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Compartment {
    metadata: Metadata,
    pub status: Offer,
}
resource!(Compartment, "ociidentity.oracle.com/v1alpha1", "Compartment", "compartments");

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Offer {
    /// Identifiers, by name.
    pub images: StringMap,
    pub shapes: Vec<String>,
}

impl Offer {
    /// Names end in their release date, so the last in order is the newest.
    pub fn newest_image(&self, part: &str) -> Option<&str> {
        self.images.keys().map(String::as_str).rfind(|name| name.to_lowercase().contains(part))
    }
}
