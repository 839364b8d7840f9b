//! Checks a Cpod's spec. Whatever the machine could not honour is refused, never dropped.
//!
//! A flaw is a sentence that starts with the field's name, to which each caller adds its path.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use windlass_sdk::Value;
use windlass_sdk::validate::is_dns_label;

use crate::boot_script;
use crate::cloud::BootData;
use crate::cpod::{ContainerSpec, Cpod, PortSpec};
use crate::process::{MAX_METADATA_BYTES, Process};
use crate::quantity::{self, Unit};
use crate::shapes::Demand;

const SUBNET_ANNOTATION: &str = "oci.oracle.com.subnet";
const MAX_IMAGE_LENGTH: usize = 255;
const FIRST_HOST_PORT: u16 = 80;
const DNS_LABEL: &str = "up to 63 of a-z, 0-9 and -, with no - at either end";

/// A valid spec, with its defaults filled in.
pub struct Workload<'a> {
    pub subnet: &'a str,
    pub boot_data: BootData,
    pub demand: Demand,
}

pub struct Container<'a> {
    pub name: &'a str,
    pub image: &'a str,
    pub ports: Vec<Port>,
    pub process: Process,
}

pub struct Port {
    pub host: u16,
    pub container: u16,
    /// As Docker spells it.
    pub protocol: &'static str,
}

pub fn validate(cpod: &Cpod) -> Result<Workload<'_>, String> {
    let Cpod { metadata, spec, .. } = cpod;
    if !is_dns_label(&metadata.name) {
        return Err(format!("metadata.name must be {DNS_LABEL}"));
    }
    let Some(subnet) = metadata.annotation(SUBNET_ANNOTATION).filter(|name| !name.is_empty())
    else {
        return Err(format!("the annotation {SUBNET_ANNOTATION} must name a Subnet"));
    };
    if spec.containers.is_empty() {
        return Err("spec.containers must have at least one container".into());
    }
    if let Some(index) = spec.ssh_keys.iter().position(|key| key.contains(char::is_control)) {
        return Err(format!("spec.sshKeys[{index}] must be one line, with no control character"));
    }
    unsupported([("spec.initContainers", &spec.init_containers), ("spec.volumes", &spec.volumes)])?;

    let mut taken = Taken::default();
    let (mut containers, mut demand) = (Vec::new(), Demand::default());
    for (index, spec) in spec.containers.iter().enumerate() {
        let at = |flaw| format!("spec.containers[{index}].{flaw}");
        containers.push(container(spec, &mut taken).map_err(at)?);
        demand = demand.plus(limits(spec).map_err(at)?);
    }
    let boot_data = BootData {
        user_data: BASE64_STANDARD.encode(boot_script::render(&containers)),
        ssh_authorized_keys: spec.ssh_keys.join("\n"),
    };
    let bytes = boot_data.user_data.len() + boot_data.ssh_authorized_keys.len();
    if bytes > MAX_METADATA_BYTES {
        return Err(format!(
            "spec.containers and spec.sshKeys take {bytes} bytes of a machine's metadata, \
             which holds {MAX_METADATA_BYTES}; shorten them"
        ));
    }
    Ok(Workload { subnet, boot_data, demand })
}

/// What the containers so far have of the machine.
#[derive(Default)]
struct Taken<'a> {
    names: BTreeSet<&'a str>,
    host_ports: BTreeSet<(u16, &'static str)>,
    script_bytes: usize,
}

fn container<'a>(spec: &'a ContainerSpec, taken: &mut Taken<'a>) -> Result<Container<'a>, String> {
    let ContainerSpec { name, image, .. } = spec;
    if !is_dns_label(name) {
        return Err(format!("name must be {DNS_LABEL}"));
    }
    if !taken.names.insert(name) {
        return Err(format!("name repeats {name}"));
    }
    if !is_image(image) {
        return Err("image must be an image reference, such as docker.io/library/nginx:1.27".into());
    }
    unsupported([("envFrom", &spec.env_from), ("volumeMounts", &spec.volume_mounts)])?;
    let process = Process::read(spec, &mut taken.script_bytes)?;
    let mut ports = Vec::new();
    for (index, spec) in spec.ports.iter().enumerate() {
        let port = port(spec, index == 0).map_err(|flaw| format!("ports[{index}].{flaw}"))?;
        let Port { host, protocol, .. } = port;
        if !taken.host_ports.insert((host, protocol)) {
            return Err(format!(
                "ports[{index}].hostPort must be set to a free one: {host}/{protocol} is taken"
            ));
        }
        ports.push(port);
    }
    Ok(Container { name, image, ports, process })
}

/// The first character rules out text that Docker would take for an option.
fn is_image(text: &str) -> bool {
    text.len() <= MAX_IMAGE_LENGTH
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._:/@-".contains(c))
}

fn port(spec: &PortSpec, is_first: bool) -> Result<Port, &'static str> {
    let Ok(container @ 1..) = u16::try_from(spec.container_port) else {
        return Err("containerPort must be from 1 to 65535");
    };
    let host = match u16::try_from(spec.host_port) {
        Ok(0) if is_first => FIRST_HOST_PORT,
        Ok(0) => container,
        Ok(host) => host,
        Err(_) => return Err("hostPort must be from 0 to 65535"),
    };
    let protocol = match spec.protocol.as_str() {
        "" | "TCP" => "tcp",
        "UDP" => "udp",
        _ => return Err("protocol must be TCP or UDP"),
    };
    Ok(Port { host, container, protocol })
}

fn limits(spec: &ContainerSpec) -> Result<Demand, String> {
    let read = |field: &str, limit: &Value, unit| {
        let amount = match limit {
            Value::Null => Some(0),
            Value::String(text) => quantity::round_up(text, unit),
            number => quantity::round_up(&number.to_string(), unit),
        };
        amount.ok_or_else(|| {
            format!("resources.limits.{field} must be a quantity of 0 or more, such as 500m or 4Gi")
        })
    };
    let limits = &spec.resources.limits;
    Ok(Demand {
        millicores: read("cpu", &limits.cpu, Unit::Thousandths)?,
        bytes: read("memory", &limits.memory, Unit::Ones)?,
        has_fraction_of_byte: !read("memory", &limits.memory, Unit::Thousandths)?
            .is_multiple_of(1000),
    })
}

fn unsupported<const N: usize>(fields: [(&str, &Value); N]) -> Result<(), String> {
    let is_empty = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    match fields.into_iter().find(|(_, value)| !is_empty(value)) {
        Some((field, _)) => Err(format!("{field} is not supported on a Cpod; remove it")),
        None => Ok(()),
    }
}
