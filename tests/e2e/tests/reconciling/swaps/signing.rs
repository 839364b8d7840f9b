//! Only what a signer has signed runs, with signatures that real cosign 2 and 3 make.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use windlass_e2e::*;

use super::fixture::*;
use super::registry::{create_pull_secret, index_of, publish};

/// Each is a program, and the flags that choose its format and keep it off the network.
const COSIGN_2: &[&str] = &["cosign2", "--tlog-upload=false"];
const COSIGN_2_NEW: &[&str] = &["cosign2", "--tlog-upload=false", "--new-bundle-format"];
const COSIGN_2_REFERRER: &[&str] =
    &["cosign2", "--tlog-upload=false", "--registry-referrers-mode=oci-1-1"];
const COSIGN_3: &[&str] = &["cosign3", "--tlog-upload=false", "--use-signing-config=false"];
const GRANTS: &str = "puppet.grants";

/// The folder of a key pair.
struct Signer(PathBuf);

impl Signer {
    fn new() -> Self {
        let signer = Self(scratch_dir());
        signer.cosign("cosign3").arg("generate-key-pair").run().success();
        signer
    }

    fn cosign(&self, program: &str) -> Command {
        let mut cosign = tool(program);
        cosign.current_dir(&self.0).env("HOME", &self.0).env("COSIGN_PASSWORD", "");
        cosign
    }

    fn signing(&self, verb: &str, how: &[&str]) -> Command {
        let mut cosign = self.cosign(how[0]);
        cosign.args([verb, "--yes", "--key", "cosign.key"]).args(&how[1..]);
        cosign
    }

    fn sign_blob(&self, how: &[&str], component: &Path) -> PathBuf {
        let bundle = scratch_dir().join("bundle.json");
        self.signing("sign-blob", how).arg("--bundle").arg(&bundle).arg(component).run().success();
        bundle
    }

    fn sign(&self, how: &[&str], registry: &Registry, reference: &str) {
        let mut sign = self.signing("sign", how);
        sign.envs((how == COSIGN_2_REFERRER).then_some(("COSIGN_EXPERIMENTAL", "1")));
        sign.env("DOCKER_CONFIG", &registry.docker_config).arg(reference).run().success();
    }

    fn entry(&self) -> Value {
        json!({"publicKey": fs::read_to_string(self.0.join("cosign.pub")).unwrap()})
    }
}

fn listing(signers: &[&Signer]) -> String {
    windlass_input::to_yaml(
        &json!({"signers": Vec::from_iter(signers.iter().map(|it| it.entry()))}),
    )
}

fn file(text: &str) -> PathBuf {
    scratch_file("file.yaml", text)
}

/// As an administrator would by hand, with no label.
fn grant(fixture: &Fixture, text: &str) {
    let grants = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": GRANTS}, "data": {"grants.yaml": text}});
    fixture.install.config_maps().apply(&grants);
}

fn push(fixture: &Fixture, component: &Path, config: &str, signatures: &[&Path]) -> Command {
    let mut push = fixture.install.push_command(component, PLUGIN, config);
    for signature in signatures {
        push.arg("--signature").arg(signature);
    }
    push
}

fn painted(fixture: &Fixture, colour: &str) -> String {
    fixture.config(painting(colour), no_probation())
}

/// Shows which version reconciles now.
#[track_caller]
fn runs(fixture: &Fixture, colour: &str) {
    let name = format!("p{}", fixture.puppets().names().len());
    fixture.add_puppet(&name, json!({"text": "t"}));
    fixture.wait_colour(&name, colour);
}

/// Waits until no version runs, and returns why.
#[track_caller]
fn stopped(fixture: &Fixture) -> String {
    text(&fixture.install.wait_condition(PLUGIN, "Ready", false)["message"]).to_owned()
}

#[test]
fn each_kind_of_bundle_lets_its_component_in_and_no_other_signature_does() {
    let (fixture, signer, stranger) = (Fixture::new("bundles"), Signer::new(), Signer::new());
    let host = fixture.install.host().start();
    let first = puppet_with(b"first");
    let mut pack = fixture.install.command();
    pack.arg("pack")
        .arg(&first)
        .args(["--name", PLUGIN, "--config"])
        .arg(file(&painted(&fixture, "blue")));
    pack.arg("--signature").arg(signer.sign_blob(COSIGN_2, &first));
    pack.arg("--grants").arg(file(&listing(&[&signer])));
    apply_packed(&pack.run().success());
    fixture.phase("Active");

    let (next, red) = (puppet_with(b"next"), painted(&fixture, "red"));
    let refused = |signatures: &[&Path], cause: &str| {
        push(&fixture, &next, &red, signatures).run().failure().says("is Rejected").says(cause);
    };
    refused(&[], "but has none");
    refused(&[&stranger.sign_blob(COSIGN_3, &next)], "another key");
    refused(&[&signer.sign_blob(COSIGN_3, &first)], "one that is of another file");
    refused(&[&signer.sign_blob(COSIGN_2, &first)], "or of another file");
    let mut diff = fixture.install.command();
    let diff = diff.arg("diff").arg(&next).args(["--name", PLUGIN]).run().says("but has none");
    assert_eq!((diff.code, swaps(&host, "rejected")), (Some(2), 4.0));
    runs(&fixture, "blue");

    for (how, colour) in [(COSIGN_2_NEW, "red"), (COSIGN_3, "green")] {
        let component = puppet_with(colour.as_bytes());
        let signature = signer.sign_blob(how, &component);
        push(&fixture, &component, &painted(&fixture, colour), &[&signature]).run().success();
    }
    fixture.install.windlass(["rollback", PLUGIN]).success();
    runs(&fixture, "red");
}

#[test]
fn a_signature_in_the_registry_is_noticed_and_then_serves_with_the_registry_down() {
    let (fixture, signer, mut registry) =
        (Fixture::new("signed"), Signer::new(), Registry::start());
    let mut host = fixture.install.host().start();
    fixture.push(&painted(&fixture, "none"));
    create_pull_secret(&registry, &fixture, "pull", Registry::PASSWORD);
    let point_at = |reference: &str, colour: &str, phase: &str| {
        let rest = json!({"source": {"oci": reference, "pullSecret": "pull"}, "rollout": {"probationSeconds": 0}});
        let config = fixture.config(painting(colour), rest);
        fixture.patch(json!({"data": {"plugin.yaml": config}, "binaryData": null}), phase)
    };
    let published = |colour: &str| {
        publish(&registry, colour, &puppet_with(colour.as_bytes()), "application/wasm")
    };

    grant(&fixture, &listing(&[&signer]));
    let late = published("late");
    assert_eq!(point_at(&late, "late", "Rejected")["reason"], "SignatureMissing");
    signer.sign(COSIGN_2, &registry, &late);
    fixture.phase("Active");

    let referred = published("referred");
    signer.sign(COSIGN_2_REFERRER, &registry, &referred);
    point_at(&referred, "referred", "Active");
    let index = index_of(&registry, &published("index"));
    signer.sign(COSIGN_2_NEW, &registry, &index);
    point_at(&index, "index", "Active");
    let below = published("below");
    signer.sign(COSIGN_3, &registry, &below);
    point_at(&index_of(&registry, &below), "below", "Active");

    registry.process.kill();
    host.restart();
    runs(&fixture, "below");
    fixture.install.windlass(["rollback", PLUGIN]).success();
    runs(&fixture, "index");
}

#[test]
fn a_running_plugin_gets_its_first_signer_in_one_push_or_in_either_order() {
    let (fixture, signer, component) = (Fixture::new("first"), Signer::new(), guest("puppet"));
    let mut host = fixture.install.host().start();
    let (blue, grants) = (painted(&fixture, "blue"), file(&listing(&[&signer])));
    fixture.push(&blue);
    let since = fixture.phase("Active")["active"]["since"].take();
    runs(&fixture, "blue");
    let signature = signer.sign_blob(COSIGN_3, &component);
    push(&fixture, &component, &blue, &[&signature]).arg("--grants").arg(&grants).run().success();
    runs(&fixture, "blue");

    // The grants first: a push that changes nothing else still gets a verdict on them.
    let second = Signer::new();
    let mut regrant = push(&fixture, &component, &blue, &[&signature]);
    regrant.arg("--grants").arg(file(&listing(&[&second]))).run().failure().says("another key");
    let why = stopped(&fixture);
    assert!(why.contains("may not run") && why.contains("push it with"), "{why}");
    let mark = cluster().audit();
    fixture.add_puppet("waiting", json!({"text": "t"}));
    push(&fixture, &component, &blue, &[]).run().failure();
    assert!(fixture.requests(&mark).writes().is_empty());
    push(&fixture, &component, &blue, &[&second.sign_blob(COSIGN_2, &component)]).run().success();
    fixture.wait_colour("waiting", "blue");

    // The signature first: the plugin does not stop, which would make it list again.
    let (third, mark) = (Signer::new(), cluster().audit());
    let both = [second.sign_blob(COSIGN_3, &component), third.sign_blob(COSIGN_3, &component)];
    push(&fixture, &component, &blue, &[&both[0], &both[1]]).run().success();
    let mut regrant = push(&fixture, &component, &blue, &[&both[0], &both[1]]);
    regrant.arg("--grants").arg(file(&listing(&[&third]))).run().success();
    runs(&fixture, "blue");
    assert!(fixture.requests(&mark).lists().is_empty());

    host.restart();
    runs(&fixture, "blue");
    assert_eq!(fixture.phase("Active")["active"]["since"], since);
}

#[test]
fn a_revoked_version_loses_its_stage_and_is_no_way_back_from_a_probation() {
    let (fixture, old, new) = (Fixture::new("revoked"), Signer::new(), Signer::new());
    let _host = fixture.install.host().start();
    grant(&fixture, &listing(&[&old, &new]));
    let (first, second) = (puppet_with(b"first"), puppet_with(b"second"));
    let by_old = old.sign_blob(COSIGN_3, &first);
    push(&fixture, &first, &painted(&fixture, "blue"), &[&by_old]).run().success();
    runs(&fixture, "blue");

    let settings = labelling("red", "${spec.text}");
    let stages = json!([{"namespaces": [fixture.team], "manual": true}]);
    let staged = fixture.config(settings.clone(), json!({"rollout": {"stages": stages}}));
    let by_new = new.sign_blob(COSIGN_3, &second);
    push(&fixture, &second, &staged, &[&by_new]).arg("--no-wait").run().success();
    fixture.wait_colour("p0", "red");
    grant(&fixture, &listing(&[&old]));
    assert_eq!(fixture.phase("Rejected")["reason"], "SignatureUntrusted");
    fixture.wait_colour("p0", "blue");
    grant(&fixture, &listing(&[&old, &new]));
    fixture.wait_colour("p0", "red");

    let on_probation = fixture.config(settings, long_probation());
    let mut push = push(&fixture, &second, &on_probation, &[&by_new]);
    push.run().success();
    push.arg("--grants").arg(file(&listing(&[&new]))).run().success();
    fixture.add_puppet("refused", json!({"text": "not valid"}));
    let status = fixture.phase("Failing");
    assert!(text(&status["message"]).contains("may not run"), "{status:#}");
    fixture.install.windlass(["rollback", PLUGIN]).failure().says("another key");
}

#[test]
fn an_automatic_rollback_after_a_restart_finds_the_saved_signature() {
    let (fixture, signer) = (Fixture::new("signed-back"), Signer::new());
    let mut host = fixture.install.host().start();
    grant(&fixture, &listing(&[&signer]));
    let settings = labelling("red", "${spec.text}");
    let flawed = fixture.config(settings, long_probation());
    for config in [painted(&fixture, "blue"), flawed] {
        let component = puppet_with(config.as_bytes());
        push(&fixture, &component, &config, &[&signer.sign_blob(COSIGN_3, &component)])
            .run()
            .success();
    }
    host.restart();
    fixture.add_puppet("refused", json!({"text": "not valid"}));
    fixture.phase("RolledBack");
    fixture.wait_colour("refused", "blue");
}

#[test]
fn unreadable_grants_block_loading_and_only_an_administrator_is_rid_of_grants() {
    let (fixture, signer) = (Fixture::new("grants"), Signer::new());
    let _host = fixture.install.host().start();
    let (blue, red, component) =
        (painted(&fixture, "blue"), painted(&fixture, "red"), guest("puppet"));
    fixture.push(&blue);
    grant(&fixture, "signer: []");
    let status = fixture.edit(&red, "Blocked");
    let message = text(&status["message"]);
    assert!(
        message.contains("puppet.grants/grants.yaml:1") && message.contains("`signers`"),
        "{message}"
    );
    runs(&fixture, "blue");
    let config_maps = fixture.install.config_maps();
    config_maps.patch(GRANTS, json!({"data": {"grants.yaml": null, "grants.yml": "{}"}}));
    fixture.status_when("the key's name", |it| text(&it["message"]).contains("rename it"));

    let grants = file(&listing(&[&signer]));
    config_maps.patch(GRANTS, json!({"metadata": {"labels": {"windlass.dev/plugin": "true"}}}));
    fixture.wait_colour("p0", "red");
    let granting = || {
        let mut push = push(&fixture, &component, &red, &[]);
        push.arg("--grants").arg(&grants);
        push
    };
    granting().run().failure().says("labelled as a plugin");
    config_maps.delete(GRANTS);
    granting().arg("--code-only").run().failure().says("cannot be used with");
    assert_eq!(config_maps.try_get(GRANTS), None);

    granting().run().failure().says("but has none");
    fixture.install.windlass(["remove", PLUGIN]).success().says("its grants stay");
    push(&fixture, &component, &red, &[]).run().failure().says("but has none");
    config_maps.delete(GRANTS);
    fixture.phase("Active");
}

#[test]
fn a_plugins_grants_add_to_the_charts_signers_even_for_a_component_that_is_compiled() {
    let (fixture, platform, team) = (Fixture::new("signers"), Signer::new(), Signer::new());
    let mut helm = tool("helm");
    helm.args(["template", "-f"]).arg(file(&listing(&[&platform]))).arg(repo("deploy/chart"));
    let objects = parse_yaml(&helm.run().success().stdout);
    let of_kind = |kind: &str| objects.iter().find(|it| it["kind"] == kind).unwrap();
    let (signers, pod) = (of_kind("ConfigMap"), &of_kind("Deployment")["spec"]["template"]["spec"]);
    let mount = text(&pod["containers"][0]["volumeMounts"][1]["mountPath"]);
    assert_eq!(pod["volumes"][1]["configMap"]["name"], signers["metadata"]["name"]);
    assert!(
        pod["containers"][0]["args"]
            .to_string()
            .contains(&format!("--signers={mount}/signers.yaml"))
    );
    let signers = file(text(&signers["data"]["signers.yaml"]));
    let _host = fixture.install.host().args([Path::new("--signers"), &signers]).start();

    let (component, blue) = (guest("puppet"), painted(&fixture, "blue"));
    let [by_platform, by_team] = [&platform, &team].map(|it| it.sign_blob(COSIGN_3, &component));
    let mut other = fixture.install.push_command(
        &component,
        "other",
        &fixture.config(json!({}), json!({"namespaces": [cluster().namespace("other")]})),
    );
    other.arg("--signature").arg(&by_platform).run().success();

    push(&fixture, &component, &blue, &[]).run().failure().says("the host's --signers");
    grant(&fixture, &listing(&[&team]));
    push(&fixture, &component, &blue, &[&by_team]).run().failure().says("the host's --signers");
    push(&fixture, &component, &blue, &[&by_platform]).run().failure().says("puppet.grants");
    push(&fixture, &component, &blue, &[&by_platform, &by_team]).run().success();
}
