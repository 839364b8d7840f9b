//! Only lower bounds on time are asserted: a busy machine makes everything later, never sooner.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use windlass_cluster::{Cluster, Collection};
use windlass_e2e::{DEADLINE, Objects, Proxy, block_on, cluster, json};
use windlass_kube::{ClientOptions, Election, Term};

use super::{admin_through, client_from, config_maps, create, powerful_user};

const DURATION: Duration = Duration::from_secs(9);
/// A successor that waited for this to expire would miss the tests' deadline.
const VERY_LONG: Duration = Duration::from_secs(900);

fn candidate(proxy: &Proxy, namespace: &str, identity: &str, duration: Duration) -> Election {
    Election::new(&admin_through(proxy, ClientOptions::default()), namespace, identity, duration)
}

fn in_time<T>(future: impl Future<Output = T>) -> T {
    block_on(async { tokio::time::timeout(DEADLINE, future).await }).expect("the election hangs")
}

fn leases(namespace: &str) -> Objects<'static> {
    cluster().objects("coordination.k8s.io/v1", "leases", namespace)
}

fn wait_for_renewal(namespace: &str) {
    let before = leases(namespace).get("windlass")["spec"]["renewTime"].take();
    leases(namespace).wait("windlass", "a renewal", |lease| lease["spec"]["renewTime"] != before);
}

fn can_write(term: &Term, namespace: &str, name: &str) -> bool {
    match block_on(term.cluster().write(create(namespace, name))) {
        Ok(_) => true,
        Err(error) => {
            assert!(
                error.message.contains("does not hold the Lease") && !error.outcome_unknown,
                "{error}"
            );
            false
        }
    }
}

#[test]
fn a_released_lease_passes_on_without_expiring() {
    let (proxy, namespace) = (cluster().proxy(), cluster().namespace("release"));
    let mut election = candidate(&proxy, &namespace, "first", VERY_LONG);
    let old_client = election.cluster();
    assert!(block_on(old_client.write(create(&namespace, "before"))).is_err());
    let mut first = in_time(election.campaign());
    block_on(old_client.write(create(&namespace, "during"))).unwrap();
    block_on(first.release()).unwrap();

    let second = in_time(candidate(&proxy, &namespace, "second", VERY_LONG).campaign());
    assert!(can_write(&second, &namespace, "a"));
    assert!(block_on(old_client.write(create(&namespace, "b"))).is_err());
    let spec = &leases(&namespace).get("windlass")["spec"];
    assert_eq!(
        (spec["holderIdentity"].as_str(), spec["leaseTransitions"].as_u64()),
        (Some("second"), Some(1))
    );
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_and_is_waited_out() {
    let (failing, healthy, namespace) =
        (cluster().proxy(), cluster().proxy(), cluster().namespace("expire"));
    let before_last_renewal = Instant::now();
    let mut first = in_time(candidate(&failing, &namespace, "first", DURATION).campaign());
    failing.fail_leases(true);

    let _second = in_time(candidate(&healthy, &namespace, "second", DURATION).campaign());
    assert!(before_last_renewal.elapsed() >= DURATION * 17 / 15);
    assert!(!can_write(&first, &namespace, "late"));
    assert!(in_time(first.lost()).contains("not renewed in time"));
    block_on(first.cluster().list(&Collection::within(config_maps(), &namespace)))
        .expect("reads need no Lease");
}

#[test]
fn a_lease_is_not_released_while_a_write_may_still_land() {
    let (proxy, namespace) = (cluster().proxy(), cluster().namespace("doubt"));
    let mut term =
        in_time(candidate(&proxy, &namespace, "first", Duration::from_secs(15)).campaign());
    proxy.lose_next_reply("configmaps");
    assert!(block_on(term.cluster().write(create(&namespace, "a"))).unwrap_err().outcome_unknown);
    assert!(block_on(term.release()).is_err());
    assert_eq!(leases(&namespace).get("windlass")["spec"]["holderIdentity"], "first");
}

#[test]
fn renewals_pass_when_every_request_slot_is_taken() {
    let (proxy, namespace) = (cluster().proxy(), cluster().namespace("starve"));
    let api = admin_through(&proxy, ClientOptions { max_requests: 1, ..ClientOptions::default() });
    let _term =
        in_time(Election::new(&api, &namespace, "first", Duration::from_secs(15)).campaign());
    let busy = api.impersonate(powerful_user());
    proxy.pause_after_write(1);
    let write = create(&namespace, "a");
    let stuck = block_on(async { [tokio::spawn(async move { busy.write(write).await })] });
    proxy.wait_until_paused();

    wait_for_renewal(&namespace);
    assert!(!stuck[0].is_finished());
}

#[test]
fn a_deleted_lease_is_made_again_by_its_leader() {
    let (proxy, namespace) = (cluster().proxy(), cluster().namespace("deleted"));
    let term = in_time(candidate(&proxy, &namespace, "first", Duration::from_secs(30)).campaign());
    leases(&namespace).delete("windlass");
    assert_eq!(leases(&namespace).wait_exists("windlass")["spec"]["holderIdentity"], "first");
    assert!(can_write(&term, &namespace, "a"));
}

/// A URL for the API server. No byte passes, not even of a TLS handshake, while `cut` is locked.
fn link(cut: Arc<RwLock<()>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let relay = move |from: &TcpStream, to: &TcpStream| {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        let cut = cut.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                drop(cut.read());
                if to.write_all(&buffer[..length]).is_err() {
                    break;
                }
            }
        });
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let upstream = TcpStream::connect(cluster().address()).unwrap();
            relay(&client, &upstream);
            relay(&upstream, &client);
        }
    });
    url
}

#[test]
fn a_write_that_gets_its_connection_only_after_the_term_is_never_sent() {
    let (cut, namespace) = (Arc::new(RwLock::new(())), cluster().namespace("partition"));
    let user = json!({"token": cluster().admin_token()});
    let kubeconfig = cluster().write_kubeconfig(user, Some(&link(cut.clone())));
    let api = client_from(&kubeconfig, ClientOptions::default());
    let mut term = in_time(Election::new(&api, &namespace, "first", DURATION).campaign());

    let partition = cut.write().unwrap();
    let (writer, write) = (term.cluster(), create(&namespace, "late"));
    let [write] = block_on(async { [tokio::spawn(async move { writer.write(write).await })] });
    in_time(term.lost());
    drop(partition);

    let error = in_time(write).unwrap().unwrap_err();
    assert!(error.message.contains("no connection") && !error.outcome_unknown, "{error}");
    assert_eq!(cluster().objects("v1", "configmaps", &namespace).try_get("late"), None);
}
