use crate::world::*;
use serde_json::json;
use windlass_model::*;

#[test]
fn each_bad_manifest_names_its_fault() {
    let uses = |extra| json!({"uses": [patched(json!({"apiVersion": "v1", "kind": "Pod", "plural": "pods", "access": ["own"]}), extra)]});
    let cases = [
        (json!({"finaliser": "x"}), "unknown field `finaliser`"),
        (json!({"name": "Not_A_Name"}), "name \"Not_A_Name\""),
        (json!({"finalizer": "plain"}), "with a domain"),
        (json!({"primary": {"selector": "a=b"}}), "cannot take a finalizer"),
        (json!({"primary": null, "finalizer": null}), "own needs a primary"),
        (json!({"primary": null, "uses": []}), "names no kind"),
        (json!({"resyncSeconds": 0}), "at least 1"),
        (uses(json!({"access": ["write"]})), "uses[0].access[0]"),
        (uses(json!({"access": []})), "access is empty"),
        (uses(json!({"access": ["status"]})), "primary only"),
        (uses(json!({"plural": "*"})), "plural \"*\""),
        (uses(json!({"apiVersion": "*/v1"})), "apiVersion"),
        (uses(json!({"selector": "a=b&watch=true"})), "not a label requirement"),
        (uses(json!({"clusterScoped": true})), "cannot own a cluster-scoped"),
        (uses(json!({"apiVersion": "acme.io/v2", "kind": "App"})), "listed twice"),
        (json!({"primaries": [uses(json!({}))["uses"][0]]}), "both primary and primaries; move"),
        (json!({"primary": {"fieldSelector": "a=b"}}), "a fieldSelector cannot take a finalizer"),
        (
            json!({"finalizer": null, "inheritsFinalizers": ["a.io/b"]}),
            "needs a finalizer to exchange",
        ),
        (
            json!({"inheritsFinalizers": ["acme.io/hold"]}),
            "the plugin's own finalizer; take it out",
        ),
        (json!({"inheritsFinalizers": ["orphan"]}), "belongs to Kubernetes"),
        (uses(json!({"finalizer": "a.io/b"})), "finalizer is for a primary only; take it out"),
        (uses(json!({"access": ["read"], "tracked": true})), "tracked is about children; add own"),
        (uses(json!({"access": ["read"], "retain": true})), "retain is about children; add own"),
        (uses(json!({"access": ["read"], "onImmutable": "recreate"})), "onImmutable is about"),
        (uses(json!({"tracked": true, "fieldSelector": "a=b"})), "would never be deleted; take"),
        (uses(json!({"onImmutable": "replace"})), "uses[0].onImmutable: unknown variant"),
        (uses(json!({"subresources": ["exec"]})), "uses[0].subresources[0]: unknown variant"),
        (
            uses(json!({"subresources": ["approval"]})),
            "subresources: only CertificateSigningRequest",
        ),
        (uses(json!({"indexes": {"a": "spec.a"}})), "own alone does not allow; add read"),
        (uses(json!({"access": ["read"], "indexes": {"a": []}})), "indexes.a has no path; give"),
        (uses(json!({"indexes": {"a": "spec.items[0]"}})), "uses[0].indexes.a: \"spec.items[0]\""),
        (
            uses(json!({"fields": ["spec..a"]})),
            "uses[0].fields[0]: \"spec..a\" is not a field path",
        ),
        (uses(json!({"fields": ["metadata.annotations.a.io/b"]})), "quote a key that has dots"),
        (uses(json!({"fields": ["metadata.managedFields"]})), "no plugin sees"),
        (uses(json!({"fieldSelector": "spec.a in (b)"})), "uses[0].fieldSelector: "),
    ];
    for (patch, expected) in cases {
        let error = Manifest::parse(&patched(World::with(&["own"]).manifest, patch).to_string())
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{expected}: {error}");
    }
}

#[test]
fn owning_a_kind_without_reading_it_watches_only_the_plugins_children() {
    let selector = |access| {
        Manifest::parse(&World::with(access).manifest.to_string())
            .unwrap()
            .watch_selector(1, "p")
            .to_string()
    };
    assert_eq!(selector(&["own"]), "windlass.dev/managed-by=p");
    assert_eq!(selector(&["own", "patch"]), "");
}

#[test]
fn selectors_read_and_match_as_in_kubernetes() {
    let selector: Selector = "a==1, b != 2,c in (x, y),d notin (z,w),e,!f".parse().unwrap();
    assert_eq!(selector.to_string(), "a=1,b!=2,c in (x,y),d notin (z,w),e,!f");
    let matches = |extra| {
        let labels = patched(json!({"a": "1", "c": "y", "e": ""}), extra);
        selector.matches_with(|key| labels[key].as_str())
    };
    assert!(matches(json!({})));
    for spoiler in [
        json!({"a": null}),
        json!({"b": "2"}),
        json!({"c": "z"}),
        json!({"d": "w"}),
        json!({"e": null}),
        json!({"f": ""}),
    ] {
        assert!(!matches(spoiler.clone()), "{spoiler}");
    }
}

#[test]
fn a_plugin_sees_nothing_in_or_of_a_namespace_out_of_reach() {
    let reach = Reach::new("host", Some(&["shop".into(), "host".into()]));
    let used = |kind| {
        serde_json::from_value(json!({"apiVersion": "v1", "kind": kind, "plural": "x"})).unwrap()
    };
    for (namespace, visible) in [("shop", true), ("host", false), ("other", false)] {
        assert_eq!(reach.sees(&used("Pod"), &Key::new(namespace, "a")), visible);
        assert_eq!(reach.sees(&used("Namespace"), &Key::new("", namespace)), visible);
        assert!(reach.sees(&used("Node"), &Key::new("", namespace)));
    }
}

#[test]
fn a_version_keeps_its_digest_unless_it_uses_a_new_key_and_however_its_selector_is_written() {
    let version = |config| {
        serde_json::from_value::<PluginConfig>(config).unwrap().version(Digest::of("component"))
    };
    let released = format!(r#"["windlass-version-1","{}",{{}},null]"#, Digest::of("component"));
    assert_eq!(version(json!({"inheritChildren": false})), Digest::of(released));
    assert_ne!(version(json!({"inheritChildren": true})), version(json!({})));
    let selecting = |selector| version(json!({"namespaceSelector": selector}));
    assert_eq!(
        selecting(json!("b=2,a=1")),
        selecting(json!({"matchLabels": {"a": "1", "b": "2"}}))
    );
    assert_ne!(selecting(json!("a=1")), selecting(json!("a=2")));
}
