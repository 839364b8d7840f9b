//! The steps that write to a subresource.

use super::checker::Checker;
use super::content;
use super::target::Target;
use crate::refusal::{lacks_access, refuse};
use crate::{Access, Action, Object, ObjectRef, Refusal, Step, Subresource, equivalence};
use serde_json::json;
use std::collections::HashSet;
use std::sync::Arc;

impl Checker<'_> {
    /// The positions of the steps that a later one overwrites. Sending both would never settle.
    pub(super) fn superseded(&self, steps: &[(usize, Step)]) -> HashSet<usize> {
        let primary = self.targets.primary.map(|primary| (primary.kind, primary.key.clone()));
        let target = |target: &ObjectRef| self.targets.reachable(target.clone()).ok();
        let overwrites = |step: &Step| match step {
            Step::SetStatus(_) => Some((Subresource::Status, primary.clone()?)),
            Step::SetStatusOf(it, _) => Some((Subresource::Status, target(it)?)),
            Step::Scale(it, _) => Some((Subresource::Scale, target(it)?)),
            Step::SetApproval { request, .. } => Some((Subresource::Approval, target(request)?)),
            _ => None,
        };
        let mut later = HashSet::new();
        let last_first = steps.iter().rev();
        let superseded =
            last_first.filter(|(_, it)| overwrites(it).is_some_and(|it| !later.insert(it)));
        superseded.map(|(position, _)| *position).collect()
    }

    pub(super) fn set_status(&mut self, json: &str) -> Result<(), Refusal> {
        let primary = self.primary()?;
        let used = self.program.manifest.kind_at(primary.kind);
        if !used.writes_status() {
            return Err(lacks_access(used, Access::Status));
        }
        self.status((primary.kind, primary.key.clone()), primary.object.clone(), json)
    }

    pub(super) fn set_status_of(&mut self, target: ObjectRef, json: &str) -> Result<(), Refusal> {
        let target = self.targets.with_subresource(target, Subresource::Status)?;
        let live = self.existing(&target)?;
        self.status(target, live, json)
    }

    fn status(&mut self, target: Target, object: Arc<Object>, json: &str) -> Result<(), Refusal> {
        let (status, live) = (content::status(json)?, object.status());
        if status == live || (live.is_null() && equivalence::is_empty(&status)) {
            self.plan.skipped += 1;
        } else {
            let doubtful = !live.is_null() && equivalence::may_prune_to(&status, &live);
            self.push(target, Some(object), Action::Status(status.into()), doubtful);
        }
        Ok(())
    }

    pub(super) fn scale(&mut self, target: ObjectRef, replicas: u32) -> Result<(), Refusal> {
        let target = self.targets.with_subresource(target, Subresource::Scale)?;
        let live = self.existing(&target)?;
        if i32::try_from(replicas).is_err() {
            refuse!("{replicas} replicas are more than any server takes; is it a negative number?");
        }
        // A custom kind may keep its replicas elsewhere, and then only the server can tell.
        let now = live.value()["spec"]["replicas"].as_u64();
        if now == Some(replicas.into()) && !self.written.contains(&target) {
            self.plan.skipped += 1;
        } else {
            self.push(target, Some(live), Action::Scale(replicas), now.is_none());
        }
        Ok(())
    }

    pub(super) fn evict(&mut self, pod: ObjectRef) -> Result<(), Refusal> {
        let target = self.targets.with_subresource(pod, Subresource::Eviction)?;
        match self.targets.seen(&target)?.filter(|live| !live.terminating) {
            Some(live) if self.deleted.insert(target.clone()) => {
                self.push(target, Some(live), Action::Evict, false)
            }
            _ => self.plan.skipped += 1,
        }
        Ok(())
    }

    pub(super) fn set_approval(
        &mut self,
        request: ObjectRef,
        approved: bool,
        reason: &str,
        message: &str,
    ) -> Result<(), Refusal> {
        let target = self.targets.with_subresource(request, Subresource::Approval)?;
        let live = self.existing(&target)?;
        let mut conditions = live.status()["conditions"].as_array().cloned().unwrap_or_default();
        // A verdict is final, whoever gave it.
        if conditions.iter().any(|it| it["type"] == "Approved" || it["type"] == "Denied") {
            self.plan.skipped += 1;
            return Ok(());
        }
        let verdict = if approved { "Approved" } else { "Denied" };
        conditions
            .push(json!({"type": verdict, "status": "True", "reason": reason, "message": message}));
        self.push(target, Some(live), Action::Approval(json!(conditions).into()), false);
        Ok(())
    }
}
