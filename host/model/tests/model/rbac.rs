use serde_json::{Value, json};
use windlass_model::rbac::{Danger, Install, Rights};
use windlass_model::{Manifest, Object, Reach};

fn manifest(mut parts: Value) -> Manifest {
    parts["name"] = "p".into();
    parts["version"] = "1".into();
    Manifest::parse(&parts.to_string()).unwrap()
}

fn kind(api_version: &str, kind: &str, access: &[&str]) -> Value {
    let cluster_scoped = matches!(kind, "Node" | "ClusterRoleBinding");
    let plural = format!("{}s", kind.to_lowercase());
    json!({"apiVersion": api_version, "kind": kind, "plural": plural, "access": access, "clusterScoped": cluster_scoped})
}

fn using(uses: &[Value]) -> Manifest {
    manifest(json!({"primary": kind("acme.io/v1", "App", &["status"]), "uses": uses}))
}

fn within(namespaces: &[&str]) -> Reach {
    Reach::new("host", Some(&namespaces.iter().map(ToString::to_string).collect::<Vec<_>>()))
}

const INSTALL: Install = Install { host_namespace: "host", plugin: "p" };

fn outline(rights: &Rights) -> Vec<String> {
    let objects = INSTALL.objects(rights);
    objects
        .iter()
        .map(|(resource, object)| {
            format!("{} {}", resource.kind.kind, Object::from_value(object).unwrap().key)
        })
        .collect()
}

#[test]
fn a_plugin_gets_the_verbs_of_its_access_and_no_others() {
    let manifest = using(&[kind("v1", "ConfigMap", &["own"]), kind("v1", "Service", &["read"])]);
    assert_eq!(
        Rights::of(&manifest, &Reach::default()).describe(),
        [
            "create, delete, get, list, patch, watch configmaps in the whole cluster",
            "get, list, watch services in the whole cluster",
            "get, list, watch apps.acme.io in the whole cluster",
            "update apps.acme.io/finalizers in the whole cluster",
            "patch apps.acme.io/status in the whole cluster",
            "create, patch events.events.k8s.io in the whole cluster",
        ]
    );
}

#[test]
fn namespaces_give_roles_there_and_none_in_the_hosts_own() {
    let rights = Rights::of(&using(&[]), &within(&["shop", "host"]));
    assert_eq!(
        outline(&rights),
        [
            "ServiceAccount host/plugin-p",
            "Role shop/windlass:host:p",
            "RoleBinding shop/windlass:host:p"
        ]
    );
    assert!(rights.allows("list", "acme.io", "apps", Some("shop")));
    assert!(!rights.allows("list", "acme.io", "apps", Some("bank")));
    assert!(!rights.allows("list", "acme.io", "apps", None));
}

#[test]
fn a_cluster_scoped_kind_adds_only_itself_and_events_in_default() {
    let plain = Rights::of(&using(&[]), &within(&["shop"]));
    let with_nodes = Rights::of(&using(&[kind("v1", "Node", &["read"])]), &within(&["shop"]));
    assert_eq!(
        with_nodes.without(&plain).describe(),
        [
            "get, list, watch nodes in the whole cluster",
            "create, patch events.events.k8s.io in default"
        ]
    );
}

#[test]
fn a_plugin_with_only_cluster_scoped_kinds_writes_events_in_default_alone() {
    let rights =
        Rights::of(&manifest(json!({"primary": kind("v1", "Node", &[])})), &Reach::default());
    assert!(rights.allows("create", "events.k8s.io", "events", Some("default")));
    assert!(!rights.allows("create", "events.k8s.io", "events", Some("shop")));
}

#[test]
fn an_extra_rule_leaves_the_namespaces_only_for_a_cluster_scoped_kind() {
    let bind = json!({"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["clusterroles"], "verbs": ["bind"]});
    let binds_everywhere = |binding: &str| {
        let manifest = manifest(
            json!({"uses": [kind("rbac.authorization.k8s.io/v1", binding, &["create"])], "extraRules": [bind]}),
        );
        let rights = Rights::of(&manifest, &within(&["shop"]));
        assert!(rights.allows("bind", "rbac.authorization.k8s.io", "clusterroles", Some("shop")));
        rights.allows("bind", "rbac.authorization.k8s.io", "clusterroles", None)
    };
    assert!(!binds_everywhere("RoleBinding"));
    assert!(binds_everywhere("ClusterRoleBinding"));
}

#[test]
fn installs_whose_names_run_together_share_no_role_and_no_selector() {
    let one = Install { host_namespace: "a-b", plugin: "c" };
    let other = Install { host_namespace: "a", plugin: "b-c" };
    assert_ne!(one.role_name(), other.role_name());
    for (_, object) in one.objects(&Rights::of(&using(&[]), &Reach::default())) {
        let object = Object::from_value(&object).unwrap();
        assert!(one.selector().matches(&object) && !other.selector().matches(&object));
    }
}

#[test]
fn rights_read_back_from_their_objects_are_the_same() {
    let rule = json!({"apiGroups": [""], "resources": ["pods/log", "pods"], "resourceNames": ["x"], "verbs": ["get"]});
    let manifest = manifest(
        json!({"uses": [kind("v1", "Node", &["patch"]), kind("v1", "Service", &["read"])], "extraRules": [rule]}),
    );
    let rights = Rights::of(&manifest, &within(&["a", "b"]));
    assert_eq!(
        Rights::granted_by(INSTALL.objects(&rights).iter().map(|(_, object)| object)),
        rights
    );
}

#[test]
fn joined_rights_cover_both_versions_and_the_surplus_is_what_only_the_old_one_needs() {
    let old = Rights::of(&using(&[kind("v1", "Service", &["delete"])]), &within(&["shop"]));
    let new = Rights::of(&using(&[kind("v1", "Service", &["patch"])]), &within(&["shop"]));
    let both = old.clone().and(&new);
    assert!(old.without(&both).is_empty() && new.without(&both).is_empty());
    assert_eq!(both.without(&new).describe(), ["delete services in shop"]);
}

#[test]
fn secrets_pods_wildcards_and_every_extra_rule_are_pointed_out() {
    let manifest = manifest(json!({
        "uses": [kind("v1", "Secret", &["read"]), kind("batch/v1", "Job", &["create"]), kind("apps/v1", "Deployment", &["read"])],
        "extraRules": [
            {"apiGroups": ["acme.io"], "resources": ["widgets"], "verbs": ["use"]},
            {"apiGroups": ["zoo.io"], "resources": ["*"], "verbs": ["get"]},
        ],
    }));
    let dangers: Vec<String> =
        Danger::all_in(&manifest, &within(&["a", "b"])).iter().map(Danger::to_string).collect();
    assert_eq!(
        dangers,
        [
            "get, list, watch secrets in a, b: can reach the data of every Secret there",
            "use widgets.acme.io in a, b: asked for in extraRules, beyond what its kinds need",
            "create, get, list, watch jobs.batch in a, b: can run Pods, and so use any Secret or ServiceAccount of their namespace",
            "get *.zoo.io in a, b: a wildcard also covers whatever is added later",
        ]
    );
    assert_eq!(Danger::all_in(&using(&[kind("v1", "ConfigMap", &["own"])]), &Reach::default()), []);
}
