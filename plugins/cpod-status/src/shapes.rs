//! Which machine shape the containers' limits call for.

use std::fmt;

/// An OCPU is a core with two threads, each of which Kubernetes counts as a CPU.
const MILLICORES_PER_OCPU: u64 = 2000;
const BYTES_PER_GB: u64 = 1_000_000_000;

struct Shape {
    name: &'static str,
    ocpus: u64,
    gigabytes: u64,
}

/// In order of preference.
const SHAPES: [Shape; 11] = [
    Shape { name: "VM.Standard1.1", ocpus: 1, gigabytes: 7 },
    Shape { name: "VM.Standard2.1", ocpus: 1, gigabytes: 15 },
    Shape { name: "VM.Standard1.2", ocpus: 2, gigabytes: 14 },
    Shape { name: "VM.Standard2.2", ocpus: 2, gigabytes: 30 },
    Shape { name: "VM.Standard1.4", ocpus: 4, gigabytes: 28 },
    Shape { name: "VM.Standard2.4", ocpus: 4, gigabytes: 60 },
    Shape { name: "VM.Standard1.8", ocpus: 8, gigabytes: 56 },
    Shape { name: "VM.Standard2.8", ocpus: 8, gigabytes: 120 },
    Shape { name: "VM.Standard1.16", ocpus: 16, gigabytes: 112 },
    Shape { name: "VM.Standard2.16", ocpus: 16, gigabytes: 240 },
    Shape { name: "VM.Standard2.24", ocpus: 24, gigabytes: 320 },
];

impl Shape {
    fn meets(&self, demand: Demand) -> bool {
        self.ocpus * MILLICORES_PER_OCPU >= demand.millicores
            && self.gigabytes * BYTES_PER_GB >= demand.bytes
    }
}

#[derive(Clone, Copy, Default)]
pub struct Demand {
    pub millicores: u64,
    pub bytes: u64,
}

impl Demand {
    pub fn plus(self, other: Self) -> Self {
        Self {
            millicores: self.millicores.saturating_add(other.millicores),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

impl fmt::Display for Demand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}m of CPU and {} bytes of memory", self.millicores, self.bytes)
    }
}

pub fn smallest(offered: &[String], demand: Demand) -> Option<&'static str> {
    let large_enough = SHAPES.iter().filter(|shape| shape.meets(demand));
    large_enough.map(|shape| shape.name).find(|name| offered.iter().any(|offer| offer == name))
}

/// A shape that is not in the list gets the benefit of the doubt.
pub fn is_too_small(name: &str, demand: Demand) -> bool {
    SHAPES.iter().any(|shape| shape.name == name && !shape.meets(demand))
}
