//! One decision for one key: call the plugin, then check its plan. The live host, the shadow, the
//! harness and replay all decide here.

use crate::call::Environment;
use crate::deletion::CleanUpView;
use crate::{
    Call, Deletion, GuestError, Key, Log, Moment, Object, PRIMARY, Plan, Program, Read, Redactor,
    View, Write, WriteFailure, check, origin,
};
use std::sync::{Arc, OnceLock};

/// Why a key is not called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Skip {
    #[error(
        "the plugin does not see it: it is gone, or outside the plugin's namespaces or selector"
    )]
    Absent,
    #[error("it is being deleted, and does not hold the plugin's finalizer")]
    Terminating,
    #[error("it is being deleted, and the garbage collector has yet to orphan its children")]
    Orphaning,
}

#[derive(Clone)]
pub struct Decision {
    pub program: Arc<Program>,
    pub view: Arc<dyn View>,
    pub moment: Moment,
    pub key: Key,
    pub primary: Option<Arc<Object>>,
    /// All that the outcome depends on besides the primary, in no order.
    pub reads: Vec<Read>,
    pub log: Log,
    pub peak_memory: usize,
    pub outcome: Result<Plan, GuestError>,
    redactor: OnceLock<Arc<Redactor>>,
}

/// The primary to call the plugin with; none for a plugin that has no primary kind.
pub fn primary_of(
    program: &Program,
    view: &dyn View,
    key: &Key,
) -> Result<Option<Arc<Object>>, Skip> {
    if program.manifest.primary.is_none() {
        return if *key == Key::default() { Ok(None) } else { Err(Skip::Absent) };
    }
    let primary = view.get(PRIMARY, key).ok_or(Skip::Absent)?;
    let finalizer = program.manifest.finalizer.as_ref();
    let held = finalizer.is_some_and(|finalizer| primary.has_finalizer(finalizer));
    match Deletion::of(&primary) {
        Some(_) if !held => Err(Skip::Terminating),
        // Any clean-up would race the collector for the children.
        Some(Deletion::Orphaning) => Err(Skip::Orphaning),
        _ => Ok(Some(primary)),
    }
}

/// Calls `reconcile`, which blocks, and checks the plan. Nothing is written.
pub fn decide(
    program: &Arc<Program>,
    view: Arc<dyn View>,
    key: &Key,
    moment: Moment,
) -> Result<Decision, Skip> {
    run(program, view, key, moment, None)
}

/// As [`decide`], for `report-failure`.
pub fn decide_report(
    program: &Arc<Program>,
    view: Arc<dyn View>,
    key: &Key,
    moment: Moment,
    failures: &[WriteFailure],
) -> Result<Decision, Skip> {
    run(program, view, key, moment, Some(failures))
}

fn run(
    program: &Arc<Program>,
    view: Arc<dyn View>,
    key: &Key,
    moment: Moment,
    failures: Option<&[WriteFailure]>,
) -> Result<Decision, Skip> {
    let primary = primary_of(program, &*view, key)?;
    let rejoining = primary.as_deref().filter(|_| failures.is_none());
    if let Some(plan) = rejoining.and_then(|primary| origin::rejoin(program, &*view, primary)) {
        let children = plan.writes.iter();
        return Ok(Decision {
            program: program.clone(),
            view,
            moment,
            key: key.clone(),
            primary,
            reads: children.map(|write| Read::Get(write.kind, write.target.key.clone())).collect(),
            log: Log::default(),
            peak_memory: 0,
            outcome: Ok(plan),
            redactor: OnceLock::new(),
        });
    }
    let env = Environment {
        manifest: program.manifest.clone(),
        view: match primary.clone().filter(|primary| primary.terminating) {
            Some(primary) => {
                Arc::new(CleanUpView { view: view.clone(), program: program.clone(), primary })
            }
            None => view.clone(),
        },
        primary: primary.clone(),
        reporting: failures.is_some(),
    };
    let mut call =
        Call::for_describe(program.settings.clone(), program.limits, moment).with_env(env);
    let returned = match failures {
        Some(failures) => program.guest.report_failure(&mut call, failures),
        None => program.guest.reconcile(&mut call),
    };
    let Call { steps, mut reads, logged, peak_memory, gap, .. } = call;
    let outcome = gap.map_or(returned, |gap| Err(GuestError::Unavailable(gap))).and_then(|()| {
        Ok(check::plan(program, &*view, primary.as_ref(), &moment, steps, &mut reads)?)
    });
    Ok(Decision {
        program: program.clone(),
        view,
        moment,
        key: key.clone(),
        primary,
        reads: reads.into_iter().collect(),
        log: logged,
        peak_memory,
        outcome,
        redactor: OnceLock::new(),
    })
}

impl Decision {
    /// Empty if the call failed.
    pub fn writes(&self) -> &[Write] {
        self.outcome.as_ref().map_or(&[], |plan| &plan.writes)
    }

    /// The primary and every object read, by kind, in order and without repeats. Deciding on these
    /// alone gives the same outcome.
    pub fn inputs(&self) -> Vec<(crate::KindIndex, Arc<Object>)> {
        let answers = self.reads.iter().flat_map(|read| {
            let objects = read.answer(&*self.view, self.primary.as_deref());
            objects.into_iter().map(|object| (read.kind(), object))
        });
        let mut inputs: Vec<_> =
            self.primary.iter().map(|primary| (PRIMARY, primary.clone())).chain(answers).collect();
        inputs.sort_by(|a, b| (a.0, &a.1.key).cmp(&(b.0, &b.1.key)));
        inputs.dedup_by(|a, b| a.0 == b.0 && a.1.key == b.1.key);
        inputs
    }

    /// About how much memory its reads and its plan take.
    pub fn memory_bytes(&self) -> usize {
        let plan = self.outcome.as_ref().map_or(0, Plan::memory_bytes);
        plan + self.reads.iter().map(Read::memory_bytes).sum::<usize>()
    }

    /// Masks the data of every Secret that this decision read or would write. The first use repeats
    /// the call's reads.
    pub fn redactor(&self) -> Arc<Redactor> {
        self.redactor.get_or_init(|| Arc::new(self.learn_secrets())).clone()
    }

    fn learn_secrets(&self) -> Redactor {
        let mut redactor = Redactor::default();
        let manifest = &self.program.manifest;
        if !manifest.kinds().any(|used| used.kind().is_secret()) {
            return redactor;
        }
        for (kind, object) in self.inputs() {
            if manifest.kind_at(kind).kind().is_secret() {
                redactor.learn(&object.value());
            }
        }
        let to_secrets = self.writes().iter().filter(|write| write.target.kind.is_secret());
        for secret in to_secrets.filter_map(|write| write.after()) {
            redactor.learn(&secret);
        }
        redactor
    }
}
