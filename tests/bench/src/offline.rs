//! Plugins and their examples, with no server.

use serde_json::Value;
use std::sync::Arc;
use windlass_e2e::{plugin, repo};
use windlass_harness::files;
use windlass_model::input::Document;
use windlass_model::{Compiler, Program, Setup};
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
