//! A host on an in-memory cluster, and what must be true of them once they have settled.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use windlass_cluster::{ApiError, Clock, Cluster, Request, Verb};
use windlass_harness::clock::VirtualClock;
use windlass_harness::memory::MemoryCluster;
use windlass_model::{DEFAULT_HOST_NAMESPACE, Key, Kind, Program, Reach, Setup, marks};
use windlass_reconcile::{Availability, Engine, Reconciler, Runner, RunnerOptions};

use super::network::{Conditions, Network};
use super::plugin::{ANCHOR, GROUP, NAMESPACES, Orders, PRIVATE, children, object, resource};
use super::witness::Witness;

/// Longer than any backoff or throttle.
const LONG_WAIT: u64 = 600_000;
const MAX_ROUNDS: usize = 20;

pub struct World {
    pub clock: Arc<VirtualClock>,
    pub network: Network,
    pub witness: Arc<Witness>,
    runner: Option<Runner>,
    pub edition: u8,
    /// The uids of the children that someone else has added a field to.
    pub shared: BTreeSet<String>,
}

impl World {
    pub async fn start(seed: u64) -> Self {
        let clock = Arc::new(VirtualClock::new(1_800_000_000_000, seed));
        let witness = Arc::new(Witness::default());
        let network = Network {
            server: MemoryCluster::new(clock.clone()),
            conditions: watch::Sender::default(),
            witness: witness.clone(),
        };
        let mut world =
            Self { clock, network, witness, runner: None, edition: 1, shared: BTreeSet::new() };
        for kind in ["Order", "Part", "Stock", "Ticket"] {
            let plural = resource(kind).plural;
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            let version = json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
            world.apply(json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{GROUP}")},
                "spec": {"group": GROUP, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
            })).await;
        }
        for namespace in NAMESPACES.into_iter().chain([PRIVATE]) {
            world.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})).await;
            world
                .apply(object(
                    "Stock",
                    json!({"name": ANCHOR, "namespace": namespace, "labels": {"role": ANCHOR}}),
                    json!({}),
                ))
                .await;
        }
        world.restart().await;
        world
    }

    pub fn runner(&self) -> &Runner {
        self.runner.as_ref().unwrap()
    }

    pub fn conditions(&self, change: impl FnOnce(&mut Conditions)) {
        self.network.conditions.send_modify(change);
    }

    pub async fn edit(&self, target: &Value, verb: Verb) {
        write_as_person(&self.network.server, target, verb).await.unwrap();
    }

    pub async fn apply(&self, object: Value) {
        self.edit(&object, Verb::Apply(object.clone())).await;
    }

    pub fn objects(&self, kinds: &[&str]) -> Vec<Value> {
        self.network
            .server
            .objects()
            .into_iter()
            .filter(|object| kinds.iter().any(|kind| object["kind"] == *kind))
            .collect()
    }

    async fn reconciler(&self, engine: &Arc<Engine>, era: u32) -> Arc<Reconciler> {
        let guest = Orders { edition: self.edition, witness: self.witness.clone(), era };
        // One edition watches each namespace and the other all at once, so a swap changes watches.
        let reach = match self.edition {
            1 => Reach::new(DEFAULT_HOST_NAMESPACE, Some(&NAMESPACES.map(String::from))),
            _ => Reach::new(PRIVATE, None),
        };
        engine
            .reconciler(
                Program::describe(Arc::new(guest), Setup { reach, ..Setup::default() }).unwrap(),
            )
            .await
            .unwrap()
    }

    /// Ends the host in the middle of whatever it is doing, and starts another.
    pub async fn restart(&mut self) {
        self.runner = None;
        let era = self.witness.next_era();
        self.witness.host_starts();
        let reconciler = self
            .reconciler(&Engine::new(Arc::new(self.network.clone()), self.clock.clone()), era)
            .await;
        self.runner = Some(Runner::start(
            reconciler,
            RunnerOptions { observers: vec![self.witness.clone()], ..Default::default() },
        ));
    }

    pub async fn swap(&mut self, edition: u8) {
        self.edition = edition;
        let reconciler =
            self.reconciler(&self.runner().reconciler().engine, self.witness.next_era()).await;
        self.witness.host_swaps();
        self.runner().switch(reconciler, None);
    }

    pub fn advance(&self, millis: u64) {
        self.clock.advance_to(self.clock.now() + millis);
    }

    /// Waits until the engine has heard of everything and has nothing to do at this time.
    pub async fn quiesce(&self) {
        loop {
            let revision = self.network.server.revision();
            let available = Availability { listed_in: Some(0), ..Availability::default() };
            let is_current = self.runner().reconciler().caught_up().await.unwrap()
                && self.runner().reconciler().availability() == available;
            self.runner().idle().await;
            if is_current && self.network.server.revision() == revision {
                return;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Mends the network and lets retries fire. Nothing is resynced, so a missed change stays missed.
    pub async fn settle(&self) {
        self.conditions(|conditions| *conditions = Conditions::default());
        for _ in 0..MAX_ROUNDS {
            self.quiesce().await;
            self.witness.take_writes();
            self.advance(LONG_WAIT);
            self.quiesce().await;
            if self.witness.take_writes().is_empty() {
                return self.check_converged();
            }
        }
        self.witness.require(false, || "5: the writes never end".into());
    }

    fn check_converged(&self) {
        let orders: Vec<Value> = self
            .objects(&["Order"])
            .into_iter()
            .filter(|order| order["metadata"]["namespace"] != PRIVATE)
            .collect();
        let (rogues, orders): (Vec<_>, Vec<_>) =
            orders.into_iter().partition(|order| order["spec"]["rogue"] == true);
        for order in &orders {
            let (wanted, found) = (self.wanted_for(order), self.found_for(order));
            self.witness.require(wanted == found, || {
                format!("3: Order {} should have\n  {wanted}\nbut has\n  {found}", key(order))
            });
        }
        for ticket in self.objects(&["Ticket"]) {
            let has_order = orders
                .iter()
                .chain(&rogues)
                .any(|order| order["metadata"]["uid"] == ticket["metadata"]["labels"]["order"]);
            self.witness
                .require(has_order, || format!("3: Ticket {} outlived its Order", key(&ticket)));
        }
        let failing: Vec<Key> =
            self.runner().report().failing.iter().map(|failing| failing.key.key.clone()).collect();
        let refused: Vec<Key> = rogues.iter().map(key).collect();
        self.witness.require(failing == refused, || {
            format!("7: {failing:?} are reported as failing, but {refused:?} are")
        });
    }

    fn wanted_for(&self, order: &Value) -> Value {
        let stocks: Vec<Value> = self
            .objects(&["Stock"])
            .into_iter()
            .filter(|stock| stock["metadata"]["namespace"] == order["metadata"]["namespace"])
            .collect();
        let named = stocks.iter().find(|stock| stock["metadata"]["name"] == order["spec"]["stock"]);
        let open =
            stocks.iter().filter(|stock| stock["metadata"]["labels"]["role"] == "open").count();
        let children = children(
            self.edition,
            order,
            named.map_or(&Value::Null, |stock| &stock["spec"]["level"]),
        );
        json!({
            "children": contents(children), "tickets": 1, "terminating": false,
            "status": {"observedGeneration": order["metadata"]["generation"], "open": open},
        })
    }

    fn found_for(&self, order: &Value) -> Value {
        let uid = &order["metadata"]["uid"];
        let mut children = self.objects(&["Part", "ConfigMap"]);
        children.retain(|child| child["metadata"]["ownerReferences"][0]["uid"] == *uid);
        for child in &mut children {
            let field = content_field(child);
            let was_shared = self.shared.contains(child["metadata"]["uid"].as_str().unwrap());
            let kept = child[field].as_object_mut().unwrap().remove("theirs").is_some();
            self.witness.require(kept == was_shared, || {
                format!("5: {} lost another person's field", key(child))
            });
            self.witness
                .require(child["metadata"]["labels"][marks::MANAGED_BY] == "orders", || {
                    format!("5: {} lacks its label", key(child))
                });
        }
        let tickets = self
            .objects(&["Ticket"])
            .iter()
            .filter(|ticket| ticket["metadata"]["labels"]["order"] == *uid)
            .count();
        json!({"children": contents(children), "tickets": tickets, "terminating": order["metadata"]["deletionTimestamp"].is_string(), "status": order["status"]})
    }
}

/// Writes as a person, past any faulty network.
pub async fn write_as_person(
    server: &MemoryCluster,
    target: &Value,
    verb: Verb,
) -> Result<(), ApiError> {
    let resource = server.discover(&Kind::of(target).unwrap()).await.unwrap().unwrap().resource;
    let request = Request { manager: "person".into(), ..Request::new(resource, key(target), verb) };
    server.write(request).await.map(drop)
}

pub fn core(kind: &str, metadata: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": metadata})
}

pub fn key(object: &Value) -> Key {
    let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
    Key::new(text("namespace"), text("name"))
}

pub fn content_field(child: &Value) -> &'static str {
    if child["kind"] == "Part" { "spec" } else { "data" }
}

fn contents(children: Vec<Value>) -> BTreeMap<String, Value> {
    children
        .iter()
        .map(|child| (key(child).name.into(), child[content_field(child)].clone()))
        .collect()
}
