//! `cluster-capacity`, `cluster-priority` and `cluster-delivery` on a hub with two real members.

mod fleet;

use windlass_e2e::{Host, Proxy, TestCluster, condition, json, wait_until};

use self::fleet::Fleet;

const STATE: &str = "n6s.io/cluster.lifecycle.state";
const TOTAL: &str = "n6s.io/cluster.capacity.total-capacity-pods";

/// One story, because it takes three control planes.
#[test]
fn a_deployment_spills_over_and_outlasts_an_outage_and_a_host_that_keeps_dying() {
    // Clusters are cluster-scoped, so the hub cannot be the shared one.
    let hub = TestCluster::start_bare();
    let install = hub.install("federation");
    let proxy = hub.proxy();
    let mut host = install.host().through(&proxy).start();
    let fleet = Fleet::start(&install);

    fills_spills_and_wakes(&fleet);
    moves_away_from_an_outage_and_back(&fleet);

    host.kill();
    fleet.delete();
    survive_kills(&fleet, &mut host, &proxy, || fleet.web().is_none());
    assert_eq!(fleet.copies(), [None, None]);

    fleet.create(7);
    let kills = survive_kills(&fleet, &mut host, &proxy, || fleet.has([Some(4), Some(3)]));
    assert!(kills >= 4, "the plan, the finalizer, the record and the total are a write each");
    host.restart();
    fleet.wait_for([Some(4), Some(3)]);

    fleet.delete();
    wait_until("the Deployment to go", || fleet.web().is_none());
    assert_eq!(fleet.copies(), [None, None]);
    for member in [&fleet.eu, &fleet.us] {
        let namespace = member.objects("v1", "namespaces", "").get(&fleet.namespace);
        assert_eq!(namespace["status"]["phase"], "Active");
    }
}

fn fills_spills_and_wakes(fleet: &Fleet) {
    fleet.create(3);
    fleet.wait_for([Some(3), None]);
    fleet.scale(7);
    fleet.wait_for([Some(4), Some(3)]);
    assert_eq!(fleet.clusters().get("cloud")["metadata"]["annotations"][STATE], "offline");

    fleet.scale(20);
    fleet.wait_for([Some(4), Some(9)]);
    fleet.clusters().wait("cloud", "it to be woken", |cloud| {
        cloud["metadata"]["annotations"][STATE] == "pending-provision"
    });
    fleet.scale(7);
    fleet.wait_for([Some(4), Some(3)]);
}

fn moves_away_from_an_outage_and_back(fleet: &Fleet) {
    let uid_in_us = || fleet.copy_in(&fleet.us).unwrap()["metadata"]["uid"].clone();
    let uid = uid_in_us();
    fleet.eu.stop_api_server();
    fleet.wait_for_us_alone(7);
    let eu = fleet
        .clusters()
        .wait("eu", "its figures to go", |eu| eu["metadata"]["annotations"][TOTAL].is_null());
    assert_eq!(condition(&eu, "Ready")["reason"], "MemberUnreachable");
    assert_eq!(eu["status"]["deployments"], json!(null));
    fleet.scale(6);
    fleet.wait_for_us_alone(6);

    // The copy out of reach is not taken for gone.
    let annotations = fleet.web().unwrap()["metadata"]["annotations"].take();
    let mut annotations = annotations.as_object().unwrap().iter();
    let record = annotations.find(|(key, _)| key.starts_with("windlass.dev/members-of-"));
    assert_eq!(record.unwrap().1, "eu,us");

    fleet.eu.start_api_server();
    fleet.wait_for([Some(4), Some(2)]);
    assert_eq!(uid_in_us(), uid);
}

/// Starts the host again and again until `is_done`, and kills it at its first write in any cluster.
/// A write in the hub is killed before its reply. Returns the number of kills.
fn survive_kills(fleet: &Fleet, host: &mut Host, proxy: &Proxy, is_done: impl Fn() -> bool) -> u32 {
    let mut kills = 0;
    while !is_done() {
        assert!(kills < 60, "the host makes no headway");
        let (hub_writes, copies) = (proxy.plugin_writes().len(), fleet.copies());
        let has_written_in_hub = || proxy.plugin_writes().len() > hub_writes;
        proxy.pause_after_write(1);
        host.restart();
        wait_until("a write", || has_written_in_hub() || fleet.copies() != copies || is_done());
        if has_written_in_hub() {
            proxy.wait_until_paused();
        }
        host.kill();
        proxy.resume();
        kills += 1;
        fleet.run_pods();
    }
    kills
}
