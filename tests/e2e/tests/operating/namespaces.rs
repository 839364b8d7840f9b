//! A listed namespace that goes, or is forbidden, stops a plugin there alone.

use windlass_e2e::*;

use crate::Fixture;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const KEPT: &str = "windlass.dev/needed-for-cleanup";
/// Its clean-up lasts until someone sets `spec.done`.
const SETTINGS: &str = r#"
  manifest: {finalizer: test.windlass.dev/hold}
  script:
  - if: "${terminating}"
    then: [{if: "${spec.done}", then: [{finalizer: false}]}]
    else: [{finalizer: true}, {status: {text: "${spec.text}"}}]"#;

/// One install, with a Puppet that holds the finalizer in each of two namespaces.
struct Teams {
    stays: Fixture<'static>,
    other: Fixture<'static>,
    host: Host,
}

impl Teams {
    fn new(name: &str) -> Self {
        let stays = Fixture::on(cluster(), name);
        let install = Install::at(cluster(), stays.install.namespace.clone());
        let host = install.host().args(["--watch-timeout", "4"]).start();
        let teams =
            Self { stays, other: Fixture { install, team: cluster().namespace(name) }, host };
        teams.push(&[&teams.stays, &teams.other], "").success();
        teams.stays.edit_and_wait("first");
        teams.other.edit_and_wait("first");
        for plural in ["roles", "rolebindings"] {
            teams.in_other(plural).wait(&teams.role(), "a finalizer", |object| {
                object["metadata"]["finalizers"] == json!([KEPT])
            });
        }
        teams
    }

    fn push(&self, listed: &[&Fixture], more: &str) -> Output {
        let listed: Vec<&str> = listed.iter().map(|fixture| fixture.team.as_str()).collect();
        let config = format!(
            "namespaces: {listed:?}\nrollout: {{probationSeconds: 0}}\nsettings:{SETTINGS}\n  {more}"
        );
        self.stays.install.push_command(guest("puppet"), "puppet", &config).run()
    }

    fn role(&self) -> String {
        format!("windlass:{}:puppet", self.stays.install.namespace)
    }

    fn in_other(&self, plural: &str) -> Objects<'static> {
        cluster().objects(RBAC, plural, &self.other.team)
    }

    fn wait_until_other_is_named(&self) {
        let ready = self.stays.install.wait_condition("puppet", "Ready", false);
        assert_eq!(ready["reason"], "NamespaceUnavailable");
        assert!(ready["message"].to_string().contains(&self.other.team), "{ready}");
    }
}

fn namespaces() -> Objects<'static> {
    cluster().objects("v1", "namespaces", "")
}

#[test]
fn a_deleted_namespace_gets_its_clean_up_and_goes_while_the_others_carry_on() {
    let mut teams = Teams::new("deleted");
    namespaces().delete(&teams.other.team);
    for plural in ["roles", "rolebindings"] {
        teams.in_other(plural).wait(&teams.role(), "its deletion", |object| {
            object["metadata"]["deletionTimestamp"].is_string()
        });
    }
    teams.host.restart();
    let Teams { stays, other, .. } = &teams;
    stays.edit_and_wait("meanwhile");
    let counting = json!({"apiVersion": "test.windlass.dev/v1", "kind": "Puppet", "metadata": {"name": "counts"}, "spec": {"script": [{"count": "Puppet"}]}});
    stays.puppets().create(counting);
    other.puppets().patch("a", json!({"spec": {"done": true}}));
    namespaces().wait_gone(&other.team);

    teams.wait_until_other_is_named();
    stays.set("counts", "afterwards");
    stays.wait_copied("counts", "afterwards");
    wait_until("the record to say that it is empty", || {
        let records = stays.install.config_maps().list();
        records.iter().any(|it| it["data"]["record.json"].to_string().contains("emptyNamespaces"))
    });
    teams.host.restart();
    let Teams { stays, other, .. } = &teams;
    stays.set("counts", "after a restart");
    stays.wait_copied("counts", "after a restart");
    let pushed = teams.push(&[stays, other], "another: version").success().says("has been deleted");
    assert!(!pushed.stderr.contains("granted"), "{}", pushed.stderr);
    teams.push(&[stays], "").success();
    stays.install.wait_condition("puppet", "Ready", true);
}

#[test]
fn rights_can_still_be_taken_away_and_what_depends_on_that_namespace_waits_for_their_return() {
    let teams = Teams::new("revoked");
    let Teams { stays, other, .. } = &teams;
    let counts = json!([{"count": "ConfigMap"}, {"apply": {"kind": "ConfigMap", "metadata": {"name": "counted"}}}]);
    teams.in_other("rolebindings").delete(&teams.role());
    teams.in_other("rolebindings").wait_gone(&teams.role());
    teams.wait_until_other_is_named();
    assert!(teams.in_other("roles").get(&teams.role())["metadata"]["finalizers"].is_null());

    other.set("a", "unseen");
    stays.edit_and_wait("seen");
    stays.puppets().patch("a", json!({"spec": {"script": counts}}));
    stays.install.statuses().wait("puppet", "a failure", |status| {
        status["status"]["failures"][0]["reason"] == "NamespaceUnavailable"
    });
    assert_eq!(other.puppets().get("a")["status"]["text"], "first");
    assert_eq!(stays.config_maps().try_get("counted"), None);

    teams.push(&[stays, other], "").success();
    other.wait_copied("a", "unseen");
    stays.config_maps().wait_exists("counted");
    stays.install.wait_condition("puppet", "Ready", true);
}

#[test]
fn a_push_that_drops_a_namespace_frees_it_if_the_rights_went_before_the_clean_up() {
    let teams = Teams::new("stuck");
    let Teams { stays, other, .. } = &teams;
    teams.in_other("roles").delete(&teams.role());
    teams.wait_until_other_is_named();
    namespaces().delete(&other.team);
    teams.push(&[stays], "").success().says("with no clean-up");
    namespaces().wait_gone(&other.team);
}

#[test]
fn a_removed_plugin_keeps_no_role_from_being_deleted() {
    let teams = Teams::new("removed");
    // Its records go too, as with `kubectl delete configmaps --all`.
    let config_maps = teams.stays.install.config_maps().path("");
    assert!(cluster().request("DELETE", config_maps.trim_end_matches('/'), None).is_success());
    for plural in ["rolebindings", "roles"] {
        teams.in_other(plural).wait(&teams.role(), "no finalizer or owner", |object| {
            let metadata = &object["metadata"];
            metadata["finalizers"].is_null() && metadata["ownerReferences"].is_null()
        });
    }
}

#[test]
fn a_plugin_that_cannot_start_keeps_its_role_no_longer_than_its_finalizer_is_held() {
    let mut teams = Teams::new("stopped");
    teams.host.terminate();
    let config_maps = teams.stays.install.config_maps();
    config_maps.patch("puppet", json!({"data": {"plugin.yaml": "not: valid"}}));
    let saved = config_maps.names().into_iter().filter(|name| name.starts_with("puppet.saved"));
    saved.for_each(|name| config_maps.delete(&name));
    teams.host.restart();
    let Teams { stays, other, .. } = &teams;
    assert_eq!(
        stays.install.wait_condition("puppet", "Ready", false)["reason"],
        "SavedVersionLost"
    );

    namespaces().delete(&other.team);
    other.puppets().patch("a", json!({"metadata": {"finalizers": null}}));
    namespaces().wait_gone(&other.team);
}

#[test]
fn a_first_install_works_where_it_can_and_takes_up_a_namespace_that_comes_later() {
    let stays = Fixture::on(cluster(), "later");
    let install = Install::at(cluster(), stays.install.namespace.clone());
    let later = Fixture { install, team: format!("{}-later", stays.team) };
    let _host = stays.install.host().start();
    let script = r#"[{count: Puppet}, {status: {text: "${it} in all"}}]"#;
    let listed = [&stays.team, &later.team];
    let config = scratch_file(
        "plugin.yaml",
        format!("namespaces: {listed:?}\nsettings: {{script: {script}}}"),
    );
    let mut pack = stays.install.command();
    let packed = pack.arg("pack").arg(guest("puppet")).arg("--config").arg(config).run().success();
    let objects = parse_yaml(&packed.stdout);
    let (late, early): (Vec<_>, Vec<_>) =
        objects.iter().partition(|object| object["metadata"]["namespace"] == later.team);
    early.into_iter().for_each(|object| drop(cluster().apply_value("", object)));
    stays.set("a", "");
    stays.wait_copied("a", "1 in all");
    stays.install.statuses().wait("puppet", "the namespace to be named", |status| {
        condition(status, "Ready")["message"].to_string().contains(&later.team)
    });

    namespaces().create(json!({"metadata": {"name": later.team}}));
    later.set("a", "");
    late.into_iter().for_each(|object| drop(cluster().apply_value("", object)));
    later.wait_copied("a", "2 in all");
    stays.wait_copied("a", "2 in all");
}
