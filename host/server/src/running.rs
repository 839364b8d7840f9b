//! Any replica's work: running the version that a plugin's record names.

mod follower;
pub(crate) mod roles;

pub use follower::{Follower, Progress};
