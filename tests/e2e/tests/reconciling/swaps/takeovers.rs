//! What a first install removes from the objects that it inherits or adopts.

use windlass_e2e::*;

use super::fixture::*;

const VALUE: &str = "a-value-that-no-status-shows";

fn deployment(containers: &[&str]) -> Value {
    let containers =
        Value::from_iter(containers.iter().map(|name| json!({"name": name, "image": "app:1"})));
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
}

fn config_map(data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "conf"}, "data": data})
}

fn settings(access: &[&str], containers: &[&str], data: Value) -> Value {
    let script = json!([{"apply": deployment(containers)}, {"apply": config_map(data)}]);
    scripted(&[("apps/v1", "Deployment", access), ("v1", "ConfigMap", access)], script)
}

fn left_by_an_operator(name: &str) -> (Fixture, Host) {
    let fixture = Fixture::new(name);
    fixture.add_puppet("a", json!({}));
    let owners = controlled_by(&fixture.puppets().get("a"));
    let made = [
        ("apps/v1", "deployments", deployment(&["sidecar", "app"])),
        ("v1", "configmaps", config_map(json!({"kept": "k", "legacy": VALUE}))),
    ];
    for (api_version, plural, mut object) in made {
        object["metadata"]["ownerReferences"] = owners.clone();
        cluster().objects(api_version, plural, &fixture.team).create(object);
    }
    let host = fixture.install.host().start();
    (fixture, host)
}

fn limited() -> Value {
    json!({"rollout": {"maxDeleted": 0}})
}

#[test]
fn removing_an_earlier_operators_fields_is_held_under_a_limit_and_warned_of_without() {
    for access in [&["own"][..], &["read", "own"]] {
        let (fixture, _host) = left_by_an_operator("stripping");
        let settings = settings(access, &["app"], json!({"kept": "k"}));
        let sidecar = "spec.template.spec.containers[name=sidecar]";

        let held = fixture.config(settings.clone(), limited());
        let shown = fixture.diff_command(&held).run().says("- data.legacy").says(sidecar);
        assert!(!shown.stdout.contains("create ConfigMap"), "{shown}");
        let status = fixture.refuse(&held, "Held");
        assert!(text(&status["message"]).contains("fields from 2 objects"), "{status:#}");
        let removals = status["shadow"]["removals"].as_array().unwrap();
        let fields = Vec::from_iter(removals.iter().map(|it| text(&it["message"])));
        assert_eq!(fields, [sidecar, "data.legacy"]);
        assert_eq!(fixture.children().get("conf")["data"]["legacy"], VALUE);

        let warning = fixture.push(&fixture.config(settings, json!({}))).stderr;
        let event = fixture.event("TakenOver");
        for told in [&warning, &event] {
            assert!(
                told.contains(sidecar) && told.contains("data.legacy from ConfigMap"),
                "{told}"
            );
        }
        assert!(!format!("{status}{warning}{event}").contains(VALUE));
        fixture.children().wait("conf", "it to go", |it| it["data"] == json!({"kept": "k"}));
    }
}

#[test]
fn inheriting_everything_as_it_is_passes_a_limit_of_none() {
    let (fixture, _host) = left_by_an_operator("keeping");
    let same = settings(&["own"], &["sidecar", "app"], json!({"kept": "other", "legacy": VALUE}));
    let pushed = fixture.push(&fixture.config(same, limited()));
    assert!(!pushed.stderr.contains("taking over"), "{pushed}");
}

#[test]
fn replacing_the_selector_of_an_adopted_service_counts_as_a_removal() {
    let fixture = Fixture::new("adopting");
    let _host = fixture.install.host().start();
    fixture.add_puppet("a", json!({}));
    let service = |selector: Value| json!({"kind": "Service", "metadata": {"name": "web"}, "spec": {"selector": selector, "ports": [{"port": 80}]}});
    let mut offered = service(json!({"app": "web", "track": "stable"}));
    offered["metadata"]["annotations"] = json!({"windlass.dev/adopt": "true", "stays": "yes"});
    cluster().objects("v1", "services", &fixture.team).create(offered);

    let script = json!([{"apply": service(json!({"app": "web"}))}]);
    let config = fixture.config(scripted(&[("v1", "Service", &["own"])], script), limited());
    let status = fixture.refuse(&config, "Held");
    assert_eq!(status["shadow"]["removals"][0]["message"], "spec.selector.track");
}

#[test]
fn a_first_install_that_inherits_nothing_sends_no_request_for_each_primary_but_its_writes() {
    const PRIMARIES: usize = 50;
    for rest in [json!({}), limited()] {
        let fixture = Fixture::new("fresh");
        let _host = fixture.install.host().start();
        (0..PRIMARIES)
            .for_each(|index| fixture.add_puppet(&format!("p{index}"), json!({"text": "t"})));
        let mark = cluster().audit();
        let settings =
            scripted(&[("v1", "ConfigMap", &["own"])], painting("blue")["script"].take());
        fixture.push(&fixture.config(settings, rest));
        wait_until("every child", || fixture.children().names().len() == PRIMARIES);

        // Beside the watch and its list, one list looks for children of an earlier operator.
        let requests = fixture.requests(&mark).on("configmaps");
        let reads = Vec::from_iter(requests.all().iter().filter(|it| !it.is_write()));
        assert_eq!((requests.writes().len(), reads.len()), (PRIMARIES, 3), "{reads:#?}");
    }
}
