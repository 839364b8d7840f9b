//! Kinds and their schemas from a cluster's discovery and OpenAPI documents, which any user may read.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use windlass_input::nearest;
use windlass_kube::HttpCluster;
use windlass_model::{Kind, Resource};

use super::source::Source;

/// An entry of a discovery document.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    kind: String,
    namespaced: bool,
    #[serde(default)]
    short_names: Vec<String>,
    #[serde(skip)]
    api_version: String,
}

impl Listed {
    fn resource(&self) -> Resource {
        let resource = Resource::namespaced(&self.api_version, &self.kind, &self.name);
        Resource { cluster_scoped: !self.namespaced, ..resource }
    }

    /// As for kubectl: `NAME`, `NAME.GROUP` or `NAME.VERSION.GROUP`.
    fn answers_to(&self, wanted: &str) -> bool {
        let (name, rest) = wanted.split_once('.').unwrap_or((wanted, ""));
        let (group, version) = self.api_version.split_once('/').unwrap_or(("", &self.api_version));
        let versioned = format!("{version}.{group}");
        let mut names = [&self.name, &self.kind].into_iter().chain(&self.short_names);
        names.any(|own| own.eq_ignore_ascii_case(name))
            && ["", group, &versioned, versioned.trim_end_matches('.')].contains(&rest)
    }
}

pub async fn read(cluster: &HttpCluster, wanted: &[String]) -> Result<Vec<Source>> {
    let (listed, silent) = discover(cluster).await?;
    let mut documents: BTreeMap<_, Arc<Value>> = BTreeMap::new();
    let mut sources = Vec::new();
    for name in wanted {
        let resource = choose(&listed, name).with_context(|| match silent.as_slice() {
            [] => format!("cannot find the kind {name:?}"),
            _ => format!("cannot find the kind {name:?} ({} did not answer)", silent.join(", ")),
        })?;
        let kind = &resource.kind;
        let definitions = match documents.get(&kind.api_version) {
            Some(known) => known.clone(),
            None => Arc::new(definitions(cluster, kind).await?),
        };
        documents.insert(kind.api_version.clone(), definitions.clone());
        let schema = schema_of(kind, &definitions).cloned().with_context(|| {
            format!(
                "the cluster publishes no schema for {name}; if its CRD is new, try again in a \
                 moment, or else give the CRD's file with --crd"
            )
        })?;
        sources.push(Source { resource, schema, definitions, origin: cluster.server() });
    }
    Ok(sources)
}

/// Every kind in the server's order of preference, and the API versions that gave no list.
async fn discover(cluster: &HttpCluster) -> Result<(Vec<Listed>, Vec<String>)> {
    let groups = cluster.get_path("/apis").await.context("cannot list the cluster's API groups")?;
    let groups: Value = serde_json::from_slice(&groups).context("cannot read its API groups")?;
    let versions = items(&groups["groups"]).flat_map(|group| items(&group["versions"]));
    let named = versions.filter_map(|version| version["groupVersion"].as_str());
    let lists = ["v1"].into_iter().chain(named).map(|api_version| async move {
        let list = async {
            let body = cluster.discovery(&Kind::new(api_version, "")).await.ok()??;
            let mut body: Value = serde_json::from_slice(&body).ok()?;
            Vec::<Listed>::deserialize(body.get_mut("resources")?.take()).ok()
        };
        (api_version.to_owned(), list.await)
    });
    let (mut listed, mut silent) = (Vec::new(), Vec::new());
    for (api_version, list) in join_all(lists).await {
        match list {
            None => silent.push(api_version),
            Some(list) => {
                let kinds = list.into_iter().filter(|one| !one.name.contains('/'));
                listed.extend(kinds.map(|one| Listed { api_version: api_version.clone(), ..one }));
            }
        }
    }
    Ok((listed, silent))
}

fn choose(listed: &[Listed], wanted: &str) -> Result<Resource> {
    let matches = listed.iter().filter(|one| one.answers_to(wanted));
    let mut found: Vec<_> = matches.map(Listed::resource).collect();
    found.dedup_by_key(|one| one.qualified());
    match found.as_slice() {
        // The core group has no name by which to ask for it.
        [first, others @ ..] if others.is_empty() || first.kind.group().is_empty() => {
            Ok(first.clone())
        }
        [] => {
            let name = wanted.split('.').next().unwrap_or_default().to_ascii_lowercase();
            let near = nearest(&name, listed.iter().map(|one| one.name.as_str()));
            match listed.iter().find(|one| Some(one.name.as_str()) == near) {
                Some(near) => bail!("did you mean {}?", near.resource().qualified()),
                None => bail!("`kubectl api-resources` lists those that the cluster serves"),
            }
        }
        several => {
            let names: Vec<_> = several.iter().map(Resource::qualified).collect();
            bail!("several groups have it; write {}", names.join(" or "))
        }
    }
}

async fn definitions(cluster: &HttpCluster, kind: &Kind) -> Result<Value> {
    let failure = || format!("cannot read the cluster's schemas of {}", kind.api_version);
    let Some(body) = cluster.openapi(kind).await.with_context(failure)? else {
        return Ok(Value::Null);
    };
    let mut document: Value = serde_json::from_slice(&body).with_context(failure)?;
    Ok(document.pointer_mut("/components/schemas").map(Value::take).unwrap_or_default())
}

fn schema_of<'a>(kind: &Kind, definitions: &'a Value) -> Option<&'a Value> {
    let version = kind.version();
    let mark = json!({"group": kind.group(), "version": version, "kind": kind.kind});
    let mut schemas = definitions.as_object()?.values();
    schemas.find(|schema| items(&schema["x-kubernetes-group-version-kind"]).any(|it| *it == mark))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
