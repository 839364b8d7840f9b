//! Who counts as a signer, and what is refused as a list of them.

use serde_json::{Value, json};
use sigstore_verify::crypto::KeyPair;
use sigstore_verify::types::pae;
use windlass_model::{Digest, Signature};
use windlass_source::Granted;
use windlass_source::signing::{Signers, Trust, parse_signatures};

use crate::authority::{Authority, Log, base64};

const ISSUER: &str = "https://issuer.example.com";
const SUBJECT: &str = "https://git.example.com/team/plugin/release.yaml@refs/tags/v1";

fn trusting(signer: Value) -> Trust {
    let grants = json!({"signers": [signer]}).to_string();
    Granted::parse("grants.yaml", grants.as_bytes()).unwrap().signers
}

fn identity(subject: &str, trusted_root: Value) -> Trust {
    trusting(json!({"issuer": ISSUER, "subject": subject, "trustedRoot": trusted_root}))
}

fn key() -> (KeyPair, String) {
    let key = KeyPair::generate_ecdsa_p256().unwrap();
    let pem = key.public_key_der().unwrap().to_pem();
    (key, pem)
}

fn check(trust: &Trust, bundle: &Value) -> Result<(), String> {
    let signatures = parse_signatures("bundle.json", bundle.to_string().as_bytes()).unwrap();
    trust.check(Digest::of("code"), &signatures).map(drop).map_err(|error| error.message)
}

#[track_caller]
fn refuses(trust: &Trust, bundles: impl IntoIterator<Item = Value>, cause: &str) {
    for bundle in bundles {
        let message = check(trust, &bundle).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn an_identity_is_accepted_in_both_kinds_of_bundle_long_after_its_certificate_has_expired() {
    let authority = Authority::new();
    let root = authority.trusted_root();
    let any_tag = SUBJECT.replace("v1", "*");
    for trust in [identity(SUBJECT, root.clone()), identity(&any_tag, root.to_string().into())] {
        for bundle in authority.sign("code", SUBJECT, ISSUER) {
            assert_eq!(check(&trust, &bundle), Ok(()));
        }
    }
}

#[test]
fn another_subject_issuer_or_file_is_refused() {
    let authority = Authority::new();
    let trust = identity(SUBJECT, authority.trusted_root());
    refuses(
        &trust,
        authority.sign("code", &format!("{SUBJECT}0"), ISSUER),
        "v10 at https://issuer",
    );
    refuses(&trust, authority.sign("code", SUBJECT, "https://other.example.com"), "not listed");
    let [bundle, legacy] = authority.sign("other", SUBJECT, ISSUER);
    refuses(&trust, [bundle], "of another file");
    refuses(&trust, [legacy], "does not verify");
}

#[test]
fn the_authority_both_logs_and_the_time_of_signing_must_all_hold() {
    let spoilers: [fn(&mut Authority); 4] = [
        |it| it.ca = Authority::new().ca,
        |it| it.certificate_log = Log::new(),
        |it| it.signature_log = Log::new(),
        |it| it.logged_at += 365 * 86_400,
    ];
    for spoil in spoilers {
        let mut authority = Authority::new();
        let trust = identity(SUBJECT, authority.trusted_root());
        assert_eq!(check(&trust, &authority.sign("code", SUBJECT, ISSUER)[0]), Ok(()));
        spoil(&mut authority);
        refuses(&trust, authority.sign("code", SUBJECT, ISSUER), "does not verify");
    }

    let authority = Authority::new();
    let [mut bundle, mut legacy] = authority.sign("code", SUBJECT, ISSUER);
    (bundle["verificationMaterial"]["tlogEntries"], legacy["rekorBundle"]) =
        (json!([]), json!(null));
    refuses(&identity(SUBJECT, authority.trusted_root()), [bundle, legacy], "does not verify");
}

#[test]
fn a_signers_attestation_is_no_signature() {
    let (key, pem) = key();
    let (trust, kind) = (trusting(json!({"publicKey": pem})), "application/vnd.in-toto+json");
    let stating = |predicate: &str| {
        let subject = json!([{"digest": {"sha256": Digest::of("code").hex()}}]);
        let statement = json!({"_type": "https://in-toto.io/Statement/v1", "subject": subject, "predicateType": predicate}).to_string();
        let signature = key.sign(&pae(kind, statement.as_bytes())).unwrap();
        json!({
            "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
            "verificationMaterial": {"publicKey": {}},
            "dsseEnvelope": {"payloadType": kind, "payload": base64(statement), "signatures": [{"sig": signature}]},
        })
    };
    assert_eq!(check(&trust, &stating("https://sigstore.dev/cosign/sign/v1")), Ok(()));
    refuses(
        &trust,
        [stating("https://cosign.sigstore.dev/attestation/vuln/v1")],
        "only an attestation",
    );
}

#[test]
fn the_signature_that_counts_is_saved_however_many_others_there_are() {
    let by =
        |key: &KeyPair| Signature::of_blob(json!({"base64Signature": key.sign(b"code").unwrap()}));
    let (signer, pem) = key();
    let mut found = Vec::from_iter((0..20).map(|_| by(&key().0)));
    found.push(by(&signer));
    let kept = trusting(json!({"publicKey": pem})).admit(Digest::of("code"), &found, &[]).unwrap();
    assert_eq!((kept.len(), kept.first()), (Signature::MAX_COUNT, found.last()));
}

#[test]
fn only_grants_without_the_key_signers_need_no_signature() {
    let needs = |text: &str| {
        Granted::parse("grants.yaml", text.as_bytes()).unwrap().signers.needs_signature()
    };
    assert_eq!(
        ["", "{}", "signers: []", "signers:\n# - publicKey: x"].map(needs),
        [false, false, true, true]
    );
}

#[test]
fn a_bad_list_of_signers_is_refused_with_its_line_and_the_fix() {
    let pem = key().1;
    let mut root = Authority::new().trusted_root();
    let keyless = |subject: &str, root: &Value| json!({"issuer": ISSUER, "subject": subject, "trustedRoot": root});
    let anyone = keyless("*", &root);
    root["tlogs"] = json!([]);
    for (signer, says) in [
        (json!({"publickey": pem}), "did you mean `publicKey`"),
        (json!({"publicKey": "cosign.pub"}), "give all of cosign.pub"),
        (json!({"publicKey": pem.repeat(2)}), "more than one key"),
        (
            json!({"publicKey": pem.replace("PUBLIC", "ENCRYPTED SIGSTORE PRIVATE")}),
            "must stay secret",
        ),
        (json!({"publicKey": pem, "subject": SUBJECT}), "`publicKey` alone"),
        (json!({"issuer": ISSUER, "subject": SUBJECT}), "and `trustedRoot`"),
        (anyone, "give an email address or a URI"),
        (keyless(SUBJECT, &json!("trusted_root.json")), "give the content"),
        (keyless(SUBJECT, &root), "no `tlogs`"),
    ] {
        let text = format!("signers:\n- {}\n- {signer}", json!({"publicKey": pem}));
        let message = Signers::parse("signers.yaml", text.as_bytes()).err().unwrap().to_string();
        assert!(
            message.starts_with("signers.yaml:3: signers[1]") && message.contains(says),
            "{message}"
        );
    }
    for nobody in ["", "signers: []"] {
        assert!(Signers::parse("signers.yaml", nobody.as_bytes()).is_err());
    }
}

#[test]
fn what_is_no_bundle_is_refused_by_name() {
    let many = r#"{"base64Signature": "AAAA"}"#.repeat(Signature::MAX_COUNT + 1);
    for text in ["", "MEUCIQDk74+jlf8e", &key().1, r#"{"base64Signature": "?"}"#, &many] {
        let message = parse_signatures("a.json", text.as_bytes()).unwrap_err().to_string();
        assert!(message.starts_with("a.json") && message.contains("--bundle FILE"), "{message}");
    }
}
