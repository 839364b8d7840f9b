//! `PluginStatus`: what the host says about the plugin ConfigMap of the same name.

mod crd;
mod note;
mod shadow;
mod stage;
mod types;

pub use crd::crd;
pub use note::ObjectNote;
pub use shadow::ShadowSummary;
pub use stage::{GroupHealth, NEEDS_PROMOTION, StageStatus};
pub use types::*;
