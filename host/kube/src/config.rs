//! Finds the cluster to talk to, in the order that kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

const HOW_TO_CONNECT: &str =
    "pass --kubeconfig FILE or set KUBECONFIG; `windlass cluster` starts a local one";

/// Uses the given file, else `KUBECONFIG`, else `~/.kube/config`, else the Pod's ServiceAccount.
pub async fn load_config(file: Option<&Path>, context: Option<&str>) -> Result<Config> {
    let files = file.map_or_else(default_files, |file| vec![file.to_owned()]);
    let mut kubeconfig = Kubeconfig::default();
    for path in files.iter().filter(|path| file.is_some() || path.exists()) {
        kubeconfig = kubeconfig
            .merge(read(path)?)
            .with_context(|| format!("cannot merge {}", path.display()))?;
    }
    let source = files.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");

    if kubeconfig.contexts.is_empty() {
        if file.is_none()
            && context.is_none()
            && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
        {
            return Config::incluster().context(
                "cannot use the Pod's ServiceAccount; is automountServiceAccountToken turned off?",
            );
        }
        bail!("no cluster is configured (looked in {source}): {HOW_TO_CONNECT}");
    }
    let names: Vec<&str> =
        kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
    let choices = names.join(", ");
    match context.or(kubeconfig.current_context.as_deref()) {
        None | Some("") => {
            bail!("{source} has no current context: pass --context with one of {choices}")
        }
        Some(name) if !names.contains(&name) => {
            bail!("{source} has no context {name:?}: pass --context with one of {choices}")
        }
        Some(_) => {}
    }
    let options =
        KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
    let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
    config.map_err(|error| anyhow!("cannot use the kubeconfig {source}: {error}"))
}

fn default_files() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => vec![std::env::home_dir().unwrap_or_default().join(".kube/config")],
    }
}

fn read(path: &Path) -> Result<Kubeconfig> {
    Kubeconfig::read_from(path).map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, _) => {
            anyhow!("cannot read the kubeconfig {}: {cause}; {HOW_TO_CONNECT}", path.display())
        }
        // The parser's own message quotes the file, which holds credentials.
        KubeconfigError::Parse(cause) => {
            let line = cause.location().map(|at| format!(":{}", at.line())).unwrap_or_default();
            anyhow!(
                "{}{line}: this is not a valid kubeconfig; check it with `kubectl config view`",
                path.display()
            )
        }
        other => anyhow!("cannot use the kubeconfig {}: {other}", path.display()),
    })
}
