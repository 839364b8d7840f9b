//! Which failures a probation puts down to the version, and how soon it then stops.

use std::time::Duration;

use windlass_e2e::*;

use super::fixture::*;
use super::fleet::{container, good};

/// The shadow sees no primary, so only the probation can catch the second version.
fn swapped(name: &str, first: Value, second: Value) -> (Fixture, Host) {
    let (fixture, host) = Fixture::running(name, first);
    fixture.edit(&fixture.config(second, long_probation()), "Probation");
    (fixture, host)
}

#[test]
fn a_write_that_only_the_new_version_gets_a_500_for_is_its_fault() {
    let mut bad = good();
    container(&mut bad)["resources"]["limits"]["memory"] = "1GB".into();
    let (fixture, _host) = swapped("quantity", good()["settings"].take(), bad["settings"].take());
    fixture.add_puppet("a", json!({}));
    assert!(text(&fixture.phase("RolledBack")["message"]).contains("quantities must match"));
}

#[test]
fn a_refused_create_is_recognised_under_its_next_generated_name() {
    let creating = |key: &str| {
        let mut settings = good()["settings"].take();
        let object =
            json!({"kind": "ConfigMap", "metadata": {"generateName": "p-"}, "data": {key: "x"}});
        let once = json!([{"create": object}, {"status": {"made": true}}]);
        settings["script"] = json!([{"if": "${status.made}", "else": once}]);
        settings
    };
    let (fixture, _host) = swapped("generated", creating("valid"), creating("not valid"));
    fixture.add_puppet("a", json!({}));
    assert!(text(&fixture.phase("RolledBack")["message"]).contains("not valid"));
}

#[test]
fn a_webhook_that_hangs_is_the_versions_fault_only_if_it_hangs_on_its_content_alone() {
    let (fixture, host) = Fixture::running("hanging", painting("blue"));
    fixture.add_puppet("a", json!({"text": "t"}));
    fixture.wait_colour("a", "blue");
    let hanging_on = |colour: Option<&'static str>| {
        let hook = cluster().webhook(&fixture.team, &["configmaps"]).timeout_seconds(1);
        hook.validating(move |request| {
            if colour.is_none_or(|colour| request["object"]["data"]["colour"] == colour) {
                std::thread::sleep(Duration::from_secs(2));
            }
            Ok(())
        })
    };

    // The old version has nothing to write, and so meets no refusal.
    let outage = hanging_on(None);
    fixture.edit(&fixture.config(painting("red"), long_probation()), "Probation");
    fixture.status_when("the write to fail", |status| status["counts"]["failing"] == 1);
    fixture.edit(
        &fixture.config(painting("red"), json!({"rollout": {"probationSeconds": 1}})),
        "Active",
    );
    assert_eq!(swaps(&host, "rolled_back"), 0.0);
    drop(outage);
    fixture.wait_colour("a", "red");

    let mut late = painting("red");
    late["scriptFor"]["b"] = painting("green")["script"].take();
    let _choking = hanging_on(Some("green"));
    fixture.edit(&fixture.config(late, long_probation()), "Probation");
    fixture.add_puppet("b", json!({"text": "t"}));
    assert!(text(&fixture.phase("RolledBack")["message"]).contains("failed calling webhook"));
}

#[test]
fn a_version_that_is_rolled_back_is_not_called_on_the_keys_that_were_queued_for_it() {
    const PRIMARIES: usize = 60;
    let mut slow_and_bad = labelling("red", "not valid");
    slow_and_bad["script"][1] = json!({"spin": 100_000_000});
    let (fixture, _host) = swapped("queued", painting("blue"), slow_and_bad.clone());
    let paused = |paused: bool| {
        let rest = json!({"paused": paused, "rollout": long_probation()["rollout"]});
        let config = fixture.config(slow_and_bad.clone(), rest);
        fixture.install.edit(PLUGIN, &config);
    };
    paused(true);
    fixture.install.wait_condition(PLUGIN, "Ready", false);
    (0..PRIMARIES).for_each(|index| fixture.add_puppet(&format!("p{index}"), json!({"text": "t"})));

    let start = cluster().audit();
    paused(false);
    fixture.phase("RolledBack");
    let verdict = cluster().audit();
    wait_until("every child", || fixture.children().names().len() == PRIMARIES);
    let refused = |mark| fixture.requests(mark).writes().iter().filter(|it| it.code == 422).count();
    // One plan for each of the version's threads may have begun.
    assert!(refused(&verdict) <= 4, "{} bad writes after the verdict", refused(&verdict));
    assert!(refused(&start) < PRIMARIES / 2, "{} bad writes", refused(&start));
}

#[test]
fn a_first_push_fails_if_every_object_does_and_not_if_one_works() {
    let fixture = Fixture::new("useless");
    let _host = fixture.install.host().start();
    ["a", "b", "c"].iter().for_each(|name| fixture.add_puppet(name, json!({"text": "not valid"})));
    let child = json!({"kind": "ConfigMap", "metadata": {"name": "${name}"}, "data": {"${spec.text}": "x"}});
    let config =
        fixture.config(json!({"script": [{"spin": 50_000_000}, {"apply": child}]}), json!({}));
    let push = || fixture.push_command(&config).run();

    let first = push().failure().says("fails on every object");
    first.says(&format!("Puppet {}/a", fixture.team)).says("a valid config key");
    fixture.install.windlass(["wait", PLUGIN]).failure();
    let rebuilt = fixture.install.push_command(puppet_with(b"rebuilt"), PLUGIN, &config).run();
    rebuilt.failure().says("fails on every object");

    fixture.puppets().patch("b", json!({"spec": {"text": "valid"}}));
    fixture.status_when("one to work", |status| status["counts"]["failing"] == 2);
    fixture.install.windlass(["wait", PLUGIN]).success();

    // It has worked, so now the objects are at fault.
    fixture.puppets().patch("b", json!({"spec": {"text": "not valid"}}));
    fixture.status_when("all to fail", |status| status["counts"]["failing"] == 3);
    fixture.install.windlass(["wait", PLUGIN]).success();
}
