//! Input from which no types can be made.

use std::fs;

use windlass_e2e::{Output, Run, cluster, repo, scratch_dir, windlass};

const GREETINGS: &str = "host/cli/templates/common/crds/greetings.yaml";

fn new_from_edited(old: &str, new: &str) -> (Output, bool) {
    let folder = scratch_dir();
    let crd = fs::read_to_string(repo(GREETINGS)).unwrap();
    assert!(crd.contains(old));
    fs::write(folder.join("crd.yaml"), crd.replace(old, new)).unwrap();
    let mut command = windlass();
    command.current_dir(&folder).args(["new", "made", "--language", "go", "--crd", "crd.yaml"]);
    (command.run(), folder.join("made").exists())
}

#[test]
fn a_broken_crd_is_named_with_its_fault_and_nothing_is_written() {
    for (old, new, fault) in [
        ("kind: CustomResourceDefinition", "kind: Other", "there is no CustomResourceDefinition"),
        ("k8s.io/v1", "k8s.io/v1beta1", "only as apiextensions.k8s.io/v1"),
        ("scope: Namespaced", "scope: Global", "spec.scope"),
        ("served: true", "served: false", "serves no version"),
        ("kind: Greeting,", "kind: 'Gree\"ting',", "as a kind"),
        ("{type: string, minLength: 1}", "{type: text}", ".spec.who has the type \"text\""),
        ("{type: string, minLength: 1}", "{}", ".spec.who has no type"),
        ("{type: string, minLength: 1}", "{$ref: other.json}", ".spec.who has a $ref"),
    ] {
        let (output, was_written) = new_from_edited(old, new);
        output.failure().says("crd.yaml").says(fault);
        assert!(!was_written);
    }
}

#[test]
fn an_example_that_cannot_be_made_valid_is_written_with_a_warning() {
    let rule =
        "{type: string, x-kubernetes-validations: [{rule: self == 'you', message: only you}]}";
    let (output, was_written) = new_from_edited("{type: string, minLength: 1}", rule);
    output.success().says("edit examples/example.yaml").says("only you");
    assert!(was_written);
}

#[test]
fn types_replaces_its_own_file_and_no_other() {
    let file = scratch_dir().join("plugin.go");
    let types =
        || windlass().args(["types", "--crd"]).arg(repo(GREETINGS)).arg("-o").arg(&file).run();
    types().success();
    types().success();
    fs::write(&file, "mine").unwrap();
    types().failure().says("was not written by `windlass types`");
    assert_eq!(fs::read_to_string(&file).unwrap(), "mine");
}

#[test]
fn a_kind_that_the_cluster_lacks_gets_the_nearest_name() {
    let mut types = cluster().windlass();
    types.args(["types", "--language", "rust", "deploymnets"]);
    types.run().failure().says("did you mean deployments.apps?");
}
