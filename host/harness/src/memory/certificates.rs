//! How the conditions of a CertificateSigningRequest may change, and through which subresource.

use serde_json::{Value, json};
use windlass_model::Subresource;

use crate::values::items;

pub(super) const REQUESTS: &str = "certificatesigningrequests.certificates.k8s.io";

fn conditions(request: &Value) -> &[Value] {
    items(&request["status"]["conditions"])
}

fn is_verdict(condition: &Value) -> bool {
    condition["type"] == "Approved" || condition["type"] == "Denied"
}

/// `approval` changes the conditions and nothing else, and `status` everything but the verdict.
pub(super) fn keep_to_subresource(
    subresource: Option<Subresource>,
    request: &mut Value,
    live: &Value,
    now: &str,
) -> Result<(), String> {
    let mut kept = conditions(request).to_vec();
    if subresource == Some(Subresource::Approval) {
        request["status"] = live["status"].clone();
    } else {
        for verdict in kept.iter_mut().filter(|condition| is_verdict(condition)) {
            let name = &verdict["type"];
            let given = conditions(live).iter().find(|condition| condition["type"] == *name);
            *verdict = given.cloned().ok_or_else(|| {
                format!(
                    "status.conditions: Forbidden: updates may not add a condition of type {name}"
                )
            })?;
        }
    }
    for condition in kept.iter_mut().filter_map(Value::as_object_mut) {
        for time in ["lastUpdateTime", "lastTransitionTime"] {
            condition.entry(time).or_insert_with(|| now.into());
        }
    }
    let kept = (!kept.is_empty()).then_some(kept);
    json_patch::merge(request, &json!({"status": {"conditions": kept}}));
    Ok(())
}

pub(super) fn update_faults(request: &Value, old: &Value, faults: &mut Vec<String>) {
    let has = |of, name: &str| conditions(of).iter().any(|condition| condition["type"] == name);
    for name in ["Approved", "Denied", "Failed"] {
        if has(old, name) && !has(request, name) {
            faults.push(format!(
                "status.conditions: Forbidden: updates may not remove a condition of type {name:?}"
            ));
        }
    }
    if has(request, "Approved") && has(request, "Denied") {
        faults.push(
            "status.conditions: Invalid value: Approved and Denied conditions are mutually \
             exclusive"
                .into(),
        );
    }
}
