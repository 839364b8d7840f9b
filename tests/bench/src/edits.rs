//! Steady edits of Workloads, each timed until a watch shows it in the child.

use crate::arena::{Arena, write};
use crate::workloads;
use futures::{StreamExt, stream};
use serde_json::json;
use std::sync::Arc;
use std::time::{Duration, Instant};
use windlass_cluster::{Cluster, Verb};
use windlass_e2e::block_on;
use windlass_model::Object;

const PER_SECOND: usize = 50;
/// The edit itself, the child's update and the status.
pub const REQUESTS_EACH: f64 = 3.0;

pub struct Edit {
    pub sent: Instant,
    pub millis: f64,
}

pub fn name(index: usize) -> String {
    format!("edit-{index}")
}

/// Puts `name` into the first entry of the Workload with this index.
pub async fn send(api: &dyn Cluster, workload: usize, name: &str) -> Arc<Object> {
    let patch = json!([{"op": "replace", "path": "/spec/deploymentTargets/0/manifests/path", "value": name}]);
    write(api, workloads::workloads(), workloads::key(workload), Verb::JsonPatch(patch)).await
}

pub fn shown_in(target: &Object) -> Option<String> {
    Some(format!("edit-{}", target.json().split_once("\"edit-")?.1.split_once('"')?.0))
}

/// Returns once an edit of the last Workload has reached its child, and so the contender is at work.
pub fn probe(arena: &Arena) {
    let (arrivals, name) = (arena.observe(workloads::targets(), shown_in), name(usize::MAX));
    block_on(send(&*arena.api, arena.workloads.len() - 1, &name));
    arrivals.wait_for(&name);
}

/// Sends each edit on time, however slow the earlier ones are, for `seconds` and for as long as
/// `meanwhile` runs alongside.
pub fn run<T: Send>(
    arena: &Arena,
    seconds: usize,
    meanwhile: impl FnOnce() -> T + Send,
) -> (Vec<Edit>, T) {
    let arrivals = arena.observe(workloads::targets(), shown_in);
    let started = tokio::time::Instant::now();
    let on_time = async |index: usize| {
        tokio::time::sleep_until(started + Duration::from_secs(index as u64) / PER_SECOND as u32)
            .await;
        index
    };
    let edit = async |index: usize| {
        let sent = Instant::now();
        send(&*arena.api, index % arena.workloads.len(), &name(index)).await;
        sent
    };
    let (sent, alongside): (Vec<_>, _) = std::thread::scope(|scope| {
        let alongside = scope.spawn(meanwhile);
        let due =
            (0..).take_while(|index| *index < seconds * PER_SECOND || !alongside.is_finished());
        let sent =
            block_on(stream::iter(due).then(on_time).map(edit).buffered(usize::MAX).collect());
        (sent, alongside.join().expect("the work alongside the edits"))
    });
    let timed = |(index, sent)| Edit {
        sent,
        millis: (arrivals.wait_for(&name(index)) - sent).as_secs_f64() * 1000.0,
    };
    (sent.into_iter().enumerate().map(timed).collect(), alongside)
}

pub fn millis<'a>(edits: impl IntoIterator<Item = &'a Edit>) -> Vec<f64> {
    edits.into_iter().map(|edit| edit.millis).collect()
}
