//! Runs generated scripts under bash, with stand-ins that only record their arguments.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use tempfile::TempDir;
use windlass_sdk::testing::FakeCluster;
use windlass_sdk::{Value, json};

use super::render;
use crate::CpodStatus;
use crate::process::Process;
use crate::spec::Container;

const SETUP_COMMANDS: usize = 4;
const RUN: [&str; 6] = ["docker", "run", "--detach", "--restart", "always", "--name"];

/// Text that a shell would act on. Were any of it run, it would only call a stand-in.
const SHELL_SYNTAX: [&str; 22] = [
    "'", "''", "\"", "\\", " ", "\t", "\n", "; yum", "&& yum", "| yum", "$(yum)", "`yum`", "$PATH",
    "${UNSET}", "*", "~", "#", "!", "{a,b}", "> out", "é", "a",
];

/// A folder that is the script's whole `PATH`.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let stand_in = folder.path().join("stand-in");
        let record = r#"printf '%s\0' "${0##*/}" "$@"; printf '\1'; [ "${0##*/}" != "$FAILING" ]"#;
        fs::write(&stand_in, format!("#!/bin/sh\n{record}\n")).unwrap();
        fs::set_permissions(&stand_in, fs::Permissions::from_mode(0o755)).unwrap();
        for name in ["yum", "yum-config-manager", "systemctl", "docker"] {
            // A copy made by another process, because a file that this one has had open for
            // writing may still be "busy" in a child that a parallel test forked meanwhile.
            let copied = Command::new("cp").arg(&stand_in).arg(folder.path().join(name)).status();
            assert!(copied.unwrap().success());
        }
        Self(folder)
    }

    /// The commands that ran, each with its arguments. The `failing` one exits with an error.
    fn boot(&self, script: &str, failing: &str) -> Vec<Vec<String>> {
        let folder = self.0.path();
        fs::write(folder.join("boot"), script).unwrap();
        let output = Command::new("/bin/bash")
            .arg("boot")
            .current_dir(folder)
            .env_clear()
            .env("PATH", folder)
            .env("FAILING", failing)
            .output()
            .expect("these tests need /bin/bash");
        assert_eq!(output.status.success(), failing.is_empty(), "{output:?} from\n{script}");
        let arguments = |call: &str| call.split_terminator('\0').map(String::from).collect();
        String::from_utf8(output.stdout).unwrap().split_terminator('\u{1}').map(arguments).collect()
    }
}

fn text(rng: &mut Rng, alphabet: &str, longest: usize) -> String {
    let alphabet: Vec<_> = alphabet.chars().collect();
    (0..rng.usize(..=longest)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
}

fn shell_syntax(rng: &mut Rng) -> String {
    (0..rng.usize(1..6)).map(|_| SHELL_SYNTAX[rng.usize(..SHELL_SYNTAX.len())]).collect()
}

/// The script that the whole plugin gives a Cpod with these containers, if it makes an Instance.
fn script_for(containers: &[Value]) -> Option<String> {
    let cluster = FakeCluster::new()
        .with(json!({
            "apiVersion": "ociidentity.oracle.com/v1alpha1", "kind": "Compartment",
            "metadata": {"namespace": "team", "name": "team"},
            "status": {"images": {"Oracle-Linux-7.5-2018.05.09-1": "i"}, "shapes": ["VM.Standard1.1"]},
        }))
        .with(json!({
            "apiVersion": "ocicore.oracle.com/v1alpha1", "kind": "Subnet",
            "metadata": {"namespace": "team", "name": "net"},
            "status": {"resource": {"id": "s", "lifecycleState": "AVAILABLE", "availabilityDomain": "d"}},
        }));
    let cpod = json!({
        "apiVersion": "cloud.k8s.io/v1alpha1", "kind": "Cpod",
        "metadata": {
            "namespace": "team", "name": "demo", "uid": "u1", "finalizers": ["cloud.k8s.io"],
            "annotations": {"oci.oracle.com.subnet": "net"},
        },
        "spec": {"containers": containers},
    });
    let instance = cluster.reconcile(&CpodStatus::default(), &cpod).unwrap().objects().pop()?;
    let script = BASE64_STANDARD.decode(instance["spec"]["metadata"]["user_data"].as_str()?);
    String::from_utf8(script.unwrap()).ok()
}

#[test]
fn every_value_of_a_valid_spec_arrives_as_one_literal_argument() {
    let machine = Machine::new();
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (mut containers, mut expected) = (Vec::new(), Vec::new());
        for index in 0..rng.u16(1..4) {
            let name = format!("c{}{index}", text(rng, "az09-", 61));
            let image = format!("{}{}", rng.alphanumeric(), text(rng, "azAZ09._:/@-", 254));
            let mut arguments = RUN.map(String::from).to_vec();
            arguments.push(name.clone());
            let mut ports = Vec::new();
            for offset in 0..rng.u16(..4) {
                let (host, container) = (1000 + 10 * index + offset, rng.u16(1..));
                let (protocol, lower) = if rng.bool() { ("TCP", "tcp") } else { ("UDP", "udp") };
                ports.push(
                    json!({"hostPort": host, "containerPort": container, "protocol": protocol}),
                );
                arguments.extend(["--publish".into(), format!("{host}:{container}/{lower}")]);
            }
            containers.push(json!({"name": name, "image": image, "ports": ports}));
            arguments.push(image);
            expected.push(arguments);
        }
        let script = script_for(&containers).unwrap_or_else(|| panic!("seed {seed} is refused"));
        assert_eq!(machine.boot(&script, "")[SETUP_COMMANDS..], expected, "seed {seed}");
    }
}

#[test]
fn quoting_alone_keeps_any_text_one_literal_argument() {
    let machine = Machine::new();
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (name, image) = (&shell_syntax(rng), &shell_syntax(rng));
        let container = Container { name, image, ports: Vec::new(), process: Process::default() };
        let calls = machine.boot(&render(&[container]), "");
        assert_eq!(calls[SETUP_COMMANDS..], [[&RUN[..], &[name, image]].concat()], "seed {seed}");
    }
}

#[test]
fn any_command_argument_variable_or_directory_arrives_as_one_literal_argument() {
    let machine = Machine::new();
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let [program, word, argument, value, folder] = [(); 5].map(|()| shell_syntax(rng));
        let folder = format!("/{folder}");
        let container = json!({
            "name": "web", "image": "nginx", "command": [program, word], "args": ["--rm", argument],
            "env": [{"name": "A", "value": value}], "workingDir": folder,
        });
        let variable = format!("A={value}");
        let options = ["web", "--env", &variable, "--workdir", &folder, "--entrypoint", &program];
        let expected = [&RUN[..], &options, &["nginx", &word, "--rm", &argument]].concat();
        let calls = machine.boot(&script_for(&[container]).unwrap(), "");
        assert_eq!(calls[SETUP_COMMANDS..], [expected], "seed {seed}");
    }
}

#[test]
fn references_to_variables_are_expanded_as_in_a_pod() {
    let env = json!([
        {"name": "A", "value": "$(B)"}, {"name": "B", "value": "é"}, {"name": "C", "value": "$(B)!"},
        {"name": "B", "value": "b"}, {"name": "EMPTY"},
    ]);
    let cases = [
        ("$(A)", "$(B)"),
        ("$(B)$(C)", "bé!"),
        ("$$(B)", "$(B)"),
        ("$$$(B)", "$b"),
        ("[$(EMPTY)]", "[]"),
        ("$(NONE) $() $B $(B $", "$(NONE) $() $B $(B $"),
    ];
    let args = cases.map(|(written, _)| written);
    let script = script_for(&[json!({"name": "web", "image": "nginx", "env": env, "args": args})]);
    let call = Machine::new().boot(&script.unwrap(), "").pop().unwrap();
    assert_eq!(call[call.len() - cases.len()..], cases.map(|(_, expanded)| expanded));
}

#[test]
fn a_script_that_a_machine_could_not_hold_is_refused() {
    let with_env = |env: Value| script_for(&[json!({"name": "web", "image": "nginx", "env": env})]);
    let of_length = |length| with_env(json!([{"name": "A", "value": "a".repeat(length)}]));
    assert!(of_length(23_000).is_some());
    assert_eq!(of_length(24_000), None);
    assert_eq!(with_env(json!(vec![json!({"name": "A", "value": "$(A)$(A)"}); 100])), None);
}

#[test]
fn shell_syntax_and_options_never_reach_a_script() {
    let odd = SHELL_SYNTAX.iter().filter(|piece| **piece != "a").map(|piece| format!("a{piece}a"));
    for text in odd.chain(["--privileged".into(), "nginx\n".into(), String::new()]) {
        assert_eq!(script_for(&[json!({"name": "web", "image": text})]), None, "{text:?}");
        assert_eq!(script_for(&[json!({"name": text, "image": "nginx"})]), None, "{text:?}");
    }
}

#[test]
fn the_script_stops_at_the_first_error() {
    let script = script_for(&[json!({"name": "web", "image": "nginx"})]).unwrap();
    let calls = Machine::new().boot(&script, "systemctl");
    assert_eq!(calls.last().unwrap(), &["systemctl", "enable", "--now", "docker"]);
}
