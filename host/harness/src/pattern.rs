//! Patterns: what a scenario says that a JSON value must look like.
//!
//! A pattern is parsed when its file is read, so a misspelt operator is reported before any step
//! runs, and every part of it remembers its line.

mod check;
mod parse;
mod tree;

pub use check::Mismatch;
pub(crate) use parse::is_operator;
pub use tree::{Captures, Pattern};
