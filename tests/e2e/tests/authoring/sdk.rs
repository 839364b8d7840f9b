//! The parts of the SDK's tests that need the host's crates, or `k8s-openapi`, which is slow to
//! compile and already built here.

use std::fs;
use std::io::Read;
use std::time::Duration;

use flate2::Compression;
use flate2::read::GzEncoder;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use windlass_e2e::{json, plugin, repo};
use windlass_sdk::testing::FakeCluster;
use windlass_sdk::{
    Access, Claim, Context, KindUse, Manifest, Plugin, Result, Rule, Serialization,
};

#[derive(serde::Deserialize)]
struct Census {}

impl Plugin for Census {
    type Primary = Deployment;

    fn manifest(&self) -> Result<Manifest> {
        let rule = Rule {
            api_groups: vec!["rbac.authorization.k8s.io".into()],
            resources: vec!["clusterroles".into()],
            resource_names: vec!["view".into()],
            verbs: vec!["bind".into()],
        };
        Ok(Manifest::new("census", "0.1.0")
            .primary::<Deployment>(&[Access::Status])
            .uses_with(KindUse::of::<ConfigMap>(&[Access::Own, Access::Patch]).cross_namespace())
            .uses_with(KindUse::of::<Node>(&[Access::Read]).selector("zone=a"))
            .serialize(Serialization::Plugin)
            .independent_writes()
            .finalizer("example.com/census")
            .resync(Duration::from_secs(600))
            .extra_rule(rule))
    }

    fn reconcile(&self, cx: &Context, deployment: Deployment) -> Result {
        let name = deployment.metadata.name.unwrap();
        if let (Claim::Owned(mut child), Some(node)) =
            (cx.claim::<ConfigMap>(&name)?, cx.get::<Node>("n1")?)
        {
            child.data = Some([("node".into(), node.metadata.name.unwrap())].into());
            cx.apply(&child);
        }
        Ok(())
    }
}

#[test]
fn the_types_of_k8s_openapi_are_resources() {
    let metadata = json!({"namespace": "shop", "name": "web", "uid": "u1"});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata});
    let child = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    let cluster = FakeCluster::new()
        .with(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}}))
        .with_child(&deployment, child);

    let plan = cluster.reconcile(&Census {}, &deployment).unwrap();

    assert_eq!(plan.summary(), ["apply ConfigMap/web"]);
    assert_eq!(plan.objects()[0]["data"], json!({"node": "n1"}));
}

#[test]
fn the_host_accepts_a_manifest_with_every_option() {
    let written = json!(Census {}.manifest().unwrap());
    assert_eq!(written["uses"][1]["plural"], "nodes");
    assert_eq!(written["uses"][1]["clusterScoped"], true);
    windlass_model::Manifest::parse(&written.to_string()).unwrap();
}

#[test]
fn every_plugin_is_under_150_kib_gzipped() {
    let folders = fs::read_dir(repo("plugins")).unwrap().map(|entry| entry.unwrap().path());
    let plugins: Vec<_> = folders.filter(|folder| folder.join("crds").exists()).collect();
    assert!(!plugins.is_empty());
    for folder in plugins {
        let component = fs::File::open(plugin(folder.file_name().unwrap().to_str().unwrap()));
        let mut gzipped = Vec::new();
        GzEncoder::new(component.unwrap(), Compression::default())
            .read_to_end(&mut gzipped)
            .unwrap();
        assert!(gzipped.len() < 150 * 1024, "{}: {} bytes", folder.display(), gzipped.len());
    }
}
