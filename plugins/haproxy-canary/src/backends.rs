//! Finds the ready pods behind a route.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU16;

use serde::Deserialize;
use windlass_sdk::{Context, IntOrString, Metadata, Query, Result, resource};

use crate::config::MAX_SERVERS;
use crate::spec::Route;

const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";
const IPV4: &str = "IPv4";
const IPV6: &str = "IPv6";

/// A route, with where its connections can go now.
pub struct Backend<'a> {
    pub service: &'a str,
    pub percent: u8,
    /// Whether its Service puts IPv6 first.
    pub ipv6: bool,
    /// In numeric order, so that the same pods always give the same config.
    pub addresses: BTreeSet<SocketAddr>,
    /// The route's port, if its Service exists, and neither that nor its pods have the port.
    pub missing_port: Option<&'a IntOrString>,
}

/// The backend of each route, or none once they pass [`MAX_SERVERS`]. Stopping there bounds the
/// memory that many routes to one large Service would take.
pub fn find_all<'a>(cx: &Context, routes: &[Route<'a>]) -> Result<Option<Vec<Backend<'a>>>> {
    let (mut backends, mut servers) = (Vec::new(), 0);
    for route in routes {
        let backend = Backend::find(cx, route)?;
        servers += backend.addresses.len();
        if servers > MAX_SERVERS {
            return Ok(None);
        }
        backends.push(backend);
    }
    Ok(Some(backends))
}

impl<'a> Backend<'a> {
    /// Without the Service, or the port on it, the backend is empty rather than an error.
    fn find(cx: &Context, route: &Route<'a>) -> Result<Self> {
        let Route { service: name, port: wanted, percent } = *route;
        let addresses = BTreeSet::new();
        let mut backend =
            Self { service: name, percent, ipv6: false, addresses, missing_port: None };
        let Some(service) = cx.get::<Service>(name)? else {
            return Ok(backend);
        };
        backend.ipv6 = service.family() == IPV6;

        let of_service = service.port(wanted);
        // The original controller read a number as the pod's port.
        let leads_to_pods = |port: &Port| match of_service {
            Some(of_service) => port.name == of_service.name,
            None => port.has_number(wanted),
        };
        let query = Query::within(cx.namespace()).label(SERVICE_NAME_LABEL, name);
        let slices = cx.find::<EndpointSlice>(&query)?;
        let mut on_pods = false;
        // One family only, so that a dual-stack pod counts once.
        for slice in slices.iter().filter(|slice| slice.address_type == service.family()) {
            if let Some(port) = tcp(&slice.ports).find(|port| leads_to_pods(port)) {
                on_pods = true;
                backend.addresses.extend(slice.ready_addresses(port));
            }
        }
        let exists = of_service.is_some() || on_pods || service.may_target(wanted, &slices);
        backend.missing_port = (!exists).then_some(wanted);
        Ok(backend)
    }

    pub fn is_unavailable(&self) -> bool {
        self.percent > 0 && self.addresses.is_empty()
    }

    pub fn lacks_port(&self) -> bool {
        self.percent > 0 && self.missing_port.is_some()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Service {
    metadata: Metadata,
    spec: ServiceSpec,
}
resource!(Service, "v1", "Service", "services");

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServiceSpec {
    ports: Vec<Port>,
    ip_families: Vec<String>,
}

impl Service {
    fn family(&self) -> &str {
        self.spec.ip_families.first().map_or(IPV4, String::as_str)
    }

    fn port(&self, wanted: &IntOrString) -> Option<&Port> {
        tcp(&self.spec.ports).find(|port| match wanted {
            IntOrString::Int(_) => port.has_number(wanted),
            IntOrString::String(name) => port.name == *name,
        })
    }

    /// Whether `wanted` is, or may turn out to be, the number of a target port.
    fn may_target(&self, wanted: &IntOrString, slices: &[EndpointSlice]) -> bool {
        let IntOrString::Int(wanted) = wanted else {
            return false;
        };
        tcp(&self.spec.ports).any(|port| match &port.target_port {
            Some(IntOrString::Int(number)) => number == wanted,
            // Only pods can say which number a name has.
            Some(IntOrString::String(_)) => slices.iter().all(|slice| slice.ports.is_empty()),
            None => false,
        })
    }
}

/// Of a Service or of a slice. The name is what ties the two together.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    name: String,
    port: Option<i64>,
    protocol: Option<String>,
    target_port: Option<IntOrString>,
}

fn tcp(ports: &[Port]) -> impl Iterator<Item = &Port> {
    ports.iter().filter(|port| port.protocol.as_ref().is_none_or(|protocol| protocol == "TCP"))
}

impl Port {
    fn has_number(&self, wanted: &IntOrString) -> bool {
        matches!(wanted, IntOrString::Int(number) if self.port == Some(*number))
    }

    fn number(&self) -> Option<NonZeroU16> {
        NonZeroU16::new(self.port?.try_into().ok()?)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EndpointSlice {
    metadata: Metadata,
    address_type: String,
    ports: Vec<Port>,
    endpoints: Vec<Endpoint>,
}
resource!(EndpointSlice, "discovery.k8s.io/v1", "EndpointSlice", "endpointslices");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Endpoint {
    addresses: Vec<String>,
    conditions: EndpointConditions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EndpointConditions {
    ready: Option<bool>,
}

impl EndpointSlice {
    fn ready_addresses(&self, port: &Port) -> Vec<SocketAddr> {
        let Some(port) = port.number() else {
            return Vec::new();
        };
        self.endpoints
            .iter()
            .filter(|endpoint| endpoint.conditions.ready != Some(false))
            .filter_map(|endpoint| self.parse(endpoint.addresses.first()?))
            .map(|ip| SocketAddr::new(ip, port.get()))
            .collect()
    }

    fn parse(&self, address: &str) -> Option<IpAddr> {
        match self.address_type.as_str() {
            IPV4 => address.parse().ok().map(IpAddr::V4),
            IPV6 => address.parse().ok().map(IpAddr::V6),
            _ => None,
        }
    }
}
