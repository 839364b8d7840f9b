//! The control plane that the tests of one target share.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};
use windlass_cluster::Cluster;
use windlass_kube::{ClientOptions, HttpCluster};

use crate::command::{tool, windlass};
use crate::objects::{Objects, condition, group_path};
use crate::scratch::{scratch_dir, scratch_file, signal, unique};
use crate::upstream::{Reply, Upstream};
use crate::wait::{wait_for, wait_until};

/// Starts on first use, and stops when the test process ends.
pub fn cluster() -> &'static TestCluster {
    static SHARED: LazyLock<TestCluster> = LazyLock::new(TestCluster::start);
    &SHARED
}

pub struct TestCluster {
    launcher: Mutex<(Child, BufReader<ChildStdout>)>,
    kubeconfig: PathBuf,
    config: kube::Config,
    /// What [`TestCluster::kubeconfig`] holds.
    pub admin_kubeconfig: Value,
    pub(crate) audit_log: PathBuf,
    pub(crate) upstream: Upstream,
}

impl TestCluster {
    /// A control plane of the caller's own, for a test that would disturb the others.
    pub fn start() -> Self {
        let audit_log = scratch_dir().join("audit.jsonl");
        Self::launch(windlass().args(["cluster", "--audit-log"]).arg(&audit_log), audit_log.clone())
    }

    /// With no audit log and no controller manager, whose work would blur a measurement.
    pub fn start_bare() -> Self {
        Self::launch(
            windlass().args(["cluster", "--no-controllers"]),
            scratch_dir().join("no-audit-log"),
        )
    }

    pub(crate) fn launch(command: &mut Command, audit_log: PathBuf) -> Self {
        let mut launcher = command
            .arg("--until-stdin-closes")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("running windlass cluster");
        let mut output = BufReader::new(launcher.stdout.take().expect("its output is piped"));
        let kubeconfig = read_kubeconfig_path(&mut output);
        let text = fs::read_to_string(&kubeconfig).expect("reading the kubeconfig");
        let parsed = kube::config::Kubeconfig::from_yaml(&text).expect("parsing the kubeconfig");
        let config = kube::Config::try_from(parsed).expect("loading the kubeconfig");
        Self {
            launcher: Mutex::new((launcher, output)),
            kubeconfig,
            upstream: Upstream::new(&config),
            config,
            admin_kubeconfig: serde_json::from_str(&text).expect("the kubeconfig is JSON"),
            audit_log,
        }
    }

    /// The process whose children are the API server and etcd.
    pub fn launcher_pid(&self) -> u32 {
        self.launcher.lock().0.id()
    }

    /// 30 for Kubernetes 1.30.
    pub fn minor_version(&self) -> u32 {
        let version = self.request("GET", "/version", None).json();
        text(&version["minor"]).trim_end_matches('+').parse().expect("a minor version")
    }

    /// An administrator's.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The API server's host and port.
    pub fn address(&self) -> &str {
        self.upstream.url.trim_start_matches("https://")
    }

    /// The client under test, as an administrator.
    pub fn api(&self) -> Arc<dyn Cluster> {
        Arc::new(
            HttpCluster::new(self.config.clone(), ClientOptions::default())
                .expect("building a client"),
        )
    }

    /// `windlass`, as an administrator of this cluster.
    pub fn windlass(&self) -> Command {
        self.as_admin(windlass())
    }

    /// `kubectl` or `helm`, as an administrator of this cluster.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = self.as_admin(tool(name));
        command.env("KUBECACHEDIR", self.audit_log.with_file_name("kubectl-cache"));
        command
    }

    fn as_admin(&self, mut command: Command) -> Command {
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }

    /// Kills the API server, and returns when a new one is ready. Every test of the cluster
    /// notices, so use it on one from [`TestCluster::start`] or in a target of its own.
    pub fn restart_api_server(&self) {
        self.tell_launcher(Signal::USR1);
    }

    pub(crate) fn tell_launcher(&self, what: Signal) {
        let (launcher, output) = &mut *self.launcher.lock();
        signal(launcher, what);
        read_kubeconfig_path(output);
    }

    /// Creates a namespace whose name starts with the prefix, and returns the name.
    #[track_caller]
    pub fn namespace(&self, prefix: &str) -> String {
        let name = unique(prefix);
        self.objects("v1", "namespaces", "").create(json!({"metadata": {"name": name}}));
        name
    }

    /// One kind's objects. An empty namespace means a cluster-scoped kind, or all namespaces.
    pub fn objects(&self, api_version: &str, plural: &str, namespace: &str) -> Objects<'_> {
        Objects::new(self, api_version, plural, namespace)
    }

    /// Applies YAML or JSON documents, server-side. Namespaced objects that name no namespace go
    /// in the given one. A CRD is served when this returns.
    #[track_caller]
    pub fn apply(&self, namespace: &str, yaml: &str) {
        for object in parse_yaml(yaml) {
            self.apply_value(namespace, &object);
        }
    }

    /// Applies a file, or the YAML files of a directory in the order of their names.
    #[track_caller]
    pub fn apply_path(&self, namespace: &str, path: impl AsRef<Path>) {
        let path = path.as_ref();
        let mut files: Vec<PathBuf> = match fs::read_dir(path) {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(_) => vec![path.to_owned()],
        };
        files.retain(|file| file == path || file.extension().is_some_and(|it| it == "yaml"));
        files.sort();
        for file in files {
            match fs::read_to_string(&file) {
                Ok(text) => self.apply(namespace, &text),
                Err(error) => panic!("cannot read {}: {error}", file.display()),
            }
        }
    }

    #[track_caller]
    pub fn apply_value(&self, namespace: &str, object: &Value) -> Value {
        let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
        let resource = self.discover(api_version, kind);
        let own_namespace = object["metadata"]["namespace"].as_str().unwrap_or(namespace);
        let namespace = if resource["namespaced"] == true { own_namespace } else { "" };
        let objects = self.objects(api_version, text(&resource["name"]), namespace);
        let applied = objects.apply(object);
        if kind == "CustomResourceDefinition" {
            let name = text(&applied["metadata"]["name"]);
            objects.wait(name, "it to be established", |crd| {
                condition(crd, "Established")["status"] == "True"
            });
            let spec = &applied["spec"];
            let versions = spec["versions"].as_array().into_iter().flatten();
            for version in versions.filter(|version| version["served"] == true) {
                let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
                self.discover(&api_version, text(&spec["names"]["kind"]));
                let path = format!(
                    "{}/{}?limit=1",
                    group_path(&api_version),
                    text(&spec["names"]["plural"])
                );
                wait_until(&format!("{path} to be served"), || {
                    self.request("GET", &path, None).is_success()
                });
            }
        }
        applied
    }

    #[track_caller]
    fn discover(&self, api_version: &str, kind: &str) -> Value {
        wait_for(&format!("the server to know {kind} in {api_version}"), || {
            let reply = self.request("GET", &group_path(api_version), None);
            let list = reply.is_success().then(|| reply.json())?;
            let mut resources = list["resources"].as_array()?.iter();
            resources.find(|it| it["kind"] == kind && !text(&it["name"]).contains('/')).cloned()
        })
    }

    /// Any request, as an administrator. The body of a PATCH is a merge patch.
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Reply {
        self.request_as(self.admin_token(), method, path, body)
    }

    pub fn request_as(&self, token: &str, method: &str, path: &str, body: Option<&Value>) -> Reply {
        let content_type =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        self.upstream.send(
            token,
            method,
            path,
            content_type,
            body.map(Value::to_string).unwrap_or_default(),
        )
    }

    pub fn admin_token(&self) -> &str {
        text(&self.admin_kubeconfig["users"][0]["user"]["token"])
    }

    /// A new token of an existing ServiceAccount.
    #[track_caller]
    pub fn token(&self, namespace: &str, account: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let reply =
            self.request("POST", &path, Some(&json!({"spec": {"expirationSeconds": 86_400}})));
        text(&reply.json()["status"]["token"]).to_owned()
    }

    /// A kubeconfig that holds nothing but a token of an existing ServiceAccount.
    #[track_caller]
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> PathBuf {
        self.write_kubeconfig(json!({"token": self.token(namespace, account)}), None)
    }

    /// `server` takes the place of the API server's own address.
    pub fn write_kubeconfig(&self, user: Value, server: Option<&str>) -> PathBuf {
        let mut config = self.admin_kubeconfig.clone();
        config["users"][0]["user"] = user;
        if let Some(server) = server {
            config["clusters"][0]["cluster"]["server"] = server.into();
        }
        scratch_file("kubeconfig", config.to_string())
    }
}

impl Drop for TestCluster {
    fn drop(&mut self) {
        // Waiting closes the launcher's input first.
        let _ = self.launcher.get_mut().0.wait();
    }
}

fn read_kubeconfig_path(output: &mut impl BufRead) -> PathBuf {
    let mut line = String::new();
    output.read_line(&mut line).expect("reading from windlass cluster");
    assert!(!line.is_empty(), "windlass cluster ended; its message is above");
    line.trim_end().into()
}

/// The documents of a YAML text, without the empty ones.
#[track_caller]
pub fn parse_yaml(yaml: &str) -> Vec<Value> {
    match serde_saphyr::from_multiple::<Value>(yaml) {
        Ok(documents) => documents.into_iter().filter(|document| !document.is_null()).collect(),
        Err(error) => panic!("invalid YAML: {error}"),
    }
}

#[track_caller]
pub(crate) fn text(value: &Value) -> &str {
    match value.as_str() {
        Some(text) => text,
        None => panic!("expected a string, found {value}"),
    }
}
