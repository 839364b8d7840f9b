//! Shares the requests in flight between accounts, so that one's slow requests delay no other's.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// This share of the slots is kept for accounts that have fewer than [`FEW`] requests in flight.
const KEPT_SHARE: usize = 4;
const FEW: usize = 4;

/// The user that is impersonated, if any.
type Account = Option<Arc<str>>;

#[derive(Clone)]
pub(crate) struct Slots(Arc<Mutex<State>>);

struct State {
    free: usize,
    kept: usize,
    /// Those with a request in flight or waiting.
    accounts: HashMap<Account, Usage>,
    arrivals: u64,
}

#[derive(Default)]
struct Usage {
    in_flight: usize,
    /// By order of arrival. Each caller waits for its own, which bounds it.
    waiting: VecDeque<(u64, oneshot::Sender<()>)>,
}

/// A request's place, in flight or in the line. Dropping it gives up either.
pub(crate) struct Slot {
    slots: Slots,
    account: Account,
    arrival: u64,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        let state =
            State { free: count, kept: count / KEPT_SHARE, accounts: HashMap::new(), arrivals: 0 };
        Self(Arc::new(Mutex::new(state)))
    }

    pub async fn take(&self, account: &Account) -> Slot {
        let (turn, granted) = oneshot::channel();
        let arrival = {
            let mut state = self.0.lock();
            state.arrivals += 1;
            let arrival = state.arrivals;
            state.accounts.entry(account.clone()).or_default().waiting.push_back((arrival, turn));
            state.grant();
            arrival
        };
        let slot = Slot { slots: self.clone(), account: account.clone(), arrival };
        // The sender stays in the line for as long as `slot` lives.
        let _ = granted.await;
        slot
    }
}

impl State {
    /// Gives each free slot to the waiting account with the fewest in flight.
    fn grant(&mut self) {
        while self.free > 0 {
            let waiting = self.accounts.values_mut().filter(|usage| !usage.waiting.is_empty());
            let next = waiting.min_by_key(|usage| (usage.in_flight, usage.waiting[0].0));
            let Some(usage) = next.filter(|usage| self.free > self.kept || usage.in_flight < FEW)
            else {
                return;
            };
            usage.in_flight += 1;
            self.free -= 1;
            usage.waiting.pop_front().map(|(_, turn)| turn.send(()));
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let state = &mut *self.slots.0.lock();
        let Some(usage) = state.accounts.get_mut(&self.account) else { return };
        match usage.waiting.binary_search_by_key(&self.arrival, |(arrival, _)| *arrival) {
            Ok(place) => drop(usage.waiting.remove(place)),
            Err(_) => {
                usage.in_flight -= 1;
                state.free += 1;
            }
        }
        if usage.in_flight == 0 && usage.waiting.is_empty() {
            state.accounts.remove(&self.account);
        }
        state.grant();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn take_all(slots: &Slots, user: &str) -> Vec<Slot> {
        std::iter::from_fn(|| slots.take(&Some(user.into())).now_or_never()).collect()
    }

    #[test]
    fn busy_accounts_leave_room_for_sixteen_quiet_ones() {
        let slots = Slots::new(256);
        let held: Vec<_> = (0..18).map(|user| take_all(&slots, &user.to_string())).collect();
        let counts: Vec<_> = held.iter().map(Vec::len).collect();
        assert_eq!(counts, [&[192][..], &[4; 16], &[0]].concat());
    }

    #[test]
    fn a_freed_slot_goes_to_the_account_with_the_fewest_and_a_caller_that_gave_up_takes_none() {
        let (slots, busy, quiet) = (Slots::new(2), Some("busy".into()), Some("quiet".into()));
        let mut held = take_all(&slots, "busy");
        let (mut first, mut second) = (Box::pin(slots.take(&busy)), Box::pin(slots.take(&quiet)));
        assert!((&mut first).now_or_never().is_none() && (&mut second).now_or_never().is_none());
        held.pop();
        assert!((&mut first).now_or_never().is_none());
        assert!(second.now_or_never().is_some());
        drop((first, held));
        assert_eq!(take_all(&slots, "later").len(), 2);
    }
}
