//! The CustomResourceDefinition whose objects are migrated, as it was when the command began.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use windlass_cluster::{Cluster, Collection, Request, Verb};
use windlass_input as input;
use windlass_kube::HttpCluster;
use windlass_model::names::is_dns_subdomain;
use windlass_model::webhook::crds;
use windlass_model::{Digest, Key, Resource, Subresource};

use crate::install::crds::definition::{Crd as Definition, items, text};
use crate::install::crds::schema::dropped_fields;
use crate::output::progress;

const NOTICED_WITHIN: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(250);
/// What Kubernetes itself allows for the other API servers to see a new CRD.
const OTHER_SERVERS: Duration = Duration::from_secs(5);
const TRIM_ATTEMPTS: usize = 5;

pub struct Crd {
    pub name: String,
    pub storage: String,
    /// Through which objects are read and written: the storage version, if that is served.
    pub resource: Resource,
    object: Value,
}

fn names(crd: &Value) -> impl Iterator<Item = &str> {
    let names = &crd["spec"]["names"];
    let words = ["kind", "plural", "singular"].map(|key| &names[key]);
    words.into_iter().chain(items(&names["shortNames"])).map(text)
}

/// `WORD`, `WORD.GROUP` or `WORD.VERSION.GROUP`, where the start of a group will do.
fn is_called(crd: &Value, asked: &str) -> bool {
    let (word, rest) = asked.split_once('.').unwrap_or((asked, ""));
    let group = text(&crd["spec"]["group"]);
    let is_versioned = |it: &Value| rest == format!("{}.{group}", text(&it["name"]));
    names(crd).any(|name| name.eq_ignore_ascii_case(word))
        && (group.starts_with(rest) || items(&crd["spec"]["versions"]).any(is_versioned))
}

async fn get(cluster: &dyn Cluster, name: &str) -> Result<Option<Value>> {
    let found = cluster.get(&crds(), &Key::new("", name)).await;
    Ok(found.with_context(|| format!("cannot read CRD {name}"))?.map(|crd| crd.value()))
}

impl Crd {
    pub async fn find(cluster: &dyn Cluster, asked: &str) -> Result<Self> {
        let asked = asked.trim().to_lowercase();
        // By its name it needs no right to list CRDs.
        if asked.contains('.')
            && is_dns_subdomain(&asked)
            && let Ok(Some(crd)) = get(cluster, &asked).await
        {
            return Self::of(crd);
        }
        let all = cluster.list_through(&Collection::all(crds()), Arc::new(Some)).await;
        let all =
            all.context("cannot list the CRDs; with a CRD's full name, `get` on it will do")?;
        let (mut found, mut words) = (Vec::new(), Vec::new());
        for crd in all.objects.iter().map(|crd| crd.value()) {
            words
                .extend(names(&crd).chain([text(&crd["metadata"]["name"])]).map(str::to_lowercase));
            found.extend(is_called(&crd, &asked).then_some(crd));
        }
        if found.len() > 1 {
            let names = Vec::from_iter(found.iter().map(|crd| text(&crd["metadata"]["name"])));
            bail!("{asked} is the name of several kinds; give one of {}", names.join(", "));
        }
        let Some(crd) = found.pop() else {
            let hint = match input::nearest(&asked, words.iter().map(String::as_str)) {
                Some(nearest) => format!("did you mean {nearest}?"),
                None => {
                    "only custom kinds can be migrated, and `kubectl get crds` lists them".into()
                }
            };
            bail!("no CRD defines {asked:?}; {hint}");
        };
        Self::of(crd)
    }

    fn of(object: Value) -> Result<Self> {
        let crd = Definition(&object);
        let (name, storage) = (crd.name().to_owned(), crd.storage().to_owned());
        if !object["metadata"]["deletionTimestamp"].is_null() {
            bail!("CRD {name} is being deleted, with all its objects; there is nothing to migrate");
        }
        let Some(through) = crd.best_served() else {
            bail!("CRD {name} serves no version; set `served: true` on {storage}");
        };
        let resource = crd.at(through);
        Ok(Self { name, storage, resource, object })
    }

    pub fn stored_versions(&self) -> Vec<String> {
        items(&self.object["status"]["storedVersions"]).map(|it| text(it).to_owned()).collect()
    }

    pub fn old_stored_versions(&self) -> Vec<String> {
        self.stored_versions().into_iter().filter(|it| *it != self.storage).collect()
    }

    /// It takes `v1` or `example.com/v1`.
    pub fn serves(&self, version: &str) -> bool {
        Definition(&self.object).served().contains(version.rsplit('/').next().unwrap_or_default())
    }

    pub fn has_webhook(&self) -> bool {
        Definition(&self.object).has_webhook()
    }

    pub fn at(&self, version: &str) -> Resource {
        Definition(&self.object).at(version)
    }

    /// A stored version, one that its objects would pass through, and the fields that they would lose.
    /// With no webhook the server only changes `apiVersion`, and prunes what the schema lacks.
    pub fn loss(&self) -> Option<(String, String, Vec<String>)> {
        if self.has_webhook() {
            return None;
        }
        let through = self.resource.kind.version();
        let schema = |name: &str| Definition(&self.object).schema(name).unwrap_or(&Value::Null);
        self.stored_versions().into_iter().find_map(|from| {
            [self.storage.as_str(), through].into_iter().find_map(|to| {
                let fields = dropped_fields(schema(&from), schema(to));
                (!fields.is_empty()).then(|| (from.clone(), to.to_owned(), fields))
            })
        })
    }

    /// A server that has yet to notice the storage version would accept every patch and store nothing.
    /// Discovery tells what one server has noticed, and the others get some time.
    pub async fn wait_until_noticed(&self, cluster: &HttpCluster) -> Result<()> {
        let (Self { name, storage, resource, .. }, started) = (self, Instant::now());
        progress(format!("{name}: waiting for the API servers to store at {storage}"));
        let wanted = storage_version_hash(resource.kind.group(), storage, &resource.kind.kind);
        loop {
            let body = cluster.discovery(&resource.kind).await;
            let body = body.with_context(|| format!("cannot ask the cluster about {name}"))?;
            let kinds = body.and_then(|it| serde_json::from_slice::<Value>(&it).ok());
            let kinds = kinds.unwrap_or_default();
            let entry = items(&kinds["resources"]).find(|it| it["name"] == *resource.plural);
            // A server need not give the hash.
            if entry
                .is_some_and(|it| it["storageVersionHash"].as_str().is_none_or(|it| it == wanted))
            {
                tokio::time::sleep(OTHER_SERVERS).await;
                return Ok(());
            }
            if started.elapsed() >= NOTICED_WITHIN {
                bail!(
                    "the API server has not begun to store {name} at {storage} within \
                     {NOTICED_WITHIN:?}; see `kubectl describe crd {name}`, then run this again"
                );
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Leaves only the storage version in `storedVersions`. Any change of the spec stops it, as the
    /// storage version may have been another for a while.
    pub async fn trim(&self, cluster: &dyn Cluster) -> Result<()> {
        let (name, mut attempts) = (&self.name, 0);
        loop {
            let now = get(cluster, name).await?.unwrap_or_default();
            let (now, then) = (&now["metadata"], &self.object["metadata"]);
            if ["uid", "generation"].iter().any(|field| now[field] != then[field]) {
                bail!(
                    "the CRD has changed meanwhile, perhaps in its storage version; run this again"
                );
            }
            let patch = json!({
                "metadata": {"resourceVersion": now["resourceVersion"]},
                "status": {"storedVersions": [self.storage]},
            });
            let request = Request::new(crds(), Key::new("", name), Verb::MergePatch(patch));
            attempts += 1;
            match cluster.write(Request { subresource: Some(Subresource::Status), ..request }).await
            {
                Err(error) if error.is_conflict() && attempts < TRIM_ATTEMPTS => {}
                written => return written.map(drop).context("cannot patch the CRD's status"),
            }
        }
    }
}

/// As the API server computes it: the first eight bytes of a SHA-256 digest, in base64.
fn storage_version_hash(group: &str, version: &str, kind: &str) -> String {
    let hex = Digest::of(format!("{group}/{version}/{kind}")).hex();
    let first = hex.get(..16).and_then(|digits| u64::from_str_radix(digits, 16).ok());
    BASE64_STANDARD.encode(first.unwrap_or_default().to_be_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_one_that_servers_give_for_deployments() {
        assert_eq!(storage_version_hash("apps", "v1", "Deployment"), "8aSe+NMegvE=");
    }

    #[test]
    fn a_kind_is_named_as_for_kubectl() {
        let crd = json!({"spec": {"group": "example.com", "versions": [{"name": "v2"}], "names": {
            "kind": "Team", "plural": "teams", "singular": "team", "shortNames": ["tm"],
        }}});
        for name in
            ["team", "teams", "tm", "team.example", "teams.example.com", "tm.v2.example.com"]
        {
            assert!(is_called(&crd, name), "{name}");
        }
        for name in ["", "tea", "teams.other.com", "teams.v1.example.com", "example.com"] {
            assert!(!is_called(&crd, name), "{name}");
        }
    }
}
