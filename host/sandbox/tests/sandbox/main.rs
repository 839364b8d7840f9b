//! The sandbox on real components. Compiling in a child is tested with the `windlass` binary.

mod bad_components;
mod caches;
mod calls;
mod fixtures;
mod limits;
