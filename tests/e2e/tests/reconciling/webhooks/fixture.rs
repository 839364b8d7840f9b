//! A plugin with scripted webhooks, and a custom kind of its own in two versions.

use std::ops::Deref;

use windlass_e2e::*;

use crate::fixture::Fixture;
pub use crate::fixture::{PLUGIN, text, yaml};

pub const GUEST: &str = "puppet-hooks";

/// Refuses a Widget whose size is `huge`.
pub const NOT_HUGE: &str = r#"
- if: "${object.spec.size}"
  equals: huge
  then: [{deny: {field: spec.size, message: is too much}}]
"#;

/// `size` in v1 is `width` in v2.
pub const RENAME: &str = r#"
- if: "${object.spec.size}"
  then: [{merge: {spec: {width: "${object.spec.size}", size: null}}}]
  else: [{merge: {spec: {size: "${object.spec.width}", width: null}}}]
"#;

pub struct Hooks {
    fixture: Fixture,
    pub group: String,
}

impl Deref for Hooks {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

pub fn steps(script: &str) -> Value {
    yaml(&format!("steps:\n{script}"))["steps"].take()
}

impl Hooks {
    /// The CRD starts with v1 alone.
    pub fn new(prefix: &str) -> Self {
        let fixture = Fixture::new(prefix);
        let hooks = Self { group: format!("{}.test.windlass.dev", fixture.namespace), fixture };
        hooks.set_versions(&["v1"], "v1");
        hooks
    }

    pub fn crds(&self) -> Objects<'static> {
        cluster().objects("apiextensions.k8s.io/v1", "customresourcedefinitions", "")
    }

    pub fn crd(&self) -> String {
        format!("widgets.{}", self.group)
    }

    pub fn set_versions(&self, names: &[&str], storage: &str) {
        let version = |name: &&str| {
            let field = if *name == "v1" { "size" } else { "width" };
            let spec = json!({"type": "object", "properties": {field: {"type": "string"}, "colour": {"type": "string"}}});
            let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
            json!({
                "name": name, "served": true, "storage": *name == storage, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": status}}},
            })
        };
        self.crds().apply(&json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": self.crd()},
            "spec": {
                "group": self.group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                "versions": Value::from_iter(names.iter().map(version)),
            },
        }));
        for name in names {
            let path = format!("/apis/{}/{name}", self.group);
            wait_until("the version to be served", || {
                cluster().request("GET", &path, None).body.contains("Widget")
            });
        }
    }

    pub fn api(&self, version: &str) -> String {
        format!("{}/{version}", self.group)
    }

    pub fn widgets(&self, version: &str) -> Objects<'static> {
        self.objects(&self.api(version), "widgets")
    }

    pub fn widget(&self, name: &str, size: &str) -> Value {
        json!({"apiVersion": self.api("v1"), "kind": "Widget", "metadata": {"name": name}, "spec": {"size": size}})
    }

    pub fn post(&self, namespace: &str, widget: &Value, query: &str) -> Reply {
        let path =
            format!("/apis/{}/namespaces/{namespace}/widgets{query}", text(&widget["apiVersion"]));
        cluster().request("POST", &path, Some(widget))
    }

    /// A dry run of creating a Widget.
    pub fn attempt(&self, size: &str) -> Reply {
        self.post(&self.namespace, &self.widget("tried", size), "?dryRun=All")
    }

    /// A `plugin.yaml` whose primary is the Widget, with a webhook for each script, and `more` merged in.
    pub fn version(&self, scripts: &[(&str, &str)], more: Value) -> Value {
        let widget = json!({"apiVersion": self.api("v1"), "kind": "Widget", "plural": "widgets"});
        let mut primary = widget.clone();
        primary["access"] = json!(["status"]);
        let mut config = json!({
            "namespaces": [self.namespace],
            "rollout": {"probationSeconds": 0},
            "settings": {
                "manifest": {"primary": primary, "webhooks": {}},
                "script": [{"status": {"size": "${spec.size}", "width": "${spec.width}"}}],
            },
        });
        for (phase, script) in scripts {
            let conversion = json!({"group": self.group, "kind": "Widget", "plural": "widgets", "versions": ["v1", "v2"]});
            let entry = if *phase == "convert" { conversion } else { widget.clone() };
            config["settings"]["manifest"]["webhooks"][phase] = json!([entry]);
            config["settings"][phase] = steps(script);
        }
        json_patch::merge(&mut config, &more);
        config
    }

    pub fn grants(&self, phases: &[&str]) -> Value {
        let widget = json!([{"apiVersion": self.api("v1"), "kind": "Widget"}]);
        json!({"admission": Value::from_iter(phases.iter().map(|phase| (*phase, widget.clone())))})
    }

    pub fn try_push(&self, config: &Value, grants: &Value) -> Output {
        let file = scratch_file("grants.yaml", grants.to_string());
        self.install
            .push_command(guest(GUEST), PLUGIN, &config.to_string())
            .arg("--grants")
            .arg(file)
            .run()
    }

    /// Grants all that the version has, and returns once that is registered.
    #[track_caller]
    pub fn run(&self, config: &Value) {
        let declared = config["settings"]["manifest"]["webhooks"].as_object().unwrap();
        let phases =
            Vec::from_iter(declared.keys().map(String::as_str).filter(|it| *it != "reads"));
        self.try_push(config, &self.grants(&phases)).success();
        self.wait_states("Registered");
    }

    pub fn edit(&self, config: &Value) {
        self.install.edit(PLUGIN, &config.to_string());
    }

    pub fn edit_grants(&self, grants: &str) {
        self.install.config_maps().patch("puppet.grants", json!({"data": {"grants.yaml": grants}}));
    }

    /// Waits for a status that is about the ConfigMap as it is now.
    #[track_caller]
    pub fn status_when(&self, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        self.install.status_when(PLUGIN, what, check)
    }

    #[track_caller]
    pub fn wait_phase(&self, phase: &str) -> Value {
        self.status_when(phase, |status| status["phase"] == phase)
    }

    #[track_caller]
    pub fn wait_states(&self, state: &str) -> Value {
        let all = |status: &Value| {
            status["webhooks"]
                .as_array()
                .is_some_and(|all| all.iter().all(|it| it["state"] == state))
        };
        self.status_when(state, all)
    }

    pub fn configurations(&self) -> Objects<'static> {
        cluster().objects("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations", "")
    }

    pub fn configuration(&self) -> String {
        format!("{PLUGIN}.{}.windlass.dev", self.install.namespace)
    }
}

/// A kind whose conversion is dead would hold up the garbage collector of other tests.
impl Drop for Hooks {
    fn drop(&mut self) {
        let patch = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
        cluster().request("PATCH", &self.crds().path(&self.crd()), Some(&patch));
    }
}
