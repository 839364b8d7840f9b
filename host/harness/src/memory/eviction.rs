//! The `eviction` subresource: deletes a Pod unless a PodDisruptionBudget forbids it.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_cluster::{ApiError, Request, Verb, Written};
use windlass_model::{Object, label_selector, time};

use super::kinds::KindInfo;
use super::store::{Id, Stored};
use super::{Server, errors};
use crate::values::{items, metadata_text};

const BUDGETS: &str = "poddisruptionbudgets.policy";

impl Server {
    pub(super) fn evict(
        &mut self,
        info: &KindInfo,
        request: &Request,
    ) -> Result<Written, ApiError> {
        let Request { resource, key, dry_run, .. } = request;
        if &*info.stored_as != "pods" {
            return Err(errors::no_such_resource());
        }
        let Verb::Create(eviction) = &request.verb else {
            return Err(errors::only_by("eviction", "a create"));
        };
        if metadata_text(eviction, "name") != key.name {
            return Err(errors::bad_request("name in URL does not match name in Eviction object"));
        }
        let id = Id::of(info, key);
        let pod = self.store.get(&id).ok_or_else(|| errors::not_found(resource, &key.name))?;
        // The budget is charged even if the precondition then fails.
        if let Some((id, budget)) = self.budget_to_charge(&pod)? {
            let charged = self.charged(&budget, &key.name)?;
            if !dry_run {
                self.store.put(&id, charged)?;
            }
        }
        let uid = eviction["deleteOptions"]["preconditions"]["uid"].as_str();
        self.delete(info, &id, uid, None, true)?;
        if !dry_run {
            self.store.put(&id, self.marked_as_evicted(&pod.value))?;
            self.delete(info, &id, None, None, false)?;
        }
        Ok(Written::default())
    }

    /// None if the Pod has no budget, or if its going takes nothing from those that are healthy.
    fn budget_to_charge(&self, pod: &Stored) -> Result<Option<(Id, Arc<Stored>)>, ApiError> {
        // A real server starts every Pod as Pending.
        let phase = pod.value["status"]["phase"].as_str().unwrap_or("Pending");
        if pod.object.terminating || ["Pending", "Succeeded", "Failed"].contains(&phase) {
            return Ok(None);
        }
        let budgets = self.store.within(BUDGETS, Some(&pod.object.key.namespace));
        let mut budgets = budgets.filter(|(_, budget)| covers(&budget.value, &pod.object));
        let Some((id, budget)) = budgets.next() else { return Ok(None) };
        if budgets.next().is_some() {
            return Err(errors::internal(
                "This pod has more than one PodDisruptionBudget, which the eviction subresource \
                 does not support.",
            ));
        }
        let conditions = items(&pod.value["status"]["conditions"]);
        let is_ready = conditions.iter().any(|it| it["type"] == "Ready" && it["status"] == "True");
        let [healthy, desired] =
            ["currentHealthy", "desiredHealthy"].map(|field| count(budget, field));
        let spares_unready = budget.value["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow"
            || (healthy >= desired && desired > 0);
        Ok((is_ready || !spares_unready).then(|| (id.clone(), budget.clone())))
    }

    /// The budget once it has let this Pod go.
    fn charged(&self, budget: &Stored, pod: &str) -> Result<Value, ApiError> {
        let allowed = count(budget, "disruptionsAllowed");
        if allowed <= 0 || count(budget, "observedGeneration") < budget.object.generation {
            return Err(errors::disruption_budget());
        }
        let status = json!({
            "disruptionsAllowed": allowed - 1,
            "disruptedPods": {pod: time::format(self.clock.now())},
        });
        let mut charged = budget.value.clone();
        json_patch::merge(&mut charged, &json!({ "status": status }));
        Ok(charged)
    }

    fn marked_as_evicted(&self, pod: &Value) -> Value {
        let mut conditions = items(&pod["status"]["conditions"]).to_vec();
        conditions.retain(|condition| condition["type"] != "DisruptionTarget");
        conditions.push(json!({
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "EvictionByEvictionAPI",
            "message": "Eviction API: evicting",
            "lastTransitionTime": time::format(self.clock.now()),
        }));
        let mut pod = pod.clone();
        json_patch::merge(&mut pod, &json!({"status": {"conditions": conditions}}));
        pod
    }
}

fn count(budget: &Stored, field: &str) -> i64 {
    budget.value["status"][field].as_i64().unwrap_or(0)
}

/// An empty selector covers every Pod, and a missing one none.
fn covers(budget: &Value, pod: &Object) -> bool {
    let written = &budget["spec"]["selector"];
    let selector = label_selector::text_or_map(written).ok().flatten();
    written.is_object() && selector.is_some_and(|selector| selector.matches(pod))
}
