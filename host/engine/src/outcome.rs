//! What became of one pass over a key, for observers and for `PluginStatus`.

use crate::Problem;
use windlass_model::time::Millis;
use windlass_model::{Decision, Key, ObjectRef};

/// Hears of every pass in which the plugin was called, just before the key's turn ends. It must
/// not block.
pub trait Observer: Send + Sync {
    fn passed(&self, pass: &Pass);
}

pub struct Pass {
    pub decision: Decision,
    /// The `report-failure` call, if writes failed.
    pub report: Option<Decision>,
    /// The writes that the server accepted, those of `report` included.
    pub sent: Vec<Sent>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug)]
pub struct Sent {
    pub verb: &'static str,
    pub target: ObjectRef,
    pub fingerprint: u64,
    /// The server's warnings, such as `unknown field "status.phse"`, fit to show.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    /// The cluster had moved on. It is no failure: the key is decided again.
    Conflicted,
    Failed(Failure),
}

/// Why a key is failing. It holds no Secret data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// `reconcile`, or a write such as `create Job shop/backup`.
    pub step: String,
    /// The server's reason, or `NameConflict`, `NoEffect`, `PluginError`, `PermanentError`,
    /// `PlanRefused`, `Trap` or `HostError`.
    pub reason: String,
    pub message: String,
    /// False if any version would have failed, as in an outage.
    pub in_version: bool,
    /// It is not retried until something changes.
    pub permanent: bool,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.step, self.message)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failing {
    pub key: Key,
    pub failure: Failure,
    pub since: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Throttled {
    pub key: Key,
    /// The object that it keeps writing.
    pub target: ObjectRef,
}

/// A runner's state at one moment. The lists are whole, and in order of key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Keys waiting for their turn or running.
    pub pending: usize,
    pub failing: Vec<Failing>,
    pub throttled: Vec<Throttled>,
    /// Why nothing is being called.
    pub problem: Option<Problem>,
    /// Why some of its listed namespaces are left out.
    pub partial: Option<Problem>,
    pub paused: bool,
}
