//! An install with one scripted plugin, which works in one namespace.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Once;

use windlass_e2e::*;

pub use crate::fixture::{PLUGIN, text};

pub struct Fixture {
    pub install: Install<'static>,
    pub team: String,
}

impl Fixture {
    pub fn new(name: &str) -> Self {
        static CRDS: Once = Once::new();
        CRDS.call_once(|| cluster().apply_path("default", repo("tests/guests/puppet/crds")));
        Self { install: cluster().install(name), team: cluster().namespace(name) }
    }

    /// With a host, on which a first version runs with these settings.
    #[track_caller]
    pub fn running(name: &str, settings: Value) -> (Self, Host) {
        let fixture = Self::new(name);
        let host = fixture.install.host().start();
        fixture.push(&fixture.config(settings, json!({})));
        (fixture, host)
    }

    /// A `plugin.yaml` with these settings, and any further keys in `rest`.
    pub fn config(&self, settings: Value, rest: Value) -> String {
        let mut config = json!({"namespaces": [self.team], "settings": settings});
        json_patch::merge(&mut config, &rest);
        windlass_input::to_yaml(&config)
    }

    #[track_caller]
    pub fn push(&self, config: &str) -> Output {
        self.install.push(guest("puppet"), PLUGIN, config)
    }

    pub fn push_command(&self, config: &str) -> Command {
        self.install.push_command(guest("puppet"), PLUGIN, config)
    }

    /// Edits `plugin.yaml` as a GitOps tool would, and returns the status once it has that phase.
    #[track_caller]
    pub fn edit(&self, config: &str, phase: &str) -> Value {
        self.install.edit(PLUGIN, config);
        self.phase(phase)
    }

    #[track_caller]
    pub fn patch(&self, patch: Value, phase: &str) -> Value {
        self.install.config_maps().patch(PLUGIN, patch);
        self.phase(phase)
    }

    /// Waits for a phase that is about the ConfigMap as it is now.
    #[track_caller]
    pub fn phase(&self, phase: &str) -> Value {
        self.status_when(&format!("the phase {phase}"), |status| status["phase"] == phase)
    }

    #[track_caller]
    pub fn status_when(&self, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        self.install.status_when(PLUGIN, what, check)
    }

    pub fn puppets(&self) -> Objects<'static> {
        cluster().objects("test.windlass.dev/v1", "puppets", &self.team)
    }

    pub fn children(&self) -> Objects<'static> {
        cluster().objects("v1", "configmaps", &self.team)
    }

    pub fn add_puppet(&self, name: &str, spec: Value) {
        self.puppets().create(json!({"apiVersion": "test.windlass.dev/v1", "kind": "Puppet", "metadata": {"name": name}, "spec": spec}));
    }

    #[track_caller]
    pub fn wait_colour(&self, name: &str, colour: &str) {
        self.children()
            .wait(name, &format!("the colour {colour}"), |child| child["data"]["colour"] == colour);
    }

    /// The plugin's requests since the mark.
    pub fn requests(&self, mark: &AuditMark<'_>) -> AuditLog {
        mark.since().by(&self.install.plugin_user(PLUGIN))
    }

    /// The note of the host's Event with this reason.
    #[track_caller]
    pub fn event(&self, reason: &str) -> String {
        let events = cluster().objects("events.k8s.io/v1", "events", &self.install.namespace);
        wait_for(&format!("a {reason} Event"), || {
            let found = events.list().into_iter().find(|event| event["reason"] == reason)?;
            assert_eq!(found["regarding"]["uid"], self.install.status(PLUGIN)["metadata"]["uid"]);
            Some(text(&found["note"]).to_owned())
        })
    }

    pub fn diff_command(&self, config: &str) -> Command {
        let file = scratch_file("plugin.yaml", config);
        let mut command = self.install.command();
        command.arg("diff").arg(guest("puppet")).args(["--name", PLUGIN, "--config"]).arg(file);
        command
    }

    #[track_caller]
    pub fn diff(&self, config: &str) -> Value {
        self.diff_command(config).args(["-o", "json"]).run().json()
    }

    /// Pushes a version that must not take over, and returns its status. `diff` must have foreseen
    /// the verdict.
    #[track_caller]
    pub fn refuse(&self, config: &str, phase: &str) -> Value {
        let foreseen = self.diff(config);
        self.push_command(config).run().failure();
        let status = self.phase(phase);
        assert_eq!(foreseen["verdict"], if phase == "Held" { "Hold" } else { "Reject" });
        assert_eq!(foreseen["reason"], status["message"]);
        status
    }

    /// The same, for one that must.
    #[track_caller]
    pub fn accept(&self, config: &str) -> Value {
        let foreseen = self.diff(config);
        assert_eq!(foreseen["verdict"], "Pass", "{foreseen:#}");
        self.push(config);
        self.phase("Active")
    }
}

/// Settings that give each primary one child, with this colour and the primary's `spec.text`.
pub fn painting(colour: &str) -> Value {
    let child = json!({"kind": "ConfigMap", "metadata": {"name": "${name}"}, "data": {"colour": colour, "text": "${spec.text}"}});
    json!({"script": [{"apply": child}, {"prune": true}]})
}

/// [`painting`] with a label on the child, which the server refuses if `value` has a space.
pub fn labelling(colour: &str, value: &str) -> Value {
    let mut settings = painting(colour);
    settings["script"][0]["apply"]["metadata"]["labels"] = json!({"tier": value});
    settings
}

pub fn no_probation() -> Value {
    json!({"rollout": {"probationSeconds": 0}})
}

/// No test lasts this long, so a probation ends only as the test decides.
pub fn long_probation() -> Value {
    json!({"rollout": {"probationSeconds": 3600}})
}

/// The puppet, with a custom section that makes it another component.
pub fn puppet_with(padding: &[u8]) -> PathBuf {
    scratch_file("plugin.wasm", padded(guest("puppet"), padding))
}

/// Applies what `pack` printed, as GitOps would.
#[track_caller]
pub fn apply_packed(packed: &Output) {
    let file = scratch_file("packed.yaml", &packed.stdout);
    cluster().tool("kubectl").args(["apply", "--server-side", "-f"]).arg(file).run().success();
}

/// Waits until the plugin has finished this many reconciles and has none left to do.
#[track_caller]
pub fn wait_reconciles(host: &Host, at_least: f64) -> f64 {
    wait_for(&format!("{at_least} reconciles and an empty queue"), || {
        let metrics = host.metrics();
        let sum = |name| metrics.sum(name, &[("controller", PLUGIN)]);
        let done = sum("controller_runtime_reconcile_total");
        (done >= at_least
            && sum("workqueue_depth") + sum("controller_runtime_active_workers") == 0.0)
            .then_some(done)
    })
}

pub fn swaps(host: &Host, result: &str) -> f64 {
    host.metrics().sum("windlass_swaps_total", &[("plugin", PLUGIN), ("result", result)])
}

/// Settings for a script that uses these kinds, each as its apiVersion, kind and access.
pub fn scripted(uses: &[(&str, &str, &[&str])], script: Value) -> Value {
    let entry = |(api_version, kind, access): &(&str, &str, &[&str])| {
        let plural = format!("{}s", kind.to_lowercase());
        json!({"apiVersion": api_version, "kind": kind, "plural": plural, "access": access})
    };
    json!({"manifest": {"uses": Value::from_iter(uses.iter().map(entry))}, "script": script})
}

/// The owner references with which an earlier operator would have made a child of `primary`.
pub fn controlled_by(primary: &Value) -> Value {
    let Value::Object(metadata) = &primary["metadata"] else { panic!("no metadata: {primary}") };
    json!([{
        "apiVersion": primary["apiVersion"], "kind": primary["kind"], "name": metadata["name"],
        "uid": metadata["uid"], "controller": true, "blockOwnerDeletion": true,
    }])
}
