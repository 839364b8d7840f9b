//! Why a version does not run, and what could change that.

use windlass_model::status::Phase;
use windlass_model::{CompileError, DescribeError, Problem};

#[derive(Clone, Debug, PartialEq)]
pub struct VersionError {
    pub phase: Phase,
    pub reason: &'static str,
    /// The cause and, unless there is a `next_step`, the fix.
    pub message: String,
    pub next_step: Option<String>,
    pub retry: Retry,
}

/// When another try could end differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// Of the plugin's ConfigMap.
    AfterEdit,
    AfterClusterChange,
    /// An outage says nothing about any version.
    AfterOutage,
}

impl VersionError {
    pub fn new(phase: Phase, retry: Retry, reason: &'static str, message: impl ToString) -> Self {
        Self { phase, reason, message: message.to_string(), next_step: None, retry }
    }

    pub fn rejected(reason: &'static str, message: impl ToString) -> Self {
        Self::new(Phase::Rejected, Retry::AfterEdit, reason, message)
    }

    pub fn blocked(retry: Retry, reason: &'static str, message: impl ToString) -> Self {
        Self::new(Phase::Blocked, retry, reason, message)
    }

    pub fn then(self, next_step: impl Into<String>) -> Self {
        Self { next_step: Some(next_step.into()), ..self }
    }

    pub fn is_outage(&self) -> bool {
        self.retry == Retry::AfterOutage
    }
}

impl From<CompileError> for VersionError {
    fn from(error: CompileError) -> Self {
        match error {
            CompileError::Invalid(message) => Self::rejected("InvalidComponent", message),
            CompileError::Unavailable(message) => {
                Self::blocked(Retry::AfterOutage, "CompilerUnavailable", message)
            }
        }
    }
}

impl From<DescribeError> for VersionError {
    fn from(error: DescribeError) -> Self {
        let reason = match error {
            DescribeError::Settings(_) => "SettingsRejected",
            DescribeError::Failed(_) => "DescribeFailed",
            DescribeError::Manifest(_) => "InvalidManifest",
        };
        Self::rejected(reason, error)
    }
}

impl From<Problem> for VersionError {
    fn from(Problem { kind, message }: Problem) -> Self {
        let retry = if kind.is_outage() { Retry::AfterOutage } else { Retry::AfterClusterChange };
        Self::blocked(retry, kind.as_str(), message)
    }
}
