//! A list of keys and identities, and whether one of them made a signature.

use serde::Deserialize;
use serde_json::Value;
use sigstore_verify::crypto::{KeyAlgorithm, VerificationKey, parse_certificate_info, sha256};
use sigstore_verify::trust_root::TrustedRoot;
use sigstore_verify::types::{DerPublicKey, HashAlgorithm, SignatureContent};
use sigstore_verify::{VerificationPolicy, Verifier};
use windlass_input::{self as input, Node};
use windlass_model::{Signer, text};

use super::claim::Claim;

/// For what is quoted from a signature, which anyone may have written.
const QUOTE_BYTES: usize = 300;

pub struct Signers {
    /// Where the list was written, for messages.
    pub(super) origin: String,
    keys: Vec<Key>,
    identities: Vec<Identity>,
}

/// cosign hashes with SHA-256 or with the hash that suits the curve, by its version and flags.
struct Key {
    with_sha256: Option<VerificationKey>,
    with_own_hash: VerificationKey,
}

struct Identity {
    issuer: String,
    subject: String,
    verifier: Verifier,
}

impl Signers {
    /// The file of `run --signers`: `signers` as in `grants.yaml`, or a public key alone.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, input::Error> {
        let origin = "the host's --signers";
        if let Ok(pem) = str::from_utf8(bytes)
            && pem.trim_start_matches('\u{feff}').trim_start().starts_with("-----BEGIN")
        {
            let key = Key::new(pem).map_err(|message| input::Error::new(file, message))?;
            return Ok(Self { origin: origin.into(), keys: vec![key], identities: Vec::new() });
        }
        let (grants, document) = input::grants::parse(file, bytes)?;
        document.root().check_keys(&["signers"])?;
        let signers = grants.signers.filter(|signers| !signers.is_empty()).ok_or_else(|| {
            input::Error::new(file, "it names no signer; list one under `signers`")
        })?;
        Self::new(origin, &signers, document.root())
    }

    /// `root` is the map in which they were written.
    pub(crate) fn new(origin: &str, all: &[Signer], root: Node<'_>) -> Result<Self, input::Error> {
        let (mut keys, mut identities) = (Vec::new(), Vec::new());
        for (index, signer) in all.iter().enumerate() {
            let at = |key: &str| root.closest(&format!("signers[{index}].{key}"));
            match (&signer.public_key, &signer.issuer, &signer.subject, &signer.trusted_root) {
                (Some(pem), None, None, None) => {
                    keys.push(Key::new(pem).map_err(|message| at("publicKey").error(message))?)
                }
                (None, Some(issuer), Some(subject), Some(trusted_root)) => {
                    let start = subject.strip_suffix('*').unwrap_or(subject);
                    if start.is_empty() || start.contains('*') {
                        let message = "give an email address or a URI, with `*` at most at its end";
                        return Err(at("subject").error(message));
                    }
                    let verifier = verifier(trusted_root).map_err(|cause| {
                        at("trustedRoot").error(format!(
                            "{cause}; give the content of Sigstore's trusted_root.json"
                        ))
                    })?;
                    let (issuer, subject) = (issuer.clone(), subject.clone());
                    identities.push(Identity { issuer, subject, verifier });
                }
                _ => {
                    let message = "give either `publicKey` alone, or all of `issuer`, `subject` \
                                   and `trustedRoot`";
                    return Err(at("").error(message));
                }
            }
        }
        Ok(Self { origin: origin.to_owned(), keys, identities })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.identities.is_empty()
    }

    /// The error completes "a signature that …".
    pub(super) fn verify(&self, claim: &Claim<'_>) -> Result<(), String> {
        if self.keys.iter().any(|key| key.made(claim)) {
            return Ok(());
        }
        let Some(certificate) = claim.bundle.signing_certificate() else {
            return Err("was made with another key, or of another file".into());
        };
        let named = parse_certificate_info(certificate).ok();
        let (subject, issuer) = (named.and_then(|it| it.identity.zip(it.issuer)))
            .ok_or("has a certificate without a subject and an issuer")?;
        let name = text::clip(&format!("{subject} at {issuer}"), QUOTE_BYTES);
        let policy = VerificationPolicy::new(&subject, &issuer);
        let artifact = claim.payload.map_or(claim.subject, sha256);
        let mut cause = format!("names {name}, who is not listed");
        for identity in self.identities.iter().filter(|it| it.covers(subject.as_str(), &issuer)) {
            match identity.verifier.verify(artifact, &claim.bundle, &policy) {
                Ok(_) => return Ok(()),
                Err(error) => {
                    let error = text::clip(&error.to_string(), QUOTE_BYTES);
                    cause = format!("names {name}, but does not verify ({error})");
                }
            }
        }
        Err(cause)
    }
}

impl Key {
    fn new(pem: &str) -> Result<Self, String> {
        let fix = "give all of cosign.pub, which in YAML goes after `publicKey: |`";
        if pem.contains("PRIVATE KEY") {
            return Err(format!("this is a private key, which must stay secret; {fix}"));
        }
        if pem.matches("-----BEGIN").count() > 1 {
            return Err("this is more than one key; list each by itself under `signers`".into());
        }
        let unusable = |cause: String| format!("this is no usable public key ({cause}); {fix}");
        let der = DerPublicKey::from_pem(pem).map_err(|error| unusable(error.to_string()))?;
        let with_own_hash =
            VerificationKey::from_spki(&der).map_err(|error| unusable(error.to_string()))?;
        let with_sha256 = KeyAlgorithm::from_spki(&der)
            .and_then(|algorithm| algorithm.resolve_signing_scheme(HashAlgorithm::Sha2256))
            .and_then(|scheme| VerificationKey::from_spki_with_scheme(&der, scheme));
        Ok(Self { with_sha256: with_sha256.ok(), with_own_hash })
    }

    /// The library's `Verifier` wants a log entry or a timestamp, which a key does without.
    fn made(&self, claim: &Claim<'_>) -> bool {
        let mut keys = self.with_sha256.iter().chain([&self.with_own_hash]);
        keys.any(|key| match (&claim.bundle.content, claim.payload) {
            (SignatureContent::MessageSignature(it), Some(payload)) => {
                key.verify(payload, &it.signature).is_ok()
            }
            (SignatureContent::MessageSignature(it), None) => {
                key.verify_prehashed(claim.subject.as_bytes(), &it.signature).is_ok()
            }
            (SignatureContent::DsseEnvelope(it), _) => {
                key.verify(it.pae(), &it.signature.sig).is_ok()
            }
            _ => false,
        })
    }
}

impl Identity {
    fn covers(&self, subject: &str, issuer: &str) -> bool {
        let start = self.subject.strip_suffix('*');
        issuer == self.issuer && start.map_or(subject == self.subject, |it| subject.starts_with(it))
    }
}

fn verifier(trusted_root: &Value) -> Result<Verifier, String> {
    let root: Result<TrustedRoot, _> = match trusted_root {
        Value::String(text) => serde_json::from_str(text),
        map => TrustedRoot::deserialize(map),
    };
    let root = root.map_err(|error| text::clip(&error.to_string(), QUOTE_BYTES))?;
    let parts = [
        ("certificateAuthorities", root.certificate_authorities.len()),
        ("tlogs", root.tlogs.len()),
        ("ctlogs", root.ctlogs.len()),
    ];
    match parts.iter().find(|(_, count)| *count == 0) {
        Some((part, _)) => Err(format!("it has no `{part}`, so no signature would verify")),
        None => Verifier::new(&root).map_err(|error| error.to_string()),
    }
}
