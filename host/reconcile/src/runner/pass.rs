//! One pass over one key: decide, subscribe, write, and report what failed.

use super::failure::warning_about;
use super::schedule::{Ended, Ending, Job};
use super::writer::{Halt, Writer};
use super::{Shared, call};
use crate::{Outcome, Pass};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;
use tracing::Instrument;
use windlass_model::text::one_line;
use windlass_model::{Decision, Failure, Plan, WriteFailure, guest_failure};

/// How often `report-failure` is called for one failure, if its status write keeps conflicting.
const REPORT_ATTEMPTS: usize = 3;

pub(super) async fn run(shared: &Arc<Shared>, job: Job) -> Ended {
    let span =
        tracing::info_span!("reconcile", plugin = %job.reconciler.program.name, object = %job.key);
    reconcile(shared, job).instrument(span).await
}

async fn reconcile(shared: &Arc<Shared>, job: Job) -> Ended {
    let started = Instant::now();
    let (decision, _room) = match call::run(shared, &job, None).await {
        Ok(decided) => decided,
        Err(ended) => return ended,
    };

    let mut writer = Writer::new(&job);
    let (outcome, report) = match &decision.outcome {
        Err(error) => (Outcome::Failed(guest_failure(error, &decision.redactor())), None),
        Ok(plan) => match execute(shared, &job, &decision, plan, &mut writer).await {
            Ok(()) => (Outcome::Succeeded, None),
            Err(Unfinished::Conflict) => (Outcome::Conflicted, None),
            Err(Unfinished::Failed(first, all)) => {
                (Outcome::Failed(first), report(shared, &job, all, &mut writer).await)
            }
        },
    };
    if let Outcome::Failed(failure) = &outcome {
        tracing::warn!(
            step = failure.step,
            reason = failure.reason,
            error = %one_line(&failure.message),
            "reconcile failed"
        );
        warning_about(&decision, failure)
            .inspect(|event| shared.events.record(&job.reconciler.account, event));
    }

    let (sent, own, settled, skipped) = writer.finish();
    let pass = Pass { decision, report, sent, outcome };
    shared.metrics.passed(&pass, skipped, job.waited, started.elapsed());
    shared.observers.iter().for_each(|observer| observer.passed(&pass));
    let requeue_after = pass.decision.outcome.ok().and_then(|plan| plan.requeue_after);
    let ending = Ending { outcome: pass.outcome, sent: pass.sent, requeue_after, own, settled };
    Ended::Passed(Box::new(ending))
}

enum Unfinished {
    Conflict,
    /// The first failure, and all of them as the plugin is told.
    Failed(Failure, Vec<WriteFailure>),
}

async fn execute(
    shared: &Shared,
    job: &Job,
    decision: &Decision,
    plan: &Plan,
    writer: &mut Writer<'_>,
) -> Result<(), Unfinished> {
    let independent = decision.program.manifest.independent_writes;
    let mut events = plan.events.iter().peekable();
    let mut emit_up_to = |writes: usize| {
        while let Some(event) = events.next_if(|event| event.after_writes <= writes) {
            shared.events.record(&job.reconciler.account, event);
        }
    };
    let (mut halted, mut first, mut failures) = (HashSet::new(), None, Vec::new());
    for (index, write) in plan.writes.iter().enumerate() {
        tokio::task::coop::consume_budget().await;
        emit_up_to(index);
        if (write.vouches_for_plan() && !halted.is_empty()) || halted.contains(&write.target) {
            continue;
        }
        let Err(halt) = writer.send(decision, write).await else { continue };
        halted.insert(&write.target);
        // Nothing may be written without the finalizer, and in an outage nothing can be.
        let mut fatal = !independent || write.takes_finalizer();
        if let Halt::Failed { failure, outage } = halt {
            fatal |= outage;
            failures.push(WriteFailure {
                target: write.target.clone(),
                reason: failure.reason.clone(),
                message: failure.message.clone(),
            });
            first.get_or_insert(failure);
        }
        if fatal {
            break;
        }
    }
    if halted.is_empty() || independent {
        emit_up_to(usize::MAX);
    }
    match first {
        Some(first) => Err(Unfinished::Failed(first, failures)),
        None if halted.is_empty() => Ok(()),
        None => Err(Unfinished::Conflict),
    }
}

async fn report(
    shared: &Arc<Shared>,
    job: &Job,
    failures: Vec<WriteFailure>,
    writer: &mut Writer<'_>,
) -> Option<Decision> {
    let mut last = None;
    for _ in 0..REPORT_ATTEMPTS {
        let (decision, _) = call::run(shared, job, Some(&failures)).await.ok()?;
        writer.start_plan();
        let written = match &decision.outcome {
            Ok(plan) => execute(shared, job, &decision, plan, writer).await,
            Err(error) => {
                Err(Unfinished::Failed(guest_failure(error, &decision.redactor()), Vec::new()))
            }
        };
        last = Some(decision);
        match written {
            Err(Unfinished::Conflict) => continue,
            Err(Unfinished::Failed(failure, _)) => {
                tracing::warn!(error = %one_line(&failure.message), "report-failure failed too")
            }
            Ok(()) => {}
        }
        break;
    }
    last
}
