use futures::FutureExt;
use futures::future::join_all;
use parking_lot::Mutex;
use std::sync::{Arc, mpsc};
use windlass_model::{Key, PrimaryKey};
use windlass_reconcile::{Calls, Priority, TimeLimit};

/// Has `calls` take on work that holds its thread until the sender is dropped.
async fn occupy(calls: &Calls, priority: Priority) -> mpsc::Sender<()> {
    let ((release, released), (started, has_started)) =
        (mpsc::channel(), tokio::sync::oneshot::channel());
    let (calls, work) = (calls.clone(), move |_| (started.send(()), released.recv()));
    tokio::spawn(async move {
        calls.run(&PrimaryKey::from(Key::new("", "slow")), priority, work).await
    });
    has_started.await.unwrap();
    release
}

/// The order in which calls that wait for the only thread are made.
async fn order_of(waiting: &[Priority]) -> Vec<Priority> {
    let (calls, order, key) =
        (Calls::new(1), Arc::new(Mutex::new(Vec::new())), PrimaryKey::default());
    let release = occupy(&calls, Priority::Change).await;
    let mut waiting = join_all(waiting.iter().map(|&priority| {
        let order = order.clone();
        calls.run(&key, priority, move |_| order.lock().push(priority))
    }));
    assert!((&mut waiting).now_or_never().is_none());
    drop(release);
    waiting.await;
    order.lock().clone()
}

#[tokio::test]
async fn a_change_overtakes_the_backlog_that_waits_for_a_thread() {
    let order = order_of(&[Priority::Backlog, Priority::Change]).await;
    assert_eq!(order, [Priority::Change, Priority::Backlog]);
}

#[tokio::test]
async fn steady_changes_leave_the_backlog_every_eighth_call() {
    let order = order_of(&[&[Priority::Backlog; 2][..], &[Priority::Change; 20]].concat()).await;
    let turns = (2..).zip(order).filter(|(_, priority)| *priority == Priority::Backlog);
    assert_eq!(turns.map(|(turn, _)| turn).collect::<Vec<_>>(), [8, 16]);
}

#[tokio::test]
async fn a_slow_change_does_not_hold_up_the_backlog() {
    let calls = Calls::new(2);
    let _release = occupy(&calls, Priority::Change).await;
    assert_eq!(calls.run(&PrimaryKey::default(), Priority::Backlog, |_| 1).await, 1);
}

#[tokio::test]
async fn a_backlog_leaves_a_thread_to_changes_and_to_its_own_keys_that_change() {
    for (cores, for_backlog) in [(2, 1), (4, 3), (16, 3)] {
        let (calls, key) = (Calls::new(cores), PrimaryKey::from(Key::new("", "edited")));
        let _release = join_all((0..for_backlog).map(|_| occupy(&calls, Priority::Backlog))).await;
        let mut backlog = Box::pin(calls.run(&key, Priority::Backlog, |_| ()));
        for _ in 0..20 {
            assert!((&mut backlog).now_or_never().is_none());
            calls.run(&PrimaryKey::default(), Priority::Change, |_| ()).await;
        }
        calls.promote(&key);
        backlog.await;
    }
}

#[tokio::test]
async fn while_one_call_spins_others_get_a_brief_turn_and_slow_ones_wait_for_a_full_one() {
    let (calls, key) = (Calls::new(2), PrimaryKey::default());
    let release = occupy(&calls, Priority::Change).await;
    let mut slow = Box::pin(calls.run(&key, Priority::Slow, |limit| limit));
    assert!((&mut slow).now_or_never().is_none());
    assert_eq!(calls.run(&key, Priority::Change, |limit| limit).await, TimeLimit::Brief);
    drop(release);
    assert_eq!(slow.await, TimeLimit::Full);
}
