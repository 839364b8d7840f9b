//! Clusters hold what earlier hosts wrote. The samples are frozen: add new ones, and edit none.

use windlass_input as input;
use windlass_model::status::{Phase, PluginStatus};
use windlass_model::{Digest, Key, Resource, Source};
use windlass_source::config_of;

use crate::rig::*;

pub async fn cluster_with(sample: &[u8]) -> Rig {
    let rig = Rig::new().await;
    for document in input::objects("sample.yaml", sample).unwrap() {
        rig.apply(Resource::config_maps(), document.into_value()).await;
    }
    rig
}

#[tokio::test]
async fn a_plugin_config_map_of_the_first_release_opens_with_every_key() {
    let rig = cluster_with(include_bytes!("samples/plugin-1.yaml")).await;
    let stored =
        rig.store.read(&rig.get(&Resource::config_maps(), PLUGIN).await.unwrap()).await.unwrap();
    assert_eq!(&*stored.component, b"code");
    let written = input::document("plugin.yaml", stored.config_text.as_bytes()).unwrap();
    assert_eq!(&serde_json::json!(stored.config), written.value());

    let (config, _) =
        config_of(&rig.get(&Resource::config_maps(), "pulled").await.unwrap()).unwrap();
    let expected = Source {
        sha256: Some(Digest::of("code")),
        chunks: Vec::new(),
        oci: Some("registry.example.com/team/sample:1".into()),
        pull_secret: Some("pull".into()),
    };
    assert_eq!(config.source, Some(expected));
}

#[tokio::test]
async fn chunks_of_format_1_open() {
    let rig = cluster_with(include_bytes!("samples/chunked-1.yaml")).await;
    let stored =
        rig.store.read(&rig.get(&Resource::config_maps(), PLUGIN).await.unwrap()).await.unwrap();
    assert_eq!(&*stored.component, b"chunked component");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_resumes_from_saved_versions_of_format_1() {
    let rig = cluster_with(include_bytes!("samples/saved-1.yaml")).await;
    assert_eq!(rig.saved_components().await, [Digest::of("second"), Digest::of("first")]);
    let saved = rig.store.saved(PLUGIN).await.unwrap().unwrap();
    assert_eq!(saved.active.config().unwrap().version(saved.active.component), saved.active.digest);
    assert_eq!(saved.probation.unwrap().excused, [Key::new("shop", "web").into()]);

    // The sample's ConfigMap holds a version that was rolled back, which it must still recognise.
    let _host = rig.host();
    let status = rig.phase(Phase::RolledBack).await;
    assert_eq!((active_version(&status), status.is_ready()), ("second", true));
}

#[tokio::test]
async fn a_record_with_no_component_and_with_empty_namespaces_opens() {
    let rig = cluster_with(include_bytes!("samples/saved-1-rebuilt.yaml")).await;
    let saved = rig.store.saved(PLUGIN).await.unwrap().unwrap();
    assert_eq!(saved.active.component, Digest::of("second"));
    assert_eq!((saved.active.chunks.len(), saved.empty_namespaces), (0, ["bank".into()].into()));
}

#[test]
fn a_status_of_v1alpha1_reads_and_writes_back_unchanged() {
    let object = input::document("sample.yaml", include_bytes!("samples/status-v1alpha1.yaml"))
        .unwrap()
        .into_value();
    let status = PluginStatus::from_object(&object).unwrap();
    assert_eq!(
        (status.phase, status.is_ready(), status.is_up_to_date()),
        (Phase::Held, true, false)
    );
    assert_eq!(status.to_object(HOST, PLUGIN), object);
}

#[test]
fn a_versions_digest_is_fixed_and_depends_on_nothing_but_component_settings_and_namespaces() {
    let digest = |text: &str| {
        input::config::parse("plugin.yaml", text.as_bytes()).unwrap().version(Digest::of("code"))
    };
    let frozen = digest("settings: {b: 1, a: [x]}\nnamespaces: [two, one]");
    assert_eq!(frozen.hex(), "7d859a0b10ab13f67c5aeb4b5cb7c53a0bb7d4770c92b3fc21da6d8991db6053");
    assert_eq!(
        frozen,
        digest(
            "namespaces: [one, two]\nsettings: {a: [x], b: 1}\npaused: true\nrollout: {maxDeleted: 9}"
        )
    );
    assert_ne!(frozen, digest("settings: {b: 2, a: [x]}\nnamespaces: [two, one]"));
    assert_ne!(frozen, digest("settings: {b: 1, a: [x]}"));
}
