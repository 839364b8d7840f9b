//! The HTTP client and the Lease, against a real API server.

mod kubeconfigs;
mod lease;
mod proxies;
mod requests;
mod watches;

use std::path::Path;

use windlass_cluster::{Request, Verb};
use windlass_e2e::{Proxy, block_on, cluster, json};
use windlass_kube::{ClientOptions, HttpCluster, load_config};
use windlass_model::{Key, Resource};

fn config_maps() -> Resource {
    Resource::namespaced("v1", "ConfigMap", "configmaps")
}

fn create(namespace: &str, name: &str) -> Request {
    Request::new(
        config_maps(),
        Key::new(namespace, name),
        Verb::Create(json!({"metadata": {"name": name}})),
    )
}

fn client_from(kubeconfig: &Path, options: ClientOptions) -> HttpCluster {
    HttpCluster::new(block_on(load_config(Some(kubeconfig), None)).unwrap(), options).unwrap()
}

fn admin_through(proxy: &Proxy, options: ClientOptions) -> HttpCluster {
    let kubeconfig =
        cluster().write_kubeconfig(json!({"token": cluster().admin_token()}), Some(&proxy.url()));
    client_from(&kubeconfig, options)
}

/// A user who may do anything. The proxy takes writes made as another user for a plugin's.
fn powerful_user() -> &'static str {
    let binding = "
        {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: powerful},
         roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: powerful}]}";
    cluster().apply("", binding);
    "powerful"
}
