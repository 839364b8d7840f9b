//! A Cpod's Instance: what to ask for, how far it has come, and whether it still fits the spec.

use base64::prelude::{BASE64_STANDARD, Engine};
use windlass_sdk::Metadata;

use crate::cloud::{BootData, Instance, InstanceSpec};
use crate::cpod::Cpod;
use crate::spec::{self, Workload};
use crate::status::Progress;
use crate::{boot_script, shapes};

/// A finalizer here would stop the controller of Instances from taking its own.
pub fn instance(
    cpod: &Cpod,
    workload: &Workload,
    domain: &str,
    image: &str,
    shape: &str,
) -> Instance {
    let Metadata { name, namespace, .. } = &cpod.metadata;
    Instance {
        metadata: Metadata::new(namespace, name).with_label("cpod", name),
        spec: InstanceSpec {
            compartment_ref: namespace.clone(),
            subnet_ref: workload.subnet.into(),
            availability_domain: domain.into(),
            image: image.into(),
            shape: shape.into(),
            metadata: boot_data(workload),
        },
        ..Instance::default()
    }
}

fn boot_data(workload: &Workload) -> BootData {
    BootData {
        user_data: BASE64_STANDARD.encode(boot_script::render(&workload.containers)),
        ssh_authorized_keys: workload.ssh_keys.join("\n"),
    }
}

pub fn has_drifted(cpod: &Cpod, instance: &Instance) -> bool {
    let Ok(workload) = spec::validate(cpod) else {
        return true;
    };
    instance.spec.subnet_ref != workload.subnet
        || instance.spec.metadata != boot_data(&workload)
        || shapes::is_too_small(&instance.spec.shape, workload.demand)
}

pub fn progress(instance: &Instance) -> Progress {
    let Instance { metadata, status, .. } = instance;
    if metadata.is_terminating() {
        return Progress::WaitingForInstance;
    }
    if status.state == "Error" {
        return Progress::InstanceError(status.message.clone());
    }
    if status.state != "Processed" || !status.resource.exists_as("RUNNING") {
        return Progress::WaitingForInstance;
    }
    match status.primary_vnic.address() {
        Some(ip) => Progress::Running { ip: ip.clone() },
        None => Progress::WaitingForAddress,
    }
}
