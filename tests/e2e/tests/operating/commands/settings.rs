//! A setting that a plugin refuses is reported at its line, wherever it was written.

use windlass_e2e::*;

use super::fixture::{Fixture, file};

/// The puppet words its refusal as an SDK would.
const CONFIG: &str = "\
# A comment, so that the lines are the file's own.
settings:
  describe: [{permanent: 'settings.rules[1].port: expected an integer'}]
  rules:
  - port: 80
  - name: b
    port: http
";
const REFUSAL: &str = "the plugin rejects its settings: settings.rules[1].port";

#[test]
fn each_command_names_the_file_and_line_also_in_utf_16() {
    let utf_16 = [0xfeff].into_iter().chain(CONFIG.encode_utf16()).flat_map(u16::to_le_bytes);
    for (command, bytes) in [("pack", CONFIG.as_bytes().to_vec()), ("inspect", utf_16.collect())] {
        let mut run = windlass();
        run.arg(command).arg(guest("puppet")).arg("--config").arg(file("prod.yaml", bytes));
        run.run().failure().says(&format!("prod.yaml:7: {REFUSAL}"));
    }
}

#[test]
fn a_scenario_names_the_line_among_its_own_settings() {
    let crds = repo("tests/guests/puppet/crds");
    let scenario =
        format!("{CONFIG}version: 1\nname: a\ncrds: {crds:?}\nsteps:\n- expect: {{writes: []}}\n");
    let mut test = windlass();
    test.arg("test").arg(file("a.yaml", scenario)).arg("--plugin").arg(guest("puppet"));
    test.run().failure().says(&format!("a.yaml:7: the plugin cannot start: {REFUSAL}"));
}

#[test]
fn the_status_and_a_push_that_keeps_the_config_name_the_line_in_the_config_map() {
    let fixture = Fixture::new("setting");
    let install = &fixture.install;
    let _host = install.host().start();
    fixture.push("paint", json!({}));
    install.edit("paint", CONFIG);
    let status = fixture.wait_phase("paint", &["Rejected"]);
    assert_eq!(status["reason"], "SettingsRejected");
    let message = status["message"].as_str().unwrap();
    assert!(message.contains(&format!("plugin.yaml:7: {REFUSAL}")), "{message}");

    let place = format!("plugin.yaml in ConfigMap {}/paint:7: {REFUSAL}", install.namespace);
    install.push_command(guest("puppet"), "paint", "").run().failure().says(&place);
}
