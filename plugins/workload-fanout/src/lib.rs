//! Turns a Workload's entries into DeploymentTargets. A namespace stands for an environment, so
//! only the entries that name it count.

mod fanout;
mod kinds;
mod targets;

use serde::Deserialize;
use windlass_sdk::{Context, Manifest, Plugin, Result, WriteFailure, export};

use crate::kinds::Workload;

/// It has no settings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkloadFanout {}

impl Plugin for WorkloadFanout {
    type Primary = Workload;

    fn manifest(&self) -> Result<Manifest> {
        Ok(kinds::manifest(env!("CARGO_PKG_VERSION")))
    }

    fn reconcile(&self, cx: &Context, workload: Workload) -> Result {
        fanout::reconcile(cx, workload)
    }

    fn report_failure(
        &self,
        cx: &Context,
        workload: Workload,
        failures: &[WriteFailure],
    ) -> Result {
        fanout::report_failure(cx, workload, failures);
        Ok(())
    }
}

export!(WorkloadFanout);
