//! Runs Kubernetes controllers as sandboxed WebAssembly components.

pub mod build;
pub mod commands;
pub mod component;
pub mod connect;
pub mod control_plane;
pub mod decision;
pub mod dev;
pub mod endpoints;
pub mod install;
pub mod language;
pub mod logging;
mod memory_limit;
pub mod output;
pub mod process_metrics;
pub mod replica;
pub mod signals;
pub mod subject;
pub mod traces;
pub mod version;
