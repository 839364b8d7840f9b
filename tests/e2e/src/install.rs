//! One install of Windlass: a namespace, and the account and rights that `deploy/` gives the host.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use crate::balancer::Balancer;
use crate::cluster::{TestCluster, parse_yaml};
use crate::command::{Output, Run, tool};
use crate::objects::{Objects, condition};
use crate::scratch::{repo, repo_text, scratch_file};
use crate::wait::wait_until;

pub(crate) const HOST_ACCOUNT: &str = "windlass";
const SHARDS_ROLE: &str = "windlass-shards";
const INSTALLED_KINDS: [&str; 4] =
    ["CustomResourceDefinition", "ServiceAccount", "Role", "RoleBinding"];

pub struct Install<'a> {
    pub cluster: &'a TestCluster,
    /// The host's.
    pub namespace: String,
    /// What its hosts serve webhooks behind.
    pub(crate) balancer: OnceLock<Arc<Balancer>>,
}

impl TestCluster {
    #[track_caller]
    pub fn install(&self, prefix: &str) -> Install<'_> {
        let namespace = self.namespace(&format!("{prefix}-host"));
        let manifests = repo_text("deploy/manifests.yaml");
        for object in parse_yaml(&manifests.replace("windlass-system", &namespace)) {
            if INSTALLED_KINDS.iter().any(|kind| object["kind"] == *kind) {
                self.apply_value(&namespace, &object);
            }
        }
        let token = self.token(&namespace, HOST_ACCOUNT);
        let config_maps = format!("/api/v1/namespaces/{namespace}/configmaps");
        wait_until("the host's rights to take effect", || {
            self.request_as(&token, "GET", &config_maps, None).is_success()
        });
        Install::at(self, namespace)
    }
}

impl<'a> Install<'a> {
    /// One that is there already, or that the test makes itself.
    pub fn at(cluster: &'a TestCluster, namespace: String) -> Self {
        Self { cluster, namespace, balancer: OnceLock::new() }
    }

    /// Gives the host what the chart does when `shards` is more than 1.
    #[track_caller]
    pub(crate) fn allow_shards(&self) {
        let Self { cluster, namespace, .. } = self;
        let roles = cluster.objects("rbac.authorization.k8s.io/v1", "roles", namespace);
        if roles.try_get(SHARDS_ROLE).is_none() {
            let mut helm = tool("helm");
            helm.args(["template", "-n", namespace, "--set", "shards=2"]);
            helm.args(["-s", "templates/shards.yaml"]).arg(repo("deploy/chart"));
            cluster.apply(namespace, &helm.run().success().stdout);
        }
        let token = cluster.token(namespace, HOST_ACCOUNT);
        // Webhooks bring other rights on Leases, but not this one.
        let lease = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/absent");
        wait_until("the right to Leases to take effect", || {
            cluster.request_as(&token, "GET", &lease, None).code == 404
        });
    }

    /// `windlass`, as an administrator, aimed at this install.
    pub fn command(&self) -> Command {
        let mut command = self.cluster.windlass();
        command.env("WINDLASS_NAMESPACE", &self.namespace);
        command
    }

    #[track_caller]
    pub fn windlass(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Output {
        self.command().args(args).run()
    }

    /// Pushes a component, with the text of its `plugin.yaml`, and expects it to become active.
    #[track_caller]
    pub fn push(&self, component: impl AsRef<Path>, name: &str, config: &str) -> Output {
        self.push_command(component, name, config).run().success()
    }

    pub fn push_command(&self, component: impl AsRef<Path>, name: &str, config: &str) -> Command {
        let mut command = self.command();
        command.arg("push").arg(component.as_ref()).args(["--name", name]);
        if !config.is_empty() {
            command.arg("--config").arg(scratch_file("plugin.yaml", config));
        }
        command
    }

    /// Replaces the plugin's `plugin.yaml` as a GitOps tool would, and waits for no verdict.
    #[track_caller]
    pub fn edit(&self, plugin: &str, config: &str) {
        self.config_maps().patch(plugin, json!({"data": {"plugin.yaml": config}}));
    }

    pub fn statuses(&self) -> Objects<'_> {
        self.cluster.objects("windlass.dev/v1alpha1", "pluginstatuses", &self.namespace)
    }

    pub fn config_maps(&self) -> Objects<'_> {
        self.cluster.objects("v1", "configmaps", &self.namespace)
    }

    /// The plugin's `PluginStatus`, once there is one.
    #[track_caller]
    pub fn status(&self, plugin: &str) -> Value {
        self.statuses().wait_exists(plugin)
    }

    /// Waits for a `.status` that is about the plugin's ConfigMap as it is now, and passes the check.
    #[track_caller]
    pub fn status_when(&self, plugin: &str, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        let revision = self.config_maps().get(plugin)["metadata"]["resourceVersion"].take();
        let mut object = self.statuses().wait(plugin, what, |object| {
            object["status"]["observed"]["resourceVersion"] == revision && check(&object["status"])
        });
        object["status"].take()
    }

    /// Waits for a condition, such as `Ready`, to be true or false, and returns the condition.
    #[track_caller]
    pub fn wait_condition(&self, plugin: &str, kind: &str, holds: bool) -> Value {
        let expected = if holds { "True" } else { "False" };
        let what = format!("{kind} to be {expected}");
        let status = self
            .statuses()
            .wait(plugin, &what, |status| condition(status, kind)["status"] == expected);
        condition(&status, kind).clone()
    }

    /// The host's name in the audit log.
    pub fn host_user(&self) -> String {
        format!("system:serviceaccount:{}:{HOST_ACCOUNT}", self.namespace)
    }

    /// A plugin's name in the audit log.
    pub fn plugin_user(&self, plugin: &str) -> String {
        format!("system:serviceaccount:{}:plugin-{plugin}", self.namespace)
    }
}
