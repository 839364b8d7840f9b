//! What each key of a step does, and that each expectation can fail.

use serde_json::json;
use windlass_harness::Faults;
use windlass_harness::junit;
use windlass_harness::report::{Mode, Report};
use windlass_model::{GuestError, Severity, Step};

use super::support::*;

#[test]
fn changes_reach_the_plugin_and_children_go_with_their_owner() {
    passes(
        &copier(),
        "
steps:
- apply: WIDGET
  expect: {writes: [create ConfigMap/w, status Widget/w], events: [], requeue: none}
- patch: {Widget/default/w: {spec: {text: two}}}
  expect: {writes: [update ConfigMap/w], objects: {ConfigMap/w: {data: {text: two}}}}
- status: {Widget/w: {note: forged}}
  expect: {writes: [status Widget/w]}
- restart: true
  expect: {writes: []}
- delete: Widget/w
  expect: {absent: [Widget/w, ConfigMap/w], writes: []}
",
    );
}

#[test]
fn a_patch_is_folded_into_the_same_steps_apply_and_a_second_apply_drops_fields() {
    passes(&copier(), "
steps:
- apply: {apiVersion: test.io/v1, kind: Widget, metadata: {name: w, labels: {a: b}}, spec: {text: one, extra: 1}}
  patch: {Widget/w: {spec: {text: two}}}
  expect: {objects: {Widget/w: {metadata: {generation: 1}, spec: {text: two}}}}
- patch: {Widget/w: {metadata: {labels: {theirs: x}}}}
- apply: WIDGET
  expect: {objects: {Widget/w: {metadata: {labels: {$exact: {theirs: x}}}, spec: {$exact: {text: one}}}}}
");
}

#[test]
fn an_item_that_someone_adds_to_a_built_in_childs_list_stays() {
    let plugin = plugin(|call, widget| {
        let spec = json!({"ports": [{"port": 80, "name": widget["spec"]["text"]}]});
        let service =
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "w"}, "spec": spec});
        Ok(call.record(Step::Apply(service.to_string()))?)
    });
    passes(
        &plugin,
        "
steps:
- apply: WIDGET
- patch: {Service/w: {spec: {ports: [{port: 80, name: one}, {port: 90, name: theirs}]}}}
  expect: {writes: []}
- patch: {Widget/w: {spec: {text: two}}}
  expect: {objects: {Service/w: {spec: {ports: {$ordered: [{name: two}, {name: theirs}]}}}}}
",
    );
}

#[test]
fn a_fixed_identity_is_what_the_plugin_and_its_children_see() {
    let plugin = plugin(|call, widget| {
        let metadata = &widget["metadata"];
        apply(
            call,
            "ConfigMap",
            &metadata["name"],
            json!({"uid": metadata["uid"], "born": metadata["creationTimestamp"], "text": widget["spec"]["text"]}),
        )?;
        Ok(call.record(Step::Prune)?)
    });
    passes(&plugin, "
clock: 2030-01-01T00:00:00Z
steps:
- apply:
  - {apiVersion: test.io/v1, kind: Widget, metadata: {name: w, uid: u1, generation: 7, creationTimestamp: '2020-02-02T00:00:00Z'}, spec: {text: one}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: old, uid: u2, labels: {windlass.dev/managed-by: widgets}, ownerReferences: [{apiVersion: test.io/v1, kind: Widget, name: w, controller: true}]}}
  expect:
    writes: [create ConfigMap/w, delete ConfigMap/old]
    objects:
      ConfigMap/w: {metadata: {creationTimestamp: '2030-01-01T00:00:00Z', ownerReferences: [{uid: u1}]}, data: {uid: u1, born: '2020-02-02T00:00:00Z'}}
- patch: {Widget/w: {spec: {text: two}}}
  expect: {objects: {Widget/w: {metadata: {generation: 8}}, ConfigMap/w: {data: {text: two}}}}
- delete: Widget/w
  expect: {absent: ConfigMap/w}
");
}

#[test]
fn the_clock_may_start_at_a_date_and_advance_by_a_fraction() {
    passes(
        &copier(),
        "
clock: 2026-03-04
steps:
- advance: 1.5h
- apply: WIDGET
  expect: {objects: {Widget/w: {metadata: {creationTimestamp: '2026-03-04T01:30:00Z'}}}}
",
    );
}

#[test]
fn advance_fires_each_timer_at_its_own_time() {
    let ticker = plugin(|call, _| {
        let minute = call.now() / 60_000 % 60;
        call.record(Step::RequeueAfter(60_000 - call.now() % 60_000))?;
        note(call, minute)
    });
    passes(&ticker, "
steps:
- apply: WIDGET
  advance: 20s
  expect: {requeue: 40s}
- advance: 2m39s999ms
  expect: {writes: [status Widget/w, status Widget/w], objects: {Widget/w: {status: {note: '2'}}}, requeue: {Widget/w: 1ms}}
");
}

#[test]
fn a_refused_write_fails_the_key_until_the_refusals_run_out() {
    passes(
        &copier(),
        "
steps:
- apply: WIDGET
  fail: {write: Widget/w, reason: Forbidden, message: not today, times: always}
  expect:
    failing: {Widget/w: {$contains: [not today, Forbidden]}}
    events: {$unordered: [{regarding: Widget/w, type: Warning, reason: Forbidden}]}
    writes: [create ConfigMap/w]
- advance: 1h
  expect: {failing: [Widget/w], writes: []}
- fail: {write: Widget/w, times: 2}
  advance: 1h
  expect: {writes: [status Widget/w]}
",
    );
}

#[test]
fn a_refusal_that_meets_no_write_fails_the_scenario() {
    let made = "expect: {objects: {ConfigMap/w: {}}}";
    let misspelt = format!("steps:\n- apply: WIDGET\n  fail: {{write: ConfigMap/v}}\n  {made}");
    fails(&copier(), &misspelt, &["test.yaml:6: this `fail` refused nothing", "ConfigMap/v"]);
    let late = format!("steps:\n- apply: WIDGET\n- fail: {{write: ConfigMap/w}}\n  {made}");
    fails(&copier(), &late, &["test.yaml:6: this `fail` refused nothing"]);
}

#[test]
fn new_settings_take_over_and_rejected_ones_leave_the_old_running() {
    passes(
        &copier(),
        "
settings: {colour: red}
steps:
- apply: WIDGET
- settings: {colour: blue}
  expect: {objects: {ConfigMap/w: {data: {colour: blue}}}}
- settings: {colour: bad}
  expect: {rejected: {$contains: must not be bad}, writes: []}
- restart: true
  patch: {Widget/w: {spec: {text: two}}}
  expect: {objects: {ConfigMap/w: {data: {colour: blue, text: two}}}}
",
    );
}

#[test]
fn the_plugin_sees_only_its_namespaces() {
    passes(&copier(), "
namespace: shop
namespaces: [shop, lab]
steps:
- apply:
  - WIDGET
  - {apiVersion: test.io/v1, kind: Widget, metadata: {name: w, namespace: lab}, spec: {text: lab}}
  - {apiVersion: test.io/v1, kind: Widget, metadata: {name: w, namespace: other}, spec: {text: other}}
  expect:
    objects: {ConfigMap/w: {data: {text: one}}, ConfigMap/lab/w: {data: {text: lab}}}
    absent: ConfigMap/other/w
");
}

#[test]
fn every_expectation_fails_when_it_is_wrong() {
    for (expect, message) in [
        (
            "objects: {ConfigMap/w: {data: {text: two}}}",
            "ConfigMap/w differs at data.text\n    - expected: \"two\"\n    + actual:   \"one\"",
        ),
        (
            "objects: {ConfigMap/x: {}}",
            "ConfigMap/x does not exist; of that kind there are default/w",
        ),
        ("absent: ConfigMap/w", "ConfigMap/w should be absent"),
        ("writes: []", "the writes differ"),
        ("writes: [status Widget/w, create ConfigMap/w]", "the writes differ"),
        ("events: [{type: Normal}]", "the events differ"),
        ("requeue: 5s", "the requeue of Widget/w differs"),
        (
            "requeue: {Widget/x: none}",
            "`requeue` must name one of the plugin's keys, which are [Widget/w]",
        ),
        ("failing: [Widget/w]", "Widget/w should be failing"),
        ("rejected: x", "the version should be rejected"),
    ] {
        let body = format!("steps:\n- name: first\n  apply: WIDGET\n  expect:\n    {expect}");
        fails(
            &copier(),
            &body,
            &[
                "in step 1 (first)",
                &format!("test.yaml:8: {message}"),
                "plan: create ConfigMap/w",
                "Info: copying",
            ],
        );
    }
}

#[test]
fn an_event_is_seen_in_its_own_step_only() {
    let plugin = plugin(|call, widget| {
        if widget["status"].is_null() {
            call.record(Step::Event {
                severity: Severity::Normal,
                reason: "Greeted".into(),
                note: "hello".into(),
                regarding: None,
            })?;
        }
        note(call, "greeted")
    });
    passes(
        &plugin,
        "steps:\n- {apply: WIDGET, expect: {events: [{reason: Greeted, note: hello}]}}\n- {expect: {events: []}}",
    );
    fails(
        &plugin,
        "steps:\n- {apply: WIDGET, expect: {events: []}}",
        &["the events differ", "Greeted"],
    );
}

#[test]
fn a_failure_that_the_scenario_does_not_list_fails_it_even_if_a_retry_cures_it() {
    let early = plugin(|call, _| {
        if call.now() % 60_000 == 0 { Err(GuestError::Retry("too early".into())) } else { Ok(()) }
    });
    fails(
        &early,
        "steps:\n- {apply: WIDGET, expect: {writes: []}}",
        &["Widget/w is failing: reconcile: too early"],
    );
    fails(
        &early,
        "steps:\n- {apply: WIDGET, advance: 5s, expect: {writes: []}}",
        &["though a retry cured it", "too early"],
    );
}

#[test]
fn a_change_that_the_cluster_refuses_is_reported_at_its_line() {
    for (change, message) in [
        ("patch: {Widget/x: {spec: {a: 1}}}", "cannot patch Widget/x"),
        ("delete: Widget/x", "cannot delete Widget/x"),
        ("status: {Widget/w: {note: 1}}", "status.note"),
        (
            "apply: {apiVersion: v1, kind: Secret, metadata: {name: s, ownerReferences: [{apiVersion: test.io/v1, kind: Widget, name: x}]}}",
            "apply the owner first",
        ),
    ] {
        fails(
            &copier(),
            &format!("steps:\n- apply: WIDGET\n- {change}\n  expect: {{writes: []}}"),
            &["test.yaml:6: ", message],
        );
    }
}

#[test]
fn a_secrets_data_is_in_no_failure() {
    let plugin = plugin(|call, widget| {
        apply(call, "Secret", &widget["metadata"]["name"], json!({"password": "aHVudGVyMjIy"}))
    });
    for pattern in [
        "{data: {password: eA==}}",
        "{data: {password: {$base64: x}}}",
        "{data: null}",
        "{$not: {}}",
        "{$exact: {}}",
    ] {
        let failure = fails(
            &plugin,
            &format!("steps:\n- {{apply: WIDGET, expect: {{objects: {{Secret/w: {pattern}}}}}}}"),
            &["Secret/w differs"],
        );
        assert!(!failure.contains("aHVudGVy") && !failure.contains("hunter"), "{failure}");
    }
}

#[test]
fn faults_are_five_runs_for_each_write_unless_the_scenario_names_fewer() {
    let runs = |header: &str| {
        let outcomes = run_text(
            &copier(),
            &text(&format!(
                "{header}\nsteps:\n- {{apply: WIDGET, expect: {{objects: {{ConfigMap/w: {{}}}}}}}}"
            )),
            Faults::All,
        );
        assert_eq!((failure(&outcomes), outcomes[1].mode), (None, Mode::Faults));
        outcomes[1].runs
    };
    assert_eq!((runs(""), runs("faults: [lag]")), (10, 2));
}

#[test]
fn junit_keeps_a_name_and_a_failure_as_text() {
    let scenario = text("steps:\n- {apply: WIDGET, expect: {writes: []}}")
        .replace("name: a test", r#"name: "<a> & \"b\" \e""#);
    let xml = junit(&Report::new(run_text(&copier(), &scenario, Faults::None)));
    assert!(xml.contains(r#"<testcase name="&lt;a&gt; &amp; &quot;b&quot; \u{1b} (offline)" classname="test.yaml""#), "{xml}");
    assert!(
        xml.contains(r#"tests="1" failures="1""#)
            && xml.contains(r#"<failure message="the writes differ">"#),
        "{xml}"
    );
}
