//! Scenarios about which objects and kinds a plugin has: selected namespaces, pauses, several
//! primaries, optional kinds, and tracked or inherited children.

use serde_json::json;
use windlass_harness::Plugin;
use windlass_model::{Kind, Step};

use super::support::*;

const DEFAULT_IS_OURS: &str = "{Namespace/default: {metadata: {labels: {team: a}}}}";

/// Notes whether Gadgets are served.
fn gadget_watcher(optional: bool) -> Plugin {
    let gadgets = json!({"apiVersion": "test.io/v1", "kind": "Gadget", "plural": "gadgets", "access": ["read"], "optional": optional});
    plugin_with(json!({"uses": [gadgets]}), |call, _| {
        let is_served = call.is_served(&Kind::new("test.io/v1", "Gadget"))?;
        note(call, is_served)
    })
}

#[test]
fn a_namespace_selector_follows_the_labels_in_either_spelling() {
    for selector in ["team=a", "{matchLabels: {team: a}}"] {
        let body = format!(
            "
namespaceSelector: {selector}
steps:
- apply: [WIDGET]
  expect: {{writes: []}}
- patch: {DEFAULT_IS_OURS}
  expect: {{writes: [create ConfigMap/w, status Widget/w]}}
- patch: {{Namespace/default: {{metadata: {{labels: {{team: b}}}}}}, Widget/w: {{spec: {{text: two}}}}}}
  expect: {{writes: []}}
"
        );
        passes(&copier(), &body);
    }
}

#[test]
fn a_primary_that_has_left_the_namespace_selector_is_still_finalized() {
    let holder = plugin(|call, widget| {
        let is_living = widget["metadata"]["deletionTimestamp"].is_null();
        Ok(call.record(Step::SetFinalizer(is_living))?)
    });
    let body = format!(
        "
namespaceSelector: team=a
steps:
- apply: [WIDGET]
  patch: {DEFAULT_IS_OURS}
- patch: {{Namespace/default: {{metadata: {{labels: {{team: b}}}}}}}}
- delete: Widget/w
  expect: {{absent: Widget/w}}
"
    );
    passes(&holder, &body);
}

#[test]
fn a_paused_primary_is_left_alone_and_has_no_timer_until_it_is_resumed() {
    let poller = plugin(|call, widget| {
        call.record(Step::RequeueAfter(60_000))?;
        note(call, widget["spec"]["text"].as_str().unwrap())
    });
    let body = "
steps:
- apply: [WIDGET]
  expect: {requeue: 1m}
- patch: {Widget/w: {metadata: {annotations: {windlass.dev/paused: 'true'}}, spec: {text: two}}}
  expect: {writes: [], requeue: none}
- advance: 1h
  expect: {writes: []}
- patch: {Widget/w: {metadata: {annotations: null}}}
  expect: {objects: {Widget/w: {status: {note: two}}}, requeue: 1m}
";
    passes(&poller, body);
}

#[test]
fn primaries_of_two_kinds_with_one_name_are_two_keys() {
    let primaries = json!([
        {"apiVersion": "test.io/v1", "kind": "Widget", "plural": "widgets"},
        {"apiVersion": "v1", "kind": "ServiceAccount", "plural": "serviceaccounts"},
    ]);
    let picky =
        plugin_with(
            json!({"primary": null, "primaries": primaries}),
            |call, primary| match primary["kind"] == "Widget" {
                true => Ok(call.record(Step::RequeueAfter(60_000))?),
                false => Err(windlass_model::GuestError::Permanent("no accounts".into())),
            },
        );
    let body = |failing: &str| {
        format!(
            "
steps:
- apply: [WIDGET, {{apiVersion: v1, kind: ServiceAccount, metadata: {{name: w}}}}]
  expect: {{failing: [{failing}], requeue: {{Widget/w: 1m, ServiceAccount/w: none}}}}
"
        )
    };
    passes(&picky, &body("ServiceAccount/w"));
    fails(
        &picky,
        &body("Widget/w"),
        &["ServiceAccount/w is failing", "Widget/w should be failing"],
    );
}

#[test]
fn an_optional_kind_is_absent_until_a_step_applies_its_crd_and_after_one_deletes_it() {
    let noted = |note: bool| format!("{{objects: {{Widget/w: {{status: {{note: '{note}'}}}}}}}}");
    let (crd, absent, served) = (gadget_crd(), noted(false), noted(true));
    passes(&gadget_watcher(true), &format!("steps:\n- apply: [WIDGET]\n  expect: {absent}"));
    let body = format!(
        "
steps:
- apply: [WIDGET]
  expect: {absent}
- apply: [{crd}, {{apiVersion: test.io/v1, kind: Gadget, metadata: {{name: g}}}}]
  expect: {served}
- delete: CustomResourceDefinition/gadgets.test.io
  expect: {absent}
- apply: [{crd}]
  expect: {served}
"
    );
    passes(&gadget_watcher(true), &body);
}

#[test]
fn deleting_the_crd_of_a_required_kind_fails_the_step_with_the_fix() {
    let body = format!(
        "
steps:
- apply: [{}, WIDGET]
- delete: CustomResourceDefinition/gadgets.test.io
  expect: {{writes: []}}
",
        gadget_crd()
    );
    fails(&gadget_watcher(false), &body, &["step 2", "make the kind `optional`"]);
}

#[test]
fn a_plugin_without_status_access_inherits_only_if_the_scenario_lets_it() {
    let decorator = plugin_with(json!({"primary": {"access": []}}), |call, _| {
        apply(call, "ConfigMap", &json!("w"), json!({"by": "plugin"}))
    });
    let steps = "
steps:
- apply:
  - WIDGET
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: w, ownerReferences: [{apiVersion: test.io/v1, kind: Widget, name: w, controller: true}]}, data: {by: earlier}}
  expect: {objects: {ConfigMap/w: {data: {by: plugin}}}}
";
    passes(&decorator, &format!("inheritChildren: true{steps}"));
    fails(&decorator, steps, &["inheritChildren: true"]);
}

#[test]
fn tracked_children_go_with_their_primary_and_retained_ones_stay() {
    let child = |kind, plural, key: &str| json!({"apiVersion": "v1", "kind": kind, "plural": plural, "access": ["own"], key: true});
    let uses = [child("ConfigMap", "configmaps", "tracked"), child("Secret", "secrets", "retain")];
    let parent = plugin_with(json!({ "uses": uses }), |call, _| {
        let far = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "kube-public", "name": "far"}});
        call.record(Step::Apply(far.to_string()))?;
        apply(call, "Secret", &json!("kept"), json!({}))
    });
    let body = "
pluginName: other
hostNamespace: operators
steps:
- apply: [WIDGET]
  expect:
    writes: [finalizer Widget/w, create ConfigMap/kube-public/far, create Secret/kept]
    objects: {Secret/kept: {metadata: {annotations: {windlass.dev/owner: {$contains: /operators/other/}}}}}
- delete: Widget/w
  expect:
    writes: [delete ConfigMap/kube-public/far, finalizer Widget/w]
    absent: [Widget/w, ConfigMap/kube-public/far]
    objects: {Secret/kept: {}}
";
    passes(&parent, body);
}
