//! One run of one scenario, step by step.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use windlass_cluster::Clock;
use windlass_model::time::Millis;

use super::accounts::Accounts;
use super::check::Checks;
use super::fleet::Fleet;
use super::host::Host;
use super::journal::{Journal, StepPage};
use super::probe;
use super::proxy::ProxyState;
use super::services::{RealServices, Services};
use super::trace::{StepTrace, Trace};
use super::traffic::Traffic;
use super::versions::{Plugin, Versions};
use crate::clock::VirtualClock;
use crate::faults::FaultAt;
use crate::pattern::Captures;
use crate::report::{Failure, Problem};
use crate::scenario::{Place, Scenario, Step};

/// A plugin that polls every ten seconds can be followed for more than a week in one step.
const MAX_TIMERS: usize = 100_000;

#[derive(Clone, Copy)]
pub(crate) enum Variant<'a> {
    /// Undisturbed, with this seed for its randomness.
    Clean(u64),
    /// As `Clean`, but only to see what happens: nothing is checked.
    Survey(u64),
    /// Undisturbed, on a real server, and perhaps with real services.
    Live(Option<&'a Arc<RealServices>>),
    /// With a fault, and what the undisturbed run did.
    Faulted(FaultAt, &'a Trace),
}

pub struct ScenarioRun<'a> {
    scenario: &'a Scenario,
    variant: Variant<'a>,
    clock: Arc<VirtualClock>,
    journal: Arc<Journal>,
    pub fleet: Fleet<'a>,
    /// None until a version has been accepted.
    host: Option<Host>,
    versions: Versions<'a>,
    captures: Captures,
}

impl<'a> ScenarioRun<'a> {
    pub fn new(
        scenario: &'a Scenario,
        plugin: &'a Plugin,
        fleet: Fleet<'a>,
        clock: Arc<VirtualClock>,
        variant: Variant<'a>,
    ) -> Self {
        let mut traffic = Traffic::default();
        if let Variant::Faulted(fault, _) = variant {
            traffic.fault = Some(fault);
        }
        let real = if let Variant::Live(real) = variant { real } else { None };
        let proxy = Arc::new(ProxyState {
            names: scenario.names.clone(),
            traffic: Mutex::new(traffic),
            alarm: Notify::new(),
            lagging: watch::Sender::new(None),
            accounts: Mutex::new(Accounts::anonymous(&fleet.hub.cluster)),
            admin: fleet.hub.fixture.admin.clone(),
            services: Mutex::new(Services::new(scenario, real)),
            gates: fleet.gates.clone(),
        });
        let journal = Arc::new(Journal { proxy, pages: Mutex::default() });
        let versions = Versions::new(scenario, plugin, clock.clone(), journal.clone());
        let captures = Captures::new();
        Self { scenario, variant, clock, journal, fleet, host: None, versions, captures }
    }

    /// Stops the host at the end, and leaves the objects.
    pub async fn play(&mut self) -> Result<Trace, Box<Failure>> {
        let told = self.steps().await;
        self.host = None;
        self.fleet.hub.webhooks.stop();
        told
    }

    async fn steps(&mut self) -> Result<Trace, Box<Failure>> {
        self.fleet.assemble().await?;
        if let Variant::Live(Some(real)) = self.variant {
            for secret in &real.secrets {
                self.fleet.give_host(secret).await?;
            }
        }
        let mut steps = Vec::new();
        for (index, step) in self.scenario.steps.iter().enumerate() {
            let clean = match self.variant {
                Variant::Faulted(_, clean) => clean.steps.get(index),
                _ => None,
            };
            steps.push(self.step(step, clean).await.map_err(|problems| {
                let (calls, earlier_calls) =
                    self.journal.pages.lock().step.calls(&self.scenario.names);
                let step = Some(step.title.clone());
                Failure { step, fault: None, problems, calls, earlier_calls }
            })?);
        }
        if matches!(self.variant, Variant::Clean(_) | Variant::Live(_)) {
            self.check_refusals_were_used()?;
        }
        let warnings = Vec::from_iter(self.fleet.hub.webhooks.warning(self.scenario));
        let Traffic { requests, sends, reads, repeats, .. } =
            std::mem::take(&mut *self.journal.proxy.traffic.lock());
        Ok(Trace { requests, sends, reads, repeats, steps, warnings })
    }

    /// A `fail` with a misspelt name would let a scenario about a failure pass without one.
    fn check_refusals_were_used(&self) -> Result<(), Problem> {
        let traffic = self.journal.proxy.traffic.lock();
        let Some((object, &line)) = traffic.unused_refusals.first_key_value() else {
            return Ok(());
        };
        Err(Place { line, ..self.scenario.place.clone() }.problem(format!(
            "this `fail` refused nothing: the plugin did not write {object} while it was in force; \
             check the name, or put it in an earlier step"
        )))
    }

    /// `clean` is what the undisturbed run did in this step, if this run has a fault.
    async fn step(
        &mut self,
        step: &Step,
        clean: Option<&StepTrace>,
    ) -> Result<StepTrace, Vec<Problem>> {
        let place = Place { file: self.scenario.place.file.clone(), line: step.line };
        let here = |message: String| vec![place.problem(message)];
        let failing = self.host.as_ref().map(|host| host.runner.report().failing);
        let was_failing = failing.into_iter().flatten().map(|failing| failing.key).collect();

        self.begin(step, clean);
        let mut rejection = match self.host {
            None => self.versions.start_webhooks(step, &mut self.fleet).await.err(),
            Some(_) => None,
        };
        self.versions.check_rejection(step, rejection.as_deref())?;
        self.fleet.make(step, &place).await.map_err(|problem| vec![problem])?;
        if let Some(host) = self.host.as_mut().filter(|_| step.restart) {
            host.restart().await.map_err(here)?;
        }
        if rejection.is_none() {
            rejection = self.versions.change(step, &mut self.fleet, &mut self.host).await.err();
        }
        self.versions.check_rejection(step, rejection.as_deref())?;
        self.run(step.advance).await.map_err(here)?;

        let unlisted = |error| here(format!("cannot list the objects: {error}"));
        let remembers_sends = self.journal.proxy.services.lock().remembers_sends();
        let objects = match self.variant {
            // Nothing reads a live run's trace, and the lists would cost it time.
            Variant::Live(_) if !remembers_sends => Vec::new(),
            _ => self.fleet.census().await.map_err(unlisted)?,
        };
        let uids = objects.iter().map(|(_, object)| &*object.uid).collect();
        self.journal.proxy.services.lock().forget_all_but(&uids);
        let checks = Checks {
            place: &place,
            expect: &step.expect,
            host: self.host.as_ref(),
            journal: &self.journal,
            known: &self.captures,
            now: self.clock.now(),
        };
        let mut findings = checks.of_state(&self.fleet, rejection, clean.is_none()).await;
        match clean {
            Some(clean) => {
                checks.same_census(&mut findings, &objects, &clean.objects);
                checks.no_more_created(&mut findings, &clean.services);
            }
            None => checks.of_conduct(&mut findings, &was_failing),
        }
        let surveying = matches!(self.variant, Variant::Survey(_));
        if !findings.problems.is_empty() && !surveying {
            return Err(findings.problems);
        }
        self.captures.append(&mut findings.captured);

        if let Some(host) = self.host.as_mut().filter(|_| !surveying) {
            probe::resync(host, &self.fleet, &self.journal).await.map_err(here)?;
            if clean.is_none() {
                probe::later(host, &self.journal).await.map_err(here)?;
            }
        }
        let services = self.journal.proxy.services.lock().progress();
        self.journal.proxy.services.lock().end();
        let traffic = &mut *self.journal.proxy.traffic.lock();
        if let Some(clean) = clean {
            traffic.refusals = clean.refusals.clone();
        }
        let writes = std::mem::take(&mut self.journal.pages.lock().step.writes);
        let refusals = traffic.refusals.clone();
        let gauges = self.host.as_ref().map(Host::gauges).unwrap_or_default();
        Ok(StepTrace { objects, writes, failing: findings.failing, gauges, refusals, services })
    }

    fn begin(&self, step: &Step, clean: Option<&StepTrace>) {
        self.host.iter().for_each(|host| host.runner.pause(true));
        self.journal.pages.lock().step = StepPage::default();
        self.journal.proxy.services.lock().begin(step, clean.map(|clean| &clean.services));
        let traffic = &mut *self.journal.proxy.traffic.lock();
        traffic.events.clear();
        traffic.recent_reads.clear();
        for refusal in &step.refusals {
            if refusal.times > 0 {
                traffic.unused_refusals.entry(refusal.object.clone()).or_insert(refusal.line);
            }
            traffic.refusals.pending.insert(refusal.object.clone(), refusal.clone());
        }
        traffic.pinned = clean.map(|clean| clean.refusals.refused.clone()).unwrap_or_default();
    }

    async fn run(&mut self, advance: Option<Millis>) -> Result<(), String> {
        let end = self.clock.now().saturating_add(advance.unwrap_or(0));
        if let Some(host) = &mut self.host {
            host.resume(&self.fleet).await?;
            host.settle(&self.fleet).await?;
            let mut timers = 0;
            while let Some(due) = host.runner.next_timer().filter(|due| *due <= end) {
                timers += 1;
                if timers > MAX_TIMERS {
                    return Err(format!(
                        "more than {MAX_TIMERS} timers fall in this step; advance by less, or \
                         requeue and poll less often"
                    ));
                }
                self.clock.advance_to(due);
                host.settle(&self.fleet).await?;
            }
        }
        self.clock.advance_to(end);
        Ok(())
    }
}
