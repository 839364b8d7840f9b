//! The Cpod kind. Whatever its schema leaves open is read as a [`Value`], so that an odd spec is
//! reported rather than unreadable, and its Cpod can still be deleted.

use serde::{Deserialize, Serialize};
use windlass_sdk::{Metadata, Value, resource};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Cpod {
    pub metadata: Metadata,
    pub spec: CpodSpec,
    pub status: Status,
}
resource!(Cpod, "cloud.k8s.io/v1alpha1", "Cpod", "cpods");

impl Cpod {
    pub fn is_for_another_provider(&self) -> bool {
        self.metadata.annotation("cloud-provider").is_some_and(|provider| provider != "oci")
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CpodSpec {
    pub ssh_keys: Vec<String>,
    pub containers: Vec<ContainerSpec>,
    pub init_containers: Value,
    pub volumes: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerSpec {
    pub name: String,
    pub image: String,
    pub ports: Vec<PortSpec>,
    pub resources: Resources,
    pub command: Value,
    pub args: Value,
    pub env: Value,
    pub working_dir: Value,
    pub env_from: Value,
    pub volume_mounts: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PortSpec {
    pub container_port: i64,
    pub host_port: i64,
    pub protocol: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub limits: Limits,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub cpu: Value,
    pub memory: Value,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Status {
    pub state: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Untyped, so that other controllers' entries are passed on whole.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Value>,
    /// The capital is the original controller's.
    #[serde(rename = "PodStatus", skip_serializing_if = "Value::is_null")]
    pub pod: Value,
}
