//! What a plugin sees and is woken by: its primaries, namespaces, fields and optional kinds.

use crate::fixture::*;
use windlass_e2e::*;

#[test]
fn primaries_of_two_kinds_with_one_name_have_their_own_children_and_finalizers() {
    let fixture = Fixture::new("primaries");
    let mut host = fixture.install.host().start();
    fixture.push(
        r#"
manifest:
  primaries:
  - {apiVersion: test.windlass.dev/v1, kind: Puppet, plural: puppets, access: [status], finalizer: test.windlass.dev/puppet}
  - {apiVersion: test.windlass.dev/v1, kind: Prop, plural: props, access: [status], finalizer: test.windlass.dev/prop}
script:
- {if: "${terminating}", then: [{finalizer: false}], else: [{finalizer: true}]}
- apply: {kind: ConfigMap, metadata: {name: "${spec.child}"}, data: {of: "${kind}"}}
- prune: true
"#,
    );
    let props = fixture.objects(API, "props");
    fixture.puppet("a", "child: one");
    fixture.apply(&format!(
        "{{apiVersion: {API}, kind: Prop, metadata: {{name: a}}, spec: {{child: two}}}}"
    ));
    for (child, kind) in [("one", "Puppet"), ("two", "Prop")] {
        fixture.maps().wait_exists(child);
        fixture.maps().delete(child);
        let again = fixture.maps().wait_exists(child);
        assert_eq!(again["metadata"]["ownerReferences"][0]["kind"], kind);
    }
    assert_eq!(finalizers(&props.get("a")), ["test.windlass.dev/prop"]);
    fixture.assert_quiet(&mut host);
    props.delete("a");
    props.wait_gone("a");
    assert_eq!(finalizers(&fixture.puppets().get("a")), ["test.windlass.dev/puppet"]);
}

#[test]
fn a_pods_change_wakes_only_the_keys_that_see_it_by_index_and_in_their_fields() {
    let fixture = Fixture::new("fields");
    let host = fixture.install.host().start();
    fixture.push(
        r#"
manifest:
  uses:
  - {apiVersion: v1, kind: Pod, plural: pods, access: [read], indexes: {node: spec.nodeName},
     fields: ["spec.containers[].image"], fieldSelector: status.phase!=Failed}
script:
- find: {kind: Pod, index: node, value: "${name}"}
- status: {specs: "${it.*.spec}", notes: "${it.*.metadata.annotations}"}
"#,
    );
    let (pods, puppets) = (fixture.objects("v1", "pods"), fixture.puppets());
    let specs =
        |node: &str, image: &str| json!([{"containers": [{"image": image}], "nodeName": node}]);
    fixture.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}");
    for node in ["n0", "n1", "n2"] {
        fixture.puppet(node, "");
        pods.create(pod(node, node));
        puppets.wait(node, "its Pod", |it| it["status"]["specs"] == specs(node, "app:1"));
    }
    wait_for_passes(&host, 0);
    let before = reconciles(&host);
    pods.patch("n0", json!({"metadata": {"annotations": {"note": "unseen"}}}));
    pods.patch_status("n1", json!({"message": "unseen"}));
    fixture.kubectl(&["set", "image", "pod/n2", "app=app:2"]);
    puppets.wait("n2", "the image", |it| it["status"]["specs"] == specs("n2", "app:2"));
    wait_for_passes(&host, 0);
    assert_eq!(reconciles(&host) - before, 2.0, "one pass for the change, and one after its write");

    pods.patch_status("n0", json!({"phase": "Failed"}));
    puppets.wait("n0", "no Pod", |it| it["status"]["specs"] == json!([]));
}

#[test]
fn an_optional_kind_is_used_while_the_cluster_serves_it() {
    let fixture = Fixture::new("optional");
    let _host = fixture.install.host().start();
    let group = format!("{}.example.com", fixture.namespace);
    fixture.push(&format!(
        r#"
manifest:
  uses: [{{apiVersion: {group}/v1, kind: Monitor, plural: monitors, access: [read, own], optional: true}}]
script:
- {{served: Monitor, as: served}}
- {{if: "${{served}}", then: [{{apply: {{kind: Monitor, metadata: {{name: "${{name}}"}}}}}}]}}
- prune: true
- status: {{served: "${{served}}"}}
scriptFor:
  careless: [{{find: Monitor}}]
"#
    ));
    fixture.puppet("a", "");
    fixture.puppet("careless", "");
    let told = |served: bool| {
        fixture.puppets().wait("a", "the news", |it| it["status"]["served"] == served);
    };
    told(false);
    assert!(text(&fixture.listed("careless")["message"]).contains("ask is-served first"));
    fixture.install.wait_condition(PLUGIN, "Ready", true);

    let crd = repo_text("tests/guests/puppet/crds/props.yaml");
    let crd = crd.replace("test.windlass.dev", &group).replace("Prop", "Monitor");
    cluster().apply("", &crd.replace("props", "monitors").replace(": prop\n", ": monitor\n"));
    told(true);
    fixture.objects(&format!("{group}/v1"), "monitors").get("a");
    fixture.wait_until_nothing_is_listed();

    fixture.kubectl(&["delete", "crd", &format!("monitors.{group}")]);
    told(false);
    fixture.install.wait_condition(PLUGIN, "Ready", true);
}

#[test]
fn a_namespace_selector_follows_labels_and_still_cleans_up_what_has_left_it() {
    let fixture = Fixture::new("selector");
    let (home, away) = (&fixture.namespace, &cluster().namespace("away"));
    let _host = fixture.install.host().start();
    let settings = r#"
manifest:
  finalizer: test.windlass.dev/hold
  uses:
  - {apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [own], tracked: true}
  - {apiVersion: v1, kind: Namespace, plural: namespaces, clusterScoped: true, access: [read]}
script:
- {if: "${terminating}", then: [{finalizer: false}], else: [{finalizer: true}]}
- find: Namespace
- {each: "${it}", do: [{apply: {kind: ConfigMap, metadata: {namespace: "${item.metadata.name}", name: copy}}}]}
- prune: true
"#;
    fixture.push_with(settings, json!({"namespaceSelector": format!("for={home}")}));
    let label = |namespace: &str, value: Value| {
        let labels = json!({"metadata": {"labels": {"for": value}}});
        cluster().objects("v1", "namespaces", "").patch(namespace, labels);
    };
    let copies = |namespace| cluster().objects("v1", "configmaps", namespace);
    fixture.puppet("a", "");
    for namespace in [home, away] {
        assert_eq!(copies(namespace).names(), NONE);
        label(namespace, json!(home));
        copies(namespace).wait_exists("copy");
    }
    label(away, Value::Null);
    copies(away).wait_gone("copy");
    label(away, json!(home));
    copies(away).wait_exists("copy");

    label(home, Value::Null);
    fixture.puppets().wait("a", "the host to let go", |it| finalizers(it).len() == 1);
    assert_eq!([copies(home).names(), copies(away).names()], [NONE, NONE]);
    // Another install of the component would have put this one there.
    let finalizer = json!({"metadata": {"finalizers": ["test.windlass.dev/hold"]}});
    fixture.puppet("anothers", "");
    fixture.puppets().patch("anothers", finalizer);
    fixture.puppets().delete("anothers");
    fixture.puppets().delete("a");
    fixture.puppets().wait_gone("a");
    assert_eq!(fixture.puppets().names(), ["anothers"]);
    assert_eq!(copies(away).names(), NONE);
}
