//! Steady edits of Workloads, each timed until a watch shows it in the child.

use crate::arena::{Arena, write};
use crate::workloads;
use serde_json::json;
use std::time::{Duration, Instant};
use windlass_e2e::block_on;
use windlass_engine::ports::Verb;
use windlass_model::Object;

const PER_SECOND: usize = 50;

pub struct Edit {
    pub sent: Instant,
    pub millis: f64,
}

/// Sends each edit on time, however slow the earlier ones are. `meanwhile` runs alongside.
pub fn run<T>(arena: &Arena, seconds: usize, meanwhile: impl FnOnce() -> T) -> (Vec<Edit>, T) {
    let edit_in = |target: &Object| {
        Some(format!("edit-{}", target.json().split_once("\"edit-")?.1.split_once('"')?.0))
    };
    let arrivals = arena.observe(workloads::targets(), edit_in);
    let started = tokio::time::Instant::now();
    let send = async |index: usize| {
        tokio::time::sleep_until(started + Duration::from_secs(index as u64) / PER_SECOND as u32)
            .await;
        let patch = json!([{"op": "replace", "path": "/spec/deploymentTargets/0/manifests/path", "value": format!("edit-{index}")}]);
        let (key, sent) = (workloads::key(index % arena.workloads.len()), Instant::now());
        write(&*arena.api, workloads::workloads(), key, Verb::JsonPatch(patch)).await;
        sent
    };
    let (sent, alongside) = std::thread::scope(|scope| {
        let sender = scope
            .spawn(|| block_on(futures::future::join_all((0..seconds * PER_SECOND).map(send))));
        let alongside = meanwhile();
        (sender.join().expect("sending edits"), alongside)
    });
    let timed = |(index, sent)| Edit {
        sent,
        millis: (arrivals.wait_for(&format!("edit-{index}")) - sent).as_secs_f64() * 1000.0,
    };
    (sent.into_iter().enumerate().map(timed).collect(), alongside)
}

pub fn millis<'a>(edits: impl IntoIterator<Item = &'a Edit>) -> Vec<f64> {
    edits.into_iter().map(|edit| edit.millis).collect()
}
