//! The scenario runner, with plugins written as closures.

mod bad_input;
mod bugs;
mod patterns;
mod schemas;
mod steps;
mod support;
mod transcripts;
