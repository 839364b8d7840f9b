//! A scenario that is wrong is refused when it is read, with its line, the cause and the fix.

use std::path::Path;

use windlass_harness::faults::FaultAt;
use windlass_harness::{Faults, offline, runtime, scenario};

use super::support::*;

#[test]
fn a_wrong_step_is_refused_at_its_line() {
    for (step, message) in [
        ("aply: []", "did you mean `apply`"),
        ("apply: nowhere.yaml", "there is no file or folder \"nowhere.yaml\""),
        ("apply: 5", "expected a Kubernetes object"),
        (
            "apply: {apiVersion: test.io/v2, kind: Widget, metadata: {name: w}}",
            "did you mean Widget (test.io/v1)",
        ),
        (
            "apply: {apiVersion: v1, kind: Secret, metadata: {generateName: s-}}",
            "needs `metadata.name`",
        ),
        (
            "apply: {apiVersion: v1, kind: Secret, metadata: {name: s, creationTimestamp: today}}",
            "is not a time",
        ),
        ("patch: {Widgit/w: {}}", "did you mean Widget"),
        ("patch: {Widget/w: }", "use `delete`"),
        ("expect:", "this has no value"),
        ("apply:", "this has no value"),
        ("status: {Widget/w: {nte: x}}", "no such field; did you mean `note`"),
        ("patch: {Widget/w: {status: {nte: null}}}", "did you mean `note`"),
        (
            "apply: {apiVersion: test.io/v1, kind: Widget, metadata: {name: w}, sepc: {}}",
            "did you mean `spec`",
        ),
        ("expect: {objects: {Widget/w: {status: {nte: null}}}}", "did you mean `note`"),
        ("expect: {objects: {Widget/w: {statsu: {note: null}}}}", "did you mean `status`"),
        ("expect: {objects: {Widget/w: {status: {nte: {$not: x}}}}}", "did you mean `note`"),
        ("expect: {objects: {Widget/w: {status: {$not: {nte: x}}}}}", "did you mean `note`"),
        ("delete: w", "write Kind/name"),
        ("delete: Node/default/n", "cluster-scoped"),
        ("delete: Widget/..", "cannot be an object's name"),
        ("delete: Widget/Not_DNS/w", "cannot be a namespace"),
        ("fail: {write: Widget/w, reason: Forbiden}", "did you mean Forbidden"),
        ("fail: [{write: Widget/w, time: 2}]", "did you mean `times`"),
        ("fail: {write: Widget/w, times: -1}", "or `always`"),
        ("advance: '10'", "is not a duration"),
        ("advance: -1h", "is not a duration"),
        ("advance: 99999999999999999999d", "is not a duration"),
        ("swap: v2.wasm", "there is no file"),
        ("expect: {object: {}}", "did you mean `objects`"),
        ("expect: {writes: }", "write `[]` for none"),
        ("expect: {writes: create Widget/w}", "expected a list"),
        ("expect: {writes: [created Widget/w]}", "did you mean `create`"),
        ("expect: {objects: {Widget/w: }}", "list it under `absent`"),
        ("expect: {objects: {Widget/w: {spec: {$exakt: 1}}}}", "did you mean `$exact`"),
        ("expect: {objects: {Widget/w: {spec: {$any: true, a: 1}}}}", "beside an operator"),
        ("expect: {objects: {Widget/w: {spec: {$matches: '('}}}}", "not a regular expression"),
        (
            "expect: {objects: {Widget/w: {spec: {$same: pw}}}}",
            "an earlier step with `$capture: pw`",
        ),
        ("expect: {writes: [evicts Pod/p]}", "did you mean `evict`"),
        ("expect: {gauges: {name: a}}", "expected a list"),
        ("expect: {gauges: [{name: a, valeu: 1}]}", "did you mean `value`"),
        ("expect: {gauges: [{name: windlass_custom_a}]}", "as the plugin gives it: `a`"),
        ("expect: {gauges: [{labels: {port: 80}}]}", "put it in quotes"),
        ("expect: {events: [{message: x}]}", "unknown key `message`"),
        ("expect: {events: {$unordered: [{type: warning}]}}", "`Normal` or `Warning`"),
        ("expect: {requeue: soon}", "is not a duration"),
        ("expect: {rejected: x}", "no `swap` or `settings`"),
    ] {
        refused(&text(&format!("steps:\n- expect: {{writes: []}}\n- {step}")), 6, message);
    }
}

#[test]
fn a_wrong_scenario_is_refused_at_its_line() {
    refused("version: 2\nfuture: true", 1, "reads scenarios of `version: 1`");
    refused("name: x\nsteps: []", 1, "`version`");
    refused("apiVersion: v1\nkind: Secret", 1, "such as fixtures/");
    refused(
        &text("steps:\n- {apply: WIDGET, expect: {objects: {}, failing: []}}"),
        1,
        "expects nothing",
    );
    refused(&text("clock: noon\nsteps:\n- expect: {writes: []}"), 4, "is not a time");
    refused(&text("namespaces: []\nsteps: []"), 4, "the list is empty");
    refused(&text("namespaceSelector:\nsteps: []"), 4, "it is empty");
    refused(&text("namespaceSelector: a=b\nnamespaces: [a]\nsteps: []"), 4, "not both");
    refused(&text("namespaceSelector: {matchLabel: {}}\nsteps: []"), 4, "`matchLabels`");
    refused(&text("pluginName: My Plugin\nsteps: []"), 4, "cannot name a plugin");
    refused(&text("hostNamespace: a.b\nsteps: []"), 4, "cannot be a namespace");
    refused(&text("limits: {timeMillis: 0}\nsteps: []"), 4, "at least 1");
    refused(&text("faults: [crsh]\nsteps: []"), 4, "did you mean `crash`");
    refused(
        "version: 1\nname: x\ncrds: [{apiVersion: v1, kind: Secret, metadata: {name: s}}]\nsteps: []",
        3,
        "only CustomResourceDefinitions",
    );
    assert!(
        scenario::parse(Path::new("test.yaml"), b"# nothing\n")
            .unwrap_err()
            .message
            .contains("no scenario")
    );
}

#[test]
fn a_plugin_whose_crd_is_missing_is_told_where_to_put_it() {
    let failure = failure(&run_text(
        &copier(),
        "version: 1\nname: x\ncrds: []\nsteps: [{expect: {writes: []}}]",
        Faults::None,
    ));
    assert!(failure.is_some_and(|failure| {
        failure.contains("Widget (test.io/v1), which no CRD of this scenario defines")
    }));
}

#[test]
fn a_fault_flag_needs_a_fault_and_a_number_from_one() {
    assert_eq!("lost@12".parse::<FaultAt>().unwrap().to_string(), "lost@12");
    for bad in ["crash", "crash@0", "boom@1", "@", "crash@-1"] {
        assert!(bad.parse::<FaultAt>().unwrap_err().contains("such as crash@3"), "{bad}");
    }
}

#[test]
fn files_as_people_save_them_give_the_same_run() {
    let clean = "# A comment.\n---\nversion: 1\nname: x\nsteps:\n- apply: fixtures\n  expect: &made {objects: {ConfigMap/w: {data: {text: one}}}}\n- expect: *made\n---\n";
    let utf16 = |text: &str| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()
    };
    type Save<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let saves: [Save; 4] = [
        &|text| text.into(),
        &|text| text.replace('\n', "\r\n").into(),
        &|text| format!("\u{feff}{text}").into(),
        &utf16,
    ];
    for save in saves {
        let folder = tempfile::tempdir().unwrap();
        let widget = "kind: List\napiVersion: v1\nitems:\n- {apiVersion: test.io/v1, kind: Widget, metadata: {name: w}, spec: {text: one}}\n";
        for (path, content) in [
            ("crds/widget.yaml", WIDGET_CRD),
            ("scenarios/fixtures/w.yml", widget),
            ("scenarios/s.yaml", clean),
        ] {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, save(content)).unwrap();
        }
        let scenarios = scenario::load(&folder.path().join("scenarios/s.yaml")).unwrap();
        assert_eq!((scenarios.len(), scenarios[0].place.line), (1, 3));
        assert_eq!(
            failure(&runtime().unwrap().block_on(offline(&scenarios[0], &copier(), Faults::None))),
            None
        );
    }
}
