//! An in-memory cluster, scenarios, faults and replay.
