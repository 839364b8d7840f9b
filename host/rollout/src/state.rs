//! The states of a rollout, what moves it between them, and what it asks the leader to do.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use smol_str::SmolStr;
use windlass_model::status::{Phase, ShadowSummary};
use windlass_model::{Digest, PrimaryKey, Serialization, Signature};

use crate::{Revision, Saved, SavedVersion, StageObservation, Survey, VersionError};

/// How far the version in the ConfigMap has got. A probation belongs to the record instead, since
/// it goes on while the next version is tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The version that an earlier leader chose comes first: the ConfigMap's may be a bad one.
    Recovering,
    /// Fetching, compiling and describing.
    Loading,
    /// Claims, kinds, rights and finalizers.
    Checking,
    Shadowing,
    /// A version is saved before its first call, so that a restart can never undo a swap.
    Saving,
    /// It is the record's staged version.
    Staging,
    /// It is the record's active version.
    Accepted,
    /// Rejected, held, or failed in a stage or on probation. Only an edit, or a change of its
    /// grants, moves it.
    Refused,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The record as an earlier leader left it.
    RecordRead(Option<Box<Saved>>),
    /// Whether the record's active version could be compiled and described.
    ActiveLoaded(bool),
    Edited(Arc<Revision>),
    /// The plugin's grants have changed.
    GrantsChanged {
        /// The record's versions that they do not let run.
        revoked: Vec<Digest>,
    },

    /// The version's digest is known.
    Fetched(Digest),
    /// These signatures of its component will do, for saved versions of that component too.
    Signed(Digest, Vec<Signature>),
    /// It is the active version, though perhaps with another `rollout` or `source`.
    Unchanged,
    /// The same, for the staged version.
    AlreadyStaged,
    Loaded,
    /// The step under way waits for this, or no longer waits.
    Waiting(Option<VersionError>),
    ShadowStarted,
    ShadowEnded(ShadowSummary),
    Passed(Box<Candidate>),
    /// The record of [`Command::SaveCandidate`] is stored.
    Saved(Box<Saved>),
    /// The step under way has failed.
    Failed(VersionError),

    /// How the active version is doing. It comes at least once a second while one runs.
    Running {
        /// It is neither paused nor blocked.
        reconciling: bool,
        /// A failure on probation is still being looked into.
        checking_failure: bool,
    },
    /// It has reconciled an object, or has none to reconcile.
    Worked,
    EmptyNamespaces(BTreeSet<SmolStr>),
    /// The version on probation fails where an earlier one does not.
    Regressed {
        cause: String,
        /// That version, or why there is no going back to it.
        way_back: Result<Box<SavedVersion>, String>,
    },

    /// How the staged version stands. While there is one, this comes before every other event.
    StageRunning {
        /// Neither version is paused or blocked.
        reconciling: bool,
        /// Why the active version cannot have its keys back.
        stranded: Option<String>,
    },
    StageObserved(Box<StageObservation>),
    /// The staged version fails where the active one does not.
    StageRegressed(String),
    /// The staged version can no longer be compiled and described.
    StagedLost,
}

/// A version that has passed its checks.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub version: SavedVersion,
    pub probation_seconds: u32,
    /// Primaries that were failing before the swap.
    pub excused: BTreeSet<PrimaryKey>,
    pub empty_namespaces: BTreeSet<SmolStr>,
    /// If it is to be staged: how keys are divided, and how their objects are doing now.
    pub staging: Option<(Serialization, Survey)>,
}

/// `ReadRecord`, `Begin`, `Load` and `Check` are steps: one runs at a time, and replaces the last.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    ReadRecord(Wait),
    /// Load the ConfigMap's version, to be compared with what is active now.
    Begin(Wait),
    /// Load it again.
    Load(Wait),
    /// Check and shadow what was loaded.
    Check(Wait),
    /// Drop the step under way, and what was loaded. A held version stays compiled.
    End {
        held: bool,
    },
    /// Store this record and its component, and answer before any other event.
    SaveCandidate(Box<Saved>),
    /// The record has changed: store it, and keep trying if that fails.
    SaveRecord,
    /// Run the record's active version, which has just been checked.
    Switch,
    /// Give the record's staged version its keys.
    Stage,
    /// Stop all calls at once, load the active version again, and answer with `ActiveLoaded`.
    Reload,
    /// The same for the versions that a probation may go back to, once it needs them.
    ReloadPredecessors,
    EndProbation,
    Count(SwapResult),
    /// Record a Warning that no status will show.
    Warn(Phase, String),
}

/// The backoff before a step, by the number of earlier waits in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    None,
    Short(u32),
    /// For fetches and compiles, which cost more and may be metered.
    Long(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwapResult {
    /// This long after the edit was seen.
    Activated(Duration),
    Rejected,
    Held,
    RolledBack,
}
