use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::collections::BTreeSet;
use windlass_model::{Key, Serialization};
use windlass_reconcile::Urgency::{Backlog, Change};
use windlass_reconcile::{Queue, Wait};

fn key(name: &str) -> Key {
    Key::new("shop", name)
}

fn drain(queue: &mut Queue) -> Vec<String> {
    std::iter::from_fn(|| queue.pop(0)).map(|turn| turn.key.name.to_string()).collect()
}

fn waiting(wait: Wait) -> Queue {
    let mut queue = Queue::default();
    queue.add(&key("a"), Change, 0);
    queue.pop(0);
    queue.finish(&key("a"), Some((1000, wait)), 0);
    queue
}

#[test]
fn a_change_overtakes_the_backlog_even_from_within_it() {
    let mut queue = Queue::default();
    for (name, urgency) in
        [("a", Backlog), ("b", Backlog), ("c", Change), ("b", Change), ("c", Backlog)]
    {
        queue.add(&key(name), urgency, 0);
    }
    assert_eq!(drain(&mut queue), ["c", "b", "a"]);
}

#[test]
fn steady_changes_do_not_starve_the_backlog() {
    let mut queue = Queue::default();
    queue.add(&key("old"), Backlog, 0);
    (0..100).for_each(|index| queue.add(&key(&index.to_string()), Change, 0));
    assert_eq!(drain(&mut queue).iter().position(|name| name == "old"), Some(7));
}

#[test]
fn steady_changes_do_not_starve_the_backlog_of_a_serialized_plugin() {
    let mut queue = Queue::default();
    queue.serialize(Serialization::Plugin);
    queue.add(&key("old"), Backlog, 0);
    (0..100).for_each(|index| queue.add(&key(&index.to_string()), Change, 0));
    let turns = std::iter::from_fn(|| {
        let turn = queue.pop(0)?;
        assert_eq!(queue.pop(0), None);
        queue.finish(&turn.key, None, 0);
        Some(turn.key)
    });
    assert_eq!(turns.collect::<Vec<_>>().iter().position(|turn| *turn == key("old")), Some(7));
}

#[test]
fn a_key_that_changes_while_it_runs_runs_again_but_never_twice_at_once() {
    let mut queue = Queue::default();
    queue.add(&key("a"), Change, 0);
    queue.pop(0);
    queue.add(&key("a"), Change, 0);
    assert_eq!(queue.pop(0), None);
    queue.finish(&key("a"), None, 0);
    assert_eq!(drain(&mut queue), ["a"]);
}

#[test]
fn each_wait_is_cut_short_only_by_what_may_cut_it() {
    for (wait, by_resync, by_change) in [
        (Wait::Timer(Change), true, true),
        (Wait::Backoff, false, true),
        (Wait::Throttle, false, false),
    ] {
        for (urgency, expected) in [(Backlog, by_resync), (Change, by_change)] {
            let mut queue = waiting(wait);
            queue.add(&key("a"), urgency, 0);
            assert_eq!(queue.pop(0).is_some(), expected, "{wait:?} {urgency:?}");
        }
        let mut queue = waiting(wait);
        queue.release_due(999);
        assert_eq!(queue.depth(), 0);
        queue.release_due(1000);
        assert_eq!((queue.depth(), queue.next_timer()), (1, None));
    }
}

#[test]
fn keys_of_one_namespace_never_overlap_and_none_is_lost() {
    for seed in 0..50 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut queue = Queue::default();
        queue.serialize(Serialization::Namespace);
        let (mut owed, mut running) = (BTreeSet::new(), Vec::<Key>::new());
        for round in 0..600 {
            let choice = random.random_range(0..3);
            if choice == 0 && round < 300 {
                let key = Key::new(
                    random.random_range(0..3).to_string(),
                    random.random_range(0..4).to_string(),
                );
                queue.add(&key, if random.random() { Change } else { Backlog }, 0);
                owed.insert(key);
            } else if choice == 1 && !running.is_empty() {
                queue.finish(&running.swap_remove(random.random_range(0..running.len())), None, 0);
            } else if let Some(turn) = queue.pop(0) {
                assert!(
                    running.iter().all(|other| other.namespace != turn.key.namespace),
                    "seed {seed}"
                );
                assert!(owed.remove(&turn.key), "seed {seed}");
                running.push(turn.key);
            }
        }
        assert_eq!((owed.len(), queue.depth()), (0, 0), "seed {seed}");
    }
}
