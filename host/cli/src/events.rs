//! The Events about one object.

use anyhow::{Context, Result};
use serde_json::Value;
use windlass_cluster::Collection;
use windlass_model::{Object, Resource};

use crate::install::{Installation, is_forbidden};

pub struct Event {
    pub time: String,
    pub is_warning: bool,
    pub reason: String,
    pub note: String,
    /// Who reported it.
    pub controller: String,
}

/// One of the two APIs that serve the same Events, and what it calls their fields.
struct Api {
    version: &'static str,
    regarding: &'static str,
    note: &'static str,
    controller: &'static str,
}

const CURRENT: Api = Api {
    version: "events.k8s.io/v1",
    regarding: "regarding",
    note: "/note",
    controller: "/reportingController",
};
const CORE: Api = Api {
    version: "v1",
    regarding: "involvedObject",
    note: "/message",
    controller: "/reportingComponent",
};

pub fn namespace_for(object: &Object) -> &str {
    object.key.namespace().unwrap_or("default")
}

/// Many roles grant only the core API, so either will do.
pub async fn about(installation: &Installation, object: &Object) -> Result<Vec<Event>> {
    match CURRENT.list(installation, object).await {
        Err(error) if is_forbidden(&error) => CORE.list(installation, object).await,
        listed => listed,
    }
}

impl Api {
    async fn list(&self, installation: &Installation, object: &Object) -> Result<Vec<Event>> {
        let namespace = namespace_for(object);
        let resource = Resource::namespaced(self.version, "Event", "events");
        let mut events = Collection::within(resource, namespace);
        let about_it = format!("{}.uid={}", self.regarding, object.uid);
        events.filter.fields = about_it.parse().map_err(anyhow::Error::msg)?;
        let listing = installation.cluster.list(&events).await;
        let listing = listing.with_context(|| format!("cannot list Events in {namespace}"))?;
        Ok(listing.objects.iter().map(|event| self.read(&event.value())).collect())
    }

    fn read(&self, event: &Value) -> Event {
        let text = |path: &str| event.pointer(path).and_then(Value::as_str).map(str::to_owned);
        let times = ["/series/lastObservedTime", "/eventTime", "/metadata/creationTimestamp"];
        Event {
            time: times.into_iter().find_map(text).unwrap_or_default(),
            is_warning: event["type"] == "Warning",
            reason: text("/reason").unwrap_or_default(),
            note: text(self.note).unwrap_or_default(),
            controller: text(self.controller).unwrap_or_default(),
        }
    }
}
