//! `windlass test`: every shipped scenario in every way, and the command as an author meets it.

use std::fs;
use std::path::PathBuf;

use windlass_e2e::*;

#[test]
fn every_shipped_scenario_passes_offline_under_faults_and_live() {
    let plugins = fs::read_dir(repo("plugins")).unwrap().map(|entry| entry.unwrap().path());
    let mut folders: Vec<PathBuf> =
        plugins.filter(|path| path.join("scenarios").is_dir()).collect();
    folders.sort();
    assert!(folders.len() >= 5, "only {folders:?} have scenarios");
    // Last, because one of its scenarios needs a control plane of its own.
    folders.push(repo("tests/guests/puppet"));

    let output = windlass().args(["test", "--faults", "--live"]).args(&folders).run().success();
    for folder in &folders {
        let folder = format!(" {}/", folder.display());
        let passed = |mode: &str| {
            let start = format!("ok   {mode}");
            output
                .stdout
                .lines()
                .filter(|line| line.starts_with(&start) && line.contains(&folder))
                .count()
        };
        assert!(passed("offline") > 0, "{folder}: {output}");
        assert_eq!([passed("faults"), passed("live")], [passed("offline"); 2], "{folder}");
    }
}

/// A plugin folder for `workload-fanout`, with one scenario file.
fn author_folder(scenarios: &str) -> PathBuf {
    let folder = scratch_dir();
    fs::create_dir(folder.join("scenarios")).unwrap();
    std::os::unix::fs::symlink(repo("plugins/workload-fanout/crds"), folder.join("crds")).unwrap();
    fs::copy(repo("plugins/workload-fanout/examples/shop.yaml"), folder.join("shop.yaml")).unwrap();
    fs::copy(plugin("workload-fanout"), folder.join("plugin.wasm")).unwrap();
    fs::write(folder.join("scenarios/a.yaml"), scenarios).unwrap();
    folder
}

const GOOD_AND_BAD: &str = "\
version: 1
name: Good
steps:
- {apply: ../shop.yaml, expect: {objects: {DeploymentTarget/shop-web: {}}}}
---
version: 1
name: Bad
steps:
- apply: ../shop.yaml
  expect:
    objects:
      DeploymentTarget/shop-web:
        spec: {environment: mars}
";

#[test]
fn a_failure_gives_file_line_and_field_as_text_json_and_junit() {
    let folder = author_folder(GOOD_AND_BAD);
    let test =
        |args: &[&str]| windlass().current_dir(&folder).arg("test").args(args).run().failure();
    test(&["--junit", "out/report.xml"])
        .says("scenarios/a.yaml:13: DeploymentTarget/shop-web differs at spec.environment")
        .says("plan: create DeploymentTarget/shop-web")
        .says("1 passed, 1 failed");
    let xml = fs::read_to_string(folder.join("out/report.xml")).unwrap();
    assert!(xml.contains(r#"tests="2" failures="1""#) && xml.contains("Bad (offline)"), "{xml}");

    let report = test(&["-o", "json"]).json();
    let problem = &report["results"][1]["failure"]["problems"][0];
    assert_eq!(
        (&report["failed"], &problem["line"], &problem["expected"]),
        (&json!(1), &json!(13), &json!("\"mars\""))
    );
}

#[test]
fn scenarios_are_chosen_by_name_or_line_and_choosing_none_is_an_error() {
    let folder = author_folder(GOOD_AND_BAD);
    let test = |args: &[&str]| windlass().current_dir(&folder).arg("test").args(args).run();
    test(&["--filter", "good"]).success().says("1 scenario:");
    test(&["scenarios/a.yaml:1", "--fault", "crash@2"]).success().says("(1 run,");
    test(&["scenarios/a.yaml:13"]).failure().says("0 passed, 1 failed");
    test(&["--filter", "ugly"]).failure().says("no scenario's name contains \"ugly\"");
}

#[test]
fn a_swap_runs_the_other_component_on_the_same_objects() {
    let folder = author_folder(
        "version: 1\nname: swap\nsteps:\n- apply: ../shop.yaml\n- swap: ../v2.wasm\n  expect: {objects: {DeploymentTarget/shop-web: {metadata: {labels: {rollout: canary}}}}}\n",
    );
    fs::copy(guest("workload-fanout-v2"), folder.join("v2.wasm")).unwrap();
    windlass().args(["test", "--faults"]).arg(&folder).run().success();
}

#[test]
fn a_green_run_warns_of_unbuilt_source_and_of_scenarios_left_out() {
    let folder = author_folder(GOOD_AND_BAD);
    for (file, text) in [("src/deep/rule.rs", ""), ("scenarios/more/b.yaml", GOOD_AND_BAD)] {
        fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
        fs::write(folder.join(file), text).unwrap();
    }
    let component = fs::File::options().write(true).open(folder.join("plugin.wasm")).unwrap();
    component.set_modified(std::time::UNIX_EPOCH).unwrap();
    let output = windlass().current_dir(&folder).args(["test", "--filter", "good"]).run().success();
    output.says("rule.rs is newer than plugin.wasm").says("scenarios/more/b.yaml is not run");
}

#[test]
fn what_is_missing_is_named_with_its_fix() {
    let folder = author_folder(GOOD_AND_BAD);
    let test =
        |args: &[&str]| windlass().current_dir(&folder).arg("test").args(args).run().failure();
    test(&["plugin.wasm"]).says("pass it as --plugin plugin.wasm");
    test(&["crds"]).says("has no scenarios folder");
    test(&["--junit", "scenarios/a.yaml"]).says("would overwrite");
    fs::remove_file(folder.join("plugin.wasm")).unwrap();
    test(&[]).says("run `windlass build` first");

    fs::write(folder.join("scenarios/b.yaml"), "version: 1\nname: b\nstep: []\n").unwrap();
    fs::write(folder.join("scenarios/c.yaml"), "version: 2\n").unwrap();
    test(&[])
        .says("scenarios/b.yaml:3: unknown key `step`; did you mean `steps`?")
        .says("scenarios/c.yaml:1: ");
}
