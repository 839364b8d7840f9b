//! Which plugins would write the status of the same objects.

use serde_json::json;
use windlass_model::Manifest;
use windlass_rollout::{Claim, SavedVersion};

use crate::fixtures::version;

fn claim(api_version: &str, selector: &str, namespaces: Option<&[&str]>) -> Claim {
    let primary = json!({
        "apiVersion": api_version,
        "kind": "Thing",
        "plural": "things",
        "access": ["status"],
        "selector": selector,
    });
    let manifest =
        Manifest::parse(&json!({"name": "a", "version": "1", "primary": primary}).to_string())
            .unwrap();
    let namespaces: Option<Vec<String>> =
        namespaces.map(|names| names.iter().map(|name| name.to_string()).collect());
    Claim::of(&SavedVersion { manifest, namespaces, ..version("a") }).remove(0)
}

#[test]
fn claims_overlap_across_api_versions_but_not_across_groups() {
    assert!(claim("a.dev/v1", "", None).overlaps(&claim("a.dev/v2", "", None)));
    assert!(!claim("a.dev/v1", "", None).overlaps(&claim("b.dev/v1", "", None)));
}

#[test]
fn claims_overlap_only_where_they_share_a_namespace() {
    let within = |namespaces| claim("a.dev/v1", "", namespaces);
    assert!(within(Some(&["x"])).overlaps(&within(None)));
    assert!(within(Some(&["x", "y"])).overlaps(&within(Some(&["y"]))));
    assert!(!within(Some(&["x"])).overlaps(&within(Some(&["y"]))));
}

#[test]
fn selectors_divide_a_kind_only_if_no_object_can_match_both() {
    let overlap = |a, b| claim("a.dev/v1", a, None).overlaps(&claim("a.dev/v1", b, None));
    for (a, b) in [("t=a", "t=b"), ("t!=a", "t=a"), ("t", "!t"), ("!t", "t in (a,b)")] {
        assert!(!overlap(a, b), "{a} and {b}");
    }
    for (a, b) in [("t=a", "u=b"), ("t in (a,b)", "t!=a"), ("t!=a", "!t"), ("t=a", "")] {
        assert!(overlap(a, b), "{a} and {b}");
    }
}
