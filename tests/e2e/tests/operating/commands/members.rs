//! The commands on a plugin that works in member clusters. The hub's own server is the member.

use std::path::PathBuf;

use windlass_e2e::{Output, Run, Value, cluster, json, parse_yaml};

use super::fixture::{Fixture, RBAC, file, kind_use, offline};

const SELECTOR: &str = "windlass.dev/member=true";

/// Settings that read `source` in the member `eu`, and paint a child there and in `others`.
fn painter_in_members(colour: &str, others: &[&str]) -> Value {
    let paint = json!({"apply": {
        "kind": "ConfigMap", "metadata": {"name": "${name}-paint"}, "data": {"colour": colour},
    }});
    let mut script = vec![json!({"in": "eu", "do": [{"get": "ConfigMap/source"}, paint]})];
    script.extend(others.iter().map(|name| json!({"in": name, "do": [paint]})));
    let config_maps = kind_use("v1", "ConfigMap", json!({"access": ["read", "own"]}));
    json!({"manifest": {"uses": [], "memberUses": [config_maps]}, "script": script})
}

fn also_reading_secrets(mut settings: Value) -> Value {
    let secrets = kind_use("v1", "Secret", json!({"access": ["read"]}));
    settings["manifest"]["memberUses"].as_array_mut().unwrap().push(secrets);
    settings
}

fn grants(namespaces: &[&str]) -> PathBuf {
    let grants = json!({"members": {"selector": SELECTOR, "namespaces": namespaces}});
    file("grants.yaml", grants.to_string())
}

fn names(packed: &Output) -> Vec<String> {
    let name = |it: &Value| format!("{} {}", it["kind"], it["metadata"]["name"]).replace('"', "");
    parse_yaml(&packed.stdout).iter().map(name).collect()
}

#[test]
fn pack_keeps_the_rights_of_the_plugin_the_host_and_a_member_apart() {
    let settings = || also_reading_secrets(painter_in_members("red", &[]));
    let pack = || offline("pack", &settings());
    let hub = pack().arg("--grants").arg(grants(&["fleet"])).run().success();
    let hub = hub.says("the host may read every Secret in fleet, windlass-system");
    let objects = parse_yaml(&hub.stdout);
    let is_hosts =
        |it: &&Value| it["metadata"]["name"] == "windlass:windlass-system:puppet:find-members";
    let host =
        json!([{"kind": "ServiceAccount", "namespace": "windlass-system", "name": "windlass"}]);
    let bindings = objects.iter().filter(is_hosts).filter(|it| it["subjects"] == host);
    let namespaces = Vec::from_iter(bindings.map(|it| it["metadata"]["namespace"].clone()));
    assert_eq!(namespaces, ["fleet", "windlass-system"]);
    assert!(objects.iter().all(|it| is_hosts(&it) || !it["rules"].to_string().contains("secrets")));

    let mut renamed = pack();
    renamed.args(["--host-account", "platform", "--grants"]).arg(grants(&["fleet"]));
    let objects = parse_yaml(&renamed.run().success().stdout);
    let accounts =
        objects.iter().filter(is_hosts).filter_map(|it| it["subjects"][0]["name"].as_str());
    assert_eq!(Vec::from_iter(accounts), ["platform", "platform"]);

    let old = file("old.yaml", &hub.stdout);
    let kept = pack().arg("--keep-rights-of").arg(old).run().success();
    assert!(!kept.stdout.contains("find-members") && !kept.stderr.contains("keeping"));

    let member = pack().arg("--member").run().success().says("of each member: can reach the data");
    assert_eq!(
        names(&member),
        [
            "Namespace windlass-member",
            "ServiceAccount hub",
            "ClusterRole windlass:windlass-system:puppet:in-member",
            "ClusterRoleBinding windlass:windlass-system:puppet:in-member",
        ]
    );
    offline("inspect", &settings())
        .run()
        .success()
        .says("Rights in each member:")
        .says("of each member");

    offline("pack", &json!({})).arg("--member").run().failure().says("has no memberUses");
    for (account, fault) in [("hub", "NAMESPACE/NAME"), ("windlass-system/hub", "host's namespace")]
    {
        pack().args(["--member", "--member-account", account]).run().failure().says(fault);
    }
}

#[test]
fn the_hosts_roles_follow_the_grants_and_nothing_else() {
    let fixture = Fixture::new("finding");
    let (host, fleet) = (&fixture.install.namespace, cluster().namespace("finding-fleet"));
    let name = format!("{}:find-members", fixture.role_name("paint"));
    let places = || {
        let has_role = |it: &&String| cluster().objects(RBAC, "roles", it).try_get(&name).is_some();
        Vec::from_iter([host, &fleet].into_iter().filter(has_role))
    };
    let push = || {
        let mut push =
            fixture.command("push", "paint", &fixture.config(painter_in_members("red", &[])));
        push.arg("--no-wait");
        push
    };
    let regrant = |grants: PathBuf| push().arg("--grants").arg(grants).run();

    regrant(grants(&["finding-nowhere"])).failure().says("`members.namespaces` in grants.yaml");
    regrant(grants(&[&fleet])).success().says("granted the host list, watch secrets");
    push().run().success();
    push().arg("--code-only").run().success();
    assert_eq!(places(), [host, &fleet]);

    push().args(["--host-account", "platform", "--grants"]).arg(grants(&[&fleet])).run().success();
    regrant(grants(&[])).success().says("dropped the host's");
    let binding = cluster().objects(RBAC, "rolebindings", host).try_get(&name).unwrap();
    assert_eq!(binding["subjects"][0]["name"], "platform");
    assert_eq!(places(), [host]);
    regrant(file("grants.yaml", "{}")).success();
    assert!(places().is_empty());

    regrant(grants(&[])).success();
    fixture.install.windlass(["remove", "paint"]).success().says("the host may still list");
    assert_eq!(places(), [host]);
    push().run().success();
    fixture.install.config_maps().delete("paint.grants");
    fixture.install.windlass(["remove", "paint"]).success().says("dropped the host's");
    assert!(places().is_empty());
}

#[test]
fn the_commands_name_each_member_and_show_no_credential() {
    let fixture = Fixture::new("naming");
    let (install, team) = (&fixture.install, &fixture.team);
    let _host = install.host().start();
    let on = |verb, settings| fixture.command(verb, "paint", &fixture.config(settings));
    let red = || painter_in_members("red", &[]);

    let accounts = cluster().namespace("naming-accounts");
    let account = format!("{accounts}/hub");
    fixture
        .apply(&on("pack", red()).args(["--member", "--member-account", &account]).run().success());
    let token = cluster().token(&accounts, "hub");
    let kubeconfig =
        |user| std::fs::read_to_string(cluster().write_kubeconfig(user, None)).unwrap();
    install.add_member("eu", &kubeconfig(json!({"token": token})));
    install.add_member("us", &kubeconfig(json!({"token": token, "tokenFile": "token"})));
    install.add_member("za", &json!({"users": token}).to_string());

    on("push", red()).run().failure().says(&format!("members: {{selector: {SELECTOR}}}"));
    on("push", red()).arg("--grants").arg(grants(&[])).run().success();
    fixture.add_puppet("a", json!({}));
    fixture.objects("configmaps").wait_exists("a-paint");
    install
        .statuses()
        .wait("paint", "a ready member", |it| it["status"]["counts"]["readyMembers"] == 1);

    let clean = |output: Output| {
        assert!(!output.stdout.contains(&token[..40]) && !output.stderr.contains(&token[..40]));
        output
    };
    let status = clean(install.windlass(["status"])).success().says("MEMBERS").says("1 of 3 ready");
    status.says("eu: Ready since").says("us: Refused since").says("`tokenFile`");

    let why = clean(fixture.ask(&["why", "Puppet/a"])).success().says("member us cannot be used");
    why.says(&format!("read: get ConfigMap {team}/source in member eu: nothing"));
    let story = clean(fixture.ask(&["why", "Puppet/a", "-o", "json"])).success().json();
    assert_eq!(story[0]["decision"]["members"][0], json!({"name": "eu", "state": "Ready"}));
    assert_eq!(story[0]["decision"]["reads"][0]["cluster"], "eu");
    clean(fixture.ask(&["record", "Puppet/a"])).success().says("a-paint");
    clean(fixture.ask(&["reconcile", "Puppet/a"])).success();

    let diff = clean(on("diff", painter_in_members("blue", &[])).run());
    diff.says(&format!("~ update ConfigMap {team}/a-paint in member eu"))
        .says("Left out of the comparison: member us");
    on("diff", also_reading_secrets(red())).run().failure().says("pack --member");

    let reader = json!([
        {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["paint"], "verbs": ["get"]},
        {"apiGroups": ["", "windlass.dev"], "resources": ["configmaps", "pluginstatuses"], "verbs": ["get", "list"]},
    ]);
    let mut diff = on("diff", red());
    diff.arg("--code-only").arg("--kubeconfig").arg(fixture.tenant("reader", reader));
    diff.run().failure().says(&format!("you may not list secrets in {}", install.namespace));
}

#[test]
fn plan_takes_each_members_objects_from_its_files() {
    let hub =
        file("hub.yaml", "{apiVersion: test.windlass.dev/v1, kind: Puppet, metadata: {name: a}}");
    let source = file("eu.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: source}}");
    let plan = |flags: &[&str]| {
        let mut plan = offline("plan", &painter_in_members("red", &["us"]));
        plan.arg("-f").arg(&hub).arg(format!("--member=eu={}", source.display())).args(flags).run()
    };
    plan(&["--member", "us", "--verbose"])
        .success()
        .says("get ConfigMap default/source in member eu: 1 object")
        .says("+ create ConfigMap default/a-paint in member us");

    let outage = plan(&["--unreachable", "us"]).failure();
    outage.says("ConfigMap default/a-paint in member us waits: member us is unreachable");
    let decision = &plan(&["--unreachable", "us", "-o", "json"]).json()["decisions"][0];
    assert_eq!(decision["waits"][0]["member"], "us");
    assert!(
        decision["writes"].as_array().unwrap().iter().any(|it| it["target"]["cluster"] == "eu")
    );

    plan(&["--member", "us.yaml"]).failure().says("NAME=PATH");
    plan(&["--unreachable", "eu"]).failure().says("keep one");
    plan(&["--member-label", "us:zone=west"]).failure().says("add --member us");
}
