//! A child as it will be once the executor has put its `managedFields` in order. No dry run can
//! build on another, so the host makes that step and the apply itself, and tries the result as a
//! merge patch.

use super::managers::{is_out_of_order, put_in_order};
use super::requests::marked;
use super::writer::{about_child, get_whole, provided};
use serde_json::Value;
use windlass_cluster::{ApiError, Cluster, Request, Verb};
use windlass_model::{Action, Decision, Object, Write, fields};

pub(crate) struct Basis {
    pub live: Object,
    pub managed_fields: Value,
    /// What the apply makes of it, short of the server's defaults.
    pub applied: Value,
    /// If trying the apply itself would give another result.
    pub patch: Option<Request>,
}

impl Basis {
    pub fn is_needed(decision: &Decision, write: &Write) -> bool {
        let (Action::UpdateChild(child), Some(live)) = (&write.action, &write.before) else {
            return false;
        };
        is_out_of_order(decision, write, live, &marked(&decision.program, write, child))
    }

    /// `lacks_schema` says that the server may not know how to merge the kind.
    pub async fn fetch(
        account: &dyn Cluster,
        decision: &Decision,
        write: &Write,
        lacks_schema: bool,
    ) -> Result<Self, ApiError> {
        let program = &decision.program;
        let moved_on = || ApiError::new(409, "Conflict", "it has been replaced");
        let parse = |whole: &Value| Object::from_value(whole).map_err(ApiError::undecodable);
        let (Action::UpdateChild(child), Some(seen)) = (&write.action, &write.before) else {
            return Err(moved_on());
        };
        let child = write.without_idle_status(marked(program, write, child));
        let mut whole = get_whole(account, program, write).await?;
        let found = parse(&whole)?;
        if found.uid != seen.uid {
            return Err(moved_on());
        }
        if whole["metadata"]["managedFields"].is_null() {
            whole["metadata"]["managedFields"] =
                fields::all_held_by(&whole, fields::UNKNOWN_MANAGER);
        }
        let as_found = whole["metadata"]["managedFields"].clone();
        let managed_fields =
            put_in_order(account, decision, write, &found, whole.clone(), &child).await?;
        whole["metadata"]["managedFields"] = managed_fields.clone();
        let (live, applied) = (parse(&whole)?, fields::applied(&whole, &program.name, &child));
        let patch = (lacks_schema || managed_fields != as_found).then(|| {
            let patch = provided(fields::difference(&live.value(), applied.clone()), &live);
            Request { strict: true, ..about_child(program, write, Verb::MergePatch(patch)) }
        });
        Ok(Self { live, managed_fields, applied, patch })
    }
}
