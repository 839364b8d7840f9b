//! Help, completions, and what a command says when it has no cluster.

use std::net::TcpListener;
use std::process::Command;

use windlass_e2e::*;

#[test]
fn the_command_reference_is_current_and_every_command_has_an_example() {
    let reference = windlass().arg("reference").run().success().stdout;
    let committed = repo_text("docs/cli.md");
    assert!(
        reference == committed,
        "docs/cli.md is out of date: run `windlass reference > docs/cli.md`"
    );
    for section in reference.split("\n## ").skip(1) {
        assert!(section.contains("\nExample"), "no example for {section}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = scratch_file(
        "completions.bash",
        windlass().args(["completions", "bash"]).run().success().stdout,
    );
    let complete = |words: &[&str]| {
        let ask = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _windlass windlass "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"; echo "${COMPREPLY[@]}""#;
        Command::new("bash")
            .args(["-c", ask])
            .arg(&script)
            .arg("windlass")
            .args(words)
            .run()
            .success()
            .stdout
    };
    assert_eq!(complete(&["rol"]), "rollback\n");
    assert_eq!(complete(&["run", "--lea"]), "--lease-duration\n");
}

#[test]
fn it_works_as_a_kubectl_plugin() {
    let (install, dir) = (cluster().install("kubectl"), scratch_dir());
    std::os::unix::fs::symlink(binary(), dir.join("kubectl-windlass")).unwrap();
    let path = format!("{}:{}", dir.display(), std::env::var("PATH").unwrap());
    let kubectl = |args: &[&str]| {
        cluster().tool("kubectl").env("PATH", &path).arg("windlass").args(args).run()
    };
    kubectl(&["push", "--help"]).success().says("Usage: kubectl windlass push");
    kubectl(&["status", "-n", &install.namespace]).success();
}

#[test]
fn each_way_of_having_no_cluster_has_its_own_message() {
    let run = |args: &[&str]| {
        windlass().args(["run", "--listen", "127.0.0.1:0"]).args(args).run().failure()
    };
    let with = |kubeconfig: &std::path::Path| run(&["--kubeconfig", kubeconfig.to_str().unwrap()]);
    run(&[]).says("no cluster is configured").says("windlass cluster");
    run(&["--lease-duration", "15s", "--watch-timeout", "1.5m"]).says("no cluster is configured");
    with(&scratch_dir().join("absent")).says("cannot read the kubeconfig");
    run(&["--kubeconfig", cluster().kubeconfig().to_str().unwrap(), "--context", "prod"])
        .says("one of windlass-local");
    with(&cluster().write_kubeconfig(json!({"token": "wrong"}), None))
        .says("refused the credentials");

    let hangs_up = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", hangs_up.local_addr().unwrap());
    std::thread::spawn(move || hangs_up.incoming().for_each(drop));
    with(&cluster().write_kubeconfig(json!({}), Some(&server)))
        .says(&format!("cannot reach the cluster at {server}"));

    let broken = scratch_file("config", "users:\n- name: a\n  user: {token: hunter2, [}\n");
    assert!(
        !with(&broken).says("config:3: this is not a valid kubeconfig").stderr.contains("hunter2")
    );
}

#[test]
fn a_bad_flag_of_run_says_what_is_expected() {
    for (flag, value, advice) in [
        ("--ceiling", "memory=1", "memoryMiB=1024"),
        ("--ceiling", "memoryMiB=1Gi", "a whole number"),
        ("--allow-registry", "https://registry.example.com", "no scheme"),
        ("--lease-duration", "2s", "from 3 to 3600"),
        ("--log-level", "verbose", "error, warn, info"),
        ("--otlp-endpoint", "collector:4318", "expected a URL"),
    ] {
        windlass().args(["run", flag, value]).run().failure().says(advice);
    }
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    cluster()
        .windlass()
        .args(["run", "--listen", &address])
        .run()
        .failure()
        .says("choose another address with --listen");
}
