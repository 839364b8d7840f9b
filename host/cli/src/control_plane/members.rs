//! Further control planes, and the Secrets that make them a hub's members.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use futures::future::{select_all, try_join_all};
use serde_json::{Value, json};
use windlass_input::{files, to_yaml_stream};

use super::{ControlPlane, Options};

/// Each is three processes, with some 400 MiB between them.
pub const MAX_MEMBERS: u8 = 8;
/// The label of their Secrets, which the shipped plugins' grants select.
pub const MEMBER_LABEL: &str = "windlass.dev/member";

pub fn parse_count(text: &str) -> Result<u8, String> {
    let count = text.parse().ok().filter(|count| (1..=MAX_MEMBERS).contains(count));
    count.ok_or_else(|| {
        format!("give a number from 1 to {MAX_MEMBERS}; each member is a whole control plane")
    })
}

/// `member-1`, `member-2` and so on.
pub struct Members(Vec<(String, ControlPlane)>);

impl Members {
    pub async fn start(count: u8, without_controllers: bool) -> Result<Self> {
        let start = async |number| {
            let name = format!("member-{number}");
            let options = Options { without_controllers, ..Options::default() };
            let plane = ControlPlane::start_as(&format!("control plane for {name}"), options).await;
            anyhow::Ok((name.clone(), plane.context(name)?))
        };
        Ok(Self(try_join_all((1..=count).map(start)).await?))
    }

    /// Each one's name, and an administrator's kubeconfig.
    pub fn kubeconfigs(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.0.iter().map(|(name, plane)| (name.as_str(), plane.kubeconfig()))
    }

    /// They name no namespace, as that must be the host's.
    pub fn secrets(&self) -> Result<Vec<Value>> {
        let secret = |(name, kubeconfig): (&str, &Path)| {
            Ok(json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": format!("{name}-kubeconfig"), "labels": {MEMBER_LABEL: "true"}},
                "data": {"kubeconfig": STANDARD.encode(files::read(kubeconfig)?)},
            }))
        };
        self.kubeconfigs().map(secret).collect()
    }

    /// Writes the Secrets among the hub's files, which only this user may read.
    pub fn write_secrets(&self, hub: &ControlPlane) -> Result<PathBuf> {
        let path = hub.kubeconfig().with_file_name("members.yaml");
        let written = std::fs::write(&path, to_yaml_stream(&self.secrets()?));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Waits for a process of any of them to end.
    pub async fn failure(&mut self) -> anyhow::Error {
        if self.0.is_empty() {
            return std::future::pending().await;
        }
        let failures = self.0.iter_mut().map(|(name, plane)| {
            Box::pin(async move { plane.failure().await.context(name.clone()) })
        });
        select_all(failures).await.0
    }
}
