//! Objects, manifests, plans and their checks, free of I/O.
//!
//! ```text
//! Program + View + Moment ──► Call ──► Guest ──► Steps ──► check ──► Plan
//! ```

mod action;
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
mod field_path;
mod field_selector;
pub mod fields;
mod gauge;
mod grants;
mod guest;
pub mod health;
mod kind_use;
pub mod label_selector;
mod limits;
mod lists;
mod manifest;
mod manifest_check;
pub mod marks;
mod member;
mod memory;
pub mod names;
pub mod normal_forms;
mod object;
mod origin;
mod ownership;
mod plan;
mod preview;
mod primary;
mod program;
mod projection;
pub mod proxy;
pub mod rbac;
mod read;
pub mod redact;
mod refusal;
mod report;
mod selector;
pub mod service;
mod shards;
mod signature;
mod stages;
pub mod status;
mod step;
pub mod text;
pub mod time;
mod tracking;
mod visibility;
mod watch_filter;
pub mod webhook;

pub use action::Action;
pub use body::{Body, json_text};
pub use call::{Call, Level, Log, LogLine, Moment};
pub use check::MAX_EVENT_NOTE;
pub use config::{PluginConfig, Rollout, Source};
pub use decide::{Decision, Skip, decide, decide_report, decide_with};
pub use deletion::Deletion;
pub use digest::{Digest, fingerprint};
pub use equivalence::quantity;
pub use failure::{
    DISRUPTION_BUDGET, Failure, MAX_MESSAGE, MEMBER_UNAVAILABLE, SERVICE_UNAVAILABLE, TOO_LARGE,
    guest_failure,
};
pub use field_path::FieldPath;
pub use field_selector::FieldSelector;
pub use gauge::Gauge;
pub use grants::{Grants, MemberGrant, Signer};
pub use guest::{
    CompileError, Compiler, Guest, GuestError, MAX_COMPONENT_BYTES, TrapCause, WriteFailure,
};
pub use kind_use::{Access, Index, KindUse, OnImmutable, Subresource};
pub use limits::Limits;
pub use manifest::{ExtraRule, KindIndex, Manifest, Right, Serialization};
pub use manifest_check::ManifestError;
pub use member::{Member, MemberState, in_cluster, lost_member};
pub use memory::{Charge, MemoryBudget};
pub use names::{Bucket, Key, Kind, ObjectRef, Resource};
pub use object::{HeldFields, Members, Object, ObjectError, Owner, SERVER_METADATA, TrackedBy};
pub use origin::{names_a_primary, with_origin};
pub use ownership::{Ownership, may_be_taken_over, name_conflict};
pub use plan::{Event, Plan, Wait, Write, finalizers_with};
pub use preview::{Answer, Ending, Preview, PreviewedWrite, Rehearsal, Trial};
pub use primary::{KindAndKey, Primary, PrimaryKey};
pub use program::{DEFAULT_HOST_NAMESPACE, DescribeError, Program, Reach, Setup};
pub use read::{Read, Search, View};
pub use redact::Redactor;
pub use refusal::Refusal;
pub use report::{Failing, Problem, ProblemKind, Report, StageReport, Throttled, Unlisted};
pub use selector::{LabelTest, Query, Requirement, Selector};
pub use shards::{Bucketing, MAX_SHARDS, ShardFilter};
pub use signature::Signature;
pub use stages::{Promotion, Stage, StageKeys};
pub use step::{Severity, Step};
pub use watch_filter::{Transform, WatchFilter};
