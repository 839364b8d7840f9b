use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use windlass_e2e::*;

use super::fixture::*;

const ONCE: &str = r#"
- outcome: {service: api, key: make}
- if: "${it.state}"
  equals: unsent
  then: [{send: {service: api, path: /things, key: make, mode: once, body: "${name}"}}]
  else: [{status: {state: "${it.state}"}}]
"#;

#[test]
fn no_once_is_sent_twice_through_lost_replies_and_kills() {
    let (fixture, arrived) = (Services::new("once"), AtomicUsize::new(0));
    let service = FakeService::start(move |_| match arrived.fetch_add(1, SeqCst) % 4 {
        0 => ServiceReply::LOST,
        1 => ServiceReply::json(500, json!({})),
        _ => ok(json!({})),
    });
    fixture.grant(&service, json!({"requestsPerSecond": 10}));
    let mut host = fixture.install.host().start();
    // It asks for the send in every call, so only the host stands in the way.
    fixture.run(r#"- send: {service: api, path: /things, key: make, mode: once, body: "${name}"}"#);
    let names = Vec::from_iter((0..60).map(|index| format!("p{index}")));
    names.iter().for_each(|name| _ = fixture.puppet(name, "{}"));
    let mut random = StdRng::seed_from_u64(17);
    for _ in 0..4 {
        let wanted = service.requests().len() + random.random_range(1..8);
        wait_until("further sends", || {
            service.requests().len() >= wanted || fixture.intents().len() == names.len()
        });
        host.kill();
        host = fixture.install.host().start();
    }
    wait_until("an intent for each", || fixture.intents().len() == names.len());
    host.restart();
    names.iter().for_each(|name| fixture.wait_status(name, "reason", "OutcomeUnknown"));

    let mut times = BTreeMap::<String, usize>::new();
    service.requests().into_iter().for_each(|it| *times.entry(it.body).or_default() += 1);
    assert!(times.values().all(|times| *times == 1), "{times:?}");
    assert!(times.len() >= names.len() / 3, "{times:?}");
}

#[test]
fn an_intent_goes_with_its_primary_even_while_the_host_is_down() {
    let (fixture, service) = (Services::new("intent"), FakeService::start(|_| ok(json!({}))));
    fixture.grant(&service, json!({}));
    let mut host = fixture.install.host().start();
    fixture.run(ONCE);
    for name in ["a", "b", "c"] {
        fixture.puppet(name, "{}");
        fixture.wait_status(name, "state", "answered");
    }
    fixture.puppets().delete("a");
    wait_until("two intents", || fixture.intents().len() == 2);
    host.kill();
    fixture.puppets().delete("b");
    let _host = fixture.install.host().start();
    wait_until("one intent", || fixture.intents().len() == 1);
    fixture.wait_status("c", "state", "unknown");

    fixture.puppet("a", "{}");
    fixture.wait_status("a", "state", "answered");
    assert_eq!(Vec::from_iter(service.requests().iter().map(|it| &*it.body)), ["a", "b", "c", "a"]);
}

#[test]
fn a_once_that_never_left_is_sent_when_the_service_can_be_reached() {
    let (fixture, service) = (Services::new("unsent"), FakeService::start(|_| ok(json!({}))));
    // The service speaks no TLS, so the handshake fails.
    fixture.grant(&service, json!({"url": service.url.replace("http:", "https:")}));
    let _host = fixture.install.host().start();
    fixture.run(ONCE);
    fixture.puppet("a", "{}");
    fixture.wait_status("a", "reason", "Unreachable");
    fixture.grant(&service, json!({}));
    fixture.wait_status("a", "state", "answered");
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn a_keyed_send_keeps_its_key_through_a_restart_and_ends_with_a_final_reply() {
    let (fixture, works) = (Services::new("keyed"), Switch::default());
    let is_up = works.clone();
    let service =
        FakeService::start(move |_| if is_up.is_on() { ok(json!({})) } else { ServiceReply::LOST });
    fixture.grant(&service, json!({}));
    let mut host = fixture.install.host().start();
    fixture.run("- send: {service: api, path: /things, mode: keyed, body: \"${name}\"}\n- status: {done: true}");
    for name in ["a", "b"] {
        fixture.puppet(name, "{}");
        wait_until("its send", || service.requests().iter().any(|it| it.body == name));
    }
    assert!(fixture.puppets().get("a")["status"]["done"].is_null());
    host.kill();
    works.set(true);
    let host = fixture.install.host().start();
    ["a", "b"].iter().for_each(|name| fixture.wait_status(name, "done", true));
    wait_for_passes(&host, 0);

    let sent = service.requests();
    let keys = BTreeSet::from_iter(sent.iter().map(|it| it.header("idempotency-key")));
    assert!(keys.len() == 2 && sent.len() >= 4, "{sent:?}");
    fixture.puppets().patch("a", json!({"spec": {"touched": true}}));
    fixture.puppets().patch_status("a", json!({"done": false}));
    fixture.wait_status("a", "done", true);
    assert_eq!(service.requests().len(), sent.len());
}

#[test]
fn a_refused_send_keeps_the_finalizer_and_shows_neither_reply_nor_credential() {
    let (fixture, works) = (Services::new("refused"), Switch::default());
    let is_up = works.clone();
    let service = FakeService::start(move |request| {
        let body = json!({"echo": request.header("x-api-key"), "private": "the-private-reply"});
        match &*request.method {
            "GET" => ok(body),
            _ => ServiceReply::json(if is_up.is_on() { 404 } else { 422 }, body),
        }
    });
    fixture.grant(&service, json!({}));
    let host = fixture.install.host().start();
    let script = r#"
- read: {service: api, path: /things/a}
- log: "${it.body}"
- if: "${terminating}"
  then: [{send: {service: api, method: DELETE, path: /things/a}}, {finalizer: false}]
  else:
  - finalizer: true
  - event: {reason: Seen, note: "${it.json.private}"}
  - status: {echo: "${it.json.echo}"}
"#;
    let finalizer = json!({"settings": {"manifest": {"finalizer": "example.com/things"}}});
    fixture.install.push(guest("puppet"), PLUGIN, &fixture.version(script, finalizer));
    fixture.puppet("a", "{}");
    fixture.wait_status("a", "echo", "(secret)");
    fixture.kubectl(&["delete", "puppet/a", "--wait=false"]);
    let listed = fixture.listed("a");
    assert_eq!(listed["reason"], "ServiceRefused");
    assert!(text(&listed["message"]).starts_with("send DELETE api/it: service api answered 422"));
    assert!(fixture.puppets().try_get("a").is_some());
    let shown = fixture.shown(&host);
    assert!(
        shown.contains("Seen") && !shown.contains(TOKEN) && !shown.contains("the-private-reply")
    );

    works.set(true);
    fixture.puppets().wait_gone("a");
}

#[test]
fn a_pause_drops_the_sends_that_still_wait_for_their_turn() {
    let (fixture, service) = (Services::new("pause"), FakeService::start(|_| ok(json!({}))));
    fixture.grant(&service, json!({"requestsPerSecond": 0.01}));
    let host = fixture.install.host().start();
    let script = "- send: {service: api, path: /things, mode: keyed}";
    fixture.run(script);
    (0..5).for_each(|index| _ = fixture.puppet(&format!("p{index}"), "{}"));
    wait_until("four sends to wait", || waiting(&host) == 4.0 && service.requests().len() == 1);
    fixture.install.edit(PLUGIN, &fixture.version(script, json!({"paused": true})));
    wait_until("none to wait", || waiting(&host) == 0.0);
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn a_primary_that_is_made_again_sees_no_answer_from_before_its_deletion() {
    let (fixture, exists) = (Services::new("again"), Switch::default());
    let service = FakeService::start(move |request| {
        if request.method != "GET" {
            exists.set(request.method == "PUT");
        }
        ServiceReply::json(if exists.is_on() { 200 } else { 404 }, json!({}))
    });
    fixture.grant(&service, json!({}));
    let host = fixture.install.host().start();
    let script = r#"
- read: {service: api, path: /things/a, maxAge: 1000000000}
- if: "${terminating}"
  then: [{send: {service: api, method: DELETE, path: /things/a}}, {finalizer: false}]
  else:
  - finalizer: true
  - if: "${it.status}"
    equals: 404
    then: [{send: {service: api, method: PUT, path: /things/a}}]
    else: [{status: {done: true}}]
"#;
    let finalizer = json!({"settings": {"manifest": {"finalizer": "example.com/things"}}});
    fixture.install.push(guest("puppet"), PLUGIN, &fixture.version(script, finalizer));
    for times in 1..=2 {
        fixture.puppet("a", "{}");
        fixture.wait_status("a", "done", true);
        assert_eq!(service.requests_of("PUT").len(), times);
        fixture.kubectl(&["delete", "puppet/a"]);
        wait_for_passes(&host, 0);
    }
}
