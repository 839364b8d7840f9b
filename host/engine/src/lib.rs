//! Caches, queues, reconciles and swaps plugins. It reaches the cluster and the clock through
//! [`ports`] only.
//!
//! ```text
//! Engine ──attach(Program)──► Attached ──► Runner: Queue ──► decide ──► Writer
//!   └─ shared watches ──► Cache ──► Snapshot          ▲                    │
//!                           ├──► Readers ─────────────┘                    │
//!                           └◄───────────────── replies ◄──────────────────┘
//! ```

mod attached;
mod availability;
mod backoff;
mod cache;
mod calls;
mod churn;
mod engine;
mod events;
pub mod lifecycle;
mod metrics;
mod outcome;
pub mod ports;
mod queue;
mod readers;
mod review;
mod runner;
mod snapshot;
mod store;
mod task;
mod watch;

pub use attached::Attached;
pub use availability::Availability;
pub use backoff::{Backoff, jitter};
pub use cache::{Cache, Change};
pub use calls::{Allowance, Calls};
pub use engine::Engine;
pub use events::Recorder;
pub use metrics::Metrics;
pub use outcome::{Failing, Failure, Observer, Outcome, Pass, Report, Sent, Throttled};
pub use queue::{Eligible, Queue, Turn, Urgency, Wait};
pub use readers::{Readers, coarsen};
pub use review::{Problem, ProblemKind};
pub use runner::{Runner, RunnerOptions, guest_failure};
pub use snapshot::Snapshot;
pub use store::Store;
pub use task::Task;
pub use watch::{Health, Listener, Subscription};
