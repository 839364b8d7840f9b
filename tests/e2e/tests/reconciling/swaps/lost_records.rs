//! Losing the host's own records never lets a held version through.

use windlass_e2e::*;

use super::fixture::*;

/// A host whose plugin has three children, and a held version that would delete them.
fn holding(name: &str) -> (Fixture, Host) {
    let fixture = Fixture::new(name);
    let host = fixture.install.host().start();
    fixture.push(&fixture.config(painting("red"), no_probation()));
    for name in ["a", "b", "c"] {
        fixture.add_puppet(name, json!({"text": "first"}));
        fixture.wait_colour(name, "red");
    }
    fixture.edit(&fixture.config(json!({"script": [{"prune": true}]}), no_probation()), "Held");
    (fixture, host)
}

/// Deletes the records and their chunks, and returns how many there were.
fn delete_saved(fixture: &Fixture) -> usize {
    let saved = saved(fixture);
    saved.iter().for_each(|name| fixture.install.config_maps().delete(name));
    saved.len()
}

fn saved(fixture: &Fixture) -> Vec<String> {
    let names = fixture.install.config_maps().names().into_iter();
    names.filter(|name| name.starts_with("puppet.saved")).collect()
}

/// Has the version tried afresh, and expects that verdict.
#[track_caller]
fn assert_held(fixture: &Fixture) -> Value {
    let retry = json!({"metadata": {"annotations": {"windlass.dev/retry": "1"}}});
    let status = fixture.patch(retry, "Held");
    assert_eq!(fixture.children().names(), ["a", "b", "c"]);
    status
}

#[test]
fn records_and_chunks_that_are_deleted_are_saved_again_and_serve_after_a_restart() {
    let (fixture, mut host) = holding("resaved");
    let count = delete_saved(&fixture);
    wait_until("them to be saved again", || saved(&fixture).len() == count);
    host.restart();
    assert_held(&fixture);
    fixture.puppets().patch("a", json!({"spec": {"text": "second"}}));
    fixture
        .children()
        .wait("a", "the old version's work", |child| child["data"]["text"] == "second");
}

#[test]
fn records_that_go_while_no_host_runs_leave_the_version_held_until_the_old_one_is_pushed() {
    let (fixture, mut host) = holding("unsaved");
    host.terminate();
    delete_saved(&fixture);
    host.restart();
    assert_eq!(
        condition(&json!({"status": assert_held(&fixture)}), "Ready")["reason"],
        "SavedVersionLost"
    );

    fixture.push(&fixture.config(painting("red"), no_probation()));
    fixture.puppets().patch("a", json!({"spec": {"text": "second"}}));
    fixture
        .children()
        .wait("a", "the old version's work", |child| child["data"]["text"] == "second");
}

#[test]
fn with_the_status_gone_too_the_marks_on_children_show_that_it_is_no_first_install() {
    let (fixture, mut host) = holding("forgotten");
    host.terminate();
    delete_saved(&fixture);
    fixture.install.statuses().delete(PLUGIN);
    host.restart();
    assert!(text(&assert_held(&fixture)["message"]).contains("has run here before"));
}

#[test]
fn a_held_version_with_a_finalizer_stays_held_when_all_that_was_packed_is_made_again() {
    let fixture = Fixture::new("replaced");
    let _host = fixture.install.host().start();
    let config = |mut settings: Value| {
        settings["manifest"] = json!({"finalizer": "test.windlass.dev/hold"});
        settings["script"].as_array_mut().unwrap().insert(0, json!({"finalizer": true}));
        fixture.config(settings, no_probation())
    };
    fixture.push(&config(painting("red")));
    fixture.add_puppet("a", json!({"text": "first"}));
    let roles = cluster().objects("rbac.authorization.k8s.io/v1", "roles", &fixture.team);
    let role = format!("windlass:{}:{PLUGIN}", fixture.install.namespace);
    let is_kept = |role: &Value| role["metadata"]["finalizers"].is_array();
    roles.wait(&role, "the host's finalizer", is_kept);
    let pruning = config(json!({"script": [{"prune": true}]}));
    fixture.edit(&pruning, "Held");

    let mut pack = fixture.install.command();
    pack.arg("pack").arg(guest("puppet")).args(["--name", PLUGIN, "--config"]);
    let packed = pack.arg(scratch_file("plugin.yaml", pruning)).run().success();
    let packed = scratch_file("packed.yaml", packed.stdout);
    let kubectl =
        |args: &[&str]| cluster().tool("kubectl").args(args).arg("-f").arg(&packed).run().success();
    kubectl(&["replace", "--force"]);
    fixture.phase("Held");

    kubectl(&["delete"]);
    fixture.install.statuses().wait(PLUGIN, "Removed", |it| it["status"]["phase"] == "Removed");
    wait_until("the record of the removal", || {
        let records = fixture.install.config_maps().list();
        records
            .iter()
            .any(|record| text(&record["data"]["record.json"]).contains(r#""removed":true"#))
    });
    kubectl(&["create"]);
    assert!(text(&fixture.phase("Held")["message"]).contains("has run here before"));
    assert_eq!(fixture.children().names(), ["a"]);
    fixture.push(&config(painting("red")));
}
