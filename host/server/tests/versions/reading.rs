//! What people put in a plugin ConfigMap, and what `pack` does.

use std::io::Write;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use windlass_model::{Digest, PluginConfig, Resource};
use windlass_source::{MAX_COMPONENT_BYTES, Payload, Registries, gunzip, package};

use crate::rig::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn config_map(data: Value, binary: &[(&str, &[u8])]) -> Value {
    let binary: serde_json::Map<_, _> = binary
        .iter()
        .map(|(key, bytes)| (key.to_string(), BASE64_STANDARD.encode(bytes).into()))
        .collect();
    json!({"metadata": {"name": PLUGIN}, "data": data, "binaryData": binary})
}

#[tokio::test]
async fn a_component_and_its_config_are_read_wherever_kubectl_files_them() {
    let store = Rig::new().await.store;
    let utf16: Vec<u8> =
        "\u{feff}paused: true\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let zipped = gzip(b"code");
    for config_map in [
        config_map(
            json!({"plugin.wasm": "code", "plugin.yaml": "paused: true", "README.md": "notes"}),
            &[],
        ),
        config_map(json!({"plugin.yaml": "paused: true"}), &[("plugin.wasm", &zipped)]),
        config_map(json!({}), &[("plugin.wasm.gz", &zipped), ("plugin.yaml", &utf16)]),
    ] {
        let stored = store.read(&config_map).await.unwrap();
        assert_eq!((&*stored.component, stored.config.paused), (&b"code"[..], true));
        assert_eq!(
            windlass_input::config::parse("saved", stored.config_text.as_bytes()).unwrap(),
            stored.config
        );
    }
}

#[tokio::test]
async fn a_config_map_that_could_be_misread_is_refused_with_the_fix() {
    let store = Rig::new().await.store;
    let with_config =
        |text: &str| config_map(json!({"plugin.wasm": "code", "plugin.yaml": text}), &[]);
    let zipped = gzip(b"code");
    let cases = [
        (config_map(json!({}), &[]), "holds no component"),
        (config_map(json!({}), &[("fanout.wasm", b"code")]), "--from-file=plugin.wasm=fanout.wasm"),
        (
            config_map(json!({"plugin.wasm": "code", "plugin.yml": "namespaces: [a]"}), &[]),
            "reads only plugin.yaml",
        ),
        (
            config_map(json!({"plugin.wasm": "code"}), &[("plugin.wasm.gz", &zipped)]),
            "both plugin.wasm and plugin.wasm.gz",
        ),
        (
            config_map(json!({}), &[("plugin.wasm.gz", &zipped[..zipped.len() - 3])]),
            "plugin.wasm.gz: the gzip data is corrupt",
        ),
        (
            with_config(&format!("source: {{chunks: [a], sha256: '{}'}}", Digest::of("code"))),
            "both plugin.wasm and a `source`",
        ),
        (with_config("source: {chunks: [a]}"), "`chunks` needs `sha256`"),
        (with_config("source: {oci: 'r.example/a:1'}"), "a tag can move"),
        (with_config("paused: false\nnamespace: [a]"), "plugin.yaml:2:"),
        (with_config("namespaces: []"), "leave the key out to mean all"),
        (with_config("namespaces:\n- a\n- team-*"), "plugin.yaml:3:"),
        (with_config("limits: {timeMillis: 0}"), "at least 1"),
        (with_config("rollout: {approve: 3fa9c1}"), "give all 64 hex digits"),
        (with_config(&"#".repeat(PluginConfig::MAX_BYTES + 1)), "over the limit of 256 KiB"),
        (json!({"metadata": {"name": "x".repeat(64)}}), "at most 63"),
    ];
    for (config_map, expected) in cases {
        let error = store.read(&config_map).await.err().expect(expected).to_string();
        assert!(error.contains(expected), "expected {expected:?} in {error:?}");
    }
}

#[test]
fn gzip_unpacks_up_to_the_limit_and_no_further() {
    let full = gzip(&vec![0; 1 << 20]).repeat(MAX_COMPONENT_BYTES >> 20);
    assert_eq!(gunzip(&full).unwrap().len(), MAX_COMPONENT_BYTES);
    let error = gunzip(&[full, gzip(b"x")].concat()).unwrap_err().to_string();
    assert!(error.contains("more than 128 MiB"), "{error}");
}

#[tokio::test]
async fn what_is_packed_reads_back_on_both_sides_of_the_size_at_which_it_is_split() {
    let rig = Rig::new().await;
    let config = "# Kept.\nsettings: {big: 9007199254740993, answer: 'no'}\n";
    for (size, chunks) in [(1_000_000, 0), (1_030_000, 2)] {
        let component = bulky("code", size);
        let packed = package(HOST, PLUGIN, Payload::Bytes(&component), Some(config)).unwrap();
        assert_eq!(packed.chunks.len(), chunks);
        for chunk in packed.chunks {
            rig.apply(Resource::config_maps(), chunk).await;
        }
        let stored = rig.store.read(&packed.config_map).await.unwrap();
        assert!(*stored.component == *component);
        assert_eq!(
            json!(stored.config.settings),
            json!({"big": 9007199254740993_u64, "answer": "no"})
        );
        assert_eq!(stored.config_text == config, chunks == 0);

        let small =
            package(HOST, PLUGIN, Payload::Bytes(b"small"), Some(&stored.config_text)).unwrap();
        assert_eq!(&*rig.store.read(&small.config_map).await.unwrap().component, b"small");
    }
}

#[test]
fn an_allowed_registry_matches_whole_names_only() {
    let registries = Registries {
        allowed: vec!["r.example/team/".into(), "s.example".into()],
        plain_http: Vec::new(),
    };
    for (reference, allowed) in [
        ("r.example/team/a:1", true),
        ("oci://s.example/any/thing:1", true),
        ("r.example/teammate/a:1", false),
        ("s.example.other.example/a:1", false),
        ("s.example:444/a:1", false),
        ("team/a:1", false),
    ] {
        assert_eq!(registries.check(reference).is_ok(), allowed, "{reference}");
    }
}
