//! From a file that a user names to a plugin that can be called.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use windlass_model::Digest;
use windlass_sandbox::{Component, Options, Sandbox};
use windlass_source::{MAX_COMPONENT_BYTES, gunzip, is_gzip};

/// A compiled component, with the unzipped bytes that its digest covers.
pub struct Loaded {
    pub bytes: Vec<u8>,
    pub digest: Digest,
    pub guest: Arc<Component>,
}

/// Reads a component, gzipped or not, and compiles it. It blocks.
pub fn load(path: &Path) -> Result<Loaded> {
    compile(&path.display().to_string(), read(path)?)
}

/// Whether these bytes are meant as a component, gzipped or not, rather than as text.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\0asm") || is_gzip(bytes)
}

/// As [`load`], for the content of the file that messages call `name`.
pub fn compile(name: &str, bytes: Vec<u8>) -> Result<Loaded> {
    let bytes = if is_gzip(&bytes) { gunzip(&bytes).context(name.to_owned())? } else { bytes };
    let guest = compiler()?.load(&bytes).context(name.to_owned())?;
    Ok(Loaded { digest: Digest::of(&bytes), bytes, guest })
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let name = path.display();
    if path.is_dir() {
        bail!(
            "{name} is a folder; name the component that `windlass build` leaves in it, such as \
             plugin.wasm"
        );
    }
    let file = File::open(path).with_context(|| {
        format!("cannot open the component {name} (`windlass build` makes one)")
    })?;
    let mut bytes = Vec::new();
    // One byte over the limit is enough for the sandbox to refuse it.
    file.take(MAX_COMPONENT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    Ok(bytes)
}

/// The sandbox that commands share. It keeps compiled code in the user's cache folder.
pub fn compiler() -> Result<Arc<Sandbox>> {
    static SHARED: Mutex<Option<Arc<Sandbox>>> = Mutex::new(None);
    let mut shared = SHARED.lock();
    if let Some(sandbox) = &*shared {
        return Ok(sandbox.clone());
    }
    let disk_cache = cache_folder().map(|folder| folder.join("compiled"));
    let sandbox = Sandbox::new(Options { disk_cache, ..Options::default() })?;
    Ok(shared.insert(Arc::new(sandbox)).clone())
}

/// Where Windlass keeps what it can make again. None if the user has no home.
pub fn cache_folder() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let named = named.filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("windlass"))
}
