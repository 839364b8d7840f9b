//! Scenarios on a real API server. One server serves them all, one after another: the objects of
//! each are removed when it ends, and CRDs, namespaces and accounts stay for the next.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use async_trait::async_trait;
use windlass_cluster::Cluster;
use windlass_model::Program;

use super::fixture::Fixture;
use super::steps::{Plugin, ScenarioRun, Variant};
use crate::clock::VirtualClock;
use crate::report::{Failure, Mode, Outcome};
use crate::scenario::Scenario;

/// A source of throwaway API servers with no controllers.
#[async_trait(?Send)]
pub trait Server {
    /// An administrator's access to a new, empty server, and a value whose drop stops it.
    async fn start(&self) -> Result<(Arc<dyn Cluster>, Box<dyn Any>)>;
}

pub struct Live<'a> {
    server: &'a dyn Server,
    running: Option<(Fixture, Box<dyn Any>)>,
}

impl<'a> Live<'a> {
    pub fn new(server: &'a dyn Server) -> Self {
        Self { server, running: None }
    }

    /// Runs the scenarios in order, and reports each as it ends. An error means that no server
    /// could be had.
    pub async fn run(
        &mut self,
        scenarios: &[(&Scenario, &Plugin)],
        mut report: impl FnMut(Outcome),
    ) -> Result<()> {
        for (index, (scenario, plugin)) in scenarios.iter().enumerate() {
            // With no namespace controller a Namespace is never removed, so it must meet no other
            // scenario. Nor must a CRD that comes and goes.
            let alone = scenario.involves_namespaces(plugin) || scenario.changes_crds();
            let suits = |fixture: &Fixture| !alone && fixture.suits(&scenario.crds);
            let reusable = self.running.take().filter(|(fixture, _)| suits(fixture));
            let (mut fixture, process) = match reusable {
                Some(running) => running,
                None if alone => self.start(&scenarios[index..=index]).await?,
                None => self.start(&scenarios[index..]).await?,
            };
            let started = Instant::now();
            let (result, cleared) = run_one(&mut fixture, scenario, plugin).await;
            report(Outcome::new(scenario, Mode::Live, 1, started, result));
            self.running = (cleared && !alone).then_some((fixture, process));
        }
        Ok(())
    }

    /// A server delays writes to a kind for the first seconds of its CRD, so all are installed now.
    async fn start(&self, upcoming: &[(&Scenario, &Plugin)]) -> Result<(Fixture, Box<dyn Any>)> {
        let (admin, process) = self.server.start().await?;
        let mut fixture = Fixture::new(admin, false);
        let mut installed = Vec::new();
        for (scenario, _) in upcoming {
            // A CRD that is refused here is reported when its scenario's turn comes.
            if fixture.suits(&scenario.crds) && fixture.install(&scenario.crds).await.is_ok() {
                installed.extend(scenario.crds.iter().cloned());
            }
        }
        let _ = fixture.await_served(&installed).await;
        Ok((fixture, process))
    }
}

/// Also returns whether the server is fit for another scenario.
async fn run_one(
    fixture: &mut Fixture,
    scenario: &Scenario,
    plugin: &Plugin,
) -> (Result<(), Box<Failure>>, bool) {
    let ready = match fixture.install(&scenario.crds).await {
        Ok(()) => fixture.await_served(&scenario.crds).await,
        refused => refused,
    };
    if let Err(problem) = ready {
        return (Err(problem.into()), true);
    }
    // Events stay behind, and their names come from the seed.
    let clock = Arc::new(VirtualClock::new(scenario.clock, rand::random()));
    let mut run = ScenarioRun::new(scenario, plugin, fixture, clock, Variant::Live);
    let told = run.play().await.map(drop);
    (told, run.world.clear().await.is_ok())
}

impl Scenario {
    fn changes_crds(&self) -> bool {
        self.steps.iter().flat_map(|step| &step.changes).any(|change| change.target.is_crd())
    }

    fn involves_namespaces(&self, plugin: &Plugin) -> bool {
        let used = Program::describe(plugin.guest.clone(), self.setup())
            .is_ok_and(|program| program.manifest.kinds().any(|used| used.kind().is_namespace()));
        let mut changes = self.steps.iter().flat_map(|step| &step.changes);
        used || changes.any(|change| change.target.served.resource.kind.is_namespace())
    }
}
