//! `workload-fanout` with one change: every target also gets the label `rollout: canary`.

// Depending on the crate would bring in its exports, which clash with these.
#[path = "../../../../plugins/workload-fanout/src/fanout.rs"]
mod fanout;
#[path = "../../../../plugins/workload-fanout/src/kinds.rs"]
mod kinds;
#[path = "../../../../plugins/workload-fanout/src/targets.rs"]
mod targets;

use serde::Deserialize;
use windlass_sdk::{Context, Manifest, Plugin, Result, WriteFailure, export};

use crate::kinds::Workload;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CanaryFanout {}

impl Plugin for CanaryFanout {
    type Primary = Workload;

    fn manifest(&self) -> Result<Manifest> {
        Ok(kinds::manifest("0.3.0", &kinds::Settings::default()))
    }

    fn reconcile(&self, cx: &Context, mut workload: Workload) -> Result {
        workload.metadata = workload.metadata.with_label("rollout", "canary");
        fanout::reconcile(cx, workload, &kinds::Settings::default())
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

export!(CanaryFanout);
