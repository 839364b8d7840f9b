//! The same writes on a real server that has no controllers, and on the in-memory one.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use windlass_cluster::{Cluster, Request, SystemClock, Verb};
use windlass_e2e::{TestCluster, block_on};
use windlass_harness::memory::MemoryCluster;
use windlass_model::{Key, Kind, Subresource};

use super::{compare, create, read};

/// A controller would write the statuses that these tests set.
static BARE: LazyLock<TestCluster> = LazyLock::new(TestCluster::start_bare);

#[derive(Clone)]
pub struct Pair {
    /// The real one, and then ours.
    pub servers: [Arc<dyn Cluster>; 2],
    pub namespace: String,
}

pub fn yaml(text: &str) -> Value {
    windlass_input::parse("test", text.as_bytes()).unwrap()
}

impl Pair {
    pub fn new() -> Self {
        let (namespace, memory) =
            (BARE.namespace("pair"), MemoryCluster::new(Arc::new(SystemClock)));
        let object =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
        block_on(create(&memory, "", object));
        Self { servers: [block_on(async { BARE.api() }), Arc::new(memory)], namespace }
    }

    pub fn install(&self, crd: &str) {
        BARE.apply("", crd);
        block_on(create(&*self.servers[1], "", yaml(crd)));
    }

    pub fn impersonate(&self, user: &str) -> Self {
        Self { servers: self.servers.each_ref().map(|it| it.impersonate(user)), ..self.clone() }
    }

    pub fn request(&self, object: &Value, subresource: Option<Subresource>, verb: Verb) -> Request {
        let served = block_on(self.servers[1].discover(&Kind::of(object).unwrap()));
        let resource = served.unwrap().unwrap().resource;
        let namespace = if resource.cluster_scoped { "" } else { &self.namespace };
        let key = Key::new(namespace, object["metadata"]["name"].as_str().unwrap());
        Request { subresource, ..Request::new(resource, key, verb) }
    }

    /// Its status too, if it has one.
    pub fn create(&self, object: &Value) {
        let status = object.get("status").map(|status| Verb::MergePatch(json!({"status": status})));
        let status = status.map(|patch| self.request(object, Some(Subresource::Status), patch));
        for request in
            [self.request(object, None, Verb::Create(object.clone()))].into_iter().chain(status)
        {
            for server in &self.servers {
                block_on(server.write(request.clone())).unwrap();
            }
        }
    }

    /// Sends a request to both, and returns the status code on which they must agree. `view` picks
    /// what else must be alike, from the reply's object and a reader of stored objects.
    #[track_caller]
    pub fn agree(
        &self,
        request: &Request,
        view: impl Fn(Value, &dyn Fn(&Value) -> Value) -> Value,
    ) -> u16 {
        let [real, ours] = self.servers.each_ref().map(|server| {
            let stored = |object: &Value| {
                let Request { resource, key, .. } =
                    self.request(object, None, Verb::Create(Value::Null));
                block_on(read(&**server, &resource, &key))
            };
            match block_on(server.write(request.clone())) {
                Ok(written) => {
                    let reply = written.object.map(|object| object.value()).unwrap_or_default();
                    (200, String::new(), view(reply, &stored))
                }
                Err(error) => {
                    let seen = view(Value::Null, &stored);
                    let seen = json!([error.reason, error.is_from_disruption_budget(), seen]);
                    (error.code, error.message, seen)
                }
            }
        });
        let context =
            format!("{}\n  real: {}\n  ours: {}", super::describe(request), real.1, ours.1);
        let [expected, found] =
            [&real, &ours].map(|(code, _, seen)| json!({"code": code, "seen": seen}));
        compare(&expected, &found, &context).unwrap_or_else(|difference| panic!("{difference}"));
        real.0
    }
}
