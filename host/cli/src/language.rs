//! The languages that `new` scaffolds and `build` compiles.

mod go;
mod python;
mod rust;
mod tools;
mod typescript;

use std::path::Path;

use anyhow::{Result, bail};
use clap::ValueEnum;

/// Files of a new project, as path and text.
pub type Files = &'static [(&'static str, &'static str)];

/// What differs from one language to the next.
pub struct Toolkit {
    /// The file that marks a folder as a project in this language.
    pub marker: &'static str,
    /// The author's own files. `{{name}}` in them stands for the plugin's name.
    pub templates: Files,
    /// The SDK and the contract, copied as they are.
    pub vendored: Files,
    /// Turns the project in a folder into a component, showing progress on standard error.
    pub compile: fn(&Path) -> Result<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Language {
    #[default]
    Rust,
    Python,
    #[value(name = "typescript")]
    TypeScript,
    Go,
}

impl Language {
    pub fn toolkit(self) -> &'static Toolkit {
        match self {
            Self::Rust => &rust::TOOLKIT,
            Self::Python => &python::TOOLKIT,
            Self::TypeScript => &typescript::TOOLKIT,
            Self::Go => &go::TOOLKIT,
        }
    }

    /// The language of the project in `dir`.
    pub fn of_project(dir: &Path) -> Result<Self> {
        let all = Self::value_variants();
        if let Some(found) = all.iter().find(|one| dir.join(one.toolkit().marker).is_file()) {
            return Ok(*found);
        }
        let markers: Vec<_> = all.iter().map(|one| one.toolkit().marker).collect();
        bail!(
            "{} is not a plugin's folder: it has no {}; name the folder, or start a plugin with \
             `windlass new DIR`",
            std::path::absolute(dir).as_deref().unwrap_or(dir).display(),
            markers.join(" or ")
        )
    }
}

/// Whether a core module exports the contract's `describe`.
fn exports_plugin(module: &[u8]) -> bool {
    const EXPORT: &[u8] = b"#describe";
    module.windows(EXPORT.len()).any(|bytes| bytes == EXPORT)
}
