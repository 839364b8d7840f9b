//! What a priority is worth. The scheduler gives one to each pass, which then needs one of the
//! plugin's workers throughout, and one of its threads while it calls the guest.

use windlass_model::time::Millis;

/// One start in this many goes to the backlog, so that steady changes cannot starve it.
const BACKLOG_EVERY: u64 = 8;
/// A change is fresh if it comes this long after those that have filled the workers.
const FRESH_AFTER: Millis = 1000;
/// The most threads that one version's calls occupy, so that spinning guests leave the others CPU.
const MAX_THREADS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Change,
    /// Its call must have the full time limit, having proved to need it, for example.
    Slow,
    /// Start-up, resync and swap.
    Backlog,
}

/// Which key may take the next worker.
#[derive(Clone, Copy)]
pub(crate) enum Eligible {
    /// The oldest of this priority, or else of the highest.
    Preferably(Priority),
    OldestChange,
    /// The newest change, if it has come since this time.
    ChangeSince(Millis),
}

/// Shares out a plugin's `concurrency`, so that long plans do not hold up a fresh change.
#[derive(Default)]
pub(crate) struct Workers {
    pub limit: usize,
    changes: usize,
    others: usize,
    started: u64,
    /// When a change last took a worker that is not kept for fresh ones.
    last_change: Millis,
}

impl Workers {
    pub fn running(&self) -> usize {
        self.changes + self.others
    }

    /// A backlog leaves an eighth of the workers to changes, and a burst of changes leaves a
    /// sixteenth to later ones.
    pub fn eligible(&self) -> Option<Eligible> {
        if self.running() >= self.limit {
            None
        } else if self.running() >= self.limit - self.limit / 16 {
            Some(Eligible::ChangeSince(self.last_change + FRESH_AFTER))
        } else if self.others >= (self.limit - self.limit.div_ceil(8)).max(1) {
            Some(Eligible::OldestChange)
        } else {
            Some(Eligible::Preferably(match self.started % BACKLOG_EVERY + 1 {
                BACKLOG_EVERY => Priority::Backlog,
                nth if nth == BACKLOG_EVERY / 2 => Priority::Slow,
                _ => Priority::Change,
            }))
        }
    }

    pub fn start(&mut self, priority: Priority, eligible: Eligible, now: Millis) {
        self.started += 1;
        *self.held_by(priority) += 1;
        if priority == Priority::Change && !matches!(eligible, Eligible::ChangeSince(_)) {
            self.last_change = now;
        }
    }

    pub fn end(&mut self, priority: Priority) {
        *self.held_by(priority) -= 1;
    }

    fn held_by(&mut self, priority: Priority) -> &mut usize {
        if priority == Priority::Change { &mut self.changes } else { &mut self.others }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeLimit {
    /// The plugin's own.
    Full,
    /// A moment, since every other thread may be in a call that spins. A call that needs longer is
    /// given up, and made again as [`Priority::Slow`], which never gets this.
    Brief,
}

/// Shares out a version's threads. Long calls leave one free, and so does a backlog, so that changes
/// stay quick.
#[derive(Default)]
pub(crate) struct Threads {
    limit: usize,
    running: usize,
    running_full: usize,
    running_backlog: usize,
    /// Calls since the backlog last had its full time.
    since_backlog: u64,
}

impl Threads {
    pub fn new(cores: usize) -> Self {
        Self { limit: cores.clamp(1, MAX_THREADS), ..Self::default() }
    }

    /// Gives a thread to one of the priorities that have a call waiting, if one is free for it.
    pub fn start(&mut self, waits: impl Fn(Priority) -> bool) -> Option<(Priority, TimeLimit)> {
        let all_but_one = (self.limit - 1).max(1);
        let (full, backlog) = (self.running_full < all_but_one, self.running_backlog < all_but_one);
        let in_order = [
            (Priority::Backlog, backlog && full && self.since_backlog + 1 >= BACKLOG_EVERY),
            (Priority::Slow, full),
            (Priority::Change, true),
            (Priority::Backlog, backlog),
        ];
        let (priority, _) = in_order
            .into_iter()
            .find(|(priority, may)| self.running < self.limit && *may && waits(*priority))?;
        let from_backlog = priority == Priority::Backlog;
        self.since_backlog = if from_backlog && full { 0 } else { self.since_backlog + 1 };
        self.running += 1;
        self.running_full += usize::from(full);
        self.running_backlog += usize::from(from_backlog);
        Some((priority, if full { TimeLimit::Full } else { TimeLimit::Brief }))
    }

    pub fn end(&mut self, priority: Priority, limit: TimeLimit) {
        self.running -= 1;
        self.running_full -= usize::from(limit == TimeLimit::Full);
        self.running_backlog -= usize::from(priority == Priority::Backlog);
    }
}
