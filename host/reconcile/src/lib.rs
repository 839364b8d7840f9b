//! Runs one version of a plugin.
//!
//! ```text
//! Engine ──reconciler(Program)──► Reconciler ──► Runner: Queue ──► decide ──► Writer
//!   └─ shared watches ──► Cache ──► Snapshot                ▲                    │
//!                           ├──► Readers ───────────────────┘                    │
//!                           └◄─────────────────────── replies ◄──────────────────┘
//! ```

mod availability;
mod calls;
mod churn;
mod engine;
mod metrics;
mod outcome;
mod queue;
mod readers;
mod reconciler;
mod review;
mod runner;
mod snapshot;

pub use availability::Availability;
pub use calls::{Allowance, Calls};
pub use engine::Engine;
pub use metrics::Metrics;
pub use outcome::{Observer, Outcome, Pass, Sent};
pub use queue::{Eligible, Queue, Turn, Urgency, Wait};
pub use readers::{Readers, coarsen};
pub use reconciler::Reconciler;
pub use runner::{Runner, RunnerOptions, for_write, status_is_ignored};
pub use snapshot::Snapshot;
