//! Registries that answer in ways that the real one of the end-to-end tests does not.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use windlass_cluster::{Cluster, Verb};
use windlass_model::{Digest, Key, Resource};
use windlass_source::Error;

use crate::rig::*;

const COMPONENT: &str = "code";
const PASSWORD: &str = "open-sesame";

pub struct Request {
    own_address: String,
    pub path: String,
    authorization: String,
    body: String,
}

/// The status and any headers after it, and the body.
type Reply = (String, String);

pub fn reply(status: &str, body: impl ToString) -> Reply {
    (status.to_owned(), body.to_string())
}

/// Serves until the process ends, and returns the address.
pub fn serve(answer: impl Fn(&Request) -> Reply + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let (head, body) = answer(&read_request(&mut BufReader::new(&socket)));
            let _ = write!(socket, "HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}");
        }
    });
    address
}

fn read_request(socket: &mut impl BufRead) -> Request {
    let head = Vec::from_iter(socket.lines().map(Result::unwrap).take_while(|it| !it.is_empty()));
    let header = |name| head.iter().find_map(|it| it.strip_prefix(name)).unwrap_or_default();
    let mut body = String::new();
    socket.take(header("content-length: ").parse().unwrap_or(0)).read_to_string(&mut body).unwrap();
    Request {
        own_address: header("host: ").to_owned(),
        path: head[0].split(' ').nth(1).unwrap().to_owned(),
        authorization: header("authorization: ").to_owned(),
        body,
    }
}

fn manifest() -> String {
    json!({"layers": [{"mediaType": "application/wasm", "digest": Digest::of(COMPONENT)}]})
        .to_string()
}

/// What a registry that asks for nothing answers.
fn content(request: &Request) -> Reply {
    reply("200 OK", if request.path.contains("/blobs/") { COMPONENT.into() } else { manifest() })
}

fn challenge(request: &Request) -> Reply {
    let realm = format!("http://{}/token", request.own_address);
    reply(&format!("401 No\r\nwww-authenticate: Bearer realm=\"{realm}\",service=\"a, b\""), "")
}

/// A registry that is open at `/v2/`, and challenges only on the repository.
fn behind_tokens(service: impl Fn(&Request) -> Reply + Send + 'static) -> String {
    serve(move |request| match request.path.as_str() {
        "/v2/" => reply("200 OK", "{}"),
        path if path.starts_with("/token") => service(request),
        _ if request.authorization == "Bearer granted" => content(request),
        _ => challenge(request),
    })
}

fn signed_in() -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("user:{PASSWORD}")))
}

fn for_the_password(request: &Request) -> Reply {
    let asked = "/token?service=a%2C+b&scope=repository%3Ateam%2Fp%3Apull";
    match request.authorization == signed_in() && request.path == asked {
        true => reply("200 OK", json!({"token": "granted"})),
        false => reply("401 No", &request.authorization),
    }
}

async fn pull(registry: &str) -> Result<String, Error> {
    pull_as(registry, json!({"username": "user", "password": PASSWORD})).await
}

async fn pull_as(registry: &str, entry: Value) -> Result<String, Error> {
    let rig = Rig::new().await;
    let file = BASE64_STANDARD.encode(json!({"auths": {registry: entry}}).to_string());
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pull"}, "data": {".dockerconfigjson": file}});
    let secrets = Resource::namespaced("v1", "Secret", "secrets");
    let key = Key::new(HOST, "pull");
    rig.cluster
        .write(windlass_cluster::Request::new(secrets, key, Verb::Create(secret)))
        .await
        .unwrap();
    let source = json!({"oci": format!("{registry}/team/p:1"), "sha256": Digest::of(COMPONENT), "pullSecret": "pull"});
    let data = json!({"plugin.yaml": json!({"source": source}).to_string()});
    let stored = rig.store.read(&json!({"metadata": {"name": PLUGIN}, "data": data})).await?;
    Ok(String::from_utf8_lossy(&stored.component).into_owned())
}

/// The message of a failure after which the host tries again.
async fn passing_failure(registry: &str) -> String {
    match pull(registry).await {
        Err(Error::Unavailable(message)) => message,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_challenge_is_answered_whether_it_is_on_the_repository_or_on_the_registry() {
    assert_eq!(pull(&behind_tokens(for_the_password)).await.unwrap(), COMPONENT);
    for (challenged, otherwise) in [("/v2/", "404 Not Found"), ("/v2/team/p/manifests/1", "200 OK")]
    {
        let registry = serve(move |request| match request.path == challenged {
            _ if request.authorization == signed_in() => content(request),
            true => reply("401 No\r\nwww-authenticate: Basic realm=\"r\"", ""),
            false => reply(otherwise, ""),
        });
        assert_eq!(pull(&registry).await.unwrap(), COMPONENT, "{challenged}");
    }
}

#[tokio::test]
async fn an_identity_token_is_traded_for_access() {
    let registry = behind_tokens(|request| {
        match request.body.contains("grant_type=refresh_token&refresh_token=a%2Bb") {
            true => reply("200 OK", json!({"access_token": "granted"})),
            false => reply("400 Bad Request", ""),
        }
    });
    assert_eq!(pull_as(&registry, json!({"identitytoken": "a+b"})).await.unwrap(), COMPONENT);
}

#[tokio::test]
async fn a_token_service_that_is_down_is_asked_again_and_not_blamed_on_the_credentials() {
    let calls = AtomicUsize::new(0);
    let recovers = behind_tokens(move |request| match calls.fetch_add(1, SeqCst) {
        0 => reply("503 Busy", ""),
        _ => for_the_password(request),
    });
    assert_eq!(pull(&recovers).await.unwrap(), COMPONENT);

    let down = passing_failure(&behind_tokens(|_| reply("503 Busy", ""))).await;
    assert!(down.contains("token service answered 503") && !down.contains("pullSecret"), "{down}");
    let refusing = behind_tokens(|request| reply("401 No", &request.authorization));
    let refused = passing_failure(&refusing).await;
    assert!(refused.contains("pullSecret") && !refused.contains(&signed_in()), "{refused}");
}

#[tokio::test]
async fn an_index_is_followed_to_its_wasm_manifest() {
    let entry = |architecture, manifest: &str| json!({"digest": Digest::of(manifest), "platform": {"architecture": architecture}});
    let index = json!({"manifests": [entry("amd64", "image"), entry("wasm", &manifest())]});
    let registry = serve(move |request| match request.path.ends_with("/manifests/1") {
        true => reply("200 OK", &index),
        false => content(request),
    });
    assert_eq!(pull(&registry).await.unwrap(), COMPONENT);
}

#[tokio::test]
async fn a_manifest_is_read_up_to_its_limit_and_no_further() {
    let padded_to = |size: usize| {
        serve(move |request| match request.path.contains("/manifests/") {
            true => reply("200 OK", manifest() + &" ".repeat(size - manifest().len())),
            false => content(request),
        })
    };
    assert_eq!(pull(&padded_to(4 << 20)).await.unwrap(), COMPONENT);
    assert!(passing_failure(&padded_to((4 << 20) + 1)).await.contains("limit of 4 MiB"));
}

#[tokio::test]
async fn storage_behind_a_redirect_gets_no_credentials_and_must_send_the_right_bytes() {
    let redirecting_to = |storage: String| {
        serve(move |request| match request.path.contains("/blobs/") {
            _ if request.authorization.is_empty() => reply("401 No\r\nwww-authenticate: Basic", ""),
            true => reply(&format!("307 There\r\nlocation: http://{storage}/blob"), ""),
            false => content(request),
        })
    };
    let echoing = serve(|request| reply("200 OK", format!("{COMPONENT}{}", request.authorization)));
    assert_eq!(pull(&redirecting_to(echoing)).await.unwrap(), COMPONENT);
    let wrong = redirecting_to(serve(|_| reply("200 OK", "other")));
    assert!(passing_failure(&wrong).await.contains("has the digest"));
}
