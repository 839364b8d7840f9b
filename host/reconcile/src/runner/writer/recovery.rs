//! Finds out what a write's error means, by reading its target again.

use super::effect::labels_lost;
use super::managers::inherited_from;
use super::{Stop, Writer};
use crate::runner::requests;
use std::sync::Arc;
use std::time::Duration;
use windlass_cluster::{ApiError, Backoff};
use windlass_model::{Action, Decision, Object, Ownership, Write, fields, name_conflict};

const REREAD: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(5) };

impl Writer<'_> {
    /// Tells a conflict from a failure, and leaves the cache knowing the target's true state.
    pub(super) async fn recover(
        &mut self,
        decision: &Decision,
        write: &Write,
        before: Option<&Arc<Object>>,
        error: ApiError,
    ) -> Stop {
        let version = |object: Option<&Arc<Object>>| object.map(|object| object.resource_version);
        if error.outcome_unknown {
            let mut now = self.reread_until_answered(write, before).await;
            // Any other write's precondition protects it from landing twice.
            if before.is_none() && now.is_none() {
                self.reconciler.engine.clock.pause(error.may_land_for).await;
                now = self.reread_until_answered(write, before).await;
            }
            return if version(now.as_ref()) == version(before) {
                Stop::Api(error)
            } else {
                Stop::Conflict
            };
        }
        // An object that is gone gives 404, and so does a missing namespace or kind.
        if !(error.is_conflict() || (error.is_not_found() && before.is_some())) {
            return Stop::Api(error);
        }
        match self.reread(write, before).await {
            Err(error) => Stop::Api(error),
            Ok(Some(holder)) if before.is_none() && !self.is_watched(write, &holder) => {
                self.claim(decision, write, &holder).await.unwrap_or_else(|stop| stop)
            }
            Ok(now)
                if (error.is_not_found() || self.keeps_conflicting)
                    && version(now.as_ref()) == version(before) =>
            {
                Stop::Api(error)
            }
            Ok(_) => Stop::Conflict,
        }
    }

    async fn reread(
        &self,
        write: &Write,
        before: Option<&Arc<Object>>,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        let (engine, resource) = (&self.reconciler.engine, self.resource(write));
        let now = self.reconciler.account.get(&resource, &write.target.key).await?.map(Arc::new);
        match (&now, before) {
            (Some(now), _) => engine.watches.saw(&resource, now),
            (None, Some(before)) => engine.watches.saw_gone(&resource, before),
            (None, None) => {}
        }
        Ok(now)
    }

    /// The key keeps its turn meanwhile, and with it its `serialize` scope.
    async fn reread_until_answered(
        &self,
        write: &Write,
        before: Option<&Arc<Object>>,
    ) -> Option<Arc<Object>> {
        let clock = &self.reconciler.engine.clock;
        let mut attempts = 0;
        loop {
            match self.reread(write, before).await {
                Ok(now) => return now,
                Err(error) => {
                    tracing::warn!(
                        step = %write,
                        reason = error.reason,
                        "cannot tell yet whether the write took effect"
                    )
                }
            }
            clock.pause(REREAD.wait(attempts, clock.seed()[0])).await;
            attempts = attempts.saturating_add(1);
        }
    }

    /// A create found its name held by an object that the plugin cannot see. Adopts it if it may.
    async fn claim(
        &mut self,
        decision: &Decision,
        write: &Write,
        holder: &Object,
    ) -> Result<Stop, Stop> {
        let (Action::CreateChild(child), Some(primary)) = (&write.action, &decision.primary) else {
            return Err(Stop::NameConflict(
                "the name is taken by an object outside the manifest's selector".into(),
            ));
        };
        if Ownership::of(holder, &decision.program, primary) == Ownership::Foreign {
            return Err(Stop::NameConflict(name_conflict(holder)));
        }
        let adopt = async {
            self.confirm_primary(decision, primary).await?;
            let whole = self.get_whole(write).await?;
            let mut patch = requests::adoption(&whole, &child.value());
            if let Some(uid) = inherited_from(decision, holder) {
                patch["metadata"]["managedFields"] =
                    fields::hand_over(&whole, &decision.program.name, Some(uid));
            }
            self.prepare(write, holder, patch).await
        };
        match adopt.await {
            Err(Stop::Api(error)) if !error.is_conflict() && !error.is_not_found() => {
                Err(Stop::Api(error))
            }
            Ok(adopted) if !self.is_watched(write, &adopted) => Err(labels_lost()),
            _ => Ok(Stop::Conflict),
        }
    }
}
