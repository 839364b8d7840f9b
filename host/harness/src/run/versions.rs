//! Starts the version of the plugin that a step asks for.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value};
use windlass_model::service::ServiceGrant;
use windlass_model::{DescribeError, Guest, KindUse, Limits, Program, Setup};

use super::fleet::Fleet;
use super::host::Host;
use super::journal::Journal;
use super::proxy::Proxy;
use super::unused::check_all_is_used;
use crate::clock::VirtualClock;
use crate::memory::Webhooks as _;
use crate::report::Problem;
use crate::scenario::{Place, Scenario, Step};

const REJECTS_SETTINGS: &str = "the plugin rejects its settings: ";
const CORRECT_SETTINGS: &str = "; correct the scenario's `settings`, as plugin.yaml is not read";

/// The code under test.
#[derive(Clone)]
pub struct Plugin {
    pub guest: Arc<dyn Guest>,
    /// A guest for each of [`Scenario::swaps`].
    pub swaps: BTreeMap<PathBuf, Arc<dyn Guest>>,
}

impl Plugin {
    pub fn new(guest: Arc<dyn Guest>) -> Self {
        Self { guest, swaps: BTreeMap::new() }
    }
}

pub struct Versions<'a> {
    scenario: &'a Scenario,
    plugin: &'a Plugin,
    clock: Arc<VirtualClock>,
    journal: Arc<Journal>,
    /// With `settings`, the version that was last accepted, or else the first.
    guest: Arc<dyn Guest>,
    settings: Map<String, Value>,
}

impl<'a> Versions<'a> {
    pub fn new(
        scenario: &'a Scenario,
        plugin: &'a Plugin,
        clock: Arc<VirtualClock>,
        journal: Arc<Journal>,
    ) -> Self {
        let (guest, settings) = (plugin.guest.clone(), scenario.config.settings.clone());
        Self { scenario, plugin, clock, journal, guest, settings }
    }

    /// One that the step does not expect is a problem at the setting to blame, or else at the step.
    pub fn check_rejection(
        &self,
        step: &Step,
        rejection: Option<&str>,
    ) -> Result<(), Vec<Problem>> {
        let Some(why) = rejection.filter(|_| step.expect.rejected.is_none()) else { return Ok(()) };
        let settings = step.settings.as_ref().unwrap_or(&self.settings);
        let reason =
            why.strip_prefix(REJECTS_SETTINGS).and_then(|it| it.strip_suffix(CORRECT_SETTINGS));
        let line = reason.and_then(|reason| self.scenario.line_of_refused(step, settings, reason));
        let place = Place { line: line.unwrap_or(step.line), ..self.scenario.place.clone() };
        Err(vec![place.problem(format!("the plugin cannot start: {why}"))])
    }

    /// The version that the step starts or swaps to, and the grants of its services.
    fn describe(
        &self,
        step: &Step,
        host: Option<&Host>,
    ) -> Result<(Arc<Program>, BTreeMap<String, ServiceGrant>), String> {
        let guest = match &step.swap {
            Some(path) => self
                .plugin
                .swaps
                .get(path)
                .ok_or_else(|| format!("{} was not loaded", path.display()))?,
            None => &self.guest,
        };
        let settings = step.settings.as_ref().unwrap_or(&self.settings);
        let first = self.scenario.setup();
        let setup = Setup {
            // As in a cluster, where the ConfigMap names the plugin.
            name: host.map(|host| host.program().name.to_string()).or(first.name),
            settings: settings.clone(),
            // One call at a time gives the writes an order that a scenario can state.
            limits: Limits { concurrency: 1, ..first.limits },
            ..first
        };
        let program = Program::describe(guest.clone(), setup).map_err(|error| match error {
            DescribeError::Settings(why) => format!("{REJECTS_SETTINGS}{why}{CORRECT_SETTINGS}"),
            other => other.to_string(),
        })?;
        let names = &self.scenario.names;
        let is_missing = |used: &&KindUse| !used.optional && names.served(&used.kind()).is_none();
        let unserved = program.manifest.all_kinds().find(is_missing);
        if let Some(kind) = unserved.map(|used| used.kind()) {
            return Err(format!(
                "it uses {kind}, which no CRD of this scenario defines; put the CRD in the \
                 plugin's crds folder, or list it under `crds`"
            ));
        }
        let changes_version = |step: &Step| step.swap.is_some() || step.settings.is_some();
        if !self.scenario.steps.iter().any(changes_version) {
            check_all_is_used(self.scenario, &program.manifest)?;
        }
        let services =
            self.journal.proxy.services.lock().grants_for(self.scenario, &program.manifest)?;
        Ok((program, services))
    }

    /// The first version's webhooks see the first step's changes, which its host finds already made.
    pub async fn start_webhooks(&self, step: &Step, fleet: &mut Fleet<'_>) -> Result<(), String> {
        let swap = step.swap.as_ref().and_then(|path| self.plugin.swaps.get(path));
        if !swap.unwrap_or(&self.guest).has_webhooks() {
            return Ok(());
        }
        let (program, services) = self.describe(step, None)?;
        if program.manifest.webhooks.is_empty() {
            return Ok(());
        }
        let accounts = fleet.accounts_for(&program).await?;
        *self.journal.proxy.accounts.lock() = accounts;
        self.load_webhooks(&program, services, fleet).await
    }

    /// As the host's shadow does, it refuses a version that would damage an object by converting it.
    async fn load_webhooks(
        &self,
        program: &Program,
        services: BTreeMap<String, ServiceGrant>,
        fleet: &Fleet<'_>,
    ) -> Result<(), String> {
        let hub = &fleet.hub;
        hub.webhooks
            .load(program, Proxy::for_webhooks(self.journal.proxy.clone()), services)
            .await?;
        if program.manifest.webhooks.convert.is_empty() {
            return Ok(());
        }
        for (resource, object) in hub.census().await.map_err(|error| error.message)? {
            if let Some(loss) = hub.webhooks.loss(&object.value()) {
                return Err(format!(
                    "{}: {loss}",
                    self.scenario.names.name(&resource.kind, &object.key)
                ));
            }
        }
        Ok(())
    }

    /// Starts the plugin, or swaps it if the step says so. After an error the old version carries
    /// on.
    pub async fn change(
        &mut self,
        step: &Step,
        fleet: &mut Fleet<'_>,
        host: &mut Option<Host>,
    ) -> Result<(), String> {
        if host.is_some() && step.swap.is_none() && step.settings.is_none() {
            return Ok(());
        }
        let (program, services) = self.describe(step, host.as_ref())?;
        let accounts = fleet.accounts_for(&program).await?;
        let old_accounts = std::mem::replace(&mut *self.journal.proxy.accounts.lock(), accounts);
        let old_webhooks = fleet.hub.webhooks.version();
        if let Err(why) = self.start(program.clone(), services, fleet, host).await {
            *self.journal.proxy.accounts.lock() = old_accounts;
            fleet.hub.webhooks.restore(old_webhooks).await?;
            return Err(why);
        }
        self.guest = program.guest.clone();
        step.settings.iter().for_each(|settings| self.settings.clone_from(settings));
        Ok(())
    }

    async fn start(
        &self,
        program: Arc<Program>,
        services: BTreeMap<String, ServiceGrant>,
        fleet: &Fleet<'_>,
        host: &mut Option<Host>,
    ) -> Result<(), String> {
        if host.is_some() {
            self.load_webhooks(&program, services.clone(), fleet).await?;
        }
        match host {
            Some(host) => host.switch(program, services).await,
            None => {
                let (clock, journal) = (self.clock.clone(), self.journal.clone());
                Host::start(program, fleet.grant(), services, clock, journal)
                    .await
                    .map(|started| *host = Some(started))
            }
        }
    }
}
