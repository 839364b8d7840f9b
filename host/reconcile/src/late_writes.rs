//! Lets a pass end while its writes in a slow member go on, so that the member holds up neither the
//! key's other clusters nor a worker.

use crate::progress::Progress;
use parking_lot::Mutex;
use smol_str::SmolStr;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;
use windlass_cluster::{Clock, Task};
use windlass_model::PrimaryKey;

/// How long a pass waits for a member, unless that is behind already.
const PATIENCE: Duration = Duration::from_secs(1);
/// Plans that may be on their way to one member after their passes have ended.
const MAX_LATE: usize = 64;

type Wake = Box<dyn Fn(PrimaryKey) + Send + Sync>;

pub(crate) struct LateWrites(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    patience: Duration,
    /// Has a key called again.
    wake: Wake,
}

#[derive(Default)]
struct State {
    /// Only those that are behind.
    members: HashMap<SmolStr, Behind>,
    /// What has come of late writes, for each key's next pass.
    ended: HashMap<PrimaryKey, Vec<(SmolStr, Progress)>>,
    is_closed: bool,
}

#[derive(Default)]
struct Behind {
    running: HashMap<PrimaryKey, Task>,
    /// Keys that found no room.
    waiting: BTreeSet<PrimaryKey>,
}

impl LateWrites {
    pub fn new(clock: &dyn Clock, wake: impl Fn(PrimaryKey) + Send + Sync + 'static) -> Self {
        let patience = clock.patience(PATIENCE);
        Self(Arc::new(Shared { state: Mutex::default(), patience, wake: Box::new(wake) }))
    }

    pub fn is_empty(&self) -> bool {
        self.0.state.lock().members.is_empty()
    }

    /// Whether some of the key's writes are still on their way.
    pub fn are_running(&self, key: &PrimaryKey) -> bool {
        self.0.state.lock().members.values().any(|member| member.running.contains_key(key))
    }

    /// What has come of those that have ended.
    pub fn take(&self, key: &PrimaryKey) -> Vec<(SmolStr, Progress)> {
        self.0.state.lock().ended.remove(key).unwrap_or_default()
    }

    /// Ends them all, and any that a pass would still hand over.
    pub fn close(&self) {
        let closed = State { is_closed: true, ..State::default() };
        let _ended_unlocked = std::mem::replace(&mut *self.0.state.lock(), closed);
    }

    /// None if the writes have not ended, or not begun. The key is then woken when it is worth a call.
    pub async fn send(
        &self,
        member: SmolStr,
        key: PrimaryKey,
        writes: impl Future<Output = Progress> + Send + 'static,
    ) -> Option<Progress> {
        let patience = match self.0.state.lock().members.get_mut(&member) {
            None => self.0.patience,
            Some(behind) if behind.running.contains_key(&key) => return None,
            Some(behind) if behind.running.len() >= MAX_LATE => {
                behind.waiting.insert(key);
                return None;
            }
            Some(_) => Duration::ZERO,
        };
        let mut writes = Box::pin(writes);
        if let Ok(progress) = tokio::time::timeout(patience, &mut writes).await {
            return Some(progress);
        }
        let finish = finish(Arc::downgrade(&self.0), member.clone(), key.clone(), writes);
        let mut state = self.0.state.lock();
        if !state.is_closed {
            state.members.entry(member).or_default().running.insert(key, Task::spawn(finish));
        }
        None
    }
}

async fn finish(
    shared: Weak<Shared>,
    member: SmolStr,
    key: PrimaryKey,
    writes: impl Future<Output = Progress>,
) {
    let progress = writes.await;
    let Some(shared) = shared.upgrade() else { return };
    let mut state = shared.state.lock();
    let Some(behind) = state.members.get_mut(&member) else { return };
    let _this_task = behind.running.remove(&key);
    // One that is woken may have nothing left to send, so the last to end wakes all the rest.
    let next: HashSet<_> = match behind.running.is_empty() {
        true => state.members.remove(&member).into_iter().flat_map(|it| it.waiting).collect(),
        false => behind.waiting.pop_first().into_iter().collect(),
    };
    state.ended.entry(key.clone()).or_default().push((member, progress));
    drop(state);
    next.into_iter().chain([key]).for_each(&shared.wake);
}
