//! One state of a plugin ConfigMap.

use serde_json::Value;
use windlass_model::status::Observed;
use windlass_model::time::{self, Millis};
use windlass_model::{Digest, PluginConfig, Rollout};

/// Changing this annotation of a plugin ConfigMap has the host try its version again.
pub const RETRY_ANNOTATION: &str = "windlass.dev/retry";

/// Changing this one has the host judge the version again, without forgetting a failed probation.
/// It gets a writer of grants a verdict that is about them.
pub const RECHECK_ANNOTATION: &str = "windlass.dev/recheck";

/// Ends the stage that began at the time in it. So it means nothing to any later stage or rollout.
pub const PROMOTE_ANNOTATION: &str = "windlass.dev/promote";
/// Lets the previous version replace the one that took over at the time in it, with no stages.
pub const ROLLBACK_ANNOTATION: &str = "windlass.dev/rollback";

#[derive(Debug)]
pub struct Revision {
    pub observed: Observed,
    pub config_map: Value,
    /// `plugin.yaml` and its text, or why it is unreadable.
    pub config: Result<(PluginConfig, String), String>,
    /// Differs whenever the version deserves another try. Labels and annotations that tools churn
    /// do not count, and neither does pausing: nobody pauses a plugin to bring a bad version back.
    pub contents: Digest,
}

impl Revision {
    pub fn rollout(&self) -> Option<&Rollout> {
        self.config.as_ref().ok().map(|(config, _)| &config.rollout)
    }

    pub(crate) fn recheck(&self) -> &Value {
        &self.config_map["metadata"]["annotations"][RECHECK_ANNOTATION]
    }

    /// Whether this annotation holds this time.
    pub fn is_marked(&self, annotation: &str, since: Millis) -> bool {
        let text = self.config_map["metadata"]["annotations"][annotation].as_str();
        text.and_then(time::parse) == Some(since)
    }
}
