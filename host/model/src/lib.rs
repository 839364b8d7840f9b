//! Objects, manifests, plans and their checks, free of I/O.
//!
//! ```text
//! Program + View + Moment ──► Call ──► Guest ──► Steps ──► check ──► Plan
//! ```

mod body;
mod call;
mod check;
mod config;
mod decide;
mod deletion;
pub mod diff;
mod digest;
mod equivalence;
mod failure;
pub mod fields;
mod grants;
mod guest;
pub mod health;
mod limits;
mod lists;
mod manifest;
mod manifest_check;
pub mod marks;
mod memory;
pub mod names;
pub mod normal_forms;
mod object;
mod origin;
mod ownership;
mod plan;
mod preview;
mod program;
mod projection;
pub mod proxy;
pub mod rbac;
mod read;
pub mod redact;
mod report;
mod selector;
mod signature;
mod stages;
pub mod status;
mod step;
pub mod text;
pub mod time;

pub use body::Body;
pub use call::{Call, Level, Log, LogLine, Moment, Refusal};
pub use check::MAX_EVENT_NOTE;
pub use config::{PluginConfig, Rollout, Source};
pub use decide::{Decision, Skip, decide, decide_report, primary_of};
pub use deletion::Deletion;
pub use digest::{Digest, fingerprint};
pub use equivalence::quantity;
pub use failure::{Failure, MAX_MESSAGE, TOO_LARGE, guest_failure};
pub use grants::{Grants, Signer};
pub use guest::{CompileError, Compiler, Guest, GuestError, TrapCause, WriteFailure};
pub use limits::Limits;
pub use manifest::{
    Access, ExtraRule, KindIndex, KindUse, Manifest, PRIMARY, Right, Serialization,
};
pub use manifest_check::ManifestError;
pub use memory::{Charge, MemoryBudget};
pub use names::{Key, Kind, ObjectRef, Resource};
pub use object::{HeldFields, Members, Object, ObjectError, Owner, SERVER_METADATA};
pub use origin::{primary_named_by, with_origin};
pub use ownership::{Ownership, may_be_taken_over, name_conflict};
pub use plan::{Action, Event, Plan, Write, finalizers_with};
pub use preview::{Answer, Ending, Preview, PreviewedWrite, Rehearsal, Trial};
pub use program::{DEFAULT_HOST_NAMESPACE, DescribeError, Program, Reach, Setup};
pub use read::{Read, Search, View};
pub use redact::Redactor;
pub use report::{Failing, Problem, ProblemKind, Report, StageReport, Throttled};
pub use selector::{LabelTest, Query, Requirement, Selector};
pub use signature::Signature;
pub use stages::{Promotion, Stage, StageKeys};
pub use step::{Severity, Step};
