//! `windlass dev` on a new project, through good and bad saves.

use std::fs::File;
use std::path::Path;

use windlass_e2e::{Process, Run, scratch_dir, scratch_file, tool, wait_for, windlass};

use crate::{replace_in_file, share_dependencies};

#[test]
fn dev_takes_each_save_and_outlasts_the_bad_ones() {
    let project = scratch_dir().join("live-greeter");
    windlass().arg("new").arg(&project).run().success();
    let mut dev = Process::spawn(share_dependencies(windlass().arg("dev"), &project));
    let kubeconfig = wait_for("dev to print its kubeconfig", || {
        dev.logs()
            .lines()
            .find_map(|line| Some(line.strip_prefix("export KUBECONFIG=")?.to_owned()))
    });
    let kubectl_get = |what: &str, format: &str| {
        let arguments = ["get", what, "-o", format, "--kubeconfig", &kubeconfig, "--cache-dir"];
        tool("kubectl").args(arguments).arg(project.join(".kubectl")).run().success().stdout
    };
    dev.wait_for_log("+ create ConfigMap default/hello");
    assert_eq!(kubectl_get("configmap/hello", "jsonpath={.data.message}"), "Hello, world!");

    let (source, example) = (project.join("src/lib.rs"), project.join("examples/hello.yaml"));
    replace_in_file(&source, r#""{salutation}, {}!""#, r#""{no_such_name}, {}?""#);
    dev.wait_for_log("cannot find value `no_such_name`");
    replace_in_file(&example, "who: world", "who: [");
    dev.wait_for_log("hello.yaml:6: not valid YAML");
    replace_in_file(&example, "who: [", "who: moon");
    dev.wait_for_log(r#"~ data.message: "Hello, world!" -> "Hello, moon!""#);

    replace_in_file(&source, "no_such_name", "salutation");
    dev.wait_for_log(r#"-> "Hello, moon?""#);
    replace_in_file(&project.join("plugin.yaml"), "Hello", "Ahoy");
    dev.wait_for_log(r#"-> "Ahoy, moon?""#);

    let export = scratch_file("export.yaml", kubectl_get("greetings,configmaps", "yaml"));
    let plan = |flags: &[&str]| {
        let mut plan = windlass();
        plan.current_dir(&project).args(["plan", "plugin.wasm", "-f", "-"]).args(flags);
        String::from_utf8(plan.stdin(File::open(&export).unwrap()).output().unwrap().stdout)
            .unwrap()
    };
    let settled =
        "Greeting default/hello\n  no changes\n\n1 call: 0 to create, 0 to change, 0 to delete\n";
    assert_eq!(plan(&["--config", "plugin.yaml"]), settled);
    assert!(plan(&[]).contains(r#"~ data.message: "Ahoy, moon?" -> "Hello, moon?""#));

    dev.send_sigterm();
    assert!(dev.wait_for_exit().success());
    assert!(!Path::new(&kubeconfig).exists(), "the control plane's files remain");
}
