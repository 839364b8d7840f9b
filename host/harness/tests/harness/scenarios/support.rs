//! A plugin whose `reconcile` is a closure, and ways to run a scenario on it.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use windlass_harness::report::Outcome;
use windlass_harness::{Faults, Plugin, offline, runtime, scenario};
use windlass_model::{Call, Guest, GuestError, Kind, Step, WriteFailure};

pub const WIDGET_CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.test.io}, spec: {group: test.io, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}, status: {type: object, properties: {note: {type: string}}}}}}}]}}";
/// Inserted into a scenario's text for `WIDGET`.
const WIDGET: &str =
    "{apiVersion: test.io/v1, kind: Widget, metadata: {name: w}, spec: {text: one}}";

type Reconcile = dyn Fn(&mut Call, &Value) -> Result<(), GuestError> + Send + Sync;

struct Closure {
    /// A merge patch of the usual manifest.
    manifest: Value,
    reconcile: Box<Reconcile>,
}

impl Guest for Closure {
    fn describe(&self, call: &mut Call) -> Result<String, GuestError> {
        if call.settings().contains("bad") {
            return Err(GuestError::Permanent("colour must not be bad".into()));
        }
        let core = |kind, plural| json!({"apiVersion": "v1", "kind": kind, "plural": plural, "access": ["read", "own", "create"]});
        let mut manifest = json!({
            "name": "widgets", "version": "0.1.0", "finalizer": "test.io/hold",
            "primary": {"apiVersion": "test.io/v1", "kind": "Widget", "plural": "widgets", "access": ["status"]},
            "uses": [core("ConfigMap", "configmaps"), core("Secret", "secrets"), core("Service", "services")],
        });
        json_patch::merge(&mut manifest, &self.manifest);
        Ok(manifest.to_string())
    }

    fn reconcile(&self, call: &mut Call) -> Result<(), GuestError> {
        let primary = call.primary().expect("the manifest has a primary").value();
        (self.reconcile)(call, &primary)
    }

    fn report_failure(&self, _: &mut Call, _: &[WriteFailure]) -> Result<(), GuestError> {
        Ok(())
    }
}

pub fn plugin(
    reconcile: impl Fn(&mut Call, &Value) -> Result<(), GuestError> + Send + Sync + 'static,
) -> Plugin {
    plugin_with(json!({}), reconcile)
}

/// `manifest` is merged into the usual one.
pub fn plugin_with(
    manifest: Value,
    reconcile: impl Fn(&mut Call, &Value) -> Result<(), GuestError> + Send + Sync + 'static,
) -> Plugin {
    Plugin::new(Arc::new(Closure { manifest, reconcile: Box::new(reconcile) }))
}

/// Copies `spec.text` and the setting `colour` into a child, and then says so in the status.
pub fn copier() -> Plugin {
    plugin(|call, widget| {
        let settings: Value = serde_json::from_str(call.settings()).expect("settings are JSON");
        let data = json!({"text": widget["spec"]["text"], "colour": settings["colour"].as_str().unwrap_or("none")});
        call.log(windlass_model::Level::Info, "copying");
        apply(call, "ConfigMap", &widget["metadata"]["name"], data)?;
        note(call, "copied")
    })
}

pub fn apply(call: &mut Call, kind: &str, name: &Value, data: Value) -> Result<(), GuestError> {
    Ok(call.record(Step::Apply(
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": data})
            .to_string(),
    ))?)
}

pub fn note(call: &mut Call, text: impl ToString) -> Result<(), GuestError> {
    Ok(call.record(Step::SetStatus(json!({"note": text.to_string()}).to_string()))?)
}

pub fn gadget_crd() -> String {
    WIDGET_CRD.replace("widget", "gadget").replace("Widget", "Gadget")
}

pub fn config_map() -> Kind {
    Kind::new("v1", "ConfigMap")
}

/// A whole scenario, whose `body` starts on line 4.
pub fn text(body: &str) -> String {
    format!(
        "version: 1\nname: a test\ncrds: [{WIDGET_CRD}]\n{}",
        body.trim_start_matches('\n').replace("WIDGET", WIDGET)
    )
}

pub fn run_text(plugin: &Plugin, text: &str, faults: Faults) -> Vec<Outcome> {
    let scenarios = scenario::parse(Path::new("test.yaml"), text.as_bytes())
        .unwrap_or_else(|error| panic!("{error}"));
    runtime().unwrap().block_on(offline(&scenarios[0], plugin, faults))
}

/// The failure as it is printed, if there is one.
pub fn failure(outcomes: &[Outcome]) -> Option<String> {
    outcomes.iter().find_map(|outcome| Some(outcome.failure.as_ref()?.to_string()))
}

/// Under every fault too.
#[track_caller]
pub fn passes(plugin: &Plugin, body: &str) {
    if let Some(failure) = failure(&run_text(plugin, &text(body), Faults::All)) {
        panic!("{failure}");
    }
}

/// With a report that holds each of `parts`.
#[track_caller]
pub fn fails(plugin: &Plugin, body: &str, parts: &[&str]) -> String {
    let failure =
        failure(&run_text(plugin, &text(body), Faults::All)).expect("the scenario should fail");
    for part in parts {
        assert!(failure.contains(part), "no {part:?} in:\n{failure}");
    }
    failure
}

/// The whole text of a scenario is refused when it is read.
#[track_caller]
pub fn refused(text: &str, line: usize, message: &str) {
    let error = scenario::parse(Path::new("test.yaml"), text.as_bytes()).expect_err(text);
    assert!(
        error.line == Some(line) && error.message.contains(message),
        "{error}\nis not line {line} with {message:?}"
    );
}
