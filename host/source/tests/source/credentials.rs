//! Docker's credential files, read as Docker and the kubelet read them.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use windlass_source::oci::Credentials;

fn of_file(file: &str, reference: &str) -> Option<Credentials> {
    let data = json!({".dockerconfigjson": BASE64_STANDARD.encode(file)});
    Credentials::of_secret(&json!({"metadata": {"name": "pull"}, "data": data}), reference).ok()
}

fn of_auths(auths: &Value, reference: &str) -> Option<Credentials> {
    of_file(&json!({"auths": auths}).to_string(), reference)
}

#[test]
fn a_pull_secret_gives_only_the_closest_entry_for_the_references_own_registry() {
    let auths = json!({"auths": {
        "https://index.docker.io/v1/": {"auth": BASE64_STANDARD.encode("hub:a:b")},
        "r.example": {"username": "all", "password": "p"},
        "r.example/team": {"username": "team", "password": "p"},
    }});
    let secret = json!({"metadata": {"name": "pull"}, "data": {".dockerconfigjson": BASE64_STANDARD.encode(auths.to_string())}});
    let of = |reference| Credentials::of_secret(&secret, reference);
    assert_eq!(of("someone/a:1").unwrap(), Credentials::basic("hub", "a:b"));
    assert_eq!(of("r.example/team/a:1").unwrap(), Credentials::basic("team", "p"));
    assert_eq!(of("r.example/teammate/a:1").unwrap(), Credentials::basic("all", "p"));
    assert!(
        of("r.example.other.example/a:1")
            .unwrap_err()
            .to_string()
            .contains("no credentials for r.example.other.example")
    );
}

#[test]
fn a_wildcard_stands_for_one_part_of_a_host_and_loses_to_a_name() {
    let servers =
        ["*.r.example", "eu.r.example", "app*.*.example/team", "https://*.r.example:5000/v2/"];
    let auths = Value::from_iter(servers.map(|it| (it, json!({"username": it, "password": "p"}))));
    for (reference, server) in [
        ("us.r.example/a:1", Some(servers[0])),
        ("eu.r.example/a:1", Some(servers[1])),
        ("apps.q.example/team/a:1", Some(servers[2])),
        ("us.r.example:5000/a:1", Some(servers[3])),
        ("r.example/a:1", None),
        ("a.us.r.example/a:1", None),
        ("us.r.example.other.example/a:1", None),
        ("us.r.example:5001/a:1", None),
        ("apps.q.example/other/a:1", None),
    ] {
        let expected = server.map(|user| Credentials::basic(user, "p"));
        assert_eq!(of_auths(&auths, reference), expected, "{reference}");
    }
}

#[test]
fn each_form_of_an_entry_gives_its_user_and_password() {
    let auth = BASE64_STANDARD.encode("user:pw");
    for entry in [
        json!({"username": "", "password": "", "auth": auth}),
        json!({"username": "old", "password": "old", "auth": auth}),
        json!({"username": "user", "password": "pw", "auth": ""}),
        json!({"Username": "user", "Password": "pw"}),
        json!({"auth": auth.trim_end_matches('=')}),
        json!({"auth": BASE64_STANDARD.encode("user:pw\n"), "identitytoken": ""}),
    ] {
        let found =
            of_auths(&json!({"r.example": entry, "r.example/team": {}}), "r.example/team/a:1");
        assert_eq!(found, Some(Credentials::basic("user", "pw")), "{entry}");
    }
}

#[test]
fn a_file_may_have_a_byte_order_mark_and_a_server_twice() {
    let entry = |user| format!(r#""r.example": {{"username": "{user}", "password": "p"}}"#);
    let file = format!("\u{feff}{{\"auths\": {{{},\r\n{}}}}}", entry("old"), entry("new"));
    assert_eq!(of_file(&file, "r.example/a:1"), Some(Credentials::basic("new", "p")));
}
