//! The keys, tokens and kubeconfigs of one control plane.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

pub const KUBECONFIG: &str = "kubeconfig";
pub const CONTROLLERS_KUBECONFIG: &str = "controllers.kubeconfig";
pub const SERVING_CERTIFICATE: &str = "serving.crt";
pub const SERVING_KEY: &str = "serving.key";
pub const CLIENT_AUTHORITY: &str = "clients.crt";
pub const CLIENT_AUTHORITY_KEY: &str = "clients.key";
pub const ACCOUNT_SIGNING_KEY: &str = "accounts.key";
pub const ACCOUNT_PUBLIC_KEY: &str = "accounts.pub";
pub const TOKENS: &str = "tokens.csv";
pub const AUDIT_POLICY: &str = "audit-policy.json";

const ADMIN: &str = "admin";
const CONTROLLERS: &str = "controllers";

pub fn write_all(dir: &Path, server: &str) -> Result<()> {
    // P-256, like kubeadm's ECDSA keys. The library's default, P-384, makes each handshake slow.
    let new_key = || rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
    let (serving, accounts, clients) = (new_key()?, new_key()?, new_key()?);
    let names = ["127.0.0.1".to_owned(), "localhost".to_owned()];
    let certificate = rcgen::CertificateParams::new(names)?.self_signed(&serving)?.pem();
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let (admin, controllers) = (new_token(), new_token());
    let tokens = format!(
        "{admin},{ADMIN},{ADMIN},system:masters\n\
         {controllers},{CONTROLLERS},{CONTROLLERS},system:masters\n"
    );
    let audit_policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "None", "users": ["system:apiserver", CONTROLLERS]},
            {"level": "Metadata"},
        ],
    });
    for (name, content) in [
        (KUBECONFIG, kubeconfig(server, &certificate, &admin)),
        (CONTROLLERS_KUBECONFIG, kubeconfig(server, &certificate, &controllers)),
        (SERVING_CERTIFICATE, certificate),
        (SERVING_KEY, serving.serialize_pem()),
        (CLIENT_AUTHORITY, authority.self_signed(&clients)?.pem()),
        (CLIENT_AUTHORITY_KEY, clients.serialize_pem()),
        (ACCOUNT_SIGNING_KEY, accounts.serialize_pem()),
        (ACCOUNT_PUBLIC_KEY, accounts.public_key_pem()),
        (TOKENS, tokens),
        (AUDIT_POLICY, audit_policy.to_string()),
    ] {
        let path = dir.join(name);
        fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn new_token() -> String {
    format!("{:032x}", rand::random::<u128>())
}

fn kubeconfig(server: &str, certificate: &str, token: &str) -> String {
    let name = "windlass-local";
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {
            "server": server,
            "certificate-authority-data": STANDARD.encode(certificate),
        }}],
        "users": [{"name": name, "user": {"token": token}}],
    });
    format!("{config:#}\n")
}
