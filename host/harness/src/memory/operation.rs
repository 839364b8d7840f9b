//! What one create, replace, patch or apply makes of an object.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_cluster::{ApiError, Request, Verb};
use windlass_model::{Key, Subresource};

use super::field_set::Shape;
use super::kinds::{self, KindInfo};
use super::ownership::{Part, Writer};
use super::{admission, certificates, errors};

/// One request, once it is authorised and its kind and object have been looked up.
pub(super) struct Operation<'a> {
    pub request: &'a Request,
    pub key: Key,
    pub info: Arc<KindInfo>,
    pub live: Option<Value>,
    pub now: String,
    pub warnings: Vec<String>,
}

/// Sets an entry of a map, or removes it for null.
pub(super) fn set(map: &mut Value, key: &str, value: Value) {
    if let Some(map) = map.as_object_mut() {
        match value {
            Value::Null => map.remove(key),
            value => map.insert(key.to_owned(), value),
        };
    }
}

impl Operation<'_> {
    fn part(&self) -> Part {
        match self.request.subresource {
            Some(Subresource::Status | Subresource::Approval) => Part::Status,
            _ if self.info.has_status => Part::AllButStatus,
            _ => Part::Whole,
        }
    }

    fn writer(&self) -> Writer<'_> {
        Writer {
            manager: &self.request.manager,
            api_version: &self.info.resource.kind.api_version,
            part: self.part(),
            subresource: self.request.subresource.map_or("", Subresource::as_str),
            time: &self.now,
            shape: Shape::of_object(self.info.fields().openapi()),
        }
    }

    fn live_copy(&self) -> Result<Value, ApiError> {
        self.live.clone().ok_or_else(|| errors::not_found(&self.info.resource, &self.key.name))
    }

    /// The whole object as the client wants it, with its fields' new owners.
    pub fn wanted(&mut self) -> Result<Value, ApiError> {
        let mut object = match &self.request.verb {
            Verb::Apply(config) => return self.applied(config.clone()),
            Verb::Create(body) | Verb::Replace(body) => body.clone(),
            Verb::MergePatch(patch) => {
                let mut object = self.live_copy()?;
                json_patch::merge(&mut object, patch);
                object
            }
            Verb::JsonPatch(patch) => {
                let patch: json_patch::Patch = serde_json::from_value(patch.clone())
                    .map_err(|error| errors::bad_request(error.to_string()))?;
                let mut object = self.live_copy()?;
                let refusal = "the server rejected our request due to an error in our request";
                json_patch::patch(&mut object, &patch)
                    .map_err(|_| ApiError::new(422, "Invalid", refusal))?;
                object
            }
            Verb::Delete { .. } => self.live_copy()?,
        };
        if matches!(self.request.verb, Verb::Create(_)) && object["metadata"].is_object() {
            object["metadata"]["name"] = self.key.name.as_str().into();
        }
        admission::check_identity(&self.info, &self.key, &mut object)?;
        self.decode(&mut object)?;
        self.writer().record_update(self.live.as_ref(), &mut object);
        // A wrong type in the part that this request cannot change makes the server forget all
        // owners.
        if self.info.has_status
            && self.info.schema.as_ref().is_some_and(|schema| schema.has_wrong_type(&object))
        {
            object["metadata"]["managedFields"] = json!([]);
        }
        Ok(object)
    }

    fn decode(&mut self, object: &mut Value) -> Result<(), ApiError> {
        let kind = &self.info.resource.kind;
        let refuse = |cause: String| match self.request.verb {
            Verb::MergePatch(_) | Verb::JsonPatch(_) => {
                errors::invalid(kind, &self.key.name, &[format!("patch: Invalid value: {cause}")])
            }
            _ => errors::bad_request(format!(
                "{0} in version {1:?} cannot be handled as a {0}: {cause}",
                kind.kind,
                kind.version()
            )),
        };
        let unknown = admission::decode(&self.info, object).map_err(refuse)?;
        let warnings: Vec<String> =
            unknown.iter().map(|path| format!("unknown field {path:?}")).collect();
        if self.request.strict && !warnings.is_empty() {
            return Err(refuse(format!("strict decoding error: {}", warnings.join(", "))));
        }
        self.warnings = warnings;
        Ok(())
    }

    fn applied(&self, mut config: Value) -> Result<Value, ApiError> {
        if self.request.subresource.is_some() {
            self.live_copy()?;
        }
        admission::check_identity(&self.info, &self.key, &mut config)?;
        if !config["metadata"]["managedFields"].is_null() {
            return Err(errors::bad_request("metadata.managedFields must be nil"));
        }
        let misfit = |cause: String| {
            errors::internal(format!(
                "failed to create typed patch object ({}; {}): {cause}",
                self.key, self.info.resource.kind
            ))
        };
        let mut decoded = config.clone();
        if let Some(path) = admission::decode(&self.info, &mut decoded).map_err(misfit)?.first() {
            return Err(misfit(format!(".{path}: field not declared in schema")));
        }
        if let Some(cause) = self.info.fields().misfit(&decoded) {
            return Err(misfit(cause));
        }
        let mut object = self.writer().apply(self.live.as_ref(), &config);
        admission::decode_applied(&self.info, &mut object).map_err(misfit)?;
        Ok(object)
    }

    /// What a webhook made of `wanted`. No manager owns what it has set.
    pub fn mutated(&self, wanted: &Value, mut object: Value) -> Result<Value, ApiError> {
        admission::check_identity(&self.info, &self.key, &mut object)?;
        admission::decode(&self.info, &mut object).map_err(|cause| {
            errors::internal(format!("Internal error occurred: the webhook's patch: {cause}"))
        })?;
        set(&mut object["metadata"], "managedFields", wanted["metadata"]["managedFields"].clone());
        Ok(object)
    }

    pub fn created(&self, mut object: Value, uid: String) -> Result<Value, ApiError> {
        let metadata = &mut object["metadata"];
        match self.request.verb {
            Verb::Create(_)
                if metadata["resourceVersion"].as_str().is_some_and(|version| version != "0") =>
            {
                return Err(errors::internal(
                    "resourceVersion should not be set on objects to be created",
                ));
            }
            Verb::Apply(_) if metadata["uid"].is_string() => {
                let cause = format!(
                    "uid mismatch: the provided object specified UID {}, and no existing object \
                     was found",
                    metadata["uid"]
                );
                return Err(errors::conflict(&self.info.resource, &self.key.name, cause));
            }
            Verb::Replace(_) => drop(self.live_copy()?),
            _ => {}
        }
        for field in ["deletionTimestamp", "deletionGracePeriodSeconds", "selfLink"] {
            set(metadata, field, Value::Null);
        }
        metadata["uid"] = uid.into();
        metadata["creationTimestamp"] = self.now.as_str().into();
        set(metadata, "generation", self.info.has_generation.then_some(1).into());
        if self.info.has_status {
            let status = if self.info.schema.is_some() { Value::Null } else { json!({}) };
            set(&mut object, "status", status);
        }
        self.complete(&mut object);
        Ok(object)
    }

    pub fn updated(&self, mut object: Value, live: &Value) -> Result<Value, ApiError> {
        self.check_preconditions(&object["metadata"], &live["metadata"])?;
        match self.part() {
            Part::Whole => {}
            Part::AllButStatus => set(&mut object, "status", live["status"].clone()),
            Part::Status => {
                let mut wanted = std::mem::replace(&mut object, live.clone());
                match wanted.get_mut("status") {
                    Some(status) => object["status"] = status.take(),
                    None => set(&mut object, "status", Value::Null),
                }
                object["metadata"]["managedFields"] = wanted["metadata"]["managedFields"].take();
                if &*self.info.stored_as == certificates::REQUESTS {
                    let (kind, subresource) = (&self.info.resource.kind, self.request.subresource);
                    certificates::keep_to_subresource(subresource, &mut object, live, &self.now)
                        .map_err(|fault| errors::invalid(kind, &self.key.name, &[fault]))?;
                }
            }
        }
        let (metadata, old) = (&mut object["metadata"], &live["metadata"]);
        for field in [
            "resourceVersion",
            "generation",
            "creationTimestamp",
            "deletionGracePeriodSeconds",
            "selfLink",
        ] {
            set(metadata, field, old[field].clone());
        }
        if metadata["uid"].is_null() {
            metadata["uid"] = old["uid"].clone();
        }
        if old["deletionTimestamp"].is_string() {
            metadata["deletionTimestamp"] = old["deletionTimestamp"].clone();
        }
        self.complete(&mut object);
        if let Some(generation) =
            old["generation"].as_i64().filter(|_| self.is_new_generation(&object, live))
        {
            object["metadata"]["generation"] = (generation + 1).into();
        }
        Ok(object)
    }

    fn check_preconditions(&self, wanted: &Value, live: &Value) -> Result<(), ApiError> {
        let (resource, name) = (&self.info.resource, &self.key.name);
        let is_replace = matches!(self.request.verb, Verb::Replace(_));
        if is_replace && wanted["uid"].is_string() && wanted["uid"] != live["uid"] {
            return Err(errors::precondition(resource, name, "UID", &wanted["uid"], &live["uid"]));
        }
        match wanted["resourceVersion"].as_str() {
            None | Some("0") if self.info.schema.is_some() => {
                let fault =
                    "metadata.resourceVersion: Invalid value: 0: must be specified for an update";
                Err(errors::invalid(&resource.kind, name, &[fault.into()]))
            }
            None | Some("0") => Ok(()),
            Some(version) if live["resourceVersion"] == version => Ok(()),
            Some(_) => Err(errors::stale(resource, name)),
        }
    }

    fn is_new_generation(&self, object: &Value, live: &Value) -> bool {
        let is_spec =
            |field: &&String| *field != "metadata" && !(*field == "status" && self.info.has_status);
        let fields =
            [object, live].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
        fields.filter(is_spec).any(|field| object.get(field) != live.get(field))
            || (&*self.info.stored_as == "deployments.apps"
                && object["metadata"]["annotations"] != live["metadata"]["annotations"])
    }

    /// Adds what the server itself keeps on an object.
    fn complete(&self, object: &mut Value) {
        admission::drop_empty_metadata(object);
        match (&self.info.schema, &*self.info.stored_as) {
            (Some(schema), _) => schema.set_defaults(object),
            (None, kinds::NAMESPACES) => {
                let is_active = object["metadata"]["deletionTimestamp"].is_null();
                let phase = if is_active { "Active" } else { "Terminating" };
                object["metadata"]["labels"]["kubernetes.io/metadata.name"] =
                    self.key.name.as_str().into();
                object["spec"] = json!({"finalizers": ["kubernetes"]});
                object["status"] = json!({"phase": phase});
            }
            (None, kinds::CRDS) => {
                let since = &object["metadata"]["creationTimestamp"];
                let conditions = ["NamesAccepted", "Established"].map(
                    |name| json!({"type": name, "status": "True", "lastTransitionTime": since}),
                );
                object["status"] =
                    json!({"acceptedNames": object["spec"]["names"], "conditions": conditions});
            }
            _ => {}
        }
    }
}
