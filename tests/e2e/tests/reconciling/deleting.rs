//! Each way of deleting a primary does what the user asked.

use crate::fixture::*;
use windlass_e2e::*;

/// Its clean-up goes after its children in every way that a plugin can.
const THOROUGH_CLEAN_UP: &str = r#"
manifest:
  finalizer: test.windlass.dev/hold
  uses: [{apiVersion: v1, kind: ConfigMap, plural: configmaps, access: [own, create, delete]}]
script:
- if: "${terminating}"
  then:
  - prune: true
  - find: {kind: ConfigMap, namespace: "${namespace}", labels: {for: "${name}"}}
  - {each: "${it}", do: [{delete: "${item}"}]}
  - {if: "${it}", else: [{finalizer: false}]}
  else:
  - finalizer: true
  - {repeat: 4, do: [{apply: {kind: ConfigMap, metadata: {name: "${name}-${index}", labels: {for: "${name}"}}}}]}
  - create:
      kind: ConfigMap
      metadata:
        name: "${name}-created"
        labels: {for: "${name}"}
        ownerReferences: [{apiVersion: test.windlass.dev/v1, kind: Puppet, name: "${name}", uid: "${uid}"}]
"#;

/// It takes no notice of a deletion.
const ALWAYS_APPLIES: &str = r#"
manifest: {finalizer: test.windlass.dev/hold}
script:
- apply: {kind: ConfigMap, metadata: {name: "${name}"}}
- {if: "${spec.release}", then: [{finalizer: false}], else: [{finalizer: true}]}
"#;

fn has_owner(object: &Value) -> bool {
    !object["metadata"]["ownerReferences"].is_null()
}

#[test]
fn orphaning_keeps_every_child_and_an_ordinary_delete_none() {
    let fixture = Fixture::new("orphan");
    fixture.wait_for_the_collector();
    let _host = fixture.install.host().start();
    fixture.push(THOROUGH_CLEAN_UP);
    for index in 0..20 {
        fixture.puppet(&format!("p{index}"), "");
    }
    wait_until("every child", || fixture.maps().list().len() == 100);
    let mark = cluster().audit();
    fixture.kubectl(&["delete", "puppets", "--all", "--cascade=orphan", "--wait=false"]);
    wait_until("the primaries to go", || fixture.puppets().list().is_empty());
    let orphans = fixture.maps().list();
    assert_eq!((orphans.len(), orphans.iter().any(has_owner)), (100, false));
    assert!(fixture.writes(&mark).iter().all(|write| write.starts_with("patch puppets/")));

    fixture.puppet("p0", "");
    assert_eq!(fixture.listed("p0")["reason"], "NameConflict");
    fixture.puppet("ordinary", "");
    fixture.maps().wait_exists("ordinary-created");
    fixture.puppets().delete("ordinary");
    fixture.puppets().wait_gone("ordinary");
    assert_eq!(fixture.maps().list(), orphans);
}

#[test]
fn orphaning_keeps_a_dependent_that_has_none_of_the_hosts_marks() {
    let fixture = Fixture::new("orphan-unmarked");
    fixture.wait_for_the_collector();
    let uid = &fixture.puppet("a", "")["metadata"]["uid"];
    let owner = json!({"apiVersion": API, "kind": "Puppet", "name": "a", "uid": uid});
    let metadata = json!({"name": "a-created", "labels": {"for": "a"}, "ownerReferences": [owner]});
    fixture.maps().create(json!({"metadata": metadata}));
    let _host = fixture.install.host().start();
    fixture.push(THOROUGH_CLEAN_UP);
    fixture.maps().wait_exists("a-3");
    fixture.kubectl(&["delete", "puppet/a", "--cascade=orphan"]);
    assert_eq!(fixture.maps().names(), ["a-0", "a-1", "a-2", "a-3", "a-created"]);
}

#[test]
fn foreground_deletion_ends_though_the_plugin_goes_on_applying() {
    let fixture = Fixture::new("foreground");
    fixture.wait_for_the_collector();
    let _host = fixture.install.host().start();
    fixture.push(ALWAYS_APPLIES);
    fixture.puppet("a", "");
    fixture.maps().wait_exists("a");
    let mark = cluster().audit();
    fixture.kubectl(&["delete", "puppet/a", "--cascade=foreground", "--wait=false"]);
    fixture.puppets().wait("a", "the collector to finish", |puppet| {
        puppet["metadata"]["finalizers"] == json!(["test.windlass.dev/hold"])
    });
    fixture.puppets().patch("a", json!({"spec": {"release": true}}));
    fixture.puppets().wait_gone("a");
    fixture.maps().wait_gone("a");
    assert!(
        mark.since().by(&fixture.install.plugin_user(PLUGIN)).on("configmaps").writes().len() <= 2
    );
}

#[test]
fn the_collectors_work_is_not_undone_while_the_primarys_watch_lags() {
    let fixture = Fixture::new("lagging");
    fixture.wait_for_the_collector();
    let proxy = cluster().proxy();
    let host = fixture.install.host().through(&proxy).start();
    fixture.push("script: [{apply: {kind: ConfigMap, metadata: {name: '${name}', annotations: {windlass.dev/adopt: 'true'}}}}]");
    let ways = ["background", "foreground", "orphan"];
    for way in ways {
        fixture.puppet(way, "");
        fixture.maps().wait_exists(way);
    }
    wait_for_passes(&host, 0);
    proxy.stall_watches("puppets");
    let mark = cluster().audit();
    for way in ways {
        let passes = reconciles(&host);
        fixture.kubectl(&["delete", "puppet", way, &format!("--cascade={way}")]);
        wait_until("the host to see the child change", || reconciles(&host) > passes);
        wait_for_passes(&host, 0);
    }
    assert_eq!(fixture.writes(&mark), NONE);
    assert_eq!(fixture.maps().names(), ["orphan"]);
    assert!(!has_owner(&fixture.maps().get("orphan")));
}
