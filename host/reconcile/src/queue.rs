//! One plugin's queue of keys. It holds each key at most once, so it is bounded by the number of
//! primaries. Time is passed in.

use smol_str::SmolStr;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;
use windlass_model::time::Millis;
use windlass_model::{Key, Serialization};

/// Every this many turns the backlog goes first, so that steady changes cannot starve it.
pub(crate) const BACKLOG_TURN: u64 = 8;
/// A queue this short is not worth shrinking.
const KEPT_PLACES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Change,
    /// A change whose call has proved to need more than a moment.
    Slow,
    /// Start-up, resync and swap.
    Backlog,
}

/// What a waiting key is waiting for, and so what may cut its wait short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Its plugin's timer or resync. Anything cuts it short.
    Timer(Urgency),
    /// A retry. Only a change cuts it short.
    Backoff,
    /// Nothing cuts it short.
    Throttle,
}

/// Which keys may take the next place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eligible {
    Any,
    Changes,
    /// The newest change, if it has come since this time.
    ChangeSince(Millis),
}

type Position = (Urgency, u64);

fn positions_of(urgency: Urgency) -> RangeInclusive<Position> {
    (urgency, 0)..=(urgency, u64::MAX)
}

enum Place {
    Ready { position: Position, since: Millis },
    Waiting { until: Millis, wait: Wait },
    Running { since: Millis, scope: Option<SmolStr>, again: Option<Urgency> },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Turn {
    pub key: Key,
    pub urgency: Urgency,
    pub waited: Millis,
}

#[derive(Default)]
pub struct Queue {
    places: HashMap<Key, Place>,
    ready: BTreeMap<Position, Key>,
    timers: BTreeSet<(Millis, Key)>,
    /// For each scope with a running key, the ready keys that were passed over because of it.
    busy: HashMap<SmolStr, BTreeMap<Position, Key>>,
    /// The same, for scopes that have since been freed; each puts back its next keys only.
    parked: HashMap<SmolStr, BTreeMap<Position, Key>>,
    serialization: Serialization,
    running: usize,
    additions: u64,
    turns: u64,
}

impl Queue {
    /// Takes effect at once, so call it while nothing runs.
    pub fn serialize(&mut self, serialization: Serialization) {
        self.serialization = serialization;
        self.ready.extend(self.parked.drain().flat_map(|(_, keys)| keys));
    }

    pub fn running(&self) -> usize {
        self.running
    }

    /// Keys whose turn has come.
    pub fn depth(&self) -> usize {
        self.places.len() - self.running - self.timers.len()
    }

    pub fn additions(&self) -> u64 {
        self.additions
    }

    pub fn running_since(&self) -> impl Iterator<Item = Millis> {
        self.places.values().filter_map(|place| match place {
            Place::Running { since, .. } => Some(*since),
            _ => None,
        })
    }

    pub fn next_timer(&self) -> Option<Millis> {
        self.timers.first().map(|(until, _)| *until)
    }

    fn scope(&self, key: &Key) -> Option<SmolStr> {
        match self.serialization {
            Serialization::Object => None,
            Serialization::Namespace => Some(key.namespace.clone()),
            Serialization::Plugin => Some(SmolStr::default()),
        }
    }

    /// Queues the key, unless its wait forbids that. A running key runs again afterwards.
    pub fn add(&mut self, key: &Key, urgency: Urgency, now: Millis) {
        match self.places.get(key) {
            Some(Place::Waiting { wait: Wait::Throttle, .. }) => {}
            Some(Place::Waiting { wait: Wait::Backoff, .. }) if urgency == Urgency::Backlog => {}
            _ => self.force(key, urgency, now),
        }
    }

    /// Queues the key whatever it is waiting for.
    pub fn force(&mut self, key: &Key, urgency: Urgency, now: Millis) {
        let scope = self.scope(key);
        let mut since = now;
        match self.places.get_mut(key) {
            Some(Place::Running { again, .. }) => {
                return *again = Some(again.map_or(urgency, |other| other.min(urgency)));
            }
            // A slow key would only prove slow again.
            Some(Place::Ready { position, .. }) if position.0 <= urgency.max(Urgency::Slow) => {
                return;
            }
            Some(Place::Ready { position, since: earlier }) => {
                since = *earlier;
                self.ready.remove(position);
                for passed_over in [&mut self.busy, &mut self.parked] {
                    scope.as_ref().and_then(|scope| passed_over.get_mut(scope)?.remove(position));
                }
            }
            Some(Place::Waiting { until, .. }) => _ = self.timers.remove(&(*until, key.clone())),
            None => {}
        }
        self.additions += 1;
        let position = (urgency, self.additions);
        self.ready.insert(position, key.clone());
        self.places.insert(key.clone(), Place::Ready { position, since });
    }

    /// Ends the wait of every key that is in backoff.
    pub fn retry_now(&mut self, now: Millis) {
        let in_backoff = |key: &&Key| {
            matches!(self.places.get(*key), Some(Place::Waiting { wait: Wait::Backoff, .. }))
        };
        for key in
            self.timers.iter().map(|(_, key)| key).filter(in_backoff).cloned().collect::<Vec<_>>()
        {
            self.force(&key, Urgency::Change, now);
        }
    }

    /// Queues the keys whose wait is over.
    pub fn release_due(&mut self, now: Millis) {
        while let Some((_, key)) = self.timers.first().filter(|(until, _)| *until <= now).cloned() {
            let urgency = match self.places.get(&key) {
                Some(Place::Waiting { wait: Wait::Timer(urgency), .. }) => *urgency,
                _ => Urgency::Backlog,
            };
            self.force(&key, urgency, now);
        }
    }

    /// Starts the next key whose scope is free.
    pub fn pop(&mut self, now: Millis) -> Option<Turn> {
        self.pop_among(Eligible::Any, now)
    }

    fn next_among(&self, eligible: Eligible) -> Option<Position> {
        let of = |urgency| self.ready.range(positions_of(urgency));
        let next = match eligible {
            Eligible::Any => {
                let favoured = match self.turns % BACKLOG_TURN + 1 {
                    BACKLOG_TURN => Urgency::Backlog,
                    turn if turn == BACKLOG_TURN / 2 => Urgency::Slow,
                    _ => Urgency::Change,
                };
                of(favoured).next().or(self.ready.first_key_value())
            }
            Eligible::Changes => of(Urgency::Change).next(),
            Eligible::ChangeSince(time) => of(Urgency::Change).next_back().filter(|(_, key)| {
                matches!(self.places.get(*key), Some(Place::Ready { since, .. }) if *since >= time)
            }),
        };
        next.map(|(position, _)| *position)
    }

    pub fn pop_among(&mut self, eligible: Eligible, now: Millis) -> Option<Turn> {
        loop {
            let position = self.next_among(eligible)?;
            let key = self.ready.remove(&position)?;
            let scope = self.scope(&key);
            if let Some(scope) = &scope {
                if let Some(passed_over) = self.busy.get_mut(scope) {
                    passed_over.insert(position, key);
                    continue;
                }
                self.busy.insert(scope.clone(), self.parked.remove(scope).unwrap_or_default());
            }
            self.turns += 1;
            self.running += 1;
            let waited = match self
                .places
                .insert(key.clone(), Place::Running { since: now, scope, again: None })
            {
                Some(Place::Ready { since, .. }) => now.saturating_sub(since),
                _ => 0,
            };
            return Some(Turn { key, urgency: position.0, waited });
        }
    }

    /// Ends a key's turn. It then waits as told, unless what came meanwhile cuts that short.
    pub fn finish(&mut self, key: &Key, then: Option<(Millis, Wait)>, now: Millis) {
        let Some(Place::Running { scope, again, .. }) = self.places.remove(key) else {
            return;
        };
        self.running -= 1;
        // The room that a backlog took is given back as it drains.
        if self.places.capacity() > 4 * self.places.len().max(KEPT_PLACES) {
            self.places.shrink_to(2 * self.places.len());
        }
        if let Some((scope, mut passed_over)) =
            scope.and_then(|scope| self.busy.remove_entry(&scope))
        {
            // The first of each urgency goes back, or its turn would never come.
            for urgency in [Urgency::Change, Urgency::Slow, Urgency::Backlog] {
                let first = passed_over.range(positions_of(urgency)).next().map(|(at, _)| *at);
                self.ready.extend(first.and_then(|at| passed_over.remove_entry(&at)));
            }
            if !passed_over.is_empty() {
                self.parked.insert(scope, passed_over);
            }
        }
        if let Some((until, wait)) = then {
            self.timers.insert((until, key.clone()));
            self.places.insert(key.clone(), Place::Waiting { until, wait });
        }
        if let Some(urgency) = again {
            self.add(key, urgency, now);
        }
    }
}
