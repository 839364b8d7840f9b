//! Scenarios with member clusters.

use serde_json::{Value, json};
use windlass_harness::memory::review_manifest;
use windlass_harness::{Faults, Plugin};
use windlass_model::{Call, GuestError, Key, Kind, ObjectRef, Program, Setup, Step};

use super::support::*;

fn in_members(
    kinds: Value,
    each: impl Fn(&mut Call, &Value) -> Result<(), GuestError> + Send + Sync + 'static,
) -> Plugin {
    plugin_with(json!({"finalizer": null, "memberUses": kinds}), move |call, widget| {
        let mut seen = Vec::new();
        for member in call.members()?.to_vec() {
            if call.switch_to(Some(&member.name))?.is_none() {
                each(call, widget)?;
            }
            let zone = member.labels.get("zone").cloned().unwrap_or_default();
            seen.push(format!("{}/{zone}/{:?}", member.name, member.state));
        }
        call.switch_to(None)?;
        call.record(Step::Prune)?;
        note(call, seen.join(" "))
    })
}

fn config_maps(access: &[&str]) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": access})
}

fn copy(call: &mut Call, widget: &Value) -> Result<(), GuestError> {
    apply(call, "ConfigMap", &widget["metadata"]["name"], json!({"text": widget["spec"]["text"]}))
}

/// Copies `spec.text` into each ready member, and notes every member in the status.
fn spreader() -> Plugin {
    in_members(json!([config_maps(&["own"])]), copy)
}

#[test]
fn writes_come_in_the_order_of_the_members_names_and_survive_every_fault() {
    passes(
        &spreader(),
        "
namespace: shop
members: {us: null, eu: {labels: {zone: west}}, team/edge: null}
steps:
- apply: WIDGET
  expect:
    writes: [finalizer Widget/w, update Widget/w, create ConfigMap/w in eu, create ConfigMap/w in team/edge, create ConfigMap/w in us, status Widget/w]
    objects: {Widget/w: {status: {note: eu/west/Ready team/edge//Ready us//Ready}}}
    absent: ConfigMap/w
- in: {us: {delete: ConfigMap/w}, eu: {patch: {ConfigMap/w: {data: {text: drifted}}}}}
  expect:
    writes: [update ConfigMap/w in eu, create ConfigMap/w in us]
    in: {eu: {objects: {ConfigMap/w: {data: {text: one}}}}}
- delete: Widget/w
  expect: {absent: Widget/w, in: {eu: {absent: ConfigMap/w}, us: {absent: ConfigMap/w}}}",
    );
}

#[test]
fn a_step_ends_only_once_the_plugin_has_seen_each_state_and_label() {
    passes(
        &spreader(),
        "
members: {eu: null, us: null}
steps:
- apply: WIDGET
  members: {us: removed}
  expect: {objects: {Widget/w: {status: {note: eu//Ready}}}}
- members: {eu: unreachable, us: ready}
  patch: {Widget/w: {spec: {text: two}}}
  expect:
    objects: {Widget/w: {status: {note: eu//Unreachable us//Ready}}}
    in: {eu: {objects: {ConfigMap/w: {data: {text: one}}}}}
- restart: true
  expect: {writes: []}
- members: {eu: ready, us: refused}
  patch: {Secret/windlass-system/eu-kubeconfig: {metadata: {labels: {zone: east}}}}
  expect:
    objects: {Widget/w: {status: {note: eu/east/Ready us//Refused}}}
    in: {eu: {objects: {ConfigMap/w: {data: {text: two}}}}}
- delete: Widget/w
  expect: {failing: {Widget/w: {$contains: MemberUnavailable}}, in: {eu: {absent: ConfigMap/w}}}
- members: {us: ready}
  expect: {absent: Widget/w, in: {us: {absent: ConfigMap/w}}}",
    );
}

#[test]
fn a_fail_refuses_a_write_in_one_member_only() {
    passes(
        &spreader(),
        "
members: {eu: null, us: null}
steps:
- apply: WIDGET
  fail: {write: ConfigMap/w in eu, reason: Invalid, message: too big, times: always}
  expect:
    failing: {Widget/w: {$contains: too big}}
    in: {eu: {absent: ConfigMap/w}, us: {objects: {ConfigMap/w: {}}}}",
    );
}

#[test]
fn a_member_has_the_hubs_namespaces_unless_it_lists_its_own() {
    let namespaces = json!({"apiVersion": "v1", "kind": "Namespace", "plural": "namespaces", "clusterScoped": true, "access": ["read", "create"], "crossNamespace": true});
    let maker = in_members(json!([config_maps(&["own"]), namespaces]), |call, widget| {
        if call.get(&ObjectRef::new(Kind::new("v1", "Namespace"), Key::new("", "shop")))?.is_none()
        {
            let shop =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
            call.record(Step::Create(shop.to_string()))?;
        }
        copy(call, widget)
    });
    passes(
        &maker,
        "
members: {eu: null, us: {namespaces: []}}
steps:
- apply: {apiVersion: test.io/v1, kind: Widget, metadata: {namespace: shop, name: w}, spec: {text: one}}
  expect:
    writes: [finalizer Widget/shop/w, update Widget/shop/w, create ConfigMap/shop/w in eu, create Namespace/shop in us, create ConfigMap/shop/w in us, status Widget/shop/w]",
    );
}

#[test]
fn a_fault_that_leaves_a_duplicate_in_a_member_is_found() {
    let careless = plugin_with(
        json!({"memberUses": [config_maps(&["create"])]}),
        |call, widget| {
            if widget["status"].is_null() {
                call.switch_to(Some("eu"))?;
                let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "w-"}});
                call.record(Step::Create(map.to_string()))?;
                call.switch_to(None)?;
            }
            note(call, "made")
        },
    );
    for fault in ["crash", "lost"] {
        fails(
            &careless,
            &format!(
                "faults: [{fault}]\nmembers: {{eu: null}}\nsteps:\n- apply: WIDGET\n  expect: {{objects: {{Widget/w: {{}}}}}}"
            ),
            &[&format!("--fault {fault}@1"), "leaves 2 of kind ConfigMap in member eu"],
        );
    }
}

#[test]
fn a_failure_names_the_member() {
    fails(
        &spreader(),
        "members: {eu: null}\nsteps:\n- apply: WIDGET\n  expect: {in: {eu: {objects: {ConfigMap/w: {data: {text: two}}, ConfigMap/x: {}}}}}",
        &["ConfigMap/w in eu differs at data.text", "ConfigMap/x in eu does not exist"],
    );
}

#[test]
fn a_member_that_the_host_cannot_use_fails_the_step_with_the_cause() {
    let widgets = json!([{"apiVersion": "test.io/v1", "kind": "Widget", "plural": "widgets", "access": ["read"]}]);
    let reader = in_members(widgets, |_, _| Ok(()));
    for (plugin, change, cause) in [
        (
            &reader,
            "in: {eu: {delete: CustomResourceDefinition/widgets.test.io}}",
            "does not serve Widget",
        ),
        (
            &reader,
            "patch: {Secret/windlass-system/eu-kubeconfig: {metadata: {labels: {windlass.dev/member: null}}}}",
            "no longer finds member eu",
        ),
        (&copier(), "apply: WIDGET", "the manifest has no `memberUses`"),
    ] {
        let body = format!("members: {{eu: null}}\nsteps:\n- {change}\n  expect: {{writes: []}}");
        let failure = failure(&run_text(plugin, &text(&body), Faults::None)).expect(change);
        assert!(failure.contains(cause), "{failure}");
    }
}

#[test]
fn misuse_is_refused_at_its_line() {
    let steps = [
        ("members: {europe: unreachable}", "unknown member `europe`"),
        ("members: {eu-wset: ready}", "did you mean `eu-west`"),
        ("members: {us: down}", "unreachable"),
        ("in: {asia: {delete: Widget/w}}", "list it under `members`"),
        ("in: {us: }", "this has no value"),
        ("in: {us: {apply: }}", "this has no value"),
        ("in: {us: {aply: []}}", "did you mean `apply`"),
        ("delete: Widget/w in us", "under `in: {us: ...}`"),
        ("delete: Secret/windlass-system/us-kubeconfig", "members: {us: removed}"),
        ("fail: {write: Widget/w in asia}", "unknown member `asia`"),
        ("expect: {in: {asia: {absent: Widget/w}}}", "unknown member `asia`"),
        ("expect: {in: {us: {writes: []}}}", "writes"),
        ("expect: {in: {us: {absent: }}}", "this has no value"),
        ("expect: {absent: Widget/w in us}", "only `writes` and `fail`"),
        ("expect: {writes: [create Widget/w in asia]}", "unknown member `asia`"),
    ];
    let steps = steps.map(|(step, message)| ("{eu-west: null, us: null}", step, 7, message));
    let members = [
        ("{EU: null}", "cannot name a member"),
        ("{windlass-system/eu: null}", "write `eu`"),
        ("{eu: {lables: {}}}", "did you mean `labels`"),
        ("{eu: {namespaces: [Shop]}}", "cannot be a namespace"),
        ("{eu: {labels: {cluster.x-k8s.io/cluster-name: us}}}", "names the member"),
    ];
    let members = members.map(|(members, message)| (members, "restart: true", 4, message));
    for (members, step, line, message) in steps.into_iter().chain(members) {
        let body = format!("members: {members}\nsteps:\n- expect: {{writes: []}}\n- {step}");
        refused(&text(&body), line, message);
    }
}

#[test]
fn the_review_of_a_manifest_covers_the_kinds_of_members() {
    let kinds =
        json!([{"apiVersion": "v1", "kind": "ConfigMap", "plural": "maps", "access": ["read"]}]);
    let program = Program::describe(in_members(kinds, copy).guest, Setup::default()).unwrap();
    let errors = review_manifest(&program.manifest).errors;
    assert!(
        matches!(&errors[..], [only] if only.starts_with("memberUses: kind ConfigMap")),
        "{errors:?}"
    );
}
