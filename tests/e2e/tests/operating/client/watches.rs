use std::time::Duration;

use futures::StreamExt;
use windlass_cluster::{ApiError, Cluster, Collection, WatchEvent, WatchStream};
use windlass_e2e::{DEADLINE, block_on, cluster, json};
use windlass_kube::ClientOptions;

use super::{admin_through, config_maps};

fn watch_from_now(api: &dyn Cluster, namespace: &str) -> WatchStream {
    let collection = Collection::within(config_maps(), namespace);
    block_on(async { api.watch(&collection, api.list(&collection).await?.resource_version).await })
        .unwrap()
}

fn next_change(watch: &mut WatchStream) -> Option<Result<WatchEvent, ApiError>> {
    loop {
        match block_on(async { tokio::time::timeout(DEADLINE, watch.next()).await })
            .expect("the watch hangs")
        {
            Some(Ok(WatchEvent::Bookmark(_))) => {}
            other => return other,
        }
    }
}

#[test]
fn changes_arrive_in_order_whatever_their_size() {
    let namespace = cluster().namespace("events");
    let mut watch = watch_from_now(&*cluster().api(), &namespace);
    let maps = cluster().objects("v1", "configmaps", &namespace);
    let large = "line\n".repeat(200_000);
    maps.create(json!({"metadata": {"name": "a"}}));
    maps.patch("a", json!({"data": {"k": large}}));
    maps.delete("a");

    let mut next = || next_change(&mut watch).unwrap().unwrap();
    let (WatchEvent::Applied(added), WatchEvent::Applied(edited), WatchEvent::Deleted(deleted)) =
        (next(), next(), next())
    else {
        panic!("expected an addition, an edit and a deletion");
    };
    assert!(edited.value()["data"]["k"] == large);
    assert!(
        added.resource_version < edited.resource_version
            && edited.resource_version < deleted.resource_version
    );
}

#[test]
fn a_silent_watch_is_given_up_and_not_to_be_resumed() {
    let (proxy, namespace) = (cluster().proxy(), cluster().namespace("silent"));
    let api = admin_through(
        &proxy,
        ClientOptions { watch_timeout: Duration::from_secs(5), ..ClientOptions::default() },
    );
    let mut watch = watch_from_now(&api, &namespace);
    proxy.stall_watches("configmaps");
    cluster().objects("v1", "configmaps", &namespace).create(json!({"metadata": {"name": "a"}}));
    assert!(next_change(&mut watch).unwrap().unwrap_err().is_gone());
}

#[test]
fn a_cut_or_expired_watch_ends_with_its_cause() {
    let (proxy, namespace) = (cluster().proxy(), cluster().namespace("cut"));
    let api = admin_through(&proxy, ClientOptions::default());
    let mut watch = watch_from_now(&api, &namespace);
    proxy.cut_watches("configmaps");
    assert!(next_change(&mut watch).unwrap().unwrap_err().is_outage());
    assert!(next_change(&mut watch).is_none());

    proxy.expire_watches("configmaps");
    let mut watch = block_on(api.watch(&Collection::within(config_maps(), &namespace), 1)).unwrap();
    assert!(next_change(&mut watch).unwrap().unwrap_err().is_gone());
}
