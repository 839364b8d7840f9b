//! No saved version is lost to a crash between two writes.

use std::sync::atomic::Ordering::SeqCst;

use windlass_model::Digest;
use windlass_model::status::Phase;

use crate::rig::*;

/// A swap from the second version to the third: two chunks and a record are created, and then the
/// old record and the first version's chunk are deleted.
const WRITES_IN_A_SWAP: isize = 5;

async fn crash_after(writes: isize) {
    let rig = Rig::new().await;
    let host = rig.host();
    let third = bulky("third", 1_100_000);
    let [one, two, three] = [&b"first"[..], b"second", &third].map(Digest::of);
    for version in ["first", "second"] {
        rig.push(version).await;
        rig.phase(Phase::Active).await;
    }
    until("one record and two chunks", async || rig.saved_names().await.len() == 3).await;

    rig.fuse.writes_left.store(writes, SeqCst);
    rig.push(&third).await;
    let used_up = if writes < WRITES_IN_A_SWAP { -1 } else { 0 };
    until("the last write", async || rig.fuse.writes_left.load(SeqCst) <= used_up).await;
    drop(host);
    let (expected, word, objects) =
        if writes < 3 { ([two, one], "second", 3) } else { ([three, two], "third", 4) };
    assert_eq!(rig.saved_components().await, expected, "after {writes} writes");

    rig.fuse.writes_left.store(isize::MAX, SeqCst);
    rig.push("trap").await;
    let _host = rig.host();
    let status = rig.phase(Phase::Rejected).await;
    assert_eq!((active_version(&status), status.is_ready()), (word, true), "after {writes} writes");
    until("the leftovers to go", async || rig.saved_names().await.len() == objects).await;
    assert_eq!(rig.saved_components().await, expected, "after {writes} writes");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_after_any_write_of_a_swap_leaves_two_whole_versions_and_no_litter() {
    futures::future::join_all((0..=WRITES_IN_A_SWAP).map(crash_after)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_version_that_cannot_be_saved_does_not_take_over_until_it_can() {
    let rig = Rig::new().await;
    let _host = rig.host();
    rig.push("first").await;
    rig.phase(Phase::Active).await;

    rig.fuse.writes_left.store(0, SeqCst);
    rig.push("second").await;
    let blocked = rig.phase(Phase::Blocked).await;
    assert_eq!((blocked.reason.as_str(), active_version(&blocked)), ("CannotSave", "first"));

    rig.fuse.writes_left.store(isize::MAX, SeqCst);
    assert_eq!(active_version(&rig.phase(Phase::Active).await), "second");
}
