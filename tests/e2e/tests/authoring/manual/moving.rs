//! Follows the guides for controller-runtime and kopf, from the objects that those operators leave.

use windlass_e2e::{Value, json, repo, repo_text};

use super::reader::Reader;
use super::sections;

const FINALIZER: &str = "example.com/farewell";

/// What a guide's "Before" leaves on a Greeting and its child.
struct Earlier {
    page: &'static str,
    finalizer: &'static str,
    field_manager: &'static str,
    child_labels: Value,
}

fn create(reader: &mut Reader, field_manager: &str, object: Value) -> Value {
    reader.save("object.json", &object.to_string());
    let command = format!("kubectl create -f object.json --field-manager {field_manager} -o json");
    reader.type_line(&command).parse().unwrap()
}

fn get(reader: &mut Reader, object: &str) -> Value {
    reader.type_line(&format!("kubectl get {object} -o json")).parse().unwrap()
}

/// Returns the child.
fn leave_objects(reader: &mut Reader, earlier: &Earlier) -> Value {
    let greeting = json!({
        "apiVersion": "example.com/v1", "kind": "Greeting", "spec": {"who": "world"},
        "metadata": {"name": "hello", "labels": {"team": "shop"}, "finalizers": [earlier.finalizer]},
    });
    let owner = json!({
        "apiVersion": "example.com/v1", "kind": "Greeting", "name": "hello",
        "uid": create(reader, earlier.field_manager, greeting)["metadata"]["uid"],
        "controller": true, "blockOwnerDeletion": true,
    });
    let child = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "data": {"message": "Hello, world!"},
        "metadata": {"name": "hello", "labels": earlier.child_labels, "ownerReferences": [owner]},
    });
    create(reader, earlier.field_manager, child)
}

fn move_over_and_back(reader: &mut Reader, earlier: &Earlier) {
    let page = repo_text(earlier.page);
    reader.type_line("mkdir guide && cd guide");
    let before = leave_objects(reader, earlier);

    reader.follow(&sections(&page, "After".."The way back"));
    let wait = "kubectl wait configmap/hello --timeout 3m --for";
    reader.type_line(&format!(r"{wait} 'jsonpath={{.metadata.labels.windlass\.dev/managed-by}}'"));
    let taken = get(reader, "configmap/hello");
    assert_eq!(taken["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(taken["metadata"]["labels"]["team"], earlier.child_labels["team"]);
    assert_eq!(taken["data"], before["data"]);
    assert_eq!(get(reader, "greeting/hello")["metadata"]["finalizers"], json!([FINALIZER]));

    // The plugin's own clean-up lets a Greeting go.
    reader.type_line("sed s/hello/other/ examples/hello.yaml | kubectl apply -f -");
    reader.type_line("kubectl wait configmap/other --for create --timeout 3m");
    reader.type_line("kubectl delete greeting/other --timeout 3m");

    reader.follow(&sections(&page, "The way back".."What does not carry over"));
    assert_eq!(get(reader, "configmap/hello")["metadata"], taken["metadata"]);
    assert_eq!(get(reader, "greeting/hello")["metadata"]["finalizers"], Value::Null);
    reader.type_line(
        "kubectl delete greeting/hello configmap/hello configmap/other --ignore-not-found",
    );
}

/// One test, so that both guides share a control plane.
#[test]
fn each_guide_takes_over_without_recreating_a_child_and_leads_back() {
    let mut reader = Reader::new();
    reader.follow(&sections(&repo_text("docs/tutorial.md"), "Start a cluster".."Run the plugin"));
    let crds = repo("host/cli/templates/common/crds");
    reader.type_line(&format!("kubectl apply -f '{}'", crds.display()));
    reader.type_line("kubectl create deployment greeter-operator --image operator --replicas 0");
    reader.type_line("timeout 180 sh -c 'until kubectl get greetings; do sleep 1; done'");

    let controller_runtime = Earlier {
        page: "docs/controller-runtime.md",
        finalizer: FINALIZER,
        field_manager: "manager",
        child_labels: json!({}),
    };
    let kopf = Earlier {
        page: "docs/kopf.md",
        finalizer: "kopf.zalando.org/KopfFinalizerMarker",
        field_manager: "OpenAPI-Generator",
        child_labels: json!({"team": "shop"}),
    };
    for earlier in [controller_runtime, kopf] {
        move_over_and_back(&mut reader, &earlier);
    }
}
