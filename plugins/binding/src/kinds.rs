//! The fields of HobbyFarm's kinds that the plugin reads. Absent and null both mean empty.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use windlass_sdk::{Metadata, StringMap, resource};

pub const API_VERSION: &str = "hobbyfarm.io/v1";

// A machine counts against an environment and a configuration by these labels.
pub const DYNAMIC_LABEL: &str = "dynamic";
pub const ENVIRONMENT_LABEL: &str = "environment";
pub const CONFIGURATION_LABEL: &str = "dynamicbindconfiguration";
pub const TEMPLATE_LABEL: &str = "template";

/// Files a machine under the name or id of its template.
pub const TEMPLATE_INDEX: &str = "template";

// A reservation, on configurations and on their machines.
pub const RESTRICTED_LABEL: &str = "restrictedbind";
pub const RESTRICTED_VALUE_LABEL: &str = "restrictedbindvalue";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct BindRequest {
    pub metadata: Metadata,
    pub spec: RequestSpec,
    pub status: RequestStatus,
}
resource!(BindRequest, API_VERSION, "DynamicBindRequest", "dynamicbindrequests");

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RequestSpec {
    pub vm_claim: String,
    pub attempts: i64,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct RequestStatus {
    pub current_attempts: i64,
    pub fulfilled: bool,
    pub expired: bool,
    pub dynamic_bind_configuration_id: String,
    pub virtual_machines_id: StringMap,
}

impl RequestStatus {
    pub fn attempts_made(&self) -> i64 {
        self.current_attempts.max(0)
    }

    /// The status of a request that is still waiting.
    pub fn after_one_more_attempt(&self) -> Self {
        Self { current_attempts: self.attempts_made().saturating_add(1), ..Self::default() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub metadata: Metadata,
    pub spec: ClaimSpec,
    pub status: ClaimStatus,
}
resource!(Claim, API_VERSION, "VirtualMachineClaim", "virtualmachineclaims");

impl Claim {
    pub fn wants_machines(&self) -> bool {
        !self.metadata.is_terminating() && !self.status.tainted
    }

    pub fn holds(&self, machine: &str) -> bool {
        self.spec.vm.values().any(|slot| slot.vm_id == machine)
    }

    pub fn reservation(&self) -> Option<&str> {
        self.spec.restricted_bind.then_some(&self.spec.restricted_bind_value)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClaimSpec {
    pub user: String,
    pub restricted_bind: bool,
    pub restricted_bind_value: String,
    pub vm: BTreeMap<String, Slot>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Slot {
    pub template: String,
    pub vm_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClaimStatus {
    pub tainted: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Configuration {
    pub metadata: Metadata,
    pub spec: ConfigurationSpec,
}
resource!(Configuration, API_VERSION, "DynamicBindConfiguration", "dynamicbindconfigurations");

impl Configuration {
    pub fn id(&self) -> &str {
        if self.spec.id.is_empty() { &self.metadata.name } else { &self.spec.id }
    }

    pub fn reservation(&self) -> Option<&str> {
        self.spec.restricted_bind.then_some(&self.spec.restricted_bind_value)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ConfigurationSpec {
    pub id: String,
    pub environment: String,
    pub base_name: String,
    pub restricted_bind: bool,
    pub restricted_bind_value: String,
    pub burst_count_capacity: BTreeMap<String, i64>,
    pub burst_capacity: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Environment {
    pub metadata: Metadata,
    pub spec: EnvironmentSpec,
}
resource!(Environment, API_VERSION, "Environment", "environments");

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct EnvironmentSpec {
    pub burst_capable: bool,
    pub capacity_mode: String,
    pub burst_count_capacity: BTreeMap<String, i64>,
    pub burst_capacity: Resources,
    pub ws_endpoint: String,
    pub template_mapping: BTreeMap<String, StringMap>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: Metadata,
    pub spec: TemplateSpec,
}
resource!(Template, API_VERSION, "VirtualMachineTemplate", "virtualmachinetemplates");

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TemplateSpec {
    pub id: String,
    pub resources: Resources,
}

/// Cores, megabytes and gigabytes.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub cpu: i64,
    pub memory: i64,
    pub storage: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub metadata: Metadata,
}
resource!(Machine, API_VERSION, "VirtualMachine", "virtualmachines");

impl Machine {
    pub fn configuration_id(&self) -> &str {
        self.metadata.label(CONFIGURATION_LABEL).unwrap_or_default()
    }
}
