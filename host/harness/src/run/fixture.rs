//! A cluster made ready for scenarios: their CRDs, their namespaces, and an account for each set
//! of rights. All of these stay, so that a real server pays for each only once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use windlass_cluster::{ApiError, Cluster, Collection, Permission, Request, Verb};
use windlass_model::rbac::{Install, Rights, Scope};
use windlass_model::{Key, KindUse, MemberGrant, Program, Resource, marks, webhook};

use crate::memory::served_versions;
use crate::report::Problem;
use crate::scenario::Place;
use crate::values::metadata_text;

/// The longest wait for a cluster. It takes milliseconds; the rest is for a very busy machine.
pub const TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Fixture {
    pub admin: Arc<dyn Cluster>,
    /// Whether the cluster deletes the dependents of a deleted owner by itself.
    pub collects_garbage: bool,
    crds: BTreeMap<String, Value>,
    served: BTreeSet<String>,
    namespaces: BTreeSet<String>,
    accounts: Vec<(Rights, String)>,
}

impl Fixture {
    pub fn new(admin: Arc<dyn Cluster>, collects_garbage: bool) -> Self {
        Self {
            admin,
            collects_garbage,
            crds: BTreeMap::new(),
            served: BTreeSet::new(),
            namespaces: BTreeSet::new(),
            accounts: Vec::new(),
        }
    }

    /// Whether none of these CRDs differs from an installed one of its name.
    pub fn suits(&self, crds: &[(Place, Value)]) -> bool {
        crds.iter().all(|(_, crd)| {
            self.crds.get(name_of(crd)).is_none_or(|installed| installed["spec"] == crd["spec"])
        })
    }

    /// Creates the CRDs that are missing, without waiting for them.
    pub async fn install(&mut self, crds: &[(Place, Value)]) -> Result<(), Problem> {
        for (place, crd) in crds {
            let name = name_of(crd);
            if self.crds.contains_key(name) {
                continue;
            }
            let metadata = json!({
                "name": name,
                "labels": crd["metadata"]["labels"],
                "annotations": crd["metadata"]["annotations"],
            });
            let mut body = json!({
                "apiVersion": crd["apiVersion"],
                "kind": crd["kind"],
                "spec": crd["spec"],
                "metadata": {},
            });
            json_patch::merge(&mut body["metadata"], &metadata);
            let created = self.create(webhook::crds(), body).await;
            created.map_err(|error| {
                place.problem(format!("the cluster refuses the CRD {name}: {error}"))
            })?;
            self.crds.insert(name.to_owned(), crd.clone());
        }
        Ok(())
    }

    /// Waits until every kind of these CRDs can be discovered and listed.
    pub async fn await_served(&mut self, crds: &[(Place, Value)]) -> Result<(), Problem> {
        let new: BTreeMap<&str, _> = crds
            .iter()
            .map(|crd| (name_of(&crd.1), crd))
            .filter(|(name, _)| !self.served.contains(*name))
            .collect();
        let admin = &self.admin;
        let kinds = new.values().flat_map(|(place, crd)| {
            served_versions(crd).map(move |(served, _)| (place, served.resource))
        });
        let waits = kinds.map(|(place, resource)| async move {
            let collection = Collection::all(resource.clone());
            let served = eventually(|| async {
                Ok(admin.discover(&resource.kind).await?.is_some()
                    && admin.list(&collection).await.is_ok())
            });
            served.await.map_err(|why| {
                place.problem(format!("the cluster does not serve {}: {why}", resource.kind))
            })
        });
        futures::future::try_join_all(waits).await?;
        self.served.extend(new.into_keys().map(str::to_owned));
        Ok(())
    }

    pub async fn ensure_namespace(&mut self, name: &str) -> Result<(), ApiError> {
        if name.is_empty() || self.namespaces.contains(name) {
            return Ok(());
        }
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let resource = Resource::namespaces();
        match self.create(resource, namespace).await {
            Err(error) if !error.is_conflict() => return Err(error),
            _ => self.namespaces.insert(name.to_owned()),
        };
        Ok(())
    }

    /// Those that it has been given, beside the ones that every cluster has.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.iter().map(String::as_str)
    }

    /// A user with exactly the rights that `pack` grants this program.
    pub async fn account_for(&mut self, program: &Program) -> Result<String, String> {
        let rights = Rights::of(&program.manifest, &program.reach);
        self.account(program, rights, program.manifest.kinds().map(KindUse::resource)).await
    }

    /// As [`Fixture::account_for`], for a member's credential.
    pub async fn account_in_member(&mut self, program: &Program) -> Result<String, String> {
        let rights = Rights::in_members(&program.manifest, &program.reach);
        let listed = program.manifest.member_uses.iter().map(KindUse::resource);
        self.account(program, rights, listed).await
    }

    /// As [`Fixture::account_for`], for the host itself.
    pub async fn account_to_find_members(
        &mut self,
        program: &Program,
        grant: &MemberGrant,
    ) -> Result<String, String> {
        let rights = Rights::to_find_members(grant, &program.reach.host_namespace);
        self.account(program, rights, [Resource::secrets()].into_iter()).await
    }

    /// Different rights get different users, because nothing says when a revocation has taken
    /// effect. `listed` is what they allow to be listed.
    async fn account(
        &mut self,
        program: &Program,
        rights: Rights,
        listed: impl Iterator<Item = Resource>,
    ) -> Result<String, String> {
        let listed = Vec::from_iter(listed);
        if let Some((_, user)) = self.accounts.iter().find(|(granted, _)| *granted == rights) {
            return Ok(user.clone());
        }
        let plugin = format!("{}-{}", program.name, self.accounts.len() + 1);
        let host_namespace = &program.reach.host_namespace;
        for (resource, object) in (Install { host_namespace, plugin: &plugin }).objects(&rights) {
            let namespace = self.ensure_namespace(metadata_text(&object, "namespace")).await;
            let created = namespace.and(self.create(resource, object).await);
            created.map_err(|error| format!("cannot grant the plugin its rights: {error}"))?;
        }
        let user = marks::plugin_user(host_namespace, &plugin);
        let account = self.admin.impersonate(&user);
        for permission in rights.scopes().filter_map(|scope| sample(&listed, &rights, scope)) {
            eventually(|| account.allowed(&permission))
                .await
                .map_err(|why| format!("the plugin still may not {permission}: {why}"))?;
        }
        self.accounts.push((rights, user.clone()));
        Ok(user)
    }

    async fn create(&self, resource: Resource, object: Value) -> Result<(), ApiError> {
        let key = Key::new(metadata_text(&object, "namespace"), name_of(&object));
        let request = Request { strict: true, ..Request::new(resource, key, Verb::Create(object)) };
        self.admin.write(request).await.map(drop)
    }
}

/// One permission that holds only once this scope's role and binding are both in force.
fn sample(listed: &[Resource], rights: &Rights, scope: &Scope) -> Option<Permission> {
    let namespace = Some(scope.namespace()).filter(|namespace| !namespace.is_empty());
    let lists = listed.iter().map(|resource| ("list", resource.clone()));
    let created = [Resource::namespaced("events.k8s.io/v1", "Event", "events"), access_reviews()];
    let mut candidates = lists.chain(created.map(|resource| ("create", resource)));
    let (verb, resource) = candidates.find(|(verb, resource)| {
        let allows =
            |namespace| rights.allows(verb, resource.kind.group(), &resource.plural, namespace);
        allows(namespace) && (namespace.is_none() || !allows(None))
    })?;
    Some(Permission { verb, resource, subresource: None, namespace: namespace.map(Into::into) })
}

pub async fn eventually<F: Future<Output = Result<bool, ApiError>>>(
    condition: impl Fn() -> F,
) -> Result<(), String> {
    let deadline = tokio::time::Instant::now() + TIMEOUT;
    loop {
        match condition().await {
            Ok(true) => return Ok(()),
            _ if tokio::time::Instant::now() < deadline => tokio::time::sleep(POLL_INTERVAL).await,
            Ok(false) => return Err(format!("waited {} s", TIMEOUT.as_secs())),
            Err(error) => return Err(error.message),
        }
    }
}

fn name_of(object: &Value) -> &str {
    metadata_text(object, "name")
}

pub fn access_reviews() -> Resource {
    let api_version = "authorization.k8s.io/v1";
    Resource::cluster_scoped(api_version, "SubjectAccessReview", "subjectaccessreviews")
}
