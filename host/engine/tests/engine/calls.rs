use futures::FutureExt;
use futures::future::join_all;
use parking_lot::Mutex;
use std::sync::{Arc, mpsc};
use windlass_engine::{Calls, Urgency};

/// Has `calls` take on work that holds its thread until the sender is dropped.
async fn occupy(calls: &Calls, urgency: Urgency) -> mpsc::Sender<()> {
    let ((release, released), (started, has_started)) =
        (mpsc::channel(), tokio::sync::oneshot::channel());
    let calls = calls.clone();
    tokio::spawn(
        async move { calls.run(urgency, move || (started.send(()), released.recv())).await },
    );
    has_started.await.unwrap();
    release
}

#[tokio::test]
async fn a_change_overtakes_the_backlog_that_waits_for_a_thread() {
    let (calls, order) = (Calls::new(1), Arc::new(Mutex::new(Vec::new())));
    let release = occupy(&calls, Urgency::Change).await;
    let mut waiting = join_all([Urgency::Backlog, Urgency::Change].map(|urgency| {
        let order = order.clone();
        calls.run(urgency, move || order.lock().push(urgency))
    }));
    assert!((&mut waiting).now_or_never().is_none());
    drop(release);
    waiting.await;
    assert_eq!(*order.lock(), [Urgency::Change, Urgency::Backlog]);
}

#[tokio::test]
async fn a_backlog_leaves_one_core_to_changes() {
    let calls = Calls::new(2);
    let release = occupy(&calls, Urgency::Backlog).await;
    let mut backlog = Box::pin(calls.run(Urgency::Backlog, || ()));
    assert!((&mut backlog).now_or_never().is_none());
    for _ in 0..20 {
        calls.run(Urgency::Change, || ()).await;
        tokio::task::spawn_blocking(|| ()).await.unwrap();
    }
    assert!((&mut backlog).now_or_never().is_none());
    drop(release);
    backlog.await;
}
