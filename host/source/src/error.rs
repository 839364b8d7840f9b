//! Why a component or a record cannot be had.

use windlass_rollout::{Retry, VersionError};

/// Each text gives the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Only other content can mend it.
    #[error("{0}")]
    Invalid(String),
    /// Something that it points to is absent or wrong, but may yet be written.
    #[error("{0}")]
    Missing(String),
    /// The API server or the registry did not answer, or refused.
    #[error("{0}")]
    Unavailable(String),
}

impl From<Error> for VersionError {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) => Self::rejected("InvalidSource", error),
            Error::Missing(_) => Self::blocked(Retry::AfterClusterChange, "SourceMissing", error),
            Error::Unavailable(_) => Self::blocked(Retry::AfterOutage, "SourceUnavailable", error),
        }
    }
}
