//! One pass over one key: decide, subscribe, write, and report what failed.

use super::Shared;
use super::failure::{guest_failure, warning_about};
use super::schedule::{Ending, Job};
use super::writer::{Halt, Writer};
use crate::{Failure, Outcome, Pass, Snapshot};
use std::sync::Arc;
use std::time::Instant;
use tracing::Instrument;
use windlass_model::text::one_line;
use windlass_model::{Decision, Level, Plan, Read, View, WriteFailure, decide, decide_report};

/// How often `report-failure` is called for one failure, if its status write keeps conflicting.
const REPORT_ATTEMPTS: usize = 3;

/// Returns none if the key is not to be called.
pub(super) async fn run(shared: &Shared, job: Job) -> Option<Ending> {
    let span =
        tracing::info_span!("reconcile", plugin = %job.attached.program.name, object = %job.key);
    reconcile(shared, job).instrument(span).await
}

async fn reconcile(shared: &Shared, job: Job) -> Option<Ending> {
    let started = Instant::now();
    let (snapshot, decision) = call(shared, &job, None).await?;
    subscribe(shared, &job, &snapshot, &decision);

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
            .inspect(|event| shared.events.record(&job.attached.account, event));
    }

    let (sent, own, settled, skipped) = writer.finish();
    let pass = Pass { decision, report, sent, outcome };
    shared.metrics.passed(&pass, skipped, job.waited, started.elapsed());
    shared.observers.iter().for_each(|observer| observer.passed(&pass));
    let requeue_after = pass.decision.outcome.ok().and_then(|plan| plan.requeue_after);
    Some(Ending { outcome: pass.outcome, sent: pass.sent, requeue_after, own, settled })
}

/// Calls `reconcile`, or `report-failure` if given failures, on the cache as it is by then.
async fn call(
    shared: &Shared,
    job: &Job,
    failures: Option<Vec<WriteFailure>>,
) -> Option<(Arc<Snapshot>, Decision)> {
    let (attached, key) = (job.attached.clone(), job.key.clone());
    let work = move || {
        let (started, snapshot, moment) =
            (Instant::now(), attached.snapshot(), attached.engine.moment());
        let decision = match &failures {
            Some(failures) => {
                decide_report(&attached.program, snapshot.clone(), &key, moment, failures)
            }
            None => decide(&attached.program, snapshot.clone(), &key, moment),
        };
        Some((snapshot, decision.ok()?, started.elapsed()))
    };
    let (snapshot, decision, took) = job.attached.calls.run(&job.key, job.urgency, work).await?;
    shared.metrics.called(&decision, took);
    log(&decision);
    Some((snapshot, decision))
}

fn log(decision: &Decision) {
    for line in &decision.log.lines {
        let message = one_line(&line.message);
        match line.level {
            Level::Debug => tracing::debug!(target: "plugin", "{message}"),
            Level::Info => tracing::info!(target: "plugin", "{message}"),
            Level::Warn => tracing::warn!(target: "plugin", "{message}"),
            Level::Error => tracing::error!(target: "plugin", "{message}"),
        }
    }
    if decision.log.dropped > 0 {
        tracing::warn!(dropped = decision.log.dropped, "the plugin logged more than limits.logKiB");
    }
}

/// Subscribes first and then looks for changes since the snapshot, so that none falls in between.
fn subscribe(shared: &Shared, job: &Job, seen: &Snapshot, decision: &Decision) {
    let primary = decision.primary.as_deref();
    // A change to a child reaches its owner without any subscription, but not across namespaces.
    let needs_subscription = |read: &&Read| match read {
        Read::Get(kind, key) => !primary.is_some_and(|primary| {
            primary.key.namespace().is_none_or(|home| key.namespace == home)
                && seen.get(*kind, key).is_some_and(|object| object.is_owned_by(&primary.uid))
        }),
        Read::Search(_) => true,
        Read::Owned(_) => false,
    };
    let reads: Vec<&Read> = decision.reads.iter().filter(needs_subscription).collect();
    shared.schedule.lock().subscribe(job, reads.iter().copied());
    if reads.is_empty() {
        return;
    }

    let now = job.attached.snapshot();
    let differs = |read: &&Read| {
        let (was, is) = (read.answer(seen, primary), read.answer(&*now, primary));
        let count_only = matches!(read, Read::Search(search) if search.count_only);
        was.len() != is.len()
            || !(count_only || was.iter().zip(&is).all(|(was, is)| Arc::ptr_eq(was, is)))
    };
    if reads.into_iter().filter(|read| !seen.shares(&now, read.kind())).any(|read| differs(&read)) {
        shared.schedule.lock().missed_change(&job.key);
    }
    job.attached.index_for(&decision.reads);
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
            shared.events.record(&job.attached.account, event);
        }
    };
    let (mut halted, mut first, mut failures) = (Vec::new(), None, Vec::new());
    for (index, write) in plan.writes.iter().enumerate() {
        emit_up_to(index);
        if (write.vouches_for_plan() && !halted.is_empty()) || halted.contains(&&write.target) {
            continue;
        }
        let Err(halt) = writer.send(decision, write).await else { continue };
        halted.push(&write.target);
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
    shared: &Shared,
    job: &Job,
    failures: Vec<WriteFailure>,
    writer: &mut Writer<'_>,
) -> Option<Decision> {
    let mut last = None;
    for _ in 0..REPORT_ATTEMPTS {
        let (_, decision) = call(shared, job, Some(failures.clone())).await?;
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
