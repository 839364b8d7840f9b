//! The versions of the contract that this host speaks, one module each.

mod v1_0;
mod version;

pub use version::{Contract, EXPORT, Exports, Returned};

/// Newest first.
pub const ALL: &[Contract] = &[v1_0::CONTRACT];
pub const NEWEST: &str = ALL[0].version;

/// The one for a component that exports `version`. A later minor version gets the newest, which
/// serves if the component uses nothing new.
pub fn for_version(version: &str) -> Option<&'static Contract> {
    let minor = version.split('.').nth(1);
    let same = ALL.iter().find(|contract| contract.version.split('.').nth(1) == minor);
    same.or(ALL.first()).filter(|_| version.starts_with("1.") && !version.contains('-'))
}
