//! The harness, and the engine on the in-memory cluster.

mod guarantees;
mod import;
mod memory;
mod recording;
mod scenarios;
