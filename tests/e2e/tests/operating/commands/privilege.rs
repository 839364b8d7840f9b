//! Each plugin has its own rights and no more, before, during and after a swap.

use windlass_e2e::{Process, Run, Value, cluster, guest, json, parse_yaml, wait_until};

use super::stage::{RBAC, Stage, add_puppet, also_using, file, painter, puppets};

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
    let stage = Stage::new("cache");
    let _host = stage.install.host().start();
    let add_secret = |name| {
        stage
            .objects("secrets")
            .create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}))
    };
    let wait_count = |child, count: &str| {
        stage.objects("configmaps").wait(child, "the count", |map| map["data"]["secrets"] == count)
    };
    add_secret("one");
    stage.add_puppet("a", json!({}));
    stage.push("trusted", secret_counter("trusted")).says("can reach the data of every Secret");
    wait_count("trusted", "1");

    let packed =
        stage.command("pack", "denied", &stage.config(secret_counter("denied"))).run().success();
    let mark = cluster().audit();
    for mut object in parse_yaml(&packed.stdout) {
        if let Some(Value::Array(rules)) = object.get_mut("rules") {
            rules.retain(|rule| rule["resources"][0] != "secrets");
        }
        cluster().apply_value(object["metadata"]["namespace"].as_str().unwrap(), &object);
    }
    let names_the_right = format!("may not get secrets in {0}, list secrets in {0}", stage.team);
    stage.install.statuses().wait("denied", "the missing right", |object| {
        object["status"]["message"].as_str().unwrap().contains(&names_the_right)
    });
    add_secret("two");
    wait_count("trusted", "2");
    stage.install.wait_condition("denied", "Ready", false);
    assert!(
        mark.since()
            .by(&stage.install.plugin_user("denied"))
            .in_namespace(&stage.team)
            .writes()
            .is_empty()
    );

    let role =
        parse_yaml(&packed.stdout).into_iter().find(|object| object["kind"] == "Role").unwrap();
    cluster().apply_value(&stage.team, &role);
    wait_count("denied", "2");
}

/// Idles for up to a minute, until the host checks the rights again.
#[test]
fn a_plugin_that_loses_a_right_is_cut_off_from_the_watch_that_it_shares() {
    let stage = Stage::new("revoke");
    let _host = stage.install.host().start();
    let count = |child: &str| stage.objects("configmaps").get(child)["data"]["secrets"].take();
    stage.add_puppet("a", json!({}));
    for plugin in ["trusted", "revoked"] {
        stage.push(plugin, secret_counter(plugin));
        stage.objects("configmaps").wait_exists(plugin);
    }

    let roles = cluster().objects(RBAC, "roles", &stage.team);
    let mut rules = roles.get(&stage.role_name("revoked"))["rules"].take();
    rules.as_array_mut().unwrap().retain(|rule| rule["resources"][0] != "secrets");
    roles.patch(&stage.role_name("revoked"), json!({"rules": rules}));
    stage.install.wait_condition("revoked", "Ready", false);

    stage.objects("secrets").create(json!({"metadata": {"name": "later"}}));
    wait_until("the other plugin to count it", || count("trusted") == "1");
    assert_eq!(count("revoked"), "0");
    stage.install.windlass(["status", "revoked"]).says("secrets");
}

#[test]
fn a_plugin_with_namespaces_has_roles_and_watches_only_there() {
    let stage = Stage::new("scoped");
    let _host = stage.install.host().start();
    let elsewhere = cluster().namespace("elsewhere");
    add_puppet(&elsewhere, "theirs", json!({}));
    stage.add_puppet("ours", json!({}));
    let mark = cluster().audit();
    stage.push(
        "scoped",
        json!({"script": [{"find": "Puppet"}, {"status": {"sees": "${it.*.metadata.name}"}}]}),
    );
    stage
        .puppets()
        .wait("ours", "what it sees", |puppet| puppet["status"]["sees"] == json!(["ours"]));

    let requests = mark.since().by(&stage.install.plugin_user("scoped"));
    assert!(!requests.lists().is_empty());
    assert!(
        requests
            .lists()
            .iter()
            .chain(&requests.watches())
            .all(|request| request.namespace == stage.team)
    );
    assert_eq!(
        cluster().objects(RBAC, "clusterroles", "").try_get(&stage.role_name("scoped")),
        None
    );
    assert_eq!(puppets(&elsewhere).get("theirs")["status"], Value::Null);
}

#[test]
fn a_cluster_scoped_primary_gets_a_cluster_role_for_itself_and_events_in_default() {
    let stage = Stage::new("wide");
    let _host = stage.install.host().start();
    let kind = "ClusterPuppet";
    let primary = json!({"apiVersion": "test.windlass.dev/v1", "kind": kind, "plural": "clusterpuppets", "clusterScoped": true, "access": ["status"]});
    let object = json!({"apiVersion": "test.windlass.dev/v1", "kind": kind, "metadata": {"name": stage.team}});
    cluster().apply_value("", &object);
    stage.push("wide", json!({"manifest": {"primary": primary}, "script": [{"event": {"reason": "Greeted", "note": "hello"}}]}));
    let events = cluster().objects("events.k8s.io/v1", "events", "default");
    wait_until("the Event", || {
        events
            .list()
            .iter()
            .any(|event| event["reason"] == "Greeted" && event["regarding"]["name"] == stage.team)
    });

    let cluster_roles = cluster().objects(RBAC, "clusterroles", "");
    let rules = cluster_roles.get(&stage.role_name("wide"))["rules"].clone();
    assert!(
        rules
            .as_array()
            .unwrap()
            .iter()
            .all(|rule| rule["resources"][0].as_str().unwrap().starts_with("clusterpuppets")),
        "{rules}"
    );
    stage
        .install
        .windlass(["why", &format!("clusterpuppet/{}", stage.team)])
        .success()
        .says("Greeted");

    stage.install.windlass(["remove", "wide"]).success();
    assert_eq!(cluster_roles.try_get(&stage.role_name("wide")), None);
    assert_eq!(cluster().objects(RBAC, "roles", "default").try_get(&stage.role_name("wide")), None);
}

#[test]
fn push_grants_before_the_swap_and_drops_only_after_the_probation() {
    let stage = Stage::new("order");
    let _host = stage.install.host().start();
    let has = |resource: &str| stage.granted("paint").contains(&json!(resource));
    stage.add_puppet("a", json!({}));
    stage.push("paint", also_using(painter("red"), "Service", &["read"]));

    let broken = also_using(json!({"script": [{"panic": "on purpose"}]}), "Pod", &["read"]);
    stage
        .command("push", "paint", &stage.config(broken))
        .run()
        .failure()
        .says("is Rejected")
        .says("on purpose");
    assert!(has("services"), "the version that still runs keeps its rights");

    let mut config = stage.config(also_using(painter("blue"), "Pod", &["read"]));
    config["rollout"]["probationSeconds"] = 3600.into();
    let mut push = Process::spawn(&mut stage.command("push", "paint", &config));
    wait_until("push to see the probation", || push.logs().contains("Probation"));
    assert!(has("services") && has("pods") && push.is_running());
    push.kill();

    stage.push("paint", also_using(painter("green"), "Pod", &["read"]));
    assert!(!has("services") && has("pods"));
}

#[test]
fn pack_keeps_the_rights_of_an_old_component_or_of_its_yaml() {
    let stage = Stage::new("keep");
    let old = stage.config(also_using(painter("red"), "Service", &["read"]));
    let pack = || {
        stage.command("pack", "paint", &stage.config(also_using(painter("red"), "Pod", &["read"])))
    };
    let old_yaml = file("old", stage.command("pack", "paint", &old).run().success().stdout);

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
    stage.apply(&from_yaml);
    assert!(
        [json!("services"), json!("pods")]
            .iter()
            .all(|resource| stage.granted("paint").contains(resource))
    );
    stage.apply(&pack().run().success());
    assert!(!stage.granted("paint").contains(&json!("services")));
    stage
        .command("pack", "other", &old)
        .arg("--keep-rights-of")
        .arg(&old_yaml)
        .run()
        .failure()
        .says("no roles of plugin other");
}

#[test]
fn a_tenant_of_one_config_map_can_swap_the_code_but_gain_no_right() {
    let stage = Stage::new("tenant");
    let _host = stage.install.host().start();
    stage.add_puppet("a", json!({}));
    stage.push("paint", painter("red"));
    let edit = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["paint"], "verbs": ["get", "patch"]});
    let see = json!({"apiGroups": ["windlass.dev"], "resources": ["pluginstatuses"], "resourceNames": ["paint"], "verbs": ["get"]});
    let (blind, sighted) =
        (stage.tenant("blind", json!([edit])), stage.tenant("sighted", json!([edit, see])));
    let push = |tenant, settings, flags: &[&str]| {
        stage
            .command("push", "paint", &stage.config(settings))
            .arg("--kubeconfig")
            .arg(tenant)
            .args(flags)
            .run()
    };

    push(&sighted, painter("blue"), &[]).failure().says("--code-only");
    push(&sighted, painter("blue"), &["--code-only"]).success().says("is Active");
    push(&blind, painter("green"), &["--code-only"]).success().says("verdict is unknown");
    stage.wait_colour("a", "green");

    push(
        &sighted,
        also_using(painter("black"), "Secret", &["read"]),
        &["--code-only", "--no-wait"],
    )
    .success();
    let status = stage.wait_phase("paint", &["Blocked"]);
    assert!(status["message"].as_str().unwrap().contains("list secrets"), "{status}");
    stage.add_puppet("b", json!({}));
    stage.wait_colour("b", "green");
}

#[test]
fn an_administrator_of_two_namespaces_needs_no_cluster_wide_right_and_hears_of_roles_beyond_reach()
{
    let stage = Stage::new("local");
    let _host = stage.install.host().start();
    let mut with_nodes = also_using(painter("red"), "Node", &["read"]);
    with_nodes["manifest"]["uses"][1]["clusterScoped"] = true.into();
    stage.push("paint", with_nodes);
    cluster().apply_value(&stage.team, &json!({
        "apiVersion": RBAC, "kind": "RoleBinding", "metadata": {"name": "local"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "local", "namespace": stage.install.namespace}],
    }));
    let rules = json!([
        {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["paint"], "verbs": ["get"]},
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]},
    ]);
    let kubeconfig = stage.tenant("local", rules);

    let mut push = stage.command(
        "push",
        "paint",
        &stage.config(also_using(painter("blue"), "Pod", &["read"])),
    );
    push.arg("--kubeconfig").arg(&kubeconfig).run().success().says("you may not read ClusterRole");
    assert!(stage.granted("paint").contains(&json!("pods")));
    stage
        .install
        .command()
        .args(["remove", "paint", "--kubeconfig"])
        .arg(&kubeconfig)
        .run()
        .success();
    assert_eq!(stage.granted("paint"), [""; 0]);
}

#[test]
fn a_plugins_limits_cannot_pass_the_hosts_ceilings() {
    let stage = Stage::new("ceiling");
    let _host = stage
        .install
        .host()
        .args(["--ceiling", "planSteps=3", "--allow-registry", "127.0.0.1:1/approved"])
        .start();
    let steps =
        |count| json!({"script": [{"repeat": count, "do": [{"status": {"colour": "red"}}]}]});
    stage.add_puppet("within", steps(3));
    stage.add_puppet("beyond", steps(4));
    let mut config = stage.config(json!({}));
    config["limits"] = json!({"planSteps": 1000});
    stage.command("push", "greedy", &config).run().success();
    stage.wait_colour("within", "red");
    stage.install.statuses().wait("greedy", "the refusal", |object| {
        object["status"]["failures"].to_string().contains("more than 3 steps")
    });

    config["source"] = json!({"oci": "127.0.0.1:1/elsewhere/puppet:1"});
    config["source"]["sha256"] =
        stage.install.status("greedy")["status"]["active"]["component"].clone();
    stage
        .command("push", "outsider", &config)
        .run()
        .failure()
        .says("may not pull")
        .says("127.0.0.1:1/approved");
}

#[test]
fn two_installs_of_one_plugin_leave_each_other_alone() {
    let (east, west) = (Stage::new("east"), Stage::new("west"));
    let _hosts = [&east, &west].map(|stage| stage.install.host().elect().start());
    let mark = cluster().audit();
    for (stage, colour) in [(&east, "red"), (&west, "blue")] {
        stage.add_puppet("a", json!({}));
        let mut settings = also_using(painter(colour), "Node", &["read"]);
        settings["manifest"]["uses"][1]["clusterScoped"] = true.into();
        stage.push("paint", settings);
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
