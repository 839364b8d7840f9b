//! The CRDs that a plugin brings with `--crd`. They are checked against the cluster before anything
//! is written, and no command ever deletes one.

pub mod definition;
mod files;
mod objects;
pub mod offline;
mod review;
pub mod schema;
mod users;
mod versions;
pub mod write;

use std::path::PathBuf;

use anyhow::Result;
use windlass_model::Program;

pub use self::files::{Shipped, as_shipped};
pub use self::review::{Review, Schedule, Writer};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct CrdArgs {
    /// A file or folder of CRDs that come with the plugin; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "CRDs")]
    pub crd: Vec<PathBuf>,

    /// Go ahead although a new schema lacks fields or defaults that stored objects have; their values are lost
    #[arg(long, requires = "crd", help_heading = "CRDs")]
    pub drop_fields: bool,
}

impl CrdArgs {
    /// In order of name. Fails unless each is sound and agrees with the plugin's manifest.
    pub fn read(&self, program: &Program) -> Result<Vec<Shipped>> {
        files::read(&self.crd, &program.manifest)
    }
}
