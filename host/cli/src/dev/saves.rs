//! Notices saved files by polling, which also works on network and container mounts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A plugin's source has a few dozen files. Many more means a folder that should not be watched.
const MAX_FILES: usize = 20_000;
/// What builds and package managers write.
const GENERATED: [&str; 6] =
    ["target", "dist", "node_modules", "__pycache__", "venv", crate::build::OUTPUT];

type Stamps = BTreeMap<PathBuf, (Option<SystemTime>, u64)>;

pub struct Saves {
    roots: Vec<PathBuf>,
    seen: Stamps,
}

impl Saves {
    /// Watches these files and folders, which need not exist yet.
    pub fn watch(roots: Vec<PathBuf>) -> Result<Self> {
        Ok(Self { seen: scan(&roots)?, roots })
    }

    /// The files that were made, changed or removed since the last call, once a burst has ended.
    pub async fn next(&mut self) -> Result<Vec<PathBuf>> {
        let mut previous = self.seen.clone();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let now = tokio::task::block_in_place(|| scan(&self.roots))?;
            if now == previous && now != self.seen {
                let paths =
                    now.keys().chain(self.seen.keys().filter(|path| !now.contains_key(*path)));
                let changed =
                    paths.filter(|path| now.get(*path) != self.seen.get(*path)).cloned().collect();
                self.seen = now;
                return Ok(changed);
            }
            previous = now;
        }
    }
}

/// The time and size of each file that a person may have saved. A file may vanish at any moment, so
/// one that cannot be read counts as absent.
pub fn scan(roots: &[PathBuf]) -> Result<Stamps> {
    let mut stamps = Stamps::new();
    let entries = roots.iter().flat_map(|root| {
        let walk = WalkDir::new(root).follow_links(true).into_iter();
        walk.filter_entry(|entry| entry.depth() == 0 || !is_noise(entry.path())).flatten()
    });
    for (visited, entry) in entries.enumerate() {
        ensure!(
            visited < MAX_FILES,
            "there are more than {MAX_FILES} files to watch, such as {}; move them out of the \
             plugin's folder, or into a hidden one",
            entry.path().display()
        );
        if let Some(file) = entry.metadata().ok().filter(|metadata| !metadata.is_dir()) {
            stamps.insert(entry.into_path(), (file.modified().ok(), file.len()));
        }
    }
    Ok(stamps)
}

/// Build output, and editors' swap and backup files.
fn is_noise(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(['.', '#']) || name.ends_with('~') || GENERATED.contains(&&*name)
}
