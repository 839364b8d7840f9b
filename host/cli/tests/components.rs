//! The `windlass` binary as the compiling child, and `inspect`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use flate2::write::GzEncoder;
use serde_json::Value;
use windlass_model::{CompileError, Digest};
use windlass_sandbox::{Compilation, CompileLimits, Options, Sandbox};

const WINDLASS: &str = env!("CARGO_BIN_EXE_windlass");

fn puppet() -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/guests/puppet.wasm");
    assert!(path.exists(), "the puppet guest is missing: run scripts/build-guests");
    path
}

fn sleeper() -> Vec<u8> {
    wat::parse_str(include_str!("../../../tests/guests/sleeper.wat")).unwrap()
}

/// A valid component with one function so long that compiling it takes hundreds of MiB.
fn monster() -> Vec<u8> {
    let body =
        "(if (i32.load (local.get 0)) (then (local.set 0 (call 0 (local.get 0)))))".repeat(150_000);
    wat::parse_str(format!("(component (core module (memory 1) (func (export \"f\") (param i32) (result i32) {body} (local.get 0))))")).unwrap()
}

fn in_child(compile_limits: CompileLimits) -> Sandbox {
    let compilation = Compilation::InChildOf(WINDLASS.into());
    Sandbox::new(Options { compilation, compile_limits, ..Options::default() }).unwrap()
}

fn inspect(command: &mut Command, folder: &Path, arguments: &[&str]) -> Output {
    command
        .current_dir(folder)
        .env("XDG_CACHE_HOME", folder)
        .arg("inspect")
        .args(arguments)
        .output()
        .unwrap()
}

fn report(output: &Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[cfg(target_os = "linux")]
#[test]
fn compiling_is_held_to_its_memory_limit() {
    let sandbox = in_child(CompileLimits { memory_mib: 128, ..CompileLimits::default() });
    let error = sandbox.load(&monster()).err().unwrap();
    assert!(
        matches!(&error, CompileError::Invalid(text) if text.contains("more than 128 MiB")),
        "{error}"
    );
    sandbox.load(&sleeper()).unwrap();
}

#[test]
fn compiling_is_held_to_its_time_limit() {
    let sandbox =
        in_child(CompileLimits { time: Duration::from_millis(20), ..CompileLimits::default() });
    let error = sandbox.load(&monster()).err().unwrap();
    assert!(error.to_string().contains("longer than 20ms"), "{error}");
}

#[cfg(target_os = "linux")]
#[test]
fn compiling_works_after_the_executable_is_replaced() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (program, pipe) = (folder.path().join("windlass"), folder.path().join("plugin.wasm"));
    fs::hard_link(WINDLASS, &program).unwrap();
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // Opening waits until the command is running and has opened its end.
            let mut pipe = fs::File::options().write(true).open(&pipe).unwrap();
            fs::remove_file(&program).unwrap();
            fs::write(&program, "something else").unwrap();
            pipe.write_all(&sleeper()).unwrap();
        });
        let output =
            inspect(&mut Command::new(&program), folder.path(), &["plugin.wasm", "-o", "json"]);
        assert_eq!(report(&output)["manifest"]["name"], "sleeper");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn plugins_run_where_there_is_no_address_space_for_the_pool() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("plugin.wasm"), sleeper()).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -v 33554432 && exec "$0" "$@""#, WINDLASS]);
    let output = inspect(&mut shell, folder.path(), &["plugin.wasm", "-o", "json"]);
    assert_eq!(report(&output)["manifest"]["name"], "sleeper");
}

#[test]
fn inspect_shows_the_unzipped_digest_and_points_out_dangerous_rights() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = fs::read(puppet()).unwrap();
    fs::write(folder.path().join("puppet.wasm.gz"), gzip(&bytes)).unwrap();
    let config = "namespaces: [shop]
settings:
  manifest:
    uses: [{apiVersion: v1, kind: Secret, plural: secrets, access: [read]}]";
    fs::write(folder.path().join("plugin.yaml"), config).unwrap();
    let run = |format| {
        inspect(
            &mut Command::new(WINDLASS),
            folder.path(),
            &["puppet.wasm.gz", "--config", "plugin.yaml", "-o", format],
        )
    };

    let report = report(&run("json"));
    assert_eq!(report["digest"], Digest::of(&bytes).to_string());
    assert_eq!(report["size"], bytes.len());
    assert_eq!(report["manifest"]["uses"][0]["kind"], "Secret");
    assert!(
        report["imports"].as_array().unwrap().contains(&"windlass:reconcile/plan@1.1.0".into())
    );
    let text = String::from_utf8(run("text").stdout).unwrap();
    let (_, dangers) = text.split_once("Review before granting:").expect(&text);
    assert!(dangers.contains("secrets in shop"), "{text}");
}

#[test]
fn inspect_names_a_bad_file_and_its_fault() {
    let folder = tempfile::tempdir().unwrap();
    let (whole, zipped) = (sleeper(), gzip(&sleeper()));
    let bomb = gzip(&vec![0; 1 << 20]).repeat(129);
    fs::create_dir(folder.path().join("folder")).unwrap();
    for (name, bytes, fault) in [
        ("cut.wasm", Some(&whole[..400]), "truncated"),
        ("cut.wasm.gz", Some(&zipped[..100]), "cut short"),
        ("bomb.wasm.gz", Some(&bomb[..]), "more than 128 MiB"),
        ("core.wasm", Some(&b"\0asm\x01\0\0\0"[..]), "not a component"),
        ("missing.wasm", None, "No such file"),
        ("folder", None, "is a folder"),
    ] {
        bytes.inspect(|bytes| fs::write(folder.path().join(name), bytes).unwrap());
        let output = inspect(&mut Command::new(WINDLASS), folder.path(), &[name]);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && stderr.contains(name) && stderr.contains(fault),
            "{stderr}"
        );
    }
}
