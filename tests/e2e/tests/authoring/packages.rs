//! The SDKs as packages. Each is installed outside the checkout, and builds the plugin in its README.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use windlass_e2e::{Run, repo, repo_text, scratch_dir, windlass};

use crate::{check_types, share_dependencies};

const VERSION: &str = env!("CARGO_PKG_VERSION");

static PACKAGES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = scratch_dir();
    Command::new(repo("scripts/package-sdks")).arg(&folder).run().success();
    folder
});

fn run(folder: &Path, words: &[&str]) {
    Command::new(words[0]).args(&words[1..]).current_dir(folder).run().success();
}

fn package(name: &str) -> String {
    PACKAGES.join(name).to_str().unwrap().to_owned()
}

/// Writes the README's first block of this language as the plugin's source.
fn copy_example(readme: &Path, language: &str, source: &Path) {
    let readme = fs::read_to_string(readme).unwrap();
    let example = readme.split_once(&format!("```{language}\n")).unwrap().1;
    fs::create_dir_all(source.parent().unwrap()).unwrap();
    fs::write(source, example.split_once("```").unwrap().0).unwrap();
}

/// A build also runs the component, to check its manifest, and warns if that fails.
fn builds(command: &mut Command, project: &Path) {
    let output = share_dependencies(command.arg("build"), project).run().success().says("Built");
    assert!(!output.stderr.contains("not checked"), "{}", output.stderr);
}

#[test]
fn the_crate_builds_a_plugin() {
    let project = scratch_dir();
    let name = format!("windlass-sdk-{VERSION}");
    run(&project, &["tar", "-xzf", &package(&format!("{name}.crate"))]);
    assert!(project.join(&name).join("LICENSE").is_file());
    copy_example(&project.join(&name).join("README.md"), "rust", &project.join("src/lib.rs"));
    let manifest = repo_text("host/cli/templates/rust/Cargo.toml.in");
    let manifest = manifest.replace("{{name}}", "packaged").replace("windlass/rust/sdk", &name);
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::write(project.join("plugin.yaml"), "settings: {pager: ops}").unwrap();
    builds(&mut windlass(), &project);
}

#[test]
fn the_wheel_builds_a_plugin_in_place_of_the_binarys_own_sdk() {
    let project = scratch_dir();
    run(&project, &["python3", "-m", "venv", ".venv"]);
    let wheel = package(&format!("windlass_sdk-{VERSION}-py3-none-any.whl"));
    let pip = project.join(".venv/bin/pip");
    run(&project, &[pip.to_str().unwrap(), "install", "--no-index", &wheel]);
    let python = fs::read_dir(project.join(".venv/lib")).unwrap().next().unwrap().unwrap();
    let installed = python.path().join("site-packages");
    let about = installed.join(format!("windlass_sdk-{VERSION}.dist-info"));
    assert!(about.join("licenses/LICENSE").is_file());
    copy_example(&about.join("METADATA"), "python", &project.join("plugin.py"));

    fs::write(installed.join("windlass/only_here.py"), "").unwrap();
    let source = fs::read_to_string(project.join("plugin.py")).unwrap();
    fs::write(project.join("plugin.py"), source + "import windlass.only_here\n").unwrap();
    builds(&mut windlass(), &project);
}

#[test]
fn the_npm_package_has_types_and_builds_a_plugin_in_place_of_the_binarys_own_sdk() {
    let project = scratch_dir();
    let template = |name: &str| repo_text(&format!("host/cli/templates/typescript/{name}.in"));
    let mut config: serde_json::Value = template("tsconfig.json").parse().unwrap();
    config["compilerOptions"]["paths"] = serde_json::json!({});
    fs::write(project.join("tsconfig.json"), config.to_string()).unwrap();
    fs::write(project.join("package.json"), template("package.json").replace("{{name}}", "mine"))
        .unwrap();
    let tarball = package(&format!("windlass-{VERSION}.tgz"));
    run(&project, &["npm", "install", "--no-audit", "--no-fund", "--prefer-offline", &tarball]);
    let installed = project.join("node_modules/windlass");
    assert!(installed.join("LICENSE").is_file());
    let plugin = project.join("src/plugin.ts");
    copy_example(&installed.join("README.md"), "ts", &plugin);
    check_types(&project);

    let append = |file: &Path, line| fs::write(file, fs::read_to_string(file).unwrap() + line);
    append(&installed.join("src/index.ts"), "export const onlyHere = () => {};").unwrap();
    append(&plugin, "import { onlyHere } from 'windlass'; onlyHere();").unwrap();
    builds(&mut windlass(), &project);
}

#[test]
fn the_go_module_builds_a_plugin() {
    let (project, modules) = (scratch_dir(), scratch_dir());
    let environment = [
        ("GOPROXY", format!("file://{}", package("goproxy"))),
        ("GONOSUMDB", "windlass.dev".into()),
        ("GOMODCACHE", modules.to_str().unwrap().into()),
        // So that the scratch folder can be removed.
        ("GOFLAGS", "-modcacherw".into()),
    ];
    for words in [&["mod", "init", "example.com/contacts"][..], &["get", "windlass.dev/windlass"]] {
        let mut go = Command::new("go");
        go.args(words).envs(environment.clone()).current_dir(&project).run().success();
    }
    let installed = modules.join(format!("windlass.dev/windlass@v{VERSION}"));
    assert!(installed.join("LICENSE").is_file());
    copy_example(&installed.join("README.md"), "go", &project.join("plugin.go"));
    builds(windlass().envs(environment), &project);
}
