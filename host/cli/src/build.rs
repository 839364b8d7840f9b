//! From a plugin's source to its component.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::language::Language;

/// Where in a plugin's folder the component goes by default.
pub const OUTPUT: &str = "plugin.wasm";

/// Compiles the plugin in `dir` and writes the component to `output`, which a failure leaves as it
/// was. Blocks until the compiler, whose messages go to standard error, has finished.
pub fn build(dir: &Path, output: &Path) -> Result<()> {
    let component = (Language::of_project(dir)?.toolkit().compile)(dir)?;
    replace(output, &component).with_context(|| format!("cannot write {}", output.display()))
}

/// In one step, so that whoever watches the file never reads half a component.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}
