//! Follows docs/tutorial.md, and holds the README to what that prints.

use windlass_e2e::{repo, repo_text};

use super::reader::{Reader, shows};
use super::{code_blocks, sections};

#[test]
fn every_command_of_the_tutorial_works_as_written_and_prints_what_it_and_the_readme_show() {
    let mut reader = Reader::new();
    reader.follow(&repo_text("docs/tutorial.md"));

    let readme = code_blocks(&repo_text("README.md"));
    let sessions = readme.iter().filter(|(language, _)| language == "console");
    let quoted = Vec::from_iter(sessions.flat_map(|(_, text)| text.split("$ ").skip(1)));
    assert!(!quoted.is_empty(), "the README shows no swap");
    let mut typed = reader.transcript.iter();
    for (command, expected) in quoted.iter().map(|it| it.split_once('\n').unwrap()) {
        assert!(
            typed.any(|(typed, output)| typed == command && shows(output, expected)),
            "README.md: in the tutorial, `{command}` does not print:\n{expected}"
        );
    }
}

#[test]
fn the_readmes_swap_with_kubectl_works_as_written_and_leaves_the_plugin_ready() {
    let mut reader = Reader::new();
    reader.follow(&sections(&repo_text("docs/tutorial.md"), "Start a cluster".."Run the plugin"));
    reader.type_line(&format!("cd '{}'", repo("").display()));
    // What kubectl discovers may lag behind what the host has seen.
    reader.type_line("kubectl apply -f plugins/workload-fanout/crds");
    let kinds = "workloads,workloadregistrations,deploymenttargets";
    reader.type_line(&format!("timeout 180 sh -c 'until kubectl get {kinds}; do sleep 1; done'"));

    reader.follow(&sections(&repo_text("README.md"), "Swapping with kubectl alone".."The manual"));
    let (_, status) = reader.transcript.last().unwrap();
    let expected = "workload-fanout … Rejected … this is not WebAssembly…";
    assert!(shows(status, expected), "{status}");
    reader.type_line(
        "kubectl -n windlass-system wait pluginstatus --all --for condition=Ready --timeout 2m",
    );
}

#[test]
fn the_readmes_plugin_is_the_one_that_the_sdks_documentation_compiles() {
    let first_plugin =
        |page| code_blocks(&repo_text(page)).into_iter().find(|(it, _)| it == "rust");
    assert_eq!(first_plugin("README.md").unwrap(), first_plugin("plugins/sdk/README.md").unwrap());
}
