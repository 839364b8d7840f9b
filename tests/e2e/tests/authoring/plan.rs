//! `windlass plan` on files as people write them. The test of `dev` feeds it kubectl's output.

use std::process::Command;

use windlass_e2e::{Output, Run, Value, guest, plugin, repo, repo_text, scratch_file, windlass};

const PUPPET: &str = "apiVersion: test.windlass.dev/v1\nkind: Puppet\nmetadata:\n  name: p\n";

fn plan_fanout(objects: impl AsRef<[u8]>) -> Command {
    let mut command = windlass();
    command.arg("plan").arg(plugin("workload-fanout")).args([
        "--now",
        "2026-01-01T00:00:00Z",
        "-f",
    ]);
    command.arg(repo("plugins/workload-fanout/crds")).arg(scratch_file("objects.yaml", objects));
    command
}

fn plan_puppet(settings: &str, objects: &str, flags: &[&str]) -> Output {
    let config = scratch_file("plugin.yaml", format!("settings: {settings}"));
    let objects = scratch_file("objects.yaml", objects);
    windlass()
        .arg("plan")
        .arg(guest("puppet"))
        .arg("--config")
        .arg(config)
        .arg("-f")
        .arg(objects)
        .args(flags)
        .run()
}

fn shop() -> String {
    repo_text("plugins/workload-fanout/examples/shop.yaml")
}

fn writes(plan: &Value) -> Vec<String> {
    let describe = |write: &Value| {
        format!("{} {}", write["verb"].as_str().unwrap(), write["target"]["name"].as_str().unwrap())
    };
    plan["decisions"][0]["writes"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_powershell_file_with_no_namespaces_gives_the_same_plan_as_a_clean_one() {
    let clean = plan_fanout(shop()).args(["-o", "json"]).run().success().json();
    assert_eq!(writes(&clean), ["create shop-web", "create shop-checkout", "status shop"]);
    let text =
        format!("\u{feff}{}", shop().replace("  namespace: default\n", "").replace('\n', "\r\n"));
    let saved: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(plan_fanout(saved).args(["-o", "json"]).run().success().json(), clean);
}

#[test]
fn a_mistake_in_an_object_is_reported_at_its_line() {
    let line = |text: &str| shop().lines().position(|line| line.contains(text)).unwrap() + 1;
    let at = format!("objects.yaml:{}: spec.", line("workspace: retail"));
    plan_fanout(shop().replace("workspace:", "workspce:"))
        .run()
        .failure()
        .says(&at)
        .says("did you mean `workspace`?");
    plan_fanout(shop().replace("retail", "no"))
        .run()
        .failure()
        .says(&at)
        .says("must be of type string");
    plan_fanout(format!("{}---\n{}", shop(), shop().replace("retail", "trade")))
        .run()
        .failure()
        .says("WorkloadRegistration default/shop is also at");
    plan_fanout(shop().replace("kind: Workload\n", "kind: Worklod\n"))
        .run()
        .failure()
        .says("it uses Workload (")
        .says("add one with -f");
}

#[test]
fn changes_are_shown_field_by_field_and_long_text_line_by_line() {
    let child = |name: &str, data: &str| {
        let owner = "{apiVersion: test.windlass.dev/v1, kind: Puppet, name: p, controller: true, blockOwnerDeletion: true}";
        let metadata = format!(
            "{{name: {name}, labels: {{windlass.dev/managed-by: puppet}}, ownerReferences: [{owner}]}}"
        );
        format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}, data: {data}}}\n")
    };
    let objects = format!(
        "{PUPPET}{}{}",
        child("kept", r#"{size: "1", text: "a\nb\n"}"#),
        child("old", "{}")
    );
    let script = r#"{script: [{apply: {kind: ConfigMap, metadata: {name: kept}, data: {size: "2", text: "a\nc\n", fresh: x}}}, {prune: true}, {requeue: 90000}]}"#;
    let expected = r#"Puppet shop/p
  ~ update ConfigMap shop/kept
      + data.fresh: x
      ~ data.size: "1" -> "2"
      ~ data.text:
            a
          - b
          + c
  - delete ConfigMap shop/old
  called again in 1m30s

1 call: 0 to create, 1 to change, 1 to delete
"#;
    assert_eq!(plan_puppet(script, &objects, &["-n", "shop"]).success().stdout, expected);
}

#[test]
fn secret_data_is_masked_wherever_the_plugin_puts_it() {
    let objects = format!(
        "{PUPPET}---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{key: swordfish}}}}"
    );
    let settings = r#"{manifest: {uses: [{apiVersion: v1, kind: Secret, plural: secrets, access: [read, own]}]}, script: [{get: Secret/s},
        {log: "${it.data.key}"}, {status: {leak: "${it.data.key}"}}, {apply: {kind: Secret, metadata: {name: copy}, stringData: {key: swordfish}}}]}"#;
    for flags in [&["-v"][..], &["-o", "json"]] {
        let shown = plan_puppet(settings, &objects, flags).success().says("(secret)").stdout;
        assert!(!shown.contains("swordfish") && !shown.contains("c3dvcmRmaXNo"), "{shown}");
    }
}

#[test]
fn a_failed_call_shows_its_log_and_fails_the_command() {
    let output =
        plan_puppet(r#"{script: [{log: "last\nwords"}, {panic: on purpose}]}"#, PUPPET, &[])
            .failure();
    output
        .says(r"log info: last\nwords")
        .says("! failed (trap)")
        .says("on purpose")
        .says("1 failed");
}

#[test]
fn an_inherited_object_with_no_field_managers_is_taken_to_be_the_earlier_operators() {
    let owner = "{apiVersion: test.windlass.dev/v1, kind: Puppet, name: p, controller: true}";
    let objects = format!(
        "{PUPPET}---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c, labels: {{theirs: x}}, ownerReferences: [{owner}]}}, data: {{kept: a, legacy: b}}}}"
    );
    let settings = "{manifest: {uses: [{apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [own]}]}, \
        script: [{apply: {kind: ConfigMap, metadata: {name: c}, data: {kept: a}}}]}";
    plan_puppet(settings, &objects, &[])
        .success()
        .says("~ update ConfigMap default/c")
        .says("removes what someone else has set: data.legacy\n")
        .says("--show-managed-fields");
}

#[test]
fn a_write_that_any_server_would_refuse_fails_the_command() {
    let settings =
        "{script: [{apply: {kind: ConfigMap, metadata: {name: c}, data: {not valid: a}}}]}";
    plan_puppet(settings, PUPPET, &[]).failure().says("a valid config key").says("1 failed");
}
