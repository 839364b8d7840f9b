use windlass_e2e::*;

use super::fixture::*;

const READ: &str = r#"
- read: {service: api, path: "/things/${name}", maxAge: 1000}
- status: {code: "${it.status}"}
"#;

fn settled(prefix: &str, service: &FakeService) -> (Services, Host) {
    let fixture = Services::new(prefix);
    fixture.grant(service, json!({}));
    let host = fixture.install.host().start();
    fixture.run(READ);
    for name in ["a", "b", "c"] {
        fixture.puppet(name, "{}");
        fixture.wait_status(name, "code", 200);
    }
    (fixture, host)
}

#[test]
fn the_shadow_reads_but_never_sends_and_holds_a_delete_even_in_a_later_pass() {
    let service = FakeService::start(|_| ok(json!({"stale": true})));
    let (fixture, _host) = settled("shadow", &service);
    let delete = r#"
- read: {service: api, path: "/things/${name}/details"}
- if: "${it.json.stale}"
  then: [{send: {service: api, method: DELETE, path: "/things/${name}"}}]
"#;
    let later = r#"
- if: "${status.marked}"
  then:
  - read: {service: api, path: "/things/${name}/later"}
  - send: {service: api, method: DELETE, path: "/things/${name}"}
- status: {marked: true}
"#;
    for (script, read) in [(delete, "details"), (later, "later")] {
        let config = fixture.version(script, json!({}));
        fixture.install.push_command(guest("puppet"), PLUGIN, &config).run().failure();
        let status = fixture.plugin_status("Held", |status| status["phase"] == "Held");
        assert_eq!(status["shadow"]["deleted"], 3, "{status}");
        assert!(service.requests().iter().any(|it| it.target.ends_with(read)));
    }
    assert!(service.requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn a_swap_waits_out_an_outage_of_its_service() {
    let is_dead = Switch::default();
    let dead = is_dead.clone();
    let service =
        FakeService::start(move |_| if dead.is_on() { ServiceReply::LOST } else { ok(json!({})) });
    let (fixture, _host) = settled("outage", &service);
    is_dead.set(true);
    fixture.wait_service("Unreachable");
    fixture.install.edit(PLUGIN, &fixture.version(&READ.replace("code:", "second:"), json!({})));
    let status = fixture.plugin_status("Blocked", |status| status["phase"] == "Blocked");
    assert_eq!(status["reason"], "ServiceUnavailable");
    is_dead.set(false);
    fixture.wait_status("a", "second", 200);
}

#[test]
fn a_version_whose_sends_are_refused_is_rolled_back_and_one_that_meets_errors_is_not() {
    let service = FakeService::start(|request| match &*request.body {
        "wrong" => ServiceReply::json(422, json!({})),
        "unlucky" => ServiceReply::json(503, json!({})),
        _ => ok(json!({})),
    });
    let (fixture, _host) = settled("probation", &service);
    let sending = |body: &str, seconds: u32| {
        let send = format!(
            "- send: {{service: api, path: /things, mode: keyed, key: {body}, body: {body}}}"
        );
        let more =
            json!({"rollout": {"probationSeconds": seconds}, "settings": {"onFailure": null}});
        fixture.version(&format!("{READ}{send}"), more)
    };
    fixture.install.edit(PLUGIN, &sending("wrong", 600));
    let status = fixture.plugin_status("RolledBack", |status| status["phase"] == "RolledBack");
    assert!(text(&status["message"]).contains("service api answered 422"), "{status}");

    fixture.install.edit(PLUGIN, &sending("unlucky", 3));
    fixture.plugin_status("Active, with failures", |it| {
        it["phase"] == "Active" && it["counts"]["failing"] == 3
    });
}
