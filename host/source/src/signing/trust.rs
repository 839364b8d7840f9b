//! Whether a component may be compiled, and which of its signatures to save with it.

use std::collections::BTreeSet;
use std::sync::Arc;

use windlass_model::{Digest, Signature};
use windlass_rollout::{SavedVersion, VersionError};

use super::claim::Claim;
use super::signer::Signers;

pub const SIGNATURE_MISSING: &str = "SignatureMissing";
pub const SIGNATURE_UNTRUSTED: &str = "SignatureUntrusted";

/// How many different faults a message lists.
const FAULTS: usize = 3;
const HOW_TO_SIGN: &str = "have a signer run `cosign sign-blob --bundle FILE` on the unzipped \
    component and push it with `--signature FILE`, or run `cosign sign` on it in its registry; or \
    have an administrator change the signers";

/// Lists of signers. A component needs a signature from each, so no list can weaken another.
#[derive(Clone, Default)]
pub struct Trust(Vec<Arc<Signers>>);

impl Trust {
    pub(crate) fn and(mut self, signers: Option<Arc<Signers>>) -> Self {
        self.0.extend(signers);
        self
    }

    pub fn needs_signature(&self) -> bool {
        !self.0.is_empty()
    }

    /// Returns one signature for each list.
    pub fn check<'a>(
        &self,
        component: Digest,
        signatures: &'a [Signature],
    ) -> Result<Vec<&'a Signature>, VersionError> {
        self.0.iter().map(|signers| signed_by(signers, component, signatures)).collect()
    }

    pub fn check_saved(&self, version: &SavedVersion) -> Result<(), VersionError> {
        self.check(version.component, &version.signatures).map(drop).map_err(|error| {
            let message = format!(
                "version {} may not run, as {}; push it with a signer's signature, push a version \
                 that has one, or have an administrator change the signers",
                version.digest.short(),
                error.message
            );
            VersionError { message, next_step: None, ..error }
        })
    }

    /// Checks `signatures`, and returns those to save. Any from `earlier`, and any that no list
    /// asks for yet, are kept while there is room: a change of signers then stops nothing.
    pub fn admit(
        &self,
        component: Digest,
        signatures: &[Signature],
        earlier: &[Signature],
    ) -> Result<Vec<Signature>, VersionError> {
        let needed = self.check(component, signatures)?;
        let others = signatures.iter().chain(earlier).filter(|it| is_about(it, component));
        let mut kept = Vec::new();
        for signature in needed.iter().copied().chain(others) {
            if !kept.contains(signature) {
                kept.push(signature.clone());
                kept.truncate(kept.len() - usize::from(!Signature::fit(&kept)));
            }
        }
        if needed.iter().all(|signature| kept.contains(signature)) {
            return Ok(kept);
        }
        let message = format!(
            "the signature and the manifests that it covers are over the limit of {} KiB; sign \
             the component with `cosign sign-blob`, and push it with `--signature`",
            Signature::MAX_BYTES >> 10
        );
        Err(VersionError::rejected(SIGNATURE_UNTRUSTED, message))
    }
}

/// False if the signature plainly is of something else. True says nothing about who made it.
pub fn is_about(signature: &Signature, component: Digest) -> bool {
    Claim::of(signature, component).is_ok()
}

fn signed_by<'a>(
    signers: &Signers,
    component: Digest,
    signatures: &'a [Signature],
) -> Result<&'a Signature, VersionError> {
    let mut faults = BTreeSet::new();
    for signature in signatures {
        match Claim::of(signature, component).and_then(|claim| signers.verify(&claim)) {
            Ok(()) => return Ok(signature),
            Err(fault) => faults.insert(fault),
        };
    }
    let (component, origin) = (component.short(), &signers.origin);
    if signers.is_empty() {
        let message = format!("the list of signers in {origin} is empty, so no signature will do");
        return Err(VersionError::rejected(SIGNATURE_UNTRUSTED, message)
            .then("have an administrator list a signer, or remove `signers` to need none"));
    }
    let (reason, found) = match Vec::from_iter(faults.into_iter().take(FAULTS)) {
        faults if faults.is_empty() => (SIGNATURE_MISSING, "none".to_owned()),
        faults => (SIGNATURE_UNTRUSTED, format!("one that {}", faults.join(", and one that "))),
    };
    let message = format!(
        "the component {component} needs the signature of a signer in {origin}, but has {found}"
    );
    Err(VersionError::rejected(reason, message).then(HOW_TO_SIGN))
}
