//! Runs Kubernetes controllers as sandboxed WebAssembly components.

pub mod build;
pub mod commands;
pub mod component;
pub mod connect;
pub mod control_plane;
pub mod decision;
pub mod dev;
pub mod install;
pub mod language;
pub mod logging;
pub mod output;
pub mod signals;
pub mod subject;
pub mod traces;
pub mod version;
