//! `why`, `diff`, `record` and `replay`, and that none of them shows a Secret.

use std::process::Command;

use windlass_e2e::{Output, Run, Value, cluster, guest, json, repo, wait_until, windlass};

use super::fixture::{Fixture, add_puppet, also_using, file, painter};

/// `replay`, with no cluster to reach.
fn replay(recorded: &Output) -> Command {
    let mut command = windlass();
    command.arg("replay").arg(file("recording.json", &recorded.stdout)).arg(guest("puppet"));
    command
}

fn pause(fixture: &Fixture, plugin: &str, settings: Value) {
    let mut config = fixture.config(settings);
    config["paused"] = true.into();
    fixture.command("push", plugin, &config).run().success();
    fixture.install.wait_condition(plugin, "Ready", false);
}

#[test]
fn why_shows_what_is_read_and_missed_and_the_step_that_fails() {
    let fixture = Fixture::new("why");
    let _host = fixture.install.host().start();
    let service = json!({"kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 99999}]}});
    fixture.add_puppet("fine", json!({"script": [{"get": "ConfigMap/wanted"}]}));
    fixture.add_puppet("stuck", json!({"script": [{"apply": service}]}));
    fixture.push("paint", also_using(painter("red"), "Service", &["own"]));
    fixture.wait_colour("fine", "red");

    let missed = format!("get ConfigMap {}/wanted: nothing", fixture.team);
    fixture
        .ask(&["why", "puppets/fine"])
        .success()
        .says("plugin paint")
        .says(&missed)
        .says("no changes");
    fixture
        .ask(&["why", "ConfigMap/fine-paint"])
        .success()
        .says(&format!("is decided with Puppet {}/fine", fixture.team));

    fixture
        .install
        .statuses()
        .wait("paint", "the failure", |object| object["status"]["counts"]["failing"] == 1);
    let events = cluster().objects("events.k8s.io/v1", "events", &fixture.team);
    wait_until("the Warning", || !events.list().is_empty());
    let story = fixture.ask(&["why", "Puppet/stuck", "-o", "json"]).success().json()[0].clone();
    for told in [&story["failure"]["message"], &story["warnings"][0]["note"]] {
        assert!(
            told.as_str()
                .is_some_and(|text| text.contains("create Service") && text.contains("99999")),
            "{story}"
        );
    }
    assert_eq!(story["decision"]["writes"][0]["target"]["name"], "web");
}

#[test]
fn why_says_why_an_object_is_never_called() {
    let fixture = Fixture::new("never");
    let _host = fixture.install.host().start();
    let primary = json!({"apiVersion": "test.windlass.dev/v1", "kind": "Puppet", "plural": "puppets", "selector": "!ignore"});
    pause(&fixture, "picky", json!({"manifest": {"primary": primary}}));
    let elsewhere = cluster().namespace("elsewhere");
    add_puppet(&elsewhere, "far", json!({}));
    for (name, metadata) in [
        ("plain", json!({})),
        ("ignored", json!({"labels": {"ignore": "yes"}})),
        ("dying", json!({"finalizers": ["a.b/c"]})),
    ] {
        fixture.add_puppet(name, json!({}));
        fixture.puppets().patch(name, json!({"metadata": metadata}));
    }
    fixture.puppets().delete("dying");

    fixture.ask(&["why", "Puppet/plain"]).success().says("not called").says("paused");
    fixture.ask(&["why", "Puppet/ignored"]).success().says("selector, !ignore");
    fixture.ask(&["why", "Puppet/dying"]).success().says("being deleted");
    fixture
        .install
        .windlass(["why", "Puppet/far", "-n", &elsewhere])
        .success()
        .says(&format!("works only in {}", fixture.team));
    fixture.ask(&["why", "Puppet/absent"]).failure().says("does not exist");
    fixture.ask(&["why", "Pupet/plain"]).failure().says("did you mean Puppet?");
    fixture.ask(&["record", "Puppet/ignored"]).failure().says("nothing to record");
}

#[test]
fn diff_has_the_exit_codes_of_kubectl_diff_and_writes_nothing() {
    let fixture = Fixture::new("diff");
    let _host = fixture.install.host().start();
    let diff = |settings, code| {
        let output = fixture.command("diff", "paint", &fixture.config(settings)).run();
        assert_eq!(output.code, Some(code), "{output}");
        output
    };
    fixture.add_puppet("a", json!({}));
    diff(painter("red"), 1).says("create ConfigMap").says("grant");
    assert_eq!((fixture.install.config_maps().names(), fixture.granted("paint")), (vec![], vec![]));
    fixture.push("paint", painter("red"));
    fixture.wait_colour("a", "red");

    let mark = cluster().audit();
    let mut equivalent = painter("red");
    equivalent["unused"] = true.into();
    diff(equivalent, 0);
    diff(painter("blue"), 1).says("data.colour: red -> blue");
    diff(json!({"script": [{"prune": true}]}), 1)
        .says("delete ConfigMap")
        .says("--approve sha256:");
    diff(json!({"script": [{"panic": "on purpose"}]}), 2).says("rejected").says("on purpose");
    let report = fixture
        .command("diff", "paint", &fixture.config(painter("blue")))
        .args(["-o", "json"])
        .run()
        .json();
    assert_eq!((&report["verdict"], &report["changed"]), (&json!("Pass"), &json!(2)));
    assert!(mark.since().in_namespace(&fixture.team).writes().is_empty());
    assert_eq!(fixture.wait_phase("paint", &["Active"])["active"]["digest"], report["active"]);
}

#[test]
fn a_recording_replays_to_the_plan_that_the_host_then_makes_and_differs_under_another_version() {
    let fixture = Fixture::new("record");
    let _host = fixture.install.host().start();
    fixture.add_puppet("a", json!({}));
    fixture.push("paint", painter("red"));
    fixture.wait_colour("a", "red");
    pause(&fixture, "paint", painter("red"));
    fixture.objects("configmaps").patch("a-paint", json!({"data": {"colour": "drifted"}}));

    let recorded = fixture.ask(&["record", "Puppet/a"]).success();
    replay(&recorded).run().success().says("data.colour: drifted -> red").says("identical");
    let other = file("plugin.yaml", fixture.config(painter("blue")).to_string());
    let differing = replay(&recorded)
        .arg("--config")
        .arg(other)
        .run()
        .says("differs")
        .says(r#"a-paint: data.colour: "red" -> "blue""#);
    assert_eq!(differing.code, Some(1));
    let scenario =
        file("drift.yaml", fixture.ask(&["record", "Puppet/a", "--as-scenario"]).success().stdout);
    windlass().arg("test").arg(&scenario).arg("--plugin").arg(guest("puppet")).run().success();

    let mark = cluster().audit();
    fixture.push("paint", painter("red"));
    fixture
        .objects("configmaps")
        .wait("a-paint", "the repair", |map| map["data"]["colour"] == "red");
    let made =
        mark.since().by(&fixture.install.plugin_user("paint")).in_namespace(&fixture.team).writes();
    let planned = recorded.json()["outcome"]["writes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|write| write["target"]["name"].clone())
        .collect::<Vec<_>>();
    assert_eq!(made.iter().map(|write| json!(write.name)).collect::<Vec<_>>(), planned);
}

#[test]
fn a_replay_has_the_recorded_clock_and_randomness_and_owns_up_to_what_it_lacks() {
    let fixture = Fixture::new("moment");
    let _host = fixture.install.host().start();
    let script = json!([{"random": 16}, {"requeue": "${nowMillis}"}, {"create": {"kind": "ConfigMap", "metadata": {"namespace": fixture.team, "name": "r-${it}"}}}]);
    let uses = json!([{"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": ["create"]}]);
    let mut settings = json!({"manifest": {"primary": null, "uses": uses}, "script": script});
    pause(&fixture, "dice", settings.clone());

    let record = || fixture.install.windlass(["record", "--plugin", "dice"]).success();
    let recorded = record();
    assert_ne!(recorded.json()["outcome"]["writes"], record().json()["outcome"]["writes"]);
    replay(&recorded).run().success();
    settings["script"] = json!([{"find": "ConfigMap"}]);
    replay(&recorded)
        .arg("--config")
        .arg(file("c", fixture.config(settings).to_string()))
        .run()
        .says("never asked `find ConfigMap`");
}

#[test]
fn large_integers_arrive_exactly_live_in_plan_and_in_replay() {
    let fixture = Fixture::new("integers");
    let _host = fixture.install.host().start();
    let numbers = json!([3, 9_007_199_254_740_993_u64]);
    let copies = json!({"spec": "${spec.numbers}", "settings": "${settings.numbers}"});
    let settings = json!({
        "numbers": numbers,
        "manifest": {"uses": [{"apiVersion": "test.windlass.dev/v1", "kind": "Prop", "plural": "props", "access": ["own"]}]},
        "script": [{"apply": {"kind": "Prop", "metadata": {"name": "copy"}, "spec": copies}}, {"status": copies}],
    });
    let exact = json!({"spec": numbers, "settings": numbers});
    let assert_exact = |writes: &Value| {
        assert_eq!(
            (&writes[0]["object"]["spec"], &writes[1]["object"]["status"]),
            (&exact, &exact),
            "{writes}"
        )
    };
    fixture.add_puppet("a", json!({"numbers": numbers}));
    pause(&fixture, "copier", settings.clone());

    let replayed = replay(&fixture.ask(&["record", "Puppet/a"]).success())
        .args(["-o", "json"])
        .run()
        .success()
        .json();
    assert_exact(&replayed["decision"]["writes"]);

    let mut plan = windlass();
    plan.arg("plan")
        .arg(guest("puppet"))
        .arg("--config")
        .arg(file("plugin.yaml", fixture.config(settings.clone()).to_string()));
    plan.arg("-f")
        .arg(repo("tests/guests/puppet/crds"))
        .arg("-f")
        .arg(file("a.yaml", fixture.puppets().get("a").to_string()));
    assert_exact(&plan.args(["-o", "json"]).run().success().json()["decisions"][0]["writes"]);

    fixture.push("copier", settings);
    fixture.puppets().wait("a", "the exact status", |puppet| puppet["status"] == exact);
    assert_eq!(
        cluster().objects("test.windlass.dev/v1", "props", &fixture.team).get("copy")["spec"],
        exact
    );
}

#[test]
fn a_secret_shows_up_nowhere_even_when_the_server_quotes_it() {
    const MARKER: &str = "Hush Hush 4711";
    let fixture = Fixture::new("secret");
    let host = fixture.install.host().args(["--log-level", "debug"]).start();
    let secret = fixture.objects("secrets").create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "source"}, "stringData": {"word": MARKER}}));
    let encoded = secret["data"]["word"].as_str().unwrap();
    let read = json!({"get": "Secret/source"});
    let copy = |name| json!({"apply": {"kind": "Secret", "metadata": {"name": name}, "data": {"word": "${it.data.word}"}}});
    // The server quotes a mistyped value of a Secret, and an invalid label of any kind.
    let mistyped = json!({"apply": {"kind": "Secret", "metadata": {"name": "mistyped"}, "data": {"word": "${it.data.word}"}, "immutable": "${it.data.word}"}});
    let mislabelled = json!({"apply": {"kind": "ConfigMap", "metadata": {"name": "mislabelled", "labels": {"word": "${it.data.word}"}}}});
    fixture.add_puppet(
        "copier",
        json!({"script": [read, copy("copy"), {"event": {"reason": "Copied", "note": "done"}}]}),
    );
    fixture.add_puppet("mistyper", json!({"script": [read, mistyped]}));
    fixture.add_puppet("mislabeller", json!({"script": [read, mislabelled]}));
    let settings = |script| also_using(json!({"script": script}), "Secret", &["read", "own"]);
    let pushed = fixture.push("vault", settings(json!([])));
    assert_eq!(fixture.objects("secrets").wait_exists("copy")["data"]["word"], encoded);
    let status = fixture
        .install
        .statuses()
        .wait("vault", "both failures", |object| object["status"]["counts"]["failing"] == 2);
    let events = cluster().objects("events.k8s.io/v1", "events", &fixture.team);
    wait_until("both Warnings", || {
        events.list().iter().filter(|event| event["type"] == "Warning").count() >= 2
    });

    let failures = status["status"]["failures"].to_string();
    assert!(failures.contains("(secret)") && failures.contains("withheld"), "{failures}");
    let mut shown = vec![
        pushed.to_string(),
        status.to_string(),
        json!(events.list()).to_string(),
        host.metrics().text,
    ];
    let diff = || {
        fixture.command("diff", "vault", &fixture.config(settings(json!([copy("${name}-second")]))))
    };
    shown.extend(
        [diff().run(), diff().args(["-o", "json"]).run()]
            .map(|output| output.says("(secret)").to_string()),
    );
    for puppet in ["Puppet/copier", "Puppet/mistyper", "Puppet/mislabeller"] {
        let commands = [
            &["why", puppet, "-o", "json"][..],
            &["record", puppet],
            &["record", puppet, "--as-scenario"],
        ];
        shown.extend(commands.map(|command| fixture.ask(command).success().to_string()));
    }
    let (masked, whole) = (
        fixture.ask(&["record", "Puppet/copier"]),
        fixture.ask(&["record", "Puppet/copier", "--include-secrets"]).says(encoded),
    );
    shown.extend(
        [&masked, &whole]
            .map(|recorded| replay(recorded).run().success().says("no changes").to_string()),
    );
    shown.push(host.logs());
    for text in shown {
        assert!(!text.contains(MARKER) && !text.contains(encoded), "the Secret shows in:\n{text}");
    }
}
