//! Kubernetes objects, and how they are read from JSON.

mod cached;
mod managed_fields;
mod members;
mod parse;

pub use cached::{HeldFields, Object, Owner, SERVER_METADATA};
pub use members::Members;
pub use parse::ObjectError;
