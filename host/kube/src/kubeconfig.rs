//! One kubeconfig file, with the meaning that kubectl gives it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use kube::config::Kubeconfig;
use serde_json::Value;
use windlass_input as input;

pub(crate) const HOW_TO_CONNECT: &str =
    "pass --kubeconfig FILE or set KUBECONFIG; `windlass cluster` starts a local one";
const LISTS: [(&str, &str); 3] =
    [("clusters", "cluster"), ("users", "user"), ("contexts", "context")];
const PATHS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// Each of the file's documents. No error quotes a value, which may be a credential.
pub(crate) fn read(path: &Path) -> Result<Vec<Kubeconfig>> {
    let name = path.display().to_string();
    let bytes = read_bounded(path)
        .map_err(|cause| anyhow!("cannot read the kubeconfig {name}: {cause}; {HOW_TO_CONNECT}"))?;
    parse(&name, &bytes, path.parent().unwrap_or(path))
}

/// The paths in it start at `folder`.
pub(crate) fn parse(name: &str, bytes: &[u8], folder: &Path) -> Result<Vec<Kubeconfig>> {
    let invalid = |error: input::Error| {
        // A token or a password can be all digits.
        let cause = match error.message.split_once("found the number ") {
            Some((start, rest)) => {
                format!("{start}found a number{}", &rest[rest.find(';').unwrap_or(rest.len())..])
            }
            None => error.message,
        };
        let message = format!("this is not a valid kubeconfig: {cause}");
        input::Error { message, ..error }
    };
    let mut found = Vec::new();
    for document in input::tool_settings(name, bytes).map_err(invalid)? {
        let mut config = document.into_value();
        normalise(&mut config, folder);
        let parsed = input::parse(name, config.to_string().as_bytes());
        found.push(parsed.map_err(|error| invalid(input::Error { line: None, ..error }))?);
    }
    Ok(found)
}

/// The PEM text of a setting such as `client-key`, from its `-data` form or else from its file.
pub(crate) fn pem(
    setting: &str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>> {
    let decode = |data| {
        BASE64_STANDARD.decode(data).map_err(|_| {
            anyhow!("`{setting}-data` is not base64; encode the whole PEM file with `base64`")
        })
    };
    let read = |file: &str| {
        read_bounded(file.as_ref()).with_context(|| format!("cannot read the {setting} {file}"))
    };
    data.map(decode).or_else(|| file.map(read)).transpose()
}

fn read_bounded(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(input::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn normalise(config: &mut Value, folder: &Path) {
    normalise_settings(config, folder);
    for (list, key) in LISTS {
        let entries = config.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for settings in entries.filter_map(|entry| entry.get_mut(key)) {
            normalise_settings(settings, folder);
            if let Some(exec) = settings.get_mut("exec") {
                normalise_settings(exec, folder);
            }
            // kube insists on it, even in a context that is not used.
            if let Some(context) = settings.as_object_mut().filter(|_| key == "context") {
                context.entry("cluster").or_insert("".into());
            }
        }
    }
}

/// An empty setting is no setting, paths start at the file's folder, and base64 may be wrapped.
fn normalise_settings(settings: &mut Value, folder: &Path) {
    let Some(settings) = settings.as_object_mut() else { return };
    settings.retain(|_, value| !value.is_null() && value != "");
    for (key, value) in settings {
        let Value::String(text) = value else { continue };
        if PATHS.contains(&key.as_str()) || (key == "command" && text.contains('/')) {
            *text = folder.join(&text).display().to_string();
        } else if key.ends_with("-data") || key == "token" {
            text.retain(|character| !character.is_control());
        }
    }
}
