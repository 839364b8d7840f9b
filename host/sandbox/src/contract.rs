//! The contract's imports, and its types as the model's. Generated bindings stay in this file.

use std::sync::Arc;

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{HasSelf, InstancePre, Linker};
use wasmtime::error::Context;
use wasmtime::{Result, bail};
use windlass_model::{
    Key, Kind, LabelTest, Level, Object, ObjectRef, Query, Requirement, Selector, Severity, Step,
    WriteFailure,
};

use self::exports::windlass::reconcile::reconciler;
pub use self::exports::windlass::reconcile::reconciler::{Failure, Guest as Reconciler};
use self::windlass::reconcile::{cluster, context, plan, types};
use crate::state::State;

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "plugin",
    imports: { default: trappable },
});

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    Plugin::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub const EXPORT: &str = "windlass:reconcile/reconciler";
pub const VERSION: &str = "1.0.0";

/// Checks the types of the exports, which the bindings would leave until the first call.
pub fn bind(instance: InstancePre<State>) -> Result<PluginPre<State>> {
    let (code, types) = (instance.component(), instance.instance_type());
    let interface = code.get_export_index(None, format!("{EXPORT}@{VERSION}"));
    let function = |name| match code.get_export(interface.as_ref(), name) {
        Some((ComponentItem::ComponentFunc(function), _)) => Ok(function),
        _ => bail!("it has no function {name}"),
    };
    function("describe")?.typecheck::<(), (Result<String, String>,)>(&types).context("describe")?;
    function("reconcile")?
        .typecheck::<(Option<&str>,), (Result<(), Failure>,)>(&types)
        .context("reconcile")?;
    function("report-failure")?
        .typecheck::<(Option<&str>, &[reconciler::WriteFailure]), (Result<(), String>,)>(&types)
        .context("report-failure")?;
    PluginPre::new(instance)
}

impl types::Host for State {}

impl cluster::Host for State {
    fn get(&mut self, target: types::ObjectRef) -> Result<Option<String>> {
        Ok(self.call.get(&target.into())?.map(|object| object.json().to_owned()))
    }

    fn find(&mut self, query: cluster::Query) -> Result<Vec<String>> {
        Ok(texts(self.call.find(query.into())?))
    }

    fn count(&mut self, query: cluster::Query) -> Result<u32> {
        Ok(self.call.count(query.into())?)
    }

    fn owned(&mut self, kind: types::Kind) -> Result<Vec<String>> {
        Ok(texts(self.call.owned(&kind.into())?))
    }
}

fn texts(objects: Vec<Arc<Object>>) -> Vec<String> {
    objects.iter().map(|object| object.json().to_owned()).collect()
}

impl plan::Host for State {
    fn apply(&mut self, child: String) -> Result<()> {
        Ok(self.call.record(Step::Apply(child))?)
    }

    fn keep(&mut self, child: types::ObjectRef) -> Result<()> {
        Ok(self.call.record(Step::Keep(child.into()))?)
    }

    fn prune(&mut self) -> Result<()> {
        Ok(self.call.record(Step::Prune)?)
    }

    fn create(&mut self, object: String) -> Result<()> {
        Ok(self.call.record(Step::Create(object))?)
    }

    fn patch(&mut self, target: types::ObjectRef, merge_patch: String) -> Result<()> {
        Ok(self.call.record(Step::Patch(target.into(), merge_patch))?)
    }

    fn delete(&mut self, target: types::ObjectRef) -> Result<()> {
        Ok(self.call.record(Step::Delete(target.into()))?)
    }

    fn set_status(&mut self, status: String) -> Result<()> {
        Ok(self.call.record(Step::SetStatus(status))?)
    }

    fn set_finalizer(&mut self, held: bool) -> Result<()> {
        Ok(self.call.record(Step::SetFinalizer(held))?)
    }

    fn event(
        &mut self,
        severity: plan::Severity,
        reason: String,
        note: String,
        regarding: Option<types::ObjectRef>,
    ) -> Result<()> {
        let severity = match severity {
            plan::Severity::Normal => Severity::Normal,
            plan::Severity::Warning => Severity::Warning,
        };
        Ok(self.call.record(Step::Event {
            severity,
            reason,
            note,
            regarding: regarding.map(Into::into),
        })?)
    }

    fn requeue_after(&mut self, millis: u64) -> Result<()> {
        Ok(self.call.record(Step::RequeueAfter(millis))?)
    }
}

impl context::Host for State {
    fn settings(&mut self) -> Result<String> {
        Ok(self.call.settings().to_owned())
    }

    fn now(&mut self) -> Result<u64> {
        Ok(self.call.now())
    }

    fn random_bytes(&mut self, length: u32) -> Result<Vec<u8>> {
        Ok(State::random_bytes(self, length.into())?)
    }

    fn log(&mut self, level: context::Level, message: String) -> Result<()> {
        let level = match level {
            context::Level::Debug => Level::Debug,
            context::Level::Info => Level::Info,
            context::Level::Warn => Level::Warn,
            context::Level::Error => Level::Error,
        };
        self.call.log(level, &message);
        Ok(())
    }
}

impl From<types::Kind> for Kind {
    fn from(kind: types::Kind) -> Self {
        Self::new(kind.api_version, kind.kind)
    }
}

impl From<types::ObjectRef> for ObjectRef {
    fn from(target: types::ObjectRef) -> Self {
        Self::new(target.kind.into(), Key::new(target.namespace.unwrap_or_default(), target.name))
    }
}

impl From<cluster::Query> for Query {
    fn from(query: cluster::Query) -> Self {
        let selector = Selector(query.labels.into_iter().map(Into::into).collect());
        Self { kind: query.kind.into(), namespace: query.namespace.map(Into::into), selector }
    }
}

impl From<cluster::LabelRequirement> for Requirement {
    fn from(requirement: cluster::LabelRequirement) -> Self {
        let compact = |values: Vec<String>| values.into_iter().map(Into::into).collect();
        let test = match requirement.test {
            cluster::LabelTest::OneOf(values) => LabelTest::OneOf(compact(values)),
            cluster::LabelTest::NoneOf(values) => LabelTest::NoneOf(compact(values)),
            cluster::LabelTest::Present => LabelTest::Present,
            cluster::LabelTest::Absent => LabelTest::Absent,
        };
        Self { key: requirement.key.into(), test }
    }
}

impl From<&WriteFailure> for reconciler::WriteFailure {
    fn from(failure: &WriteFailure) -> Self {
        let ObjectRef { kind, key } = &failure.target;
        let kind =
            types::Kind { api_version: kind.api_version.to_string(), kind: kind.kind.to_string() };
        Self {
            target: types::ObjectRef {
                kind,
                namespace: key.namespace().map(Into::into),
                name: key.name.to_string(),
            },
            reason: failure.reason.clone(),
            message: failure.message.clone(),
        }
    }
}
