//! The commands change only roles that are theirs, and grant only what their caller asked for.

use windlass_e2e::{Process, Run, Value, cluster, guest, json, wait_until};

use super::fixture::{Fixture, RBAC, also_using, painter};

fn reading(resource: &str) -> Value {
    json!({"apiGroups": [""], "resources": [resource], "verbs": ["get"]})
}

#[test]
fn an_account_and_a_role_that_someone_else_made_stay_theirs() {
    let fixture = Fixture::new("theirs");
    let _host = fixture.install.host().start();
    let accounts = cluster().objects("v1", "serviceaccounts", &fixture.install.namespace);
    let account = accounts.create(json!({"metadata": {"name": "plugin-paint"}}));
    let (roles, name) =
        (cluster().objects(RBAC, "roles", &fixture.team), fixture.role_name("paint"));
    let role = roles.create(json!({"metadata": {"name": name}, "rules": [reading("secrets")]}));

    let mut push = fixture.command("push", "paint", &fixture.config(painter("red")));
    push.run().failure().says("will not take it over");
    assert_eq!(roles.get(&name), role);
    assert_eq!(cluster().objects(RBAC, "rolebindings", &fixture.team).names(), [""; 0]);

    roles.delete(&name);
    fixture.push("paint", painter("red"));
    fixture.install.windlass(["remove", "paint"]).success();
    assert_eq!(accounts.get("plugin-paint"), account);
}

#[test]
fn push_drops_no_right_if_someone_has_added_one_while_it_waited() {
    let fixture = Fixture::new("meanwhile");
    let mut host = fixture.install.host().start();
    fixture.push("paint", also_using(painter("red"), "Service", &["read"]));
    host.terminate();
    // While a host seems to be alive, `push` goes on waiting.
    cluster().objects("coordination.k8s.io/v1", "leases", &fixture.install.namespace).create(
        json!({
            "metadata": {"name": "windlass"},
            "spec": {"holderIdentity": "busy", "renewTime": "2999-01-01T00:00:00.000000Z"},
        }),
    );
    let mut push =
        Process::spawn(&mut fixture.command("push", "paint", &fixture.config(painter("blue"))));
    push.wait_for_log("wrote version");

    let (roles, name) =
        (cluster().objects(RBAC, "roles", &fixture.team), fixture.role_name("paint"));
    let mut rules = roles.get(&name)["rules"].take();
    rules.as_array_mut().unwrap().push(reading("pods"));
    roles.patch(&name, json!({"rules": rules}));
    host.restart();

    wait_until("push to end", || !push.is_running());
    assert!(push.logs().contains("none were dropped"), "{}", push.logs());
    assert_eq!(roles.get(&name)["rules"], rules);
}

#[test]
fn what_a_tenant_wrote_gains_no_right_from_an_administrators_rollback_or_push() {
    let fixture = Fixture::new("deputy");
    let _host = fixture.install.host().start();
    let as_tenant = |config: &Value, flags: &[&str]| {
        fixture.command("push", "paint", config).arg("--code-only").args(flags).run().success();
    };
    fixture.push("paint", painter("red"));
    let granted = fixture.granted("paint");

    let mut greedy = painter("blue");
    greedy["manifest"] = json!({"extraRules": [reading("secrets")]});
    as_tenant(&fixture.config(greedy), &[]);
    as_tenant(&fixture.config(painter("green")), &[]);
    fixture.install.windlass(["rollback", "paint"]).failure().says("get secrets");
    fixture.install.windlass(["rollback", "paint", "--code-only"]).success();

    as_tenant(&json!({"settings": painter("green")}), &["--no-wait"]);
    let mut push = fixture.install.command();
    push.arg("push").arg(guest("puppet")).args(["--name", "paint"]);
    push.run().failure().says("in the whole cluster").says("--config");

    assert_eq!(fixture.granted("paint"), granted);
    let cluster_roles = cluster().objects(RBAC, "clusterroles", "");
    assert_eq!(cluster_roles.try_get(&fixture.role_name("paint")), None);
}
