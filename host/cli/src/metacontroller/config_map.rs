//! A hook whose source is written into a ConfigMap, for its Deployment to mount.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use windlass_input::Document;
use windlass_input::files::objects;

pub fn is_yaml(path: &Path) -> bool {
    path.is_file() && path.extension().is_some_and(|it| it == "yaml" || it == "yml")
}

/// The only ConfigMap of a file that has code, as the folder that a Pod would see.
pub fn mount(file: &Path, is_code: impl Fn(&str) -> bool) -> Result<TempDir> {
    let documents = objects(&[file.to_owned()])?;
    let has_code = |it: &&Document| {
        let mut data = it.value()["data"].as_object().into_iter().flatten();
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
    let data = only.root().closest("data");
    let folder = TempDir::new().context("cannot make a temporary folder")?;
    for (name, text) in data.decode::<BTreeMap<String, String>>()? {
        if Path::new(&name).file_name() != Some(name.as_ref()) {
            bail!(data.error(format!("the key {name:?} is not a file's name; correct it")));
        }
        fs::write(folder.path().join(&name), text)
            .with_context(|| format!("cannot unpack {name} from {}", file.display()))?;
    }
    Ok(folder)
}
