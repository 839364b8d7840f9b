//! Sources, saved versions and the lifecycle, on the cluster in memory and with no Wasm.

mod crashes;
mod following;
mod formats;
mod later_releases;
mod probation;
mod reading;
mod registries;
mod rig;
mod signatures;
mod staged_formats;
mod supervising;
mod wide_formats;
