//! Children follow their plugin whatever has become of their `managedFields`.

use crate::fixture::*;
use windlass_e2e::*;

fn widget_crd(versions: &[&str]) -> Value {
    let schema = yaml(
        r#"
type: object
properties:
  spec:
    type: object
    properties: {list: {type: array, items: {type: string}}, kept: {type: string}, dropped: {type: string}}
"#,
    );
    let version = |name: &&str| json!({"name": name, "served": true, "storage": Some(name) == versions.last(), "schema": {"openAPIV3Schema": schema}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.moved.example"},
        "spec": {
            "group": "moved.example", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": Vec::from_iter(versions.iter().map(version)),
        },
    })
}

fn widgets_at(version: &str) -> String {
    let script = r#"
manifest: {uses: [{apiVersion: moved.example/VERSION, kind: Widget, plural: widgets, access: [own]}]}
script:
- apply: {kind: Widget, metadata: {name: applied}, spec: {list: "${spec.list}"}}
- apply: {kind: Widget, metadata: {name: created}, spec: "${spec.fields}"}
- apply: {kind: Widget, metadata: {name: wiped}, spec: "${spec.fields}"}
"#;
    script.replace("VERSION", version)
}

#[test]
fn children_follow_the_plugin_after_their_api_version_is_removed() {
    let fixture = Fixture::new("moved");
    cluster().apply_value("", &widget_crd(&["v1beta1"]));
    let mut host = fixture.install.host().start();
    fixture.push(&widgets_at("v1beta1"));
    fixture.puppet("a", "{list: [a], fields: {kept: x, dropped: x}}");
    let old = fixture.objects("moved.example/v1beta1", "widgets");
    old.wait_exists("wiped");
    fixture.puppets().patch("a", json!({"spec": {"list": ["b"]}}));
    old.wait("applied", "its list", |widget| widget["spec"]["list"] == json!(["b"]));

    cluster().apply_value("", &widget_crd(&["v1beta1", "v1"]));
    let widgets = fixture.objects("moved.example/v1", "widgets");
    let label = |value| json!({"metadata": {"labels": {"theirs": value}}});
    let names = ["applied", "created", "wiped"];
    let before = names.map(|name| widgets.patch(name, label("0")));
    let crds = cluster().objects("apiextensions.k8s.io/v1", "customresourcedefinitions", "");
    crds.patch_status("widgets.moved.example", json!({"storedVersions": ["v1"]}));
    // An object that is still stored at the old version could not be read afterwards.
    names.iter().for_each(|name| drop(widgets.patch(name, label("1"))));
    cluster().apply_value("", &widget_crd(&["v1"]));
    let mut count = 0;
    wait_until("the server to wipe managedFields that it cannot update", || {
        count += 1;
        let touch = json!({"metadata": {"annotations": {"touched": count.to_string()}}});
        widgets.patch("wiped", touch)["metadata"]["managedFields"].is_null()
    });

    fixture.push(&widgets_at("v1"));
    fixture.puppets().patch("a", json!({"spec": {"list": ["c"], "fields": {"dropped": null}}}));
    for (name, before) in names.into_iter().zip(before) {
        let spec = if name == "applied" { json!({"list": ["c"]}) } else { json!({"kept": "x"}) };
        let now = widgets.wait(name, "the plugin's spec", |widget| widget["spec"] == spec);
        assert_eq!(now["metadata"]["uid"], before["metadata"]["uid"]);
        assert_eq!(now["metadata"]["labels"]["theirs"], "1");
    }
    fixture.assert_quiet(&mut host);
}

#[test]
fn a_dropped_field_goes_from_a_child_that_had_no_managed_fields() {
    let fixture = Fixture::new("unmanaged");
    let puppet = fixture.puppet("a", "fields: {kept: '1', first: '1', second: '1'}");
    let owner = json!([{"apiVersion": API, "kind": "Puppet", "name": "a", "uid": puppet["metadata"]["uid"], "controller": true}]);
    let (maps, wipe) = (fixture.maps(), json!({"metadata": {"managedFields": [{}]}}));
    let fields = &puppet["spec"]["fields"];
    maps.create(
        json!({"metadata": {"name": "inherited", "ownerReferences": owner}, "data": fields}),
    );
    maps.create(json!({"metadata": {"name": "adopted", "annotations": {"windlass.dev/adopt": "true"}}, "data": fields}));
    for name in ["inherited", "adopted"] {
        assert!(maps.patch(name, wipe.clone())["metadata"]["managedFields"].is_null());
    }
    let mut host = fixture.install.host().start();
    fixture.push("script: [{each: [inherited, adopted, own], do: [{apply: {kind: ConfigMap, metadata: {name: '${item}'}, data: '${spec.fields}'}}]}]");
    maps.wait_exists("own");
    maps.patch("own", wipe);
    let names = ["inherited", "adopted", "own"];
    names.iter().for_each(|name| drop(maps.patch(name, json!({"data": {"theirs": "1"}}))));

    let mut data = json!({"kept": "1", "first": "1", "second": "1", "theirs": "1"});
    for field in ["first", "second"] {
        fixture.puppets().patch("a", json!({"spec": {"fields": {field: null}}}));
        data.as_object_mut().unwrap().remove(field);
        for name in names {
            maps.wait(name, &format!("{field} to go"), |map| map["data"] == data);
        }
    }
    fixture.assert_quiet(&mut host);
}
