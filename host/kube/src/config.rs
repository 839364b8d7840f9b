//! Finds the cluster to talk to, in the order that kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use http::Uri;
use kube::Config;
use kube::config::{Cluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use windlass_model::proxy;

use crate::kubeconfig::{self, HOW_TO_CONNECT};

/// Uses the given file, else `KUBECONFIG`, else `~/.kube/config`, else the Pod's ServiceAccount.
pub async fn load_config(file: Option<&Path>, context: Option<&str>) -> Result<Config> {
    let context = context.filter(|name| !name.is_empty());
    let files = file.map_or_else(default_files, |file| vec![file.to_owned()]);
    let mut merged = Kubeconfig::default();
    for path in files.iter().filter(|path| file.is_some() || path.exists()) {
        merged = kubeconfig::read(path)?
            .into_iter()
            .try_fold(merged, Kubeconfig::merge)
            .with_context(|| format!("cannot merge {}", path.display()))?;
    }
    let source = files.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");

    if merged.contexts.is_empty() {
        let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        if file.is_none() && context.is_none() && in_pod {
            return Config::incluster().context(
                "cannot use the Pod's ServiceAccount; is automountServiceAccountToken turned off?",
            );
        }
        bail!("no cluster is configured (looked in {source}): {HOW_TO_CONNECT}");
    }
    let choices = Vec::from_iter(merged.contexts.iter().map(|named| &*named.name)).join(", ");
    let Some(name) = context.or(merged.current_context.as_deref()) else {
        bail!("{source} has no current context: pass --context with one of {choices}")
    };
    let Some(chosen) = merged.contexts.iter().find(|named| named.name == name) else {
        bail!("{source} has no context {name:?}: pass --context with one of {choices}")
    };
    resolve(&merged, chosen.context.clone().unwrap_or_default())
        .with_context(|| format!("cannot use the context {name:?} of the kubeconfig {source}"))
}

fn default_files() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => vec![std::env::home_dir().unwrap_or_default().join(".kube/config")],
    }
}

/// Not left to kube, which fails on a `NO_PROXY` that kubectl reads, such as one ending in a comma.
pub(crate) fn resolve(merged: &Kubeconfig, context: kube::config::Context) -> Result<Config> {
    let named = merged.clusters.iter().find(|named| named.name == context.cluster);
    let Some(cluster) = named.and_then(|named| named.cluster.as_ref()) else {
        bail!("there is no cluster {:?}; correct the context's `cluster`", context.cluster)
    };
    let server = cluster.server.as_ref().and_then(|server| server.parse().ok());
    let mut config =
        Config::new(server.context("its `server` must be a URL such as https://host:6443")?);
    let user = merged.auth_infos.iter().find(|named| context.user.as_ref() == Some(&named.name));
    config.auth_info = user.and_then(|named| named.auth_info.clone()).unwrap_or_default();
    // Beside a token, kubectl uses a token file only if it is there.
    let has_token = config.auth_info.token.is_some();
    config.auth_info.token_file.take_if(|file| has_token && !Path::new(file).exists());
    config.root_cert = authorities(cluster)?;
    if let Some(exec) = config.auth_info.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(cluster.try_into()?);
    }
    config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name.clone();
    config.proxy_url = proxy_for(cluster, &config.cluster_url)?;
    Ok(config)
}

fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>> {
    let (data, file) = (&cluster.certificate_authority_data, &cluster.certificate_authority);
    let Some(pem) = kubeconfig::pem("certificate-authority", data.as_deref(), file.as_deref())?
    else {
        return Ok(None);
    };
    let found =
        Vec::from_iter(CertificateDer::pem_slice_iter(&pem).flatten().map(|it| it.to_vec()));
    if found.is_empty() {
        bail!("its certificate-authority holds no certificate; give one in PEM form");
    }
    Ok(Some(found))
}

/// `proxy-url` holds whatever the environment says.
fn proxy_for(cluster: &Cluster, server: &Uri) -> Result<Option<Uri>> {
    let url = cluster.proxy_url.clone().or_else(|| {
        let scheme = server.scheme_str().unwrap_or("https");
        let variable = |name: &str| std::env::var(name).ok();
        proxy::for_server(scheme, server.host()?, server.port_u16(), variable)
    });
    url.map(|url| url.parse()).transpose().map_err(|_| {
        anyhow!("`proxy-url` or HTTPS_PROXY must be a URL such as http://proxy.example.com:3128")
    })
}
