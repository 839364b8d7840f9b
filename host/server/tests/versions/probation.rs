//! Probations that overlap with further edits.

use std::sync::atomic::Ordering::SeqCst;

use windlass_cluster::{Cluster, Collection};
use windlass_model::status::Phase;
use windlass_model::{Digest, Resource};

use crate::rig::*;

const LONG: &str = r#"{"rollout": {"probationSeconds": 3600}}"#;

async fn on_probation(rig: &Rig, word: &str) {
    rig.push_with(word, LONG).await;
    rig.phase(Phase::Probation).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn quick_swaps_keep_the_last_proven_version_as_the_way_back_across_a_restart() {
    let (rig, host) = running("first").await;
    for word in ["flawed-1", "flawed-2", "flawed-3"] {
        on_probation(&rig, word).await;
    }
    until("the saves to be tidied", async || rig.saved_names().await.len() == 4).await;
    assert_eq!(rig.saved_components().await, ["flawed-3", "flawed-2", "first"].map(Digest::of));
    drop(host);

    rig.compiler.flaw_shows.store(true, SeqCst);
    let _host = rig.host();
    assert_eq!(active_version(&rig.phase(Phase::RolledBack).await), "first");
    assert_eq!(rig.saved_components().await, [Digest::of("first")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_proven_version_is_let_go_once_a_later_one_has_passed() {
    let (rig, _host) = running("first").await;
    on_probation(&rig, "second").await;
    on_probation(&rig, "third").await;
    rig.push("third").await;
    until("one record and two chunks", async || rig.saved_names().await.len() == 3).await;
    assert_eq!(rig.saved_components().await, ["third", "second"].map(Digest::of));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rollback_behind_a_newer_edit_gets_an_event() {
    let (rig, _host) = running("first").await;
    on_probation(&rig, "flawed").await;
    rig.push("trap").await;
    rig.phase(Phase::Rejected).await;
    rig.compiler.flaw_shows.store(true, SeqCst);

    let events =
        Collection::within(Resource::namespaced("events.k8s.io/v1", "Event", "events"), HOST);
    let event = eventually("a RolledBack Event", async || {
        let events = rig.cluster.list(&events).await.unwrap().objects;
        events.iter().map(|event| event.value()).find(|event| event["reason"] == "RolledBack")
    })
    .await;
    assert!(event["note"].as_str().unwrap().contains("it traps"), "{event:#}");
    until("the first version to be back", async || {
        rig.status().await.is_some_and(|status| {
            (status.phase, active_version(&status)) == (Phase::Rejected, "first")
        })
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn pausing_in_a_json_config_does_not_bring_a_rolled_back_version_back() {
    let (rig, _host) = running("first").await;
    on_probation(&rig, "flawed").await;
    rig.compiler.flaw_shows.store(true, SeqCst);
    rig.phase(Phase::RolledBack).await;
    rig.compiler.flaw_shows.store(false, SeqCst);

    rig.push_with("flawed", r#"{"paused": true, "rollout": {"probationSeconds": 3600}}"#).await;
    let status = rig.phase(Phase::RolledBack).await;
    assert_eq!((active_version(&status), status.is_ready()), ("first", false));
}
