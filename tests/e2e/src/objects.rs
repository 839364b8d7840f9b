//! The objects of one kind in one namespace, read and written as an administrator.

use serde_json::Value;

use crate::cluster::{TestCluster, text};
use crate::wait::{poll, wait_until};

pub struct Objects<'a> {
    cluster: &'a TestCluster,
    collection: String,
}

impl<'a> Objects<'a> {
    pub(crate) fn new(
        cluster: &'a TestCluster,
        api_version: &str,
        plural: &str,
        namespace: &str,
    ) -> Self {
        let scope =
            if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
        Self { cluster, collection: format!("{}{scope}/{plural}", group_path(api_version)) }
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.collection)
    }

    #[track_caller]
    pub fn get(&self, name: &str) -> Value {
        self.cluster.request("GET", &self.path(name), None).json()
    }

    #[track_caller]
    pub fn try_get(&self, name: &str) -> Option<Value> {
        let reply = self.cluster.request("GET", &self.path(name), None);
        (reply.code != 404).then(|| reply.json())
    }

    #[track_caller]
    pub fn list(&self) -> Vec<Value> {
        let mut list = self.cluster.request("GET", &self.collection, None).json();
        serde_json::from_value(list["items"].take()).expect("a list has items")
    }

    #[track_caller]
    pub fn names(&self) -> Vec<String> {
        self.list().iter().map(|object| text(&object["metadata"]["name"]).to_owned()).collect()
    }

    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        self.cluster.request("POST", &self.collection, Some(&object)).json()
    }

    /// Server-side and forced, as the field manager `e2e`.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        let path =
            format!("{}?fieldManager=e2e&force=true", self.path(text(&object["metadata"]["name"])));
        let (upstream, token) = (&self.cluster.upstream, self.cluster.admin_token());
        upstream
            .send(token, "PATCH", &path, "application/apply-patch+yaml", object.to_string())
            .json()
    }

    /// A merge patch.
    #[track_caller]
    pub fn patch(&self, name: &str, patch: Value) -> Value {
        self.cluster.request("PATCH", &self.path(name), Some(&patch)).json()
    }

    /// Merges into the status, through the subresource. `status` is what goes under that key.
    #[track_caller]
    pub fn patch_status(&self, name: &str, status: Value) -> Value {
        self.patch(&format!("{name}/status"), serde_json::json!({"status": status}))
    }

    #[track_caller]
    pub fn delete(&self, name: &str) {
        let path = format!("{}?propagationPolicy=Background", self.path(name));
        self.cluster.request("DELETE", &path, None).json();
    }

    /// Waits until the object exists and passes the check. A failure shows how it was last seen.
    #[track_caller]
    pub fn wait(&self, name: &str, what: &str, mut check: impl FnMut(&Value) -> bool) -> Value {
        let mut last = Value::Null;
        let passed = poll(|| {
            let reply = self.cluster.request("GET", &self.path(name), None);
            last = if reply.is_success() { reply.json() } else { reply.body.as_str().into() };
            (reply.is_success() && check(&last)).then_some(())
        });
        if passed.is_none() {
            if let Some(metadata) = last.get_mut("metadata").and_then(Value::as_object_mut) {
                metadata.remove("managedFields");
            }
            panic!("gave up on {}, waiting for {what}; last seen: {last:#}", self.path(name));
        }
        last
    }

    #[track_caller]
    pub fn wait_exists(&self, name: &str) -> Value {
        self.wait(name, "it to exist", |_| true)
    }

    #[track_caller]
    pub fn wait_gone(&self, name: &str) {
        let path = self.path(name);
        wait_until(&format!("{path} to go"), || {
            self.cluster.request("GET", &path, None).code == 404
        });
    }
}

/// The condition of that type in the object's status, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

pub(crate) fn group_path(api_version: &str) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    format!("/{root}/{api_version}")
}
