//! Whether an environment and a configuration both have room for some more machines.

use std::collections::BTreeMap;

use windlass_sdk::{Context, Query, Result};

use crate::kinds::{CONFIGURATION_LABEL, DYNAMIC_LABEL, ENVIRONMENT_LABEL, TEMPLATE_LABEL};
use crate::kinds::{Configuration, Environment, Machine, Resources, Template};
use crate::slots::MissingSlot;

pub fn has_room(
    cx: &Context,
    environment: &Environment,
    configuration: &Configuration,
    missing: &[MissingSlot],
) -> Result<bool> {
    if environment.spec.capacity_mode == "raw" {
        resources_fit(cx, environment, configuration, missing)
    } else {
        Ok(counts_fit(cx, environment, configuration, missing))
    }
}

/// Every on-demand machine in the environment, whoever made it and even if it is on its way out.
fn usage(cx: &Context, environment: &Environment) -> Query {
    Query::within(cx.namespace())
        .label(DYNAMIC_LABEL, "true")
        .label(ENVIRONMENT_LABEL, &environment.metadata.name)
}

fn counts_fit(
    cx: &Context,
    environment: &Environment,
    configuration: &Configuration,
    missing: &[MissingSlot],
) -> bool {
    let mut need = BTreeMap::<&str, i64>::new();
    for slot in missing {
        *need.entry(slot.template).or_default() += 1;
    }
    need.into_iter().all(|(template, need)| {
        let fits = |limits: &BTreeMap<String, i64>, usage: &Query| {
            let limit = limits.get(template).copied().unwrap_or(0);
            limit.saturating_sub(cx.count::<Machine>(usage).into()) >= need
        };
        let in_environment = usage(cx, environment).label(TEMPLATE_LABEL, template);
        let in_configuration =
            in_environment.clone().label(CONFIGURATION_LABEL, configuration.id());
        fits(&environment.spec.burst_count_capacity, &in_environment)
            && fits(&configuration.spec.burst_count_capacity, &in_configuration)
    })
}

const DIMENSIONS: [fn(&Resources) -> i64; 3] = [|r| r.cpu, |r| r.memory, |r| r.storage];

fn resources_fit(
    cx: &Context,
    environment: &Environment,
    configuration: &Configuration,
    missing: &[MissingSlot],
) -> Result<bool> {
    let templates = cx.find::<Template>(&Query::within(cx.namespace()))?;
    let wanted = missing.iter().map(|slot| size_of(&templates, slot.template));
    let Some(wanted) = wanted.collect::<Option<Vec<_>>>() else {
        return Ok(false);
    };
    let (mut in_environment, mut in_configuration) = (Vec::new(), Vec::new());
    for machine in cx.find::<Machine>(&usage(cx, environment))? {
        let size = size_of(&templates, &machine.spec.vm_template_id).unwrap_or_default();
        in_environment.push(size);
        if machine.configuration_id() == configuration.id() {
            in_configuration.push(size);
        }
    }
    Ok(DIMENSIONS.into_iter().all(|dimension| {
        let sum = |sizes: &[Resources]| sizes.iter().map(dimension).fold(0, i64::saturating_add);
        let want = sum(&wanted);
        let fits = |limit: i64, used: &[Resources]| limit.saturating_sub(sum(used)) >= want;
        // HobbyFarm writes a quota of zero where none is meant.
        let quota = dimension(&configuration.spec.burst_capacity);
        want <= 0
            || fits(dimension(&environment.spec.burst_capacity), &in_environment)
                && (quota <= 0 || fits(quota, &in_configuration))
    }))
}

fn size_of(templates: &[Template], name_or_id: &str) -> Option<Resources> {
    let by_name = templates.iter().find(|template| template.metadata.name == name_or_id);
    let by_id = || templates.iter().find(|t| !t.spec.id.is_empty() && t.spec.id == name_or_id);
    by_name.or_else(by_id).map(|template| template.spec.resources)
}
