//! Changing the number of shards in a rolling restart.

use windlass_e2e::*;

use super::fixture::*;

#[test]
fn replicas_with_another_number_of_shards_stand_by_until_the_last_of_the_others_has_gone() {
    let fixture = Fixture::new("reshard");
    let mut unsharded = fixture.install.host().elect().start();
    fixture.populate(local("blue"));
    let [mut first, mut second] = [fixture.replica().start(), fixture.replica().start()];
    fixture.wait_renewals(2);
    assert_eq!([first.buckets(), second.buckets()], [0, 0]);
    let mark = cluster().audit();

    unsharded.terminate();
    fixture.divided([&first, &second]);
    let mut two = fixture.install.host().shards(2).args(LONG_LEASE).start();
    if second.is_leader() {
        std::mem::swap(&mut first, &mut second);
    }
    first.terminate();
    fixture.edit_all("four");
    wait_until("the other to lead", || second.is_leader());
    assert!(two.buckets() == 0 && !two.is_leader());

    second.terminate();
    fixture.edit_all("two");
    unsharded.restart();
    assert!(two.buckets() == 2 && !unsharded.is_leader());

    two.terminate();
    fixture.edit_all("one");
    fixture.status_when("no shards", |status| status["shards"].is_null());
    assert_eq!(fixture.requests(&mark).on("configmaps").writes().len(), 36);
    assert_eq!(fixture.leases().names().iter().filter(|name| !name.contains('.')).count(), 1);
}

#[test]
fn when_a_sharded_leader_dies_only_its_peers_can_take_its_lease() {
    let fixture = Fixture::new("outsider");
    let replica = || fixture.install.host().shards(BUCKETS).args(["--lease-duration", "9"]).start();
    let mut leader = replica();
    fixture.populate(painting("blue"));
    let proxy = cluster().proxy();
    let outsider =
        fixture.install.host().elect().args(["--lease-duration", "3"]).through(&proxy).start();
    let peer = replica();
    fixture.divided([&leader, &peer]);

    leader.kill();
    wait_until("the peer to lead", || peer.is_leader());
    fixture.edit_all("two");
    assert!(
        !outsider.is_leader() && proxy.requests().iter().all(|request| request.method == "GET")
    );
    let stated = fixture.leases().get("windlass")["spec"]["leaseDurationSeconds"].take();
    assert!(stated.as_u64() > Some(60), "{stated}");
}

#[test]
fn without_the_right_to_leases_a_replica_says_which_it_lacks_and_is_not_ready() {
    let fixture = Fixture::new("shard-rights");
    let Install { cluster, namespace, .. } = &fixture.install;
    let kubeconfig =
        cluster.write_kubeconfig(json!({"token": cluster.token(namespace, "windlass")}), None);
    let mut run = windlass();
    run.args(["run", "--shards", "3", "--listen", "127.0.0.1:0", "--namespace", namespace]);
    let host = Process::spawn(run.arg("--kubeconfig").arg(kubeconfig));
    host.wait_for_log("which the chart's value `shards` gives");
    let address = served_address(&host.logs()).unwrap();
    assert_eq!(http_get(&format!("http://{address}/readyz")).code, 503);
    let unelected = windlass().args(["run", "--shards", "3", "--no-leader-election"]).run();
    unelected.failure().says("leave out --shards");
}
