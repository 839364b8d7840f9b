//! `remove`, with and without finalizers.

use windlass_e2e::{Run, Value, cluster, json};

use super::fixture::{Fixture, RBAC, add_puppet, painter, puppets};

const FINALIZER: &str = "test.windlass.dev/cleanup";

fn holding() -> Value {
    json!({"manifest": {"finalizer": FINALIZER}, "script": [{"finalizer": true}]})
}

#[track_caller]
fn assert_nothing_is_left(fixture: &Fixture, plugin: &str) {
    let host = &fixture.install.namespace;
    let places = [
        fixture.install.config_maps(),
        fixture.install.statuses(),
        cluster().objects("v1", "serviceaccounts", host),
    ];
    let names = places.iter().flat_map(|place| place.names()).filter(|name| name.contains(plugin));
    let roles = ["roles", "rolebindings"]
        .into_iter()
        .flat_map(|plural| cluster().objects(RBAC, plural, &fixture.team).names());
    assert_eq!(names.chain(roles).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn remove_takes_the_plugin_and_its_rights_and_leaves_its_children() {
    let fixture = Fixture::new("remove");
    let _host = fixture.install.host().start();
    fixture.add_puppet("a", json!({}));
    fixture.push("paint", painter("red"));
    fixture.wait_colour("a", "red");
    fixture.install.windlass(["remove", "paint"]).success().says("is removed");
    assert_nothing_is_left(&fixture, "paint");
    assert_eq!(fixture.objects("configmaps").get("a-paint")["data"]["colour"], "red");
    fixture.install.windlass(["remove", "paint"]).failure().says("there is no plugin paint");
}

#[test]
fn rights_stay_while_finalizers_are_held_and_releasing_spares_other_peoples() {
    let fixture = Fixture::new("holders");
    let _host = fixture.install.host().start();
    fixture.add_puppet("a", json!({}));
    fixture.add_puppet("doomed", json!({}));
    fixture.puppets().patch("a", json!({"metadata": {"finalizers": ["example.com/theirs"]}}));
    fixture.push("keeper", holding());
    for name in ["a", "doomed"] {
        fixture.puppets().wait(name, "the finalizer", |puppet| {
            puppet["metadata"]["finalizers"].to_string().contains(FINALIZER)
        });
    }

    fixture
        .install
        .windlass(["remove", "keeper"])
        .success()
        .says("held by 2 objects")
        .says("--release-finalizers");
    assert!(fixture.granted("keeper").contains(&json!("puppets")));
    fixture
        .install
        .statuses()
        .wait("keeper", "the count", |object| object["status"]["leftover"]["holders"] == 2);
    fixture.install.windlass(["status"]).success().says("Removed").says("held by 2 objects");
    fixture.puppets().delete("doomed");

    let removal = fixture
        .install
        .windlass(["remove", "keeper", "--release-finalizers", "-o", "json"])
        .success()
        .json();
    assert_eq!(removal["released"], 2);
    assert_eq!(fixture.puppets().get("a")["metadata"]["finalizers"], json!(["example.com/theirs"]));
    fixture.puppets().wait_gone("doomed");
    assert_nothing_is_left(&fixture, "keeper");
}

#[test]
fn remove_finishes_the_job_when_the_host_has_been_stopped() {
    let fixture = Fixture::new("hostless");
    let mut host = fixture.install.host().elect().start();
    fixture.add_puppet("a", json!({}));
    fixture.push("keeper", holding());
    fixture
        .puppets()
        .wait("a", "the finalizer", |puppet| puppet["metadata"]["finalizers"][0] == FINALIZER);
    host.terminate();

    fixture.install.windlass(["status"]).success().says("may be out of date");
    fixture
        .install
        .command()
        .args(["remove", "keeper", "--release-finalizers"])
        .run()
        .success()
        .says("no host");
    assert_eq!(fixture.puppets().get("a")["metadata"]["finalizers"], Value::Null);
    assert_nothing_is_left(&fixture, "keeper");
}

#[test]
fn releasing_spares_the_holders_that_another_plugin_has_taken_over() {
    let fixture = Fixture::new("heir");
    let _host = fixture.install.host().start();
    let elsewhere = cluster().namespace("heirless");
    let mut settings = holding();
    // Only one plugin may write the status.
    settings["manifest"]["primary"] =
        json!({"apiVersion": "test.windlass.dev/v1", "kind": "Puppet", "plural": "puppets"});
    let mut config = fixture.config(settings.clone());
    config["namespaces"] = json!([fixture.team, elsewhere]);
    fixture.command("push", "old", &config).run().success();
    for namespace in [&fixture.team, &elsewhere] {
        add_puppet(namespace, "a", json!({}));
        puppets(namespace)
            .wait("a", "the finalizer", |puppet| puppet["metadata"]["finalizers"][0] == FINALIZER);
    }
    fixture.push("new", settings);
    let before = fixture.puppets().get("a");

    let removal = fixture.install.windlass(["remove", "old", "--release-finalizers", "-o", "json"]);
    assert_eq!(removal.success().json()["released"], 1);
    assert_eq!(puppets(&elsewhere).get("a")["metadata"]["finalizers"], Value::Null);
    assert_eq!(fixture.puppets().get("a"), before);
    assert!(fixture.granted("old").is_empty() && !fixture.granted("new").is_empty());
}
