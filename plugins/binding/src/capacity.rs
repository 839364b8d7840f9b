//! Whether an environment and a configuration both have room for some more machines.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use windlass_sdk::{Context, Query, Result};

use crate::kinds::{CONFIGURATION_LABEL, DYNAMIC_LABEL, ENVIRONMENT_LABEL, TEMPLATE_LABEL};
use crate::kinds::{Configuration, Environment, Machine, Resources, TEMPLATE_INDEX, Template};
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
    let templates = sizes_of(&templates);
    let wanted = missing.iter().map(|slot| templates.get(slot.template).copied());
    let Some(wanted) = wanted.collect::<Option<Vec<_>>>() else {
        return Ok(false);
    };
    let all = usage(cx, environment);
    let in_environment = sizes_in_use(cx, &templates, &all);
    let own = all.label(CONFIGURATION_LABEL, configuration.id());
    let in_configuration = LazyCell::new(|| sizes_in_use(cx, &templates, &own));
    Ok(DIMENSIONS.into_iter().all(|dimension| {
        let want = wanted.iter().map(dimension).fold(0, i64::saturating_add);
        let fits = |limit: i64, used: &[(Resources, u32)]| {
            let used = used.iter().map(|(size, n)| dimension(size).saturating_mul((*n).into()));
            limit.saturating_sub(used.fold(0, i64::saturating_add)) >= want
        };
        // HobbyFarm writes a quota of zero where none is meant.
        let quota = dimension(&configuration.spec.burst_capacity);
        want <= 0
            || fits(dimension(&environment.spec.burst_capacity), &in_environment)
                && (quota <= 0 || fits(quota, &in_configuration))
    }))
}

/// Each size with its number of machines. They are counted, since reading them would make every
/// request cost as much as all those before it. One whose template is unknown has no size.
fn sizes_in_use(cx: &Context, templates: &Sizes, usage: &Query) -> Vec<(Resources, u32)> {
    let count = |template| cx.count_by::<Machine>(usage, TEMPLATE_INDEX, template);
    templates.iter().map(|(template, size)| (*size, count(template))).collect()
}

/// By the name or id with which a machine refers to a template.
type Sizes<'a> = BTreeMap<&'a str, Resources>;

/// A name goes before an id, and of two equal ids the first.
fn sizes_of(templates: &[Template]) -> Sizes<'_> {
    let names = templates.iter().map(|template| (&template.metadata.name, template));
    let ids = templates.iter().map(|template| (&template.spec.id, template));
    let mut sizes = Sizes::new();
    for (key, template) in names.chain(ids).filter(|(key, _)| !key.is_empty()) {
        sizes.entry(key).or_insert(template.spec.resources);
    }
    sizes
}
