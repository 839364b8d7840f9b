//! The turns that a plugin's life can take besides a plain swap.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;
use windlass_model::status::Phase;
use windlass_model::{Digest, Resource};
use windlass_server::plugin_statuses;

use crate::rig::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_newer_edit_supersedes_a_shadow_in_progress() {
    let (rig, _host) = running("first").await;
    rig.compiler.stall.store(true, SeqCst);
    rig.push("slow").await;
    assert!(rig.phase(Phase::Shadowing).await.is_ready());

    rig.push("third").await;
    assert_eq!(active_version(&rig.phase(Phase::Active).await), "third");
    rig.compiler.stall.store(false, SeqCst);
    assert_eq!(rig.saved_components().await, [Digest::of("third"), Digest::of("first")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_standby_compiles_ahead_and_writes_nothing_and_its_takeover_compiles_nothing() {
    let (rig, leader) = running("first").await;
    drop(leader);
    // A task that is being aborted may still finish a write.
    let tasks = tokio::runtime::Handle::current().metrics();
    until("the leader's tasks to end", async || tasks.num_alive_tasks() == 0).await;
    let (loader, revision) = (rig.loader(), rig.cluster.revision());
    tokio::select! {
        _ = loader.standby() => {}
        () = until("the standby to be ready", async || loader.is_ready()) => {}
    }
    assert_eq!((rig.compiler.compiles.load(SeqCst), rig.cluster.revision()), (2, revision));

    rig.delete(plugin_statuses(), PLUGIN).await;
    let _host = rig.lead(loader);
    assert!(rig.phase(Phase::Active).await.is_ready());
    assert_eq!(rig.compiler.compiles.load(SeqCst), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_config_map_that_is_deleted_and_created_again_is_a_swap() {
    let (rig, _host) = running("first").await;
    rig.delete(Resource::config_maps(), PLUGIN).await;
    // Long enough for the host to see the deletion by itself, as a rule.
    tokio::time::sleep(std::time::Duration::from_millis(30)).await;
    rig.push("trap").await;
    let status = rig.phase(Phase::Rejected).await;
    assert_eq!((active_version(&status), status.is_ready()), ("first", true));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plugin_removed_while_no_host_ran_is_cleared_away() {
    let (rig, host) = running("first").await;
    drop(host);
    rig.delete(Resource::config_maps(), PLUGIN).await;
    let _host = rig.host();
    until("the status to go", async || rig.get(&plugin_statuses(), PLUGIN).await.is_none()).await;
    assert_eq!(rig.saved_names().await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_its_saved_copy_lost_a_failing_version_is_held_and_the_good_one_is_saved_again() {
    let (rig, host) = running("first").await;
    drop(host);
    let chunk = rig.store.saved(PLUGIN).await.unwrap().unwrap().active.chunks.remove(0);
    rig.delete(Resource::config_maps(), &chunk).await;

    rig.push("trap").await;
    let _host = rig.host();
    let held = rig.phase(Phase::Held).await;
    assert!(
        held.message.contains("cannot be called for comparison") && !held.is_ready(),
        "{held:#?}"
    );

    rig.push("first").await;
    assert!(rig.phase(Phase::Active).await.is_ready());
    assert_eq!(rig.saved_components().await, [Digest::of("first")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_record_from_a_newer_host_is_left_alone_and_nothing_runs_in_its_place() {
    let (rig, host) = running("first").await;
    drop(host);
    let metadata = json!({"namespace": HOST, "name": "sample.saved.10", "labels": {"windlass.dev/saved-for": PLUGIN}});
    let record = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"record.json": r#"{"format":2}"#}});
    rig.apply(Resource::config_maps(), record).await;
    let before = rig.saved_names().await;

    rig.push("second").await;
    let _host = rig.host();
    let status = rig.phase(Phase::Blocked).await;
    assert!(
        status.message.contains("sample.saved.10") && status.message.contains("format is 2"),
        "{status:#?}"
    );
    assert_eq!(rig.saved_names().await, before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_config_map_with_the_hosts_labels_is_neither_believed_nor_deleted() {
    let (rig, _host) = running("first").await;
    let labels = json!({"windlass.dev/saved-for": PLUGIN, "windlass.dev/saved-chunk-of": PLUGIN, "windlass.dev/chunk-of": PLUGIN});
    let metadata = json!({"namespace": HOST, "name": "tenant", "labels": labels});
    rig.apply(
        Resource::config_maps(),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}),
    )
    .await;

    assert_eq!(rig.saved_components().await, [Digest::of("first")]);
    rig.store.prune_chunks(PLUGIN, &[]).await.unwrap();
    rig.delete(Resource::config_maps(), PLUGIN).await;
    until("the status to go", async || rig.get(&plugin_statuses(), PLUGIN).await.is_none()).await;
    assert!(rig.get(&Resource::config_maps(), "tenant").await.is_some());
}
