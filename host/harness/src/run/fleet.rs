//! The hub and the scenario's members, and the Secrets by which the host finds those.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use windlass_cluster::{ApiError, Cluster, Collection, Request, Verb};
use windlass_model::{Key, MemberGrant, Object, ObjectRef, Program, Resource, Selector, marks};

use super::accounts::Accounts;
use super::fixture::Fixture;
use super::gate::{Gate, REFUSED_KUBECONFIG};
use super::overlay::Overlay;
use super::webhooks::Webhooks;
use super::world::{DELETE, World};
use crate::clock::VirtualClock;
use crate::report::Problem;
use crate::scenario::format::MemberState;
use crate::scenario::{Member, Place, Scenario, Step, Target};
use crate::values::metadata_text;

/// What the plugin's grant selects Secrets by.
const MEMBER_LABEL: &str = "windlass.dev/member";

/// Every object that the scenario or the plugin has made and that still exists.
pub type Census = Vec<(ObjectRef, Arc<Object>)>;

pub struct Fleet<'a> {
    scenario: &'a Scenario,
    pub hub: World<'a>,
    members: BTreeMap<&'a str, World<'a>>,
    pub gates: Arc<BTreeMap<String, Gate>>,
}

impl<'a> Fleet<'a> {
    /// `members` has a cluster for each of the scenario's, in their order.
    pub fn new(
        scenario: &'a Scenario,
        hub: &'a mut Fixture,
        members: impl IntoIterator<Item = &'a mut Fixture>,
        clock: Arc<VirtualClock>,
        webhooks: Arc<Webhooks>,
    ) -> Self {
        let world = |fixture: &'a mut Fixture, webhooks| {
            let cluster = Overlay::new(fixture.admin.clone(), clock.clone());
            World::new(fixture, cluster, &scenario.names, webhooks)
        };
        let names = scenario.members.iter().map(|member| member.name.as_str());
        let member = |fixture| world(fixture, Webhooks::new(scenario, clock.clone(), None));
        let members = BTreeMap::from_iter(names.zip(members.into_iter().map(member)));
        let gates = members.keys().map(|name| (name.to_string(), Gate::default()));
        Self { scenario, hub: world(hub, webhooks), gates: Arc::new(gates.collect()), members }
    }

    /// The hub, under the empty name, and then the members.
    fn worlds(&self) -> impl Iterator<Item = (&str, &World<'a>)> {
        [("", &self.hub)].into_iter().chain(self.members.iter().map(|(name, it)| (*name, it)))
    }

    /// Gives each member its namespaces and its Secret.
    pub async fn assemble(&mut self) -> Result<(), Problem> {
        let scenario = self.scenario;
        for member in &scenario.members {
            let refused = |error: ApiError| {
                let place = Place { line: member.line, ..scenario.place.clone() };
                place.problem(format!("cannot set up member {}: {error}", member.name))
            };
            for namespace in scenario.namespaces_of(member) {
                let fixture = &mut self.world_mut(&member.name).fixture;
                fixture.ensure_namespace(namespace).await.map_err(refused)?;
            }
            self.set_state(member, MemberState::Ready).await.map_err(refused)?;
        }
        Ok(())
    }

    /// Puts a Secret in the host's namespace, whatever namespace it names.
    pub async fn give_host(&mut self, secret: &Value) -> Result<(), Problem> {
        let key = Key::new(self.scenario.host_namespace.as_str(), metadata_text(secret, "name"));
        let mut secret = secret.clone();
        secret["metadata"] = json!(key);
        let namespace = self.hub.fixture.ensure_namespace(&key.namespace).await;
        let request = Request::new(Resource::secrets(), key.clone(), Verb::Create(secret));
        namespace.and(self.hub.cluster.write(request).await).map(drop).map_err(|error| {
            self.scenario.place.problem(format!(
                "the server refused Secret {key} with status {}; its message is withheld, as it \
                 may quote the data",
                error.code
            ))
        })
    }

    /// States come first, so that the host hears of no change in a member that goes down.
    pub async fn make(&mut self, step: &Step, place: &Place) -> Result<(), Problem> {
        self.hub.denied.clear();
        self.hub.webhooks.witness.notes.lock().warnings.clear();
        let scenario = self.scenario;
        for member in &scenario.members {
            if let Some((name, state)) = step.members.iter().find(|(it, _)| *it == member.name) {
                let set = self.set_state(member, *state).await;
                set.map_err(|error| place.problem(format!("cannot change {name}: {error}")))?;
            }
        }
        for changes in step.changes.chunk_by(|one, next| one.target.cluster == next.target.cluster)
        {
            self.world_mut(&changes[0].target.cluster).make(step, changes).await?;
        }
        Ok(())
    }

    async fn set_state(&mut self, member: &Member, state: MemberState) -> Result<(), ApiError> {
        let was = self.gates[&member.name].state.send_replace(state);
        let kubeconfig = match state {
            MemberState::Refused => REFUSED_KUBECONFIG,
            _ => &member.name,
        };
        let data = json!({"value": BASE64_STANDARD.encode(kubeconfig)});
        let verb = match (was, state) {
            _ if was == state => return Ok(()),
            (_, MemberState::Removed) => DELETE,
            (MemberState::Removed, _) => {
                self.hub.fixture.ensure_namespace(&member.secret.namespace).await?;
                let mut labels = member.labels.clone();
                labels.entry(MEMBER_LABEL.into()).or_insert_with(|| "true".into());
                let mut metadata = json!(member.secret);
                metadata["labels"] = json!(labels);
                Verb::Create(
                    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}),
                )
            }
            _ => Verb::MergePatch(json!({ "data": data })),
        };
        self.hub
            .cluster
            .write(Request::new(Resource::secrets(), member.secret.clone(), verb))
            .await
            .map(drop)
    }

    fn world_mut(&mut self, cluster: &str) -> &mut World<'a> {
        self.members.get_mut(cluster).unwrap_or(&mut self.hub)
    }

    /// It selects the Secrets of all the scenario's members.
    pub fn grant(&self) -> MemberGrant {
        let homes = self.scenario.members.iter().map(|it| it.secret.namespace.to_string());
        MemberGrant { selector: Some(Selector::having(MEMBER_LABEL)), namespaces: homes.collect() }
    }

    /// The clusters as the accounts that hold just this program's rights.
    pub async fn accounts_for(&mut self, program: &Program) -> Result<Accounts, String> {
        let user = self.hub.fixture.account_for(program).await?;
        let plugin = self.hub.cluster.impersonate(&user);
        let mut accounts = Accounts { host: plugin.clone(), plugin, members: BTreeMap::new() };
        if program.manifest.member_uses.is_empty() {
            return Ok(accounts);
        }
        let grant = self.grant();
        let user = self.hub.fixture.account_to_find_members(program, &grant).await?;
        accounts.host = self.hub.cluster.impersonate(&user);
        for (name, world) in &mut self.members {
            let user = world.fixture.account_in_member(program).await?;
            accounts.members.insert(name.to_string(), world.cluster.impersonate(&user));
        }
        Ok(accounts)
    }

    pub async fn get(&self, target: &Target) -> Result<Option<Object>, ApiError> {
        self.members.get(target.cluster.as_str()).unwrap_or(&self.hub).get(target).await
    }

    pub async fn census(&self) -> Result<Census, ApiError> {
        let mut census = Census::new();
        for (cluster, world) in self.worlds() {
            census.extend(world.census().await?.into_iter().map(|(resource, object)| {
                (ObjectRef::new(resource.kind, object.key.clone()).within(cluster), object)
            }));
        }
        Ok(census)
    }

    /// See [`World::catch_up`].
    pub async fn catch_up(&self) -> Result<(), String> {
        for (_, world) in self.worlds() {
            world.catch_up().await?;
        }
        Ok(())
    }

    /// Empties the hub of the scenario's objects, and of the intents that its host has left.
    pub async fn clear_hub(&self) -> Result<(), ApiError> {
        let intents = Collection::within(Resource::config_maps(), &self.scenario.host_namespace);
        let admin = &self.hub.fixture.admin;
        for intent in admin.list(&intents.matching(Selector::having(marks::SENT_BY))).await?.objects
        {
            admin.write(Request::new(Resource::config_maps(), intent.key.clone(), DELETE)).await?;
        }
        self.hub.clear().await
    }

    /// Empties each member, and says of each whether nothing that the scenario made is left in it.
    pub async fn clear_members(&self) -> Vec<bool> {
        let cleared = self.members.values().map(|world| async { world.clear().await.is_ok() });
        futures::future::join_all(cleared).await
    }
}
