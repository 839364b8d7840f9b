//! A write from end to end: authorise, work out the new object, check it and store it.

use std::sync::Arc;

use serde_json::Value;
use windlass_cluster::{ApiError, Request, Verb, Written};
use windlass_model::webhook::Phase;
use windlass_model::{Key, Resource, Subresource, time};

use super::interception::Interception;
use super::kinds::KindInfo;
use super::operation::{Operation, set};
use super::rbac::Attempt;
use super::store::{self, Id, Stored};
use super::webhooks::Answers;
use super::{Server, admission, certificates, errors, kinds};
use crate::values::metadata_text;

/// What etcd accepts by default.
const MAX_OBJECT_BYTES: usize = 3 << 19;

impl Server {
    pub(super) fn write(
        &mut self,
        user: Option<&str>,
        request: &Request,
        answers: &mut Answers,
    ) -> Result<Written, ApiError> {
        let resource = &request.resource;
        let (verb, key) = match &request.verb {
            Verb::Create(body) if request.subresource.is_none() => {
                ("create", Key::new(request.key.namespace.clone(), self.name_for(body)))
            }
            Verb::Create(_) => ("create", request.key.clone()),
            Verb::Replace(_) => ("update", request.key.clone()),
            Verb::Delete { .. } => ("delete", request.key.clone()),
            _ => ("patch", request.key.clone()),
        };
        let subresource = request.subresource.map(Subresource::as_str);
        self.authorize(user, &Attempt::on(verb, resource, &key).subresource(subresource))?;
        let info = self.kinds.at(resource, &key)?;
        match (request.subresource, &request.verb) {
            (Some(Subresource::Scale), _) => self.scale(info, request),
            (Some(Subresource::Eviction), _) => self.evict(&info, request),
            (Some(Subresource::Status), _) if !info.has_status => {
                Err(errors::not_found(resource, &key.name))
            }
            (Some(Subresource::Approval), _) if &*info.stored_as != certificates::REQUESTS => {
                Err(errors::no_such_resource())
            }
            (_, Verb::Delete { uid, resource_version }) => {
                let id = Id::of(&info, &key);
                if let Some(stored) = self.store.get(&id) {
                    let old = self.read_as(&stored, &resource.kind)?.value_as(&resource.kind);
                    let mut webhooks = Interception { user, request, answers };
                    webhooks.ask(self, Phase::Validate, None, Some(&old))?;
                }
                self.delete(&info, &id, uid.as_deref(), *resource_version, request.dry_run)
            }
            _ => {
                let (stored, warnings) = self.put(user, info, key, request, answers)?;
                Ok(Written { object: Some(stored.object_as(&resource.kind)), warnings })
            }
        }
    }

    /// Creates or changes an object, and returns it with the server's warnings.
    pub(super) fn put(
        &mut self,
        user: Option<&str>,
        info: Arc<KindInfo>,
        key: Key,
        request: &Request,
        answers: &mut Answers,
    ) -> Result<(Arc<Stored>, Vec<String>), ApiError> {
        let (resource, id) = (&request.resource, Id::of(&info, &key));
        let existing = self.store.get(&id).filter(|_| !matches!(request.verb, Verb::Create(_)));
        let existing = existing.map(|stored| self.read_as(&stored, &resource.kind)).transpose()?;
        let live = existing.map(|stored| stored.value_as(&resource.kind));
        let now = time::format(self.clock.now());
        let mut operation = Operation { request, key, info, live, now, warnings: Vec::new() };
        let mut wanted = operation.wanted()?;
        let mut webhooks = Interception { user, request, answers };
        let old = operation.live.as_ref();
        if let Some(changed) = webhooks.ask(self, Phase::Mutate, Some(&wanted), old)? {
            wanted = operation.mutated(&wanted, changed)?;
        }
        let object = match &operation.live {
            Some(live) => operation.updated(wanted, live)?,
            None => {
                self.authorize(user, &Attempt::on("create", resource, &operation.key))?;
                self.check_room(&operation)?;
                operation.created(wanted, self.store.next_uid(&id))?
            }
        };
        self.refuse_escalation(user, resource, &operation.key, &object)?;
        admission::validate(&operation.info, &object, operation.live.as_ref())?;
        self.authorize_for_signer(user, &operation, &object)?;
        webhooks.ask(self, Phase::Validate, Some(&object), old)?;
        let stored = self.commit(&id, &operation, self.for_storage(&operation.info, object)?)?;
        Ok((self.read_as(&stored, &resource.kind)?, operation.warnings))
    }

    fn name_for(&self, body: &Value) -> String {
        let text = |field: &str| metadata_text(body, field);
        if !text("name").is_empty() || text("generateName").is_empty() {
            return text("name").to_owned();
        }
        store::generated_name(text("generateName"), self.store.revision())
    }

    /// Whether the namespace and the CRD still take new objects.
    fn check_room(&self, operation: &Operation) -> Result<(), ApiError> {
        let Operation { info, key, .. } = operation;
        let crd = self.store.get(&Id::new(kinds::CRDS, "", &info.stored_as));
        if crd.is_some_and(|crd| crd.object.terminating) {
            let cause = "create not allowed while custom resource definition is terminating";
            return Err(errors::forbidden(&info.stored_as, "", cause));
        }
        let Some(namespace) = key.namespace() else { return Ok(()) };
        match self.store.get(&Id::new(kinds::NAMESPACES, "", namespace)) {
            None => Err(errors::not_found(&Resource::namespaces(), namespace)),
            Some(stored) if stored.object.terminating => {
                Err(errors::namespace_terminating(&info.resource, &key.name, namespace))
            }
            Some(_) => Ok(()),
        }
    }

    fn commit(
        &mut self,
        id: &Id,
        operation: &Operation,
        object: Value,
    ) -> Result<Arc<Stored>, ApiError> {
        if let Some(existing) = self.store.get(id) {
            let Some(live) = &operation.live else {
                let (resource, name) = (&operation.info.resource, &id.key.name);
                return Err(errors::already_exists(resource, name, existing.object.terminating));
            };
            let is_converted = self.converter(&operation.info.resource.kind).is_some();
            let before = if is_converted { &existing.value } else { live };
            if without_times(before) == without_times(&object) {
                return Ok(existing);
            }
        }
        if object.to_string().len() > MAX_OBJECT_BYTES {
            return Err(errors::internal("etcdserver: request is too large"));
        }
        if operation.request.dry_run {
            return Stored::new(object).map(Arc::new);
        }
        if self.may_go(id, &object) {
            // The reply has the old resourceVersion, and watchers never see the finalizer leave.
            let reply = Arc::new(Stored::new(object)?);
            self.erase(id);
            return Ok(reply);
        }
        if &*id.resource == kinds::CRDS {
            self.kinds.install(&object);
        }
        let stored = self.store.put(id, object)?;
        self.collect_garbage([id.clone()].into());
        Ok(stored)
    }
}

/// The server stores nothing when only the times in `managedFields` would change.
fn without_times(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Array(entries)) = object.pointer_mut("/metadata/managedFields") {
        entries.iter_mut().for_each(|entry| set(entry, "time", Value::Null));
        entries.sort_by_cached_key(Value::to_string);
    }
    object
}
