//! Each plugin has its own rights and no more, before, during and after a swap.

use windlass_e2e::{Process, Run, Value, cluster, guest, json, parse_yaml, wait_until};

use super::fixture::{Fixture, RBAC, add_puppet, also_using, file, painter, puppets};

/// A plugin that leaves the status alone, and counts Secrets in a child of this name.
fn secret_counter(child: &str) -> Value {
    let mut settings = also_using(
        json!({"script": [{"count": "Secret"}, {"apply": {"kind": "ConfigMap", "metadata": {"name": child}, "data": {"secrets": "${it.$text}"}}}]}),
        "Secret",
        &["read"],
    );
    settings["manifest"]["primary"] =
        json!({"apiVersion": "test.windlass.dev/v1", "kind": "Puppet", "plural": "puppets"});
    settings
}

#[test]
fn a_plugin_without_a_right_gets_nothing_from_anothers_cache_and_a_grant_revives_it() {
    let fixture = Fixture::new("cache");
    let _host = fixture.install.host().start();
    let add_secret = |name| {
        fixture
            .objects("secrets")
            .create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}))
    };
    let wait_count = |child, count: &str| {
        fixture
            .objects("configmaps")
            .wait(child, "the count", |map| map["data"]["secrets"] == count)
    };
    add_secret("one");
    fixture.add_puppet("a", json!({}));
    fixture.push("trusted", secret_counter("trusted")).says("can reach the data of every Secret");
    wait_count("trusted", "1");

    let packed = fixture
        .command("pack", "denied", &fixture.config(secret_counter("denied")))
        .run()
        .success();
    let mark = cluster().audit();
    for mut object in parse_yaml(&packed.stdout) {
        if let Some(Value::Array(rules)) = object.get_mut("rules") {
            rules.retain(|rule| rule["resources"][0] != "secrets");
        }
        cluster().apply_value(object["metadata"]["namespace"].as_str().unwrap(), &object);
    }
    let names_the_right = format!("may not get secrets in {0}, list secrets in {0}", fixture.team);
    fixture.install.statuses().wait("denied", "the missing right", |object| {
        object["status"]["message"].as_str().unwrap().contains(&names_the_right)
    });
    add_secret("two");
    wait_count("trusted", "2");
    fixture.install.wait_condition("denied", "Ready", false);
    assert!(
        mark.since()
            .by(&fixture.install.plugin_user("denied"))
            .in_namespace(&fixture.team)
            .writes()
            .is_empty()
    );

    let role =
        parse_yaml(&packed.stdout).into_iter().find(|object| object["kind"] == "Role").unwrap();
    cluster().apply_value(&fixture.team, &role);
    wait_count("denied", "2");
}

/// Idles for up to a minute, until the host checks the rights again.
#[test]
fn a_plugin_that_loses_a_right_is_cut_off_from_the_watch_that_it_shares() {
    let fixture = Fixture::new("revoke");
    let _host = fixture.install.host().start();
    let count = |child: &str| fixture.objects("configmaps").get(child)["data"]["secrets"].take();
    fixture.add_puppet("a", json!({}));
    for plugin in ["trusted", "revoked"] {
        fixture.push(plugin, secret_counter(plugin));
        fixture.objects("configmaps").wait_exists(plugin);
    }

    let roles = cluster().objects(RBAC, "roles", &fixture.team);
    let mut rules = roles.get(&fixture.role_name("revoked"))["rules"].take();
    rules.as_array_mut().unwrap().retain(|rule| rule["resources"][0] != "secrets");
    roles.patch(&fixture.role_name("revoked"), json!({"rules": rules}));
    fixture.install.wait_condition("revoked", "Ready", false);

    fixture.objects("secrets").create(json!({"metadata": {"name": "later"}}));
    wait_until("the other plugin to count it", || count("trusted") == "1");
    assert_eq!(count("revoked"), "0");
    fixture.install.windlass(["status", "revoked"]).says("secrets");
}

#[test]
fn a_plugin_with_namespaces_has_roles_and_watches_only_there() {
    let fixture = Fixture::new("scoped");
    let _host = fixture.install.host().start();
    let elsewhere = cluster().namespace("elsewhere");
    add_puppet(&elsewhere, "theirs", json!({}));
    fixture.add_puppet("ours", json!({}));
    let mark = cluster().audit();
    fixture.push(
        "scoped",
        json!({"script": [{"find": "Puppet"}, {"status": {"sees": "${it.*.metadata.name}"}}]}),
    );
    fixture
        .puppets()
        .wait("ours", "what it sees", |puppet| puppet["status"]["sees"] == json!(["ours"]));

    let requests = mark.since().by(&fixture.install.plugin_user("scoped"));
    assert!(!requests.lists().is_empty());
    assert!(
        requests
            .lists()
            .iter()
            .chain(&requests.watches())
            .all(|request| request.namespace == fixture.team)
    );
    assert_eq!(
        cluster().objects(RBAC, "clusterroles", "").try_get(&fixture.role_name("scoped")),
        None
    );
    assert_eq!(puppets(&elsewhere).get("theirs")["status"], Value::Null);
}

#[test]
fn a_cluster_scoped_primary_gets_a_cluster_role_for_itself_and_events_in_default() {
    let fixture = Fixture::new("wide");
    let _host = fixture.install.host().start();
    let kind = "ClusterPuppet";
    let primary = json!({"apiVersion": "test.windlass.dev/v1", "kind": kind, "plural": "clusterpuppets", "clusterScoped": true, "access": ["status"]});
    let object = json!({"apiVersion": "test.windlass.dev/v1", "kind": kind, "metadata": {"name": fixture.team}});
    cluster().apply_value("", &object);
    fixture.push("wide", json!({"manifest": {"primary": primary}, "script": [{"event": {"reason": "Greeted", "note": "hello"}}]}));
    let events = cluster().objects("events.k8s.io/v1", "events", "default");
    wait_until("the Event", || {
        events
            .list()
            .iter()
            .any(|event| event["reason"] == "Greeted" && event["regarding"]["name"] == fixture.team)
    });

    let cluster_roles = cluster().objects(RBAC, "clusterroles", "");
    let rules = cluster_roles.get(&fixture.role_name("wide"))["rules"].clone();
    assert!(
        rules
            .as_array()
            .unwrap()
            .iter()
            .all(|rule| rule["resources"][0].as_str().unwrap().starts_with("clusterpuppets")),
        "{rules}"
    );
    fixture
        .install
        .windlass(["why", &format!("clusterpuppet/{}", fixture.team)])
        .success()
        .says("Greeted");

    fixture.install.windlass(["remove", "wide"]).success();
    assert_eq!(cluster_roles.try_get(&fixture.role_name("wide")), None);
    assert_eq!(
        cluster().objects(RBAC, "roles", "default").try_get(&fixture.role_name("wide")),
        None
    );
}

#[test]
fn push_grants_before_the_swap_and_drops_only_after_the_probation() {
    let fixture = Fixture::new("order");
    let _host = fixture.install.host().start();
    let has = |resource: &str| fixture.granted("paint").contains(&json!(resource));
    fixture.add_puppet("a", json!({}));
    fixture.push("paint", also_using(painter("red"), "Service", &["read"]));

    let broken = also_using(json!({"script": [{"panic": "on purpose"}]}), "Pod", &["read"]);
    fixture
        .command("push", "paint", &fixture.config(broken))
        .run()
        .failure()
        .says("is Rejected")
        .says("on purpose");
    assert!(has("services"), "the version that still runs keeps its rights");

    let mut config = fixture.config(also_using(painter("blue"), "Pod", &["read"]));
    config["rollout"]["probationSeconds"] = 3600.into();
    let mut push = Process::spawn(&mut fixture.command("push", "paint", &config));
    push.wait_for_log("Probation");
    assert!(has("services") && has("pods") && push.is_running());
    push.kill();

    fixture.push("paint", also_using(painter("green"), "Pod", &["read"]));
    assert!(!has("services") && has("pods"));
}

#[test]
fn pack_keeps_the_rights_of_an_old_component_or_of_its_yaml() {
    let fixture = Fixture::new("keep");
    let old = fixture.config(also_using(painter("red"), "Service", &["read"]));
    let pack = || {
        fixture.command(
            "pack",
            "paint",
            &fixture.config(also_using(painter("red"), "Pod", &["read"])),
        )
    };
    let old_yaml = file("old", fixture.command("pack", "paint", &old).run().success().stdout);

    let from_yaml = pack()
        .arg("--keep-rights-of")
        .arg(&old_yaml)
        .run()
        .success()
        .says("for the old version only, get, list, watch services");
    let from_component = pack()
        .arg("--keep-rights-of")
        .arg(guest("puppet"))
        .arg("--old-config")
        .arg(file("c", old.to_string()))
        .run()
        .success();
    assert_eq!(from_yaml.stdout, from_component.stdout);
    fixture.apply(&from_yaml);
    assert!(
        [json!("services"), json!("pods")]
            .iter()
            .all(|resource| fixture.granted("paint").contains(resource))
    );
    fixture.apply(&pack().run().success());
    assert!(!fixture.granted("paint").contains(&json!("services")));
    fixture
        .command("pack", "other", &old)
        .arg("--keep-rights-of")
        .arg(&old_yaml)
        .run()
        .failure()
        .says("no roles of plugin other");
}

#[test]
fn a_tenant_of_one_config_map_can_swap_the_code_but_gain_no_right() {
    let fixture = Fixture::new("tenant");
    let _host = fixture.install.host().start();
    fixture.add_puppet("a", json!({}));
    fixture.push("paint", painter("red"));
    let edit = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["paint"], "verbs": ["get", "patch"]});
    let see = json!({"apiGroups": ["windlass.dev"], "resources": ["pluginstatuses"], "resourceNames": ["paint"], "verbs": ["get"]});
    let (blind, sighted) =
        (fixture.tenant("blind", json!([edit])), fixture.tenant("sighted", json!([edit, see])));
    let push = |tenant, settings, flags: &[&str]| {
        fixture
            .command("push", "paint", &fixture.config(settings))
            .arg("--kubeconfig")
            .arg(tenant)
            .args(flags)
            .run()
    };

    push(&sighted, painter("blue"), &[]).failure().says("--code-only");
    push(&sighted, painter("blue"), &["--code-only"]).success().says("is Active");
    push(&blind, painter("green"), &["--code-only"]).success().says("verdict is unknown");
    fixture.wait_colour("a", "green");

    push(
        &sighted,
        also_using(painter("black"), "Secret", &["read"]),
        &["--code-only", "--no-wait"],
    )
    .success();
    let status = fixture.wait_phase("paint", &["Blocked"]);
    assert!(status["message"].as_str().unwrap().contains("list secrets"), "{status}");
    fixture.add_puppet("b", json!({}));
    fixture.wait_colour("b", "green");
}

#[test]
fn an_administrator_of_two_namespaces_needs_no_cluster_wide_right_and_hears_of_roles_beyond_reach()
{
    let fixture = Fixture::new("local");
    let _host = fixture.install.host().start();
    let mut with_nodes = also_using(painter("red"), "Node", &["read"]);
    with_nodes["manifest"]["uses"][1]["clusterScoped"] = true.into();
    fixture.push("paint", with_nodes);
    cluster().apply_value(&fixture.team, &json!({
        "apiVersion": RBAC, "kind": "RoleBinding", "metadata": {"name": "local"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "local", "namespace": fixture.install.namespace}],
    }));
    let rules = json!([
        {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["paint"], "verbs": ["get"]},
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]},
    ]);
    let kubeconfig = fixture.tenant("local", rules);

    let mut push = fixture.command(
        "push",
        "paint",
        &fixture.config(also_using(painter("blue"), "Pod", &["read"])),
    );
    push.arg("--kubeconfig").arg(&kubeconfig).run().success().says("you may not read ClusterRole");
    assert!(fixture.granted("paint").contains(&json!("pods")));
    fixture
        .install
        .command()
        .args(["remove", "paint", "--kubeconfig"])
        .arg(&kubeconfig)
        .run()
        .success();
    assert_eq!(fixture.granted("paint"), [""; 0]);
}

#[test]
fn a_plugins_limits_cannot_pass_the_hosts_ceilings() {
    let fixture = Fixture::new("ceiling");
    let _host = fixture
        .install
        .host()
        .args(["--ceiling", "planSteps=3", "--allow-registry", "127.0.0.1:1/approved"])
        .start();
    let steps =
        |count| json!({"script": [{"repeat": count, "do": [{"status": {"colour": "red"}}]}]});
    fixture.add_puppet("within", steps(3));
    fixture.add_puppet("beyond", steps(4));
    let mut config = fixture.config(json!({}));
    config["limits"] = json!({"planSteps": 1000});
    fixture.command("push", "greedy", &config).run().success();
    fixture.wait_colour("within", "red");
    fixture.install.statuses().wait("greedy", "the refusal", |object| {
        object["status"]["failures"].to_string().contains("more than 3 steps")
    });

    config["source"] = json!({"oci": "127.0.0.1:1/elsewhere/puppet:1"});
    config["source"]["sha256"] =
        fixture.install.status("greedy")["status"]["active"]["component"].clone();
    fixture
        .command("push", "outsider", &config)
        .run()
        .failure()
        .says("may not pull")
        .says("127.0.0.1:1/approved");
}

#[test]
fn two_installs_of_one_plugin_leave_each_other_alone() {
    let (east, west) = (Fixture::new("east"), Fixture::new("west"));
    let _hosts = [&east, &west].map(|fixture| fixture.install.host().elect().start());
    let mark = cluster().audit();
    for (fixture, colour) in [(&east, "red"), (&west, "blue")] {
        fixture.add_puppet("a", json!({}));
        let mut settings = also_using(painter(colour), "Node", &["read"]);
        settings["manifest"]["uses"][1]["clusterScoped"] = true.into();
        fixture.push("paint", settings);
    }
    east.wait_colour("a", "red");
    west.wait_colour("a", "blue");

    east.install.windlass(["remove", "paint"]).success();
    let cluster_roles = cluster().objects(RBAC, "clusterroles", "").names();
    assert!(
        !cluster_roles.contains(&east.role_name("paint"))
            && cluster_roles.contains(&west.role_name("paint"))
    );
    west.add_puppet("b", json!({}));
    west.wait_colour("b", "blue");

    let log = mark.since();
    for (ours, theirs) in [(&east, &west), (&west, &east)] {
        for user in [ours.install.host_user(), ours.install.plugin_user("paint")] {
            let requests = log.by(&user);
            assert!(!requests.writes().is_empty());
            assert!(requests.all().iter().all(|request| {
                ![&theirs.team, &theirs.install.namespace].contains(&&request.namespace)
            }));
        }
    }
}
