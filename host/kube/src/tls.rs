//! The cryptography behind every TLS connection of the process, and a kubeconfig's certificates.

mod pinned;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use kube::Config;
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, InconsistentKeys, NamedGroup};
use secrecy::ExposeSecret;

use crate::kubeconfig;

/// Does nothing if the process has a provider already.
pub fn install_tls_provider() {
    let _ = provider().install_default();
}

fn provider() -> CryptoProvider {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but kube uses it too")]
    let mut provider = rustls::crypto::ring::default_provider();
    // Each request in flight has a connection, and X25519 costs a fraction of P-384.
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    provider
}

/// Whom a connection trusts, and who it says that it is.
pub(crate) struct Tls {
    client: ClientConfig,
    server_name: Option<ServerName<'static>>,
}

impl Tls {
    /// Blocks while a credential helper runs.
    pub fn of(config: &Config) -> Result<Self> {
        let identity = identity(&config.auth_info)?;
        // kube is left only the certificates that a credential helper gives.
        let exec = config.auth_info.exec.clone().filter(|_| identity.is_none());
        let mut for_kube = config.clone();
        for_kube.auth_info = AuthInfo::default();
        for_kube.auth_info.exec = exec;
        let mut client = for_kube.rustls_client_config().map_err(|error| anyhow!("{error}"))?;
        if let Some(identity) = identity {
            client.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
        }
        // A Pod's authorities are in a file that kube's own verifier reads again.
        if let (Some(roots), None, false) =
            (&config.root_cert, &config.root_cert_file, config.accept_invalid_certs)
        {
            let verifier = pinned::Verifier::new(roots, provider())?;
            client.dangerous().set_certificate_verifier(Arc::new(verifier));
        }
        let server_name = config.tls_server_name.clone().map(ServerName::try_from).transpose();
        Ok(Self { client, server_name: server_name.context("`tls-server-name` is no host name")? })
    }

    /// Adds TLS to the connector's connections to `https://` URLs.
    pub fn over<C>(&self, connector: C) -> HttpsConnector<C> {
        let mut builder =
            HttpsConnectorBuilder::new().with_tls_config(self.client.clone()).https_or_http();
        if let Some(name) = &self.server_name {
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name.clone()));
        }
        builder.enable_http1().wrap_connector(connector)
    }
}

fn identity(user: &AuthInfo) -> Result<Option<CertifiedKey>> {
    let (data, file) =
        (user.client_certificate_data.as_deref(), user.client_certificate.as_deref());
    let Some(chain) = kubeconfig::pem("client-certificate", data, file)? else {
        return Ok(None);
    };
    let chain = Vec::from_iter(CertificateDer::pem_slice_iter(&chain).flatten());
    if chain.is_empty() {
        bail!("the client-certificate holds no certificate; give one in PEM form");
    }
    let data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let key = kubeconfig::pem("client-key", data, user.client_key.as_deref())?
        .and_then(|pem| PrivateKeyDer::from_pem_slice(&pem).ok())
        .context("the client-certificate needs a client-key, in PEM form and with no password")?;
    let key = provider().key_provider.load_private_key(key).map_err(|_| {
        anyhow!("the client-key must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")
    })?;
    let identity = CertifiedKey::new(chain, key);
    match identity.keys_match() {
        Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            bail!("the client-key does not belong to the client-certificate")
        }
        // rustls cannot parse a version 1 certificate, which is for the server to judge.
        _ => Ok(Some(identity)),
    }
}
