//! The VirtualMachine that is created for a slot.

use serde::Serialize;
use windlass_sdk::validate::{is_dns_subdomain, is_label_value};
use windlass_sdk::{Metadata, OwnerReference, Value, json, resource};

use crate::kinds::{API_VERSION, BindRequest, Claim, Configuration, Environment};
use crate::kinds::{CONFIGURATION_LABEL, DYNAMIC_LABEL, ENVIRONMENT_LABEL, TEMPLATE_LABEL};
use crate::kinds::{RESTRICTED_LABEL, RESTRICTED_VALUE_LABEL};
use crate::slots::MissingSlot;

const PROVISIONER: &str = "hobbyfarm.io/provisioner";
const SCHEDULED_EVENT: &str = "hobbyfarm.io/scheduledevent";

/// The kind has no status subresource, so a machine is created with its status.
#[derive(Serialize)]
pub struct NewMachine {
    pub metadata: Metadata,
    spec: Value,
    status: Value,
}
resource!(NewMachine, API_VERSION, "VirtualMachine", "virtualmachines");

impl NewMachine {
    /// Why the API server would refuse it.
    pub fn flaw(&self) -> Option<String> {
        let Metadata { name, labels, .. } = &self.metadata;
        if !is_dns_subdomain(name) {
            return Some(format!("spec.base_name gives the invalid machine name {name:?}"));
        }
        let (key, value) = labels.iter().find(|(_, value)| !is_label_value(value))?;
        Some(format!("{} must be a valid label value, not {value:?}", source_of(key)))
    }
}

/// The field that a label's value is taken from, of those that the API server has not checked.
fn source_of(label: &str) -> &'static str {
    match label {
        CONFIGURATION_LABEL => "spec.id (or else its name)",
        RESTRICTED_VALUE_LABEL => "spec.restricted_bind_value",
        ENVIRONMENT_LABEL => "spec.environment",
        PROVISIONER => "its Environment's annotation hobbyfarm.io/provisioner",
        _ => "each template in the claim's spec.vm",
    }
}

/// Who asks for machines, and where they would run.
pub struct Order<'a> {
    pub request: &'a BindRequest,
    pub claim: &'a Claim,
    pub configuration: &'a Configuration,
    pub environment: &'a Environment,
}

impl Order<'_> {
    pub fn machine_for(&self, slot: &MissingSlot) -> NewMachine {
        let Self { request, claim, configuration, environment } = self;
        let name = format!("{}{}", configuration.spec.base_name, slot.suffix);
        let mapping = environment.spec.template_mapping.get(slot.template);
        let ssh_username = mapping.and_then(|mapping| mapping.get("ssh_username"));
        NewMachine {
            spec: json!({
                "id": name,
                "vm_template_id": slot.template,
                "vm_claim_id": request.spec.vm_claim,
                "user": claim.spec.user,
                "ssh_username": ssh_username.map_or("", String::as_str),
                "keypair_name": "",
                "vm_set_id": "",
                "provision": environment.metadata.annotation(PROVISIONER).is_none(),
            }),
            status: json!({
                "status": "readyforprovisioning",
                "allocated": true,
                "tainted": false,
                "environment_id": environment.metadata.name,
                "ws_endpoint": environment.spec.ws_endpoint,
                "public_ip": "",
                "private_ip": "",
                "hostname": "",
            }),
            metadata: self.metadata(name, slot.template),
        }
    }

    fn metadata(&self, name: String, template: &str) -> Metadata {
        let Self { request, configuration, environment, .. } = *self;
        let mut metadata = Metadata::new(&request.metadata.namespace, name)
            .with_label(DYNAMIC_LABEL, "true")
            .with_label("bound", "true")
            .with_label("ready", "false")
            .with_label(CONFIGURATION_LABEL, configuration.id())
            .with_label(ENVIRONMENT_LABEL, &environment.metadata.name)
            .with_label(TEMPLATE_LABEL, template)
            .with_label("hobbyfarm.io/vmtemplate", template)
            .with_label(
                SCHEDULED_EVENT,
                configuration.metadata.label(SCHEDULED_EVENT).unwrap_or(""),
            )
            .with_label(RESTRICTED_LABEL, configuration.spec.restricted_bind.to_string());
        if is_label_value(&request.metadata.name) {
            metadata = metadata.with_label("dynamicbindrequest", &request.metadata.name);
        }
        if let Some(reservation) = configuration.reservation() {
            metadata = metadata.with_label(RESTRICTED_VALUE_LABEL, reservation);
        }
        if let Some(provisioner) = environment.metadata.annotation(PROVISIONER) {
            metadata = metadata.with_label(PROVISIONER, provisioner);
        }
        metadata.owner_references.push(OwnerReference::to(request));
        metadata
    }
}
