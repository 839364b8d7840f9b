//! A member's kubeconfig. Whoever wrote it must not get to run a command in the host, read its files
//! or borrow its token.

use std::path::Path;

use anyhow::{Context, Result, bail};
use kube::Config;
use kube::config::{AuthInfo, Kubeconfig};

use crate::{config, kubeconfig};

const INLINE_USER: &str =
    "give the user a `token`, or `client-certificate-data` and `client-key-data`";

pub(crate) fn config(bytes: &[u8]) -> Result<Config> {
    let mut documents = kubeconfig::parse("its kubeconfig", bytes, Path::new(""))?.into_iter();
    let merged = documents.try_fold(Kubeconfig::default(), Kubeconfig::merge)?;
    refuse_all_but_inline_data(&merged)?;
    let chosen = match (&merged.current_context, &merged.contexts[..]) {
        (Some(name), contexts) => contexts.iter().find(|named| named.name == *name),
        (None, [only]) => Some(only),
        (None, _) => None,
    };
    let chosen = chosen.context("its kubeconfig needs a `current-context` that names a context")?;
    let mut config = config::resolve(&merged, chosen.context.clone().unwrap_or_default())
        .context("cannot use its kubeconfig")?;
    // Whatever a later version of kube learns to read stays out too.
    let user = config.auth_info;
    config.auth_info = AuthInfo {
        token: user.token,
        username: user.username,
        password: user.password,
        client_certificate_data: user.client_certificate_data,
        client_key_data: user.client_key_data,
        impersonate: user.impersonate,
        impersonate_groups: user.impersonate_groups,
        ..AuthInfo::default()
    };
    Ok(config)
}

fn refuse_all_but_inline_data(config: &Kubeconfig) -> Result<()> {
    let of_users = config.auth_infos.iter().flat_map(|named| &named.auth_info).flat_map(|user| {
        [
            ("exec", user.exec.is_some(), INLINE_USER),
            ("auth-provider", user.auth_provider.is_some(), INLINE_USER),
            ("tokenFile", user.token_file.is_some(), INLINE_USER),
            ("client-certificate", user.client_certificate.is_some(), INLINE_USER),
            ("client-key", user.client_key.is_some(), INLINE_USER),
        ]
    });
    let of_clusters = config.clusters.iter().flat_map(|named| &named.cluster).flat_map(|cluster| {
        [
            (
                "certificate-authority",
                cluster.certificate_authority.is_some(),
                "give `certificate-authority-data`",
            ),
            (
                "proxy-url",
                cluster.proxy_url.is_some(),
                "take it out, and set the host's HTTPS_PROXY if need be",
            ),
        ]
    });
    if let Some((name, _, advice)) = of_users.chain(of_clusters).find(|(_, is_set, _)| *is_set) {
        bail!("its kubeconfig has `{name}`, and a member's may hold only inline data; {advice}");
    }
    Ok(())
}
