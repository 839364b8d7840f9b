use std::net::TcpListener;

use windlass_e2e::*;

use super::*;

const GROUP: &str = "offline.example.com";

/// `pack`, with no cluster to reach.
fn pack(settings: Value) -> Command {
    let mut command = windlass();
    command.arg("pack").arg(guest("puppet")).arg("--config");
    command.arg(file("plugin.yaml", json!({"settings": settings}).to_string()));
    command
}

#[test]
fn with_no_cluster_the_crds_come_first_and_the_rest_is_as_without_them() {
    let plain = pack(json!({})).run().success();
    assert!(!plain.stderr.contains("CRD"), "{plain}");
    let (folder, crd) = (repo("tests/guests/puppet/crds"), crd_of(GROUP, &[v1(true)]));
    let mut command = pack(json!({}));
    for path in [folder.join("props.yaml"), crd_file(&crd), folder] {
        command.arg("--crd").arg(path);
    }
    let packed = command.run().success().says("not checked against the objects in any cluster");
    let objects = parse_yaml(&packed.stdout);
    let (crds, rest) = objects.split_at(4);
    assert_eq!(rest, parse_yaml(&plain.stdout));
    for crd in crds {
        assert_eq!(
            crd["metadata"]["annotations"],
            json!({ARGO: "Prune=false,Delete=false", FLUX: "disabled"})
        );
    }

    let old = file("old.yaml", packed.stdout);
    let after = |versions: &[Value]| {
        let mut command = pack(json!({}));
        command.args(["--offline", "--keep-rights-of"]).arg(&old);
        command.arg("--crd").arg(crd_file(&crd_of(GROUP, versions)));
        command
    };
    after(&[gadget_version("v2", "size", true, true)]).run().failure().says("it would drop v1");
    let renamed = [gadget_version("v1", "replicas", true, true)];
    let refused = after(&renamed).run().failure().says("cannot hold these fields of v1: spec.size");
    assert_eq!(refused.stdout, "");
    after(&renamed).arg("--drop-fields").run().success();
    let mut retyped = v1(true);
    spec_of(&mut retyped)["properties"]["size"]["type"] = "string".into();
    let refused = after(&[retyped]).arg("--drop-fields").run().failure();
    refused.says("another type to these fields of v1: spec.size");
}

#[test]
fn a_file_that_is_no_sound_crd_of_this_plugin_is_refused_at_its_line() {
    let sound = windlass_input::to_yaml(&crd_of(GROUP, &[v1(true)]));
    let line_of = |text: &str| sound.lines().position(|line| line.contains(text)).unwrap() + 1;
    let at = |text: &str, message: &str| format!("crd.yaml:{}: {message}", line_of(text));
    let other = sound.replace("type: integer", "type: number");
    for (text, refusal) in [
        ("# Nothing.\n".to_owned(), "crd.yaml: there is no CRD here".to_owned()),
        ("{apiVersion: v1, kind: Secret, metadata: {name: a}}".into(), "this is a Secret".into()),
        (sound.replace("k8s.io/v1", "k8s.io/v1beta1"), at("apiVersion", "apiVersion: no cluster")),
        (
            sound.replace("storage: true", "storage: false"),
            at("versions:", "spec.versions: Invalid"),
        ),
        (
            sound.replace("Namespaced", "Cluster"),
            at("scope", "spec.scope: the plugin's manifest expects"),
        ),
        (sound.replace("name: v1", "name: v2"), "expects v1 to be served".into()),
        (format!("{sound}---\n{other}"), "with other content; keep one".into()),
    ] {
        let mut command = pack(reading(GROUP, "v1"));
        command.arg("--crd").arg(file("crd.yaml", text)).run().failure().says(&refusal);
    }
    pack(json!({})).args(["--context", "prod"]).run().failure().says("--crd");
    let mut named = pack(json!({}));
    named.args(["--context", "prod", "--crd"]).arg(file("crd.yaml", sound));
    assert_eq!(named.run().failure().stdout, "");
}

#[test]
fn a_current_cluster_that_lacks_the_crd_does_not_vouch_for_a_change() {
    let with = |field: &str| {
        let mut command = pack(json!({}));
        command.env("KUBECONFIG", cluster().kubeconfig());
        let crd = crd_of(GROUP, &[gadget_version("v1", field, true, true)]);
        command.arg("--crd").arg(crd_file(&crd));
        command
    };
    let packed = with("size").run().success().says("checking the CRDs against the cluster");
    let old = file("old.yaml", packed.stdout);
    let refused = with("replicas").arg("--keep-rights-of").arg(&old).run().failure();
    refused.says("cannot hold these fields of v1: spec.size");
}

#[test]
fn a_conversion_webhook_that_the_file_has_lost_is_not_counted_on() {
    let shop = Shop::new("unhooked");
    let without = shop.crd(&[v1(true), gadget_version("v2", "replicas", true, false)]);
    cluster().apply_value("", &without);
    shop.add_gadget("a", json!({"size": 1}));
    // It need not answer, as the object is only read at the version at which it is stored.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": url}});
    let mut with = without.clone();
    with["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    shop.gadgets.crds().patch(&shop.gadgets.name(), with.clone());

    let pack = |crd: &Value| {
        shop.ship("pack", json!({}), crd).arg("--kubeconfig").arg(cluster().kubeconfig()).run()
    };
    pack(&with).success();
    pack(&without).failure().says("as if there were none").says("would drop fields of 1 object");

    // `push` removes nothing that another has set, and says how to.
    let pushed = shop.ship("push", json!({}), &without).arg("--no-wait").run().success();
    pushed.says("keeps a conversion webhook").says(r#"'{"spec": {"conversion": null}}'"#);
    assert_eq!(shop.gadgets.crd()["spec"]["conversion"]["strategy"], "Webhook");
    shop.gadgets.crds().patch(&shop.gadgets.name(), json!({"spec": {"conversion": null}}));
    assert_eq!(shop.gadgets.crd()["spec"]["conversion"], json!({"strategy": "None"}));
}

#[test]
fn a_reader_of_the_cluster_is_told_what_would_be_stranded_and_kubectl_applies_the_rest() {
    let shop = Shop::new("packed");
    let (fixture, gadgets) = (&shop.fixture, &shop.gadgets);
    let _host = fixture.install.host().start();
    let settings = reading(&gadgets.group, "v1");
    fixture.apply(&shop.ship("pack", settings.clone(), &shop.crd(&[v1(true)])).run().success());
    fixture.wait_phase("shop", &["Active"]);
    shop.add_gadget("a", json!({"size": 1}));

    let (host, name) = (&fixture.install.namespace, &fixture.team);
    let rule = json!({"apiGroups": ["apiextensions.k8s.io", gadgets.group], "resources": ["*"], "verbs": ["get", "list"]});
    let (rbac, metadata) = (super::super::fixture::RBAC, json!({"name": name}));
    for object in [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        json!({"apiVersion": rbac, "kind": "ClusterRole", "metadata": metadata, "rules": [rule]}),
        json!({
            "apiVersion": rbac, "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": host}],
        }),
    ] {
        cluster().apply_value(host, &object);
    }
    let (token, path) = (cluster().token(host, name), gadgets.crds().path(&gadgets.name()));
    wait_until("the reader's rights", || {
        cluster().request_as(&token, "GET", &path, None).is_success()
    });
    let as_reader = |field: &str| {
        let crd = shop.crd(&[gadget_version("v1", field, true, true)]);
        let mut command = shop.ship("pack", settings.clone(), &crd);
        command.arg("--kubeconfig").arg(cluster().kubeconfig_of(host, name)).run()
    };
    as_reader("size").success().says("checking the CRDs against the cluster at https://127.0.0.1");
    assert_eq!(as_reader("replicas").failure().says("would drop fields of 1 object").stdout, "");
}
