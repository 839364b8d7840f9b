//! Checks a Kanary's spec. Only names that pass here reach the proxy's config.

use windlass_sdk::IntOrString;
use windlass_sdk::validate::{MAX_LABEL_LENGTH, is_service_name};

use crate::kanary::{BackendSpec, Kanary};
use crate::proxy::PROXY_SUFFIX;
use crate::status::{Reason, Verdict};

/// The proxy's name is also a label's value.
const MAX_NAME_LENGTH: usize = MAX_LABEL_LENGTH - PROXY_SUFFIX.len();

pub struct Route<'a> {
    pub service: &'a str,
    pub port: &'a IntOrString,
    pub percent: u8,
}

pub fn validate(kanary: &Kanary) -> Result<Vec<Route<'_>>, Verdict> {
    let backends = backends(kanary).map_err(|flaw| Reason::InvalidSpec.because(flaw))?;
    let percents = percents(kanary).map_err(|flaw| Reason::ErrWeightRoutes.because(flaw))?;
    let routes = backends.into_iter().zip(percents);
    Ok(routes.map(|((service, port), percent)| Route { service, port, percent }).collect())
}

fn backends(kanary: &Kanary) -> Result<Vec<(&str, &IntOrString)>, String> {
    let Kanary { metadata, spec, .. } = kanary;
    if metadata.name.len() > MAX_NAME_LENGTH {
        return Err(format!("metadata.name must have at most {MAX_NAME_LENGTH} characters"));
    }
    if spec.routes.is_empty() {
        return Err("spec.routes must have at least one route".into());
    }
    if !is_service_name(&spec.destination) {
        return Err(not_a_service_name("spec.destination", &spec.destination));
    }
    let checked = spec.routes.iter().enumerate().map(|(index, route)| {
        backend(&route.backend, &spec.destination)
            .map_err(|flaw| format!("spec.routes[{index}].backend.{flaw}"))
    });
    checked.collect()
}

fn backend<'a>(
    backend: &'a BackendSpec,
    destination: &str,
) -> Result<(&'a str, &'a IntOrString), String> {
    let service = backend.service();
    if !is_service_name(service) {
        return Err(not_a_service_name("serviceName", service));
    }
    if service == destination {
        return Err(
            "serviceName must differ from spec.destination, or connections would loop".into()
        );
    }
    match backend.port() {
        Some(port @ IntOrString::Int(1..=65_535)) => Ok((service, port)),
        Some(port @ IntOrString::String(name)) if !name.is_empty() => Ok((service, port)),
        _ => Err("servicePort must be a port's name, or a number from 1 to 65535".into()),
    }
}

fn not_a_service_name(field: &str, text: &str) -> String {
    format!(
        "{field} must be a Service's name (up to 63 of a-z, 0-9 and -, a letter first), not {text:?}"
    )
}

fn percents(kanary: &Kanary) -> Result<Vec<u8>, String> {
    let mut percents = Vec::new();
    for (index, route) in kanary.spec.routes.iter().enumerate() {
        match u8::try_from(route.weight) {
            Ok(percent @ 0..=100) => percents.push(percent),
            _ => return Err(format!("spec.routes[{index}].weight must be from 0 to 100")),
        }
    }
    match percents.iter().copied().map(u64::from).sum() {
        100_u64 => Ok(percents),
        sum => Err(format!("the weights in spec.routes must add up to 100, not {sum}")),
    }
}
