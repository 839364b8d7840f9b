//! A Cpod's Instance: what to ask for, how far it has come, and whether it still fits the spec.

use windlass_sdk::Metadata;

use crate::cloud::{Instance, InstanceSpec};
use crate::cpod::Cpod;
use crate::shapes::{self, Shape, Size};
use crate::spec::{self, Workload};
use crate::status::Progress;

/// A finalizer here would stop the controller of Instances from taking its own.
pub fn instance(
    cpod: &Cpod,
    workload: Workload,
    domain: &str,
    image: &str,
    size: Size,
) -> Instance {
    let Metadata { name, namespace, .. } = &cpod.metadata;
    Instance {
        metadata: Metadata::new(namespace, name).with_label("cpod", name),
        spec: InstanceSpec {
            compartment_ref: namespace.clone(),
            subnet_ref: workload.subnet.into(),
            availability_domain: domain.into(),
            image: image.into(),
            shape: size.shape,
            shape_config: size.config,
            metadata: workload.boot_data,
        },
        ..Instance::default()
    }
}

pub fn has_drifted(cpod: &Cpod, instance: &Instance, shapes: &[Shape]) -> bool {
    let Ok(workload) = spec::validate(cpod) else {
        return true;
    };
    let InstanceSpec { subnet_ref, metadata, shape, shape_config, .. } = &instance.spec;
    subnet_ref != workload.subnet
        || *metadata != workload.boot_data
        || shapes::falls_short(shapes, shape, shape_config, workload.demand)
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
