//! `why` and `remove` with several primaries, tracked children and inherited finalizers.

use windlass_e2e::{Run, Value, cluster, json};

use super::fixture::{Fixture, kind_use, test_kind};

const OWN: &str = "example.com/own";
const EARLIER: &str = "example.com/earlier";

/// A Puppet makes a Prop, and a copy in another namespace. Props are primaries too.
fn settings(elsewhere: &str) -> Value {
    let copy =
        json!({"kind": "ConfigMap", "metadata": {"name": "${name}-copy", "namespace": elsewhere}});
    json!({
        "manifest": {
            "primaries": [
                test_kind("Puppet", json!({"finalizer": OWN})),
                test_kind("Prop", json!({"access": ["own"]})),
            ],
            "inheritsFinalizers": [EARLIER],
            "uses": [
                kind_use("v1", "ConfigMap", json!({"access": ["own"], "tracked": true})),
                kind_use("absent.example.com/v1", "Extra", json!({"access": ["read"], "optional": true})),
            ],
        },
        "script": [{"gauge": {"name": "seen", "value": 1}}, {"if": "${kind}", "equals": "Puppet", "then": [
            {"finalizer": true},
            {"apply": {"kind": "Prop", "metadata": {"name": "${name}-prop"}}},
            {"apply": copy},
        ]}],
    })
}

#[test]
fn why_and_remove_know_of_tracked_children_and_of_every_primary_and_finalizer() {
    let fixture = Fixture::new("tracked");
    let _host = fixture.install.host().start();
    let (team, elsewhere) = (&fixture.team, cluster().namespace("copies"));
    let copies = cluster().objects("v1", "configmaps", &elsewhere);
    let mut config = fixture.config(settings(&elsewhere));
    config["namespaces"] = json!([team, elsewhere]);
    fixture.command("push", "copier", &config).run().success();
    for name in ["a", "leaver"] {
        fixture.add_puppet(name, json!({}));
        copies.wait_exists(&format!("{name}-copy"));
    }

    fixture.install.windlass(["status", "copier"]).success().says("Absent:").says("Extra");
    fixture
        .install
        .windlass(["why", "ConfigMap/a-copy", "-n", &elsewhere])
        .success()
        .says(&format!("is decided with Puppet {team}/a"))
        .says("does not serve the optional kind")
        .says("gauge: seen 1");
    let stories = fixture.ask(&["why", "Prop/a-prop", "-o", "json"]).success().json();
    assert_eq!(
        [&stories[0]["primary"]["kind"], &stories[1]["primary"]["kind"]],
        ["Prop", "Puppet"]
    );
    assert_eq!(stories[0]["decision"]["gauges"], json!([{"name": "seen", "value": 1.0}]));

    config["paused"] = true.into();
    fixture.command("push", "copier", &config).run().success();
    fixture.install.wait_condition("copier", "Ready", false);
    let mut finalizers = fixture.puppets().get("leaver")["metadata"]["finalizers"].take();
    finalizers.as_array_mut().unwrap().retain(|name| name != OWN);
    fixture.puppets().patch("leaver", json!({"metadata": {"finalizers": finalizers}}));
    fixture.puppets().delete("leaver");
    fixture
        .ask(&["why", "Puppet/leaver"])
        .success()
        .says("it is being deleted")
        .says("The host's clean-up")
        .says(&format!("- delete ConfigMap {elsewhere}/leaver-copy"));
    fixture.add_puppet("old", json!({}));
    fixture.puppets().patch("old", json!({"metadata": {"finalizers": [EARLIER]}}));
    fixture.ask(&["why", "Puppet/old"]).success().says(&format!("exchanges for {OWN}"));
    fixture.puppets().delete("old");
    fixture.ask(&["why", "Puppet/old"]).success().says("releases as its own").says("Called now");

    fixture
        .install
        .windlass(["remove", "copier"])
        .success()
        .says(&format!("finalizers {OWN} and windlass.dev/tracked-copier-"))
        .says("are held by 3 objects")
        .says("tracked children then stay");
    fixture
        .install
        .windlass(["remove", "copier", "--release-finalizers"])
        .success()
        .says("from 3 objects")
        .says("tracked children now stay");
    fixture.puppets().wait_gone("old");
    fixture.puppets().delete("a");
    fixture.puppets().wait_gone("a");
    copies.get("a-copy");
}
