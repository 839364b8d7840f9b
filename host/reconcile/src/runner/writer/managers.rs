//! Puts a child's `managedFields` in order, where the next write would go wrong by them.

use super::{Stop, Writer};
use crate::runner::requests;
use serde_json::{Value, json};
use std::sync::Arc;
use windlass_cluster::{ApiError, Request, Verb};
use windlass_model::{Decision, Kind, Object, Ownership, Write, fields, with_origin};

impl Writer<'_> {
    /// Makes the plugin's manager the one applier of the fields that an apply should now remove.
    /// Returns the child as it is afterwards.
    pub(super) async fn take_over_fields(
        &mut self,
        decision: &Decision,
        write: &Write,
        child: Value,
        mut live: Arc<Object>,
    ) -> Result<Arc<Object>, Stop> {
        let program = &decision.program;
        let child = &with_origin(child, program, &write.target.key);
        let inherit_for = inherited_from(decision, &live);
        let drops = fields::may_share_dropped_field(&live, child);
        if inherit_for.is_none() && !drops && !may_name_removed_version(write, &live) {
            return Ok(live);
        }
        let mut whole = self.get_whole(write).await?;
        if drops && whole["metadata"]["managedFields"].is_null() {
            live = self.clear_the_way(write, requests::empty_apply(program, write, &live)).await?;
            whole = self.get_whole(write).await?;
        }
        let before = whole["metadata"]["managedFields"].clone();
        self.rename_removed_versions(write, &live, &mut whole).await?;
        fields::reclaim_dropped(&mut whole, &program.name, child);
        let so_far = Object::from_value(&whole).map_err(ApiError::unreachable)?;
        let managed = if inherit_for.is_some() || fields::drops_created_field(&so_far, child) {
            fields::hand_over(&whole, &program.name, inherit_for)
        } else {
            whole["metadata"]["managedFields"].take()
        };
        if managed == before {
            return Ok(live);
        }
        self.prepare(write, &live, json!({"metadata": {"managedFields": managed}})).await
    }

    /// Adds to the patch that rejoins a restored child.
    pub(super) async fn clear_signs_of_restore(
        &self,
        write: &Write,
        request: &mut Request,
    ) -> Result<(), Stop> {
        if let (Verb::MergePatch(patch), Some(live)) = (&mut request.verb, &write.before) {
            let mut whole = self.get_whole(write).await?;
            self.rename_removed_versions(write, live, &mut whole).await?;
            patch["metadata"]["managedFields"] =
                fields::rejoined(whole, &self.reconciler.program.name);
        }
        Ok(())
    }

    async fn rename_removed_versions(
        &self,
        write: &Write,
        live: &Object,
        whole: &mut Value,
    ) -> Result<(), Stop> {
        if !live.managed_at_other_version {
            return Ok(());
        }
        for version in fields::other_versions(whole) {
            let kind = Kind::new(&version, write.target.kind.kind.clone());
            let may_be_served = kind.group() == write.target.kind.group();
            if !may_be_served || self.reconciler.account.discover(&kind).await?.is_none() {
                fields::rename_version(whole, &version);
            }
        }
        Ok(())
    }

    /// The target with its `managedFields`, which the cache leaves out.
    pub(super) async fn get_whole(&self, write: &Write) -> Result<Value, ApiError> {
        let text =
            self.reconciler.account.get_text(&self.resource(write), &write.target.key).await?;
        serde_json::from_str(&text.ok_or_else(deleted)?).map_err(ApiError::unreachable)
    }

    /// Sends a patch of a child's metadata that clears the way for applying it.
    pub(super) async fn prepare(
        &mut self,
        write: &Write,
        live: &Object,
        patch: Value,
    ) -> Result<Arc<Object>, Stop> {
        let verb = Verb::MergePatch(requests::provided(patch, live));
        self.clear_the_way(write, requests::about_child(&self.reconciler.program, write, verb))
            .await
    }

    async fn clear_the_way(
        &mut self,
        write: &Write,
        request: Request,
    ) -> Result<Arc<Object>, Stop> {
        let object = self.reconciler.account.write(request).await?.object.ok_or_else(deleted)?;
        self.stored(write, &object);
        Ok(object)
    }
}

fn deleted() -> ApiError {
    ApiError::new(404, "NotFound", "it has been deleted")
}

/// The server copes by itself with a removed version of a built-in kind.
fn may_name_removed_version(write: &Write, live: &Object) -> bool {
    live.managed_at_other_version && write.target.kind.may_be_custom()
}

/// The primary's uid, if `child` is one that an earlier operator made for it.
pub(super) fn inherited_from<'a>(decision: &'a Decision, child: &Object) -> Option<&'a str> {
    let primary = decision.primary.as_ref()?;
    (Ownership::of(child, &decision.program, primary) == Ownership::Inherited)
        .then_some(&*primary.uid)
}
