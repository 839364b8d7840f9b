//! Plugins and their examples, with no server.

use crate::arena::write;
use serde_json::{Value, json};
use std::sync::Arc;
use windlass_cluster::{Cluster, Request, Verb};
use windlass_e2e::{plugin, repo};
use windlass_input::Document;
use windlass_input::files;
use windlass_model::{Compiler, Key, Kind, Program, Setup, Subresource};
use windlass_sandbox::{Options, Sandbox};

pub fn program(name: &str) -> Arc<Program> {
    let sandbox = Sandbox::new(Options::default()).expect("starting the sandbox");
    let guest = sandbox
        .compile(&std::fs::read(plugin(name)).expect("reading the plugin"))
        .expect("compiling");
    Program::describe(guest, Setup::default()).expect("describing")
}

/// The objects in one of a plugin's folders.
pub fn objects(plugin: &str, folder: &str) -> Vec<Value> {
    let documents =
        files::objects(&[repo("plugins").join(plugin).join(folder)]).expect("reading objects");
    documents.into_iter().map(Document::into_value).collect()
}

pub async fn create_all(cluster: &dyn Cluster, objects: impl IntoIterator<Item = Value>) {
    for object in objects {
        create(cluster, object).await;
    }
}

async fn create(cluster: &dyn Cluster, object: Value) {
    let served = cluster
        .discover(&Kind::of(&object).expect("a kind"))
        .await
        .expect("discovery")
        .expect("a served kind");
    let key: Key = serde_json::from_value(object["metadata"].clone()).expect("a name");
    let status = json!({"status": object["status"]});
    write(cluster, served.resource.clone(), key.clone(), Verb::Create(object)).await;
    if served.status_subresource && !status["status"].is_null() {
        let request = Request {
            subresource: Some(Subresource::Status),
            ..Request::new(served.resource, key, Verb::MergePatch(status))
        };
        cluster.write(request).await.expect("writing a status");
    }
}
