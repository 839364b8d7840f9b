//! What the in-memory cluster does beyond single writes, which the end-to-end tests compare with a
//! real server.

use std::sync::Arc;

use futures::{FutureExt, StreamExt};
use serde_json::{Value, json};
use windlass_cluster::{
    ApiError, Clock, Cluster, Collection, Permission, Request, Verb, WatchEvent, WatchStream,
    Written,
};
use windlass_harness::memory::MemoryCluster;
use windlass_input::{self as input, files};
use windlass_model::{Key, Kind, Resource, Selector};

struct Noon;

#[async_trait::async_trait]
impl Clock for Noon {
    fn now(&self) -> u64 {
        12 * 3_600_000
    }

    async fn sleep_until(&self, _: u64) {}
}

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: boats.test.io}
spec:
  group: test.io
  scope: Namespaced
  names: {kind: Boat, plural: boats}
  versions:
  - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: &schema {openAPIV3Schema: {type: object, properties: {
      spec: {type: object, properties: {crew: {type: integer, default: 2, minimum: 1}, hull: {type: string}},
        x-kubernetes-validations: [{rule: 'self.crew >= oldSelf.crew', message: nobody leaves}]}}}}}
  - {name: v2, served: true, storage: false, schema: *schema}
";

fn yaml(text: &str) -> Value {
    input::parse("test", text.as_bytes()).unwrap()
}

/// The server answers without waiting, so no runtime is needed.
fn now<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().expect("the in-memory cluster answers at once")
}

fn cluster() -> MemoryCluster {
    let cluster = MemoryCluster::new(Arc::new(Noon));
    apply(&cluster, CRD).unwrap();
    apply(&cluster, "{apiVersion: v1, kind: Namespace, metadata: {name: sea}}").unwrap();
    cluster
}

fn request(cluster: &dyn Cluster, object: &Value, verb: Verb) -> Request {
    let resource = now(cluster.discover(&Kind::of(object).unwrap())).unwrap().unwrap().resource;
    let key = Key::new(
        if resource.cluster_scoped { "" } else { "sea" },
        object["metadata"]["name"].as_str().unwrap(),
    );
    Request::new(resource, key, verb)
}

fn apply(cluster: &dyn Cluster, text: &str) -> Result<Value, ApiError> {
    let object = yaml(text);
    now(cluster.write(request(cluster, &object, Verb::Apply(object.clone()))))
        .map(|written| written.object.unwrap().value())
}

fn delete(cluster: &dyn Cluster, object: &Value) -> Written {
    now(cluster.write(request(cluster, object, Verb::Delete { uid: None, resource_version: None })))
        .unwrap()
}

fn boat(name: &str, metadata: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: test.io/v1, kind: Boat, metadata: {{name: {name}, {metadata}}}, spec: {{{spec}}}}}"
    )
}

fn boats() -> Collection {
    Collection::all(Resource::namespaced("test.io/v1", "Boat", "boats"))
}

fn names(cluster: &dyn Cluster) -> Vec<String> {
    now(cluster.list(&boats()))
        .unwrap()
        .objects
        .iter()
        .map(|object| object.key.name.to_string())
        .collect()
}

fn owned_by(owners: &[&Value]) -> String {
    let reference = |owner: &&Value| json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]});
    format!("ownerReferences: {}", owners.iter().map(reference).collect::<Value>())
}

fn drain(watch: &mut WatchStream) -> Vec<String> {
    let mut seen = Vec::new();
    while let Some(next) = watch.next().now_or_never() {
        match next {
            Some(Ok(WatchEvent::Applied(object))) => {
                seen.push(format!("applied {}", object.key.name))
            }
            Some(Ok(WatchEvent::Deleted(object))) => {
                seen.push(format!("deleted {}", object.key.name))
            }
            Some(Ok(WatchEvent::Bookmark(_))) => {}
            Some(Err(error)) => seen.push(error.code.to_string()),
            None => return [seen, vec!["closed".into()]].concat(),
        }
    }
    seen
}

#[test]
fn uids_depend_on_the_name_and_not_on_the_order_of_writes() {
    let (first, second) = (cluster(), cluster());
    apply(&second, &boat("other", "", "")).unwrap();
    let made = apply(&first, &boat("a", "", "")).unwrap();
    assert_eq!(made["metadata"]["creationTimestamp"], "1970-01-01T12:00:00Z");
    assert_eq!(
        apply(&second, &boat("a", "", "")).unwrap()["metadata"]["uid"],
        made["metadata"]["uid"]
    );
    delete(&first, &made);
    assert_ne!(
        apply(&first, &boat("a", "", "")).unwrap()["metadata"]["uid"],
        made["metadata"]["uid"]
    );
}

#[test]
fn a_crd_defaults_prunes_and_validates_in_the_words_of_the_server() {
    let cluster = cluster();
    let object = yaml(&boat("a", "", "mast: 1"));
    let create = request(&cluster, &object, Verb::Create(object.clone()));
    let strict = now(cluster.write(Request { strict: true, ..create.clone() })).unwrap_err();
    assert_eq!(
        strict.message,
        r#"Boat in version "v1" cannot be handled as a Boat: strict decoding error: unknown field "spec.mast""#
    );
    let written = now(cluster.write(create)).unwrap();
    assert_eq!(written.warnings, [r#"unknown field "spec.mast""#]);
    assert_eq!(written.object.unwrap().value()["spec"], json!({"crew": 2}));
    let refusal = |spec| apply(&cluster, &boat("a", "", spec)).unwrap_err().message;
    assert_eq!(
        refusal("crew: 0"),
        r#"Boat.test.io "a" is invalid: spec.crew: Invalid value: 0: spec.crew in body should be greater than or equal to 1"#
    );
    assert_eq!(
        refusal("crew: 1"),
        r#"Boat.test.io "a" is invalid: spec: Invalid value: nobody leaves"#
    );
}

#[test]
fn a_rule_that_cannot_run_offline_is_skipped_and_named() {
    let cluster = cluster();
    apply(&cluster, &CRD.replace("self.crew >= oldSelf.crew", "cel.bind(n, self.crew, n > 0)"))
        .unwrap();
    apply(&cluster, &boat("a", "", "")).unwrap();
    assert_eq!(
        cluster.unchecked(),
        ["only a real server can check the rule `cel.bind(n, self.crew, n > 0)` of boats.test.io"
            .into()]
        .into()
    );
}

#[test]
fn a_field_that_a_built_in_kind_lacks_is_kept_and_named() {
    let (cluster, other) = (cluster(), cluster());
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, \
               spec: {containers: [{name: a, imagePulPolicy: Always}]}}";
    apply(&cluster, pod).unwrap();
    let stored = cluster.objects().into_iter().find(|object| object["kind"] == "Pod").unwrap();
    assert_eq!(stored["spec"]["containers"][0]["imagePulPolicy"], "Always");
    assert_eq!(
        Vec::from_iter(cluster.unchecked()),
        [
            "Kubernetes 1.34 refuses or drops the field spec.containers[0].imagePulPolicy, which its \
          Pod does not have; did you mean `imagePullPolicy`?"
        ]
    );
    assert!(other.unchecked().is_empty());
}

#[test]
fn every_served_version_shows_the_same_objects() {
    let cluster = cluster();
    apply(&cluster, &boat("a", "", "")).unwrap();
    let listed =
        now(cluster.list(&Collection::all(Resource::namespaced("test.io/v2", "Boat", "boats"))))
            .unwrap();
    assert_eq!(listed.objects[0].value()["apiVersion"], "test.io/v2");
}

#[test]
fn a_dependent_goes_with_its_last_owner() {
    let cluster = cluster();
    let [a, b] = ["a", "b"].map(|name| apply(&cluster, &boat(name, "", "")).unwrap());
    let child = apply(&cluster, &boat("child", &owned_by(&[&a, &b]), "")).unwrap();
    apply(&cluster, &boat("grandchild", &owned_by(&[&child]), "")).unwrap();
    delete(&cluster, &a);
    assert_eq!(
        now(cluster.get(&boats().resource, &Key::new("sea", "child")))
            .unwrap()
            .unwrap()
            .owners
            .len(),
        1
    );
    delete(&cluster, &b);
    assert!(names(&cluster).is_empty());
    apply(&cluster, &boat("late", &owned_by(&[&a]), "")).unwrap();
    assert!(names(&cluster).is_empty());
}

#[test]
fn a_deleted_namespace_refuses_creates_and_waits_for_finalizers() {
    let cluster = cluster();
    let sea = yaml("{apiVersion: v1, kind: Namespace, metadata: {name: sea}}");
    apply(&cluster, &boat("free", "", "")).unwrap();
    apply(&cluster, &boat("held", "finalizers: [test.io/hold]", "")).unwrap();
    assert_eq!(delete(&cluster, &sea).object.unwrap().status()["phase"], "Terminating");
    assert_eq!(names(&cluster), ["held"]);
    assert!(apply(&cluster, &boat("new", "", "")).unwrap_err().has_cause("NamespaceTerminating"));
    apply(&cluster, &boat("held", "", "")).unwrap();
    assert_eq!(
        apply(&cluster, &boat("new", "", "")).unwrap_err().message,
        r#"namespaces "sea" not found"#
    );
}

#[test]
fn a_deleted_crd_takes_its_objects_and_closes_their_watches() {
    let cluster = cluster();
    let owner = apply(&cluster, &boat("a", "", "")).unwrap();
    apply(
        &cluster,
        &format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: log, {}}}}}",
            owned_by(&[&owner])
        ),
    )
    .unwrap();
    let mut watch = now(cluster.watch(&boats(), cluster.revision())).unwrap();
    delete(&cluster, &yaml(CRD));
    assert_eq!(drain(&mut watch), ["deleted a", "closed"]);
    assert!(now(cluster.list(&boats())).unwrap_err().is_not_found());
    assert!(cluster.objects().iter().all(|object| object["kind"] == "Namespace"));
}

#[test]
fn a_watch_from_before_a_compaction_is_too_old() {
    let cluster = cluster();
    let start = cluster.revision();
    let red = boats().matching(Selector::default().and("colour", "red"));
    let mut watch = now(cluster.watch(&red, start)).unwrap();
    for labels in ["", "labels: {colour: red}", "labels: {colour: blue}"] {
        apply(&cluster, &boat("a", labels, "")).unwrap();
    }
    assert_eq!(drain(&mut watch), ["applied a", "deleted a"]);
    cluster.compact();
    assert_eq!(drain(&mut watch), ["closed"]);
    assert_eq!(drain(&mut now(cluster.watch(&red, start)).unwrap()), ["410", "closed"]);
    assert!(drain(&mut now(cluster.watch(&red, cluster.revision())).unwrap()).is_empty());
}

#[test]
fn an_account_may_do_what_is_bound_to_it_and_cannot_grant_more() {
    let cluster = cluster();
    let role = |name: &str, rules: &str| {
        format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: {name}}}, rules: [{rules}]}}"
        )
    };
    let rule = |verbs: &str| {
        format!(
            "{{apiGroups: [test.io, rbac.authorization.k8s.io], resources: [boats, roles], verbs: [{verbs}]}}"
        )
    };
    let binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: crew}, roleRef: {kind: Role, name: crew},
        subjects: [{kind: ServiceAccount, namespace: port, name: mate}]}";
    apply(&cluster, binding).unwrap();
    apply(&cluster, &role("crew", &rule("patch"))).unwrap();
    let mate = cluster.impersonate("system:serviceaccount:port:mate");
    assert_eq!(
        apply(&*mate, &boat("a", "", "")).unwrap_err().message,
        r#"boats.test.io is forbidden: User "system:serviceaccount:port:mate" cannot create resource "boats" in API group "test.io" in the namespace "sea""#
    );
    apply(&cluster, &role("crew", &rule("patch, create"))).unwrap();
    apply(&*mate, &boat("a", "", "")).unwrap();
    let may_patch = |subresource, namespace: Option<&str>| {
        now(mate.allowed(&Permission {
            verb: "patch",
            resource: boats().resource,
            subresource,
            namespace: namespace.map(Into::into),
        }))
        .unwrap()
    };
    assert_eq!(
        [
            may_patch(None, Some("sea")),
            may_patch(Some("status"), Some("sea")),
            may_patch(None, None)
        ],
        [true, false, false]
    );
    apply(&*mate, &role("same", &rule("create"))).unwrap();
    assert!(
        apply(&*mate, &role("more", &rule("delete")))
            .unwrap_err()
            .message
            .contains("not currently held")
    );
}

#[test]
fn a_folder_is_read_at_any_depth_without_hidden_or_foreign_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    std::fs::create_dir(path("inner")).unwrap();
    for (name, text) in [
        ("b.YML", boat("b", "", "")),
        ("inner/c.yaml", boat("c", "", "")),
        (".a.yaml", "[".into()),
        ("a.md", "[".into()),
    ] {
        std::fs::write(path(name), text).unwrap();
    }
    let found = files::objects(&[folder.path().into(), path("b.YML")]).unwrap();
    assert_eq!(
        found.iter().map(|object| object.value()["metadata"]["name"].clone()).collect::<Vec<_>>(),
        ["b", "c"]
    );
    assert!(
        files::objects(&[path("missing.yaml")])
            .unwrap_err()
            .to_string()
            .contains("missing.yaml: cannot read it")
    );
}

/// The live host knows no table, and goes by the name of a kind's group.
#[test]
fn every_kind_that_is_served_without_a_crd_is_one_that_the_host_takes_for_built_in() {
    let kinds = windlass_harness::memory::built_in_kinds().map(|served| served.resource.kind);
    assert_eq!(Vec::from_iter(kinds.filter(|kind| !kind.may_be_built_in())), []);
}
