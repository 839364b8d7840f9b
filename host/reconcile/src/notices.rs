//! The Events with which the host answers a person's annotations on a primary.

use crate::{Outcome, Pass, Reconciler};
use windlass_model::{Event, Manifest, Primary, PrimaryKey, Severity, marks};

fn about(
    primary: &Primary,
    manifest: &Manifest,
    severity: Severity,
    reason: &str,
    note: String,
) -> Event {
    let (regarding, uid) = (primary.reference(manifest), Some(primary.uid.clone()));
    Event { severity, reason: reason.into(), note, regarding, uid, after_writes: 0 }
}

pub(crate) fn paused(reconciler: &Reconciler, key: &PrimaryKey) -> Option<Event> {
    let program = &reconciler.program;
    let (kind, _) = key.kind_in(&program.manifest)?;
    let primary = Primary { kind, object: reconciler.cached(kind, key)? };
    let note = format!(
        "plugin {} leaves it alone until the annotation {} is removed",
        program.name,
        marks::PAUSED
    );
    Some(about(&primary, &program.manifest, Severity::Normal, "ReconcilePaused", note))
}

/// After a conflict there is none, as the pass is made again.
pub(crate) fn reconciled_on_request(pass: &Pass) -> Option<Event> {
    let (primary, program) = (pass.decision.primary.as_ref()?, &pass.decision.program);
    let writes = Vec::from_iter(pass.sent.iter().map(|it| format!("{} {}", it.verb, it.target)));
    let (severity, result) = match &pass.outcome {
        Outcome::Conflicted => return None,
        Outcome::Failed(failure) => (Severity::Warning, format!("failed at {failure}")),
        Outcome::Succeeded if pass.is_unfinished => {
            (Severity::Normal, "its writes in a member are still under way".into())
        }
        Outcome::Succeeded if writes.is_empty() => (Severity::Normal, "nothing to write".into()),
        Outcome::Succeeded => (Severity::Normal, writes.join(", ")),
    };
    let note = format!("{}: {result}", primary.annotation(marks::RECONCILE)?);
    Some(about(primary, &program.manifest, severity, marks::RECONCILED_ON_REQUEST, note))
}
