//! The version that reconciles, and its runner.

use std::sync::Arc;

use tokio::sync::watch;

use super::roles;
use crate::standing::{Activity};
use windlass_reconcile::{Reconciler, Runner, RunnerOptions};
use windlass_model::{PRIMARY, Selector, Report};
use windlass_cluster::{Task};

pub(super) struct Running {
    /// A trial holds it weakly.
    pub runner: Arc<Runner>,
    pub reconciler: Arc<Reconciler>,
    /// A copy, since a report of thousands of failures is costly to make.
    report: Report,
    report_changes: watch::Receiver<()>,
    _roles: Task,
}

impl Running {
    pub fn start(reconciler: Arc<Reconciler>, options: RunnerOptions) -> Self {
        let runner = Arc::new(Runner::start(reconciler.clone(), options));
        let _roles = Task::spawn(roles::keep(Arc::downgrade(&runner)));
        Self {
            _roles,
            report_changes: runner.report_changes(),
            report: runner.report(),
            runner,
            reconciler,
        }
    }

    /// Returns the version that was active.
    pub fn switch(&mut self, reconciler: Arc<Reconciler>) -> Arc<Reconciler> {
        self.runner.switch(reconciler.clone());
        std::mem::replace(&mut self.reconciler, reconciler)
    }

    pub fn refresh(&mut self) -> &Report {
        if self.report_changes.has_changed().unwrap_or(false) {
            self.report_changes.mark_unchanged();
            self.report = self.runner.report();
        }
        &self.report
    }

    pub fn activity(&self) -> Activity<'_> {
        Activity {
            program: &self.reconciler.program,
            report: &self.report,
            primaries: self.primaries(),
        }
    }

    fn primaries(&self) -> usize {
        let program = &self.reconciler.program;
        if self.report.partial.is_some()
            || program.manifest.primary.as_ref().is_none_or(|primary| primary.kind().is_namespace())
        {
            return self.reconciler.keys().len();
        }
        // Counted without visiting them, as this runs every second.
        let stores = self.reconciler.watches_of(PRIMARY).iter().map(|watch| watch.store());
        stores
            .map(|store| {
                store.len()
                    - store.find(Some(&program.reach.host_namespace), &Selector::default()).len()
            })
            .sum()
    }
}
