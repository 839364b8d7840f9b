use std::time::Duration;

use futures::future::join_all;
use windlass_cluster::{Cluster, Collection, Permission, Request, Verb};
use windlass_e2e::{block_on, cluster, json, scratch_dir, scratch_file, wait_until};
use windlass_kube::ClientOptions;
use windlass_model::{Key, Kind, Resource};

use super::{admin_through, client_from, config_maps, create, powerful_user};

#[test]
fn discovery_tells_scope_and_status_and_knows_what_is_missing() {
    let api = cluster().api();
    let discover =
        |api_version, kind| block_on(api.discover(&Kind::new(api_version, kind))).unwrap();

    let deployments = discover("apps/v1", "Deployment").unwrap();
    assert_eq!(deployments.resource, Resource::namespaced("apps/v1", "Deployment", "deployments"));
    assert!(deployments.status_subresource);
    assert!(!discover("v1", "ConfigMap").unwrap().status_subresource);
    assert!(discover("v1", "Node").unwrap().resource.cluster_scoped);
    assert_eq!(discover("apps/v1", "Scale"), None);
    assert_eq!(discover("missing.example/v1", "Thing"), None);
}

#[test]
fn a_long_list_comes_in_pages_and_whole() {
    let (api, namespace) = (cluster().api(), cluster().namespace("pages"));
    for batch in (0..510).collect::<Vec<_>>().chunks(10) {
        let writes = batch.iter().map(|n| api.write(create(&namespace, &format!("map-{n}"))));
        assert!(block_on(join_all(writes)).iter().all(Result::is_ok));
    }

    let mark = cluster().audit();
    let listing = block_on(api.list(&Collection::within(config_maps(), &namespace))).unwrap();
    assert_eq!(listing.objects.len(), 510);
    assert!(
        listing.objects.iter().all(|object| object.resource_version <= listing.resource_version)
    );
    assert_eq!(mark.since().in_namespace(&namespace).lists().len(), 2);
}

#[test]
fn names_and_selectors_stay_text() {
    let (api, namespace) = (cluster().api(), cluster().namespace("text"));
    let roles = Resource::namespaced("rbac.authorization.k8s.io/v1", "Role", "roles");
    let name = "a b?watch=true&c#d:é+";
    let role = json!({"metadata": {"name": name, "labels": {"example.com/tier": "web"}}});
    block_on(api.write(Request::new(
        roles.clone(),
        Key::new(&namespace, name),
        Verb::Create(role),
    )))
    .unwrap();

    let read = block_on(api.get(&roles, &Key::new(&namespace, name))).unwrap().unwrap();
    assert_eq!(read.key.name, name);
    let selector = "example.com/tier in (web, db),!absent".parse().unwrap();
    let selected =
        block_on(api.list(&Collection::within(roles.clone(), &namespace).matching(selector)))
            .unwrap();
    assert_eq!(selected.objects.len(), 1);

    for bad in ["", "..", "a/b", "a%2Fb"] {
        let delete = Verb::Delete { uid: None, resource_version: None };
        let error =
            block_on(api.write(Request::new(roles.clone(), Key::new(&namespace, bad), delete)))
                .unwrap_err();
        assert!(error.message.contains("cannot name anything"), "{bad:?}: {error}");
    }
    assert_eq!(
        cluster().objects("rbac.authorization.k8s.io/v1", "roles", &namespace).names(),
        [name]
    );
}

#[test]
fn an_apply_carries_every_character_unchanged() {
    let (api, namespace) = (cluster().api(), cluster().namespace("characters"));
    let text: String =
        ('\0'..='\u{a1}').chain("\u{2028} \u{2029} \u{feff}\u{fffe}\u{ffff}😀".chars()).collect();
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": text}});
    block_on(api.write(Request::new(config_maps(), Key::new(&namespace, "a"), Verb::Apply(map))))
        .unwrap();
    assert_eq!(cluster().objects("v1", "configmaps", &namespace).get("a")["data"]["k"], text);
}

#[test]
fn a_delete_obeys_its_preconditions_and_its_dry_run() {
    let (api, namespace) = (cluster().api(), cluster().namespace("delete"));
    let made = block_on(api.write(create(&namespace, "a"))).unwrap().object.unwrap();
    let delete = |uid: &str, resource_version, dry_run| {
        let verb = Verb::Delete { uid: Some(uid.to_owned()), resource_version };
        block_on(
            api.write(Request { dry_run, ..Request::new(config_maps(), made.key.clone(), verb) }),
        )
    };
    let exists = || block_on(api.get(&config_maps(), &made.key)).unwrap().is_some();

    assert!(delete("another", None, false).unwrap_err().is_conflict());
    assert!(delete(&made.uid, Some(1), false).unwrap_err().is_conflict());
    delete(&made.uid, None, true).unwrap();
    assert!(exists());
    delete(&made.uid, Some(made.resource_version), false).unwrap();
    assert!(!exists());
}

#[test]
fn refusals_and_warnings_keep_the_servers_words() {
    let (api, namespace) = (cluster().api(), cluster().namespace("words"));
    let odd = Verb::Create(json!({"metadata": {"name": "a"}, "dta": {}}));
    let request = Request::new(config_maps(), Key::new(&namespace, "a"), odd);

    let strict = block_on(api.write(Request { strict: true, ..request.clone() })).unwrap_err();
    assert!(strict.message.contains("unknown field \"dta\""), "{strict}");
    assert_eq!(block_on(api.write(request)).unwrap().warnings, ["unknown field \"dta\""]);
    let invalid = block_on(api.write(create(&namespace, "NOT-A-NAME"))).unwrap_err();
    assert_eq!(
        (invalid.code, invalid.reason.as_str(), invalid.outcome_unknown),
        (422, "Invalid", false)
    );
    assert_eq!(invalid.causes, [("FieldValueInvalid".to_owned(), "metadata.name".to_owned())]);
}

#[test]
fn an_impersonated_user_has_only_its_own_rights() {
    let (api, namespace) = (cluster().api(), cluster().namespace("rights"));
    let list =
        Permission { verb: "list", resource: config_maps(), subresource: None, namespace: None };
    let nobody = api.impersonate("nobody");
    assert!(block_on(api.allowed(&list)).unwrap());
    assert!(!block_on(nobody.allowed(&list)).unwrap());
    assert_eq!(block_on(nobody.write(create(&namespace, "a"))).unwrap_err().code, 403);
}

#[test]
fn a_write_whose_reply_is_lost_is_reported_as_unknown_and_not_repeated() {
    let (proxy, namespace) = (cluster().proxy(), cluster().namespace("lost"));
    let api = admin_through(&proxy, ClientOptions::default());
    proxy.lose_next_reply("configmaps");
    assert!(block_on(api.write(create(&namespace, "a"))).unwrap_err().outcome_unknown);
    assert_eq!(proxy.requests().len(), 1);
    assert_eq!(cluster().objects("v1", "configmaps", &namespace).names(), ["a"]);
}

#[test]
fn a_write_that_is_never_answered_ends_at_its_deadline() {
    let (proxy, namespace) = (cluster().proxy(), cluster().namespace("deadline"));
    let api = admin_through(&proxy, ClientOptions::default()).impersonate(powerful_user());
    proxy.pause_after_write(1);
    let error = block_on(api.write(create(&namespace, "a"))).unwrap_err();
    assert_eq!((error.message.as_str(), error.outcome_unknown), ("no reply within 36 s", true));
    assert!(proxy.requests()[0].uri.contains("timeout=34000ms"));
}

#[test]
fn retry_after_is_obeyed() {
    let (proxy, namespace) = (cluster().proxy(), cluster().namespace("throttled"));
    let api = admin_through(&proxy, ClientOptions::default());
    proxy.throttle_next("configmaps", 2);
    block_on(api.write(create(&namespace, "a"))).unwrap();
    let [refused, accepted] = proxy.requests().try_into().unwrap();
    assert!(accepted.at - refused.at >= Duration::from_secs(2));
}

#[test]
fn no_more_than_the_allowed_requests_are_in_flight() {
    let (proxy, namespace) = (cluster().proxy(), cluster().namespace("bounded"));
    let options = ClientOptions { max_requests: 2, ..ClientOptions::default() };
    let api = admin_through(&proxy, options).impersonate(powerful_user());
    let delay = Duration::from_millis(300);
    proxy.delay_writes(delay);
    block_on(join_all((0..6).map(|n| api.write(create(&namespace, &format!("map-{n}"))))));
    let writes = proxy.plugin_writes();
    assert_eq!(writes.len(), 6);
    assert!(writes.windows(3).all(|three| three[2].at - three[0].at >= delay));
}

#[test]
fn a_replaced_token_file_is_used_at_the_first_refusal() {
    let (proxy, namespace) = (cluster().proxy(), cluster().namespace("token"));
    cluster().apply(&namespace, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}");
    let old = cluster().token(&namespace, "a");
    let file = scratch_file("token", &old);
    let kubeconfig = cluster().write_kubeconfig(json!({"tokenFile": file}), Some(&proxy.url()));
    let api = client_from(&kubeconfig, ClientOptions::default());
    block_on(api.get_path("/api")).unwrap();

    proxy.refuse_token(&old);
    assert_eq!(block_on(api.get_path("/api")).unwrap_err().code, 401);
    std::fs::write(&file, format!("{}\n", cluster().admin_token())).unwrap();
    block_on(api.write(create(&namespace, "a"))).unwrap();
}

#[test]
fn a_credential_helper_runs_again_when_its_token_is_refused() {
    let file = scratch_dir().join("credential.json");
    let issue = |token: &str| {
        let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}});
        std::fs::write(&file, credential.to_string()).unwrap();
    };
    issue("expired");
    let helper = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [file], "interactiveMode": "Never"});
    let api = client_from(
        &cluster().write_kubeconfig(json!({"exec": helper}), None),
        ClientOptions::default(),
    );
    assert_eq!(block_on(api.get_path("/api")).unwrap_err().code, 401);

    issue(cluster().admin_token());
    wait_until("the helper's new token to be used", || block_on(api.get_path("/api")).is_ok());
}
