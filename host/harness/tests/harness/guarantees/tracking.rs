//! Tracked children, with the host crashing or a reply lost at each write of a random story: none
//! outlives its primary, and nobody else's object is touched.
//!
//! The primaries are labelled ServiceAccounts. Each has a ConfigMap of its own name in every
//! namespace that its annotation lists.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tokio::sync::watch;
use windlass_cluster::{Clock, Verb};
use windlass_harness::clock::VirtualClock;
use windlass_harness::memory::MemoryCluster;
use windlass_model::{Call, Guest, GuestError, Key, Program, Setup, Step, WriteFailure, marks};
use windlass_reconcile::{Engine, Runner, RunnerOptions};

use super::network::{Mishap, Network};
use super::plugin::NAMESPACES;
use super::world::{core, key, write_as_person};
use super::{DEADLINE, DELETE, seeds};

const HOME: &str = "default";
const NAMES: [&str; 2] = ["a", "b"];
const CHAPTERS: usize = 6;
/// Each story is told three times for each of its writes, so only every so many seeds make one.
const SEEDS_PER_STORY: usize = 5;

struct Copier;

impl Guest for Copier {
    fn describe(&self, _: &mut Call) -> Result<String, GuestError> {
        let primary = json!({"apiVersion": "v1", "kind": "ServiceAccount", "plural": "serviceaccounts", "selector": "copy=yes"});
        let copies = json!({"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": ["read", "own"], "tracked": true});
        Ok(json!({"name": "copier", "version": "1", "primary": primary, "uses": [copies], "independentWrites": true}).to_string())
    }

    fn reconcile(&self, call: &mut Call) -> Result<(), GuestError> {
        let primary = call.primary().unwrap();
        for namespace in primary.annotation("to").unwrap_or_default().split_whitespace() {
            let copy = core("ConfigMap", json!({"namespace": namespace, "name": primary.key.name}));
            call.record(Step::Apply(copy.to_string()))?;
        }
        Ok(call.record(Step::Prune)?)
    }

    fn report_failure(&self, _: &mut Call, _: &[WriteFailure]) -> Result<(), GuestError> {
        Ok(())
    }
}

#[derive(Debug)]
enum Event {
    /// Creates or edits a primary, inside the selector or outside it.
    Ask {
        name: &'static str,
        to: Vec<&'static str>,
        selected: bool,
    },
    Delete(&'static str),
    /// Someone puts an object of their own under a child's name, in the child's place if need be.
    Occupy(Key),
    /// Someone copies a child under another name, marks and all.
    Clone(Key),
    /// The watch on the children says nothing for the rest of the chapter.
    Lag,
}

fn story(seed: u64) -> Vec<Vec<Event>> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut event = || {
        let name = NAMES[rng.random_range(..NAMES.len())];
        let child = Key::new(NAMESPACES[rng.random_range(..NAMESPACES.len())], name);
        let to = NAMESPACES.into_iter().filter(|_| rng.random_ratio(3, 4)).collect();
        match rng.random_range(0..12) {
            0..=4 => Event::Ask { name, to, selected: rng.random_ratio(4, 5) },
            5..=7 => Event::Delete(name),
            8 => Event::Occupy(child),
            9 => Event::Clone(child),
            _ => Event::Lag,
        }
    };
    let first = NAMES.map(|name| Event::Ask { name, to: NAMESPACES.into(), selected: true });
    let middle = (0..CHAPTERS).map(|_| vec![event(), event()]);
    [first.into()].into_iter().chain(middle).chain([NAMES.map(Event::Delete).into()]).collect()
}

struct Telling {
    clock: Arc<VirtualClock>,
    network: Network,
    /// Other people's objects, as they left them.
    theirs: BTreeMap<Key, Value>,
}

impl Telling {
    async fn new(seed: u64) -> Self {
        let clock = Arc::new(VirtualClock::new(1_800_000_000_000, seed));
        let server = MemoryCluster::new(clock.clone());
        let network =
            Network { server, conditions: watch::Sender::default(), witness: Arc::default() };
        let telling = Self { clock, network, theirs: BTreeMap::new() };
        for name in NAMESPACES {
            let namespace = core("Namespace", json!({"name": name}));
            telling.write(&namespace, Verb::Create(namespace.clone())).await;
        }
        telling
    }

    async fn write(&self, target: &Value, verb: Verb) {
        if let Err(error) = write_as_person(&self.network.server, target, verb).await {
            assert!(error.is_not_found(), "{error}");
        }
    }

    fn objects(&self, kind: &str) -> BTreeMap<Key, Value> {
        let all = self.network.server.objects().into_iter();
        all.filter(|object| object["kind"] == kind).map(|object| (key(&object), object)).collect()
    }

    async fn put_theirs(&mut self, metadata: Value) {
        let object = core("ConfigMap", metadata);
        self.write(&object, DELETE).await;
        self.write(&object, Verb::Create(object.clone())).await;
        self.theirs.extend(self.objects("ConfigMap").remove_entry(&key(&object)));
    }

    async fn happen(&mut self, event: &Event) {
        match event {
            Event::Ask { name, to, selected } => {
                let labels = json!({"copy": if *selected { "yes" } else { "no" }});
                let metadata = json!({"namespace": HOME, "name": name, "labels": labels, "annotations": {"to": to.join(" ")}});
                let primary = core("ServiceAccount", metadata);
                self.write(&primary, Verb::Apply(primary.clone())).await;
            }
            Event::Delete(name) => {
                let primary = core("ServiceAccount", json!({"namespace": HOME, "name": name}));
                self.write(&primary, DELETE).await;
            }
            Event::Occupy(child) => self.put_theirs(json!(child)).await,
            Event::Clone(child) => {
                let Some(original) = self.objects("ConfigMap").remove(child) else { return };
                let [labels, annotations] =
                    ["labels", "annotations"].map(|it| &original["metadata"][it]);
                let name = format!("{}-clone", child.name);
                self.put_theirs(json!({"namespace": child.namespace, "name": name, "labels": labels, "annotations": annotations})).await;
            }
            Event::Lag => self.network.conditions.send_modify(|it| it.lagging = vec!["ConfigMap"]),
        }
    }

    async fn start_host(&self) -> Runner {
        let engine = Engine::new(Arc::new(self.network.clone()), self.clock.clone());
        let program = Program::describe(Arc::new(Copier), Setup::default()).unwrap();
        Runner::start(engine.reconciler(program).await.unwrap(), RunnerOptions::default())
    }

    /// Lets the host act on what it can see, and then on everything, retries included.
    async fn rest(&self, host: &Runner) {
        // Not the revision, since a name that is taken causes an Event at each retry.
        let state = || [self.objects("ServiceAccount"), self.objects("ConfigMap")];
        loop {
            let before = state();
            let is_current = host.reconciler().caught_up().await.unwrap();
            host.idle().await;
            self.clock.advance_to(self.clock.now() + 600_000);
            host.idle().await;
            if is_current && state() == before {
                return;
            }
            self.network.conditions.send_modify(|it| it.lagging.clear());
        }
    }

    /// The chapter after the mishap follows it at once, before the host has recovered.
    async fn tell(
        &mut self,
        story: &[Vec<Event>],
        mut mishap: Option<Mishap>,
    ) -> Result<(), String> {
        let (mut host, mut conditions) = (None, self.network.conditions.subscribe());
        // The last chapter is there to follow a mishap in the one before.
        for chapter in story.iter().map(Vec::as_slice).chain([&[][..]]) {
            for event in chapter {
                self.happen(event).await;
            }
            if host.is_none() {
                host = Some(self.start_host().await);
            }
            let struck = conditions.wait_for(|now| match mishap {
                Some(Mishap::Crash) => now.has_crashed,
                other => other.is_some() && now.mishaps.is_empty(),
            });
            let is_struck = tokio::select! {
                biased;
                _ = struck => true,
                () = self.rest(host.as_ref().unwrap()) => false,
            };
            if matches!(mishap.take_if(|_| is_struck), Some(Mishap::Crash)) {
                host = None;
            }
            self.check_children()?;
        }
        let left = [self.objects("ServiceAccount"), self.objects("ConfigMap")];
        match left.iter().flat_map(BTreeMap::keys).find(|key| !self.theirs.contains_key(key)) {
            Some(key) => Err(format!("{key} is left at the end")),
            None => Ok(()),
        }
    }

    /// This holds at every moment, and not only at rest.
    fn check_children(&self) -> Result<(), String> {
        let (primaries, mut maps) = (self.objects("ServiceAccount"), self.objects("ConfigMap"));
        for (key, theirs) in &self.theirs {
            if maps.remove(key).as_ref() != Some(theirs) {
                return Err(format!("{key} is someone else's, and was changed or deleted"));
            }
        }
        for (key, child) in maps {
            let mark = child["metadata"]["annotations"][marks::OWNER].as_str().unwrap();
            let is_named =
                |primary: &Value| mark.contains(primary["metadata"]["uid"].as_str().unwrap());
            if !primaries.values().any(is_named) {
                return Err(format!("{key} has outlived its primary"));
            }
        }
        Ok(())
    }
}

/// Returns how many writes the host sent.
async fn tell(seed: u64, mishap: Option<(usize, Mishap)>) -> usize {
    let (story, mut telling) = (story(seed), Telling::new(seed).await);
    if let Some((earlier_writes, mishap)) = mishap {
        let mishaps = std::iter::repeat_n(Mishap::None, earlier_writes).chain([mishap]);
        telling.network.conditions.send_modify(|conditions| conditions.mishaps.extend(mishaps));
    }
    let told = tokio::time::timeout(DEADLINE, telling.tell(&story, mishap.map(|(_, it)| it))).await;
    if let Err(breach) = told.unwrap_or_else(|_| Err("the host never came to rest".into())) {
        panic!("seed {seed}, with {mishap:?}: {breach}\n{story:?}");
    }
    telling.network.witness.take_writes().len()
}

#[tokio::test]
async fn no_crash_or_lost_reply_leaves_a_tracked_child_behind_or_touches_anothers_object() {
    for seed in seeds().step_by(SEEDS_PER_STORY) {
        let writes = tell(seed, None).await;
        assert!(writes >= 10, "seed {seed} makes only {writes} writes");
        for earlier_writes in 0..writes {
            for mishap in [Mishap::Crash, Mishap::ReplyLost, Mishap::RequestLost] {
                tell(seed, Some((earlier_writes, mishap))).await;
            }
        }
    }
}
