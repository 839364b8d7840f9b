//! Recordings, and scenarios made from them, of a plugin that uses outside services.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_harness::recording::{Outcome, Recording};
use windlass_harness::{Faults, scenario_of};
use windlass_model::service::{
    Answer, Cause, Mode, NoReply, Outside, Policy, Reply, Request, SendOutcome, SendStep, Verdict,
};
use windlass_model::{
    Call, Decision, Digest, Guest, GuestError, Key, Kind, Moment, Object, ObjectRef, Program,
    Setup, Step, WriteFailure, decide_with,
};
use windlass_reconcile::Snapshot;

use super::{PASSWORD, masked, passing, steps, stored};

/// Format 4 as it was first written. Never edit it.
const FROZEN: &str = include_str!("format-4.json");
/// What only replies, the Secret and copies of those hold.
const PRIVATE: [&str; 7] =
    ["id-of-ours", "id-of-theirs", "tag-1234", "first-key", "hunter2", "p%40ss", PASSWORD];

/// Finds its user in a list, reads that by its id, and sets its password if it is `stale`. It makes a
/// key once. The setting `also` is a further path to read.
struct Accountant;

fn read(call: &mut Call, request: Request) -> Result<Value, GuestError> {
    match call.read_services(vec![request], 0)?.remove(0) {
        Ok(reply) => Ok(serde_json::from_slice(&reply.body).unwrap_or_default()),
        Err(no_reply) => Err(GuestError::Retry(no_reply.cause.to_string())),
    }
}

impl Guest for Accountant {
    fn describe(&self, _: &mut Call) -> Result<String, GuestError> {
        let manifest = json!({
            "name": "accountant", "version": "1", "accessReviews": true,
            "primary": {"apiVersion": "acme.io/v1", "kind": "App", "plural": "apps", "access": ["status"]},
            "uses": [{"apiVersion": "v1", "kind": "Secret", "plural": "secrets", "access": ["read"]}],
            "services": {"db": {"access": ["read", "send"]}},
        });
        Ok(manifest.to_string())
    }

    fn reconcile(&self, call: &mut Call) -> Result<(), GuestError> {
        let settings: Value = serde_json::from_str(call.settings()).unwrap();
        if let Some(path) = settings["also"].as_str() {
            read(call, Request::new("db", "GET", path))?;
        }
        let source = ObjectRef::new(Kind::new("v1", "Secret"), Key::new("shop", "source"));
        let password = call.get(&source)?.unwrap().value()["data"]["password"].take();
        let query = vec![("$top".into(), "2".into())];
        let users = read(call, Request { query, ..Request::new("db", "GET", "/users") })?;
        let ours = users.as_array().unwrap().iter().find(|it| it["name"] == "storefront").unwrap();
        let path = format!("/users/{}", ours["id"].as_str().unwrap());
        if read(call, Request::new("db", "GET", &path))?["state"] == "stale" {
            let body = json!({"password": password, "dice": call.seed()[0]}).to_string().into();
            let request = Request { body, ..Request::new("db", "PUT", &path) };
            call.send(SendStep::new("password", Mode::Idempotent, request))?;
        }
        let key = match call.send_outcome("db", "key")? {
            SendOutcome::Answered(reply) => String::from_utf8_lossy(&reply.body).into_owned(),
            other => format!("{other:?}"),
        };
        let spec =
            json!({"user": "ann", "resourceAttributes": {"verb": "get", "resource": "pods"}});
        let may = call.review_access(&[spec.to_string()], 0)?.remove(0).unwrap().allowed;
        let status = json!({"id": ours["id"], "key": key, "may": may});
        Ok(call.record(Step::SetStatus(status.to_string()))?)
    }

    fn report_failure(&self, _: &mut Call, _: &[WriteFailure]) -> Result<(), GuestError> {
        Ok(())
    }
}

#[derive(Clone)]
struct Database {
    public: bool,
    state: &'static str,
    key: SendOutcome,
    /// The answer to `/other`.
    other: Answer,
}

fn reply(content_type: &str, body: impl Into<Vec<u8>>) -> Arc<Reply> {
    let headers = [("content-type", content_type), ("etag", "tag-1234")];
    let headers = headers.map(|(name, value)| (name.into(), value.into())).into();
    Arc::new(Reply { status: 200, headers, body: body.into() })
}

impl Default for Database {
    fn default() -> Self {
        let key = SendOutcome::Answered(reply("text/plain", "first-key"));
        let other = Err(NoReply::lost(Cause::Timeout, "no reply came"));
        Self { public: false, state: "stale", key, other }
    }
}

impl Outside for Database {
    fn policy(&self, _: &str) -> Option<Arc<Policy>> {
        // One rule names a part of a value that masking replaces.
        let allow = ["GET /**", "PUT /users/id-*"].map(|rule| rule.parse().unwrap()).into();
        Some(Arc::new(Policy { allow, public: self.public, ..Policy::default() }))
    }

    fn answer(&self, request: &Request, _: u64) -> Option<Answer> {
        let body = match request.path.as_str() {
            "/" => {
                return Some(Ok(Arc::new(Verdict { allowed: true, reason: "".into() }.to_reply())));
            }
            "/users" => json!([
                {"id": "id-of-theirs", "name": "someone-else"},
                {"id": "id-of-ours", "name": "storefront", "self": "/users/id-of-ours"},
            ]),
            "/users/id-of-ours" => json!({"state": self.state, "password": "hunter2-hunter2"}),
            _ => return Some(self.other.clone()),
        };
        Some(Ok(reply("application/json", body.to_string())))
    }

    fn outcome(&self, _: Option<&Object>, _: &str, _: &str) -> Option<SendOutcome> {
        Some(self.key.clone())
    }
}

fn program(setup: Setup, also: Option<&str>) -> Arc<Program> {
    let mut settings = setup.settings.clone();
    settings.extend(also.map(|path| ("also".into(), path.into())));
    Program::describe(Arc::new(Accountant), Setup { settings, ..setup }).unwrap()
}

fn decide(database: Database, also: Option<&str>) -> Decision {
    let program = program(Setup::default(), also);
    let metadata = json!({"namespace": "shop", "name": "storefront", "uid": "u1"});
    let objects = [
        json!({"apiVersion": "acme.io/v1", "kind": "App", "metadata": metadata, "status": {"id": "id-of-ours"}}),
        // The second is "p@ss word".
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": Key::new("shop", "source"), "data": {"password": PASSWORD, "odd": "cEBzcyB3b3Jk"}}),
    ];
    let view = Snapshot::of_objects(&program, stored(&objects), &[]);
    let moment = Moment { now: 1_800_000_000_000, seed: [7; 32] };
    decide_with(&program, view, Arc::new(database), &Key::new("shop", "storefront").into(), moment)
        .unwrap()
}

fn replayed(text: &str) -> (Recording, Decision) {
    let recording = Recording::parse("recording.json", text.as_bytes()).unwrap();
    let decision = recording.replay(&program(recording.setup(), None)).unwrap();
    (recording, decision)
}

const STEPS: [&str; 2] = ["send PUT db/password", "status App shop/storefront"];

#[test]
fn a_replay_has_the_very_answers_and_sends_of_the_live_decision() {
    for body in [&b"\xff\x00 no text"[..], "\u{7f}\u{85}\u{2028}\u{feff}\r\n\0".as_bytes(), b""] {
        let other = Ok(reply("application/octet-stream", body));
        let live = decide(Database { other, ..Database::default() }, Some("/other"));
        let (recording, replay) = replayed(&Recording::of(&live, Digest::of("c")).to_json());
        let answers =
            |it: &Decision| Vec::from_iter(it.consulted.reads.values().map(|it| it.answer.clone()));
        assert_eq!(answers(&replay), answers(&live));
        assert_eq!(steps(&replay), STEPS);
        assert_eq!(replay.writes()[0].after(), live.writes()[0].after());
        assert_eq!(Outcome::of(&replay), recording.outcome);
        assert_eq!(recording.unrecorded_requests(&replay), [""; 0]);
    }
}

#[test]
fn a_failed_read_fails_in_the_same_way_when_it_is_replayed() {
    let (recording, replay) = replayed(&masked(&decide(Database::default(), Some("/other"))));
    assert_eq!(recording.outcome.error.as_deref(), Some("Timeout"));
    assert_eq!(Outcome::of(&replay), recording.outcome);
}

#[test]
fn masking_leaves_no_value_of_a_reply_and_the_plugin_still_follows_ids_to_the_same_steps() {
    let text = masked(&decide(Database::default(), None));
    for private in PRIVATE {
        assert!(!text.contains(private), "{private} is in {text}");
    }
    let (recording, replay) = replayed(&text);
    assert_eq!(steps(&replay), STEPS);
    assert_eq!(Outcome::of(&replay), recording.outcome);
    let id = recording.objects[0]["status"]["id"].as_str().unwrap();
    assert_eq!(replay.writes()[0].after().unwrap()["path"], format!("/users/{id}"));
}

#[test]
fn a_reply_of_any_format_keeps_its_structure_and_loses_its_values() {
    let form = "application/x-www-form-urlencoded";
    for (content_type, body, expected) in [
        (
            "",
            &br#"{"z": "a \"quoted\" one", "a": [1e400, true, "ok"]}"#[..],
            r#"{"z": "masked-0001", "a": [1e400, true, "ok"]}"#,
        ),
        (
            "",
            br#"<a xmlns="urn:kept:here" k='private'> private </a>"#,
            r#"<a xmlns="urn:kept:here" k='masked-0001'> masked-0001 </a>"#,
        ),
        (
            "",
            b"<a><![CDATA[<private>]]><!-- comment -->one &amp; all<b",
            "<a><![CDATA[masked-0001]]><!-- masked-0002 -->masked-0003<b",
        ),
        (form, b"token=pri+vate&n=1&private", "token=masked-0001&n=1&masked-0002"),
        ("", b"cHJpdmF0ZQ==\n", "masked-0001\n"),
        ("", b"123456", "masked-0001"),
        ("", b"\xff private", "masked-0001"),
    ] {
        let other = Ok(reply(content_type, body));
        let (_, replay) =
            replayed(&masked(&decide(Database { other, ..Database::default() }, Some("/other"))));
        let answer = replay.consulted.answer(&Request::new("db", "GET", "/other"), 0);
        assert_eq!(String::from_utf8_lossy(&answer.unwrap().unwrap().body), expected);
    }
}

#[test]
fn a_public_reply_loses_only_secret_data_and_so_does_a_request() {
    let other = Ok(reply("text/plain", ""));
    let live = decide(
        Database { public: true, other, ..Database::default() },
        Some("/login/p%40ss%20word"),
    );
    let text = masked(&live);
    assert!(text.contains("id-of-theirs") && text.contains("/login/(secret)"), "{text}");
    assert!(PRIVATE[4..].iter().all(|private| !text.contains(private)), "{text}");
    assert_eq!(steps(&replayed(&text).1), STEPS);
}

#[test]
fn the_frozen_sample_of_format_4_still_replays_to_its_outcome() {
    let (recording, replay) = replayed(FROZEN);
    assert_eq!(Outcome::of(&replay), recording.outcome);
    assert_eq!(steps(&replay), STEPS);
    assert!(recording.to_json().contains("\"windlassRecording\": 4"));
}

#[test]
fn a_send_that_goes_is_a_difference() {
    let (recording, replay) = replayed(&FROZEN.replace("stale", "fresh"));
    assert_eq!(recording.outcome.differences(&Outcome::of(&replay)), ["- send PUT db/password"]);
}

#[test]
fn a_send_about_another_masked_item_is_a_difference() {
    let (mut recording, replay) = replayed(FROZEN);
    recording.outcome.writes[0].object.as_mut().unwrap()["path"] = "/users/masked-0001".into();
    assert_eq!(
        recording.outcome.differences(&Outcome::of(&replay)),
        [r#"~ send PUT db/password: path: "/users/masked-0001" -> "/users/masked-0003""#]
    );
}

#[test]
fn a_version_that_asks_for_more_than_was_recorded_fails_and_is_told_what() {
    let (recording, _) = replayed(FROZEN);
    let replay = recording.replay(&program(recording.setup(), Some("/roles"))).unwrap();
    assert!(replay.outcome.as_ref().is_err_and(GuestError::is_unavailable));
    assert_eq!(
        recording.unrecorded_requests(&replay),
        ["the recorded version never asked `GET db /roles`, which has no answer"]
    );
}

#[test]
fn a_service_that_is_wrong_is_refused_with_its_place() {
    for (from, to, expected) in [
        ("\"GET /**\"", "\"FETCH /**\"", "services.db.policy.allow[0]"),
        ("\"status\": 200", "\"status\": 70000", "status"),
        ("\"body\": \"masked-0006\"", "\"body\": {}", "give a body as one string"),
        ("\"answered\"", "\"replied\"", "services.db.outcomes.key"),
    ] {
        let text = FROZEN.replace(from, to);
        let error = Recording::parse("recording.json", text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

/// The scenario that the decision's masked recording gives, which must pass.
fn transcript(database: Database, faults: Faults) -> Value {
    let yaml = scenario_of(&replayed(&masked(&decide(database, None))).1, "recorded").unwrap();
    assert!(PRIVATE.iter().all(|private| !yaml.contains(private)), "{yaml}");
    passing(&yaml, Accountant, faults)
}

#[test]
fn a_scenario_made_from_a_recording_has_its_answers_and_what_was_sent_once() {
    let database = Database { state: "fresh", key: SendOutcome::Unknown, ..Database::default() };
    let expect = transcript(database, Faults::None)["steps"][0]["expect"].take();
    assert_eq!(expect["writes"], json!(["status App/storefront"]));
    assert_eq!(
        expect["objects"]["App/storefront"]["status"],
        json!({"key": "Unknown", "may": true})
    );
}

#[test]
fn a_scenario_made_from_a_plan_with_a_send_expects_that_send_less_what_is_random() {
    let database = Database { key: SendOutcome::Unsent, ..Database::default() };
    let expect = transcript(database, Faults::All)["steps"][0]["expect"].take();
    assert_eq!(expect["writes"], json!(["send PUT db/password", "status App/storefront"]));
    assert_eq!(
        expect["sends"][0]["body"],
        json!({"password": "KHNlY3JldCk=", "dice": {"$any": true}})
    );
}
