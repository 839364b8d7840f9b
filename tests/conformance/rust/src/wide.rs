//! What contract 1.1.0 added, under the greeting `wide`.

use serde::{Deserialize, Serialize};
use windlass_sdk::Access::{Own, Read, Status};
use windlass_sdk::{Context, KindUse, Manifest, Metadata, Query, Result, StringMap, Subresource};
use windlass_sdk::{Value, json, resource};

use crate::{ConfigMap, Probe, token};

#[derive(Deserialize)]
pub struct ServiceAccount {
    metadata: Metadata,
}
resource!(ServiceAccount, "v1", "ServiceAccount", "serviceaccounts");

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Secret {
    metadata: Metadata,
    string_data: StringMap,
}
resource!(Secret, "v1", "Secret", "secrets");

#[derive(Deserialize)]
struct Pod {
    metadata: Metadata,
    #[serde(default)]
    status: Value,
}
resource!(Pod, "v1", "Pod", "pods");

#[derive(Deserialize, Serialize)]
struct Deployment {
    metadata: Metadata,
    spec: Value,
}
resource!(Deployment, "apps/v1", "Deployment", "deployments");

#[derive(Deserialize)]
struct SigningRequest {
    metadata: Metadata,
}
resource!(
    SigningRequest,
    "certificates.k8s.io/v1",
    "CertificateSigningRequest",
    "certificatesigningrequests",
    cluster_scoped
);

struct Extra {
    metadata: Metadata,
}
resource!(Extra, "extras.example.com/v1", "Extra", "extras");

pub fn manifest() -> Manifest {
    let pods = KindUse::of::<Pod>(&[Read])
        .subresources(&[Subresource::Status, Subresource::Eviction])
        .index("node", &["spec.nodeName"])
        .fields(&["spec.nodeName"])
        .field_selector("status.phase!=Failed");
    let requests = KindUse::of::<SigningRequest>(&[Read]).cross_namespace();
    Manifest::new("conformance", "1.0.0")
        .primaries([
            KindUse::of::<Probe>(&[Status]).finalizer("example.com/probe"),
            KindUse::of::<ServiceAccount>(&[]).selector("probe=yes").fields(&[]),
        ])
        .inherits_finalizer("example.com/earlier")
        .uses_with(KindUse::of::<ConfigMap>(&[Own]).tracked().recreate_on_immutable())
        .uses_with(KindUse::of::<Secret>(&[Own]).retain())
        .uses_with(pods)
        .uses_with(KindUse::of::<Deployment>(&[Read, Own]).subresources(&[Subresource::Scale]))
        .uses_with(requests.subresources(&[Subresource::Approval]))
        .uses_with(KindUse::of::<Extra>(&[Read]).optional())
}

pub fn account(cx: &Context, _: ServiceAccount) -> Result {
    cx.gauge("accounts", &[], 1.0);
    Ok(())
}

pub fn index(cx: &Context, node: &str) -> Result {
    let here = Query::within(cx.namespace());
    let pods = cx.find_by::<Pod>(&here, "node", node)?;
    let found: Vec<_> = pods.iter().map(|pod| &pod.metadata.name).collect();
    let count = cx.count_by::<Pod>(&here, "node", node);
    cx.gauge("pods", &[("node", node)], count.into());
    cx.set_status(&json!({"found": found, "count": count}));
    Ok(())
}

pub fn served(cx: &Context) {
    let served = cx.is_served::<Extra>();
    let count = if served { cx.count::<Extra>(&Query::within(cx.namespace())) } else { 0 };
    cx.set_status(&json!({"served": served, "count": count}));
}

pub fn track(cx: &Context, probe: &str, namespaces: &[String]) -> Result {
    for namespace in namespaces {
        let data = [("from".into(), probe.into())].into();
        cx.apply(&ConfigMap { metadata: Metadata::new(namespace, "copy"), data });
    }
    cx.prune();
    let path = |ConfigMap { metadata, .. }| format!("{}/{}", metadata.namespace, metadata.name);
    let owned: Vec<_> = cx.owned()?.into_iter().map(path).collect();
    cx.set_status(&json!({"owned": owned}));
    Ok(())
}

pub fn ordered(cx: &Context) {
    let spec = json!({
        "replicas": 1,
        "selector": {"matchLabels": {"app": "first"}},
        "template": {
            "metadata": {"labels": {"app": "first"}},
            "spec": {"containers": [{"name": "app", "image": "app:1"}]},
        },
    });
    let pending = cx.apply_in_order(&[
        &Deployment { metadata: cx.child("first"), spec },
        &ConfigMap { metadata: cx.child("second"), data: [("a".into(), "b".into())].into() },
    ]);
    cx.prune();
    cx.set_status(&json!({
        "pending": pending.unwrap_or_default(),
        "unhealthy": cx.why_unhealthy::<Deployment>("first").unwrap_or_default(),
    }));
}

pub fn generate(cx: &Context) -> Result {
    let password = cx.generate_once::<Secret>("generated", "password", || token(cx))?;
    let length = password.len();
    let string_data = [("password".into(), password)].into();
    cx.apply(&Secret { metadata: cx.child("generated"), string_data });
    cx.set_status(&json!({"length": length}));
    Ok(())
}

pub fn subresources(cx: &Context) -> Result {
    if let Some(scaled) = cx.get::<Deployment>("scaled")? {
        cx.scale(&scaled, 3);
    }
    if let Some(evicted) = cx.get::<Pod>("evicted")? {
        cx.evict(&evicted);
    }
    if let Some(mut marked) = cx.get::<Pod>("marked")? {
        marked.status["message"] = "marked".into();
        cx.set_status_of(&marked, &marked.status);
    }
    if let Some(asked) = cx.get::<SigningRequest>("asked")? {
        cx.set_approval(&asked, true, "Conformance", "approved by the probe");
    }
    cx.set_status(&json!({"done": true}));
    Ok(())
}
