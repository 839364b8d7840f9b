//! Webhooks as an author meets them: in `windlass test`, offline and live, and in `windlass dev`.

use std::fs;

use windlass_e2e::*;

use crate::{replace_in_file, share_dependencies};

#[test]
fn the_in_memory_cluster_and_a_real_one_agree_on_webhooks() {
    let folder = repo("tests/guests/puppet-hooks");
    let output = windlass().args(["test", "--faults", "--live"]).arg(folder).run().success();
    assert!(output.stdout.contains("ok   live"), "{output}");
}

#[test]
fn a_skipped_scenario_is_reported_and_is_no_success_by_itself() {
    let folder = scratch_dir();
    let real =
        "version: 1\nname: Real\nservices: {dns: {real: true}}\nsteps: [{expect: {writes: []}}]";
    fs::write(folder.join("real.yaml"), real).unwrap();
    let mut test = windlass();
    test.current_dir(&folder).args(["test", "real.yaml", "--junit", "report.xml", "-o", "json"]);
    let output = test.arg("--plugin").arg(guest("puppet")).run().failure();
    let report: serde_json::Value = output.stdout.parse().unwrap();
    assert_eq!([&report["passed"], &report["failed"], &report["skipped"]], [0, 0, 1]);
    assert!(report["results"][0]["skipped"].as_str().unwrap().contains("--live --grants"));
    output.says("every scenario was skipped");
    let xml = fs::read_to_string(folder.join("report.xml")).unwrap();
    assert!(xml.contains(r#"skipped="1""#) && xml.contains("<skipped message="), "{xml}");
}

#[test]
fn dev_registers_the_webhooks_before_it_applies_the_examples() {
    let project = scratch_dir().join("hooked");
    windlass().arg("new").arg(&project).run().success();
    let source = repo("tests/guests/puppet-hooks/src/lib.rs");
    let lib = fs::read_to_string(source).unwrap();
    let lib = lib.replace("../../puppet", &repo("tests/guests/puppet").display().to_string());
    fs::write(project.join("src/lib.rs"), lib).unwrap();
    let with_json = "[dependencies]\nserde_json = { version = \"1\", default-features = false }";
    replace_in_file(&project.join("Cargo.toml"), "[dependencies]", with_json);
    let fixtures = repo("tests/guests/puppet-hooks/scenarios/fixtures");
    fs::copy(fixtures.join("dolls.yaml"), project.join("crds/dolls.yaml")).unwrap();
    fs::write(project.join("plugin.yaml"), SETTINGS).unwrap();
    let example = project.join("examples/hello.yaml");
    fs::write(
        &example,
        "{apiVersion: test.windlass.dev/v2, kind: Doll, metadata: {name: d}, spec: {words: one}}",
    )
    .unwrap();

    let mut dev = Process::spawn(share_dependencies(windlass().arg("dev"), &project));
    dev.wait_for_log("+ create ConfigMap default/one-small");
    replace_in_file(&example, "one", "bad");
    dev.wait_for_log("a webhook denied (validate Doll default/d): spec.text: it is bad");
    dev.wait_for_log("a webhook logged: judging bad");
    dev.send_sigterm();
    assert!(dev.wait_for_exit().success());
}

const SETTINGS: &str = r#"
settings:
  manifest:
    primary: {apiVersion: test.windlass.dev/v1, kind: Doll, plural: dolls}
    webhooks:
      validate: [{apiVersion: test.windlass.dev/v1, kind: Doll, plural: dolls}]
      mutate: [{apiVersion: test.windlass.dev/v1, kind: Doll, plural: dolls}]
      convert: [{group: test.windlass.dev, kind: Doll, plural: dolls, versions: [v1, v2]}]
  script: {apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${spec.text}-${spec.size}"}}}
  mutate: {merge: {spec: {size: small}}}
  validate:
  - log: "judging ${spec.text}"
  - {if: "${spec.text}", equals: bad, then: {deny: {field: spec.text, message: it is bad}}}
  convert: {merge: {spec: {text: "${spec.words}", words: "${spec.text}"}}}
"#;
