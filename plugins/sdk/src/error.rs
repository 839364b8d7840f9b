//! How a decision fails.

use std::fmt;

/// The outcome of a plugin's function.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Why a call made no plan. Nothing that it recorded is written.
///
/// `?` turns any standard error into [`Error::Retry`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// Try again with backoff.
    Retry(String),
    /// Wait until the primary, or something that the call read, changes.
    Permanent(String),
}

impl Error {
    /// A failure that time alone may cure.
    pub fn retry(message: impl Into<String>) -> Self {
        Self::Retry(message.into())
    }

    /// A failure that only a change in the cluster or the settings can cure.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self::Permanent(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Retry(message) | Self::Permanent(message)) = self;
        f.write_str(message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::Retry(error.to_string())
    }
}
