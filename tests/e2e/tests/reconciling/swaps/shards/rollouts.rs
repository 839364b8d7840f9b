//! The leader judges a version by the keys of every replica.

use windlass_e2e::*;
use windlass_model::Serialization;

use super::fixture::*;

/// The leader, another replica, and the name of a Puppet to come that is the other's.
fn two_replicas(fixture: &Fixture) -> ([Host; 2], String) {
    let leader = fixture.replica().start();
    fixture.populate(local("blue"));
    let other = fixture.replica().start();
    let [_, theirs] = fixture.divided([&leader, &other]);
    assert!(leader.is_leader());
    ([leader, other], fixture.names_in(theirs[0]).nth(3).unwrap())
}

/// Its write is refused for a Puppet that has `spec.bad`, under a name that differs with each seed.
fn flawed(colour: &str) -> Value {
    let mut settings = local(colour);
    let secret = json!({"kind": "Secret", "metadata": {"generateName": "s-", "labels": {"tier": "not valid"}}});
    let uses = [("v1", "ConfigMap", &["own"][..]), ("v1", "Secret", &["create"])];
    settings["manifest"]["uses"] = scripted(&uses, Value::Null)["manifest"]["uses"].take();
    settings["script"]
        .as_array_mut()
        .unwrap()
        .push(json!({"if": "${spec.bad}", "then": {"create": secret}}));
    settings
}

#[test]
fn the_shadow_sees_every_key_and_a_failure_on_another_replica_ends_a_probation() {
    let fixture = Fixture::new("shard-probation");
    let (hosts, name) = two_replicas(&fixture);
    fixture.push(&fixture.config(flawed("red"), long_probation()));
    let status = fixture.phase("Probation");
    assert_eq!([&status["shadow"]["compared"], &status["shadow"]["changed"]], [12, 12]);
    fixture.wait_all("red");

    fixture.add_puppet(&name, json!({"text": "t", "bad": true}));
    let status = fixture.phase("RolledBack");
    assert!(text(&status["message"]).contains(&format!("/{name} began to fail")), "{status:#}");
    fixture.wait_all("blue");
    fixture.divided(hosts.each_ref());
}

#[test]
fn a_stage_counts_every_replicas_keys_and_none_goes_back_when_it_passes() {
    let fixture = Fixture::new("shard-stage");
    let (_hosts, name) = two_replicas(&fixture);
    let stages = json!([{"namespaces": [fixture.team], "manual": true}]);
    let staged = json!({"rollout": {"stages": stages, "probationSeconds": 0}});
    let mark = cluster().audit();
    fixture.edit(&fixture.config(local("red"), staged.clone()), "Staging");
    let status =
        fixture.status_when("the stage to wait", |status| status["reason"] == "NeedsPromotion");
    assert_eq!(status["stage"]["staged"]["primaries"], 12);
    assert!(fixture.children().list().iter().all(|child| child["data"]["colour"] == "red"));
    fixture.install.windlass(["promote", PLUGIN]).success();
    fixture.phase("Active");
    assert_eq!(fixture.requests(&mark).on("configmaps").writes().len(), 12);

    fixture.push_command(&fixture.config(flawed("green"), staged)).arg("--no-wait").run().success();
    fixture.wait_all("green");
    fixture.add_puppet(&name, json!({"text": "t", "bad": true}));
    assert_eq!(fixture.phase("RolledBack")["reason"], "StageFailed");
    fixture.wait_all("red");
}

#[test]
fn a_swap_that_changes_serialize_waits_for_the_plans_of_every_replica() {
    let (fixture, proxies) = (Fixture::new("shard-scope"), [cluster().proxy(), cluster().proxy()]);
    let hosts = proxies.each_ref().map(|proxy| fixture.replica().through(proxy).start());
    fixture.populate(local("blue"));
    let shares = fixture.divided(hosts.each_ref());
    // The namespace's keys will all be with the heir.
    let heir = usize::from(shares[1].contains(&fixture.bucket_of("", Serialization::Namespace)));
    let name = fixture.names_in(shares[1 - heir][0]).next().unwrap();
    proxies[1 - heir].pause_after_write(1);
    fixture.set_text(&name, "slow");
    proxies[1 - heir].wait_until_paused();

    let mut settings = local("blue");
    settings["manifest"]["serialize"] = "namespace".into();
    let before = proxies.each_ref().map(|proxy| proxy.plugin_writes().len());
    let config = fixture.config(settings, no_probation());
    fixture.install.edit(PLUGIN, &config);
    wait_until("the heir to claim the new scope", || {
        let claim = |lease: &Value| {
            text(&lease["metadata"]["annotations"]["windlass.dev/claim"]).to_owned()
        };
        fixture.leases().list().iter().any(|lease| claim(lease).contains("namespace"))
    });
    fixture.names().iter().for_each(|name| fixture.set_text(name, "two"));
    fixture.wait_renewals(1);
    let writes = || [heir, 1 - heir].map(|it| proxies[it].plugin_writes().len() - before[it]);
    assert_eq!(writes(), [0, 0]);

    proxies[1 - heir].resume();
    fixture.names().iter().for_each(|name| fixture.wait_text(name, "two"));
    assert_eq!(writes(), [12, 0]);
}

#[test]
fn a_pause_and_a_removal_reach_every_replica() {
    let fixture = Fixture::new("shard-removal");
    let (hosts, _) = two_replicas(&fixture);
    let paused =
        fixture.config(local("blue"), json!({"paused": true, "rollout": {"probationSeconds": 0}}));
    fixture.edit(&paused, "Active");
    assert_eq!(fixture.install.wait_condition(PLUGIN, "Ready", false)["reason"], "Paused");
    let mark = cluster().audit();
    fixture.names().iter().for_each(|name| fixture.set_text(name, "unseen"));
    fixture.wait_renewals(1);
    assert_eq!(fixture.requests(&mark).writes().len(), 0);

    fixture.install.windlass(["remove", PLUGIN]).success();
    wait_until("the reports to go", || {
        fixture.leases().names().iter().all(|name| !name.ends_with(PLUGIN))
    });
    assert!(hosts.iter().all(|host| cached(host, "configmaps") == 0.0));
}
