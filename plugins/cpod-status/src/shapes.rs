//! Which machine shape the containers' limits call for.

use std::fmt;

use serde::Deserialize;
use windlass_sdk::{Value, json};

const MILLICORES_PER_CPU: u64 = 1000;
const BYTES_PER_GB: u64 = 1_000_000_000;
/// On x86 an OCPU is a core with two threads, each of which Kubernetes counts as a CPU.
const CPUS_PER_OCPU: u32 = 2;
/// Oracle's bound for a flexible shape, which also needs at least 1 GB for each OCPU.
const MAX_GB_PER_OCPU: u64 = 64;
/// What the original controller's smallest machine had.
const MIN_FLEXIBLE_GB: u32 = 7;
/// No container runs in less, so such a limit is not meant as bytes.
const MIN_BYTES: u64 = 1000;

/// An entry of the setting `shapes`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Shape {
    name: String,
    ocpus: u32,
    gigabytes: u32,
    /// Whether the two sizes are only the most that a machine may have.
    #[serde(default)]
    flexible: bool,
    cpus_per_ocpu: Option<u32>,
}

/// In order of preference.
pub fn defaults() -> Vec<Shape> {
    let shape = |(generation, ocpus, gigabytes): (u32, u32, u32)| Shape {
        name: standard(generation.into(), ocpus.into()),
        ocpus,
        gigabytes,
        flexible: false,
        cpus_per_ocpu: None,
    };
    let both = |ocpus| [(1, ocpus, 7 * ocpus), (2, ocpus, 15 * ocpus)];
    [1, 2, 4, 8, 16].into_iter().flat_map(both).chain([(2, 24, 320)]).map(shape).collect()
}

fn standard(generation: u64, ocpus: u64) -> String {
    format!("VM.Standard{generation}.{ocpus}")
}

pub fn check(shapes: &[Shape]) -> Result<(), String> {
    if shapes.is_empty() {
        return Err("shapes must list at least one shape; leave it out for the defaults".into());
    }
    let is_flawed = |shape: &Shape| {
        shape.name.is_empty() || shape.ocpus == 0 || shape.gigabytes == 0 || shape.millicores() == 0
    };
    match shapes.iter().position(is_flawed) {
        Some(index) => Err(format!(
            "shapes[{index}] needs a name, and its ocpus, gigabytes and cpusPerOcpu must be 1 or more"
        )),
        None => Ok(()),
    }
}

/// What an Instance says of its size.
pub struct Size {
    pub shape: String,
    /// Null, unless the shape is flexible.
    pub config: Value,
}

impl Shape {
    /// Of one OCPU.
    fn millicores(&self) -> u64 {
        u64::from(self.cpus_per_ocpu.unwrap_or(CPUS_PER_OCPU)) * MILLICORES_PER_CPU
    }

    /// The OCPUs and gigabytes that meet the demand.
    fn needs(&self, demand: Demand) -> (u64, u64) {
        (demand.millicores.div_ceil(self.millicores()), demand.bytes.div_ceil(BYTES_PER_GB))
    }

    fn size_for(&self, demand: Demand) -> Option<Size> {
        let (mut ocpus, mut gigabytes) = self.needs(demand);
        let mut config = Value::Null;
        if self.flexible {
            gigabytes = gigabytes.max(ocpus).max(MIN_FLEXIBLE_GB.min(self.gigabytes).into());
            ocpus = ocpus.max(gigabytes.div_ceil(MAX_GB_PER_OCPU));
            config = json!({"ocpus": ocpus, "memoryInGBs": gigabytes});
        }
        let fits = ocpus <= self.ocpus.into() && gigabytes <= self.gigabytes.into();
        fits.then(|| Size { shape: self.name.clone(), config })
    }
}

#[derive(Clone, Copy, Default)]
pub struct Demand {
    pub millicores: u64,
    pub bytes: u64,
    pub has_fraction_of_byte: bool,
}

impl Demand {
    pub fn plus(self, other: Self) -> Self {
        Self {
            millicores: self.millicores.saturating_add(other.millicores),
            bytes: self.bytes.saturating_add(other.bytes),
            has_fraction_of_byte: self.has_fraction_of_byte || other.has_fraction_of_byte,
        }
    }

    /// The original controller read `cpu: 2, memory: 4` as the name `VM.Standard2.4`.
    fn named_shape(self) -> Option<String> {
        let is_whole = self.millicores > 0 && self.millicores.is_multiple_of(MILLICORES_PER_CPU);
        (is_whole && !self.has_fraction_of_byte && (1..MIN_BYTES).contains(&self.bytes))
            .then(|| standard(self.millicores / MILLICORES_PER_CPU, self.bytes))
    }
}

impl fmt::Display for Demand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}m of CPU and {} bytes of memory", self.millicores, self.bytes)?;
        match self.named_shape() {
            Some(name) => write!(f, ", which name the shape {name}; give memory a unit, as in 4Gi"),
            None => write!(f, ", among those in the setting shapes"),
        }
    }
}

pub fn choose(shapes: &[Shape], offered: &[String], demand: Demand) -> Option<Size> {
    if let Some(shape) = demand.named_shape() {
        return offered.contains(&shape).then_some(Size { shape, config: Value::Null });
    }
    let mut offered = shapes.iter().filter(|shape| offered.contains(&shape.name));
    offered.find_map(|shape| shape.size_for(demand))
}

/// A shape that is not in the list gets the benefit of the doubt.
pub fn falls_short(shapes: &[Shape], name: &str, config: &Value, demand: Demand) -> bool {
    if let Some(wanted) = demand.named_shape() {
        return wanted != name;
    }
    shapes.iter().find(|shape| shape.name == name).is_some_and(|shape| {
        let (ocpus, gigabytes) = shape.needs(demand);
        let has = |field: &str, most: u32| config[field].as_f64().unwrap_or(most.into());
        has("ocpus", shape.ocpus) < ocpus as f64
            || has("memoryInGBs", shape.gigabytes) < gigabytes as f64
    })
}
