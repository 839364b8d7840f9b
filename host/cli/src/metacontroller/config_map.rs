//! A hook whose source is written into a ConfigMap, for its Deployment to mount.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use tempfile::TempDir;
use windlass_input::Document;
use windlass_input::files::objects;

const BINARY: &str = "binaryData";
const PARTS: [&str; 2] = ["data", BINARY];

/// None if the path is a folder or a source file.
pub fn objects_in(path: &Path) -> Result<Option<Vec<Document>>> {
    let ending = path.extension().unwrap_or_default();
    let has_objects = ["yaml", "yml", "json"].iter().any(|it| ending.eq_ignore_ascii_case(it));
    Ok((has_objects && path.is_file()).then(|| objects(&[path.to_owned()])).transpose()?)
}

/// The only ConfigMap of a file that has code, as the folder that a Pod would see.
pub fn mount(
    file: &Path,
    documents: &[Document],
    is_code: impl Fn(&str) -> bool,
) -> Result<TempDir> {
    let has_code = |it: &&Document| {
        let mut data = PARTS.iter().filter_map(|part| it.value()[part].as_object()).flatten();
        it.value()["kind"] == "ConfigMap" && data.any(|(name, _)| is_code(name))
    };
    let found = Vec::from_iter(documents.iter().filter(has_code));
    let [only] = found[..] else {
        let number = if found.is_empty() { "no" } else { "more than one" };
        bail!(
            "{} has {number} ConfigMap with a .py or .js key; name the hook's own file",
            file.display()
        );
    };
    let folder = TempDir::new().context("cannot make a temporary folder")?;
    for part in PARTS {
        let Some(data) = only.root().get(part).filter(|it| !it.value().is_null()) else { continue };
        for (name, text) in data.decode::<BTreeMap<String, String>>()? {
            if Path::new(&name).file_name() != Some(name.as_ref()) {
                bail!(data.error(format!("the key {name:?} is not a file's name; correct it")));
            }
            let bytes = match part {
                BINARY => (STANDARD.decode(text.replace(['\r', '\n'], ""))).map_err(|_| {
                    data.error(format!("{name} is not base64; put text under data"))
                })?,
                _ => text.into_bytes(),
            };
            fs::write(folder.path().join(&name), bytes)
                .with_context(|| format!("cannot unpack {name} from {}", file.display()))?;
        }
    }
    Ok(folder)
}
