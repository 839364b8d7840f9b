//! Runs a Cpod's containers on a cloud machine of their own, and reports the machine's progress
//! in the form of a pod's status.

mod boot_script;
mod cloud;
mod cpod;
mod machine;
mod process;
mod quantity;
mod shapes;
mod spec;
mod status;

use serde::Deserialize;
use windlass_sdk::Access::{Own, Read, Status};
use windlass_sdk::{Claim, Context, Error, Manifest, Plugin, Result, WriteFailure, export};

use cloud::{Compartment, Instance, Subnet};
use cpod::Cpod;
use shapes::Shape;
use status::{Progress, Report};

const FINALIZER: &str = "cloud.k8s.io";

/// The plugin and its settings.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct CpodStatus {
    /// Part of the machine image's name, in lower case.
    image_match: String,
    /// The shapes to choose from, in order of preference.
    shapes: Vec<Shape>,
}

impl Default for CpodStatus {
    fn default() -> Self {
        Self { image_match: "oracle-linux-7.5-2018.05.09-1".into(), shapes: shapes::defaults() }
    }
}

impl Plugin for CpodStatus {
    type Primary = Cpod;

    fn manifest(&self) -> Result<Manifest> {
        if self.image_match != self.image_match.to_lowercase() {
            return Err(Error::permanent(
                "imageMatch must be in lower case, or it matches no image",
            ));
        }
        shapes::check(&self.shapes).map_err(Error::permanent)?;
        Ok(Manifest::new("cpod-status", env!("CARGO_PKG_VERSION"))
            .primary::<Cpod>(&[Status])
            .uses::<Instance>(&[Read, Own])
            .uses::<Subnet>(&[Read])
            .uses::<Compartment>(&[Read])
            .finalizer(FINALIZER))
    }

    fn reconcile(&self, cx: &Context, cpod: Cpod) -> Result {
        // Before the provider is looked at, so that changing it cannot strand the finalizer.
        if cpod.metadata.is_terminating() {
            return clean_up(cx, &cpod);
        }
        if cpod.is_for_another_provider() {
            return Ok(());
        }
        if !cpod.metadata.has_finalizer(FINALIZER) {
            cx.set_finalizer(true);
            return Ok(());
        }
        let name = &cpod.metadata.name;
        match cx.claim::<Instance>(name)? {
            Claim::Free => Report::of(self.create_instance(cx, &cpod)?).set(cx, &cpod),
            Claim::Owned(instance) => {
                // A live machine never takes a new script, shape or image, so none is sent.
                let drifted = machine::has_drifted(&cpod, &instance, &self.shapes);
                let progress = machine::progress(&instance);
                Report { progress, instance: Some(&instance), drifted }.set(cx, &cpod);
            }
            Claim::Adoptable(_) | Claim::Foreign(_) => {
                let message = format!("Instance {name} exists and is not this Cpod's");
                Report::of(Progress::NameConflict(message)).set(cx, &cpod);
            }
        }
        Ok(())
    }

    fn report_failure(&self, cx: &Context, cpod: Cpod, failures: &[WriteFailure]) -> Result {
        if let Some(failure) = failures.first() {
            status::set_error(cx, cpod, &failure.message);
        }
        Ok(())
    }
}

export!(CpodStatus);

impl CpodStatus {
    /// Applies the Instance, or says what stands in the way.
    fn create_instance(&self, cx: &Context, cpod: &Cpod) -> Result<Progress> {
        let workload = match spec::validate(cpod) {
            Ok(workload) => workload,
            Err(flaw) => return Ok(Progress::InvalidSpec(flaw)),
        };
        let namespace = cx.namespace();
        let offer = cx.get::<Compartment>(namespace)?.unwrap_or_default().status;
        if offer.images.is_empty() || offer.shapes.is_empty() {
            return Ok(Progress::WaitingForCompartment);
        }
        let Some(image) = offer.newest_image(&self.image_match) else {
            let wanted = &self.image_match;
            return Ok(Progress::NoImage(format!(
                "Compartment {namespace} has no image for the setting imageMatch, {wanted:?}"
            )));
        };
        let Some(size) = shapes::choose(&self.shapes, &offer.shapes, workload.demand) else {
            let demand = workload.demand;
            return Ok(Progress::NoShape(format!(
                "Compartment {namespace} has no shape for the containers' resources.limits, {demand}"
            )));
        };
        let subnet = cx.get::<Subnet>(workload.subnet)?.unwrap_or_default();
        let Some(domain) = subnet.availability_domain() else {
            return Ok(Progress::WaitingForSubnet);
        };
        cx.apply(&machine::instance(cpod, workload, domain, image, size));
        Ok(Progress::WaitingForInstance)
    }
}

/// Holds the Cpod until its Instance is gone.
fn clean_up(cx: &Context, cpod: &Cpod) -> Result {
    let Claim::Owned(instance) = cx.claim::<Instance>(&cpod.metadata.name)? else {
        cx.set_finalizer(false);
        return Ok(());
    };
    if !instance.metadata.is_terminating() {
        cx.delete(&instance);
    }
    Report { instance: Some(&instance), ..Report::of(Progress::Deleting) }.set(cx, cpod);
    Ok(())
}
