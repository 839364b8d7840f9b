use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use windlass_cluster::member_secrets;
use windlass_model::{Kind, Object};

/// Its kubeconfig is its own name.
fn secret(namespace: &str, name: &str, key: &str, cluster: Option<&str>) -> Object {
    let labels = cluster.map_or(json!({}), |it| json!({"cluster.x-k8s.io/cluster-name": it}));
    let secret = json!({
        "metadata": {"namespace": namespace, "name": name, "uid": name, "labels": labels},
        "data": {key: BASE64_STANDARD.encode(name)},
    });
    Object::parse(&secret.to_string(), &Kind::new("v1", "Secret")).unwrap()
}

fn members(secrets: &[Object]) -> Vec<String> {
    let found = member_secrets(secrets, "host").into_iter();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    found.map(|(name, it)| format!("{name}: {}", it.kubeconfig.map_or_else(|e| e, text))).collect()
}

#[test]
fn a_member_is_named_by_its_label_or_its_secret_and_elsewhere_by_its_namespace_too() {
    let secrets = [
        secret("host", "eu-kubeconfig", "value", None),
        secret("host", "flux", "value.yaml", None),
        secret("host", "by-hand", "kubeconfig", Some("us")),
        secret("team", "eu-kubeconfig", "value", None),
    ];
    let expected = ["eu: eu-kubeconfig", "flux: flux", "team/eu: eu-kubeconfig", "us: by-hand"];
    assert_eq!(members(&secrets), expected);
}

#[test]
fn of_the_secrets_that_cluster_api_gives_one_name_the_administrators_kubeconfig_counts() {
    let secrets = [
        secret("host", "eu-ca", "tls.crt", Some("eu")),
        secret("host", "eu-user-kubeconfig", "value", Some("eu")),
        secret("host", "eu-kubeconfig", "value", Some("eu")),
    ];
    assert_eq!(members(&secrets), ["eu: eu-kubeconfig"]);
}

#[test]
fn a_name_with_two_kubeconfigs_or_none_is_a_member_that_says_so() {
    let secrets = [
        secret("host", "one", "value", Some("eu")),
        secret("host", "two", "value", Some("eu")),
        secret("host", "us", "config", None),
    ];
    let expected = [
        "eu: the Secrets host/one and host/two both give this name; take the selected labels off one",
        "us: Secret host/us has none of the keys value, value.yaml, kubeconfig; add one",
    ];
    assert_eq!(members(&secrets), expected);
}
