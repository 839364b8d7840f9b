//! What real cosign made of the component `code`, as a frozen sample holds it.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};
use windlass_model::status::{Phase, READY};
use windlass_model::{Digest, Resource, Signature, Source};
use windlass_source::grants_config_map;

use crate::formats::cluster_with;
use crate::registries::{reply, serve};
use crate::rig::*;

async fn signed() -> (Rig, Vec<Signature>) {
    let rig = cluster_with(include_bytes!("samples/saved-1-signed.yaml")).await;
    let signatures = rig.store.saved(PLUGIN).await.unwrap().unwrap().active.signatures;
    (rig, signatures)
}

#[tokio::test]
async fn each_saved_signature_of_format_1_covers_its_component_and_no_other() {
    let (rig, signatures) = signed().await;
    let trust = rig.store.grants(PLUGIN).await.unwrap().signers;
    assert_eq!(signatures.len(), 4);
    for signature in signatures.chunks(1) {
        assert_eq!(trust.check(Digest::of("code"), signature).unwrap().len(), 1);
        assert_eq!(
            trust.check(Digest::of("evil"), signature).unwrap_err().reason,
            "SignatureUntrusted"
        );
    }
}

#[tokio::test]
async fn a_registrys_signature_cannot_be_carried_over_to_another_component() {
    let (rig, signatures) = signed().await;
    let trust = rig.store.grants(PLUGIN).await.unwrap().signers;
    let (code, evil) = (Digest::of("code"), Digest::of("evil"));
    for genuine in &signatures[2..] {
        let signed = &genuine.manifests[0];
        let forged = signed.replace(&code.hex(), &evil.hex());
        let retarget =
            |text: &String| text.replace(&Digest::of(signed).hex(), &Digest::of(&forged).hex());
        for (manifests, payload) in [
            (vec![forged.clone()], genuine.payload.clone()),
            (vec![forged.clone()], genuine.payload.as_ref().map(retarget)),
            (vec![signed.clone(), forged.clone()], genuine.payload.clone()),
            (Vec::new(), genuine.payload.clone()),
        ] {
            let signature = Signature { manifests, payload, ..genuine.clone() };
            assert!(trust.check(evil, std::slice::from_ref(&signature)).is_err(), "{signature:#?}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_a_standby_nor_a_leader_compiles_a_saved_version_that_the_grants_forbid() {
    let (rig, _) = signed().await;
    let grants = rig.get(&Resource::config_maps(), "sample.grants").await.unwrap()["data"].take();
    for (text, phase, reason) in [
        ("signers: []", Phase::Rejected, "SignatureUntrusted"),
        ("signer: []", Phase::Blocked, "GrantsUnreadable"),
    ] {
        rig.apply(Resource::config_maps(), grants_config_map(HOST, PLUGIN, text)).await;
        let loader = rig.loader();
        tokio::select! {
            _ = loader.standby() => {}
            () = until("the standby to be ready", async || loader.is_ready()) => {}
        }
        let _host = rig.lead(loader);
        let status = rig.phase(phase).await;
        assert_eq!(status.condition(READY).unwrap().reason, reason);
        assert_eq!(rig.compiler.compiles.load(SeqCst), 0);
    }

    let _host = rig.host();
    let text = grants["grants.yaml"].as_str().unwrap();
    rig.apply(Resource::config_maps(), grants_config_map(HOST, PLUGIN, text)).await;
    let status = rig.phase(Phase::Active).await;
    assert_eq!((active_version(&status), status.is_ready()), ("code", true));
    assert_eq!(rig.store.saved(PLUGIN).await.unwrap().unwrap().previous, None);
}

/// The registry of the end-to-end tests has no such API.
#[tokio::test]
async fn a_bundle_is_found_through_the_referrers_api_among_other_referrers() {
    let (rig, mut signatures) = signed().await;
    let expected = signatures.pop().unwrap();
    let (artifact, bundle) = (expected.manifests[0].clone(), expected.bundle.to_string());
    let kind = "application/vnd.dev.sigstore.bundle.v0.3+json";
    let referrer =
        json!({"layers": [{"mediaType": kind, "digest": Digest::of(&bundle)}]}).to_string();
    let sbom = json!({"artifactType": "application/spdx+json", "digest": Digest::of("sbom")});
    let mut referrers = vec![json!({"artifactType": kind, "digest": Digest::of(&referrer)})];
    referrers.extend(vec![sbom; 100]);
    let content = [
        (
            format!("referrers/{}", Digest::of(&artifact)),
            json!({"manifests": Value::from(referrers)}).to_string(),
        ),
        (format!("manifests/{}", Digest::of(&referrer)), referrer),
        (format!("blobs/{}", Digest::of(&bundle)), bundle),
        ("manifests/1".to_owned(), artifact),
    ];
    let registry = serve(move |request| {
        let found = content.iter().find(|(path, _)| request.path == format!("/v2/p/{path}"));
        found.map_or_else(|| reply("404 Not Found", ""), |(_, body)| reply("200 OK", body))
    });
    let source = Source { oci: Some(format!("{registry}/p:1")), ..Source::default() };
    assert_eq!(rig.store.signatures_in_registry(&source).await.unwrap(), [expected]);
}
