//! Running a version needs nothing but its record.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use windlass_cluster::SystemClock;
use windlass_model::status::Phase;
use windlass_reconcile::Engine;
use windlass_rollout::{Activity, Saved};
use windlass_server::{Context, Follower, Host, Options, Progress};

use crate::rig::*;

/// The version that runs once the follower has caught up with the record, and whether it is paused.
async fn follow(follower: &mut Follower, record: &Saved) -> (String, bool) {
    follower.follow(record, None);
    loop {
        if let Activity::Running { program, report, .. } = follower.activity() {
            return (program.manifest.version.clone(), report.paused);
        }
        assert!(!matches!(
            follower.progress().await.1,
            Progress::Loaded(None) | Progress::Retrying
        ));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_that_does_not_lead_runs_what_the_record_says_and_stores_nothing() {
    let (rig, leader) = running("first").await;
    let first = rig.store.saved(PLUGIN).await.unwrap().unwrap();
    rig.push("second").await;
    rig.phase(Phase::Active).await;
    until("the saves to be tidied", async || rig.saved_names().await.len() == 3).await;
    let second = rig.store.saved(PLUGIN).await.unwrap().unwrap();
    drop(leader);
    let writes_left = rig.fuse.writes_left.load(SeqCst);

    let engine = Engine::new(rig.fuse.clone(), Arc::new(SystemClock));
    let options = Options { namespace: HOST.into(), ..Options::default() };
    let host = Arc::new(Host { engine, loader: rig.loader(), options });
    let follower = &mut Follower::new(Context::new(host, PLUGIN.into()), Vec::new());
    assert_eq!(follow(follower, &first).await, ("first".into(), false));
    assert_eq!(follow(follower, &second).await, ("second".into(), false));
    let paused = Saved { paused: true, ..second };
    assert_eq!(follow(follower, &paused).await, ("second".into(), true));
    follower.follow(&Saved { removed: true, ..paused }, None);
    assert!(matches!(follower.activity(), Activity::Absent));
    assert_eq!(rig.fuse.writes_left.load(SeqCst), writes_left);
}
