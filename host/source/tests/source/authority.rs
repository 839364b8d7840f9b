//! A Sigstore of the tests' own: a certificate authority, its log, and a log of signatures.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, ExtendedKeyUsagePurpose,
    IsCa, KeyUsagePurpose, PublicKeyData, SanType, SigningKey,
};
use serde_json::{Value, json};
use sigstore_verify::crypto::KeyPair;
use sigstore_verify::types::DerCertificate;
use windlass_model::Digest;

const ISSUER_EXTENSION: [u64; 9] = [1, 3, 6, 1, 4, 1, 57264, 1, 1];
const SCT_EXTENSION: [u64; 10] = [1, 3, 6, 1, 4, 1, 11129, 2, 4, 2];

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub struct Log(KeyPair);

impl Log {
    pub fn new() -> Self {
        Self(KeyPair::generate_ecdsa_p256().unwrap())
    }

    fn id(&self) -> Digest {
        Digest::of(self.0.public_key_der().unwrap().as_bytes())
    }

    fn sign(&self, data: impl AsRef<[u8]>) -> Vec<u8> {
        self.0.sign(data.as_ref()).unwrap().as_bytes().to_vec()
    }

    fn described(&self) -> Value {
        let key = self.0.public_key_der().unwrap();
        json!({
            "baseUrl": "https://log.example.com",
            "hashAlgorithm": "SHA2_256",
            "publicKey": {"rawBytes": key, "keyDetails": "PKIX_ECDSA_P256_SHA_256"},
            "logId": {"keyId": base64(self.id().0)},
        })
    }
}

pub struct Authority {
    pub ca: CertifiedIssuer<'static, rcgen::KeyPair>,
    pub certificate_log: Log,
    pub signature_log: Log,
    /// When the log says that it saw a signature. Certificates last through 2020.
    pub logged_at: u64,
}

impl Authority {
    pub fn new() -> Self {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(ca, rcgen::KeyPair::generate().unwrap()).unwrap();
        Self {
            ca,
            certificate_log: Log::new(),
            signature_log: Log::new(),
            logged_at: 1_600_000_000,
        }
    }

    pub fn trusted_root(&self) -> Value {
        let chain = json!({"certificates": [{"rawBytes": base64(self.ca.der())}]});
        json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": [{"uri": "https://ca.example.com", "certChain": chain}],
            "tlogs": [self.signature_log.described()],
            "ctlogs": [self.certificate_log.described()],
        })
    }

    fn certify(&self, key: &rcgen::KeyPair, subject: &str, issuer: &str) -> DerCertificate {
        let mut leaf = CertificateParams::default();
        (leaf.not_before, leaf.not_after) =
            (rcgen::date_time_ymd(2020, 1, 1), rcgen::date_time_ymd(2021, 1, 1));
        leaf.subject_alt_names = vec![SanType::URI(subject.try_into().unwrap())];
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::CodeSigning];
        leaf.custom_extensions =
            vec![CustomExtension::from_oid_content(&ISSUER_EXTENSION, issuer.into())];
        let draft = leaf.signed_by(key, &self.ca).unwrap();
        let timestamps = self.certificate_timestamps(draft.der());
        leaf.custom_extensions.push(CustomExtension::from_oid_content(&SCT_EXTENSION, timestamps));
        DerCertificate::new(leaf.signed_by(key, &self.ca).unwrap().der().to_vec())
    }

    /// RFC 6962, sections 3.2 and 3.3.
    fn certificate_timestamps(&self, draft: &[u8]) -> Vec<u8> {
        let sized = |bytes: &[u8]| [&(bytes.len() as u16).to_be_bytes(), bytes].concat();
        // The certificate and its first part are each a sequence with a length of two bytes.
        let to_be_signed = &draft[4..8 + usize::from(u16::from_be_bytes([draft[6], draft[7]]))];
        let time = (SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64)
            .to_be_bytes();
        let ca = Digest::of(self.ca.key().subject_public_key_info()).0;
        let entry = [&[0, 0][..], &time, &[0, 1], &ca, &[0], &sized(to_be_signed), &[0, 0]];
        let log = &self.certificate_log;
        let stamp =
            [&[0][..], &log.id().0, &time, &[0, 0, 4, 3], &sized(&log.sign(entry.concat()))];
        let list = sized(&sized(&stamp.concat()));
        [&[4, u8::try_from(list.len()).unwrap()][..], &list].concat()
    }

    /// One signature, as a Sigstore bundle and as cosign's older one.
    pub fn sign(&self, blob: &str, subject: &str, issuer: &str) -> [Value; 2] {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let certificate = self.certify(&key, subject, issuer);
        let signature = base64(key.sign(blob.as_bytes()).unwrap());
        let (pem, log) = (base64(certificate.to_pem()), &self.signature_log);
        let spec = json!({
            "data": {"hash": {"algorithm": "sha256", "value": Digest::of(blob).hex()}},
            "signature": {"content": signature, "publicKey": {"content": pem}},
        });
        let body = json!({"apiVersion": "0.0.1", "kind": "hashedrekord", "spec": spec}).to_string();
        let mut entry = json!({"body": base64(&body), "integratedTime": self.logged_at, "logID": log.id().hex(), "logIndex": 0});
        entry.sort_all_objects();
        let promise = base64(log.sign(entry.to_string()));

        let root = base64(Digest::of([&[0], body.as_bytes()].concat()).0);
        let note = format!("log.example.com - 1\n1\n{root}\n");
        let seal = base64([&log.id().0[..4], &log.sign(&note)].concat());
        let checkpoint = json!({"envelope": format!("{note}\n\u{2014} log.example.com {seal}\n")});
        let logged = json!({
            "logIndex": "0",
            "logId": {"keyId": base64(log.id().0)},
            "kindVersion": {"kind": "hashedrekord", "version": "0.0.1"},
            "integratedTime": self.logged_at.to_string(),
            "inclusionPromise": {"signedEntryTimestamp": promise},
            "inclusionProof": {"logIndex": "0", "treeSize": "1", "rootHash": root, "checkpoint": checkpoint},
            "canonicalizedBody": entry["body"],
        });
        let digest = json!({"algorithm": "SHA2_256", "digest": base64(Digest::of(blob).0)});
        let bundle = json!({
            "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
            "verificationMaterial": {"certificate": {"rawBytes": certificate}, "tlogEntries": [logged]},
            "messageSignature": {"messageDigest": digest, "signature": signature},
        });
        let rekor = json!({"SignedEntryTimestamp": promise, "Payload": entry});
        [bundle, json!({"base64Signature": signature, "cert": pem, "rekorBundle": rekor})]
    }
}
