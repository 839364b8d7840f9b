//! Chooses a plugin's version. No I/O.

mod record;

pub use record::{Probation, Saved, SavedVersion, Setback};
