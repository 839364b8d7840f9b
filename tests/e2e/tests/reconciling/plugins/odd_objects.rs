//! Each component, given its own fixtures with a few fields replaced by odd values.

use std::fs;
use std::mem::discriminant;
use std::sync::Arc;

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use windlass_e2e::{Value, json, plugin, repo};
use windlass_harness::memory;
use windlass_input::files;
use windlass_model::{GuestError, Key, Moment, Object, Program, Setup, decide};
use windlass_reconcile::Snapshot;
use windlass_sandbox::{Options, Sandbox};

const SEEDS: u64 = 400;

fn odd_values() -> Vec<Value> {
    let mut values = vec![json!("é".repeat(300)), json!({}), json!([]), json!([null]), json!(true)];
    values.extend([0, -1, 65_536, 1 << 31, i64::MAX, i64::MIN].map(Value::from));
    let texts = ["", " ", "raw", "a\nb", "'\"", "-1", "0", "2147483647", "4294967295%", "1e999"];
    values.extend(texts.map(Value::from));
    values
}

/// Pointers to all that an object's author can set freely. The server checks the other metadata.
fn fields(value: &Value, at: &str) -> Vec<String> {
    let inner: Vec<_> = match value {
        Value::Object(map) => map.iter().map(|(key, v)| (key.replace('/', "~1"), v)).collect(),
        Value::Array(list) => list.iter().enumerate().map(|(i, v)| (i.to_string(), v)).collect(),
        _ => Vec::new(),
    };
    let fixed = ["", "/apiVersion", "/kind"].contains(&at) || at.starts_with("/metadata");
    let free = !fixed || at.starts_with("/metadata/annotations/");
    let below = inner.into_iter().flat_map(|(step, value)| fields(value, &format!("{at}/{step}")));
    free.then(|| at.to_owned()).into_iter().chain(below).collect()
}

/// Replaces one field, and says whether its type is still the one in the schema.
fn spoil(object: &mut Value, rng: &mut ChaCha8Rng) -> bool {
    let Some(at) = fields(object, "").choose(rng).cloned() else { return true };
    let field = object.pointer_mut(&at).unwrap();
    // A schema may require fields, and allows no null item.
    let doubtful = [json!({}), json!([null])];
    let fits = |odd: &Value| discriminant(odd) == discriminant(field) && !doubtful.contains(odd);
    let must_fit = at.starts_with("/metadata") || rng.random_bool(0.8);
    let odd = odd_values().into_iter().filter(|odd| !must_fit || fits(odd)).choose(rng);
    let Some(odd) = odd else { return true };
    let fits = fits(&odd);
    *field = odd;
    fits
}

fn assert_survives(name: &str, folder: &str, fixtures: &[&str]) {
    let sandbox = Sandbox::new(Options::in_process()).unwrap();
    let guest = sandbox.load(&fs::read(plugin(name)).unwrap()).unwrap();
    let program = Program::describe(guest, Setup::default()).unwrap();
    let paths = fixtures.iter().map(|file| repo(format!("plugins/{name}/{folder}/{file}.yaml")));
    let documents = files::objects(&paths.collect::<Vec<_>>()).unwrap();
    let objects = memory::import(&documents, &program, "default", 0).unwrap().objects;
    let primary = program.manifest.primaries().first().map(|primary| primary.kind());
    let primary = objects.iter().find(|(kind, _)| Some(kind) == primary.as_ref());
    let key = primary.map_or_else(Key::default, |(_, object)| object.key.clone()).into();

    let mut unreadable = 0;
    for seed in 0..SEEDS {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (mut objects, mut well_typed) = (objects.clone(), true);
        for _ in 0..rng.random_range(1..=3) {
            let (_, object) = objects.choose_mut(rng).unwrap();
            let mut value = object.value();
            well_typed &= spoil(&mut value, rng);
            *object = Arc::new(Object::from_value(&value).unwrap());
        }
        let view = Snapshot::of_objects(&program, objects.clone(), &[]);
        match decide(&program, view, &key, Moment::default()).unwrap().outcome {
            Ok(_) => {}
            // The host puts this in a Warning event: "cannot read KIND NAME: FIELD: CAUSE".
            Err(GuestError::Permanent(message))
                if !well_typed && message.starts_with("cannot read") =>
            {
                let field = message.split(": ").nth(1).unwrap();
                assert!(!field.contains(' '), "seed {seed} names no field: {message}");
                unreadable += 1;
            }
            Err(error) => {
                let objects: Vec<_> = objects.iter().map(|(_, object)| object.json()).collect();
                panic!("seed {seed}: {error}\n{}", objects.join("\n"));
            }
        }
    }
    assert!(
        (1..SEEDS / 2).contains(&unreadable),
        "{unreadable} calls ended at an unreadable object"
    );
}

#[test]
fn binding_plans_or_names_the_field() {
    assert_survives("binding", "scenarios/fixtures", &["base", "template", "foreign-1", "earlier"]);
}

#[test]
fn cluster_priority_plans_or_names_the_field() {
    assert_survives("cluster-priority", "scenarios/fixtures", &["green-and-red", "b-offline"]);
}

#[test]
fn cpod_status_plans_or_names_the_field() {
    assert_survives("cpod-status", "scenarios/fixtures", &["base"]);
}

#[test]
fn haproxy_canary_plans_or_names_the_field() {
    assert_survives("haproxy-canary", "scenarios/fixtures", &["two-routes"]);
}

#[test]
fn workload_fanout_plans_or_names_the_field() {
    assert_survives("workload-fanout", "examples", &["shop"]);
}
