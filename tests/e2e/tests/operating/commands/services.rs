//! The commands on a plugin that uses an outside service.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};

use windlass_e2e::{
    FakeService, Output, Run, ServiceReply, Value, cluster, guest, json, parse_yaml, windlass,
};

use super::fixture::{Fixture, RBAC, also_using, file, offline};

const TOKEN: &str = "the-credential-1234";
const REPLIED: &str = "a-private-id-5678";
const PASSWORD: &str = "hunter2 hunter2";

/// Settings that read a user, and run `then` if that worked.
fn user_keeper(then: Value) -> Value {
    let script = json!([
        {"read": {"service": "api", "path": "/users/${name}", "query": {"full": "yes"}}, "as": "user"},
        {"log": "found ${user.body}"},
        {"if": "${user.status}", "equals": 200, "then": then},
    ]);
    json!({"manifest": {"services": {"api": {"access": ["read", "send"]}}}, "script": script})
}

fn grants(url: &str) -> PathBuf {
    let auth = json!({"header": "X-API-Key", "secret": "api-key"});
    let allow = ["GET /users/*", "PUT /users/*", "DELETE /users/*", "POST /keys"];
    file(
        "grants.yaml",
        json!({"services": {"api": {"url": url, "allow": allow, "auth": auth}}}).to_string(),
    )
}

/// It answers with the status in the cell, and echoes its credential.
fn service() -> (FakeService, Arc<AtomicU16>) {
    let status = Arc::new(AtomicU16::new(200));
    let given = status.clone();
    let service = FakeService::start(move |request| {
        match (request.header("x-api-key"), given.load(SeqCst)) {
            (_, 0) => ServiceReply::LOST,
            (TOKEN, status) => ServiceReply::json(status, json!({"id": REPLIED, "echo": TOKEN})),
            _ => ServiceReply::json(401, json!({})),
        }
    });
    (service, status)
}

fn add_secret(namespace: &str, name: &str, token: &str) {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"token": token}});
    cluster().apply_value(namespace, &secret);
}

#[track_caller]
fn clean(output: Output) -> Output {
    for private in [TOKEN, REPLIED, "hunter2", "aHVudGVyMi"] {
        assert!(!output.stdout.contains(private) && !output.stderr.contains(private), "{output}");
    }
    output
}

#[test]
fn inspect_and_pack_show_what_is_asked_and_what_the_grants_lack_or_expose() {
    let mut settings = user_keeper(json!([]));
    settings["manifest"]["accessReviews"] = true.into();
    let inspected = offline("inspect", &settings).run().success().says("service api: read, send");
    inspected.says("create subjectaccessreviews").says("can find out what any user may do");

    let to_add = "services: {api: {url: https://HOST";
    let packed =
        offline("pack", &settings).run().success().says("uses access reviews").says(to_add);
    let is_role =
        |it: &Value| it["kind"] == "ClusterRole" && it.to_string().contains("subjectaccessreviews");
    assert!(parse_yaml(&packed.stdout).iter().any(is_role));
    for verb in ["inspect", "pack"] {
        let with = |grants| offline(verb, &settings).arg("--grants").arg(grants).run().success();
        with(file("grants.yaml", "{}")).says(to_add);
        with(grants("http://api.example")).says("goes to api.example over plain http");
        let sound = with(grants("https://api.example")).stderr;
        assert!(!sound.contains("plain http") && !sound.contains(to_add), "{sound}");
    }
}

#[test]
fn why_diff_and_record_make_reads_and_no_sends_and_show_nothing_private() {
    let (fixture, (service, status)) = (Fixture::new("asking"), service());
    let (install, team) = (&fixture.install, &fixture.team);
    let _host = install.host().start();
    let settings = |method: &str| {
        let body = json!({"id": "${user.json.id}", "password": "${login.data.token}"});
        let send = json!({"service": "api", "method": method, "path": "/users/${user.json.id}", "query": {"p": "${spec.copy}"}, "body": body, "key": "user", "mode": "keyed"});
        let then = json!([
            {"get": "ConfigMap/${user.json.id}"},
            {"send": send},
            {"event": {"reason": "Found", "note": "it is ${user.json.id}"}},
        ]);
        let mut settings = also_using(user_keeper(then), "Secret", &["read"]);
        let login = json!({"get": "Secret/login", "as": "login"});
        settings["script"].as_array_mut().unwrap().insert(0, login);
        settings
    };
    // Paused, so that every request is a command's.
    let on = |verb, method| {
        let mut config = fixture.config(settings(method));
        config["paused"] = true.into();
        fixture.command(verb, "users", &config)
    };
    on("push", "PUT").run().failure().says("services: {api: {url: https://HOST");
    let pushed = on("push", "PUT").arg("--grants").arg(grants(&service.url)).run().success();
    pushed.says(&format!("Secret {}/api-key does not exist", install.namespace));
    add_secret(team, "login", PASSWORD);
    fixture.add_puppet("a", json!({"copy": PASSWORD}));
    let why =
        |flags: &[&str]| clean(fixture.ask(&[&["why", "Puppet/a"], flags].concat())).success();
    why(&[]).says("This machine cannot sign in to service api").says("api-key does not exist");
    add_secret(&install.namespace, "api-key", TOKEN);

    let text = why(&[]).says("read: GET api /users/a?full=yes: 200").says("> send PUT api/user");
    text.says("mode: keyed").says("path: /users/(secret)").says("in the host's memory only");
    let decision = why(&["-o", "json"]).json()[0]["decision"].take();
    let read = json!({"service": "api", "method": "GET", "path": "/users/a", "query": {"full": "yes"}, "status": 200});
    assert_eq!(decision["serviceReads"], json!([read]));
    assert_eq!(decision["sendOutcomes"][0]["state"], "unsent");
    let send = json!({
        "service": "api", "method": "PUT", "path": "/users/(secret)", "query": {"p": "(secret)"},
        "body": {"id": "(secret)", "password": "(secret)"}, "key": "user", "mode": "keyed",
    });
    assert_eq!(decision["writes"][0]["object"], send);

    clean(on("diff", "PUT").run()).success().says("Service api had 1 read: 200 (1).");
    let diff = clean(on("diff", "DELETE").run()).says("1 of them to delete");
    assert_eq!(diff.says(&format!("> send DELETE api/user for Puppet {team}/a")).code, Some(1));

    let recorded = clean(fixture.ask(&["record", "Puppet/a"])).success();
    assert!(
        !recorded.stdout.contains(&service.url) && !recorded.stderr.contains("decides otherwise")
    );
    let whole = fixture.ask(&["record", "Puppet/a", "--include-secrets"]).success().says(REPLIED);
    assert!(!whole.stdout.contains(TOKEN));
    let scenario = clean(fixture.ask(&["record", "Puppet/a", "--as-scenario"])).success();

    // Neither version does anything without an answer.
    for (broken, cause) in
        [(0, "cannot be reached from this machine"), (500, "answers this machine with 500")]
    {
        status.store(broken, SeqCst);
        why(&[]).says(cause).says("no changes, but a read has failed");
        clean(fixture.ask(&["record", "Puppet/a"])).success().says(cause);
        assert_eq!(clean(on("diff", "DELETE").run()).says(cause).says("no verdict").code, Some(2));
        let forecast = clean(on("diff", "DELETE").args(["-o", "json"]).run()).json();
        assert_eq!(
            [&forecast["verdict"], &forecast["unanswered"]["primaries"]],
            [&json!("Unknown"), &json!(1)]
        );
    }
    let (nearby, _) = self::service();
    why(&["--grants", grants(&nearby.url).to_str().unwrap()]).says("> send PUT api/user");

    let asked = service.requests().len();
    for recording in [recorded, whole] {
        let recording = file("recording.json", recording.stdout);
        let replay = windlass().arg("replay").arg(recording).arg(guest("puppet")).run();
        clean(replay).success().says("> send PUT api/user").says("identical");
    }
    let scenario = file("scenario.yaml", scenario.says("send PUT api/user").stdout);
    windlass().arg("test").arg(scenario).arg("--plugin").arg(guest("puppet")).run().success();
    assert_eq!(service.requests().len(), asked);
    assert!([service.requests(), nearby.requests()].concat().iter().all(|it| it.method == "GET"));
}

#[test]
fn someone_who_may_not_read_the_credential_or_review_access_is_told_so() {
    let (fixture, (service, _)) = (Fixture::new("barred"), service());
    let host = &fixture.install.namespace;
    let mut settings = user_keeper(json!([]));
    let review = json!({"review": {"user": "ann", "resourceAttributes": {"verb": "get", "resource": "pods"}}});
    settings["script"].as_array_mut().unwrap().push(review);
    let on = |verb, reviews: bool| {
        let mut settings = settings.clone();
        settings["manifest"]["accessReviews"] = reviews.into();
        fixture.command(verb, "users", &fixture.config(settings))
    };
    let _host = fixture.install.host().start();
    add_secret(host, "api-key", TOKEN);
    on("push", false).arg("--grants").arg(grants(&service.url)).run().success();
    on("diff", true).run().failure().says("+ grant create subjectaccessreviews");
    on("push", true).arg("--code-only").run().failure().says("subjectaccessreviews");
    on("push", true).run().success().says("granted create subjectaccessreviews");
    fixture.add_puppet("a", json!({}));
    fixture.ask(&["why", "Puppet/a"]).success().says("\"user\":\"ann\"}: denied");

    let rules = json!([
        {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["users"], "verbs": ["get"]},
        {"apiGroups": ["", "windlass.dev"], "resources": ["configmaps", "pluginstatuses"], "verbs": ["get", "list"]},
    ]);
    let kubeconfig = fixture.tenant("reader", rules);
    let mut binding =
        cluster().objects(RBAC, "rolebindings", &fixture.team).get(&fixture.role_name("users"));
    binding["metadata"] = json!({"name": "reader"});
    binding["subjects"][0]["name"] = "reader".into();
    cluster().apply_value(&fixture.team, &binding);
    let why = fixture.ask(&["why", "Puppet/a", "--kubeconfig", kubeconfig.to_str().unwrap()]);
    let why = clean(why).success().says(&format!("you may not get Secret {host}/api-key"));
    why.says("Access reviews need your right to create subjectaccessreviews");
}

#[test]
fn status_names_a_service_in_trouble_and_remove_says_what_was_sent_once_stays() {
    let (fixture, (service, _)) = (Fixture::new("spent"), service());
    let install = &fixture.install;
    let _host = install.host().start();
    let once = json!({"send": {"service": "api", "path": "/keys", "key": "first", "mode": "once"}});
    let mut settings = user_keeper(json!([once, {"status": {"colour": "red"}}]));
    settings["script"][0]["read"]["maxAge"] = 1000.into();
    let mut push = fixture.command("push", "users", &fixture.config(settings));
    push.arg("--grants").arg(grants(&service.url)).run().success().says("api: Idle");
    fixture.add_puppet("a", json!({}));
    let wait = |state| {
        install.statuses().wait("users", state, |it| it["status"]["services"][0]["state"] == state)
    };
    wait("Refused");
    install.windlass(["status"]).success().says("SERVICES").says("0/1").says("api: Refused since");
    fixture.ask(&["why", "Puppet/a"]).success().says("Service api is Refused for the host");

    add_secret(&install.namespace, "api-key", TOKEN);
    fixture.wait_colour("a", "red");
    wait("Ready");
    clean(install.windlass(["status", "users"])).success().says("api: Ready since");
    let why = clean(fixture.ask(&["why", "Puppet/a"])).success();
    why.says("read: outcome of api/first: unknown")
        .says("! send POST api/first: it may have been sent");

    let removed = install.windlass(["remove", "users", "-o", "json"]).success();
    assert_eq!(
        removed.says("delete configmap -l windlass.dev/sent-by=users").json()["sentOnce"],
        1
    );
    assert_eq!(service.requests_of("POST").len(), 1);
}

#[test]
fn plan_takes_the_answers_from_a_file_and_names_those_that_are_missing() {
    let puppet =
        file("a.yaml", "{apiVersion: test.windlass.dev/v1, kind: Puppet, metadata: {name: a}}");
    let review = json!({"user": "ann", "nonResourceAttributes": {"verb": "get", "path": "/"}});
    let send = json!({"service": "api", "method": "PUT", "path": "/users/a", "body": {"id": "${user.json.id}"}});
    let mut settings =
        user_keeper(json!([{"review": review}, {"if": "${it.allowed}", "then": [{"send": send}]}]));
    settings["manifest"]["accessReviews"] = true.into();
    let bare = || {
        let mut plan = offline("plan", &settings);
        plan.arg("-f").arg(&puppet);
        plan
    };
    let plan = |answers: &Value| {
        bare().arg("--services").arg(file("answers.yaml", answers.to_string())).run()
    };
    bare().run().failure().says("--services FILE").says("no answer to GET /users/a?full=yes");

    let answer = json!({"request": "GET /users/*", "reply": {"body": {"id": REPLIED}}});
    let mut answers = json!({"services": {"api": {"answers": [answer]}}});
    plan(&answers).failure().says("an access review has no verdict");
    answers["accessReviews"] = json!([{"allowed": true}]);
    plan(&answers).success().says("> send PUT api/it").says(REPLIED).says("1 to send");
    answers["grants"] = json!({"services": {"api": {"allow": ["GET /**", "PUT /**"]}}});
    clean(plan(&answers)).success().says("id: \"(secret)\"");
    answers["grants"]["services"]["api"]["allow"] = json!(["GET /**"]);
    plan(&answers).failure().says("the grants do not allow PUT");

    plan(&json!({"servces": {}})).failure().says("services");
    plan(&json!({"services": {"dns": {}}})).failure().says("the manifest names only [api]");
    plan(&json!({"services": {"api": {"real": true}}})).failure().says("give its `answers`");
    plan(&json!([])).failure().says("expected a map");
}
