//! Runs a plugin's decisions in an ordinary `cargo test`, with no Wasm and no server.
//!
//! A [`FakeCluster`] answers reads and returns the [`Plan`]; it performs no writes. To follow a
//! plugin over time, through the real engine, write a scenario for `windlass test`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use crate::host::{Event, Host, Step};
use crate::json::decode_settings;
use crate::plugin::call;
use crate::{Access, Level, MANAGED_BY_LABEL, Manifest, Metadata, ObjectRef, Plugin, Query};
use crate::{Result, Timestamp, Value, WriteFailure};

/// 2026-01-01T00:00:00Z.
const START: Timestamp = Timestamp::from_millis(1_767_225_600_000);

/// Reads a plugin from its settings as the host would, and has it check them.
pub fn with_settings<P: Plugin>(settings: &Value) -> Result<P> {
    let plugin: P = decode_settings(&settings.to_string())?;
    plugin.manifest().map(|_| plugin)
}

/// Objects for a plugin to read, and a clock that starts at 2026-01-01T00:00:00Z.
///
/// Its methods panic, failing the test, on an object with no `apiVersion`, `kind` or `metadata`,
/// and when the plugin reads a kind that its manifest does not let it.
#[derive(Clone, Debug)]
#[must_use]
pub struct FakeCluster {
    /// By API version, kind, namespace and name, which is also the order of the host's answers.
    objects: BTreeMap<[String; 4], (Metadata, String)>,
    now: Timestamp,
    random_state: Cell<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    api_version: String,
    kind: String,
    metadata: Metadata,
}

impl Head {
    fn of(object: &Value) -> Self {
        Self::deserialize(object).unwrap_or_else(|error| panic!("{error} in {object}"))
    }
}

impl Default for FakeCluster {
    fn default() -> Self {
        Self { objects: BTreeMap::new(), now: START, random_state: Cell::new(0) }
    }
}

impl FakeCluster {
    /// An empty cluster.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an object, or replaces the one of its name.
    pub fn with(mut self, object: Value) -> Self {
        let Head { api_version, kind, metadata } = Head::of(&object);
        let key = [api_version, kind, metadata.namespace.clone(), metadata.name.clone()];
        self.objects.insert(key, (metadata, object.to_string()));
        self
    }

    /// Adds an object as the host would have applied it for `primary`, which needs a `uid`.
    pub fn with_child(self, primary: &Value, mut child: Value) -> Self {
        let Head { api_version, kind, metadata: Metadata { name, uid, .. } } = Head::of(primary);
        assert!(!uid.is_empty(), "{kind} {name} needs a metadata.uid to own a child");
        child["metadata"]["ownerReferences"] = crate::json!([
            {"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true}
        ]);
        child["metadata"]["labels"][MANAGED_BY_LABEL] = "test".into();
        self.with(child)
    }

    /// Sets the clock.
    pub fn at(self, now: Timestamp) -> Self {
        Self { now, ..self }
    }

    /// Calls `reconcile` on one primary, or on `Value::Null` for a plugin that has none.
    pub fn reconcile<P: Plugin>(&self, plugin: &P, primary: &Value) -> Result<Plan> {
        self.run(plugin, primary, None)
    }

    /// Calls `report_failure`.
    pub fn report_failure<P: Plugin>(
        &self,
        plugin: &P,
        primary: &Value,
        failures: &[WriteFailure],
    ) -> Result<Plan> {
        self.run(plugin, primary, Some(failures))
    }

    fn run<P: Plugin>(
        &self,
        plugin: &P,
        primary: &Value,
        failures: Option<&[WriteFailure]>,
    ) -> Result<Plan> {
        let primary = Some(primary).filter(|primary| !primary.is_null());
        let host = FakeHost {
            cluster: match primary {
                Some(primary) => self.clone().with(primary.clone()),
                None => self.clone(),
            },
            manifest: plugin.manifest()?,
            owner: primary.map(|primary| Head::of(primary).metadata.uid),
            plan: RefCell::default(),
        };
        let outcome = call(plugin, &host, primary.map(Value::to_string).as_deref(), failures);
        self.random_state.set(host.cluster.random_state.get());
        outcome.map(|()| host.plan.into_inner())
    }
}

struct FakeHost {
    cluster: FakeCluster,
    manifest: Manifest,
    owner: Option<String>,
    plan: RefCell<Plan>,
}

impl FakeHost {
    fn may_read(&self, api_version: &str, kind: &str) -> bool {
        let primary = self.manifest.primary.iter();
        let readable = self.manifest.uses.iter().filter(|used| used.access != [Access::Own]);
        primary.chain(readable).any(|used| used.api_version == api_version && used.kind == kind)
    }

    fn select(
        &self,
        api_version: &str,
        kind: &str,
        pick: impl Fn(&Metadata) -> bool,
    ) -> Vec<String> {
        let objects = self.cluster.objects.iter();
        objects
            .filter(|(key, (meta, _))| key[0] == api_version && key[1] == kind && pick(meta))
            .map(|(_, (_, text))| text.clone())
            .collect()
    }

    fn read(&self, api_version: &str, kind: &str, pick: impl Fn(&Metadata) -> bool) -> Vec<String> {
        assert!(self.may_read(api_version, kind), "the manifest gives no read access to {kind}");
        self.select(api_version, kind, pick)
    }
}

impl Host for FakeHost {
    fn get(&self, target: &ObjectRef) -> Option<String> {
        let namespace = target.namespace.as_deref().unwrap_or_default();
        let named = |meta: &Metadata| meta.namespace == namespace && meta.name == target.name;
        self.read(&target.api_version, &target.kind, named).pop()
    }

    fn find(&self, api_version: &str, kind: &str, query: &Query) -> Vec<String> {
        self.read(api_version, kind, |meta| {
            query.namespace.as_ref().is_none_or(|namespace| *namespace == meta.namespace)
                && query.matches(&meta.labels)
        })
    }

    fn count(&self, api_version: &str, kind: &str, query: &Query) -> u32 {
        self.find(api_version, kind, query).len().try_into().unwrap_or(u32::MAX)
    }

    fn owned(&self, api_version: &str, kind: &str) -> Vec<String> {
        let sees_all = self.may_read(api_version, kind);
        let declared = sees_all || self.manifest.uses.iter().any(|used| used.kind == kind);
        assert!(declared, "the manifest does not name {kind}");
        self.select(api_version, kind, |meta| {
            self.owner.as_ref().is_some_and(|uid| meta.is_owned_by(uid))
                && (sees_all || meta.label(MANAGED_BY_LABEL).is_some())
        })
    }

    fn record(&self, step: Step) {
        self.plan.borrow_mut().steps.push(step);
    }

    fn now(&self) -> Timestamp {
        self.cluster.now
    }

    /// The same bytes in every run of a test, but new ones in each call.
    fn random_bytes(&self, length: u32) -> Vec<u8> {
        let state = &self.cluster.random_state;
        let next = |_| {
            state
                .set(state.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1 << 60 | 1));
            state.get().to_be_bytes()[0]
        };
        (0..length).map(next).collect()
    }

    fn log(&self, level: Level, message: &str) {
        self.plan.borrow_mut().log.push((level, message.into()));
    }
}

/// What one call recorded, before the host drops the steps that would change nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// The steps, in order.
    pub steps: Vec<Step>,
    /// The log lines.
    pub log: Vec<(Level, String)>,
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).expect("a step holds JSON")
}

impl Plan {
    /// One line for each step, such as `apply ConfigMap/web`, `prune` or `status`.
    pub fn summary(&self) -> Vec<String> {
        let of_ref =
            |verb: &str, target: &ObjectRef| format!("{verb} {}/{}", target.kind, target.name);
        let of_object = |verb: &str, text: &str| {
            let Head { kind, metadata, .. } = Head::of(&parse(text));
            format!("{verb} {kind}/{}{}", metadata.generate_name, metadata.name)
        };
        let line = |step: &Step| match step {
            Step::Apply(child) => of_object("apply", child),
            Step::Keep(child) => of_ref("keep", child),
            Step::Prune => "prune".into(),
            Step::Create(object) => of_object("create", object),
            Step::Patch(target, _) => of_ref("patch", target),
            Step::Delete(target) => of_ref("delete", target),
            Step::SetStatus(_) => "status".into(),
            Step::SetFinalizer(true) => "take finalizer".into(),
            Step::SetFinalizer(false) => "release finalizer".into(),
            Step::Event(event) => format!("event {}", event.reason),
            Step::RequeueAfter(delay) => format!("requeue {delay:?}"),
        };
        self.steps.iter().map(line).collect()
    }

    /// The objects that are applied or created, in order.
    pub fn objects(&self) -> Vec<Value> {
        let objects = self.steps.iter().filter_map(|step| match step {
            Step::Apply(text) | Step::Create(text) => Some(parse(text)),
            _ => None,
        });
        objects.collect()
    }

    /// The merge patches, in order.
    pub fn patches(&self) -> Vec<(&ObjectRef, Value)> {
        let patches = self.steps.iter().filter_map(|step| match step {
            Step::Patch(target, patch) => Some((target, parse(patch))),
            _ => None,
        });
        patches.collect()
    }

    /// The Events, in order.
    pub fn events(&self) -> Vec<&Event> {
        let events = self.steps.iter().filter_map(|step| match step {
            Step::Event(event) => Some(event),
            _ => None,
        });
        events.collect()
    }

    /// The status that is set, or `Value::Null`.
    pub fn status(&self) -> Value {
        let status = self.steps.iter().rev().find_map(|step| match step {
            Step::SetStatus(status) => Some(parse(status)),
            _ => None,
        });
        status.unwrap_or_default()
    }

    /// The shortest delay after which the plugin asked to be called again.
    pub fn requeue(&self) -> Option<Duration> {
        let delays = self.steps.iter().filter_map(|step| match step {
            Step::RequeueAfter(delay) => Some(*delay),
            _ => None,
        });
        delays.min()
    }
}
