//! Scenarios on real API servers. One hub serves them all, one after another, and so does each
//! member: the objects of each are removed when it ends, and CRDs, namespaces and accounts stay for
//! the next.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::Value;
use windlass_cluster::Cluster;
use windlass_model::webhook::{Conversion, Phase};
use windlass_model::{KindUse, Manifest, Program, Setup};

use super::endpoint::Endpoint;
use super::fixture::Fixture;
use super::fleet::Fleet;
use super::services::RealServices;
use super::steps::{ScenarioRun, Variant};
use super::versions::Plugin;
use super::webhooks::{Reached, Webhooks};
use crate::clock::VirtualClock;
use crate::report::{Failure, Mode, Outcome};
use crate::scenario::{Member, Place, Scenario};

/// A source of throwaway API servers with no controllers.
#[async_trait(?Send)]
pub trait Server {
    /// An administrator's access to a new, empty server, and a value whose drop stops it.
    async fn start(&self) -> Result<(Arc<dyn Cluster>, Box<dyn Any>)>;
}

/// A server, and what keeps it running.
type Running = (Fixture, Box<dyn Any>);

pub struct Live<'a> {
    server: &'a dyn Server,
    services: Option<Arc<RealServices>>,
    running: Option<Running>,
    /// Those that earlier scenarios have left empty.
    spare_members: Vec<Running>,
    /// None until a plugin has webhooks.
    endpoint: Option<Arc<Endpoint>>,
}

/// A scenario, and what its hub needs.
struct Case<'a> {
    scenario: &'a Scenario,
    plugin: &'a Plugin,
    conversions: Vec<Conversion>,
    /// Those that the plugin converts name the endpoint.
    crds: Vec<(Place, Value)>,
}

impl<'a> Live<'a> {
    pub fn new(server: &'a dyn Server) -> Self {
        Self { server, services: None, running: None, spare_members: Vec::new(), endpoint: None }
    }

    /// Without these, a scenario with a real service is skipped.
    pub fn reaching(self, services: Option<RealServices>) -> Self {
        Self { services: services.map(Arc::new), ..self }
    }

    /// Runs the scenarios in order, and reports each as it ends. An error means that no server
    /// could be had.
    pub async fn run(
        &mut self,
        scenarios: &[(&Scenario, &Plugin)],
        mut report: impl FnMut(Outcome),
    ) -> Result<()> {
        let cases = scenarios.iter().map(|(scenario, plugin)| self.case(scenario, plugin));
        let cases = cases.collect::<Result<Vec<_>>>()?;
        for (index, case @ Case { scenario, plugin, .. }) in cases.iter().enumerate() {
            let is_real = scenario.real_services().next().is_some();
            let services = self.services.clone().filter(|_| is_real);
            if is_real && services.is_none() {
                continue;
            }
            // With no namespace controller a Namespace is never removed, so it must meet no other
            // scenario. Nor must a CRD that comes and goes.
            let program = Program::describe(plugin.guest.clone(), scenario.setup()).ok();
            let manifest = program.as_ref().map(|program| &*program.manifest);
            let alone = scenario.involves_namespaces("", manifest) || scenario.changes_crds("");
            let suits = |fixture: &Fixture| !alone && fixture.suits(&case.crds);
            let reusable = self.running.take().filter(|(fixture, _)| suits(fixture));
            let (mut fixture, process) = match reusable {
                Some(running) => running,
                None if alone => self.start(&cases[index..=index]).await?,
                None => self.start(&cases[index..]).await?,
            };
            let mut members = self.members_for(scenario, manifest).await?;
            let started = Instant::now();
            let (result, cleared) =
                run_one(&mut fixture, &mut members, case, services, self.endpoint.clone()).await;
            self.spare_members.append(&mut members);
            report(Outcome::new(scenario, Mode::Live, 1, started, result));
            self.running = (cleared && !alone).then_some((fixture, process));
        }
        Ok(())
    }

    fn case<'c>(&mut self, scenario: &'c Scenario, plugin: &'c Plugin) -> Result<Case<'c>> {
        let mut case =
            Case { scenario, plugin, conversions: Vec::new(), crds: scenario.crds.clone() };
        if !plugin.swaps.values().chain([&plugin.guest]).any(|guest| guest.has_webhooks()) {
            return Ok(case);
        }
        let start = || Endpoint::start().map(Arc::new).context("cannot serve the webhooks");
        let endpoint = self.endpoint.take().map_or_else(start, Ok)?;
        case.conversions = scenario.conversions(plugin);
        case.crds.iter_mut().for_each(|(_, crd)| endpoint.claim(crd, &case.conversions));
        self.endpoint = Some(endpoint);
        Ok(case)
    }

    /// A server for each member, in order. A spare one that does not suit gives way to a new one.
    async fn members_for(
        &mut self,
        scenario: &Scenario,
        manifest: Option<&Manifest>,
    ) -> Result<Vec<Running>> {
        let mut take = |member| {
            let suits = |(fixture, _): &Running| scenario.may_reuse(fixture, member, manifest);
            let found = self.spare_members.iter().position(suits);
            found.map(|index| self.spare_members.remove(index))
        };
        let reused = Vec::from_iter(scenario.members.iter().map(&mut take));
        let wanted = reused.iter().filter(|server| server.is_none()).count();
        self.spare_members.truncate(self.spare_members.len().saturating_sub(wanted));
        let server = self.server;
        let servers = reused.into_iter().map(|reused| async move {
            let Some(running) = reused else {
                let (admin, process) = server.start().await?;
                return Ok((Fixture::new(admin, false), process));
            };
            Ok(running)
        });
        futures::future::try_join_all(servers).await
    }

    /// A server delays writes to a kind for the first seconds of its CRD, so all are installed now.
    async fn start(&self, upcoming: &[Case<'_>]) -> Result<Running> {
        let (admin, process) = self.server.start().await?;
        let mut fixture = Fixture::new(admin, false);
        let mut installed = Vec::new();
        for Case { crds, .. } in upcoming {
            // A CRD that is refused here is reported when its scenario's turn comes.
            if fixture.suits(crds) && fixture.install(crds).await.is_ok() {
                installed.extend(crds.iter().cloned());
            }
        }
        let _ = fixture.await_served(&installed).await;
        Ok((fixture, process))
    }
}

/// Also returns whether the hub is fit for another scenario, and stops the members that are not.
async fn run_one(
    hub: &mut Fixture,
    members: &mut Vec<Running>,
    Case { scenario, plugin, conversions, crds }: &Case<'_>,
    services: Option<Arc<RealServices>>,
    endpoint: Option<Arc<Endpoint>>,
) -> (Result<(), Box<Failure>>, bool) {
    let of_members = members.iter_mut().map(|(fixture, _)| (fixture, &scenario.crds));
    let ready = [(&mut *hub, crds)].into_iter().chain(of_members).map(|(fixture, crds)| async {
        fixture.install(crds).await?;
        fixture.await_served(crds).await
    });
    if let Some(problem) = futures::future::join_all(ready).await.into_iter().find_map(Result::err)
    {
        return (Err(problem.into()), true);
    }
    // Events stay behind, and their names come from the seed.
    let clock = Arc::new(VirtualClock::new(scenario.clock, rand::random()));
    let (admin, conversions) = (hub.admin.clone(), conversions.clone());
    let reached = endpoint.map(|endpoint| Reached { endpoint, admin, conversions });
    let webhooks = Webhooks::new(scenario, clock.clone(), reached);
    let fixtures = members.iter_mut().map(|(fixture, _)| fixture);
    let fleet = Fleet::new(scenario, hub, fixtures, clock.clone(), webhooks);
    let mut run =
        ScenarioRun::new(scenario, plugin, fleet, clock, Variant::Live(services.as_ref()));
    let told = run.play().await.map(drop);
    let (is_hub_clear, are_clear) =
        (run.fleet.clear_hub().await.is_ok(), run.fleet.clear_members().await);
    drop(run);
    let mut are_fit = are_clear.into_iter().zip(&scenario.members);
    members.retain(|_| {
        are_fit.next().is_some_and(|(is_clear, it)| is_clear && !scenario.changes_crds(&it.name))
    });
    (told, is_hub_clear)
}

impl Scenario {
    /// Those that are granted to any version that it runs.
    fn conversions(&self, plugin: &Plugin) -> Vec<Conversion> {
        let (mut guest, mut settings, mut all) = (&plugin.guest, &self.config.settings, Vec::new());
        for (index, step) in self.steps.iter().enumerate() {
            if index > 0 && step.swap.is_none() && step.settings.is_none() {
                continue;
            }
            guest = step.swap.as_ref().and_then(|path| plugin.swaps.get(path)).unwrap_or(guest);
            settings = step.settings.as_ref().unwrap_or(settings);
            let setup = Setup { settings: settings.clone(), ..self.setup() };
            let Ok(program) = Program::describe(guest.clone(), setup) else { continue };
            let grant = self.webhooks.grant(&program.manifest);
            let declared = program.manifest.webhooks.convert.iter();
            all.extend(
                declared.filter(|it| grant.allows(Phase::Convert, &it.resource().kind)).cloned(),
            );
        }
        all
    }

    fn changes_crds(&self, cluster: &str) -> bool {
        self.changes_in(cluster).any(|change| change.target.is_crd())
    }

    fn involves_namespaces(&self, cluster: &str, manifest: Option<&Manifest>) -> bool {
        let is_namespace = |(_, used): (_, &KindUse)| used.kind().is_namespace();
        manifest.is_some_and(|manifest| manifest.kinds_in(cluster).any(is_namespace))
            || self.changes_in(cluster).any(|change| change.target.is_namespace())
    }

    /// Whether nothing that earlier scenarios have left in a server would show in this member.
    fn may_reuse(&self, fixture: &Fixture, member: &Member, manifest: Option<&Manifest>) -> bool {
        let minds_namespaces =
            member.namespaces.is_some() || self.involves_namespaces(&member.name, manifest);
        let mut own = self.namespaces_of(member);
        own.extend(self.config.namespaces.iter().flatten().map(String::as_str));
        own.extend(["default", &self.host_namespace]);
        fixture.suits(&self.crds)
            && !self.changes_crds("")
            && !self.changes_crds(&member.name)
            && (!minds_namespaces || fixture.namespaces().all(|name| own.contains(name)))
    }
}
