//! An in-memory cluster, scenarios, faults and replay.

pub mod clock;
pub mod files;
pub mod memory;
pub mod recording;
