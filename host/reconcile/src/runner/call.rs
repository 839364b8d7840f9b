//! One call, and all the work that grows with what it read and planned. It runs on the version's
//! own threads, so that it delays no other plugin.

use super::Shared;
use super::room::Room;
use super::schedule::{Ended, Job};
use crate::{Allowance, Reconciler, Snapshot, Urgency, coarsen};
use std::sync::Arc;
use std::time::Instant;
use windlass_model::text::one_line;
use windlass_model::{
    Decision, GuestError, Key, Level, Read, TrapCause, View, WriteFailure, decide, decide_report,
};

enum Undecided {
    Ended(Ended),
    /// The decision was dropped, as it needs this much memory.
    NoRoom(usize),
}

/// Calls `reconcile` on the cache as it is by then, and subscribes the key to what it read. Given
/// failures, it calls `report-failure`.
pub(super) async fn run(
    shared: &Arc<Shared>,
    job: &Job,
    failures: Option<&[WriteFailure]>,
) -> Result<(Decision, Room), Ended> {
    // A pass that has written something must not start again for want of time.
    let urgency = if failures.is_some() { Urgency::Slow } else { job.urgency };
    let mut room = shared.rooms.empty();
    loop {
        let call = Call {
            shared: shared.clone(),
            reconciler: job.reconciler.clone(),
            key: job.key.clone(),
            failures: failures.map(<[_]>::to_vec),
        };
        let span = tracing::Span::current();
        let work = move |allowance| span.in_scope(|| call.make(allowance, room));
        match job.reconciler.calls.run(&job.key, urgency, work).await {
            Ok(decided) => return Ok(decided),
            Err(Undecided::Ended(ended)) => return Err(ended),
            Err(Undecided::NoRoom(bytes)) => room = shared.rooms.wait_for(bytes).await,
        }
    }
}

struct Call {
    shared: Arc<Shared>,
    reconciler: Arc<Reconciler>,
    key: Key,
    failures: Option<Vec<WriteFailure>>,
}

impl Call {
    fn make(self, allowance: Allowance, mut room: Room) -> Result<(Decision, Room), Undecided> {
        let Self { shared, reconciler, key, failures } = &self;
        let (started, seen, moment) =
            (Instant::now(), reconciler.snapshot(), reconciler.engine.moment());
        let program = match allowance {
            Allowance::Full => &reconciler.program,
            Allowance::Brief => &reconciler.brief,
        };
        let decision = match failures {
            Some(failures) => decide_report(program, seen.clone(), key, moment, failures),
            None => decide(program, seen.clone(), key, moment),
        };
        let mut decision = decision.map_err(|_| Undecided::Ended(Ended::Absent))?;
        let took = started.elapsed();
        reconciler.index_for(&decision.reads);
        if matches!(decision.outcome, Err(GuestError::Trap { cause: TrapCause::Time, .. }))
            && program.limits != reconciler.program.limits
        {
            return Err(Undecided::Ended(Ended::NeedsTime));
        }
        decision.program = reconciler.program.clone();
        // What the plan that failed holds cannot be given back until it has been reported.
        let bytes = if failures.is_some() { 0 } else { decision.memory_bytes() };
        if !shared.rooms.try_grow(&mut room, bytes) {
            return Err(Undecided::NoRoom(bytes));
        }
        shared.metrics.called(&decision, took);
        log(&decision);
        if failures.is_none() {
            self.subscribe(&seen, &decision);
        }
        if !decision.outcome.as_ref().is_ok_and(|plan| plan.writes.is_empty()) {
            // Any failure needs it, and by then the pass is back on the async thread.
            decision.redactor();
        }
        Ok((decision, room))
    }

    /// Subscribes first and then looks for changes since the snapshot, so that none falls in
    /// between.
    fn subscribe(&self, seen: &Snapshot, decision: &Decision) {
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
        let reads = coarsen(decision.reads.iter().filter(needs_subscription).cloned().collect());
        self.shared.schedule.lock().subscribe(&self.key, &self.reconciler, &reads);
        if reads.is_empty() {
            return;
        }

        let now = self.reconciler.snapshot();
        let differs = |read: &Read| {
            let (was, is) = (read.answer(seen, primary), read.answer(&*now, primary));
            let count_only = matches!(read, Read::Search(search) if search.count_only);
            was.len() != is.len()
                || !(count_only || was.iter().zip(&is).all(|(was, is)| Arc::ptr_eq(was, is)))
        };
        if reads.iter().filter(|read| !seen.shares(&now, read.kind())).any(differs) {
            self.shared.schedule.lock().missed_change(&self.key);
        }
    }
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
