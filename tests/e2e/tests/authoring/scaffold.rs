//! `windlass new` and `windlass build`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use windlass_e2e::{Output, Run, repo, repo_text, scratch_dir, windlass};

use crate::{replace_in_file, share_dependencies};

/// Projects share a target folder, so each that is built needs a name of its own.
fn new_project(name: &str) -> PathBuf {
    let project = scratch_dir().join("a folder's name").join(name);
    windlass().arg("new").arg(&project).run().success();
    project
}

fn inside(project: &Path, args: &[&str]) -> Output {
    share_dependencies(windlass().args(args), project).run()
}

fn file_names(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn new_copies_the_whole_sdk() {
    let copy = new_project("whole").join("windlass/rust/sdk/src");
    assert_eq!(file_names(&copy), file_names(&repo("plugins/sdk/src")));
}

#[test]
fn new_points_editors_at_the_schemas_that_it_writes() {
    let project = new_project("edited");
    for (file, name) in [("plugin.yaml", "plugin"), ("scenarios/greeting.yaml", "scenario")] {
        let file = project.join(file);
        let text = fs::read_to_string(&file).unwrap();
        let path = text.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=");
        assert_eq!(
            fs::read_to_string(file.with_file_name(path.unwrap())).unwrap(),
            repo_text(&format!("schemas/{name}.schema.json"))
        );
    }
}

#[test]
fn new_fills_a_folder_that_exists_but_overwrites_nothing() {
    let project = scratch_dir();
    fs::write(project.join("README.md"), "mine").unwrap();
    inside(&project, &["new", "."]).failure().says("README.md already exists");
    assert_eq!(file_names(&project), ["README.md"]);

    fs::rename(project.join("README.md"), project.join("NOTES.md")).unwrap();
    inside(&project, &["new", ".", "--name", "chosen"]).success();
    assert!(fs::read_to_string(project.join("README.md")).unwrap().starts_with("# chosen\n"));
    assert_eq!(fs::read_to_string(project.join("NOTES.md")).unwrap(), "mine");
}

#[test]
fn new_refuses_a_name_that_a_plugin_cannot_have() {
    let dir = scratch_dir();
    for name in ["My_Plugin", "9lives", "dash-", "a\"b", &"n".repeat(64)] {
        inside(&dir, &["new", name]).failure().says("cannot name a plugin").says("--name");
    }
    assert_eq!(file_names(&dir), [""; 0]);
}

#[test]
fn build_outside_a_project_says_how_to_start_one() {
    inside(&scratch_dir(), &["build"]).failure().says("Cargo.toml").says("windlass new");
}

#[test]
fn a_failed_build_says_why_and_leaves_the_last_component() {
    let project = new_project("test");
    let (source, component) = (project.join("src/lib.rs"), project.join("plugin.wasm"));
    fs::write(&component, "the last good one").unwrap();

    replace_in_file(&source, "export!(Greeter);", "export!(Nobody);");
    inside(&project, &["build"]).failure().says("src/lib.rs").says("`Nobody`");
    replace_in_file(&source, "export!(Nobody);", "");
    inside(&project, &["build"]).failure().says("exports no plugin");
    assert_eq!(fs::read_to_string(component).unwrap(), "the last good one");
}

#[test]
fn build_refuses_a_manifest_that_no_cluster_can_honour() {
    let project = new_project("hopeless");
    let source = project.join("src/lib.rs");
    replace_in_file(&source, "Ok(manifest)", r#"Ok(manifest.finalizer("cleanup"))"#);
    inside(&project, &["build"]).failure().says("a name with a domain");

    replace_in_file(&source, r#""cleanup""#, r#""example.com""#);
    replace_in_file(&source, r#""configmaps""#, r#""configmap""#);
    inside(&project, &["build"]).failure().says(r#"set plural to "configmaps""#);
    assert!(!project.join("plugin.wasm").exists());

    // A custom kind takes such a finalizer, which may be an earlier operator's.
    replace_in_file(&source, r#""configmap""#, r#""configmaps""#);
    inside(&project, &["build"]).success().says("warning:").says("example.com/cleanup");
}

#[test]
fn a_panic_reaches_the_author_with_its_message_and_place() {
    let project = new_project("panicky");
    replace_in_file(
        &project.join("src/lib.rs"),
        r#"unwrap_or("Hello")"#,
        r#"expect("no manners")"#,
    );
    inside(&project, &["build", "-o", "out/new/p.wasm"]).success();
    let plan = inside(&project, &["plan", "out/new/p.wasm", "-f", "examples"]);
    plan.failure().says("panicked at src/lib.rs:").says("no manners");
}

#[test]
fn plan_finds_only_the_examples_and_crds_in_the_folder_of_a_project() {
    let project = new_project("planned");
    inside(&project, &["build"]).success();
    let stray = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hello}}";
    for (file, content) in [
        ("package.json", r#"{"name": "greeter"}"#),
        ("scenarios/fixture.yaml", stray),
        ("node_modules/a/b.json", "not JSON"),
        ("target/CACHEDIR.TAG", ""),
        ("target/c.yaml", "kind: Unfinished"),
    ] {
        fs::create_dir_all(project.join(file).with_file_name("")).unwrap();
        fs::write(project.join(file), content).unwrap();
    }
    let plan = |files: &[&str]| {
        let command = ["plan", "plugin.wasm", "--now", "2026-03-04", "-o", "json", "-f"];
        inside(&project, &[&command, files].concat())
    };
    let expected = plan(&["crds", "examples/hello.yaml"]).success().says("Hello").json();
    assert_eq!(plan(&["."]).success().json(), expected);

    plan(&["package.json"]).failure().says("missing key `apiVersion`");
    replace_in_file(&project.join("examples/hello.yaml"), "apiVersion", "apiversion");
    plan(&["."]).failure().says("did you mean `apiVersion`?");
}

/// Builds on a machine that has no toolchain, and no programs but these.
fn build_with_only(programs: &[(&str, &str)]) -> Output {
    let (project, bin) = (new_project("bare"), scratch_dir());
    for utility in ["cat", "chmod", "ln", "mkdir", "rm"] {
        symlink(Path::new("/bin").join(utility), bin.join(utility)).unwrap();
    }
    for (name, script) in programs {
        fs::write(bin.join(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(bin.join(name), Permissions::from_mode(0o755)).unwrap();
    }
    let cache = scratch_dir().join("a cache");
    windlass().arg("build").arg(project).env("PATH", bin).env("XDG_CACHE_HOME", cache).run()
}

#[test]
fn build_without_a_toolchain_says_how_to_get_one() {
    for programs in [&[][..], &[("conda", "exit 1"), ("rustup", "exit 1")]] {
        build_with_only(programs).failure().says("run: rustup target add wasm32-unknown-unknown");
    }
}

#[test]
fn build_adds_a_missing_target_with_rustup() {
    let programs = [("rustup", r#"echo "rustup: $*""#), ("cargo", "echo cargo ran >&2; exit 1")];
    build_with_only(&programs).says("rustup: target add wasm32-unknown-unknown").says("cargo ran");
}

#[test]
fn build_uses_the_toolchain_that_it_installed_from_conda() {
    let install = r#"while [ "$1" != --prefix ]; do shift; done
        mkdir -p "$2/bin"
        printf '#!/bin/sh\necho new cargo ran >&2; exit 1\n' > "$2/bin/cargo"
        chmod +x "$2/bin/cargo""#;
    build_with_only(&[("micromamba", install)]).says("Installing Rust").says("new cargo ran");
}
