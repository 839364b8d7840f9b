//! Children in members, with the host crashing or a reply lost at each write of a random story in
//! which members go down and come back: none is deleted on a guess, none outlives its primary, and
//! a primary waits for a member that is down.
//!
//! The primaries are ServiceAccounts. Each has a ConfigMap of its own name in every member
//! that its annotation lists.

mod fleet;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use windlass_cluster::{Clock, Verb};
use windlass_harness::clock::VirtualClock;
use windlass_model::{
    Call, DEFAULT_HOST_NAMESPACE, Guest, GuestError, MEMBER_UNAVAILABLE, MemberGrant, MemberState,
    Program, Setup, Step, WriteFailure,
};
use windlass_reconcile::{Engine, Runner, RunnerOptions};

use self::fleet::{Fleet, HUB, MEMBERS, Mishap, is_child_of};
use super::world::core;
use super::{DEADLINE, DELETE, seeds};

const NAMES: [&str; 2] = ["a", "b"];
const CHAPTERS: usize = 6;
/// Each story is told three times for each of its writes, so only every so many seeds make one.
const SEEDS_PER_STORY: usize = 10;

/// It leaves out the members that are not ready, so only the host keeps `prune` from their children.
struct Spreader;

impl Guest for Spreader {
    fn describe(&self, _: &mut Call) -> Result<String, GuestError> {
        let primary =
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "plural": "serviceaccounts"});
        let copies = json!({"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps", "access": ["own"]});
        Ok(json!({"name": "spreader", "version": "1", "primary": primary, "memberUses": [copies]})
            .to_string())
    }

    fn reconcile(&self, call: &mut Call) -> Result<(), GuestError> {
        let primary = call.primary().unwrap();
        for member in primary.annotation("to").unwrap_or_default().split_whitespace() {
            if call.switch_to(Some(member))?.is_none() {
                let copy = core("ConfigMap", json!({"name": primary.key.name}));
                call.record(Step::Apply(copy.to_string()))?;
            }
        }
        call.switch_to(None)?;
        Ok(call.record(Step::Prune)?)
    }

    fn report_failure(&self, _: &mut Call, _: &[WriteFailure]) -> Result<(), GuestError> {
        Ok(())
    }
}

#[derive(Debug)]
enum Event {
    /// Creates or edits a primary.
    Ask(&'static str, Vec<&'static str>),
    Delete(&'static str),
    Down(&'static str),
    Up(&'static str),
}

/// It ends with every primary deleted while a member that has their children is down.
fn story(seed: u64) -> Vec<Vec<Event>> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut event = || {
        let name = NAMES[rng.random_range(..NAMES.len())];
        let member = MEMBERS[rng.random_range(..MEMBERS.len())];
        match rng.random_range(0..10) {
            0..=3 => Event::Ask(name, MEMBERS.into_iter().filter(|_| rng.random()).collect()),
            4 | 5 => Event::Delete(name),
            6 | 7 => Event::Down(member),
            _ => Event::Up(member),
        }
    };
    let everywhere = || NAMES.map(|name| Event::Ask(name, MEMBERS.into())).into();
    let all_up = || MEMBERS.map(Event::Up).into();
    let mut story = vec![everywhere()];
    story.extend((0..CHAPTERS).map(|_| vec![event(), event()]));
    let deletes = NAMES.map(Event::Delete).into_iter().chain([Event::Down(MEMBERS[0])]);
    // An empty chapter is there to follow a mishap in the one before.
    story.extend([all_up(), vec![], everywhere(), deletes.collect(), all_up(), vec![]]);
    story
}

struct Telling {
    clock: Arc<VirtualClock>,
    fleet: Arc<Fleet>,
    /// How often a primary was seen to wait for a member.
    waits: usize,
}

impl Telling {
    async fn new(seed: u64) -> Self {
        let clock = Arc::new(VirtualClock::new(1_800_000_000_000, seed));
        Self { fleet: Fleet::new(&clock, DEFAULT_HOST_NAMESPACE).await, clock, waits: 0 }
    }

    async fn happen(&self, event: &Event) {
        let primary = |name| core("ServiceAccount", json!({"namespace": "default", "name": name}));
        match event {
            Event::Ask(name, to) => {
                let mut asked = primary(name);
                asked["metadata"]["annotations"] = json!({"to": to.join(" ")});
                self.fleet.edit(&asked, Verb::Apply(asked.clone())).await;
            }
            Event::Delete(name) => self.fleet.edit(&primary(name), DELETE).await,
            Event::Down(member) => {
                self.fleet.conditions.send_modify(|it| _ = it.down.insert(member))
            }
            Event::Up(member) => self.fleet.conditions.send_modify(|it| _ = it.down.remove(member)),
        }
        self.fleet.note_wishes();
    }

    async fn start_host(&self) -> Runner {
        let engine = Engine::new(self.fleet.way_for_new_host(), self.clock.clone());
        let program = Program::describe(Arc::new(Spreader), Setup::default()).unwrap();
        engine.grant_members(&program.name, Ok(MemberGrant::default()));
        Runner::start(engine.reconciler(program).await.unwrap(), RunnerOptions::default())
    }

    /// Lets the host learn which members are down, and act on everything, retries included.
    async fn rest(&self, host: &Runner) {
        loop {
            let (before, reconciler) = (self.fleet.writes(), host.reconciler());
            let down = self.fleet.conditions.borrow().down.clone();
            let is_current = reconciler.caught_up().await.unwrap_or(false)
                && reconciler.members().iter().all(|member| match down.contains(&*member.name) {
                    true => member.state == MemberState::Unreachable,
                    false => member.is_ready(),
                });
            host.idle().await;
            self.clock.advance_to(self.clock.now() + 600_000);
            host.idle().await;
            match is_current {
                true if self.fleet.writes() == before => return,
                true => {}
                false => tokio::time::sleep(Duration::from_millis(1)).await,
            }
        }
    }

    /// The chapter after the mishap follows it at once, before the host has recovered.
    async fn tell(&mut self, story: &[Vec<Event>]) -> Result<(), String> {
        let (mut host, mut conditions) = (None, self.fleet.conditions.subscribe());
        for chapter in story {
            for event in chapter {
                self.happen(event).await;
            }
            if host.is_none() {
                host = Some(self.start_host().await);
            }
            let (running, awaited) = (host.as_ref().unwrap(), conditions.borrow().mishap);
            let is_struck = tokio::select! {
                biased;
                _ = conditions.wait_for(|now| now.mishap.is_none()), if awaited.is_some() => true,
                () = self.rest(running) => false,
            };
            self.fleet.verdict()?;
            if !is_struck {
                self.check_at_rest(running)?;
            } else if matches!(awaited, Some((_, Mishap::Crash))) {
                host = None;
            }
        }
        match self.fleet.objects(HUB, "ServiceAccount").first() {
            Some(primary) => Err(format!("{} is left at the end", primary["metadata"])),
            None => Ok(()),
        }
    }

    /// The members that are up have just what is asked of them, and a deleted primary is left only
    /// to wait for one that is down.
    fn check_at_rest(&mut self, host: &Runner) -> Result<(), String> {
        let down = self.fleet.conditions.borrow().down.clone();
        for primary in self.fleet.objects(HUB, "ServiceAccount") {
            let name = primary["metadata"]["name"].as_str().unwrap();
            let has_child = |member: &&str| {
                self.fleet.objects(member, "ConfigMap").iter().any(|it| is_child_of(it, &primary))
            };
            let found = BTreeSet::from_iter(MEMBERS.into_iter().filter(has_child));
            let wanted = fleet::wishes_of(&primary);
            if &found - &down != &wanted - &down {
                return Err(format!("{name} has children in {found:?}, and asks for {wanted:?}"));
            }
            if primary["metadata"]["deletionTimestamp"].is_string() {
                let failing = host.report().failing.into_iter().find(|it| it.key.name == name);
                let reason = failing.map(|failing| failing.failure.reason);
                if down.is_empty() || reason.as_deref() != Some(MEMBER_UNAVAILABLE) {
                    return Err(format!("{name} stays, with {reason:?} and {down:?} down"));
                }
                self.waits += 1;
            }
        }
        Ok(())
    }
}

async fn tell(seed: u64, mishap: Option<(usize, Mishap)>) -> Telling {
    let (story, mut telling) = (story(seed), Telling::new(seed).await);
    telling.fleet.conditions.send_modify(|conditions| conditions.mishap = mishap);
    let told = tokio::time::timeout(DEADLINE, telling.tell(&story)).await;
    if let Err(breach) = told.unwrap_or_else(|_| Err("the host never came to rest".into())) {
        panic!("seed {seed}, with {mishap:?}: {breach}\n{story:?}");
    }
    telling
}

#[tokio::test]
async fn no_crash_lost_reply_or_outage_loses_a_child_in_a_member_or_leaves_one_behind() {
    for seed in seeds().step_by(SEEDS_PER_STORY) {
        let undisturbed = tell(seed, None).await;
        assert!(undisturbed.waits >= NAMES.len(), "with seed {seed}, a primary never waits");
        for write in 1..=undisturbed.fleet.writes() {
            for mishap in [Mishap::Crash, Mishap::ReplyLost, Mishap::RequestLost] {
                tell(seed, Some((write, mishap))).await;
            }
        }
    }
}
