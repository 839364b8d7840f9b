//! `remove`, with and without finalizers.

use windlass_e2e::{Run, Value, cluster, json};

use super::stage::{RBAC, Stage, add_puppet, painter, puppets};

const FINALIZER: &str = "test.windlass.dev/cleanup";

fn holding() -> Value {
    json!({"manifest": {"finalizer": FINALIZER}, "script": [{"finalizer": true}]})
}

#[track_caller]
fn assert_nothing_is_left(stage: &Stage, plugin: &str) {
    let host = &stage.install.namespace;
    let places = [
        stage.install.config_maps(),
        stage.install.statuses(),
        cluster().objects("v1", "serviceaccounts", host),
    ];
    let names = places.iter().flat_map(|place| place.names()).filter(|name| name.contains(plugin));
    let roles = ["roles", "rolebindings"]
        .into_iter()
        .flat_map(|plural| cluster().objects(RBAC, plural, &stage.team).names());
    assert_eq!(names.chain(roles).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn remove_takes_the_plugin_and_its_rights_and_leaves_its_children() {
    let stage = Stage::new("remove");
    let _host = stage.install.host().start();
    stage.add_puppet("a", json!({}));
    stage.push("paint", painter("red"));
    stage.wait_colour("a", "red");
    stage.install.windlass(["remove", "paint"]).success().says("is removed");
    assert_nothing_is_left(&stage, "paint");
    assert_eq!(stage.objects("configmaps").get("a-paint")["data"]["colour"], "red");
    stage.install.windlass(["remove", "paint"]).failure().says("there is no plugin paint");
}

#[test]
fn rights_stay_while_finalizers_are_held_and_releasing_spares_other_peoples() {
    let stage = Stage::new("holders");
    let _host = stage.install.host().start();
    stage.add_puppet("a", json!({}));
    stage.add_puppet("doomed", json!({}));
    stage.puppets().patch("a", json!({"metadata": {"finalizers": ["example.com/theirs"]}}));
    stage.push("keeper", holding());
    for name in ["a", "doomed"] {
        stage.puppets().wait(name, "the finalizer", |puppet| {
            puppet["metadata"]["finalizers"].to_string().contains(FINALIZER)
        });
    }

    stage
        .install
        .windlass(["remove", "keeper"])
        .success()
        .says("held by 2 objects")
        .says("--release-finalizers");
    assert!(stage.granted("keeper").contains(&json!("puppets")));
    stage
        .install
        .statuses()
        .wait("keeper", "the count", |object| object["status"]["leftover"]["holders"] == 2);
    stage.install.windlass(["status"]).success().says("Removed").says("held by 2 objects");
    stage.puppets().delete("doomed");

    let removal = stage
        .install
        .windlass(["remove", "keeper", "--release-finalizers", "-o", "json"])
        .success()
        .json();
    assert_eq!(removal["released"], 2);
    assert_eq!(stage.puppets().get("a")["metadata"]["finalizers"], json!(["example.com/theirs"]));
    stage.puppets().wait_gone("doomed");
    assert_nothing_is_left(&stage, "keeper");
}

#[test]
fn remove_finishes_the_job_when_the_host_has_been_stopped() {
    let stage = Stage::new("hostless");
    let mut host = stage.install.host().elect().start();
    stage.add_puppet("a", json!({}));
    stage.push("keeper", holding());
    stage
        .puppets()
        .wait("a", "the finalizer", |puppet| puppet["metadata"]["finalizers"][0] == FINALIZER);
    host.terminate();

    stage.install.windlass(["status"]).success().says("may be out of date");
    stage
        .install
        .command()
        .args(["remove", "keeper", "--release-finalizers"])
        .run()
        .success()
        .says("no host");
    assert_eq!(stage.puppets().get("a")["metadata"]["finalizers"], Value::Null);
    assert_nothing_is_left(&stage, "keeper");
}

#[test]
fn releasing_spares_the_holders_that_another_plugin_has_taken_over() {
    let stage = Stage::new("heir");
    let _host = stage.install.host().start();
    let elsewhere = cluster().namespace("heirless");
    let mut settings = holding();
    // Only one plugin may write the status.
    settings["manifest"]["primary"] =
        json!({"apiVersion": "test.windlass.dev/v1", "kind": "Puppet", "plural": "puppets"});
    let mut config = stage.config(settings.clone());
    config["namespaces"] = json!([stage.team, elsewhere]);
    stage.command("push", "old", &config).run().success();
    for namespace in [&stage.team, &elsewhere] {
        add_puppet(namespace, "a", json!({}));
        puppets(namespace)
            .wait("a", "the finalizer", |puppet| puppet["metadata"]["finalizers"][0] == FINALIZER);
    }
    stage.push("new", settings);
    let before = stage.puppets().get("a");

    let removal = stage.install.windlass(["remove", "old", "--release-finalizers", "-o", "json"]);
    assert_eq!(removal.success().json()["released"], 1);
    assert_eq!(puppets(&elsewhere).get("a")["metadata"]["finalizers"], Value::Null);
    assert_eq!(stage.puppets().get("a"), before);
    assert!(stage.granted("old").is_empty() && !stage.granted("new").is_empty());
}
