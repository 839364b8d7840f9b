//! The forms in which cosign writes a signature, read as one Sigstore bundle.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};
use sigstore_verify::types::{Bundle, DerCertificate, MediaType};
use windlass_input as input;
use windlass_model::{Digest, Signature};

use crate::config_map::{SIGNATURE_KEY, entry};

/// Leaves room for indentation, and for UTF-16.
const MAX_FILE_BYTES: usize = 8 * Signature::MAX_BYTES;
const FIX: &str = "give the file that `cosign sign-blob --bundle FILE` writes";

/// The bundles in a file, one after the other.
pub fn parse_signatures(file: &str, bytes: &[u8]) -> Result<Vec<Signature>, input::Error> {
    let too_many = || {
        let (count, kib) = (Signature::MAX_COUNT, Signature::MAX_BYTES >> 10);
        let message = format!("it is over the limit of {count} signatures in {kib} KiB; {FIX}");
        input::Error::new(file, message)
    };
    if bytes.len() > MAX_FILE_BYTES {
        return Err(too_many());
    }
    let mut signatures = Vec::new();
    for document in input::documents(file, bytes)? {
        let refuse = |cause| document.root().error(format!("this is no bundle: {cause}; {FIX}"));
        read(document.value()).map_err(refuse)?;
        signatures.push(Signature::of_blob(document.into_value()));
    }
    if signatures.is_empty() {
        return Err(input::Error::new(file, format!("it is empty; {FIX}")));
    }
    if Signature::fit(&signatures) { Ok(signatures) } else { Err(too_many()) }
}

/// The signatures in a plugin ConfigMap.
pub fn signatures_of(config_map: &Value) -> Result<Vec<Signature>, String> {
    match entry(config_map, SIGNATURE_KEY).map_err(|error| error.to_string())? {
        Some(bytes) => parse_signatures(SIGNATURE_KEY, &bytes).map_err(|error| error.to_string()),
        None => Ok(Vec::new()),
    }
}

/// The text from which [`signatures_of`] reads those that need no registry's manifest.
pub(crate) fn signatures_text(signatures: &[Signature]) -> String {
    let of_blobs = signatures.iter().filter(|signature| signature.is_of_blob());
    of_blobs.map(|signature| format!("{}\n", signature.bundle)).collect()
}

/// In a registry, the parts of cosign's older bundle are annotations of a layer.
pub(crate) fn bundle_of_annotations(annotations: &Value) -> Option<Value> {
    let text = |key: &str| annotations[key].as_str();
    let mut bundle = json!({"base64Signature": text("dev.cosignproject.cosign/signature")?});
    if let Some(certificate) = text("dev.sigstore.cosign/certificate") {
        bundle["cert"] = BASE64_STANDARD.encode(certificate).into();
    }
    if let Some(entry) = text("dev.sigstore.cosign/bundle") {
        bundle["rekorBundle"] = serde_json::from_str(entry).ok()?;
    }
    Some(bundle)
}

pub(super) fn read(bundle: &Value) -> Result<Bundle, String> {
    let parsed = match (bundle.get("verificationMaterial"), bundle.get("base64Signature")) {
        (Some(_), _) => Bundle::deserialize(bundle),
        (None, Some(_)) => Bundle::deserialize(&from_legacy(bundle)),
        (None, None) => return Err("it has no `verificationMaterial` or `base64Signature`".into()),
    };
    parsed.map_err(|error| windlass_model::text::clip(&error.to_string(), 200))
}

/// The first version of the Sigstore bundle holds the same: the log's promise, and no proof.
fn from_legacy(legacy: &Value) -> Value {
    // With a key, `cert` is absent or holds that key.
    let pem = legacy["cert"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    let certificate = pem.and_then(|it| DerCertificate::from_pem(str::from_utf8(&it).ok()?).ok());
    let mut material = match certificate {
        Some(der) => json!({"x509CertificateChain": {"certificates": [{"rawBytes": der}]}}),
        None => json!({"publicKey": {}}),
    };
    if let Some(rekor) = legacy.get("rekorBundle").filter(|rekor| !rekor.is_null()) {
        let entry = &rekor["Payload"];
        let log = entry["logID"].as_str().and_then(|hex| hex.parse::<Digest>().ok());
        material["tlogEntries"] = json!([{
            "logIndex": entry["logIndex"].to_string(),
            "logId": {"keyId": log.map(|id| BASE64_STANDARD.encode(id.0))},
            "kindVersion": {"kind": "hashedrekord", "version": "0.0.1"},
            "integratedTime": entry["integratedTime"].to_string(),
            "inclusionPromise": {"signedEntryTimestamp": rekor["SignedEntryTimestamp"]},
            "canonicalizedBody": entry["body"],
        }]);
    }
    json!({
        "mediaType": MediaType::Bundle0_1,
        "verificationMaterial": material,
        "messageSignature": {"signature": legacy["base64Signature"]},
    })
}
