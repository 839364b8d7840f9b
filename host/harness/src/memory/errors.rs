//! The server's refusals, with its codes, reasons and wording.

use std::fmt::Display;

use windlass_cluster::ApiError;
use windlass_model::{DISRUPTION_BUDGET, Kind, Resource};

pub(crate) fn no_such_resource() -> ApiError {
    ApiError::new(404, "NotFound", "the server could not find the requested resource")
}

pub(super) fn not_found(resource: &Resource, name: &str) -> ApiError {
    ApiError::new(404, "NotFound", format!("{} {name:?} not found", resource.qualified()))
}

pub(super) fn already_exists(resource: &Resource, name: &str, is_terminating: bool) -> ApiError {
    let prefix = if is_terminating { "object is being deleted: " } else { "" };
    let message = format!("{prefix}{} {name:?} already exists", resource.qualified());
    ApiError::new(409, "AlreadyExists", message)
}

pub(super) fn conflict(resource: &Resource, name: &str, cause: impl Display) -> ApiError {
    let subject = format!("{} {name:?}", resource.qualified());
    ApiError::new(409, "Conflict", format!("Operation cannot be fulfilled on {subject}: {cause}"))
}

pub(super) fn stale(resource: &Resource, name: &str) -> ApiError {
    let fix = "please apply your changes to the latest version and try again";
    conflict(resource, name, format!("the object has been modified; {fix}"))
}

pub(super) fn precondition(
    resource: &Resource,
    name: &str,
    what: &str,
    wanted: impl Display,
    found: impl Display,
) -> ApiError {
    let sides = format!("{what} in precondition: {wanted}, {what} in object meta: {found}");
    conflict(resource, name, format!("Precondition failed: {sides}"))
}

pub(super) fn bad_request(message: impl Into<String>) -> ApiError {
    ApiError::new(400, "BadRequest", message)
}

/// The host sends each subresource one kind of request, and no other is simulated.
pub(super) fn only_by(subresource: &str, request: &str) -> ApiError {
    let message = format!("in memory, {subresource} is written only by {request}");
    ApiError::new(405, "MethodNotAllowed", message)
}

pub(crate) fn disruption_budget() -> ApiError {
    let message = "Cannot evict pod as it would violate the pod's disruption budget.";
    let causes = vec![(DISRUPTION_BUDGET.into(), String::new())];
    ApiError { causes, ..ApiError::new(429, "TooManyRequests", message) }
}

pub(super) fn internal(message: impl Into<String>) -> ApiError {
    ApiError::new(500, "", message)
}

pub(super) fn forbidden(qualified: &str, name: &str, cause: impl Display) -> ApiError {
    let name = if name.is_empty() { String::new() } else { format!(" {name:?}") };
    ApiError::new(403, "Forbidden", format!("{qualified}{name} is forbidden: {cause}"))
}

pub(super) fn namespace_terminating(resource: &Resource, name: &str, namespace: &str) -> ApiError {
    let cause = format!(
        "unable to create new content in namespace {namespace} because it is being terminated"
    );
    let causes = vec![("NamespaceTerminating".into(), "metadata.namespace".into())];
    ApiError { causes, ..forbidden(&resource.qualified(), name, cause) }
}

/// Each fault reads `field: Type of fault: detail`.
pub(super) fn invalid(kind: &Kind, name: &str, faults: &[String]) -> ApiError {
    let subject = [kind.kind.as_str(), kind.group()].join(".");
    let listed =
        if let [only] = faults { only.clone() } else { format!("[{}]", faults.join(", ")) };
    let message = format!("{} {name:?} is invalid: {listed}", subject.trim_end_matches('.'));
    let causes = faults.iter().map(|fault| cause(fault)).collect();
    ApiError { causes, ..ApiError::new(422, "Invalid", message) }
}

fn cause(fault: &str) -> (String, String) {
    let mut parts = fault.split(": ");
    let field = parts.next().unwrap_or_default();
    let reason = match parts.next() {
        Some("Required value") => "FieldValueRequired",
        Some("Unsupported value") => "FieldValueNotSupported",
        Some("Duplicate value") => "FieldValueDuplicate",
        Some("Forbidden") => "FieldValueForbidden",
        Some("Too long") => "FieldValueTooLong",
        Some("Too many") => "FieldValueTooMany",
        _ if fault.contains("in body must be of type") => "FieldValueTypeInvalid",
        _ => "FieldValueInvalid",
    };
    (reason.into(), field.into())
}
