//! What the command writes, names and refuses. Nothing is built here.

use std::fs;
use std::path::PathBuf;

use windlass_e2e::{Output, Run, Value, json, scratch_dir};

use super::{fixture, import};

const CONTROLLER: &str = "\
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata: {name: site.example.com}
spec:
  resyncPeriodSeconds: 20
  parentResource: {apiVersion: example.com/v1, resource: sites}
  childResources:
  - {apiVersion: apps/v1, resource: deployments, updateStrategy: {method: InPlace}}
  hooks:
    sync: {webhook: {url: 'http://site.hooks:8080/sync', timeout: 12s}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.example.com}
spec:
  group: example.com
  names: {kind: Site, plural: sites}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";
const SERVER: (&str, &[u8]) = ("sync.py", b"server.serve_forever()\n");

struct Imported {
    output: Output,
    project: PathBuf,
}

impl Imported {
    /// Imports the first of `files`, which lie in one folder.
    fn new(controllers: &str, files: &[(&str, &[u8])], flags: &[&str]) -> Self {
        let folder = scratch_dir();
        for (name, bytes) in files.iter().chain(&[("controller.yaml", controllers.as_bytes())]) {
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), bytes).unwrap();
        }
        let project = scratch_dir().join("project");
        let mut command = import("controller.yaml".as_ref(), files[0].0.as_ref(), &project);
        Self { output: command.current_dir(folder).args(flags).run(), project }
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    fn description(&self) -> Value {
        serde_json::from_str(&self.read("controller.json")).unwrap()
    }
}

#[track_caller]
fn changed(old: &str, new: &str) -> String {
    assert!(CONTROLLER.contains(old), "{old}");
    CONTROLLER.replacen(old, new, 1)
}

#[test]
fn the_manifest_and_the_limits_follow_from_the_controller() {
    let imported = Imported::new(CONTROLLER, &[SERVER], &[]);
    let expected = json!({
        "name": "site-example-com", "version": "0.1.0", "resyncSeconds": 20,
        "primaries": [
            {"apiVersion": "example.com/v1", "kind": "Site", "plural": "sites", "access": ["read", "status"]},
        ],
        "uses": [
            {"apiVersion": "apps/v1", "kind": "Deployment", "plural": "deployments", "access": ["own", "patch", "read"]},
        ],
        "finalizer": "metacontroller.windlass.dev/site-example-com",
        "inheritsFinalizers": ["metacontroller.io/compositecontroller-site.example.com"],
        "independentWrites": true, "extraRules": [],
    });
    assert_eq!(imported.description()["manifest"], expected);
    assert!(imported.read("plugin.yaml").contains("timeMillis: 12000"));
    assert!(imported.read("crds/sites.example.com.yaml").contains("kind: Site"));
    assert_eq!(imported.output.success().stderr, "");
}

#[test]
fn the_hook_and_the_files_that_it_names_are_copied_byte_for_byte() {
    let files: &[(&str, &[u8])] = &[
        (
            "sync.py",
            b"# coding: latin-1\r\n# \xe9 {{name}}\r\nimport os, parts.pod as pod\r\n'.env'",
        ),
        ("parts/pod.py", b"from shared import x\nT = 'pod.json'\n"),
        ("shared.py", b"x = 1"),
        ("pod.json", b"{}"),
        ("unrelated.py", b""),
        (".env", b"TOKEN=1"),
    ];
    let imported = Imported::new(CONTROLLER, files, &[]);
    for (at, (name, bytes)) in files.iter().enumerate() {
        let copy = fs::read(imported.project.join("hooks").join(name)).ok();
        assert_eq!(copy.as_deref(), (at < 4).then_some(*bytes), "{name}");
    }
}

#[test]
fn a_folder_is_copied_whole_and_its_hook_is_found() {
    for (folder, key, expected) in [
        ("python", "file", json!("hook.py")),
        (
            "javascript",
            "routes",
            json!({"sync": "sync.js", "finalize": "finalize.js", "customize": "customize.js"}),
        ),
    ] {
        let project = scratch_dir();
        let mut command = import(&fixture("controllers.yaml"), &fixture(folder), &project);
        command.args(["--controller", "fleet", "--crd"]).arg(fixture("crds.yaml"));
        let imported = Imported { output: command.run().success(), project };
        assert_eq!(imported.description()["hook"][key], expected);
        assert_eq!(imported.description()["controllers"].as_array().unwrap().len(), 1);
        assert_eq!(imported.project.join("hooks/decorate.js").exists(), folder == "javascript");
    }
}

#[test]
fn a_hook_may_be_taken_from_the_config_map_that_holds_it() {
    let holding = |data: &str| {
        let config_map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: site}";
        let text = format!("{CONTROLLER}---\n{config_map}\ndata: {data}\n");
        Imported::new(&text, &[("controller.yaml", b"")], &[])
    };
    let imported = holding("{main.py: server.serve_forever(), words.txt: Grüße}");
    assert_eq!(imported.description()["hook"]["file"], "main.py");
    assert_eq!(imported.read("hooks/words.txt"), "Grüße");
    holding("{words.txt: a}").output.failure().says("has no ConfigMap with a .py or .js key");
    holding("{../main.py: a}").output.failure().says("is not a file's name");
}

#[test]
fn a_config_map_in_a_file_of_its_own_brings_its_binary_data_and_the_deployment_beside_it() {
    let config_map = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: site}
data: {hook.js: module.exports = () => process.env.IMAGE}
binaryData: {table.json: WzFd}
";
    let deployment = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: site}
spec: {template: {spec: {containers: [{env: [{name: IMAGE, value: 'shop:1.2'}]}]}}}
";
    let import = |text: &str| Imported::new(CONTROLLER, &[("HOOK.YAML", text.as_bytes())], &[]);
    let both = import(&format!("{config_map}---\n{deployment}"));
    assert_eq!(both.description()["hook"]["env"], json!({"IMAGE": "shop:1.2"}));
    assert_eq!(both.read("hooks/table.json"), "[1]");
    assert!(!both.output.says("Deployment site").stderr.contains("environment variables"));
    import(config_map).output.success().says("no Deployment in these files gives it any");
}

#[test]
fn the_adapter_is_told_the_fields_of_a_built_in_child() {
    let schemas = Imported::new(CONTROLLER, &[SERVER], &[]).read("schemas.json");
    let schemas: Value = serde_json::from_str(&schemas).unwrap();
    let at = |path: &str| {
        path.split('.').fold(&schemas["Deployment.apps/v1"], |it, name| &it["fields"][name])
    };
    assert_eq!(*at("spec.template.spec.containers.image"), json!({}));
    assert_eq!(*at("spec.template.spec.containers.*"), Value::Null);
    assert_eq!(*at("spec.template.spec.nodeSelector.*"), json!({}));
}

#[test]
fn the_related_kinds_are_those_that_the_source_names() {
    let controller =
        changed("  hooks:\n", "  hooks:\n    customize: {webhook: {url: 'http://site/c'}}\n");
    for (source, expected) in [
        ("{'apiVersion': 'v1', 'resource': 'secrets'}, spec['nodes']", json!(["Secret"])),
        ("{apiVersion: \"batch/v1\", resource: \"jobs\"}", json!(["Job"])),
        ("[{'apiVersion': 'v1', 'resource': it} for it in ['nodes']]", json!(["Node"])),
        (
            "{'apiVersion': 'v1', 'resource': 'pods', 'namespaceSelector': {}}",
            json!(["Namespace", "Pod"]),
        ),
    ] {
        let imported = Imported::new(&controller, &[("sync.py", source.as_bytes())], &[]);
        let uses = imported.description()["manifest"]["uses"].as_array().unwrap()[1..].to_vec();
        assert!(uses.iter().all(|it| it["access"] == json!(["read"])), "{uses:?}");
        let mut kinds = Vec::from_iter(uses.iter().map(|it| it["kind"].as_str().unwrap()));
        kinds.sort_unstable();
        assert_eq!(json!(kinds), expected, "{source}");
    }
    let unknown = b"{'apiVersion': 'acme.io/v1', 'resource': 'issuers'}";
    let imported = Imported::new(&controller, &[("sync.py", unknown)], &[]);
    imported.output.success().says("ask for issuers, whose kind is unknown");
}

#[test]
fn what_is_not_carried_over_is_named_in_warnings_and_in_the_readme() {
    let controller = changed(
        "resource: sites",
        "resource: sites, revisionHistory: {}, ignoreStatusChanges: true",
    )
    .replace("timeout: 12s", "etag: {enabled: true}")
    .replace("resyncPeriodSeconds", "resyncPeriodSecond")
    .replace(
        "apps/v1, resource: deployments",
        "rbac.authorization.k8s.io/v1, resource: rolebindings",
    )
    .replace("InPlace", "RollingInPlace")
    .replace("x-kubernetes-preserve-unknown-fields: true", "properties: {status: {type: object}}")
        + "---
apiVersion: apps/v1
kind: Deployment
metadata: {name: site}
spec: {template: {spec: {containers: [{command: [python, /hooks/sync.py, --port=80], env: [
  {name: TOKEN, valueFrom: {secretKeyRef: {name: a, key: b}}}, {name: MODE, value: fast}]}]}}}";
    let imported =
        Imported::new(&controller, &[("sync.py", b"import requests, ssl\nopen('/a')")], &[]);
    let (readme, description) = (imported.read("README.md"), imported.description());
    let stderr = imported.output.success().stderr;
    for note in [
        "controller.yaml:6: spec.parentResource.revisionHistory: not carried over",
        "ignoreStatusChanges: not carried over",
        "webhook.etag: not carried over",
        "did you mean resyncPeriodSeconds?",
        "one at a time, with no revision history",
        "asks for `bind`",
        "a Site gets no observedGeneration or conditions",
        "TOKEN is not carried over",
        "leaves out Deployment site",
        "hooks/sync.py imports requests",
        "imports ssl: it cannot be built with that",
        "hooks/sync.py opens a file",
    ] {
        assert!(stderr.contains(note) && readme.contains(note), "{note} is not in:\n{stderr}");
    }
    let hook = json!({"file": "sync.py", "args": ["--port=80"], "env": {"MODE": "fast"}});
    assert_eq!(description["hook"], hook);
}

#[test]
fn what_cannot_be_imported_is_refused_with_its_fix_and_nothing_is_written() {
    let first = CONTROLLER.split("---").next().unwrap();
    let twice = format!("{}---\n{CONTROLLER}", first.replace("site.example.com", "other"));
    let two_servers = twice.replacen("site.hooks", "other.hooks", 1);
    for (controllers, hook, fault) in [
        (first.to_owned(), "sync.py", "sites of example.com/v1 is no built-in kind; give its CRD"),
        (changed("deployments", "deployment"), "sync.py", "did you mean deployments?"),
        (changed("InPlace", "inplace"), "sync.py", "controller.yaml:8: spec.childResources[0]"),
        (changed("sites}", "sites, labelSelector: {app: a}}"), "sync.py", "matchLabels"),
        (changed("sync: {", "synk: {"), "sync.py", "`sync` is missing"),
        (changed("'http://site.hooks:8080/sync'", "site"), "sync.py", "expected a URL"),
        (changed("k8s.io/v1\n", "k8s.io/v1beta1\n"), "sync.py", "use apiextensions.k8s.io/v1"),
        (changed("Namespaced", "cluster"), "sync.py", "controller.yaml:18: spec.scope"),
        (changed("Composite", "Other"), "sync.py", "has no CompositeController"),
        (twice.clone(), "sync.py", "Site is already a parent of other"),
        (two_servers, "sync.py", "--controller with one of other, site.example.com"),
        (CONTROLLER.to_owned(), "sync.jsonnet", "neither Python (.py) nor JavaScript"),
    ] {
        let imported = Imported::new(&controllers, &[(hook, SERVER.1)], &[]);
        imported.output.failure().says(fault);
        assert!(!imported.project.exists(), "{fault}");
    }
    Imported::new(&twice, &[SERVER], &["--controller", "other"]).output.success();
}
