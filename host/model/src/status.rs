//! `PluginStatus`: what the host says about the plugin ConfigMap of the same name.

mod crd;
mod types;

pub use crd::crd;
pub use types::*;
