//! Losing the host's own records never lets a held version through.

use windlass_e2e::*;

use crate::stage::*;

/// A host whose plugin has three children, and a held version that would delete them.
fn holding(name: &str) -> (Stage, Host) {
    let stage = Stage::new(name);
    let host = stage.install.host().start();
    stage.push(&stage.config(painting("red"), no_probation()));
    for name in ["a", "b", "c"] {
        stage.add_puppet(name, json!({"text": "first"}));
        stage.wait_colour(name, "red");
    }
    stage.edit(&stage.config(json!({"script": [{"prune": true}]}), no_probation()), "Held");
    (stage, host)
}

/// Deletes the records and their chunks, and returns how many there were.
fn delete_saved(stage: &Stage) -> usize {
    let saved = saved(stage);
    saved.iter().for_each(|name| stage.install.config_maps().delete(name));
    saved.len()
}

fn saved(stage: &Stage) -> Vec<String> {
    let names = stage.install.config_maps().names().into_iter();
    names.filter(|name| name.starts_with("puppet.saved")).collect()
}

/// Has the version tried afresh, and expects that verdict.
#[track_caller]
fn assert_held(stage: &Stage) -> Value {
    let retry = json!({"metadata": {"annotations": {"windlass.dev/retry": "1"}}});
    let status = stage.patch(retry, "Held");
    assert_eq!(stage.children().names(), ["a", "b", "c"]);
    status
}

#[test]
fn records_and_chunks_that_are_deleted_are_saved_again_and_serve_after_a_restart() {
    let (stage, mut host) = holding("resaved");
    let count = delete_saved(&stage);
    wait_until("them to be saved again", || saved(&stage).len() == count);
    host.restart();
    assert_held(&stage);
    stage.puppets().patch("a", json!({"spec": {"text": "second"}}));
    stage.children().wait("a", "the old version's work", |child| child["data"]["text"] == "second");
}

#[test]
fn records_that_go_while_no_host_runs_leave_the_version_held_until_the_old_one_is_pushed() {
    let (stage, mut host) = holding("unsaved");
    host.terminate();
    delete_saved(&stage);
    host.restart();
    assert_eq!(
        condition(&json!({"status": assert_held(&stage)}), "Ready")["reason"],
        "SavedVersionLost"
    );

    stage.push(&stage.config(painting("red"), no_probation()));
    stage.puppets().patch("a", json!({"spec": {"text": "second"}}));
    stage.children().wait("a", "the old version's work", |child| child["data"]["text"] == "second");
}

#[test]
fn with_the_status_gone_too_the_marks_on_children_show_that_it_is_no_first_install() {
    let (stage, mut host) = holding("forgotten");
    host.terminate();
    delete_saved(&stage);
    stage.install.statuses().delete(PLUGIN);
    host.restart();
    assert!(text(&assert_held(&stage)["message"]).contains("has run here before"));
}
