//! Chooses the configuration that supplies a claim's missing machines.

use std::collections::BTreeSet;

use windlass_sdk::{Context, Query, Result, Severity};

use crate::capacity::has_room;
use crate::kinds::{BindRequest, Claim, Configuration, Environment, Machine};
use crate::kinds::{RESTRICTED_LABEL, RESTRICTED_VALUE_LABEL};
use crate::machine::{NewMachine, Order};
use crate::slots::Slots;

pub struct Placement {
    pub configuration_id: String,
    /// One for each missing slot, in the same order.
    pub machines: Vec<NewMachine>,
}

/// The first candidate, by name, that can make all the missing machines.
pub fn choose(
    cx: &Context,
    request: &BindRequest,
    claim: &Claim,
    slots: &Slots,
) -> Result<Option<Placement>> {
    for configuration in &candidates(cx, claim, slots)? {
        let environment = cx.get::<Environment>(&configuration.spec.environment)?;
        let Some(environment) = &environment.filter(|found| found.spec.burst_capable) else {
            continue;
        };
        let order = Order { request, claim, configuration, environment };
        let machines: Vec<_> = slots.missing.iter().map(|slot| order.machine_for(slot)).collect();
        if let Some(flaw) = machines.iter().find_map(NewMachine::flaw) {
            let name = &configuration.metadata.name;
            let note = format!("DynamicBindConfiguration {name} is skipped: {flaw}");
            cx.event(Severity::Warning, "InvalidConfiguration", note);
            continue;
        }
        if has_room(cx, environment, configuration, &slots.missing)?
            && names_are_free(cx, &machines)?
        {
            return Ok(Some(Placement { configuration_id: configuration.id().into(), machines }));
        }
    }
    Ok(None)
}

fn candidates(cx: &Context, claim: &Claim, slots: &Slots) -> Result<Vec<Configuration>> {
    let all = Query::within(cx.namespace());
    let mut candidates = cx.find::<Configuration>(&match claim.reservation() {
        Some(value) => all.label(RESTRICTED_LABEL, "true").label(RESTRICTED_VALUE_LABEL, value),
        None => all.label(RESTRICTED_LABEL, "false"),
    })?;
    // Machines are labelled from the spec, so it must say what the labels say.
    candidates.retain(|candidate| candidate.reservation() == claim.reservation());
    // A half-made set stays where it was begun.
    candidates
        .retain(|candidate| slots.covering().all(|vm| vm.configuration_id() == candidate.id()));
    Ok(candidates)
}

fn names_are_free(cx: &Context, machines: &[NewMachine]) -> Result<bool> {
    let mut seen = BTreeSet::new();
    for machine in machines {
        let name = &machine.metadata.name;
        if !seen.insert(name) || cx.get::<Machine>(name)?.is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}
