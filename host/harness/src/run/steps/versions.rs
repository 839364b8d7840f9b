//! Starts the version of the plugin that a step asks for.

use std::collections::BTreeMap;
use std::sync::Arc;

use windlass_model::service::ServiceGrant;
use windlass_model::{DescribeError, KindUse, Limits, Program, Setup};

use super::ScenarioRun;
use crate::memory::Webhooks as _;
use crate::report::Problem;
use crate::run::host::Host;
use crate::run::proxy::Proxy;
use crate::run::unused::check_all_is_used;
use crate::scenario::{Place, Step};

const REJECTS_SETTINGS: &str = "the plugin rejects its settings: ";
const CORRECT_SETTINGS: &str = "; correct the scenario's `settings`, as plugin.yaml is not read";

impl ScenarioRun<'_> {
    /// One that the step does not expect is a problem at the setting to blame, or else at the step.
    pub(super) fn check_rejection(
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
            name: self.host.as_ref().map(|host| host.program().name.to_string()).or(first.name),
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
    pub(super) async fn start_webhooks(&mut self, step: &Step) -> Result<(), String> {
        let swap = step.swap.as_ref().and_then(|path| self.plugin.swaps.get(path));
        if self.host.is_some() || !swap.unwrap_or(&self.guest).has_webhooks() {
            return Ok(());
        }
        let (program, services) = self.describe(step)?;
        if program.manifest.webhooks.is_empty() {
            return Ok(());
        }
        let accounts = self.fleet.accounts_for(&program).await?;
        *self.journal.proxy.accounts.lock() = accounts;
        self.load_webhooks(&program, services).await
    }

    /// As the host's shadow does, it refuses a version that would damage an object by converting it.
    async fn load_webhooks(
        &self,
        program: &Program,
        services: BTreeMap<String, ServiceGrant>,
    ) -> Result<(), String> {
        let hub = &self.fleet.hub;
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
    pub(super) async fn change_version(&mut self, step: &Step) -> Result<(), String> {
        if self.host.is_some() && step.swap.is_none() && step.settings.is_none() {
            return Ok(());
        }
        let (program, services) = self.describe(step)?;
        let accounts = self.fleet.accounts_for(&program).await?;
        let old_accounts = std::mem::replace(&mut *self.journal.proxy.accounts.lock(), accounts);
        let old_webhooks = self.fleet.hub.webhooks.version();
        if let Err(why) = self.start(program.clone(), services).await {
            *self.journal.proxy.accounts.lock() = old_accounts;
            self.fleet.hub.webhooks.restore(old_webhooks).await?;
            return Err(why);
        }
        self.guest = program.guest.clone();
        step.settings.iter().for_each(|settings| self.settings.clone_from(settings));
        Ok(())
    }

    async fn start(
        &mut self,
        program: Arc<Program>,
        services: BTreeMap<String, ServiceGrant>,
    ) -> Result<(), String> {
        if self.host.is_some() {
            self.load_webhooks(&program, services.clone()).await?;
        }
        match &mut self.host {
            Some(host) => host.switch(program, services).await,
            None => {
                let (clock, journal) = (self.clock.clone(), self.journal.clone());
                Host::start(program, self.fleet.grant(), services, clock, journal)
                    .await
                    .map(|host| self.host = Some(host))
            }
        }
    }
}
