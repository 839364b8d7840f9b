//! Components that do not fit in one ConfigMap.

use rand::{Rng, SeedableRng};
use windlass_e2e::*;

use super::fixture::*;

#[test]
fn a_half_written_set_of_chunks_never_loads_and_the_saved_copy_outlasts_it() {
    let (fixture, mut host) = Fixture::running("chunks", painting("blue"));

    let mut noise = vec![0; 2_200_000];
    rand::rngs::StdRng::seed_from_u64(1).fill_bytes(&mut noise);
    let config = scratch_file("plugin.yaml", fixture.config(painting("red"), no_probation()));
    let packed = fixture
        .install
        .command()
        .arg("pack")
        .arg(puppet_with(&noise))
        .arg("--config")
        .arg(config)
        .run()
        .success();
    let documents = windlass_input::objects("packed.yaml", packed.stdout.as_bytes()).unwrap();
    let objects = documents
        .iter()
        .map(|document| document.value())
        .filter(|object| object["kind"] == "ConfigMap");
    let (chunks, plugin): (Vec<_>, Vec<_>) =
        objects.partition(|object| object["immutable"] == true);
    assert_eq!(chunks.len(), 3);
    let (config_maps, last) = (fixture.install.config_maps(), text(&chunks[2]["metadata"]["name"]));

    // A GitOps tool may write them in any order.
    chunks[..2].iter().for_each(|chunk| drop(config_maps.apply(chunk)));
    let blocked = fixture.patch(json!({"data": plugin[0]["data"], "binaryData": null}), "Blocked");
    assert!(text(&blocked["message"]).contains(last), "{blocked:#}");

    let mut impostor = chunks[2].clone();
    impostor["binaryData"] = chunks[0]["binaryData"].clone();
    config_maps.apply(&impostor);
    fixture.status_when("the mismatch", |status| {
        text(&status["message"]).contains("do not make the component")
    });
    fixture.add_puppet("a", json!({"text": "t"}));
    fixture.wait_colour("a", "blue");

    config_maps.delete(last);
    config_maps.apply(chunks[2]);
    fixture.phase("Active");
    fixture.wait_colour("a", "red");

    chunks.iter().for_each(|chunk| config_maps.delete(text(&chunk["metadata"]["name"])));
    host.restart();
    fixture.add_puppet("b", json!({"text": "t"}));
    fixture.wait_colour("b", "red");
}

#[test]
fn a_large_component_waits_and_says_so_while_others_fill_the_room_for_them() {
    let fixture = Fixture::new("large");
    let _host = fixture.install.host().start();
    let large = puppet_with(&vec![0; 100 << 20]);
    let absent = json!({"apiVersion": "absent.example/v1", "kind": "Absent", "plural": "absents"});
    for (name, settings, reason) in [
        ("blocked", json!({"manifest": {"primary": absent}}), "KindMissing"),
        (PLUGIN, painting("red"), "WaitingForMemory"),
    ] {
        let config = fixture.config(settings, no_probation());
        fixture.install.push_command(&large, name, &config).arg("--no-wait").run().success();
        fixture
            .install
            .statuses()
            .wait(name, reason, |status| status["status"]["reason"] == reason);
    }
    fixture.install.config_maps().delete("blocked");
    fixture.phase("Active");
}
