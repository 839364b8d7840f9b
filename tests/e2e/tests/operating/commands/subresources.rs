//! Writes to subresources and re-creations: their rights, and how `plan` and `diff` show them.

use std::collections::BTreeSet;

use windlass_e2e::{Run, Value, cluster, json, parse_yaml};

use super::fixture::{Fixture, file, kind_use, offline, test_kind};

const CERTIFICATES: &str = "certificates.k8s.io/v1";
/// A certificate request for CN=test, as PEM in base64.
const REQUEST: &str = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHT01FSUNBUUF3RHpFTk1Bc0dBMVVFQXd3RWRHVnpkREFxTUFVR0F5dGxjQU1oQUdtTFJMNWh4cndQUVlWNQpINlJLRktGZ2tVTFYzbkNQY3c2TzZtc3RXT0d4b0FBd0JRWURLMlZ3QTBFQXF0ZnlIUXJFeS94U1Y0d0FkTThQCmxweDk5eXVCYTdKcTVyYjBsenFJcVlIL01nb2F1c0V2eWZzR2IvamFyZWp6dGlTWDdmdStJOTFMRlB6NGpXUmwKQVE9PQotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K";

fn signer(team: &str) -> String {
    format!("example.com/{team}")
}

fn settings(team: &str) -> Value {
    let requests = json!({
        "clusterScoped": true, "crossNamespace": true, "subresources": ["approval"],
        "fieldSelector": format!("spec.signerName={}", signer(team)),
    });
    let request = format!("CertificateSigningRequest/{team}");
    json!({
        "manifest": {
            "primary": test_kind("Puppet", json!({})),
            "uses": [
                kind_use("apps/v1", "Deployment", json!({"subresources": ["scale"]})),
                kind_use("v1", "Pod", json!({"subresources": ["eviction"]})),
                test_kind("Prop", json!({"subresources": ["status"]})),
                kind_use(CERTIFICATES, "CertificateSigningRequest", requests),
            ],
        },
        "script": [
            {"get": "Deployment/web"}, {"scale": "Deployment/web", "with": 3},
            {"get": "Pod/web"}, {"evict": "Pod/web"},
            {"get": "Prop/web"}, {"statusOf": "Prop/web", "with": {"seen": true}},
            {"get": request}, {"approve": request},
        ],
    })
}

fn objects(team: &str) -> Vec<Value> {
    let pod = json!({"containers": [{"name": "web", "image": "web:1"}]});
    let (metadata, labels) = (json!({"name": "web", "namespace": team}), json!({"app": "web"}));
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    vec![
        json!({"apiVersion": "test.windlass.dev/v1", "kind": "Puppet", "metadata": metadata}),
        json!({"apiVersion": "test.windlass.dev/v1", "kind": "Prop", "metadata": metadata}),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}}),
        json!({"apiVersion": CERTIFICATES, "kind": "CertificateSigningRequest", "metadata": {"name": team}, "spec": {"request": REQUEST, "signerName": signer(team), "usages": ["client auth"]}}),
    ]
}

#[test]
fn the_rights_for_subresources_suffice_and_every_right_to_write_is_used() {
    let fixture = Fixture::new("subresources");
    let _host = fixture.install.host().start();
    let (team, config) = (&fixture.team, fixture.config(settings(&fixture.team)));
    for object in objects(team) {
        cluster().apply_value(team, &object);
    }
    fixture
        .command("diff", "tender", &config)
        .run()
        .says(&format!("~ scale Deployment {team}/web\n    ~ spec.replicas: 1 -> 3"))
        .says(&format!("- evict Pod {team}/web"))
        .says("~ approval CertificateSigningRequest")
        .says("4 objects to change, 1 of them to delete");

    let mark = cluster().audit();
    let packed =
        fixture.command("pack", "tender", &config).run().success().says("can stop any Pod");
    fixture.apply(&packed);
    let requests = cluster().objects(CERTIFICATES, "certificatesigningrequests", "");
    requests.wait(team, "its approval", |it| it["status"]["conditions"][0]["type"] == "Approved");

    let writes = mark.since().by(&fixture.install.plugin_user("tender")).writes();
    let accepted = writes.iter().filter(|write| write.code < 300);
    let mut used = BTreeSet::from_iter(
        accepted.map(|it| format!("{} {}/{}", it.verb, it.resource, it.subresource)),
    );
    // Admission asks for this one, so the audit log does not show it.
    used.insert("approve signers".into());
    let mut granted = BTreeSet::new();
    for role in parse_yaml(&packed.stdout) {
        for rule in role["rules"].as_array().into_iter().flatten() {
            let resource = rule["resources"][0].as_str().unwrap();
            assert!(
                resource != "signers" || rule["resourceNames"] == json!([signer(team)]),
                "{rule}"
            );
            let verbs = rule["verbs"].as_array().unwrap().iter().filter_map(Value::as_str);
            let writing = verbs.filter(|verb| !["get", "list", "watch"].contains(verb));
            granted.extend(
                writing.filter(|_| resource != "events").map(|verb| format!("{verb} {resource}")),
            );
        }
    }
    assert_eq!(granted, used);
}

#[test]
fn plan_shows_subresources_masked_gauges_and_an_absent_kind() {
    let mut settings = settings("shop");
    settings["manifest"]["uses"].as_array_mut().unwrap().extend([
        kind_use("v1", "Secret", json!({"access": ["read"]})),
        kind_use("absent.example.com/v1", "Extra", json!({"access": ["read"], "optional": true})),
    ]);
    settings["script"].as_array_mut().unwrap().extend([
        json!({"get": "Secret/web"}),
        json!({"served": "Extra", "as": "extra"}),
        json!({"gauge": {"name": "leak", "labels": {"word": "${it.data.word}", "extra": "${extra.$text}"}, "value": 1}}),
    ]);
    let mut objects = objects("shop");
    objects.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web", "namespace": "shop"}, "stringData": {"word": "Hush Hush"}}));
    let mut plan = offline("plan", &settings);
    plan.arg("-f").arg(file("objects.json", json!(objects).to_string()));
    plan.run()
        .success()
        .says("- evict Pod shop/web")
        .says(r#"gauge: leak{extra="false",word="(secret)"} 1"#)
        .says("is absent, as the files lack its CRD")
        .says("0 to create, 3 to change, 1 to delete");
    let decision = plan.args(["-o", "json"]).run().success().json()["decisions"][0].take();
    let verbs = Vec::from_iter(decision["writes"].as_array().unwrap().iter().map(|it| &it["verb"]));
    assert_eq!(verbs, ["scale", "evict", "status", "approval"]);
    assert_eq!(decision["gauges"][0]["labels"]["word"], "(secret)");
}

#[test]
fn a_re_creation_counts_as_a_deletion_in_diff_and_plan() {
    let fixture = Fixture::new("recreate");
    let _host = fixture.install.host().start();
    let frozen = |colour: &str| {
        let maps =
            kind_use("v1", "ConfigMap", json!({"access": ["own"], "onImmutable": "recreate"}));
        let child = json!({"kind": "ConfigMap", "metadata": {"name": "frozen"}, "immutable": true, "data": {"colour": colour}});
        json!({"manifest": {"uses": [maps]}, "script": [{"apply": child}]})
    };
    fixture.add_puppet("a", json!({}));
    fixture.push("paint", frozen("red"));
    let export =
        json!([fixture.puppets().get("a"), fixture.objects("configmaps").wait_exists("frozen")]);
    let (blue, shown) =
        (fixture.config(frozen("blue")), format!("-/+ recreate ConfigMap {}/frozen", fixture.team));

    fixture
        .command("diff", "paint", &blue)
        .run()
        .says(&shown)
        .says("data.colour: red -> blue")
        .says("1 of them to delete")
        .says("It would be held");
    fixture
        .command("plan", "paint", &blue)
        .arg("-f")
        .arg(file("export.json", export.to_string()))
        .run()
        .success()
        .says(&shown)
        .says("0 to change, 1 to delete");
}
