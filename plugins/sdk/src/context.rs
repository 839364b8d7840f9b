//! What a plugin can read and record during one call.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::host::{Event, Host, IndexSearch, Step};
use crate::json::{decode_object, encode, encode_object};
use crate::members::Aim;
use crate::{Level, Metadata, ObjectRef, Query, Resource, Result, Severity, Timestamp};

/// One call: reads from the host's cache, and the plan being recorded.
///
/// Every read also subscribes, so the plugin is called again when its answer changes. Nothing is
/// written unless `reconcile` succeeds, and then first to last.
pub struct Context<'a> {
    host: &'a dyn Host,
    namespace: String,
    pub(crate) uid: String,
    pub(crate) generation: i64,
    /// None in the hub.
    pub(crate) aim: Option<Aim>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(host: &'a dyn Host, primary: &Metadata) -> Self {
        Self {
            host,
            namespace: primary.namespace.clone(),
            uid: primary.uid.clone(),
            generation: primary.generation,
            aim: None,
        }
    }

    pub(crate) fn aimed_at(&self, aim: Aim) -> Self {
        Self { namespace: self.namespace.clone(), uid: self.uid.clone(), aim: Some(aim), ..*self }
    }

    /// The primary's namespace; empty if it has none.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The object with this name, in the primary's namespace unless the kind is cluster-scoped.
    pub fn get<T: Resource + DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.get_in(&self.namespace, name)
    }

    /// The object with this namespace and name.
    pub fn get_in<T: Resource + DeserializeOwned>(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<T>> {
        let text = self.aimed().get(&ObjectRef::new(T::KIND, namespace, name));
        text.as_deref().map(decode_object).transpose()
    }

    /// The objects that match, by namespace and name.
    pub fn find<T: Resource + DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>> {
        decode_all(self.aimed().find(T::KIND.api_version, T::KIND.kind, query))
    }

    /// Like [`find`](Self::find), but an object that does not fit `T` spoils only its own entry.
    pub fn find_each<T: Resource + DeserializeOwned>(&self, query: &Query) -> Vec<Result<T>> {
        let texts = self.aimed().find(T::KIND.api_version, T::KIND.kind, query);
        texts.into_iter().map(|text| decode_object(&text)).collect()
    }

    /// How many objects match. Cheaper than [`find`](Self::find), as none is copied.
    pub fn count<T: Resource>(&self, query: &Query) -> u32 {
        self.aimed().count(T::KIND.api_version, T::KIND.kind, query)
    }

    /// The matches that also have `value` in one of the kind's [indexes](crate::KindUse::index).
    /// It costs only those, and only those call the plugin again.
    pub fn find_by<T: Resource + DeserializeOwned>(
        &self,
        query: &Query,
        index: &str,
        value: &str,
    ) -> Result<Vec<T>> {
        decode_all(self.aimed().extended().find_by(&index_search::<T>(query, index, value)))
    }

    /// How many objects [`find_by`](Self::find_by) would return.
    pub fn count_by<T: Resource>(&self, query: &Query, index: &str, value: &str) -> u32 {
        self.aimed().extended().count_by(&index_search::<T>(query, index, value))
    }

    /// Whether the cluster serves an [optional](crate::KindUse::optional) kind.
    pub fn is_served<T: Resource>(&self) -> bool {
        self.aimed().extended().is_served(T::KIND.api_version, T::KIND.kind)
    }

    /// The objects with an owner reference to the primary, and its tracked and retained children,
    /// by namespace and name.
    pub fn owned<T: Resource + DeserializeOwned>(&self) -> Result<Vec<T>> {
        decode_all(self.aimed().owned(T::KIND.api_version, T::KIND.kind))
    }

    /// Creates or updates a child, of which the plugin manages only the fields given here.
    pub fn apply<T: Resource + Serialize>(&self, child: &T) {
        self.aimed().record(Step::Apply(encode_object(child)));
    }

    /// Spares a child from [`prune`](Self::prune) without changing it.
    pub fn keep<T: Resource>(&self, child: &T) {
        self.aimed().record(Step::Keep(child.reference()));
    }

    /// Deletes every child that no step of this plan, earlier or later, applies or keeps.
    pub fn prune(&self) {
        self.host.record(Step::Prune);
    }

    /// Makes an object that is no child: it gets no marks, and is not updated or pruned.
    pub fn create<T: Resource + Serialize>(&self, object: &T) {
        self.aimed().record(Step::Create(encode_object(object)));
    }

    /// Merge-patches an object read in this call. If it has changed, the plugin runs again.
    pub fn patch<T: Resource>(&self, object: &T, merge_patch: &impl Serialize) {
        self.aimed().record(Step::Patch(object.reference(), encode(merge_patch)));
    }

    /// Sets one annotation on an object that this call read, with a [`patch`](Self::patch).
    pub fn annotate<T: Resource>(&self, object: &T, key: &str, value: &str) {
        self.patch(object, &crate::json!({"metadata": {"annotations": {key: value}}}));
    }

    /// Removes an object read in this call. A newer one with its name is safe.
    pub fn delete<T: Resource>(&self, object: &T) {
        self.aimed().record(Step::Delete(object.reference()));
    }

    /// Replaces the primary's status. Record it last, so that it never claims a write that failed.
    pub fn set_status(&self, status: &impl Serialize) {
        self.host.record(Step::SetStatus(encode(status)));
    }

    /// Takes the manifest's finalizer before every other step, or releases it after them all.
    pub fn set_finalizer(&self, held: bool) {
        self.host.record(Step::SetFinalizer(held));
    }

    /// Reports an Event about the primary. Repeats are merged.
    pub fn event(&self, severity: Severity, reason: &str, note: impl Into<String>) {
        let (reason, note) = (reason.into(), note.into());
        self.host.record(Step::Event(Event { severity, reason, note, regarding: None }));
    }

    /// Reports an Event about another object.
    pub fn event_about<T: Resource>(
        &self,
        object: &T,
        severity: Severity,
        reason: &str,
        note: impl Into<String>,
    ) {
        let (reason, note, regarding) = (reason.into(), note.into(), Some(object.reference()));
        self.host.record(Step::Event(Event { severity, reason, note, regarding }));
    }

    /// Reports the metric `windlass_custom_<name>` about the primary, until its next plan. The host
    /// adds the labels `plugin`, `kind`, `namespace` and `name`.
    pub fn gauge(&self, name: &str, labels: &[(&str, &str)], value: f64) {
        self.host.extended().gauge(name, labels, value);
    }

    /// Sets a timer for the next call, which a change can bring forward.
    pub fn requeue_after(&self, delay: Duration) {
        self.host.record(Step::RequeueAfter(delay));
    }

    /// The time, which stands still during a call.
    pub fn now(&self) -> Timestamp {
        self.host.now()
    }

    /// Secure random bytes, which no other call gets. To keep the first ones, use
    /// [`generate_once`](Self::generate_once) or [`apply_once`](Self::apply_once).
    pub fn random_bytes(&self, length: u32) -> Vec<u8> {
        self.host.random_bytes(length)
    }

    /// Writes a line to the host's log.
    pub fn log(&self, level: Level, message: impl AsRef<str>) {
        self.host.log(level, message.as_ref());
    }

    /// The untyped contract, aimed at the hub. For a member, use [`with_host`](Self::with_host).
    pub fn host(&self) -> &dyn Host {
        self.host
    }
}

fn index_search<'a, T: Resource>(
    query: &'a Query,
    index: &'a str,
    value: &'a str,
) -> IndexSearch<'a> {
    IndexSearch { api_version: T::KIND.api_version, kind: T::KIND.kind, query, index, value }
}

fn decode_all<T: Resource + DeserializeOwned>(texts: Vec<String>) -> Result<Vec<T>> {
    let mut objects = Vec::with_capacity(texts.len());
    for text in texts {
        objects.push(decode_object(&text)?);
    }
    Ok(objects)
}
