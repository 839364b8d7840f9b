//! One installation of Windlass as its operator sees it: the host's namespace and what is in it.

pub mod crds;
pub mod deploy;
pub mod finalizers;
pub mod grants;
pub mod registration;
pub mod roles;
pub mod services;
pub mod summary;
pub mod verdict;
pub mod webhooks;
pub mod widening;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use windlass_cluster::{ApiError, Clock, Cluster, Collection, Request, SystemClock, Verb};
use windlass_input as input;
use windlass_kube::{LEASE_NAME, leases};
use windlass_model::status::PluginStatus;
use windlass_model::{
    DEFAULT_HOST_NAMESPACE, Key, Manifest, Object, Reach, Resource, Selector, marks, names, time,
};
use windlass_server::plugin_statuses;
use windlass_source::{Registries, Store, is_plugin};

use crate::connect::ConnectArgs;

/// Several times a Lease's duration, so that a skewed clock does not make a live host look dead.
const LEASE_STALE_MILLIS: u64 = 60_000;

#[derive(Clone, Debug, clap::Args)]
pub struct HostArgs {
    /// The namespace that the host runs in
    #[arg(short = 'n', long, alias = "host-namespace", value_name = "NAME")]
    #[arg(env = "WINDLASS_NAMESPACE", default_value = DEFAULT_HOST_NAMESPACE)]
    #[arg(value_parser = parse_namespace)]
    pub namespace: String,
}

pub fn parse_namespace(text: &str) -> Result<String, &'static str> {
    let problem = "a namespace has at most 63 lower-case letters, digits and dashes";
    if names::is_dns_label(text) { Ok(text.to_owned()) } else { Err(problem) }
}

#[derive(Debug, clap::Args)]
pub struct HostAccountArgs {
    /// The host's ServiceAccount, which gets the roles that --grants calls for [default: windlass]
    #[arg(long, value_name = "NAME", env = "WINDLASS_HOST_ACCOUNT", value_parser = parse_account)]
    pub host_account: Option<String>,
}

fn parse_account(text: &str) -> Result<String, &'static str> {
    let problem = "give the name alone, in lower-case letters, digits, dots and dashes";
    if names::is_dns_subdomain(text) { Ok(text.to_owned()) } else { Err(problem) }
}

pub fn parse_plugin_name(text: &str) -> Result<String, windlass_source::Error> {
    windlass_source::check_plugin_name(text).map(|()| text.to_owned())
}

/// What the Lease says about the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Stopped,
    /// No host has run here, or one runs without leader election.
    NoLease,
    /// The caller may not see Leases.
    Unknown,
}

impl Liveness {
    pub fn is_absent(self) -> bool {
        matches!(self, Self::Stopped | Self::NoLease)
    }
}

#[derive(Clone)]
pub struct Installation {
    pub cluster: Arc<dyn Cluster>,
    pub namespace: String,
    /// The host's ServiceAccount, if the caller has named it.
    pub host_account: Option<String>,
}

impl Installation {
    /// The one that a command's flags name.
    pub async fn connect(connect: &ConnectArgs, host: &HostArgs) -> Result<Self> {
        Self::open(connect.connect().await?.cluster, &host.namespace).await
    }

    /// Fails unless the cluster serves `PluginStatus`, without which no host can answer.
    pub async fn open(cluster: Arc<dyn Cluster>, namespace: &str) -> Result<Self> {
        let served = cluster.discover(&plugin_statuses().kind).await;
        if served.context("cannot ask the cluster for its kinds")?.is_none() {
            bail!(
                "the cluster has no PluginStatus CRD; install it with `windlass crd | kubectl \
                 apply -f -`, or install the Helm chart"
            );
        }
        Ok(Self { cluster, namespace: namespace.to_owned(), host_account: None })
    }

    pub fn store(&self) -> Store {
        Store::new(self.cluster.clone(), &self.namespace, Registries::default())
    }

    pub fn key(&self, name: &str) -> Key {
        Key::new(&self.namespace, name)
    }

    pub async fn get(&self, resource: &Resource, key: &Key) -> Result<Option<Object>> {
        let found = self.cluster.get(resource, key).await;
        found.with_context(|| format!("cannot read {} {key}", resource.kind.kind))
    }

    /// The ConfigMap of this name, even if it is no plugin.
    pub async fn any_config_map(&self, name: &str) -> Result<Option<Value>> {
        Ok(self.get(&Resource::config_maps(), &self.key(name)).await?.map(|object| object.value()))
    }

    pub async fn config_map(&self, plugin: &str) -> Result<Option<Value>> {
        Ok(self.any_config_map(plugin).await?.filter(is_plugin))
    }

    pub async fn config_maps(&self) -> Result<Vec<Arc<Object>>> {
        self.list(&self.store().plugins(), "the plugins").await
    }

    pub async fn status(&self, plugin: &str) -> Result<Option<PluginStatus>> {
        self.get(&plugin_statuses(), &self.key(plugin)).await?.as_ref().map(read_status).transpose()
    }

    /// Each plugin that the host reports on, by name.
    pub async fn statuses(&self) -> Result<Vec<(String, PluginStatus)>> {
        let statuses = Collection::within(plugin_statuses(), &self.namespace);
        let objects = self.list(&statuses, "PluginStatuses").await?;
        objects.iter().map(|it| Ok((it.key.name.to_string(), read_status(it)?))).collect()
    }

    /// The ConfigMaps that record the plugin's `once` sends.
    pub async fn intents(&self, plugin: &str) -> Result<Vec<Arc<Object>>> {
        let ours = Selector::default().and(marks::SENT_BY, plugin);
        let intents = Collection::within(Resource::config_maps(), &self.namespace).matching(ours);
        self.list(&intents, "what the plugin has sent once").await
    }

    async fn list(&self, collection: &Collection, what: &str) -> Result<Vec<Arc<Object>>> {
        let listing = self.cluster.list(collection).await;
        Ok(listing.with_context(|| format!("cannot list {what} in {}", self.namespace))?.objects)
    }

    /// Returns the object as it is now stored.
    pub async fn write(
        &self,
        resource: &Resource,
        key: &Key,
        verb: Verb,
    ) -> Result<Option<Value>, ApiError> {
        let request = Request::new(resource.clone(), key.clone(), verb);
        Ok(self.cluster.write(request).await?.object.map(|object| object.value()))
    }

    pub async fn delete_status(&self, plugin: &str) -> Result<()> {
        self.delete_if(plugin_statuses(), self.key(plugin), None).await
    }

    /// Deletes this very object unless it is gone already, and never a successor of the same name.
    pub async fn delete(&self, resource: Resource, object: &Value) -> Result<()> {
        let uid = object["metadata"]["uid"].as_str().map(str::to_owned);
        self.delete_if(resource, key_of(object), uid).await
    }

    async fn delete_if(&self, resource: Resource, key: Key, uid: Option<String>) -> Result<()> {
        let action = format!("cannot delete {} {key}", resource.kind.kind);
        match self.write(&resource, &key, Verb::Delete { uid, resource_version: None }).await {
            Err(error) if !error.is_not_found() => Err(error).context(action),
            _ => Ok(()),
        }
    }

    pub async fn liveness(&self) -> Liveness {
        let lease = match self.cluster.get(&leases(), &self.key(LEASE_NAME)).await {
            Ok(Some(lease)) => lease.value(),
            Ok(None) => return Liveness::NoLease,
            Err(_) => return Liveness::Unknown,
        };
        let held =
            lease["spec"]["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty());
        let renewed = lease["spec"]["renewTime"].as_str().and_then(time::parse).unwrap_or(0);
        if held && SystemClock.now() < renewed + LEASE_STALE_MILLIS {
            Liveness::Alive
        } else {
            Liveness::Stopped
        }
    }

    pub fn no_host(&self) -> String {
        self.no_host_named_by("--namespace")
    }

    /// `flag` is the one that names the host's namespace in this command.
    pub fn no_host_named_by(&self, flag: &str) -> String {
        format!(
            "no host seems to be running in {0}; start one with `windlass run --namespace {0}` or \
             the Helm chart, or name the host's namespace with {flag}",
            self.namespace
        )
    }

    /// The error for a name that is no plugin here, with the names that are.
    pub async fn unknown_plugin(&self, plugin: &str) -> anyhow::Error {
        let known = self.config_maps().await.unwrap_or_default();
        let hint = match input::nearest(plugin, known.iter().map(|object| object.key.name.as_str()))
        {
            Some(nearest) => format!("did you mean {nearest}?"),
            None if known.is_empty() => {
                "there are none, so check that this is the host's namespace".to_owned()
            }
            None => "`windlass status` lists them".to_owned(),
        };
        anyhow!("there is no plugin {plugin} in {}; {hint}", self.namespace)
    }
}

fn read_status(object: &Object) -> Result<PluginStatus> {
    let key = &object.key;
    PluginStatus::from_object(&object.value()).with_context(|| {
        format!("cannot read PluginStatus {key}; use the same version of windlass as the host")
    })
}

pub fn manifest_of(status: &PluginStatus) -> Option<Manifest> {
    Manifest::deserialize(&status.active.as_ref()?.manifest).ok()
}

/// Where the active version works.
pub fn reach_of(status: &PluginStatus, host_namespace: &str) -> Reach {
    let active = status.active.as_ref();
    let names = active.map(|it| it.namespaces.as_slice()).filter(|names| !names.is_empty());
    let selector = active.and_then(|it| it.namespace_selector.as_ref()?.parse().ok());
    Reach::new(host_namespace, names).selecting(selector)
}

/// The API server's answer behind an error, if it has one.
pub fn api_error(error: &anyhow::Error) -> Option<&ApiError> {
    error.downcast_ref()
}

pub fn is_forbidden(error: &anyhow::Error) -> bool {
    api_error(error).is_some_and(|error| error.code == 403)
}

pub fn key_of(object: &Value) -> Key {
    let part = |name: &str| object["metadata"][name].as_str().unwrap_or_default();
    Key::new(part("namespace"), part("name"))
}

/// A merge patch that leaves exactly the wanted keys, whoever wrote the others, and keeps other
/// people's labels and annotations.
fn replacement(existing: &Value, wanted: &Value) -> Value {
    let mut patch =
        json!({"metadata": {"resourceVersion": existing["metadata"]["resourceVersion"]}});
    for field in ["data", "binaryData"] {
        let entries = |object: &Value| object[field].as_object().cloned().unwrap_or_default();
        let removals = entries(existing).into_iter().map(|(key, _)| (key, Value::Null));
        patch[field] = removals.chain(entries(wanted)).collect::<Map<_, _>>().into();
    }
    patch
}

/// Whether two revisions of a ConfigMap hold the same.
pub fn same_contents(one: &Value, other: &Value) -> bool {
    ["data", "binaryData"].iter().all(|field| one[field] == other[field])
}
