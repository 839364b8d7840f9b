//! A version takes over in stages, whatever happens in the middle of one.

use std::collections::BTreeSet;

use windlass_e2e::*;
use windlass_model::{Key, StageKeys};

use super::fixture::*;

const PRIMARIES: usize = 30;

/// A plugin whose blue version runs on all its primaries.
fn blue(name: &str) -> (Fixture, Host) {
    let fixture = Fixture::new(name);
    let host = fixture.install.host().start();
    names().for_each(|name| fixture.add_puppet(&name, json!({"text": "t"})));
    fixture.push(&fixture.config(painting("blue"), json!({})));
    wait_painted(&fixture, "blue", 100);
    (fixture, host)
}

fn names() -> impl Iterator<Item = String> {
    (0..PRIMARIES).map(|index| format!("p{index}"))
}

fn share(fixture: &Fixture, percent: u32) -> BTreeSet<String> {
    let keys = StageKeys { percent, ..StageKeys::default() };
    names().filter(|name| keys.contains(&Key::new(&fixture.team, name))).collect()
}

/// Waits until just that share of the children has the colour.
#[track_caller]
fn wait_painted(fixture: &Fixture, colour: &str, percent: u32) {
    wait_until(&format!("{percent}% to be {colour}"), || {
        let painted =
            fixture.children().list().into_iter().filter(|it| it["data"]["colour"] == colour);
        share(fixture, percent).iter().eq(&BTreeSet::from_iter(
            painted.map(|child| text(&child["metadata"]["name"]).to_owned()),
        ))
    });
}

fn staged(stages: Value) -> Value {
    json!({"rollout": {"stages": stages, "probationSeconds": 0}})
}

fn half_until_promoted() -> Value {
    staged(json!([{"percent": 50, "manual": true}]))
}

#[track_caller]
fn awaiting_promotion(fixture: &Fixture, stage: usize) -> Value {
    fixture.status_when(&format!("stage {stage} to wait"), |status| {
        status["reason"] == "NeedsPromotion" && status["stage"]["number"] == stage
    })
}

#[test]
fn stages_add_up_and_end_by_promote_and_by_an_edit() {
    let (fixture, host) = blue("stages");
    let mut rest = staged(json!([
        {"namespaces": ["elsewhere"], "manual": true},
        {"percent": 40, "manual": true},
        {"percent": 70, "manual": true},
    ]));
    fixture.edit(&fixture.config(painting("red"), rest.clone()), "Staging");
    assert!(fixture.event("Staging").contains("stage 1 of 3 has no primary in it"));
    fixture.install.windlass(["promote", PLUGIN]).success();

    let status = awaiting_promotion(&fixture, 2);
    wait_painted(&fixture, "red", 40);
    assert_eq!(condition(&json!({"status": status}), "UpToDate")["status"], "False");
    assert_eq!(host.metrics().sum("windlass_plugin_stage", &[]), 2.0);
    let (inside, progress) = (share(&fixture, 40), "stage 2 of 3, on");
    let shown = fixture.install.windlass(["status", PLUGIN]).success();
    shown.says(&format!("{progress} {} of {PRIMARIES} primaries", inside.len()));
    fixture
        .install
        .windlass(["wait", PLUGIN, "--timeout", "1s"])
        .failure()
        .says("windlass promote");
    let object = format!("puppet/{}", inside.first().unwrap());
    let why = fixture.install.windlass(["why", &object, "-n", &fixture.team, "-o", "json"]);
    assert_eq!(why.success().json()[0]["digest"], status["candidate"]);

    // Each version goes on with its own keys.
    names().for_each(|name| drop(fixture.puppets().patch(&name, json!({"spec": {"text": "u"}}))));
    wait_until("the edits", || {
        fixture.children().list().iter().all(|it| it["data"]["text"] == "u")
    });
    wait_painted(&fixture, "red", 40);

    fixture.install.windlass(["promote", PLUGIN]).success().says("stage 3 of 3");
    let status = awaiting_promotion(&fixture, 3);
    wait_painted(&fixture, "red", 70);

    let promotion = format!("{}/3", text(&status["candidate"]));
    assert!(text(&status["nextStep"]).contains(&promotion), "{status:#}");
    rest["rollout"]["promote"] = promotion.into();
    let mark = cluster().audit();
    fixture.edit(&fixture.config(painting("red"), rest), "Active");
    wait_painted(&fixture, "red", 100);
    let rewritten = fixture.requests(&mark).on("configmaps").writes().len();
    assert_eq!(rewritten, PRIMARIES - share(&fixture, 70).len());
    assert_eq!(swaps(&host, "activated"), 2.0);
    fixture.install.windlass(["promote", PLUGIN]).failure().says("in no stage");
}

#[test]
fn push_waits_through_timed_stages_and_a_rollback_skips_them() {
    let (fixture, _host) = blue("timed");
    let red = fixture.config(painting("red"), staged(json!([{"percent": 50, "seconds": 2}])));
    fixture.push(&red).says("stage 1 of 1, on").says("is Active");
    wait_painted(&fixture, "red", 100);

    let hour = staged(json!([{"percent": 50, "seconds": 3600}]));
    fixture.edit(&fixture.config(painting("red"), hour.clone()), "Active");
    fixture.edit(&fixture.config(painting("green"), hour), "Staging");
    fixture.install.windlass(["promote", PLUGIN]).success().says("is Active");

    fixture.install.windlass(["rollback", PLUGIN]).success();
    wait_painted(&fixture, "red", 100);
}

#[test]
fn a_newer_edit_and_a_rollback_each_take_a_stages_keys_back() {
    let (fixture, _host) = blue("superseded");
    fixture.edit(&fixture.config(painting("red"), half_until_promoted()), "Staging");
    wait_painted(&fixture, "red", 50);

    let fewer = staged(json!([{"percent": 25, "manual": true}]));
    fixture.edit(&fixture.config(painting("green"), fewer), "Staging");
    wait_painted(&fixture, "green", 25);
    wait_painted(&fixture, "red", 0);

    fixture.install.windlass(["rollback", PLUGIN]).success().says("is Active");
    wait_painted(&fixture, "blue", 100);

    fixture.edit(&fixture.config(painting("red"), half_until_promoted()), "Staging");
    wait_painted(&fixture, "red", 50);
    fixture.edit("rollout: [", "Rejected");
    wait_painted(&fixture, "blue", 100);
}

#[test]
fn a_pause_stops_both_versions_and_the_stages_clock() {
    let (fixture, _host) = blue("paused");
    let mut rest = staged(json!([{"percent": 50, "seconds": 3600}]));
    fixture.edit(&fixture.config(painting("red"), rest.clone()), "Staging");
    let before = fixture.status_when("the clock", |status| status["stage"]["ends"].is_string());

    rest["paused"] = true.into();
    fixture.edit(&fixture.config(painting("red"), rest.clone()), "Staging");
    fixture.status_when("the clock to stop", |status| status["stage"]["ends"].is_null());
    let mark = cluster().audit();
    names().for_each(|name| fixture.children().delete(&name));
    fixture.install.windlass(["promote", PLUGIN, "--timeout", "2s"]).failure();
    assert_eq!(fixture.phase("Staging")["stage"]["since"], before["stage"]["since"]);
    assert!(fixture.requests(&mark).writes().is_empty());

    rest["paused"] = false.into();
    fixture.edit(&fixture.config(painting("red"), rest), "Active");
    wait_painted(&fixture, "red", 100);
}

#[test]
fn a_new_leader_resumes_the_stage_with_no_write_and_knows_what_was_healthy() {
    let (fixture, mut host) = blue("resumed");
    let rest = staged(json!([{"percent": 25, "seconds": 1}, {"percent": 50, "manual": true}]));
    fixture.edit(&fixture.config(painting("red"), rest), "Staging");
    let before = awaiting_promotion(&fixture, 2);
    wait_painted(&fixture, "red", 50);

    host.kill();
    let broken = share(&fixture, 50).pop_first().unwrap();
    let stalled = json!({"conditions": [{"type": "Stalled", "status": "True", "reason": "Jam"}]});
    fixture.puppets().patch_status(&broken, stalled);
    let mark = cluster().audit();
    host.restart();
    wait_reconciles(&host, PRIMARIES as f64);
    let status = fixture.status_when("the harm", |status| status["stage"]["staged"]["worse"] == 1);
    assert_eq!(status["stage"]["since"], before["stage"]["since"]);
    assert!(fixture.requests(&mark).writes().is_empty());

    let promoted = fixture.install.windlass(["promote", PLUGIN]).failure();
    promoted.says("rolled back in stage 2").says(&broken).says("Stalled is True (Jam)");
    wait_painted(&fixture, "blue", 100);
    host.restart();
    fixture.patch(json!({"metadata": {"labels": {"chart": "2"}}}), "RolledBack");
}

#[test]
fn a_staged_version_keeps_the_keys_that_hold_its_finalizer_until_a_successor_takes_them() {
    let (fixture, _host) = blue("holding");
    let holding = |colour: &str, holds: bool| {
        let mut settings = painting(colour);
        settings["manifest"] = json!({"finalizer": "test.windlass.dev/hold"});
        settings["script"].as_array_mut().unwrap().push(json!({"finalizer": holds}));
        settings
    };
    let config = fixture.config(holding("red", true), half_until_promoted());
    fixture.push_command(&config).arg("--no-wait").run().success();
    awaiting_promotion(&fixture, 1);

    let status = fixture.edit(&fixture.config(painting("blue"), json!({})), "Blocked");
    assert_eq!(status["reason"], "StrandsFinalizer");
    let status = fixture.edit(&fixture.config(painting("green"), json!({})), "Rejected");
    assert_eq!(status["reason"], "StrandsFinalizer");
    wait_painted(&fixture, "red", 50);

    let fewer = staged(json!([{"percent": 1, "manual": true}]));
    fixture.edit(&fixture.config(holding("green", false), fewer), "Staging");
    wait_painted(&fixture, "green", 50);
    fixture.edit(&fixture.config(painting("blue"), json!({})), "Active");
    wait_painted(&fixture, "blue", 100);
}

#[test]
fn a_plugin_with_one_key_is_told_that_it_cannot_be_staged() {
    let (fixture, _host) = blue("single");
    let mut settings = painting("red");
    settings["manifest"] = json!({"serialize": "plugin"});
    let status = fixture.edit(&fixture.config(settings, half_until_promoted()), "Rejected");
    assert!(
        text(&status["message"]).contains("cannot be staged: `serialize: plugin`"),
        "{status:#}"
    );
}

#[test]
fn a_stage_waits_while_the_active_version_holds_a_finalizer_that_the_new_one_lacks() {
    let (fixture, _host) = blue("stranding");
    let mut holding = painting("blue");
    holding["manifest"] = json!({"finalizer": "test.windlass.dev/hold"});
    let hold =
        json!({"if": "${spec.hold}", "then": {"finalizer": true}, "else": {"finalizer": false}});
    holding["script"].as_array_mut().unwrap().push(hold);
    fixture.push(&fixture.config(holding, no_probation()));
    fixture.edit(&fixture.config(painting("red"), half_until_promoted()), "Staging");

    let outside = names().find(|name| !share(&fixture, 50).contains(name)).unwrap();
    fixture.puppets().patch(&outside, json!({"spec": {"hold": true}}));
    fixture.puppets().wait(&outside, "the finalizer", |it| it["metadata"]["finalizers"].is_array());
    let promoted = fixture.install.windlass(["promote", PLUGIN, "--timeout", "3s"]).failure();
    promoted.says("would never release the finalizer").says(&outside);

    fixture.puppets().patch(&outside, json!({"spec": {"hold": null}}));
    fixture.phase("Active");
    wait_painted(&fixture, "red", 100);
}
