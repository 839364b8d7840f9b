//! `windlass test` exposes classic controller bugs, and points at their causes.

use std::fs;

use windlass_e2e::{Output, Run, guest, repo, scratch_dir, windlass};

use crate::replace_in_file;

/// The report on the plugin's scenario, which must pass once the bug is switched off.
fn exposed(name: &str) -> Output {
    let scenario = repo(format!("tests/guests/{name}/scenarios/site.yaml"));
    let test = |file| {
        windlass().arg("test").arg(file).args(["--faults", "--plugin"]).arg(guest(name)).run()
    };

    let elsewhere = scratch_dir();
    std::os::unix::fs::symlink(repo("tests/guests/sites"), elsewhere.join("sites")).unwrap();
    let fixed = elsewhere.join("fixed/scenarios/site.yaml");
    fs::create_dir_all(fixed.parent().unwrap()).unwrap();
    fs::copy(&scenario, &fixed).unwrap();
    replace_in_file(&fixed, "fixed: false", "fixed: true");
    test(fixed).success();

    test(scenario).failure().says("site.yaml:")
}

#[test]
fn a_plugin_that_never_settles_is_shown_the_field_that_keeps_changing() {
    exposed("wrong-never-settles").says("never settles").says("ConfigMap/shop").says("data.token");
}

#[test]
fn a_plugin_that_duplicates_after_a_crash_is_shown_the_crash_and_the_extra_object() {
    exposed("wrong-duplicates").says("--fault crash@1").says("a duplicate");
}

#[test]
fn a_plugin_that_records_success_first_is_shown_the_write_that_never_happened() {
    exposed("wrong-early-success")
        .says("--fault crash@1")
        .says("status Site/shop")
        .says("ConfigMap/shop");
}

#[test]
fn a_plugin_that_releases_its_finalizer_early_is_shown_the_release() {
    exposed("wrong-early-release").says("the Site waits for the wipe").says("finalizer Site/shop");
}

#[test]
fn a_plugin_that_writes_a_pruned_field_is_shown_the_field() {
    exposed("wrong-pruned-field").says("status.address").says("prune");
}
