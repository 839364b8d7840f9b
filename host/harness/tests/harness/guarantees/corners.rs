//! Situations that random stories do not reach, each with a plugin of its own whose primaries are
//! Tickets and whose children are Parts.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use windlass_cluster::Verb;
use windlass_model::{
    Call, Guest, GuestError, Key, ObjectRef, Program, Query, Refusal, Selector, Setup, Step,
    WriteFailure,
};
use windlass_reconcile::{Engine, Runner, RunnerOptions};

use super::network::Mishap;
use super::plugin::{object, resource};
use super::world::World;
use super::{DEADLINE, DELETE};

struct Scripted(fn(&mut Call) -> Result<(), Refusal>);

impl Guest for Scripted {
    fn describe(&self, _: &mut Call) -> Result<String, GuestError> {
        let used = |name: &str, access: &[&str]| {
            let resource = resource(name);
            json!({"apiVersion": resource.kind.api_version, "kind": name, "plural": resource.plural, "access": access})
        };
        let uses = [used("Part", &["own", "patch"])];
        let primary = used("Ticket", &["status"]);
        Ok(json!({"name": "corner", "version": "1", "primary": primary, "uses": uses}).to_string())
    }

    fn reconcile(&self, call: &mut Call) -> Result<(), GuestError> {
        Ok(self.0(call)?)
    }

    fn report_failure(&self, _: &mut Call, _: &[WriteFailure]) -> Result<(), GuestError> {
        Ok(())
    }
}

fn named(kind: &str, name: &str, spec: Value) -> Value {
    object(kind, json!({"namespace": "east", "name": name}), json!({"spec": spec}))
}

fn apply_part(call: &mut Call, name: &str, spec: Value) -> Result<(), Refusal> {
    call.record(Step::Apply(named("Part", name, spec).to_string()))
}

async fn start(world: &World, script: fn(&mut Call) -> Result<(), Refusal>) -> Runner {
    let program = Program::describe(Arc::new(Scripted(script)), Setup::default()).unwrap();
    let engine = Engine::new(Arc::new(world.network.clone()), world.clock.clone());
    let runner = Runner::start(engine.reconciler(program).await.unwrap(), RunnerOptions::default());
    world.apply(named("Ticket", "a", json!({}))).await;
    runner
}

async fn quiesce(world: &World, runner: &Runner) {
    let rest = async {
        loop {
            let revision = world.network.server.revision();
            let is_current = runner.reconciler().caught_up().await.unwrap();
            runner.idle().await;
            if is_current && world.network.server.revision() == revision {
                return;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(DEADLINE, rest).await.expect("the plugin should come to rest");
}

#[tokio::test]
async fn drift_in_the_only_field_of_an_adopted_childs_map_is_repaired() {
    let world = World::start(0).await;
    let mut offered = named("Part", "p", json!({}));
    offered["metadata"]["annotations"] = json!({"windlass.dev/adopt": "true"});
    world.apply(offered.clone()).await;
    let runner = start(&world, |call| apply_part(call, "p", json!({"web": {"size": 1}}))).await;
    quiesce(&world, &runner).await;

    world.edit(&offered, Verb::MergePatch(json!({"spec": {"web": {"size": 2}}}))).await;
    quiesce(&world, &runner).await;
    assert_eq!(world.objects(&["Part"])[0]["spec"], json!({"web": {"size": 1}}));
}

#[tokio::test]
async fn a_fight_is_throttled_even_if_a_later_write_of_the_plan_fails() {
    let world = World::start(0).await;
    world.apply(named("Part", "taken", json!({}))).await;
    let runner = start(&world, |call| {
        apply_part(call, "fought", json!({"size": 1}))?;
        apply_part(call, "taken", json!({}))
    })
    .await;
    quiesce(&world, &runner).await;
    for _ in 0..20 {
        world.apply(named("Part", "fought", json!({"size": 2}))).await;
        quiesce(&world, &runner).await;
    }
    let report = runner.report();
    let fought: Vec<_> = report.throttled.iter().map(|key| key.target.to_string()).collect();
    assert_eq!((fought, report.failing.len()), (vec!["Part east/fought".to_owned()], 1));
}

#[tokio::test]
async fn keys_that_answer_each_other_with_new_values_are_throttled() {
    let world = World::start(0).await;
    let runner = start(&world, |call| {
        let kind = resource("Ticket").kind;
        call.find(Query { kind, namespace: None, selector: Selector::default() }, None)?;
        call.record(Step::SetStatus(json!({"token": call.seed()}).to_string()))
    })
    .await;
    for name in ["b", "c", "d"] {
        world.apply(named("Ticket", name, json!({}))).await;
    }
    let throttled = async {
        while runner.report().throttled.len() < 4 {
            tokio::time::sleep(Duration::from_millis(5)).await;
            assert!(world.network.server.revision() < 2000, "they write without end");
        }
    };
    tokio::time::timeout(DEADLINE, throttled).await.expect("all four should be throttled");
}

#[tokio::test]
async fn a_conflict_that_no_change_explains_ends_up_as_a_failure() {
    let world = World::start(0).await;
    world.conditions(|conditions| conditions.mishaps.extend([Mishap::Conflict; 100]));
    let runner = start(&world, |call| apply_part(call, "p", json!({}))).await;
    quiesce(&world, &runner).await;
    assert_eq!(runner.report().failing, []);

    for _ in 0..10 {
        world.advance(600_000);
        quiesce(&world, &runner).await;
    }
    let failures: Vec<_> =
        runner.report().failing.iter().map(|failing| failing.failure.to_string()).collect();
    assert_eq!(failures, ["create Part east/p: injected"]);

    world.conditions(|conditions| conditions.mishaps.clear());
    world.advance(600_000);
    quiesce(&world, &runner).await;
    assert_eq!((runner.report().failing.len(), world.objects(&["Part"]).len()), (0, 1));
}

#[tokio::test]
async fn an_object_is_gone_for_the_next_call_once_a_patch_takes_its_last_finalizer() {
    let world = World::start(0).await;
    let mut held = named("Part", "p", json!({}));
    held["metadata"]["finalizers"] = json!(["acme.io/hold"]);
    world.apply(held.clone()).await;
    world.edit(&held, DELETE).await;
    world.conditions(|conditions| conditions.lagging.push("Part"));
    let runner = start(&world, |call| {
        let part = ObjectRef::new(resource("Part").kind, Key::new("east", "p"));
        let found = call.get(&part)?;
        call.record(match found {
            Some(_) => Step::Patch(part, json!({"metadata": {"finalizers": null}}).to_string()),
            None => Step::SetStatus(json!({"gone": true}).to_string()),
        })
    })
    .await;
    while runner.reconciler().keys().is_empty() {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    runner.idle().await;
    assert_eq!(world.objects(&["Ticket"])[0]["status"], json!({"gone": true}));
}
