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
        let service = cx.get::<Service>(route.service)?.unwrap_or_default();
        let mut addresses = BTreeSet::new();
        if let Some(port) = service.port(route.port) {
            let slices = Query::within(cx.namespace()).label(SERVICE_NAME_LABEL, route.service);
            for slice in cx.find::<EndpointSlice>(&slices)? {
                // One family only, so that a dual-stack pod counts once.
                if slice.address_type == service.family() {
                    addresses.extend(slice.ready_addresses(&port.name));
                }
            }
        }
        let ipv6 = service.family() == IPV6;
        Ok(Self { service: route.service, percent: route.percent, ipv6, addresses })
    }

    pub fn is_unavailable(&self) -> bool {
        self.percent > 0 && self.addresses.is_empty()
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
        self.spec.ports.iter().filter(|port| port.is_tcp()).find(|port| match wanted {
            IntOrString::Int(number) => port.port == Some(*number),
            IntOrString::String(name) => port.name == *name,
        })
    }
}

/// Of a Service or of a slice. The name is what ties the two together.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Port {
    name: String,
    port: Option<i64>,
    protocol: Option<String>,
}

impl Port {
    fn is_tcp(&self) -> bool {
        self.protocol.as_ref().is_none_or(|protocol| protocol == "TCP")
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
    fn ready_addresses(&self, port_name: &str) -> Vec<SocketAddr> {
        let port = self.ports.iter().find(|port| port.is_tcp() && port.name == port_name);
        let Some(port) = port.and_then(Port::number) else {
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
