//! `crd`, `pack`, `push`, `wait`, `status` and `rollback`.

use std::path::PathBuf;

use rand::{Rng, SeedableRng, rngs::StdRng};
use windlass_e2e::{
    Process, Run, Value, cluster, guest, json, parse_yaml, plugin, repo, repo_text, wait_until,
    windlass,
};

use super::fixture::{Fixture, also_using, file, kubectl, painter, puppet_bytes};

#[test]
fn kubectl_alone_loads_a_plugin_and_swaps_it_in_the_same_process() {
    let Fixture { install, team } = Fixture::new("kubectl");
    let (host_namespace, mut host) = (&install.namespace, install.host().start());
    let run = |line: String| kubectl().args(line.split(' ')).run().success();
    cluster().apply_path("", repo("plugins/workload-fanout/crds"));
    run(format!("-n {host_namespace} create serviceaccount plugin-fanout"));
    let resources = "workloads,workloads/status,workloadregistrations,deploymenttargets";
    run(format!(
        "-n {team} create role fanout --verb=get,list,watch,create,patch,delete --resource={resources}"
    ));
    run(format!(
        "-n {team} create rolebinding fanout --role=fanout --serviceaccount={host_namespace}:plugin-fanout"
    ));
    let config = file("plugin.yaml", format!("namespaces: [{team}]\n"));
    let create = |component: PathBuf| {
        let mut command = kubectl();
        command
            .args(["-n", host_namespace, "create", "configmap", "fanout", "--from-file"])
            .arg(&config);
        command.arg(format!("--from-file=plugin.wasm={}", component.display()));
        command
    };
    create(plugin("workload-fanout")).run().success();
    run(format!("-n {host_namespace} label configmap fanout windlass.dev/plugin=true"));
    install.status("fanout");
    run(format!("-n {host_namespace} wait pluginstatus/fanout --for=condition=Ready --timeout=3m"));
    run(format!("-n {host_namespace} get pluginstatus")).says("Active");

    let example = repo_text("plugins/workload-fanout/examples/shop.yaml");
    let example = file("shop.yaml", example.replace("default", &team));
    kubectl().args(["-n", &team, "apply", "-f"]).arg(example).run().success();
    let targets = |selector: &str| {
        run(format!("-n {team} get deploymenttargets -o name -l {selector}")).stdout
    };
    wait_until("the targets", || !targets("!rollout").is_empty());

    let changed = create(guest("workload-fanout-v2"))
        .args(["--dry-run=client", "-o", "yaml"])
        .run()
        .success();
    kubectl()
        .args(["apply", "--server-side", "--force-conflicts", "-f"])
        .arg(file("v2.yaml", changed.stdout))
        .run()
        .success();
    wait_until("every target to show the new logic", || {
        targets("!rollout").is_empty() && !targets("rollout=canary").is_empty()
    });
    assert!(host.is_running());
}

#[test]
fn push_swaps_status_reports_and_rollback_goes_back() {
    let fixture = Fixture::new("push");
    let _host = fixture.install.host().start();
    fixture.install.windlass(["status"]).success().says("no plugins");
    fixture.add_puppet("a", json!({}));
    fixture.add_puppet("bad", json!({"script": [{"retry": "out of paint"}]}));
    fixture.push("paint", also_using(painter("red"), "Service", &["read"])).says("is Active");
    fixture.wait_colour("a", "red");
    fixture.install.windlass(["rollback", "paint"]).failure().says("no earlier version");

    let pushed = fixture
        .command("push", "paint", &fixture.config(painter("blue")))
        .args(["-o", "json"])
        .run()
        .success()
        .json();
    assert_eq!(pushed["status"]["active"]["digest"], pushed["version"]);
    assert_eq!(
        pushed["rightsDropped"],
        json!([format!("get, list, watch services in {}", fixture.team)])
    );
    fixture.wait_colour("a", "blue");
    fixture
        .install
        .statuses()
        .wait("paint", "the failure", |object| object["status"]["counts"]["failing"] == 1);
    fixture.install.windlass(["status"]).success().says("UP-TO-DATE").says("out of paint");
    let status = fixture.install.windlass(["status", "paint", "-o", "json"]).success().json();
    assert_eq!(status["status"]["failures"][0]["object"], format!("Puppet {}/bad", fixture.team));
    fixture.install.windlass(["status", "pant"]).failure().says("did you mean paint?");

    fixture
        .install
        .windlass(["rollback", "paint"])
        .success()
        .says("granted get, list, watch services");
    fixture.wait_colour("a", "red");
}

#[test]
fn pushing_the_same_again_writes_nothing_and_keeps_the_config_without_the_flag() {
    let fixture = Fixture::new("again");
    let _host = fixture.install.host().start();
    fixture.push("puppet", painter("red"));
    let mark = cluster().audit();
    fixture
        .install
        .command()
        .arg("push")
        .arg(guest("puppet"))
        .run()
        .success()
        .says("keeping the plugin.yaml");
    let log = mark.since();
    let ours = log.writes().into_iter().filter(|write| write.user != fixture.install.host_user());
    let ours: Vec<_> = ours
        .filter(|write| [&fixture.team, &fixture.install.namespace].contains(&&write.namespace))
        .collect();
    assert!(ours.is_empty(), "{ours:?}");
    assert_eq!(
        fixture.install.status("puppet")["status"]["active"]["namespaces"],
        json!([fixture.team])
    );
}

#[test]
fn a_held_push_fails_with_the_count_and_passes_with_approve() {
    let fixture = Fixture::new("held");
    let _host = fixture.install.host().start();
    fixture.add_puppet("a", json!({}));
    fixture.push("paint", painter("red"));
    fixture.wait_colour("a", "red");

    let config = fixture.config(json!({"script": [{"prune": true}]}));
    fixture
        .command("push", "paint", &config)
        .run()
        .failure()
        .says("is Held")
        .says("delete 1 object")
        .says("a-paint");
    let status = fixture.wait_phase("paint", &["Held"]);
    let approve = |digest: &Value| {
        fixture
            .command("push", "paint", &config)
            .args(["--approve", digest.as_str().unwrap()])
            .run()
    };
    approve(&status["active"]["digest"]).failure().says("but this version is");
    assert!(fixture.objects("configmaps").try_get("a-paint").is_some());
    approve(&status["candidate"]).success();
    fixture.objects("configmaps").wait_gone("a-paint");
}

#[test]
fn a_rollback_that_would_delete_is_held_and_approving_it_goes_on_with_it() {
    let fixture = Fixture::new("back");
    let _host = fixture.install.host().start();
    fixture.add_puppet("a", json!({}));
    let first = fixture
        .command("push", "paint", &fixture.config(json!({"script": [{"prune": true}]})))
        .args(["-o", "json"])
        .run()
        .success()
        .json();
    fixture.push("paint", painter("red"));
    fixture.wait_colour("a", "red");
    fixture.install.windlass(["rollback", "paint"]).failure().says("is Held");
    fixture
        .install
        .windlass(["rollback", "paint", "--approve", first["version"].as_str().unwrap()])
        .success();
    fixture.objects("configmaps").wait_gone("a-paint");
}

#[test]
fn wait_is_never_satisfied_by_an_earlier_versions_verdict() {
    let fixture = Fixture::new("wait");
    let mut host = fixture.install.host().start();
    let pack =
        |settings| fixture.command("pack", "paint", &fixture.config(settings)).run().success();
    let (red, blue) = (pack(painter("red")), pack(painter("blue")));
    assert_eq!(red.stdout, pack(painter("red")).stdout, "packing twice must show no drift");
    fixture.apply(&red);
    fixture.install.windlass(["wait", "paint"]).success().says("is Active");

    let digest = blue.stderr.split_whitespace().find(|word| word.starts_with("sha256:")).unwrap();
    fixture
        .install
        .windlass(["wait", "paint", "--digest", digest, "--timeout", "200ms"])
        .failure()
        .says("does not hold that version");
    host.terminate();
    fixture.apply(&blue);
    fixture
        .install
        .windlass(["wait", "paint", "--timeout", "200ms"])
        .failure()
        .says("no host seems to be running");
    fixture.install.windlass(["status"]).success().says("Pending");

    host.restart();
    let waited = fixture
        .install
        .windlass(["wait", "paint", "--digest", digest, "-o", "json"])
        .success()
        .json();
    assert_eq!(waited["status"]["active"]["digest"], digest);
}

#[test]
fn a_push_that_another_overtakes_does_not_take_its_verdict() {
    let fixture = Fixture::new("overtaken");
    let mut first =
        Process::spawn(&mut fixture.command("push", "paint", &fixture.config(painter("red"))));
    fixture.install.config_maps().wait_exists("paint");
    fixture
        .command("push", "paint", &fixture.config(painter("blue")))
        .arg("--no-wait")
        .run()
        .success();
    assert_eq!(first.wait_for_exit().code(), Some(1));
    assert!(first.logs().contains("superseded"), "{}", first.logs());
}

/// The puppet with a custom section of noise, which no compression brings under 1 MiB.
fn bulky_puppet(seed: u64) -> PathBuf {
    let mut section = vec![0; 1 << 20];
    StdRng::seed_from_u64(seed).fill_bytes(&mut section);
    section[..2].copy_from_slice(b"\x01x");
    let custom_section_of_one_mib = [0, 0x80, 0x80, 0x40];
    file("bulky.wasm", [&puppet_bytes()[..], &custom_section_of_one_mib, &section].concat())
}

#[test]
fn a_large_component_goes_in_chunks_that_later_versions_clear_away() {
    let fixture = Fixture::new("chunks");
    let _host = fixture.install.host().start();
    let chunks = || {
        fixture
            .install
            .config_maps()
            .names()
            .into_iter()
            .filter(|name| name.starts_with("big.chunk."))
            .collect::<Vec<_>>()
    };
    let config = |colour| fixture.config(painter(colour)).to_string();
    fixture.add_puppet("a", json!({}));

    let packed = fixture
        .install
        .command()
        .arg("pack")
        .arg(bulky_puppet(1))
        .args(["--name", "big", "--config"])
        .arg(file("c", config("red")))
        .run();
    fixture.apply(&packed.success().says("--server-side"));
    fixture.wait_colour("a", "red");
    let first = chunks();
    assert_eq!(first.len(), 2);

    fixture.install.push(bulky_puppet(2), "big", &config("green")).says("chunk 2 of 2");
    assert!(chunks().len() == 2 && chunks().iter().all(|chunk| !first.contains(chunk)));
    fixture.push("big", painter("blue"));
    assert_eq!(chunks(), [""; 0]);
    fixture.install.windlass(["rollback", "big"]).success();
    fixture.wait_colour("a", "green");
}

#[test]
fn crd_prints_what_the_manifests_install() {
    let printed = parse_yaml(&windlass().arg("crd").run().success().stdout);
    let manifests = parse_yaml(&repo_text("deploy/manifests.yaml"));
    let installed =
        manifests.iter().find(|object| object["kind"] == "CustomResourceDefinition").unwrap();
    assert_eq!(printed[0]["spec"], installed["spec"]);
}
