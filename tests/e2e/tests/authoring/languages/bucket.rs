//! `examples/bucket`: its scenarios, and its whole life with a real host against moto.

mod moto;

use std::path::PathBuf;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use windlass_e2e::*;

use super::guests::{self, CACHE};
use moto::{Key, Moto};

static COMPONENT: LazyLock<PathBuf> = LazyLock::new(|| guests::build(&repo("examples/bucket")));

#[test]
fn the_bucket_example_passes_its_scenarios() {
    guests::test(&repo("examples/bucket"), &COMPONENT, &["--faults"]);
}

/// The example's own grants, aimed at moto.
fn grants(moto: &Moto) -> PathBuf {
    let text = repo_text("examples/bucket/grants.yaml");
    let mut grants = parse_yaml(&text).remove(0);
    for service in grants["services"].as_object_mut().unwrap().values_mut() {
        service["url"] = json!(moto.url);
        // So that a reply that is held back is still awaited when the host is killed.
        service["timeoutSeconds"] = json!(120);
    }
    scratch_file("grants.yaml", grants.to_string())
}

fn sign_with(install: &Install, Key { id, secret }: &Key) {
    install.cluster.objects("v1", "secrets", &install.namespace).apply(&json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "aws"},
        "stringData": {"AWS_ACCESS_KEY_ID": id, "AWS_SECRET_ACCESS_KEY": secret},
    }));
}

fn key_in(secret: &Value) -> Key {
    let text = |key: &str| {
        let bytes = BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap();
        String::from_utf8(bytes).unwrap()
    };
    Key { id: text("AWS_ACCESS_KEY_ID"), secret: text("AWS_SECRET_ACCESS_KEY") }
}

/// How many `once` sends the host has noted.
fn intents(install: &Install) -> usize {
    install.config_maps().names().iter().filter(|name| name.starts_with("bucket.sent.")).count()
}

#[test]
fn a_bucket_has_exactly_one_key_whatever_is_lost_and_no_key_is_ever_shown() {
    let (cluster, moto) = (cluster(), Moto::start());
    let (team, install, before) =
        (cluster.namespace("bucket"), cluster.install("bucket"), moto.state());
    cluster.apply_path(&team, repo("examples/bucket/crds"));
    let buckets = cluster.objects("example.com/v1", "buckets", &team);
    let secrets = cluster.objects("v1", "secrets", &team);
    let wait_for_reason = |reason: &str| {
        buckets.wait("photos", reason, |bucket| condition(bucket, "Ready")["reason"] == reason)
    };
    let settings = json!({
        "namespaces": [team], "settings": {"pollSeconds": 1},
        "limits": {"timeMillis": 30_000}, "rollout": {"probationSeconds": 0},
    });
    let config = scratch_file("plugin.yaml", settings.to_string());
    let command = |name: &str| {
        let mut command = install.command();
        command.env("XDG_CACHE_HOME", &*CACHE).arg(name);
        command
    };
    let with_version = |name: &str| {
        let mut command = command(name);
        command.arg(&*COMPONENT).arg("--config").arg(&config).arg("--grants").arg(grants(&moto));
        command
    };

    // A wrong secret gets nowhere.
    let hosts_key = &before.users["host"][0];
    let wrong_key = Key { secret: "not-the-secret-of-the-host".into(), ..hosts_key.clone() };
    sign_with(&install, &wrong_key);
    let mut host = install.host().args(["--log-level", "debug"]).start();
    with_version("push").run().success();
    cluster.apply_path(&team, repo("examples/bucket/examples"));
    host.wait_for_log("status 403");
    assert_eq!(moto.state(), before);

    // One reply is lost, and the host dies while it waits for the next.
    moto.drop_a_reply_and_hold_the_next();
    sign_with(&install, hosts_key);
    wait_until("a second key to be made", || moto.state().made.len() == 2);
    host.kill();
    assert_eq!((secrets.try_get("photos"), intents(&install)), (None, 2));
    let mut shown = vec![buckets.get("photos").to_string(), install.status("bucket").to_string()];
    host.restart();
    let name = wait_for_reason("Provisioned")["status"]["bucketName"].as_str().unwrap().to_owned();
    let key = key_in(&secrets.get("photos"));
    let has_only = |key: &Key, of: usize| {
        let state = moto.state();
        assert_eq!(state.users[&name], std::slice::from_ref(key));
        assert_eq!((state.made.len(), intents(&install)), (of, of), "each is sent exactly once");
    };
    has_only(&key, 3);

    // The key opens its own bucket, and no other.
    assert_eq!(moto.use_key(&key, "put", &name), "ok");
    assert_eq!(moto.use_key(&key, "put", "photos"), "AccessDenied");
    let mistyped = Key { secret: wrong_key.secret.clone(), ..key.clone() };
    assert_eq!(moto.use_key(&mistyped, "put", &name), "SignatureDoesNotMatch");

    let ask = |name: &str| command(name).args(["Bucket/photos", "-n", &team]).run().success();
    shown.push(ask("record").says("ListAccessKeys").to_string());
    shown.push(ask("why").to_string());
    shown.push(with_version("diff").run().success().to_string());

    // With the host down and the Secret gone, nobody knows the key.
    host.kill();
    secrets.delete("photos");
    shown.push(ask("record").says("DeleteAccessKey").to_string());
    shown.push(with_version("diff").args(["--name", "other"]).run().says("send POST").to_string());
    has_only(&key, 3);
    host.restart();
    let key = key_in(&secrets.wait_exists("photos"));
    has_only(&key, 4);
    shown.push(wait_for_reason("Provisioned").to_string());

    // A restart keeps the key, and so does a deletion that waits for the bucket to be emptied.
    host.restart();
    buckets.delete("photos");
    shown.push(wait_for_reason("BucketNotEmpty").to_string());
    has_only(&key, 4);
    assert_eq!(moto.use_key(&key, "delete", &name), "ok");
    buckets.wait_gone("photos");
    wait_until("the host's notes to go", || intents(&install) == 0);
    let after = moto.state();
    assert_eq!((&after.buckets, &after.users), (&before.buckets, &before.users));

    shown.extend([host.logs(), host.metrics().text, install.status("bucket").to_string()]);
    for namespace in [&team, &install.namespace] {
        shown.push(json!(cluster.objects("v1", "events", namespace).list()).to_string());
    }
    for Key { id, secret } in after.made.iter().chain([hosts_key, &wrong_key]) {
        for value in
            [id.clone(), secret.clone(), BASE64_STANDARD.encode(id), BASE64_STANDARD.encode(secret)]
        {
            let leak =
                shown.iter().flat_map(|text| text.lines()).find(|line| line.contains(&value));
            assert_eq!(leak, None, "it shows {value}");
        }
    }
}
