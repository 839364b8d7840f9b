//! One call of a plugin: everything that its imports reach, and all that it leaves behind.

use crate::text::clip;
use crate::time::Millis;
use crate::{
    Access, Key, Kind, KindIndex, KindUse, LabelTest, Limits, Manifest, Object, ObjectRef, Primary,
    Program, Query, Read, Search, Step, View, check,
};
use serde::{Deserialize, Serialize};
use std::{collections::HashSet, sync::Arc};

/// Each read is kept as a subscription until the key's next call. This is room for about a
/// hundred thousand.
const MAX_READ_BYTES: usize = 16 << 20;
const READ_OVERHEAD: usize = 96;
/// Above the 3 MiB that the API server takes in a request. Checking a step takes many times its
/// size.
const MAX_STEP_MIB: usize = 4;
/// Charged per log line, so that empty lines count too.
const LOG_LINE_OVERHEAD: usize = 64;
/// The most kept of a call's last error line once its log is full.
const MAX_LAST_ERROR: usize = 2048;

/// The clock and the randomness of one call. With the same moment and view, a call repeats.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Moment {
    pub now: Millis,
    pub seed: [u8; 32],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    pub level: Level,
    pub message: String,
}

/// What a call has logged, within its limit.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub lines: Vec<LogLine>,
    /// Lines lost to the limit.
    pub dropped: u64,
    bytes: usize,
    last_error: Option<String>,
}

impl Log {
    /// The last line at level error, even if the log was full by then: a panic's message.
    pub fn last_error(&self) -> Option<&str> {
        self.last_error.as_deref()
    }
}

/// The host's reason for not doing what a plugin asked. It ends the call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

/// Returns early with a [`Refusal`], whose message is written as for `format!`.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::Refusal(format!($($message)+)))
    };
}
pub(crate) use refuse;

/// What `describe` lacks.
pub(crate) struct Environment {
    pub program: Arc<Program>,
    pub view: Arc<dyn View>,
    pub primary: Option<Primary>,
    /// This is `report-failure`.
    pub reporting: bool,
}

#[derive(Default)]
pub struct Call {
    settings: Arc<str>,
    limits: Limits,
    moment: Moment,
    env: Option<Environment>,
    read_bytes: usize,
    plan_bytes: usize,
    pub(crate) reads: HashSet<Read>,
    /// Why a read could not be answered, if one could not.
    pub(crate) gap: Option<String>,
    pub steps: Vec<Step>,
    pub logged: Log,
    /// The most memory that the guest had, in bytes. The sandbox sets it.
    pub peak_memory: usize,
}

impl Call {
    /// A call that may use `context` only.
    pub fn for_describe(settings: Arc<str>, limits: Limits, moment: Moment) -> Self {
        Self { settings, limits, moment, ..Self::default() }
    }

    /// The same call, with the cluster and the plan too.
    pub(crate) fn with_env(self, env: Environment) -> Self {
        Self { env: Some(env), ..self }
    }

    pub fn settings(&self) -> &str {
        &self.settings
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn now(&self) -> Millis {
        self.moment.now
    }

    /// The source of all of the call's randomness.
    pub fn seed(&self) -> [u8; 32] {
        self.moment.seed
    }

    pub fn primary(&self) -> Option<Arc<Object>> {
        let env = self.env.as_ref()?;
        env.primary.as_ref().map(|it| env.program.filters[it.kind].shown(it.object.clone()))
    }

    pub fn log(&mut self, level: Level, message: &str) {
        let log = &mut self.logged;
        if level == Level::Error {
            log.last_error = Some(clip(message, MAX_LAST_ERROR));
        }
        let room = ((self.limits.log_kib as usize) << 10).saturating_sub(log.bytes);
        if room <= LOG_LINE_OVERHEAD {
            log.dropped += 1;
            return;
        }
        let message = clip(message, room - LOG_LINE_OVERHEAD);
        log.bytes += message.len() + LOG_LINE_OVERHEAD;
        log.lines.push(LogLine { level, message });
    }

    pub fn get(&mut self, target: &ObjectRef) -> Result<Option<Arc<Object>>, Refusal> {
        let (index, used) = self.readable(&target.kind)?;
        check_scope(used, &target.key)?;
        Ok(self.read(Read::Get(index, target.key.clone()), target.size())?.pop())
    }

    /// `by` is the name of an index, and a value that a match has in it.
    pub fn find(
        &mut self,
        query: Query,
        by: Option<(&str, &str)>,
    ) -> Result<Vec<Arc<Object>>, Refusal> {
        let (search, size) = self.search(query, by)?;
        self.read(Read::Search(Arc::new(search)), size)
    }

    pub fn count(&mut self, query: Query, by: Option<(&str, &str)>) -> Result<u32, Refusal> {
        let (search, size) = self.search(query, by)?;
        let search = Arc::new(Search { count_only: true, ..search });
        let env = self.subscribe(&Read::Search(search.clone()), size)?;
        Ok(env.view.count(&search).try_into().unwrap_or(u32::MAX))
    }

    pub fn owned(&mut self, kind: &Kind) -> Result<Vec<Arc<Object>>, Refusal> {
        let env = self.env()?;
        let (index, _) = declared(&env.program.manifest, kind)?;
        if env.primary.is_none() {
            refuse!("owned needs a primary, and the manifest names none; use find");
        }
        self.read(Read::Owned(index), 0)
    }

    pub fn is_served(&mut self, kind: &Kind) -> Result<bool, Refusal> {
        let env = self.env()?;
        let (index, _) = declared(&env.program.manifest, kind)?;
        let is_served = env.view.serves(index);
        self.reads.insert(Read::Served(index));
        Ok(is_served)
    }

    pub fn why_unhealthy(&mut self, target: &ObjectRef) -> Result<Option<String>, Refusal> {
        let (index, used) = declared(&self.env()?.program.manifest, &target.kind)?;
        check_scope(used, &target.key)?;
        self.trouble(index, target, |_| None)
    }

    pub fn why_pending(&mut self, child: &str) -> Result<Option<String>, Refusal> {
        let Environment { program, view, primary, .. } = self.env()?;
        let Some(primary) = primary.clone() else {
            refuse!("why-pending needs a primary, and the manifest names none");
        };
        if child.len() > MAX_STEP_MIB << 20 {
            refuse!("why-pending: the child is larger than {MAX_STEP_MIB} MiB; make it smaller");
        }
        let wanted = check::WantedChild::of(program, &**view, &primary, child)
            .map_err(|Refusal(problem)| Refusal(format!("why-pending: {problem}")))?;
        let program = program.clone();
        self.trouble(wanted.kind, &wanted.target, |live| {
            (!wanted.is_applied(live, &program, &primary)).then_some("it has yet to be updated")
        })
    }

    /// Why the object is unhealthy, unless `first` has another complaint about it.
    fn trouble(
        &mut self,
        kind: KindIndex,
        target: &ObjectRef,
        first: impl FnOnce(&Object) -> Option<&'static str>,
    ) -> Result<Option<String>, Refusal> {
        let env = self.subscribe(&Read::Get(kind, target.key.clone()), target.size())?;
        let why = match env.view.get(kind, &target.key) {
            None => Some("it does not exist".into()),
            Some(live) if live.terminating => Some("it is being deleted".into()),
            Some(live) => match first(&live) {
                Some(complaint) => Some(complaint.into()),
                None if live.is_trimmed() => refuse!(
                    "the health of {target} depends on more than the manifest's fields; take \
                     fields off that kind"
                ),
                None => live.trouble(&target.kind),
            },
        };
        Ok(why.map(|why| format!("{target}: {why}")))
    }

    pub fn record(&mut self, step: Step) -> Result<(), Refusal> {
        if self.env()?.reporting && !matches!(step, Step::SetStatus(_) | Step::Event { .. }) {
            refuse!("report-failure may record set-status and event only, not {}", step.name());
        }
        let Limits { plan_steps, plan_mib, .. } = self.limits;
        self.plan_bytes += step.size();
        if self.steps.len() >= plan_steps as usize {
            refuse!(
                "the plan has more than {plan_steps} steps; record fewer, or raise limits.planSteps"
            );
        }
        if self.plan_bytes > (plan_mib as usize) << 20 {
            refuse!("the plan is larger than {plan_mib} MiB; record less, or raise limits.planMiB");
        }
        if step.size() > MAX_STEP_MIB << 20 {
            refuse!(
                "one {} is larger than {MAX_STEP_MIB} MiB, which no API server would take; make \
                 the object smaller",
                step.name()
            );
        }
        self.steps.push(step);
        Ok(())
    }

    fn env(&self) -> Result<&Environment, Refusal> {
        self.env.as_ref().ok_or_else(|| {
            Refusal("describe may use the context only, not the cluster or the plan".into())
        })
    }

    fn readable(&self, kind: &Kind) -> Result<(KindIndex, &KindUse), Refusal> {
        let manifest = &self.env()?.program.manifest;
        let (index, used) = declared(manifest, kind)?;
        if manifest.can_read(index) {
            Ok((index, used))
        } else {
            Err(lacks_access(used, Access::Read))
        }
    }

    /// The search, and about how many bytes it holds.
    fn search(&self, query: Query, by: Option<(&str, &str)>) -> Result<(Search, usize), Refusal> {
        let Query { kind, namespace, selector } = query;
        let (index, used) = self.readable(&kind)?;
        let namespace = namespace.filter(|namespace| !namespace.is_empty());
        if used.cluster_scoped && namespace.is_some() {
            refuse!("{} is cluster-scoped: leave the namespace out of the query", used.kind);
        }
        let mut size = namespace.as_ref().map_or(0, |namespace| namespace.len());
        for requirement in &selector.0 {
            size += READ_OVERHEAD + requirement.key.len();
            if let LabelTest::OneOf(values) | LabelTest::NoneOf(values) = &requirement.test {
                size += values.iter().map(|value| READ_OVERHEAD + value.len()).sum::<usize>();
            }
        }
        let mut indexed = None;
        if let Some((name, value)) = by {
            let Some((position, _)) = (0..).zip(used.indexes.keys()).find(|(_, it)| *it == name)
            else {
                refuse!("{} has no index {:?}; add it to indexes", used.kind, clip(name, 100));
            };
            size += value.len();
            indexed = Some((position, value.into()));
        }
        Ok((Search { kind: index, namespace, selector, indexed, count_only: false }, size))
    }

    fn read(&mut self, read: Read, size: usize) -> Result<Vec<Arc<Object>>, Refusal> {
        let env = self.subscribe(&read, size)?;
        let answer = read.answer(&*env.view, env.primary.as_deref()).into_iter();
        Ok(answer.map(|object| env.program.filters[read.kind()].shown(object)).collect())
    }

    /// Notes a read, provided that it can be answered in full.
    fn subscribe(&mut self, read: &Read, size: usize) -> Result<&Environment, Refusal> {
        let env = self.env()?;
        check_served(&env.program.manifest, &*env.view, read.kind())?;
        if let Some(gap) = env.view.gap(read, env.primary.as_deref()) {
            return Err(Refusal(self.gap.insert(gap).clone()));
        }
        if !self.reads.contains(read) {
            self.read_bytes += READ_OVERHEAD + size;
            if self.read_bytes > MAX_READ_BYTES {
                refuse!(
                    "the call makes too many distinct reads; use one find in place of many gets"
                );
            }
            self.reads.insert(read.clone());
        }
        self.env()
    }
}

pub(crate) fn check_served(
    manifest: &Manifest,
    view: &dyn View,
    kind: KindIndex,
) -> Result<(), Refusal> {
    if !view.serves(kind) {
        refuse!(
            "the cluster does not serve the optional kind {}; ask is-served first",
            manifest.kind_at(kind).kind()
        );
    }
    Ok(())
}

pub(crate) fn declared<'a>(
    manifest: &'a Manifest,
    kind: &Kind,
) -> Result<(KindIndex, &'a KindUse), Refusal> {
    let Some(found) = manifest.find(kind) else {
        refuse!("the manifest does not name {}: add it to uses", clip(&kind.to_string(), 300));
    };
    Ok(found)
}

pub(crate) fn lacks_access(used: &KindUse, access: Access) -> Refusal {
    Refusal(format!("the manifest has no {access} access to {}: add it", used.kind()))
}

pub(crate) fn check_scope(used: &KindUse, key: &Key) -> Result<(), Refusal> {
    let problem = match (used.cluster_scoped, key.namespace()) {
        (true, Some(_)) => "is cluster-scoped: leave its namespace out",
        (false, None) => "needs a namespace",
        _ => return Ok(()),
    };
    Err(Refusal(format!("{} {:?} {problem}", used.kind, clip(&key.name, 253))))
}
