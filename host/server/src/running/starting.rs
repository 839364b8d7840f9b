//! Takes a saved version from its record to where it can be called, and keeps trying.

use std::sync::Arc;

use futures::FutureExt;
use windlass_cluster::Task;
use windlass_model::Program;
use windlass_reconcile::Reconciler;
use windlass_rollout::{SavedVersion, VersionError, Wait};

use super::roles;
use crate::Context;
use crate::pending::Pending;

pub enum Progress {
    /// The version has been compiled and described, or never can be.
    Loaded(Option<Arc<Program>>),
    Started(Arc<Reconciler>),
    /// [`super::Follower::activity`] says why.
    Retrying,
}

pub(super) struct Starting {
    version: SavedVersion,
    pub program: Option<Arc<Program>>,
    pub step: Pending<Result<Progress, VersionError>>,
    pub error: Option<VersionError>,
    failures: u32,
    _roles: Task,
}

impl Starting {
    pub fn new(context: &Arc<Context>, version: SavedVersion) -> Self {
        let _roles = Task::spawn(roles::keep_while_stopped(context.clone(), version.clone()));
        let mut starting =
            Self { version, program: None, step: None, error: None, failures: 0, _roles };
        starting.try_step(context, Wait::None);
        starting
    }

    fn try_step(&mut self, context: &Arc<Context>, wait: Wait) {
        let (context, version, program) =
            (context.clone(), self.version.clone(), self.program.clone());
        let step = async move {
            context.host.wait(wait).await;
            Ok(match program {
                None => Progress::Loaded(Some(context.load_saved(&version).await?)),
                Some(program) => Progress::Started(context.reconciler(&program).await?),
            })
        };
        self.step = Some(step.boxed());
    }

    pub fn advance(
        &mut self,
        context: &Arc<Context>,
        step: Result<Progress, VersionError>,
    ) -> Progress {
        self.error = step.as_ref().err().cloned();
        match step {
            Ok(Progress::Loaded(program)) => {
                (self.program, self.failures) = (program.clone(), 0);
                self.try_step(context, Wait::None);
                Progress::Loaded(program)
            }
            Ok(started) => started,
            Err(error) if self.program.is_none() && !error.is_outage() => Progress::Loaded(None),
            Err(_) => {
                self.try_step(context, Wait::Short(self.failures));
                self.failures = self.failures.saturating_add(1);
                Progress::Retrying
            }
        }
    }
}
