//! The scenario runner, with plugins written as closures.

mod bad_input;
mod bugs;
mod gauges;
mod members;
mod patterns;
mod schemas;
mod scope;
mod services;
mod steps;
mod subresources;
pub mod support;
mod transcripts;
mod webhooks;
