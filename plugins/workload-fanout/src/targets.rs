//! Which targets a Workload wants, and what is in them. Nothing here reads the cluster.

use std::collections::BTreeSet;

use windlass_sdk::validate::{MAX_LABEL_LENGTH, is_dns_subdomain, is_label_key, is_label_value};
use windlass_sdk::{MANAGED_BY_LABEL, Metadata};

use crate::kinds::{DeploymentTarget, Entry, TargetSpec, Workload};

/// Flux puts the name of its Kustomization on everything that it applies.
pub const FLUX_NAME_LABEL: &str = "kustomize.toolkit.fluxcd.io/name";

/// These say who applied an object, so they would be false on a copy.
const UNCOPIED_LABELS: [&str; 3] =
    [FLUX_NAME_LABEL, "kustomize.toolkit.fluxcd.io/namespace", MANAGED_BY_LABEL];

/// An entry for the Workload's own namespace.
pub struct Wanted<'a> {
    /// The name of its target.
    pub name: String,
    entry: &'a Entry,
}

/// The wanted entries in list order, or what is wrong with the first bad one.
pub fn wanted(workload: &Workload) -> Result<Vec<Wanted<'_>>, String> {
    let mut wanted = Vec::new();
    let mut seen = BTreeSet::new();
    for (index, entry) in workload.spec.deployment_targets.iter().enumerate() {
        if entry.environment != workload.metadata.namespace {
            continue;
        }
        if workload.metadata.name.len() > MAX_LABEL_LENGTH {
            return Err(format!("metadata.name: a label holds only {MAX_LABEL_LENGTH} characters"));
        }
        let name = [&workload.metadata.name, "-", &entry.name].concat();
        let problem = if seen.insert(&entry.name) {
            problem_with(entry, &name)
        } else {
            Some(format!("name: {:?} is used twice in this environment", entry.name))
        };
        if let Some(problem) = problem {
            return Err(format!("spec.deploymentTargets[{index}].{problem}"));
        }
        wanted.push(Wanted { name, entry });
    }
    Ok(wanted)
}

fn problem_with(entry: &Entry, target_name: &str) -> Option<String> {
    if !is_dns_subdomain(target_name) {
        return Some(format!("name: {target_name:?} is not a valid object name"));
    }
    entry.labels.iter().find_map(|(key, value)| {
        if !is_label_key(key) {
            Some(format!("labels: {key:?} is not a valid label key"))
        } else if !is_label_value(value) {
            Some(format!("labels.{key}: {value:?} is not a valid label value"))
        } else {
            None
        }
    })
}

impl Wanted<'_> {
    pub fn target<'a>(&'a self, workload: &'a Workload, workspace: &str) -> DeploymentTarget<'a> {
        let Entry { environment, manifests, labels, config_schemas, .. } = self.entry;
        let mut metadata = Metadata::new(&workload.metadata.namespace, &self.name);
        // Where both have a label, the Workload's wins.
        for (key, value) in labels.iter().chain(&workload.metadata.labels) {
            if !UNCOPIED_LABELS.contains(&key.as_str()) {
                metadata.labels.insert(key.clone(), value.clone());
            }
        }
        let config_schemas = config_schemas.iter().chain(&workload.spec.config_schemas).collect();
        DeploymentTarget {
            metadata: metadata
                .with_label("workload", &workload.metadata.name)
                .with_label("workspace", workspace),
            spec: TargetSpec { environment, manifests, config_schemas },
        }
    }
}
