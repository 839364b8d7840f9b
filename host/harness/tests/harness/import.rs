//! What objects from files come to, for a plugin that `windlass plan` runs.

use std::sync::Arc;

use futures::FutureExt;
use serde_json::json;
use windlass_cluster::Cluster;
use windlass_harness::memory::{Imported, MemoryCluster, import};
use windlass_model::{Call, Guest, GuestError, Kind, Program, Setup, WriteFailure};

/// It owns ConfigMaps without writing its primary's status, and can do without two kinds.
struct Decorator;

impl Guest for Decorator {
    fn describe(&self, _: &mut Call) -> Result<String, GuestError> {
        let manifest = json!({
            "name": "decorator", "version": "1",
            "primary": {"apiVersion": "acme.io/v1", "kind": "App", "plural": "apps"},
            "uses": [
                {"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": ["own"], "optional": true},
                {"apiVersion": "acme.io/v1", "kind": "Extra", "plural": "extras", "access": ["read"], "optional": true},
            ],
        });
        Ok(manifest.to_string())
    }

    fn reconcile(&self, _: &mut Call) -> Result<(), GuestError> {
        Ok(())
    }

    fn report_failure(&self, _: &mut Call, _: &[WriteFailure]) -> Result<(), GuestError> {
        Ok(())
    }
}

fn imported(object: &str, inherit_children: bool) -> Imported {
    let setup = Setup { inherit_children, ..Setup::default() };
    let program = Program::describe(Arc::new(Decorator), setup).unwrap();
    let text =
        format!("{{apiVersion: acme.io/v1, kind: App, metadata: {{name: a}}}}\n---\n{object}");
    let documents = windlass_input::objects("objects.yaml", text.as_bytes()).unwrap();
    import(&documents, &program, "default", 0).unwrap()
}

#[test]
fn an_optional_custom_kind_is_absent_unless_the_files_have_its_crd_or_an_object() {
    let extra = Kind::new("acme.io/v1", "Extra");
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: extras.acme.io}, spec: {group: acme.io, scope: Namespaced, names: {kind: Extra, plural: extras}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}";
    let object = "{apiVersion: acme.io/v1, kind: Extra, metadata: {name: e}}";
    for (file, is_absent) in [("", true), (crd, false), (object, false)] {
        let Imported { absent, contents, .. } = imported(file, false);
        assert_eq!(absent, Vec::from_iter(is_absent.then(|| extra.clone())), "{file}");
        let served = MemoryCluster::holding(contents).discover(&extra).now_or_never();
        assert_eq!(served.unwrap().unwrap().is_none(), is_absent, "{file}");
    }
}

#[test]
fn field_managers_are_guessed_only_for_a_child_that_the_plugin_may_inherit() {
    let child = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, ownerReferences: [{apiVersion: acme.io/v1, kind: App, name: a, controller: true}]}}";
    assert_eq!(imported(child, false).warnings.len(), 0);
    let warnings = imported(child, true).warnings;
    assert!(matches!(&warnings[..], [only] if only.message.contains("has no managedFields")));
}
