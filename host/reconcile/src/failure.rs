//! Puts what went wrong into words that are safe to show.

use windlass_cluster::ApiError;
use windlass_model::text::{clip, clip_quoted_values};
use windlass_model::{
    DISRUPTION_BUDGET, Decision, Event, Failure, MAX_MESSAGE, Redactor, Severity, TOO_LARGE, Write,
};

const LONGEST_FIELD: usize = 200;

/// Why a write was not made.
pub(crate) enum WriteError {
    /// The cluster has moved on. It is no failure: the key is decided again.
    Conflict,
    NameConflict(String),
    /// The server accepts the write, and does not carry it out.
    NoEffect(String),
    Api(ApiError),
}

impl From<ApiError> for WriteError {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl WriteError {
    pub fn labels_lost() -> Self {
        Self::NoEffect(
            "the server does not keep the labels by which the plugin watches the object; exempt \
             them from the admission webhook or policy that changes them"
                .into(),
        )
    }

    pub fn name_taken_outside() -> Self {
        Self::NameConflict("the name is taken by an object outside the manifest's selector".into())
    }

    pub fn status_ignored(write: &Write) -> Self {
        Self::NoEffect(format!(
            "it sets the status, which the server would ignore, as {} has the status subresource; \
             leave the status out, or use set-status if it is the primary's",
            write.target.kind.kind
        ))
    }

    pub fn not_stored(field: &str, redactor: &Redactor) -> Self {
        Self::NoEffect(format!(
            "the server accepted it but did not store {}; check the kind's schema, and any \
             admission webhook or policy that changes it",
            clip(&redactor.text(field), LONGEST_FIELD)
        ))
    }

    pub fn failure(&self, write: &Write, redactor: &Redactor) -> Option<Failure> {
        let (reason, message) = match self {
            Self::Conflict => return None,
            Self::Api(error) => return Some(refusal(write, error, redactor)),
            Self::NameConflict(message) => ("NameConflict".into(), message.clone()),
            Self::NoEffect(message) => ("NoEffect".into(), message.clone()),
        };
        Some(Failure {
            step: write.to_string(),
            reason,
            message,
            in_version: true,
            permanent: false,
        })
    }
}

fn refusal(write: &Write, error: &ApiError, redactor: &Redactor) -> Failure {
    let reason = match &*error.reason {
        _ if error.is_too_large() => TOO_LARGE,
        _ if error.is_from_disruption_budget() => DISRUPTION_BUDGET,
        "" => "Rejected",
        reason => reason,
    };
    let message = if write.target.kind.is_secret() && may_quote(error) {
        let fields: Vec<&str> = error
            .causes
            .iter()
            .map(|(_, field)| field.as_str())
            .filter(|field| !field.is_empty())
            .collect();
        let fields = if fields.is_empty() {
            String::new()
        } else {
            format!(" because of {}", fields.join(", "))
        };
        format!(
            "the server refused the Secret as {reason}{fields}; its message is withheld, as it \
             may quote the data"
        )
    } else {
        error.message.clone()
    };
    Failure {
        step: write.to_string(),
        reason: clip(reason, 128),
        message: clip(&clip_quoted_values(&redactor.text(&message)), MAX_MESSAGE),
        in_version: !could_be_any_writes(error),
        permanent: false,
    }
}

/// Whether an outage, or a namespace that is going or full, gives this error whatever is written.
pub(crate) fn could_be_any_writes(error: &ApiError) -> bool {
    error.is_outage() || error.has_cause("NamespaceTerminating") || error.is_over_quota()
}

/// Whether the message may come from something that looked at the content. A quotation may be cut
/// or escaped, so masking known values is not enough.
fn may_quote(error: &ApiError) -> bool {
    let about_rights = error.code == 403 && error.message.contains(" is forbidden: User ");
    !(about_rights
        || error.has_cause("NamespaceTerminating")
        || matches!(error.code, 0 | 401 | 404 | 429))
}

pub(crate) fn server_warning(write: &Write, warning: &str, redactor: &Redactor) -> String {
    if write.target.kind.is_secret() && !warning.starts_with("unknown field") {
        return "a warning that is withheld, as it may quote the Secret's data".into();
    }
    clip(&redactor.text(warning), MAX_MESSAGE)
}

/// The Warning about a failure: on the primary or, where there is none, on the write's target.
pub(crate) fn warning_about(decision: &Decision, failure: &Failure) -> Option<Event> {
    let (regarding, object) = match &decision.primary {
        Some(primary) => (primary.reference(&decision.program.manifest), Some(&primary.object)),
        None => {
            let writes = &decision.outcome.as_ref().ok()?.writes;
            let write = writes.iter().find(|write| write.to_string() == failure.step)?;
            (write.target.clone(), write.before.as_ref())
        }
    };
    Some(Event {
        severity: Severity::Warning,
        reason: failure.reason.clone(),
        note: failure.to_string(),
        regarding,
        uid: object.map(|object| object.uid.clone()),
        after_writes: 0,
    })
}

pub(crate) fn host_panic() -> Failure {
    Failure {
        step: "reconcile".into(),
        reason: "HostError".into(),
        message: "the host panicked; its log has the details, so please report them".into(),
        in_version: false,
        permanent: false,
    }
}
