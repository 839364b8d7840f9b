//! The fields of built-in kinds that no update may change.

use serde_json::Value;

use super::kinds::KindInfo;
use crate::values::items;

/// By resource: a field of the `spec`, and the default that a real server gives it.
const FIXED: &[(&str, &str, Option<&str>)] = &[
    ("daemonsets.apps", "selector", None),
    ("deployments.apps", "selector", None),
    ("jobs.batch", "completionMode", Some("NonIndexed")),
    ("persistentvolumeclaims", "accessModes", None),
    ("persistentvolumeclaims", "selector", None),
    ("persistentvolumeclaims", "volumeMode", Some("Filesystem")),
    ("pods", "restartPolicy", Some("Always")),
    ("pods", "volumes", None),
    ("replicasets.apps", "selector", None),
    ("statefulsets.apps", "podManagementPolicy", Some("OrderedReady")),
    ("statefulsets.apps", "selector", None),
    ("statefulsets.apps", "serviceName", None),
    ("statefulsets.apps", "volumeClaimTemplates", None),
];

pub(super) fn faults(info: &KindInfo, object: &Value, old: &Value) -> Vec<String> {
    let (resource, spec, before) = (&*info.stored_as, &object["spec"], &old["spec"]);
    let fixed = FIXED.iter().filter(|(of, field, default)| {
        let read = |spec: &Value| spec.get(field).cloned().or(default.map(Value::from));
        *of == resource && read(spec) != read(before)
    });
    let mut changed: Vec<&str> = fixed.map(|(_, field, _)| *field).collect();
    let is_reset = |field: &str| !before[field].is_null() && spec[field] != before[field];
    changed.extend(match resource {
        "jobs.batch" => {
            (fixed_template(spec, old) != fixed_template(before, old)).then_some("template")
        }
        "persistentvolumeclaims" => is_reset("storageClassName").then_some("storageClassName"),
        "pods" => (without_images(spec) != without_images(before)).then_some("containers"),
        "services" => changes_address(spec, before).then_some("clusterIP"),
        _ => None,
    });
    let fault = |field| format!("spec.{field}: Invalid value: {}: field is immutable", spec[field]);
    changed.into_iter().map(fault).collect()
}

/// A Job that is suspended and has never started may still be told where to run.
fn fixed_template(spec: &Value, old_job: &Value) -> Value {
    let mut template = spec["template"].clone();
    if old_job["spec"]["suspend"] == true && old_job["status"]["startTime"].is_null() {
        template = template["spec"].clone();
        if let Some(pod) = template.as_object_mut() {
            let placement = ["affinity", "nodeSelector", "schedulingGates", "tolerations"];
            pod.retain(|field, _| !placement.contains(&field.as_str()));
        }
    }
    template
}

fn without_images(pod: &Value) -> Vec<Value> {
    let mut containers = items(&pod["containers"]).to_vec();
    containers.iter_mut().filter_map(Value::as_object_mut).for_each(|it| drop(it.remove("image")));
    containers
}

/// A real server would have allocated the address that a Service here lacks, and keeps one that an
/// update leaves out.
fn changes_address(service: &Value, before: &Value) -> bool {
    let has_address = service["type"] != "ExternalName" && before["type"] != "ExternalName";
    has_address
        && match (service["clusterIP"].as_str(), before["clusterIP"].as_str()) {
            (None | Some(""), _) => false,
            (Some(address), None | Some("")) => address == "None",
            (Some(address), Some(earlier)) => address != earlier,
        }
}
