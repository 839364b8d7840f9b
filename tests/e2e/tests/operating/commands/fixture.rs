//! An install, a team's namespace, and the `puppet` guest to script in it.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Once;

use windlass_e2e::{
    Install, Objects, Output, Run, Value, cluster, guest, json, repo, wait_until, windlass,
};

pub use windlass_e2e::scratch_file as file;

pub const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub struct Fixture {
    pub install: Install<'static>,
    pub team: String,
}

impl Fixture {
    pub fn new(prefix: &str) -> Self {
        static CRDS: Once = Once::new();
        CRDS.call_once(|| cluster().apply_path("", repo("tests/guests/puppet/crds")));
        Self { install: cluster().install(prefix), team: cluster().namespace(prefix) }
    }

    /// A plugin.yaml for the team's namespace, with no probation to sit through.
    pub fn config(&self, settings: Value) -> Value {
        json!({"settings": settings, "namespaces": [self.team], "rollout": {"probationSeconds": 0}})
    }

    /// A command that takes a version, such as `push` or `diff`, on the puppet.
    pub fn command(&self, verb: &str, name: &str, config: &Value) -> Command {
        let mut command = self.install.command();
        command
            .arg(verb)
            .arg(guest("puppet"))
            .args(["--name", name, "--config"])
            .arg(file("plugin.yaml", config.to_string()));
        command
    }

    #[track_caller]
    pub fn push(&self, name: &str, settings: Value) -> Output {
        self.command("push", name, &self.config(settings)).run().success()
    }

    /// Applies what `pack` printed, as GitOps would.
    #[track_caller]
    pub fn apply(&self, packed: &Output) {
        kubectl()
            .args(["apply", "--server-side", "-f"])
            .arg(file("packed.yaml", &packed.stdout))
            .run()
            .success();
    }

    /// A command about an object of the team's, such as `why`.
    pub fn ask(&self, args: &[&str]) -> Output {
        self.install.command().args(args).args(["-n", &self.team]).run()
    }

    pub fn puppets(&self) -> Objects<'static> {
        puppets(&self.team)
    }

    pub fn objects(&self, plural: &str) -> Objects<'static> {
        cluster().objects("v1", plural, &self.team)
    }

    pub fn add_puppet(&self, name: &str, spec: Value) {
        add_puppet(&self.team, name, spec);
    }

    /// Waits for a puppet to show the colour that [`painter`] gives it.
    #[track_caller]
    pub fn wait_colour(&self, name: &str, colour: &str) {
        self.puppets().wait(name, colour, |puppet| puppet["status"]["colour"] == colour);
    }

    pub fn role_name(&self, plugin: &str) -> String {
        format!("windlass:{}:{plugin}", self.install.namespace)
    }

    /// The resources that the plugin's Role in the team's namespace names.
    pub fn granted(&self, plugin: &str) -> Vec<Value> {
        let role = cluster()
            .objects(RBAC, "roles", &self.team)
            .try_get(&self.role_name(plugin))
            .unwrap_or_default();
        role["rules"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|rule| rule["resources"][0].clone())
            .collect()
    }

    /// The status once it is about the ConfigMap as it is now, and in one of these phases.
    #[track_caller]
    pub fn wait_phase(&self, plugin: &str, phases: &[&str]) -> Value {
        let reached = |status: &Value| phases.iter().any(|phase| status["phase"] == *phase);
        self.install.status_when(plugin, &format!("one of {phases:?}"), reached)
    }

    /// The kubeconfig of a new account that has these rules in the host's namespace, and no others.
    pub fn tenant(&self, name: &str, rules: Value) -> PathBuf {
        let host = &self.install.namespace;
        let metadata = json!({"name": name});
        for object in [
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
            json!({"apiVersion": RBAC, "kind": "Role", "metadata": metadata, "rules": rules}),
            json!({
                "apiVersion": RBAC, "kind": "RoleBinding", "metadata": metadata,
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": host}],
            }),
        ] {
            cluster().apply_value(host, &object);
        }
        let token = cluster().token(host, name);
        let path = self
            .install
            .config_maps()
            .path(rules[0]["resourceNames"][0].as_str().expect("a first rule about one ConfigMap"));
        wait_until("the tenant's rights to take effect", || {
            cluster().request_as(&token, "GET", &path, None).is_success()
        });
        cluster().kubeconfig_of(host, name)
    }
}

pub fn puppets(namespace: &str) -> Objects<'static> {
    cluster().objects("test.windlass.dev/v1", "puppets", namespace)
}

pub fn add_puppet(namespace: &str, name: &str, spec: Value) {
    puppets(namespace).create(json!({"apiVersion": "test.windlass.dev/v1", "kind": "Puppet", "metadata": {"name": name}, "spec": spec}));
}

/// Settings that give each puppet a child `<name>-paint` and a status, both with this colour.
pub fn painter(colour: &str) -> Value {
    json!({"colour": colour, "script": [
        {"apply": {"kind": "ConfigMap", "metadata": {"name": "${name}-paint"}, "data": {"colour": "${settings.colour}"}}},
        {"prune": true},
        {"status": {"colour": "${settings.colour}"}},
    ]})
}

/// The settings, with a manifest that also has this access to a core kind.
pub fn also_using(mut settings: Value, kind: &str, access: &[&str]) -> Value {
    settings["manifest"]["uses"] = json!([
        {"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": ["read", "own"]},
        {"apiVersion": "v1", "kind": kind, "plural": format!("{}s", kind.to_lowercase()), "access": access},
    ]);
    settings
}

/// A manifest's entry for one of the puppet's own kinds, with these further keys.
pub fn test_kind(kind: &str, keys: Value) -> Value {
    kind_use("test.windlass.dev/v1", kind, keys)
}

pub fn kind_use(api_version: &str, kind: &str, mut keys: Value) -> Value {
    keys["apiVersion"] = api_version.into();
    keys["kind"] = kind.into();
    keys["plural"] = format!("{}s", kind.to_lowercase()).into();
    keys
}

/// A command on the puppet that needs no cluster.
pub fn offline(verb: &str, settings: &Value) -> Command {
    let config = file("plugin.yaml", json!({"settings": settings}).to_string());
    let mut command = windlass();
    command.arg(verb).arg(guest("puppet")).arg("--config").arg(config);
    command
}

pub fn kubectl() -> Command {
    cluster().tool("kubectl")
}

pub fn puppet_bytes() -> Vec<u8> {
    std::fs::read(guest("puppet")).unwrap()
}
