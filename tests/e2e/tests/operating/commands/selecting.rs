//! A `namespaceSelector`: how the commands show it, and that only `--config` grants its rights.

use windlass_e2e::{Run, Value, cluster, guest, json, parse_yaml, windlass};

use super::fixture::{Fixture, RBAC, add_puppet, file, kind_use, painter, puppets};

const NO_BOUNDARY: &str = "needs a ClusterRole, whose rights hold in every namespace";

/// A plugin.yaml that picks one namespace by label.
fn picking(namespace: &str, settings: Value) -> Value {
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    json!({"settings": settings, "namespaceSelector": selector, "rollout": {"probationSeconds": 0}})
}

#[test]
fn only_a_named_plugin_yaml_gets_a_selector_its_cluster_role() {
    let fixture = Fixture::new("widen");
    let _host = fixture.install.host().start();
    let cluster_role =
        || cluster().objects(RBAC, "clusterroles", "").try_get(&fixture.role_name("paint"));
    let selecting = picking(&fixture.team, painter("blue"));
    let beside = file("plugin.yaml", selecting.to_string());
    let push_as_it_is = || {
        let mut push = fixture.install.push_command(guest("puppet"), "paint", "");
        push.current_dir(beside.parent().unwrap()).run()
    };
    let write_unreviewed = || {
        fixture
            .command("push", "paint", &selecting)
            .args(["--code-only", "--no-wait"])
            .run()
            .success()
    };
    fixture.add_puppet("a", json!({}));

    write_unreviewed();
    push_as_it_is().failure().says("has a namespaceSelector").says("--config");
    fixture.push("paint", painter("red"));
    push_as_it_is().success();
    write_unreviewed();
    push_as_it_is().failure().says("has a namespaceSelector");
    fixture.install.windlass(["rollback", "paint"]).success();
    assert_eq!(cluster_role(), None);

    fixture
        .command("push", "paint", &selecting)
        .run()
        .success()
        .says(NO_BOUNDARY)
        .says("granted list, watch namespaces in the whole cluster");
    fixture.wait_colour("a", "blue");
    let granted = cluster_role();
    push_as_it_is().success().says("in the namespaces that match kubernetes.io/metadata.name=");
    assert_eq!(cluster_role(), granted);

    fixture.push("paint", painter("red"));
    fixture.install.windlass(["rollback", "paint"]).failure().says("has a namespaceSelector");
    assert_eq!(cluster_role(), None);
}

#[test]
fn a_selector_is_no_way_for_a_cluster_wide_plugin_to_list_namespaces() {
    let fixture = Fixture::new("everywhere");
    let _host = fixture.install.host().start();
    let settings = json!({"manifest": {"primary": null, "uses": [kind_use("v1", "LimitRange", json!({"access": ["read"]}))]}});
    fixture
        .command("push", "idle", &json!({"settings": settings, "rollout": {"probationSeconds": 0}}))
        .run()
        .success();
    fixture
        .command("push", "idle", &picking(&fixture.team, settings))
        .args(["--code-only", "--no-wait"])
        .run()
        .success();
    fixture
        .install
        .push_command(guest("puppet"), "idle", "")
        .run()
        .failure()
        .says("would need to list, watch namespaces");
}

#[test]
fn plugins_that_divide_the_namespaces_by_label_are_told_apart() {
    let fixture = Fixture::new("divide");
    let _host = fixture.install.host().start();
    let [theirs, nobodys] = ["theirs", "nobodys"].map(|name| cluster().namespace(name));
    let holding =
        json!({"manifest": {"finalizer": "example.com/shared"}, "script": [{"finalizer": true}]});
    add_puppet(&nobodys, "a", json!({}));
    for (plugin, namespace) in [("ours", &fixture.team), ("theirs", &theirs)] {
        add_puppet(namespace, "a", json!({}));
        fixture.command("push", plugin, &picking(namespace, holding.clone())).run().success();
        puppets(namespace).wait("a", "the finalizer", |it| it["metadata"]["finalizers"].is_array());
    }

    let answers = fixture.ask(&["reconcile", "Puppet/a"]).success().says("plugin ours reconciled");
    assert_eq!(answers.stdout.lines().count(), 1, "{answers}");
    fixture.install.windlass(["why", "Puppet/a", "-n", &nobodys]).success().says(&format!(
        "the labels of namespace {nobodys} do not match the plugin's namespaceSelector"
    ));
    let removal = fixture.install.windlass(["remove", "ours", "-o", "json"]).success().json();
    assert_eq!(removal["holders"], json!([format!("Puppet {}/a", fixture.team)]));
}

#[test]
fn pack_inspect_and_plan_say_what_a_selector_means() {
    let config = file(
        "plugin.yaml",
        json!({"namespaceSelector": "team=shop", "settings": painter("red")}).to_string(),
    );
    let run = |verb: &str, objects: &[Value]| {
        let mut command = windlass();
        command.arg(verb).arg(guest("puppet")).arg("--config").arg(&config);
        for object in objects {
            command.arg("-f").arg(file("object.json", object.to_string()));
        }
        command.run().success()
    };
    run("inspect", &[]).says(NO_BOUNDARY);
    let packed = parse_yaml(&run("pack", &[]).says(NO_BOUNDARY).stdout);
    let kinds = Vec::from_iter(packed.iter().map(|object| &object["kind"]));
    assert_eq!(kinds, ["ServiceAccount", "ClusterRole", "ClusterRoleBinding", "ConfigMap"]);

    let puppet = |namespace| json!({"apiVersion": "test.windlass.dev/v1", "kind": "Puppet", "metadata": {"name": "a", "namespace": namespace}});
    let namespace = |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"team": name}}});
    run("plan", &[puppet("shop")]).says("no Namespace in the files matches").says("0 calls");
    run("plan", &[puppet("shop"), namespace("shop"), puppet("bank"), namespace("bank")])
        .says("create ConfigMap shop/a-paint")
        .says("the labels of namespace bank do not match")
        .says("1 call:");
}
