//! Fills the open slots of a claim with new virtual machines, all from the first configuration
//! that has room for them. A request that finds none tries a few times and then expires.

mod attempts;
mod capacity;
mod kinds;
mod machine;
mod placement;
mod slots;

use std::time::Duration;

use serde::Deserialize;
use windlass_sdk::Access::{Create, Delete, Read, Status};
use windlass_sdk::Severity::Warning;
use windlass_sdk::{Context, KindUse, Manifest, Plugin, Result, Serialization, StringMap, export};

use attempts::Attempt;
use kinds::TEMPLATE_INDEX;
use kinds::{BindRequest, Claim, Configuration, Environment, Machine, RequestStatus, Template};
use slots::Slots;

/// The plugin. It has no settings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {}

impl Plugin for Binding {
    type Primary = BindRequest;

    fn manifest(&self) -> Result<Manifest> {
        let machines = KindUse::of::<Machine>(&[Create, Delete]);
        Ok(Manifest::new("binding", env!("CARGO_PKG_VERSION"))
            .primary_with(KindUse::of::<BindRequest>(&[Status]).without_status_subresource())
            .uses::<Claim>(&[Read])
            .uses::<Configuration>(&[Read])
            .uses::<Environment>(&[Read])
            .uses::<Template>(&[Read])
            .uses_with(machines.index(TEMPLATE_INDEX, &["spec.vm_template_id"]))
            // Otherwise two requests could both see the last free place.
            .serialize(Serialization::Namespace)
            .resync(Duration::from_secs(30 * 60)))
    }

    fn reconcile(&self, cx: &Context, request: BindRequest) -> Result {
        if request.status.fulfilled || request.status.expired {
            return Ok(());
        }
        let claim = cx.get::<Claim>(&request.spec.vm_claim)?;
        let own = cx.owned::<Machine>()?;
        let bound = match &claim {
            Some(claim) if claim.wants_machines() => bind(cx, &request, claim, &own)?,
            _ => None,
        };
        match bound {
            Some(bound) => fulfil(cx, &request, &own, bound),
            None => wait_or_expire(cx, &request, claim.as_ref(), &own),
        }
        Ok(())
    }
}

export!(Binding);

/// A machine for every slot of a claim.
struct Bound {
    configuration_id: String,
    machines: StringMap,
}

/// Creates the machines that the claim still lacks, if there is room for them all.
fn bind(
    cx: &Context,
    request: &BindRequest,
    claim: &Claim,
    own: &[Machine],
) -> Result<Option<Bound>> {
    let slots = Slots::of(request, claim, own);
    if slots.covering().any(|machine| machine.metadata.is_terminating()) {
        return Ok(None);
    }
    let mut machines = slots.machine_names();
    if slots.missing.is_empty() {
        let first = slots.covering().next();
        let configuration_id = first.map_or("", Machine::configuration_id).into();
        return Ok(Some(Bound { configuration_id, machines }));
    }
    let Some(placement) = placement::choose(cx, request, claim, &slots)? else {
        return Ok(None);
    };
    for (slot, machine) in slots.missing.iter().zip(&placement.machines) {
        cx.create(machine);
        machines.insert(slot.name.into(), machine.metadata.name.clone());
    }
    Ok(Some(Bound { configuration_id: placement.configuration_id, machines }))
}

fn fulfil(cx: &Context, request: &BindRequest, own: &[Machine], bound: Bound) {
    delete_unless(cx, own, |name| bound.machines.values().any(|used| used == name));
    cx.set_status(&RequestStatus {
        fulfilled: true,
        dynamic_bind_configuration_id: bound.configuration_id,
        virtual_machines_id: bound.machines,
        ..request.status.after_one_more_attempt()
    });
}

fn wait_or_expire(cx: &Context, request: &BindRequest, claim: Option<&Claim>, own: &[Machine]) {
    let status = request.status.after_one_more_attempt();
    match Attempt::at(cx.now(), request) {
        Attempt::Early { due_in } => cx.requeue_after(due_in),
        Attempt::Counted { next_in } => {
            cx.set_status(&status);
            cx.requeue_after(next_in);
        }
        Attempt::Last => {
            delete_unless(cx, own, |name| claim.is_some_and(|claim| claim.holds(name)));
            cx.set_status(&RequestStatus { expired: true, ..status });
            // The status has no field for a reason.
            let cause = match claim {
                None => "spec.vm_claim names no VirtualMachineClaim",
                Some(claim) if !claim.wants_machines() => "the claim is tainted or being deleted",
                Some(_) => "no DynamicBindConfiguration could supply every open slot",
            };
            cx.event(Warning, "Expired", cause);
        }
    }
}

fn delete_unless(cx: &Context, machines: &[Machine], in_use: impl Fn(&str) -> bool) {
    for machine in machines {
        if !machine.metadata.is_terminating() && !in_use(&machine.metadata.name) {
            cx.delete(machine);
        }
    }
}
